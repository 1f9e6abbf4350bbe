"""Files that earlier versions wrote must load, and predict as they did."""

import dataclasses
import json
import re
import zipfile
from typing import get_args

import numpy as np
import pytest
from storage.make_fixtures import FIXTURES, read_case

from fewlabels import load
from fewlabels.estimators.loading import ESTIMATORS, State
from fewlabels.storage.codec import field_types

PATHS = sorted(FIXTURES.glob("format-*/*.fewlabels"))


def records_in(annotation):
    if dataclasses.is_dataclass(annotation):
        return {annotation}.union(*map(records_in, field_types(annotation).values()))
    return set().union(*map(records_in, get_args(annotation)))


@pytest.mark.parametrize("path", PATHS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_fixture_predicts_as_it_did(path):
    model, (X, expected) = load(path), read_case(path)
    assert model.predict(X).tolist() == expected["predict"]
    # Processors round single precision differently.
    np.testing.assert_allclose(model.predict_proba(X), expected["predict_proba"], atol=1e-4)
    np.testing.assert_allclose(model.predict_interval(X), expected["predict_interval"], atol=1e-4)
    assert path.stat().st_size < 300_000


def test_every_savable_class_is_in_a_fixture():
    found = set()
    for path in PATHS:
        with zipfile.ZipFile(path) as archive:
            text = archive.read("model.json").decode()
        found |= {json.loads(text)["estimator"], *re.findall(r'"class":"(\w+)"', text)}
    savable = {kind.__name__ for kind in [*records_in(State) - {State}, *ESTIMATORS]}
    assert savable - found == set(), "add a case to tests/storage/make_fixtures.py and run it"


def test_savable_classes_have_names_of_their_own():
    records = records_in(State)
    assert len({record.__name__ for record in records}) == len(records)
