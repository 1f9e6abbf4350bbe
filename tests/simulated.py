"""Gaussian classes with a known labelling mechanism."""

from dataclasses import dataclass

import numpy as np

from fewlabels.core.arrays import softmax


@dataclass
class Simulated:
    X: np.ndarray
    truth: np.ndarray
    codes: np.ndarray
    proba: np.ndarray  # the true p(k | x)
    scores: np.ndarray  # the true p(k | x, labelled)

    @property
    def y(self):
        return np.where(self.codes < 0, np.nan, self.codes)

    @property
    def shares(self):
        return np.bincount(self.truth) / len(self.truth)


def simulate(n_rows, shares=(0.8, 0.2), propensity=(0.04, 0.2), gap=1.5, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.choice(len(shares), n_rows, p=shares)
    X = rng.standard_normal((n_rows, len(shares))) + gap * np.eye(len(shares))[truth]
    codes = np.where(rng.random(n_rows) < np.take(propensity, truth), truth, -1)
    logits = gap * X + np.log(shares)
    return Simulated(X, truth, codes, softmax(logits), softmax(logits + np.log(propensity)))
