"""Which rows are held out, and which make up each step."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabels.core.arrays import UNLABELED, IntArray, class_counts
from fewlabels.core.calibration_sets import CalibrationSet, calibration_splits
from fewlabels.errors import InputError
from fewlabels.torch.training.schedule import Schedule


class Rows:
    """A step's rows follow from the seed and the step's number alone.

    So a resumed run needs no sampler state, and any number of processes sees the same batches.
    """

    def __init__(self, codes: IntArray, classes: NDArray[Any], schedule: Schedule) -> None:
        self.codes, self.counts, self._schedule = codes, class_counts(codes, len(classes)), schedule
        self.unlabeled = np.flatnonzero(codes == UNLABELED)
        labeled = np.flatnonzero(codes != UNLABELED)
        self.training, self.held_out = labeled, labeled[:0]
        if schedule.held_out:
            if self.counts.min() < 2:
                raise InputError(
                    f"Class {classes.tolist()[self.counts.argmin()]!r} has one label, so none can "
                    "be held out. Label another row of it, or use Schedule(held_out=0)."
                )
            rng = np.random.default_rng(schedule.seed)
            splits = calibration_splits(
                CalibrationSet.FIXED, codes[labeled], schedule.held_out, 1, rng
            )
            self.training, self.held_out = (labeled[part] for part in next(splits))
        self.training = self.training[np.argsort(codes[self.training], kind="stable")]
        # Batches keep the class mix of all the labels, which rounding the held-out rows changes.
        kept = class_counts(codes[self.training], len(classes))
        self._cumulative = (self.counts / kept)[codes[self.training]].cumsum()

    def draw(self, step: int) -> tuple[IntArray, IntArray]:
        """A step's labelled rows, and its positions in `unlabeled`."""
        schedule, n_unlabeled = self._schedule, len(self.unlabeled)
        rng = np.random.default_rng([schedule.seed, step + 1])
        # One row from each of equal slices of the rows, sorted by class: a class that weighs much
        # in the risk would shake it if its count varied from batch to batch.
        size = schedule.labeled_batch
        points = (rng.permutation(size) + rng.random(size)) / size * self._cumulative[-1]
        positions = rng.integers(n_unlabeled, size=schedule.unlabeled_batch if n_unlabeled else 0)
        return self.training[np.searchsorted(self._cumulative, points)], positions
