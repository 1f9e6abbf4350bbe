"""These tests need the torch extra. Without it they are skipped, except in CI, where that fails."""

import os
from importlib.util import find_spec

import pytest

MISSING = [name for name in ("torch", "accelerate", "PIL", "transformers") if not find_spec(name)]


class _Unavailable(pytest.Module):
    def collect(self):
        reason = f'{", ".join(MISSING)} missing: pip install ".[torch]"'
        if os.environ.get("CI", "").lower() == "true":
            pytest.fail(reason, pytrace=False)
        pytest.skip(reason)


def pytest_pycollect_makemodule(module_path, parent):
    return _Unavailable.from_parent(parent, path=module_path) if MISSING else None


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    import torch

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    return torch.device(request.param)
