"""A damaged file gives one line of error, or else a model that still works."""

import json
import pickle
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from storage.make_fixtures import fit_debiased, fit_self_learning

from fewlabels import InputError, load
from fewlabels.storage import archive

ODD_VALUES = [None, True, -1, 0, 1, 10**12, 0.5, {"float": "nan"}, "", "object", [], [[]], {}]


def unzip(path):
    with zipfile.ZipFile(path) as file:
        members = {name: file.read(name) for name in file.namelist()}
    return json.loads(members.pop("model.json")), members


def rezip(path, document, members):
    """The checksums of the new file are right, so only the checks on the content stand guard."""
    with zipfile.ZipFile(path, "w") as file:
        for name, content in {"model.json": json.dumps(document), **members}.items():
            file.writestr(name, content)
    return path


def places(node):
    """(container, key) of every value. Of a long list, only the first few."""
    for key in node if isinstance(node, dict) else range(min(len(node), 12)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def arrays_in(document):
    return [node for node, key in places(document["state"]) if key == "array"]


def load_or_none(path):
    try:
        return load(path)
    except InputError as error:
        message = str(error)
    assert "\n" not in message
    assert path.name in message
    return None


def check_refused_or_working(path, X):
    model = load_or_none(path)
    if model is None:
        return
    try:
        proba, intervals = model.predict_with_interval(X[:8])
    except InputError:  # A column's name or kind was changed.
        return
    assert proba.shape == intervals.shape[:2] == (8, len(model.classes_))
    np.testing.assert_allclose(proba.sum(axis=1), 1)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    model, X = fit_debiased()
    path = tmp_path_factory.mktemp("small") / "model.fewlabels"
    model.save(path)
    return model, X, path


@settings(max_examples=200)
@given(st.data())
def test_changed_or_lost_bytes_never_change_a_prediction(small, data):
    model, X, path = small
    content = bytearray(path.read_bytes())
    start = data.draw(st.integers(0, len(content) - 1))
    start = data.draw(st.sampled_from([start, len(content) - 1 - start]))
    new = data.draw(st.binary(max_size=4))
    content[start : start + data.draw(st.sampled_from([len(new), 50, len(content)]))] = new
    path.with_name("damaged").write_bytes(content)
    if (copy := load_or_none(path.with_name("damaged"))) is not None:
        np.testing.assert_array_equal(copy.predict_proba(X), model.predict_proba(X))


@settings(max_examples=60)
@given(st.randoms(use_true_random=True))
def test_changed_json(case, random):
    _, X, path = case
    document, members = unzip(path)
    everywhere = list(places(document))
    (node, key), (other, other_key) = random.sample(everywhere, 2)
    if random.random() < 0.25:
        del node[key]
    else:
        node[key] = json.loads(json.dumps(random.choice([*ODD_VALUES, other[other_key]])))
    check_refused_or_working(rezip(path.with_name("damaged"), document, members), X)


@settings(max_examples=60)
@given(st.randoms(use_true_random=True))
def test_changed_arrays(case, random):
    _, X, path = case
    document, members = unzip(path)
    entry = random.choice(arrays_in(document))
    array = np.frombuffer(members[entry["array"]], entry["dtype"]).reshape(entry["shape"]).copy()
    if array.dtype.kind in "iu" and array.size and random.random() < 0.7:
        limits = np.iinfo(array.dtype)
        wrong = random.choice([limits.min, limits.max, 0, min(int(array.max()) + 1, limits.max)])
        array.flat[random.randrange(array.size)] = wrong
    else:
        shapes = [array[1:], array[..., 1:], array[:0], array[None], array[..., None], array.T]
        array = random.choice([*shapes, array.ravel(), np.concatenate([array, array])])
    entry.update(array="changed", shape=array.shape)
    members["changed"] = array.tobytes()
    check_refused_or_working(rezip(path.with_name("damaged"), document, members), X)


@pytest.mark.parametrize(
    ("value", "cause"), [(np.nan, "not finite"), (np.inf, "not finite"), (0, "inconsistent")]
)
def test_impossible_numbers_are_refused(small, tmp_path, value, cause):
    document, members = unzip(small[2])
    document["state"]["calibration_"]["class_weights"]["array"] = "changed"
    members["changed"] = np.full(2, value, dtype=float).tobytes()
    with pytest.raises(InputError, match=cause):
        load(rezip(tmp_path / "model", document, members))


def test_an_empty_array_cannot_claim_a_vast_width(small, tmp_path):
    document, members = unzip(small[2])
    arrays_in(document)[0].update(array="empty", shape=[0, 10**9])
    with pytest.raises(InputError, match="wrong shape"):
        load(rezip(tmp_path / "model", document, {**members, "empty": b""}))


@pytest.mark.parametrize("part", ["scorer_", "mechanism_", "calibration_", "evaluation_"])
def test_a_part_of_another_model_is_refused(small, tmp_path, part):
    model = fit_self_learning()[0]
    setattr(model, part, getattr(small[0], part))
    model.save(tmp_path / "model")
    with pytest.raises(InputError, match="number of classes"):
        load(tmp_path / "model")


def test_a_scorer_of_another_width_is_refused(small, tmp_path):
    model = load(small[2])
    model.encoder_ = type(model)().fit(small[1][:, :2], np.arange(120) % 2).encoder_
    model.n_features_in_ = 2
    model.save(tmp_path / "model")
    with pytest.raises(InputError, match="number of features"):
        load(tmp_path / "model")


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n", pickle.dumps({"format": 1})])
def test_other_files_are_named_as_such(tmp_path, content):
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(InputError, match="is not a fewlabels model"):
        load(tmp_path / "model")


def test_a_missing_file_or_a_folder(tmp_path):
    for path in (tmp_path / "absent", tmp_path):
        with pytest.raises(InputError, match="Cannot read"):
            load(path)


def test_a_newer_format_is_named_as_such(tmp_path):
    with pytest.raises(InputError, match=r"newer fewlabels \(format 99.*Upgrade"):
        load(rezip(tmp_path / "model", {"format": 99}, {}))


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_DOCUMENT_BYTES", "MAX_MEMBERS"])
def test_limits_hold_before_anything_is_unpacked(small, monkeypatch, limit):
    monkeypatch.setattr(archive, limit, 5)
    monkeypatch.delattr(zipfile.ZipFile, "open")
    with pytest.raises(InputError, match="too large"):
        load(small[2])
