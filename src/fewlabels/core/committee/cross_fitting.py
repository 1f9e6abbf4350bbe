"""Fitting the committee so that every labelled row has a score that never saw its label.

Everything is fitted once per fold, without that fold's labels: teachers, their weights, the
credal labels and the students. One more round, with all labels, gives the final model.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fewlabels.core.arrays import UNLABELED, FloatArray, IntArray, class_counts, softmax
from fewlabels.core.calibration import fit_calibration
from fewlabels.core.committee.members import Classroom, Member
from fewlabels.core.committee.pool import Committee, Pool
from fewlabels.core.folds import deal_all_rows
from fewlabels.core.mechanism import Mechanism
from fewlabels.core.self_learning import credal_labels, given_labels, unlabeled_weights
from fewlabels.core.shift import shift
from fewlabels.core.threads import ThreadMap

logger = logging.getLogger(__name__)

N_FOLDS, FEWER_FOLDS = 5, 3
MANY_LABELS = 3000
REFERENCE_ROWS = 256


@dataclass(frozen=True)
class CrossFit:
    """The final model, and what its copies in the folds say. All are p(k | x, labelled).

    Attributes
    ----------
    scores : (n, K). Unlabelled rows are dealt to the folds too, so that their scores can be
        compared with the labelled rows'.
    baseline : (labelled rows, K) from the members that saw no unlabelled row.
    """

    committee: Committee
    scores: FloatArray
    baseline: FloatArray


def fit_committee(
    features: FloatArray,
    codes: IntArray,
    n_classes: int,
    infer_mechanism: Callable[[FloatArray], Mechanism],
    rng: np.random.Generator,
    map_rounds: ThreadMap,
) -> CrossFit:
    """Fit on (n, d) float32 features. `infer_mechanism` is given scores like `CrossFit`'s."""
    labeled = np.flatnonzero(codes != UNLABELED)
    n_folds = min(N_FOLDS, len(labeled)) if len(labeled) < MANY_LABELS else FEWER_FOLDS
    folds = deal_all_rows(codes, n_folds, rng)
    rounds = range(n_folds + 1)  # No row is in the last fold, so that round sees every label.
    held_out = [np.flatnonzero(folds == fold) for fold in rounds]
    seen = [labeled[folds[labeled] != fold] for fold in rounds]
    rngs = rng.spawn(len(rounds))
    room = Classroom(features, codes, n_classes, len(labeled), rng)
    reference = rng.permutation(len(codes))[:REFERENCE_ROWS]
    counts = class_counts(codes, n_classes)
    lone = labeled[counts[codes[labeled]] == 1]

    def score_held_out(members: list[list[Member]]) -> FloatArray:
        # Holding out a rare class's label lowers that class for the very row that has it. So
        # each fold's members are levelled with the final ones on common rows.
        def levels(fold: int) -> FloatArray:
            return np.array([room.logits(m, reference).mean(axis=0) for m in members[fold]])

        logits, final = np.empty((len(members[0]), len(codes), n_classes), np.float32), levels(-1)

        def score(fold: int) -> None:
            raw = [room.logits(member, held_out[fold]) for member in members[fold]]
            logits[:, held_out[fold]] = raw + (final - levels(fold))[:, None]

        map_rounds(score, range(n_folds))
        return logits

    def pool(logits: FloatArray) -> tuple[list[tuple[FloatArray, FloatArray]], FloatArray]:
        fitter = Pool(logits[:, labeled], codes[labeled])
        fits = [fitter.fit(np.flatnonzero(folds[labeled] != fold)) for fold in rounds]
        weights, bias = (np.array(part)[folds] for part in zip(*fits, strict=True))
        scores = softmax(np.einsum("nm,mnk->nk", weights, logits) + bias)
        # A class's absence from a fold gives its only label away, so that row gets a blind guess.
        scores[lone] = counts / len(labeled)
        return fits, scores

    logger.info("Training the committee on %s labels", f"{len(labeled):,}")
    members = map_rounds(lambda fold: room.fit_teachers(seen[fold], rngs[fold]), rounds)
    logits = score_held_out(members)
    fits, scores = pool(logits)
    baseline = scores

    if len(labeled) < len(codes):
        logger.info("Learning from the unlabelled rows")
        baseline = pool(logits[:-1])[1]
        mechanism = infer_mechanism(scores)

        def teach(fold: int) -> list[Member]:
            weights, bias = fits[fold]
            votes = [w * room.logits(m) for w, m in zip(weights, members[fold], strict=True) if w]
            teacher = softmax(sum(votes, np.tile(bias, (len(codes), 1))))
            calibration = fit_calibration(scores[seen[fold]], codes[seen[fold]], mechanism)
            intervals = credal_labels(teacher, calibration, mechanism)
            intervals[seen[fold]] = given_labels(codes[seen[fold]], n_classes)
            proba = shift(teacher, unlabeled_weights(mechanism))
            return room.fit_students(proba, intervals)

        students = map_rounds(teach, rounds)
        members = [old + new for old, new in zip(members, students, strict=True)]
        logits = np.concatenate([logits, score_held_out(students)])
        fits, scores = pool(logits)

    weights, bias = fits[-1]
    kept = tuple(member for member, weight in zip(members[-1], weights, strict=True) if weight)
    committee = Committee(kept, weights[weights > 0], bias, features.shape[1])
    return CrossFit(committee, scores, baseline[labeled])
