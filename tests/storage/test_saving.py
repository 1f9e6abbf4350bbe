import datetime
import decimal
import errno
import pickle
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from storage.make_fixtures import fit_debiased, hide, mixed_table, numbers

from fewlabels import DebiasedClassifier, InputError, SelfLearningClassifier, load
from fewlabels.storage import archive


def reloaded(model, folder):
    model.save(folder / "model.fewlabels")
    return load(folder / "model.fewlabels")


def test_reloaded_model_predicts_exactly_as_before(case):
    model, X, path = case
    copy = load(path)
    assert type(copy) is type(model)
    np.testing.assert_array_equal(copy.predict(X), model.predict(X), strict=True)
    for shares in (None, "balanced"):
        results = (each.predict_with_interval(X, shares) for each in (copy, model))
        for got, expected in zip(*results, strict=True):
            np.testing.assert_array_equal(got, expected, strict=True)


def test_parameters_and_findings_are_kept(case):
    model, _, path = case
    copy = load(path)
    assert repr(clone(copy)) == repr(model)
    assert copy.evaluation_.accuracy == model.evaluation_.accuracy
    assert copy.mechanism_.kind is model.mechanism_.kind
    for name in ("n_features_in_", "feature_names_in_", "unlabeled_", "history_", "n_iter_"):
        np.testing.assert_equal(getattr(copy, name, None), getattr(model, name, None))
    for name in ("transduction_", "label_distributions_", "label_intervals_", "held_out_proba_"):
        assert not hasattr(copy, name)


def test_the_same_model_gives_the_same_bytes(case, tmp_path, monkeypatch):
    _, _, path = case
    monkeypatch.setattr("time.time", lambda: 1e9)
    pickle.loads(pickle.dumps(load(path))).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == path.read_bytes()


def test_file_holds_no_ids_or_whole_texts(tmp_path):
    X, y = mixed_table()
    DebiasedClassifier(random_state=0).fit(X, hide(y, 30)).save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as file:
        content = b"".join(map(file.read, file.namelist())).lower()
    assert b"oslo" in content
    assert not any(cell.lower().encode() in content for cell in [*X["id"], *X["note"], *X["seen"]])


@pytest.mark.parametrize(
    "classes",
    [
        np.array(["né", "1"], dtype="U9"),
        np.array(["None", "1.0"], dtype=object),
        np.array([True, False]),
        np.array([-1, 1], dtype=np.int8),
        np.array([2**63 + 1, 2], dtype=np.uint64),
        np.array([1, 2], dtype=np.float32),
        np.array([3, 10], dtype=object),
    ],
    ids=lambda classes: str(classes.dtype),
)
def test_classes_keep_their_type(classes, tmp_path):
    X, y = numbers(30, 2)
    model = DebiasedClassifier(random_state=0).fit(X, classes[y])
    copy = reloaded(model, tmp_path)
    np.testing.assert_array_equal(copy.classes_, model.classes_, strict=True)
    assert list(map(type, copy.classes_)) == list(map(type, model.classes_))


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (np.array([0.25, 0.75]), [0.25, 0.75]),
        (pd.Series({0: 0.25, 1: 0.75}), {0: 0.25, 1: 0.75}),
        (pd.Index(["a"]), ["a"]),
        ({"b", "a"}, ["a", "b"]),
        (("?", np.int64(9), np.inf, pd.NA), ("?", 9, np.inf, None)),
        (datetime.date(1900, 1, 1), datetime.date(1900, 1, 1)),
        (np.datetime64("1900-01-01T10:00"), pd.Timestamp("1900-01-01 10:00")),
        (np.random.RandomState(0), None),
    ],
)
def test_parameters_come_back_as_plain_values(given, expected, tmp_path):
    model = fit_debiased()[0].set_params(unlabeled=given)
    assert reloaded(model, tmp_path).unlabeled == expected


def test_what_is_not_data_is_refused(tmp_path):
    class Custom(DebiasedClassifier):
        pass

    X, y = numbers(60, 2)
    broken = fit_debiased()[0]
    broken.calibration_ = replace(broken.calibration_, doubt=np.full((2, 2), np.nan))
    refusals = {
        "your own LogisticRegression": SelfLearningClassifier(LogisticRegression(), max_iter=1),
        "Custom is not one of": Custom(),
    }
    refusals = {message: model.fit(X, hide(y, 30)) for message, model in refusals.items()}
    refusals["Calibration.doubt is not finite"] = broken
    refusals["is a Decimal"] = fit_debiased()[0].set_params(unlabeled=decimal.Decimal(9))
    for message, model in refusals.items():
        with pytest.raises(InputError, match=message):
            model.save(tmp_path / "model")
    with pytest.raises(NotFittedError):
        DebiasedClassifier().save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space"), KeyboardInterrupt()])
def test_a_failed_save_keeps_the_earlier_file(error, tmp_path, monkeypatch):
    def fail(*_, **__):
        raise error

    path = tmp_path / "model"
    path.write_bytes(b"earlier")
    monkeypatch.setattr(zipfile.ZipFile, "writestr", fail)
    with pytest.raises(type(error)):
        fit_debiased()[0].save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"earlier"]


def test_a_model_too_large_to_load_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="limit is 1,000"):
        fit_debiased()[0].save(tmp_path / "model")
    assert not list(tmp_path.iterdir())
