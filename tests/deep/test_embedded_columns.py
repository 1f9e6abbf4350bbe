"""Images and embedded text through the estimators and the command."""

import json
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
from deep.tiny_models import COLORS, picture, save_image_model, save_text_model, write_pictures
from sklearn.base import clone
from typer.testing import CliRunner

import fewlabels
from fewlabels import FewLabelsClassifier, InputError
from fewlabels.cli.app import app
from fewlabels.datasets import load_image_folder
from fewlabels.reproduce.embedded import run_embedded
from fewlabels.reproduce.image_data import ImageData


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("FEWLABELS_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def vision(tmp_path_factory):
    return save_image_model(tmp_path_factory.mktemp("vision"))


@pytest.fixture
def model(vision):
    return FewLabelsClassifier(column_kinds={"path": "image"}, image_model=vision, random_state=0)


def hide(truth, n_labels=18):
    return np.where(np.arange(len(truth)) < n_labels, truth, None)


def run(*arguments, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def read_back(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


@pytest.mark.parametrize(
    "name", ["FewLabelsClassifier", "SelfLearningClassifier", "DebiasedClassifier"]
)
def test_each_classifier_learns_from_images_and_is_saved(name, model, tmp_path):
    paths, truth = write_pictures(tmp_path)
    model = getattr(fewlabels, name)(**model.get_params())
    model.fit(pd.DataFrame({"path": paths}), hide(truth)).save("model.fewlabels")
    new = pd.DataFrame({"path": [picture(color, 99, (50, 31)) for color in COLORS]})
    assert model.transduction_.tolist() == truth.tolist()
    assert model.predict(new).tolist() == list(COLORS)
    assert model.predict(pd.DataFrame({"path": list(np.stack(new.path))})).tolist() == list(COLORS)
    for copy in (fewlabels.load("model.fewlabels"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict_proba(new), model.predict_proba(new))


def test_unreadable_rows_change_nothing_and_get_nothing(model, tmp_path, caplog):
    paths, truth = write_pictures(tmp_path)
    X, y, bad = pd.DataFrame({"path": paths}), hide(truth), [1, 20, 30]
    (tmp_path / paths[1]).write_text("<html>")
    (tmp_path / paths[20]).unlink()
    X.loc[30, "path"] = None
    clean = clone(model).fit(X.drop(bad), np.delete(y, bad))
    model.fit(X, y)

    assert "'photos/1.png': not a JPEG" in caplog.text
    assert "'photos/20.png': no such file" in caplog.text
    for name in ("label_distributions_", "label_intervals_"):
        assert np.isnan(getattr(model, name)[bad]).all()
        others = np.delete(getattr(model, name), bad, axis=0)
        np.testing.assert_allclose(others, getattr(clean, name), atol=1e-4)
    assert np.flatnonzero(np.isnan(model.held_out_proba_[:, 0])).tolist() == [1]
    expected = [None if row in bad else color for row, color in enumerate(truth)]
    assert model.transduction_.tolist() == model.predict(X).tolist() == expected
    assert np.isnan(model.predict_interval(X[20:21])).all()
    assert model.score(X, truth) == 1


def test_batches_of_drifting_rows_skip_the_unreadable(model, tmp_path):
    paths, truth = write_pictures(tmp_path)
    (tmp_path / paths[20]).unlink()
    model = fewlabels.SelfLearningClassifier(max_iter=2, keep_stages=True, **model.get_params())
    model.fit(X := pd.DataFrame({"path": paths}), hide(truth), batches=np.arange(45) // 15)
    assert model.transduction_[19:22].tolist() == [truth[19], None, truth[21]]
    for proba in model.staged_predict_proba(X):
        assert np.flatnonzero(np.isnan(proba).any(axis=1)).tolist() == [20]


def test_beside_other_columns_a_blank_image_is_a_missing_value(model, tmp_path):
    paths, truth = write_pictures(tmp_path)
    X = pd.DataFrame({"path": [*paths[:-1], ""], "hint": truth})
    assert model.fit(X, hide(truth)).transduction_.tolist() == truth.tolist()


def test_a_fit_without_usable_images_is_refused(model, tmp_path):
    paths, truth = write_pictures(tmp_path)
    X, y = pd.DataFrame({"path": paths}), hide(truth)
    with pytest.raises(InputError, match=r"No image in column 'path'.*'x/photos/0.png': no such"):
        model.fit("x/" + X, y)
    with pytest.raises(InputError, match="No image labelled 'red'"):
        model.fit(X.mask(pd.Series(truth == "red"), "absent.png", axis=0), y)
    with pytest.raises(InputError, match="All images in column 'path' are alike"):
        model.fit(X.assign(path=paths[0]), y)
    with pytest.raises(InputError, match="'path' is empty"):
        model.fit(X.assign(path=""), y)


def test_a_text_model_embeds_the_text_columns_alone(tmp_path):
    rng, truth = np.random.default_rng(0), np.resize(["money", "sport"], 80)
    words = {"money": ["bank", "share", "price", "loan"], "sport": ["goal", "match", "team"]}
    notes = [" ".join(rng.choice(words[topic], 8)) for topic in truth]
    table = pd.DataFrame({"note": notes, "town": rng.choice(["A", "B"], 80), "y": hide(truth)})
    table.to_csv("notes.csv", index=False)
    text = save_text_model(tmp_path / "text")
    run("fit", "notes.csv", "--target", "y", "--text-model", text, "--out", "out")
    note, town = fewlabels.load("out/model.fewlabels").encoder_.schema.used
    assert (note.kind, note.model.name, town.kind) == ("text", text, "category")
    pd.DataFrame({"town": "A", "Note": ["bank loan", "team goal", ""]}).to_csv("new.csv")
    run("predict", "out", "new.csv", "--out", "predicted.csv")
    first, second, blank = read_back("predicted.csv").prediction
    assert (first, second) == ("money", "sport")
    assert blank in words


def test_a_table_of_paths_through_the_command(vision, tmp_path):
    paths, truth = write_pictures(tmp_path / "data")
    for row in (2, 25):
        (tmp_path / "data" / paths[row]).write_bytes(b"")
    paths[30] = paths[30].replace("/", "\\") + " "
    pd.DataFrame({"Path": paths, "colour": hide(truth)}).to_csv("data/photos.csv", index=False)
    options = ["--image-column", "path", "--image-model", vision, "--image-size", 48]
    fitted = run("fit", "data/photos.csv", "--target", "colour", *options, "--out", "out")
    predicted = run("predict", "out", "data/photos.csv", "--out", "again.xlsx")

    expected = ["" if row in (2, 25) else color for row, color in enumerate(truth)]
    again = pd.read_excel("again.xlsx", engine="openpyxl", dtype=str, keep_default_na=False)
    for table in (read_back("out/predictions.csv"), again):
        assert table.Path.tolist() == paths
        assert table.prediction.tolist() == expected
        assert set(table.iloc[[2, 25], 2:].to_numpy().ravel()) == {""}
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert (summary["n_rows"], summary["n_labeled"], summary["disagreements"]) == (43, 17, [])
    for text in (fitted, predicted, str(summary), (tmp_path / "out/report.html").read_text()):
        assert "2 rows have no prediction" in text
        assert "25.png" in text
    assert fewlabels.load("out/model.fewlabels").encoder_.schema.used[0].model.resolution == 48

    shutil.copy("data/photos.csv", "astray.csv")
    assert "Check the paths" in run("predict", "out", "astray.csv", "--out", "no.csv", status=1)


def test_a_folder_through_the_command_and_the_library(model, vision, tmp_path):
    paths, truth = write_pictures(tmp_path)
    for path, label in zip(paths, hide(truth), strict=True):
        (folder := tmp_path / "sorted" / (label or "unlabeled")).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder)
    run("fit", "sorted", "--image-model", vision, "--out", "out")
    run("predict", "out", "photos", "--out", "new.csv")
    for table in (read_back("out/predictions.csv"), read_back("new.csv")):
        rows = table.path.str.extract(r"(\d+)\.png")[0].astype(int)
        assert sorted(rows) == list(range(45))
        assert table.prediction.tolist() == truth[rows].tolist()

    model.fit(*load_image_folder("sorted"))
    written = pd.read_csv("out/predictions.csv").filter(regex="^p_")
    np.testing.assert_allclose(written[18:], model.label_distributions_[18:], atol=1e-6)
    options = ["--target", "label", "--image-column", "path", "--image-model", vision]
    run("fit", "out/predictions.csv", *options, "--out", "second")
    pd.testing.assert_frame_equal(
        read_back("second/predictions.csv").iloc[:, :12], read_back("out/predictions.csv")
    )


@pytest.mark.parametrize("max_unlabeled", [None, 60])
def test_the_experiment_finds_the_propensities_of_the_whole_pool(vision, max_unlabeled):
    truth = np.repeat([0, 1, 2], [20, 40, 140])
    images = np.stack([picture(list(COLORS)[code], row) for row, code in enumerate(truth)])
    data = ImageData(tuple(COLORS), images, truth, images[::9], truth[::9], (10, 10, 10))
    result = run_embedded(data, 0, 32, max_unlabeled, vision)
    assert result.n_unlabeled == (max_unlabeled or 170)
    assert result.balanced_proba.argmax(axis=1).tolist() == data.test_truth.tolist()
    # Only the largest class is sampled often enough to be close.
    assert result.propensity[2] == pytest.approx(10 / 140, rel=0.15)
