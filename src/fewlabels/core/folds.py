"""Dealing rows into folds."""

import numpy as np

from fewlabels.core.arrays import UNLABELED, IntArray

NEVER_HELD_OUT = -1


def deal_folds(codes: IntArray, n_folds: int, rng: np.random.Generator) -> IntArray:
    """(n,) fold of each labelled row, stratified by class; `NEVER_HELD_OUT` for the others.

    With fewer labels than `n_folds`, the last folds are empty. A class with one label is
    missing from the training rows of the fold that holds it out.
    """
    labeled = rng.permutation(np.flatnonzero(codes != UNLABELED))
    by_class = labeled[np.argsort(codes[labeled], kind="stable")]
    folds = np.full(len(codes), NEVER_HELD_OUT)
    folds[by_class] = np.arange(len(by_class)) % n_folds
    return folds


def deal_all_rows(codes: IntArray, n_folds: int, rng: np.random.Generator) -> IntArray:
    """(n,) folds, stratified by class, with the unlabelled rows as one more. Each has a label."""
    folds = deal_folds(codes, n_folds, rng)
    unlabeled = np.flatnonzero(folds == NEVER_HELD_OUT)
    folds[unlabeled] = rng.permutation(len(unlabeled)) % (folds.max() + 1)
    return folds
