"""Metrics for the whole population, from labels that were not picked at random."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.utils import check_consistent_length

from fewlabels.core.arrays import UNLABELED, FloatArray, IntArray, class_counts, normalize, one_hot
from fewlabels.core.known import PerClass, known_mechanism, read_shares
from fewlabels.core.mechanism import Mechanism, MechanismKind
from fewlabels.errors import InputError
from fewlabels.estimators.few_labels import FewLabelsClassifier
from fewlabels.estimators.learners import take_rows
from fewlabels.estimators.parameters import check_choice
from fewlabels.evaluation.bootstrap import Bootstrap, bootstrap_mechanism
from fewlabels.evaluation.population import evaluate_population
from fewlabels.evaluation.probabilities import read_proba
from fewlabels.evaluation.results import Estimate, Evaluation, Reliability
from fewlabels.evaluation.seeding import Seed, make_rng
from fewlabels.tables.labels import Label, Labels, code_labels, read_labels

__all__ = ["Estimate", "Evaluation", "Reliability", "evaluate", "population_scorer"]

_OF_PREDICTIONS = ("accuracy", "balanced_accuracy", "precision", "recall", "f1")
_OF_PROBABILITIES = ("neg_log_loss", "neg_brier_score", "roc_auc")


def evaluate(
    y: ArrayLike,
    proba: ArrayLike,
    mechanism: Mechanism | None = None,
    *,
    class_shares: PerClass | str | None = None,
    baseline: ArrayLike | None = None,
    unlabeled: Any = None,
    random_state: Seed = 0,
) -> Evaluation:
    """Estimate how a model does on the population, with 95% intervals, as `evaluation_` does.

    Parameters
    ----------
    y : (n,) labels. Unlabelled rows may be there or not: they are not scored.
    proba : (n, K) held-out probabilities, judged as they are. Columns are in sorted class order.
        The rows without a label may be left out.
    mechanism : how these labels were picked: a model's `mechanism_`, or from
        `estimate_mechanism`.
    class_shares : the population's, if known, instead of `mechanism`.
    baseline : (n, K) another model's probabilities; `unlabeled_gain` is the accuracy gained on it.
    unlabeled : further values of y that mean "unlabelled".
    random_state : seed of the intervals.

    Examples
    --------
    >>> from fewlabels.metrics import evaluate
    >>> y = ["ill"] * 10 + ["well"] * 10
    >>> proba = [[0.8, 0.2]] * 11 + [[0.1, 0.9]] * 9  # one false alarm
    >>> result = evaluate(y, proba, class_shares={"ill": 0.1, "well": 0.9})
    >>> round(result.precision[0].value, 2)
    0.53
    """
    if (mechanism is None) == (class_shares is None):
        raise InputError(
            "Give either mechanism, such as a fitted model's mechanism_, or class_shares: "
            "one of them must say what the population is."
        )
    labels = read_labels(y, unlabeled)
    labeled = labels.codes != UNLABELED
    codes, rng = labels.codes[labeled], make_rng(random_state)
    judged = read_proba(proba, labeled, labels.classes)
    if baseline is not None:
        baseline = read_proba(baseline, labeled, labels.classes, "baseline")
    if class_shares is not None:
        shares = read_shares(class_shares, labels.classes)
        bootstrap = Bootstrap(codes, shares, shares[None], np.ones(len(codes)), rng)
    elif mechanism is not None:
        row_weights = _row_weights(mechanism, labels)
        bootstrap = bootstrap_mechanism(judged, codes, mechanism, row_weights, rng)
    return evaluate_population(judged, codes, bootstrap, baseline)


def population_scorer(
    metric: str,
    X: Any,
    y: ArrayLike,
    *,
    mechanism: Mechanism | None = None,
    class_shares: PerClass | str | None = None,
    propensity: PerClass | None = None,
    pos_label: Label | None = None,
    unlabeled: Any = None,
    random_state: Seed = 0,
) -> "_PopulationScorer":
    """A `scoring=` for `cross_val_score` and `GridSearchCV` that gives the population's figure.

    How the labels were picked is settled here, once, so that every candidate is judged against
    the same population and none can win by its own estimate of it.

    Parameters
    ----------
    metric : "accuracy", "balanced_accuracy", "precision", "recall", "f1", "neg_log_loss",
        "neg_brier_score" or "roc_auc".
    X, y : all rows, labelled or not, as they will be given to the search.
    mechanism, class_shares, propensity : at most one. With none, a `FewLabelsClassifier` is
        fitted to find the mechanism.
    pos_label : the class that precision, recall and F1 are about. By default it is the second
        of two; more are averaged.
    unlabeled : further values of y that mean "unlabelled".
    random_state : seed of that classifier.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.model_selection import cross_val_score
    >>> from fewlabels import DebiasedClassifier
    >>> from fewlabels.datasets import hide_labels
    >>> from fewlabels.metrics import population_scorer
    >>> from fewlabels.model_selection import LabeledKFold
    >>> X, truth = load_breast_cancer(return_X_y=True)
    >>> y = hide_labels(truth, 100, by_class=[4, 1], random_state=0)
    >>> scorer = population_scorer("accuracy", X, y)
    >>> model = DebiasedClassifier(random_state=0)
    >>> bool(cross_val_score(model, X, y, cv=LabeledKFold(3), scoring=scorer).mean() > 0.9)
    True
    """
    check_choice("metric", metric, _OF_PREDICTIONS + _OF_PROBABILITIES)
    labels = read_labels(y, unlabeled)
    codes, classes = labels.codes, labels.classes
    check_consistent_length(X, codes)
    counts = class_counts(codes, len(classes))
    known = known_mechanism(counts, len(codes), class_shares, propensity, classes)
    if known is not None and mechanism is not None:
        raise InputError("Give only one of mechanism, class_shares and propensity.")
    positive = _positive_class(pos_label, classes)
    mechanism = mechanism or known or _find_mechanism(X, y, unlabeled, random_state)

    row_weights, weight_of_row = _row_weights(mechanism, labels), {}
    if mechanism.kind == MechanismKind.FEATURES:
        keys = _row_keys(
            take_rows(X, np.flatnonzero(codes != UNLABELED)), codes[codes != UNLABELED]
        )
        weight_of_row = dict(zip(keys, row_weights.tolist(), strict=True))
    return _PopulationScorer(
        metric, classes, labels.markers, positive, mechanism.class_shares, weight_of_row
    )


@dataclass(frozen=True, eq=False)
class _PopulationScorer:
    """`weight_of_row` is keyed by content, as a scorer is not told which rows it was given."""

    metric: str
    classes: NDArray[Any]
    markers: tuple[Label, ...] = field(repr=False)
    positive: int | None = field(repr=False)
    class_shares: FloatArray
    weight_of_row: dict[str, float] = field(repr=False)

    def __call__(self, estimator: Any, X: Any, y: ArrayLike) -> float:
        codes = code_labels(y, self.classes, self.markers)
        labeled = np.flatnonzero(codes != UNLABELED)
        if not len(labeled):
            raise InputError("This fold has no labelled row to score. Pass cv=LabeledKFold().")
        if codes.max() == len(self.classes):
            raise InputError("y has a class that was not there when this scorer was made.")
        rows, codes, shares = take_rows(X, labeled), codes[labeled], self.class_shares
        bootstrap = Bootstrap(codes, shares, shares[None], self._weights(rows, codes), make_rng(0))
        result = evaluate_population(self._predict(estimator, rows), codes, bootstrap)

        precision = np.array([estimate.value for estimate in result.precision])
        recall = np.array([estimate.value for estimate in result.recall])
        f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-300)
        about = bootstrap.present if self.positive is None else [self.positive]
        values = {
            "accuracy": result.accuracy.value,
            "balanced_accuracy": result.balanced_accuracy.value,
            "precision": precision[about].mean(),
            "recall": recall[about].mean(),
            "f1": f1[about].mean(),
            "neg_log_loss": -result.log_loss.value,
            "neg_brier_score": -result.brier.value,
            "roc_auc": result.auc.value,
        }
        return float(values[self.metric])

    def _predict(self, estimator: Any, rows: Any) -> FloatArray:
        columns = code_labels(estimator.classes_, self.classes, self.markers)
        if (columns == UNLABELED).any():
            raise InputError(
                f"{type(estimator).__name__} learned the mark of the unlabelled rows as a class. "
                "Wrap it in DebiasedClassifier, or mark those rows as it expects."
            )
        if self.metric in _OF_PREDICTIONS:
            predicted = code_labels(estimator.predict(rows), self.classes, self.markers)
            return one_hot(predicted, len(self.classes))
        # Label spreading gives NaN for a row far from every label: that counts as a blind guess.
        proba = np.nan_to_num(estimator.predict_proba(rows))
        return normalize(proba @ one_hot(columns, len(self.classes)))

    def _weights(self, rows: Any, codes: IntArray) -> FloatArray:
        if not self.weight_of_row:
            return np.ones(len(codes))
        try:
            return np.array([self.weight_of_row[key] for key in _row_keys(rows, codes)])
        except KeyError:
            raise InputError(
                "The features decided which rows got labels, so this scorer can weigh only the "
                "rows it was made with. Give population_scorer the same X and y as the search."
            ) from None


def _row_keys(rows: Any, codes: IntArray) -> list[str]:
    if sparse.issparse(rows):
        listed = rows.tolil()
        cells = list(zip(listed.rows, listed.data, strict=True))
    elif hasattr(rows, "iter_rows"):  # polars: as an array, one null turns integers into floats
        cells = list(rows.iter_rows())
    else:
        cells = np.asarray(rows, dtype=object).tolist()
    return [repr(pair) for pair in zip(cells, codes.tolist(), strict=True)]


def _row_weights(mechanism: Mechanism, labels: Labels) -> FloatArray:
    """The mechanism's, once it is clear that they belong to these labels."""
    if not isinstance(mechanism, Mechanism):
        raise InputError(f"mechanism must be a model's mechanism_, not {mechanism!r}.")
    counts = class_counts(labels.codes, len(labels.classes))
    if np.array_equal(counts, mechanism.counts):
        return mechanism.row_weights
    if len(counts) != len(mechanism.counts) or mechanism.kind == MechanismKind.FEATURES:
        raise InputError(
            f"mechanism was estimated from other labels: it counts {mechanism.counts.tolist()} "
            f"for the classes, and y has {counts.tolist()}. Pass the y that it came from."
        )
    return np.ones(counts.sum())


def _positive_class(pos_label: Label | None, classes: NDArray[Any]) -> int | None:
    if pos_label is None:
        return 1 if len(classes) == 2 else None
    code = int(code_labels([pos_label], classes, ())[0])
    if not 0 <= code < len(classes):
        raise InputError(f"pos_label must be one of {classes.tolist()}, not {pos_label!r}.")
    return code


def _find_mechanism(X: Any, y: ArrayLike, unlabeled: Any, random_state: Seed) -> Mechanism:
    model = FewLabelsClassifier(unlabeled=unlabeled, random_state=random_state).fit(X, y)
    return model.mechanism_
