"""Class names cut to fit beside a plot, and still told apart."""

import unicodedata
from collections.abc import Sequence

from fewlabels.report.wording import one_line

LINE_WIDTH = 20
"""In letters of average width."""


def tick_labels(classes: Sequence[object]) -> list[str]:
    """At most two short lines for each name.

    Where long names begin alike, the second line shows the part in which they differ.
    """
    names = [one_line(name) for name in classes]
    labels = []
    for name in names:
        first, rest = _split(name)
        second, cut = _split(rest, at_space=False)
        if cut:
            shared = max(_first_difference(name, other) for other in names)
            if shared >= len(name) - len(cut):
                second, cut = _split("…" + name[max(shared - 6, 0) :], at_space=False)
        labels.append(f"{first}\n{second}{'…' if cut else ''}".strip())
    return labels


def _first_difference(name: str, other: str) -> int:
    if name == other:
        return 0
    differences = (i for i, (a, b) in enumerate(zip(name, other, strict=False)) if a != b)
    return next(differences, min(len(name), len(other)))


def _split(text: str, at_space: bool = True) -> tuple[str, str]:
    """What fits on a line, and the rest."""
    width = 0.0
    for end, letter in enumerate(text):
        wide = letter in "MW@" or unicodedata.east_asian_width(letter) in "WF"
        width += 2 if wide else 1.4 if letter.isupper() else 1
        if width > LINE_WIDTH:
            space = text.rfind(" ", end // 3, end + 1) if at_space else -1
            cut = end if space < 0 else space
            return text[:cut], text[cut:].lstrip()
    return text, ""
