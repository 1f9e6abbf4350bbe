import pytest
from storage.make_fixtures import CASES, stand_in_embeddings


@pytest.fixture(autouse=True)
def _no_pretrained_models():
    with stand_in_embeddings():
        yield


@pytest.fixture(scope="session", params=CASES)
def case(request, tmp_path_factory):
    """A fitted model, its rows, and the file that it was saved to."""
    model, X = CASES[request.param]()
    path = tmp_path_factory.mktemp("saved") / "model.fewlabels"
    model.save(path)
    return model, X, path
