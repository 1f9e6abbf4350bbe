"""Settings for the tests and for the examples in docstrings."""

from importlib.util import find_spec

from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

collect_ignore = [] if find_spec("torch") else ["src/fewlabels/torch"]
