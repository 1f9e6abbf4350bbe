"""Columns that a model must not learn from, and the reason in plain words."""

import math
import re
from dataclasses import dataclass

import numpy as np

from fewlabels.core.arrays import UNLABELED, BoolArray, FloatArray, IntArray

IGNORED = "ignored, as asked"
NOT_READ = "left to the estimator"
EMPTY = "empty"
CONSTANT = "the same in every row"
IDENTIFIER = "an ID or row number"
ALL_DIFFERENT = "different in most rows, like an ID or a name"
IMAGE_FILES = "names of image files; to learn from the images, give --image-column"
LABELED_ONLY = "filled only for labelled rows"
UNLABELED_ONLY = "empty for every labelled row"
MARKS_LABELED = "only tells the labelled rows from the others"
FOLLOWS_LABELS = "follows the labels, and is the same in every unlabelled row"

_NAME_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|#")
_ID_WORDS = frozenset({"id", "uid", "uuid", "guid", "identifier", "mrn", "ssn", "rowid", "userid"})
_SERIAL_WORDS = frozenset({"no", "nr", "num", "number", "#", "key", "code", "ref", "serial"})
# The first three are what becomes of the unnamed index that pandas and R write.
_ROW_NAME = re.compile(
    r"(?:unnamed: ?0|column 1|__index_level_0__"
    r"|index|idx|row(?:[ _]?(?:no|nr|num|number|name)s?)?|#|)\.?"
)
_CHANCE = math.log(1e-6)
_FEW_UNLABELED = 10
_BEYOND_MEASURE = 15
"""Nothing is measured to so many digits."""


@dataclass(frozen=True)
class LeftOut:
    """A column that gives no features."""

    name: str
    reason: str


def uninformative(values: FloatArray | IntArray, missing: BoolArray) -> str:
    """`EMPTY`, `CONSTANT` or nothing. One value beside blanks, as in a tick box, is information."""
    if missing.all():
        return EMPTY
    return CONSTANT if not missing.any() and values.min() == values.max() else ""


def leaks_labeling(values: FloatArray | IntArray, missing: BoolArray, labeled: BoolArray) -> str:
    """Why the column was evidently filled in along with the labels, if it was."""
    n_rows, n_labeled = len(labeled), np.count_nonzero(labeled)
    n_unlabeled = n_rows - n_labeled
    if n_unlabeled < 3 or not n_labeled:
        return ""
    if n_missing := np.count_nonzero(missing):
        filled_labeled = np.count_nonzero(labeled & ~missing)
        filled_others = n_rows - n_missing - filled_labeled
        by_chance = math.log(n_missing / n_rows)
        # A few rows may have been looked at and left without a label.
        few = filled_others <= min(0.1 * filled_labeled, 0.02 * n_unlabeled)
        if few and (n_unlabeled * by_chance < _CHANCE or n_unlabeled >= n_labeled):
            return LABELED_ONLY
        if not filled_labeled and n_labeled * by_chance < _CHANCE:
            return UNLABELED_ONLY
    differs = values != values[labeled.argmin()]
    return MARKS_LABELED if n_rows >= 20 and np.array_equal(differs, labeled) else ""


def follows_labels(values: FloatArray | IntArray, missing: BoolArray, codes: IntArray) -> bool:
    """Whether the column was evidently worked out from the labels, as by IF(label = "yes", 1, 0).

    Unlabelled rows all have its default value, and the class decides which rows depart from it.
    """
    labeled = codes != UNLABELED
    others = ~labeled & ~missing
    if np.count_nonzero(others) < _FEW_UNLABELED:
        return False
    departs = (values != values[others.argmax()]) & ~missing
    if (departs & others).any() or not departs.any():
        return False
    n_departing, counts = int(departs.sum()), np.bincount(codes[labeled])
    n_labeled = int(counts.sum())
    if _log_chance_within(n_departing, n_labeled, len(codes)) > math.log(1e-4):
        return False
    # Labels from several sites beside unlabelled rows from one depart in every class.
    classes = np.unique(codes[departs])
    by_chance = _log_chance_within(n_departing, int(counts[classes].sum()), n_labeled)
    by_chance += _log_choices(len(counts), len(classes))
    return bool(n_departing == n_labeled or by_chance < math.log(0.01))


def _log_chance_within(n_drawn: int, n_part: int, n_all: int) -> float:
    """That rows drawn at random all fall in a given part."""
    return _log_choices(n_part, n_drawn) - _log_choices(n_all, n_drawn)


def _log_choices(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def name_words(name: str) -> list[str]:
    return [word.lower() for word in _NAME_WORDS.findall(name)]


def named_as_id(name: str) -> bool:
    words = name_words(name)
    return bool(words) and (words[-1] in _ID_WORDS or words[0] == "id")


def is_identifier(name: str, values: FloatArray) -> bool:
    """Whether these numbers, none of them missing, were handed out rather than measured.

    Being whole and all different is not enough: populations and prices are too.
    """
    count = len(values)
    if count < 5 or (values[:100] % 1).any():
        return False
    start = values[:2000]
    if len(np.unique(start)) < len(start) / 4:  # Spares most columns the full sort.
        return False
    distinct = np.unique(values)
    if len(distinct) < count / 2 or (distinct % 1).any():
        return False
    if named_as_id(name) or _ROW_NAME.fullmatch(name.strip().lower()):
        return True
    # Row numbers may start again where two files were joined.
    steps = np.diff(values)
    if count >= 10 and max(np.mean(steps == 1), np.mean(steps == -1)) >= 0.9:
        return True
    if len(distinct) < 0.95 * count or distinct[0] < 0:
        return False
    words = name_words(name)
    length = len(f"{distinct[0]:.0f}")
    if length == len(f"{distinct[-1]:.0f}"):
        named = bool(words) and words[-1] in _SERIAL_WORDS
        rising = length >= 6 and distinct[-1] < 1.2 * distinct[0] and (steps > 0).all()
        if named or rising or length >= _BEYOND_MEASURE:
            return True
    # The birthday problem: so many measurements in so narrow a range would often coincide.
    middle = distinct[len(distinct) // 10 : -(len(distinct) // 10) or None]
    expected_ties = len(middle) * (len(middle) - 1) / (2 * (middle[-1] - middle[0] + 1))
    return bool(expected_ties >= 12 + 10 * (count - len(distinct)))
