"""Do the features, not the class, explain which rows were labelled?

Logistic models of the labelled mask are compared by their evidence: the log Bayes factor
against a constant chance.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from scipy.stats import rankdata

from fewlabels.core.arrays import TINY, BoolArray, FloatArray, row_sums

SHORTLIST = 12
MOST_DRIVERS = 5
EFFECT = 0.7
"""Prior deviation of the log odds of a label, per deviation of a driver."""


@dataclass(frozen=True)
class Selection:
    """A model of the mask: the chosen columns of the candidates, and its (n,) log odds."""

    chosen: tuple[int, ...]
    log_odds: FloatArray
    log_evidence: float


def select_by_features(features: FloatArray, labeled: BoolArray) -> Selection:
    """Add features one at a time. Each must make up for the number it was picked from."""
    best = _constant(labeled)
    spread = features.std(axis=0) + 1e-6
    drivers: list[FloatArray] = []
    for _ in range(min(MOST_DRIVERS, features.shape[1])):
        residuals = (labeled - expit(best.log_odds)).astype(features.dtype)
        strength = np.abs(residuals @ features) / spread
        strength[list(best.chosen)] = -1
        shortlist = np.argsort(-strength)[:SHORTLIST]
        ranks = _standard_ranks(features[:, shortlist])
        trials = []
        for at in np.argsort(-np.abs(residuals @ ranks))[:2]:
            log_odds, evidence = _fit_mask(np.column_stack([*drivers, ranks[:, at]]), labeled)
            evidence -= sum(np.log(features.shape[1] / (i + 1)) for i in range(len(drivers) + 1))
            trials.append((evidence, at, log_odds))
        evidence, at, log_odds = max(trials, key=lambda trial: trial[0])
        if drivers and (evidence <= best.log_evidence or shortlist[at] in best.chosen):
            break
        drivers.append(ranks[:, at])
        best = Selection((*best.chosen, int(shortlist[at])), log_odds, evidence)
    return best


def select_by_ambiguity(scores: FloatArray, labeled: BoolArray) -> Selection:
    """The chance of a label rises or falls with the model's confidence."""
    return Selection((), *_fit_mask(_standard_ranks(scores.max(axis=1, keepdims=True)), labeled))


def class_evidence(scores: FloatArray, labeled: BoolArray, deviation: float) -> float:
    """The same evidence for labelling by class, with this prior deviation of log propensity.

    A row's odds of having a label are then `1 / (scores @ exp(-effects))`.
    """
    base = _constant(labeled).log_odds

    def predict(effects: FloatArray) -> tuple[FloatArray, FloatArray]:
        weighted = scores * np.exp(-effects[1:])
        totals = row_sums(weighted)
        slopes = np.column_stack([np.ones(len(scores)), weighted / totals])
        return base + effects[0] - np.log(totals[:, 0]), slopes

    return _laplace(predict, scores.shape[1], deviation, labeled)[1]


def _constant(labeled: BoolArray) -> Selection:
    return Selection((), np.full(len(labeled), np.log(labeled.sum() / (~labeled).sum())), -np.inf)


def _standard_ranks(values: FloatArray) -> FloatArray:
    ranks = rankdata(values, axis=0)
    standard: FloatArray = (ranks - ranks.mean(axis=0)) / (ranks.std(axis=0) + 1e-9)
    return standard


def _fit_mask(drivers: FloatArray, labeled: BoolArray) -> tuple[FloatArray, float]:
    design, base = np.column_stack([np.ones(len(labeled)), drivers]), _constant(labeled).log_odds
    return _laplace(
        lambda effects: (base + design @ effects, design), drivers.shape[1], EFFECT, labeled
    )


def _laplace(
    predict: Callable[[FloatArray], tuple[FloatArray, FloatArray]],
    n_effects: int,
    deviation: float,
    labeled: BoolArray,
) -> tuple[FloatArray, float]:
    """The fitted log odds and the evidence, by Fisher scoring and Laplace's approximation.

    `predict` maps a free intercept and `n_effects` effects to log odds and their slopes.
    """
    stiffness = np.r_[0, np.full(n_effects, deviation**-2)]
    effects, fits = np.zeros(n_effects + 1), []
    for _ in range(30):
        log_odds, slopes = predict(effects)
        chance = expit(log_odds)
        likelihood = np.log(np.maximum(np.where(labeled, chance, 1 - chance), TINY)).sum()
        fits.append(likelihood - stiffness @ effects**2 / 2)
        curvature = (slopes.T * (chance * (1 - chance) + TINY)) @ slopes + np.diag(stiffness)
        gradient = (labeled - chance) @ slopes - stiffness * effects
        step = np.linalg.solve(curvature, gradient)
        if gradient @ step < 0.02:
            break
        effects += step / max(1, np.abs(slopes @ step).max() / 2)
    volume = np.linalg.slogdet(curvature)[1] - np.log(curvature[0, 0]) - np.log(stiffness[1:]).sum()
    return log_odds, float(fits[-1] - fits[0] - volume / 2)
