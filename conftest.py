"""Settings for the tests and for the examples in docstrings."""

from importlib.util import find_spec

from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

NEED_TORCH = [
    "src/fewlabels/torch",
    "src/fewlabels/cli/poster.py",
    "src/fewlabels/reproduce/poster*.py",
    "tests/blobs.py",
]
collect_ignore_glob = [] if find_spec("torch") else NEED_TORCH
