"""Rows with fewer cells than the header: left off at the end, or lost in the middle?"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from fewlabels.core.arrays import IntArray
from fewlabels.errors import InputError
from fewlabels.tables.formats.grid import at_lines, is_blank
from fewlabels.tables.names import name_key

_HABIT = 3
"""So many short rows are a habit of the writer. One broken line makes two."""


def check_ragged(
    header: Sequence[str],
    columns: Sequence[pa.ChunkedArray],
    lengths: IntArray,
    lines: IntArray,
    wanted: Sequence[str],
    source: str,
    ends_line: bool,
) -> list[str]:
    """Raise unless the short rows lack only empty cells at their end. Returns notes.

    Parameters
    ----------
    columns : the cells, with short rows padded.
    lengths, lines : (n,) the cells that each row had, and where it stands.
    wanted : the target alone, or else the columns that a model needs.
    ends_line : the file ends with a line end.
    """
    width = max(i for i, name in enumerate(header, 1) if name.strip())
    short = lengths < width
    if not short.any():
        return []
    if not ends_line and short[-1] and (lengths == lengths[-1]).sum() == 1:
        raise InputError(
            f"{source} seems cut short: line {lines[-1]} stops after {lengths[-1]} of {width} "
            "cells. Copy or export the file again, or complete that line."
        )

    keys = {name_key(name) for name in wanted}
    last_wanted = max(i for i, name in enumerate(header) if name_key(name) in keys)
    # An unlabelled row may stop before its label. Any row may stop after the wanted columns.
    needed = max(1, last_wanted if len(wanted) == 1 else last_wanted + 1)
    if last_wanted == 0 and len(wanted) == 1:
        needed = width  # With the target first, all that follows it is data.
    spells_empty_cells = (is_blank(columns[width - 1]) & ~short).any()
    if spells_empty_cells or short.sum() < _HABIT:
        for row in np.flatnonzero(lengths < needed)[:1]:
            raise InputError(
                f"{source}, line {lines[row]} has {lengths[row]} of the header's {width} cells. "
                "Add the missing separators, join a broken line, or remove the line."
            )
    doubtful = short & (lengths != needed) if needed == width - 1 else short
    if not doubtful.any():
        return []
    where = at_lines(lines[doubtful])
    return [f"Read the cells that are missing at the end of a row in {source} as empty: {where}."]
