"""Reading a saved classifier: which types a file may hold, and how they must agree."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fewlabels.core.arrays import require
from fewlabels.core.calibration import Calibration
from fewlabels.core.committee.pool import Committee
from fewlabels.core.mechanism import Mechanism
from fewlabels.core.network import Network, NetworkEnsemble
from fewlabels.errors import InputError
from fewlabels.estimators.base import PartlyLabeledClassifier
from fewlabels.estimators.debiased import DebiasedClassifier
from fewlabels.estimators.few_labels import FewLabelsClassifier
from fewlabels.estimators.inputs import Encoder
from fewlabels.estimators.network import CredalNetworkClassifier
from fewlabels.estimators.self_learning import Iteration, SelfLearningClassifier
from fewlabels.evaluation.results import Evaluation
from fewlabels.storage.archive import read_archive
from fewlabels.storage.codec import TAG, decode
from fewlabels.storage.plain import unpack_labels, unpack_plain
from fewlabels.storage.saving import LABEL_ARRAYS

ESTIMATORS = (FewLabelsClassifier, SelfLearningClassifier, DebiasedClassifier)


@dataclass(frozen=True)
class State:
    """The fitted attributes in a file. Every class that can be saved is reachable from here."""

    encoder_: Encoder
    scorer_: Committee | Network | NetworkEnsemble
    mechanism_: Mechanism
    calibration_: Calibration
    evaluation_: Evaluation
    n_features_in_: int
    history_: tuple[Iteration, ...] | None = None
    best_iteration_: int | None = None
    n_iter_: int | None = None

    def __post_init__(self) -> None:
        encoder, n_classes = self.encoder_, self.scorer_.n_classes
        require(not encoder.untouched, "encoder")
        require(encoder.schema.n_columns == self.n_features_in_, "number of columns")
        require(len(encoder.feature_columns) == self.scorer_.n_features, "number of features")
        class_counts = (
            len(self.mechanism_.counts),
            self.calibration_.class_intervals.n_classes,
            len(self.evaluation_.recall),
        )
        require(set(class_counts) == {n_classes}, "number of classes")
        require(self.mechanism_.class_shares.min() > 0, "class shares")
        require(self.calibration_.class_weights.min() > 0, "class weights")


def load(path: str | PathLike[str]) -> PartlyLabeledClassifier:
    """Read a model that `model.save` or `fewlabels fit` wrote. No code in the file is run.

    The model predicts exactly as it did. It lacks the attributes that have a value for each
    training row, such as `transduction_`.

    Raises
    ------
    InputError
        If the file is missing, damaged, too large or of a newer format.

    Examples
    --------
    >>> import tempfile
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     FewLabelsClassifier(random_state=0).fit(X, y).save(f"{folder}/iris.fewlabels")
    ...     load(f"{folder}/iris.fewlabels").predict(X[[0, -10]])
    array([0, 2])
    """
    document, buffers = read_archive(Path(path))
    try:
        with np.errstate(all="ignore"):
            return _restore(document, buffers)
    # The checks that classes run on themselves index and divide what a damaged file hands them.
    except (ArithmeticError, LookupError, RecursionError, TypeError, ValueError) as error:
        cause = f" ({str(error).splitlines()[0][:100]})" if isinstance(error, ValueError) else ""
        raise InputError(
            f"{path} is damaged{cause}, or needs a newer fewlabels. "
            "Use another copy, upgrade, or fit again."
        ) from error


def _restore(document: dict[str, Any], buffers: Mapping[str, bytearray]) -> PartlyLabeledClassifier:
    model: PartlyLabeledClassifier = _build(document, ESTIMATORS)
    state: State = decode({**document["state"], TAG: "State"}, State, buffers, "the model")
    for name, value in vars(state).items():
        if value is not None:
            setattr(model, name, value)
    labels = document["labels"]
    require("classes_" in labels, "classes")
    lengths = (state.scorer_.n_classes, state.n_features_in_)
    for name, length in zip(LABEL_ARRAYS, lengths, strict=True):
        if name in labels:
            setattr(model, name, unpack_labels(labels[name]))
            require(len(getattr(model, name)) == length, "number of names")
    require(len(set(model.classes_)) == len(model.classes_), "classes")
    model.unlabeled_ = unpack_plain(document["unlabeled"])
    require(isinstance(model.unlabeled_, tuple), "markers of unlabelled rows")

    # Values can be finite and of the right shape, and still be impossible: a negative weight.
    scores = state.scorer_.predict_proba(np.zeros((1, state.scorer_.n_features), np.float32))
    require(np.isfinite(scores).all(), "model")
    require(all(np.isfinite(part).all() for part in state.calibration_.predict(scores)), "model")
    return model


def _build(entry: Mapping[str, Any], allowed: tuple[type, ...]) -> Any:
    estimator = {option.__name__: option for option in allowed}[entry["estimator"]]
    return estimator(
        **{
            name: _build(data, (CredalNetworkClassifier,))
            if name == "estimator" and data is not None
            else unpack_plain(data)
            for name, data in dict(entry["parameters"]).items()
        }
    )
