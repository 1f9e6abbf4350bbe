import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import fewlabels

CLASSES = ["None", "no", "yes"]


def numbers(table, part):
    return table[[f"{part}_{name}" for name in CLASSES]].to_numpy(float)


def schema_of(out):
    return fewlabels.load(out / "model.fewlabels").encoder_.schema


@pytest.fixture
def fit(tmp_path, run):
    def fit(*arguments):
        return run("fit", *arguments, "--target", "answer", "--out", tmp_path / "out").stdout

    return fit


def test_fit_writes_four_files_and_shows_progress(fitted):
    out, printed = fitted
    names = {"predictions.csv", "summary.json", "report.html", "model.fewlabels"}
    assert {path.name for path in out.iterdir()} == names
    summary = json.loads((out / "summary.json").read_text(encoding="utf-8"))
    assert (summary["n_rows"], summary["n_labeled"]) == (240, 60)
    assert printed.startswith("Reading people.csv...\n")


def test_none_is_a_class_and_yes_and_no_stay_as_typed(fitted, read_back):
    predictions = read_back(fitted[0] / "predictions.csv")["prediction"]
    assert (predictions == np.repeat(CLASSES, 80)).mean() > 0.8


def test_every_row_and_cell_comes_back_in_order(fitted, people, read_back):
    table = read_back(fitted[0] / "predictions.csv")
    assert (
        table.iloc[:, :6].to_numpy().tolist() == people.replace("=Oslo", "'=Oslo").values.tolist()
    )
    assert list(table.columns[6:10]) == ["prediction", "p_None", "lower_None", "upper_None"]


def test_probabilities_are_the_models_and_lie_in_their_intervals(fitted, people, read_back):
    table = read_back(fitted[0] / "predictions.csv")
    labeled = (people["answer"] != "").to_numpy()
    model = fewlabels.FewLabelsClassifier(random_state=0).fit(people.iloc[:, :-1], people["answer"])
    proba = numbers(table, "p")
    np.testing.assert_allclose(proba[~labeled], model.label_distributions_[~labeled], atol=1e-7)
    np.testing.assert_allclose(proba[labeled], model.held_out_proba_, atol=1e-7)
    assert (numbers(table, "lower") <= proba).all()
    assert (proba <= numbers(table, "upper")).all()
    assert (table["prediction"] == np.array(CLASSES)[proba.argmax(axis=1)]).all()


@pytest.mark.parametrize("column", ["id", "reviewer"])
def test_a_sorted_id_and_a_column_of_labelled_rows_are_left_out_and_reported(fitted, column):
    out, printed = fitted
    assert column in [left.name for left in schema_of(out).left_out]
    assert column in printed


def test_a_messy_file_gives_the_same_predictions(fit, fitted, people, tmp_path, read_back):
    """A title, semicolons, decimal commas, Windows text, other case, and no last separator."""
    messy = people.assign(height=people["height"].str.replace(".", ","))
    messy.loc[[0, 200], "answer"] = ["NONE", " Yes "]
    text = messy.rename(columns=str.upper).to_csv(sep=";", index=False, lineterminator="\r\n")
    path = tmp_path / "messy.csv"
    path.write_bytes(("Answers, May\r\n\r\n" + text.replace(";\r\n", "\r\n")).encode("cp1252"))
    assert "above the header" in fit(path)
    ours, clean = (read_back(out / "predictions.csv") for out in (tmp_path / "out", fitted[0]))
    assert ours.iloc[:, 6:].equals(clean.iloc[:, 6:])
    assert ours["HEIGHT"].tolist() == messy["height"].tolist()


def test_a_stray_word_among_numbers_is_missing_and_reported(fit, people, tmp_path):
    table = people.copy()
    table.loc[5, "height"] = "\x1b[2J[bold]tall"
    table.to_csv(tmp_path / "t.csv", index=False)
    printed = fit(tmp_path / "t.csv")
    assert {column.name: column.kind for column in schema_of(tmp_path / "out").used}[
        "height"
    ] == "number"
    assert "[bold]tall" in printed
    assert "\x1b" not in printed


def test_two_sheets_in_and_a_workbook_out(fit, people, tmp_path):
    labeled = people["answer"] != ""
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        people[labeled].to_excel(book, sheet_name="known", index=False)
        people[~labeled].iloc[:, 3::-1].to_excel(book, sheet_name="rest", index=False)
    printed = fit(tmp_path / "t.xlsx", "--sheet", "known", "--sheet", "rest", "--format", "xlsx")
    table = pd.read_excel(tmp_path / "out" / "predictions.xlsx", dtype=str, engine="openpyxl")
    assert table["id"].tolist() == [*people["id"][labeled], *people["id"][~labeled]]
    assert '"reviewer" (not in every file)' in printed


def test_an_earlier_runs_predictions_are_not_learned_from(fit, fitted, tmp_path, read_back):
    assert "earlier run" in fit(fitted[0] / "predictions.csv")
    assert [c.name for c in schema_of(tmp_path / "out").used] == ["height", "visits", "town"]
    before, after = (read_back(out / "predictions.csv") for out in (fitted[0], tmp_path / "out"))
    assert after[before.columns].equals(before)
    assert "prediction_2" in after
    summary = json.loads((tmp_path / "out" / "summary.json").read_text(encoding="utf-8"))
    left_out = [column["name"] for column in summary["columns"]["left_out"]]
    assert left_out == ["id", "reviewer", *before.columns[6:]]


@pytest.mark.parametrize("options", [(), ("--kind", "full=category")])
def test_a_copy_of_the_target_is_left_out_unless_it_has_a_kind(fit, people, tmp_path, options):
    people.assign(full=np.repeat(CLASSES, 80)).to_csv(tmp_path / "t.csv", index=False)
    assert ('"full" (equal to the label' in fit(tmp_path / "t.csv", *options)) != bool(options)
    assert ("full" in [column.name for column in schema_of(tmp_path / "out").used]) == bool(options)


def test_a_column_that_only_mostly_matches_the_labels_is_kept(fit, people, tmp_path):
    people.assign(test=np.roll(np.repeat(CLASSES, 80), 1)).to_csv(tmp_path / "t.csv", index=False)
    fit(tmp_path / "t.csv")
    assert "test" in [column.name for column in schema_of(tmp_path / "out").used]


@pytest.mark.parametrize("method", ["committee", "self-learning", "debiased"])
def test_options_reach_each_method(fit, run, people, tmp_path, method):
    people.replace({"answer": {"": "todo"}}).to_csv(tmp_path / "t.csv", index=False)
    fit(
        *(tmp_path / "t.csv", "--method", method, "--unlabeled", "todo"),
        *("--class-shares", "YES=50%,no=0.3", "--ignore", "Town,id", "--kind", "visits=category"),
    )
    model = fewlabels.load(tmp_path / "out" / "model.fewlabels")
    expected = {"committee": "FewLabels", "self-learning": "SelfLearning", "debiased": "Debiased"}
    assert type(model).__name__ == expected[method] + "Classifier"
    np.testing.assert_allclose(model.mechanism_.class_shares, [0.2, 0.3, 0.5])
    used = {column.name: column.kind for column in model.encoder_.schema.used}
    assert used == {"height": "number", "visits": "category"}
    run("predict", tmp_path / "out", tmp_path / "t.csv", "--out", tmp_path / "new.csv")


def test_whole_number_classes_stay_whole(fit, people, tmp_path, read_back):
    codes = {"None": "1.0", "no": "2", "yes": "10"}
    people.replace({"answer": codes}).to_csv(tmp_path / "t.csv", index=False)
    fit(tmp_path / "t.csv", "--class-shares", "10=0.4,2=0.3")
    table = read_back(tmp_path / "out" / "predictions.csv")
    assert (table["prediction"] == np.repeat(["1", "2", "10"], 80)).mean() > 0.8
    assert table["p_10"].astype(float)[160:].mean() > 0.7


def test_demo_compares_with_the_truth(run, tmp_path, read_back):
    printed = run("demo", "--out", tmp_path).stdout
    share = next(line for line in printed.splitlines() if "malignant share" in line)
    assert share.split()[2].startswith("37")  # 212 of 569
    assert "ignoring the bias" in printed
    assert (read_back(tmp_path / "predictions.csv")["diagnosis"] != "").sum() == 80


def test_help_loads_no_heavy_library():
    code = (
        "import sys; from fewlabels.cli.app import app;"
        "app(['fit', '--help'], standalone_mode=False); print(*sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "--target" in printed
    assert not {"numpy", "pandas", "sklearn", "rich"} & set(printed.split())
