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


@pytest.hookimpl(wrapper=True)
def pytest_collect_file(file_path, parent):
    collectors = yield
    if MISSING and collectors:
        return [_Unavailable.from_parent(parent, path=file_path)]
    return collectors


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    import torch

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    return torch.device(request.param)
