import pytest
from storage.make_fixtures import CASES


@pytest.fixture(scope="session", params=CASES)
def case(request, tmp_path_factory):
    """A fitted model, its rows, and the file that it was saved to."""
    model, X = CASES[request.param]()
    path = tmp_path_factory.mktemp("saved") / "model.fewlabels"
    model.save(path)
    return model, X, path
