"""Algorithm 1 of Rodriguez et al. (2023): train, label the unlabelled rows, and train again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fewlabels.core.arrays import FloatArray, IntArray, class_counts
from fewlabels.core.calibration import Calibration, fit_calibration
from fewlabels.core.calibration_sets import CalibrationSet, calibration_splits
from fewlabels.core.folds import deal_folds
from fewlabels.core.mechanism import Mechanism
from fewlabels.core.network import NetworkSettings
from fewlabels.core.self_learning import (
    SLACK,
    PseudoLabels,
    credal_labels,
    given_labels,
    hard_labels,
    keep_confidence,
    neighbor_smoother,
    shifts_nothing,
    soft_labels,
    student_weights,
    unshifted_credal_labels,
)
from fewlabels.core.shift import shift
from fewlabels.core.threads import ThreadMap
from fewlabels.core.venn_abers import fit_class_intervals
from fewlabels.errors import InputError
from fewlabels.estimators.learners import average_models, fit_learner, score_all, take_rows
from fewlabels.estimators.training import Scorer, Training

MECHANISM_FOLDS = 5
SAMPLED_ROWS = 20_000


@dataclass(frozen=True)
class Plan:
    """The checked parameters of `SelfLearningClassifier`. None stands for "auto"."""

    learner: Any
    pseudo_labels: PseudoLabels
    calibration: CalibrationSet
    calibration_size: float
    n_folds: int
    n_iterations: int
    n_neighbors: int
    keep_confidence: bool
    unlabeled_weight: float | None
    hard_share: float


class Chain:
    """One model through the iterations, with the labels that it has made for itself.

    It never trains on the labels of its `held_out` rows, nor on what another chain predicts,
    since that would carry those labels in.
    """

    model: Scorer
    class_weights: FloatArray
    scores: FloatArray
    """(n, K) from `model`, shifted back to the scale of the labelled rows."""

    def __init__(
        self, training: Training, plan: Plan, held_out: IntArray | None, rng: np.random.Generator
    ) -> None:
        """Without `held_out` rows, the first calibration set serves as such."""
        self.training, self.plan, self.rng = training, plan, rng
        codes = training.codes
        self.own = np.setdiff1d(
            np.flatnonzero(training.labeled), [] if held_out is None else held_out
        )
        self.labels = given_labels(codes, training.n_classes)
        self.taught = np.zeros(len(codes), bool)
        self.splits: Iterator[tuple[IntArray, IntArray]] = calibration_splits(
            plan.calibration,
            codes[self.own],
            plan.calibration_size,
            plan.n_iterations,
            rng,
        )
        self.train(None)
        self.held_out = self.calibrating if held_out is None else held_out

    def train(self, mechanism: Mechanism | None) -> None:
        """Fit the next model. Without a mechanism, its pseudo-labels were not shifted."""
        training, plan = self.training, self.plan
        trained, self.calibrating = (self.own[part] for part in next(self.splits))
        taught = np.flatnonzero(self.taught)
        weight = plan.unlabeled_weight or min(len(trained) / max(len(taught), 1), 1)
        used = np.concatenate([trained, taught])
        weights = np.repeat([1.0, weight], [len(trained), len(taught)])
        rows, labels = take_rows(training.rows, used), self.labels.take(used, axis=0)
        start = self.model if len(taught) else None
        self.model = fit_learner(plan.learner, rows, labels, weights, self.rng, start)

        self.scores = score_all(self.model, training.rows)
        self.class_weights = np.ones(training.n_classes)
        if mechanism is not None:
            self.class_weights = student_weights(mechanism, weight * len(taught) / weights.sum())
            self.scores = shift(self.scores, self.class_weights)


class SelfLearning:
    """A chain for each fold, moved on together by `label` and `train`."""

    def __init__(
        self, training: Training, plan: Plan, mechanism: Mechanism | None, each: ThreadMap
    ) -> None:
        """Train on the labelled rows alone; then estimate the mechanism, unless it is given."""
        self.training, self.plan, self.each = training, plan, each
        self.chains = _start_chains(training, plan, each)
        self.held_out = np.sort(np.concatenate([chain.held_out for chain in self.chains]))
        self.mechanism = mechanism or supervised_mechanism(training, plan, each, self.chains)
        self.shifted = not shifts_nothing(self.mechanism)
        self.smoother = neighbor_smoother(
            training.features, training.codes, plan.n_neighbors, training.rng
        )

    def train(self) -> None:
        """Train each chain on its labelled rows and its pseudo-labels."""
        self.each(lambda chain: chain.train(self.mechanism if self.shifted else None), self.chains)

    def label(self, rows: IntArray) -> float:
        """Have each chain label these unlabelled rows. Returns the labels' mean width."""
        views = [chain.scores for chain in self.chains]
        if self.smoother is not None:
            views = [self.smoother @ scores for scores in views]

        def teach(turn: int) -> float:
            chain = self.chains[turn]
            chosen, labels = self._make_labels(chain, views[turn], rows, views)
            chain.labels[chosen], chain.taught[chosen] = labels, True
            widths = labels[..., 1] - labels[..., 0]
            return float(widths.sum() / max(widths.size, 1))

        return sum(self.each(teach, range(len(self.chains)))) / len(self.chains)

    def scores(self) -> FloatArray:
        """(n, K) a held-out row's from its own chain; any other row's, the mean of all."""
        scores: FloatArray = np.mean([chain.scores for chain in self.chains], axis=0)
        for chain in self.chains:
            scores[chain.held_out] = chain.scores[chain.held_out]
        return scores

    def held_out_loss(self) -> float:
        """Log loss on the held-out rows, weighted to stand for the population."""
        rows = np.concatenate([chain.held_out for chain in self.chains])
        scores = np.concatenate([chain.scores[chain.held_out] for chain in self.chains])
        codes, class_weights = self.training.codes[rows], self.mechanism.class_weights
        weights = class_weights[codes]
        truth = weights * scores[np.arange(len(rows)), codes] / (scores @ class_weights)
        return float(-np.log(np.maximum(truth, SLACK)) @ weights / weights.sum())

    def scorer(self) -> Scorer:
        """The mean of the chains' present models."""
        class_weights = np.array([chain.class_weights for chain in self.chains])
        return average_models([chain.model for chain in self.chains], class_weights)

    def _make_labels(
        self, chain: Chain, scores: FloatArray, rows: IntArray, views: list[FloatArray]
    ) -> tuple[IntArray, FloatArray]:
        codes, plan = self.training.codes, self.plan
        if plan.pseudo_labels is PseudoLabels.SOFT:
            return rows, soft_labels(scores.take(rows, axis=0), self.mechanism)
        if plan.pseudo_labels is PseudoLabels.HARD:
            rows = rows[~chain.taught[rows]]
            count = max(round(plan.hard_share * len(codes)), 1)
            chosen, labels = hard_labels(scores.take(rows, axis=0), self.mechanism, count)
            return rows[chosen], labels

        sources = [(chain.calibrating, scores)]
        if plan.calibration is CalibrationSet.CROSS:
            pairs = zip(self.chains, views, strict=True)
            sources = [(other.held_out, view) for other, view in pairs if other is not chain]
        tables = fit_class_intervals(
            np.concatenate([view[part] for part, view in sources]),
            np.concatenate([codes[part] for part, _ in sources]),
        )
        scores = scores.take(rows, axis=0)
        if self.shifted:
            calibration = replace(self._shift, class_intervals=tables)
            labels = credal_labels(scores, calibration, self.mechanism)
        else:
            labels = unshifted_credal_labels(scores, tables)
        if plan.keep_confidence:
            labels = keep_confidence(labels, scores, self.mechanism)
        return rows, labels

    @cached_property
    def _shift(self) -> Calibration:
        """Only its class weights and doubt are used, and those depend on the mechanism alone."""
        return fit_calibration(self.scores(), self.training.codes, self.mechanism)


def supervised_mechanism(
    training: Training, plan: Plan, each: ThreadMap, chains: Sequence[Chain] = ()
) -> Mechanism:
    """From models without pseudo-labels, which would only echo their mistakes.

    `chains` that have yet to make labels are used if they hold out every label between them.
    """
    if len(chains) < 2:
        folded = replace(plan, n_folds=MECHANISM_FOLDS, calibration=CalibrationSet.CROSS)
        chains = _start_chains(training, folded, each)
    # One model a row, as for the held-out rows: a mean of models would look less confident.
    scores = np.empty_like(chains[0].scores)
    for turn, chain in enumerate(chains):
        scores[turn :: len(chains)] = chain.scores[turn :: len(chains)]
    for chain in chains:
        scores[chain.held_out] = chain.scores[chain.held_out]
    return training.infer_mechanism(scores)


def working_rows(training: Training, plan: Plan) -> IntArray | None:
    """The labelled rows and a sample of the others, if the network could not visit them all."""
    network = plan.learner
    if not isinstance(network, NetworkSettings) or network.epochs is not None:
        return None
    size = max(network.steps * network.batch_size, SAMPLED_ROWS)
    unlabeled = np.flatnonzero(~training.labeled)
    if len(unlabeled) <= size:
        return None
    sample = training.rng.choice(unlabeled, size, replace=False)
    return np.union1d(np.flatnonzero(training.labeled), sample)


def _start_chains(training: Training, plan: Plan, each: ThreadMap) -> list[Chain]:
    counts = class_counts(training.codes, training.n_classes)
    if counts.max() < 2 or (plan.n_folds == 1 and counts.min() < 2):
        which = "every class" if plan.n_folds == 1 else "some class"
        raise InputError(
            f"Too few labels to calibrate: {which} needs two, one to train on and one to hold "
            "out. Label more rows."
        )
    if plan.n_folds == 1:
        return [Chain(training, plan, None, training.rng)]
    folds = deal_folds(training.codes, plan.n_folds, training.rng)
    rngs = training.rng.spawn(folds.max() + 1)
    return each(
        lambda fold: Chain(training, plan, np.flatnonzero(folds == fold), rngs[fold]),
        range(len(rngs)),
    )
