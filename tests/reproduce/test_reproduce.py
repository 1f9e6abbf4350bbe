import runpy
from pathlib import Path
from urllib.error import URLError

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from typer.testing import CliRunner

from fewlabels.cli.app import app
from fewlabels.reproduce import paper_tables, synthetic
from fewlabels.reproduce.paper_tables import PAPER_TABLES
from fewlabels.reproduce.venn_abers import draw_split, self_learning_curve

TABLES = {table.name: table for table in PAPER_TABLES}


def made_up_table(n_rows=220):
    rng = np.random.default_rng(0)
    signal = rng.standard_normal(n_rows)
    return pd.DataFrame(
        {"x": signal, "code": rng.choice(["c1", "c2", "c14"], n_rows), "target": 1 * (signal > 0)}
    )


@pytest.fixture
def data(tmp_path):
    (tmp_path / "tabular").mkdir()
    for name in paper_tables.OPENML_IDS:
        made_up_table().to_csv(tmp_path / "tabular" / f"{name}.csv.gz", index=False)
    return tmp_path


def reproduce(*arguments):
    return CliRunner().invoke(app, ["reproduce", *map(str, arguments)])


def test_venn_abers_writes_the_table_and_the_figure(data):
    result = reproduce("venn-abers", "--data", data, "--out", data / "out", "--splits", 1)
    assert result.exit_code == 0, result.output
    table = pd.read_csv(data / "out" / "table_2.csv").set_index(["data", "method"])
    assert len(table) == 24
    assert table.final_published["Adult"].tolist()[:3] == [0.578, 0.713, 0.745]
    assert table.final["Breast cancer"].min() > 0.9
    assert f"{table.final['Digits', 'credal']:.3f} (0.876)" in result.output
    assert imread(data / "out" / "figure_5.png").std() > 0


def test_credal_labels_reach_the_published_accuracy_on_breast_cancer():
    table = TABLES["Breast cancer"]
    splits = [draw_split(*table.load(None), table.calibration_rows, seed) for seed in range(10)]
    curves = np.array([self_learning_curve(table, split, "credal") for split in splits])
    assert curves.shape == (10, 30)
    assert curves[:, -1].mean() > 0.968 - 0.03


def test_a_split_keeps_test_rows_apart():
    X, y = np.arange(500.0)[:, None], np.arange(500) % 2
    split = draw_split(X, y, 20, seed=0)
    assert (len(split.test_y), np.isfinite(split.y).sum()) == (100, 100)
    assert not np.isin(split.test_X, split.X).any()
    assert split.X.mean() == pytest.approx(0, abs=1e-9)


def test_openml_tables_are_prepared_like_files(data, monkeypatch):
    asked = []

    def fetch(*, data_id, as_frame, return_X_y):
        asked.append(data_id)
        table = made_up_table()
        codes = table.code.str[1:].astype("category")
        return table[["x"]].assign(code=codes), table.target.astype(str).astype("category")

    monkeypatch.setattr(paper_tables, "fetch_openml", fetch)
    for table in PAPER_TABLES:
        for downloaded, read in zip(table.load(None), table.load(data), strict=True):
            np.testing.assert_allclose(downloaded, read)
    assert asked == [40981, 1462, 49, 1590]


def test_each_table_is_cleaned_as_published(data):
    table = made_up_table(6000).assign(native_country="Peru")
    table.to_csv(data / "tabular" / "adult.csv.gz", index=False)
    X, y = TABLES["Adult"].load(data)
    assert X.shape == (5000, 4)
    assert y.mean() == pytest.approx(table.target.mean(), abs=1e-3)
    pd.concat([made_up_table()] * 2).to_csv(data / "tabular" / "banknote.csv.gz", index=False)
    assert len(TABLES["Banknote"].load(data)[1]) == 220
    assert set(TABLES["Australian"].load(data)[0][:, 1]) == {1, 2, 14}


def test_no_connection_points_to_data(tmp_path, monkeypatch):
    def fetch(**_):
        raise URLError("offline")

    monkeypatch.setattr(paper_tables, "fetch_openml", fetch)
    result = reproduce("venn-abers", "--out", tmp_path / "out")
    assert result.exit_code == 1
    assert "--data" in result.output
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (Path.unlink, "There is no"),
        (lambda path: path.write_text("plain"), "cannot be read"),
        (lambda path: made_up_table().iloc[:, :2].to_csv(path), 'column "target"'),
        (lambda path: made_up_table(50).to_csv(path), "rows"),
    ],
)
def test_a_bad_data_file_is_named(data, spoil, message):
    spoil(data / "tabular" / "heart.csv.gz")
    result = reproduce("venn-abers", "--data", data, "--out", data / "out")
    assert result.exit_code == 1
    assert message in result.output
    assert "heart.csv.gz" in result.output


def test_synthetic_points_have_the_papers_covariances():
    points, truth = synthetic.draw_points(np.random.default_rng(0))
    for code, sign in enumerate([-1, 1]):
        expected = [[5.5, sign * 4.5], [sign * 4.5, 5.5]]
        np.testing.assert_allclose(np.cov(points[truth == code].T), expected, rtol=0.2)


def test_synthetic_writes_both_figures(tmp_path):
    result = reproduce("synthetic", "--out", tmp_path)
    assert result.exit_code == 0, result.output
    assert all(imread(tmp_path / f"figure_{number}.png").std() > 0 for number in (3, 4))


def test_batches_beat_the_source_alone_on_rotating_digits():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "rotating_digits.py"))
    accuracies = example["compare"]()
    assert accuracies["batches in order"][-1] > accuracies["source alone"][-1] + 0.2
