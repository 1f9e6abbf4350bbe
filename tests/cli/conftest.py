import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from fewlabels.cli.app import app


@pytest.fixture(scope="session")
def run():
    def run(*arguments, status=0):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture(scope="session")
def people():
    """All text, sorted by class, with a label on every fourth row."""
    rng = np.random.default_rng(0)
    truth = np.repeat(["None", "no", "yes"], 80)
    centre = np.repeat([0, 3, 6], 80)
    labeled = np.arange(240) % 4 == 0
    return pd.DataFrame(
        {
            "id": [f"{i:05}" for i in range(1, 241)],
            "height": [f"{value:.2f}" for value in rng.normal(centre)],
            "visits": rng.poisson(centre + 1).astype(str),
            "town": rng.choice(["Zürich", "São Paulo", "=Oslo"], 240),
            "reviewer": np.where(labeled, rng.choice(["A", "B"], 240), ""),
            "answer": np.where(labeled, truth, ""),
        }
    )


@pytest.fixture(scope="session")
def fitted(tmp_path_factory, run, people):
    """The folder of one fit of `people`, with people.csv beside it, and what was printed."""
    folder = tmp_path_factory.mktemp("fitted")
    people.to_csv(folder / "people.csv", index=False)
    result = run("fit", folder / "people.csv", "--target", "answer", "--out", folder / "out")
    return folder / "out", result.stdout


@pytest.fixture(scope="session")
def read_back():
    return lambda path: pd.read_csv(path, dtype=str, keep_default_na=False)
