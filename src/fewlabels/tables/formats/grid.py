"""From the cells under a header to a table: what is a row, and what each column is called."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewlabels.core.arrays import BoolArray, IntArray
from fewlabels.errors import InputError
from fewlabels.tables.columns.words import MISSING_WORDS, fold, shown
from fewlabels.tables.table import TEXT, Table

_CHUNK_CELLS = 20_000
_SAMPLE_ROWS = 20
_FOOTER_ROWS = 10
_TOTAL = re.compile(
    r"((grand |sub ?)?totals?|sum|summe|gesamt|totale|totaal|total général"
    r"|average|mean|median|count):?"
)
_NUMBER = re.compile(r"\W*\d")
_AMOUNT = re.compile(r"[\W\d]*")


def to_columns(rows: Iterable[Sequence[str]], width: int) -> list[pa.ChunkedArray]:
    """Transpose rows of `width` cells, a few at a time: Python strings are large."""
    remaining = iter(rows)
    chunks = []
    while chunk := list(islice(remaining, max(200, _CHUNK_CELLS // width))):
        chunks.append([pa.array(cells, TEXT) for cells in zip(*chunk, strict=True)])
    return [
        pa.chunked_array([chunk[i] for chunk in chunks], TEXT).combine_chunks()
        for i in range(width)
    ]


def column_names(header: Sequence[str], source: str) -> list[str]:
    """The header without spare space. A column without a name is called by its number."""
    names = [" ".join(cell.split()) or f"column {i}" for i, cell in enumerate(header, 1)]
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(
                f"{source} has {count} columns called {shown(name)}. Give each its own name."
            )
    return names


def tidy_table(
    header: Sequence[str],
    columns: Sequence[pa.ChunkedArray],
    lines: IntArray,
    source: str,
    notes: Sequence[str],
) -> Table:
    """Drop what is only layout: empty rows and columns, a repeated header, units, totals.

    `lines` is (n,), where each row stands in the file.
    """
    names = column_names(header, source)
    kept = [i for i, name in enumerate(header) if name.strip() or not is_blank(columns[i]).all()]
    cells = pa.table({names[i]: columns[i] for i in kept})
    header = [header[i] for i in kept]
    notes = list(notes)

    is_row = ~_rows_equal(cells, [""] * len(header))
    if len(header) > 1 and (repeats := _rows_equal(cells, header)).any():
        notes.append(f"Skipped a repeat of the header in {source}: {at_lines(lines[repeats])}.")
        is_row &= ~repeats
    first = np.flatnonzero(is_row)[:1]
    if len(first) and _is_units(cells.slice(first[0], _SAMPLE_ROWS)):
        notes.append(f"Skipped the row of units in {source}: {at_lines(lines[first])}.")
        is_row[first] = False
    if len(footer := _footer(cells, np.flatnonzero(is_row)[-_FOOTER_ROWS:])):
        notes.append(f"Skipped the totals in {source}: {at_lines(lines[footer])}.")
        is_row[footer] = False
    return Table(cells if is_row.all() else cells.filter(is_row), tuple(header), tuple(notes))


def title_notes(above: Sequence[Sequence[str]], line: int, source: str) -> list[str]:
    """A note if anything stands above the header, which is on `line`."""
    has_title = any(cell.strip() for row in above for cell in row)
    return [f"Skipped what stands above the header in {source} (line {line})."] * has_title


def at_lines(lines: IntArray) -> str:
    """Where something is, for a message."""
    return f"line {lines[0]}" + (f" and {len(lines) - 1:,} more" if len(lines) > 1 else "")


def is_blank(column: pa.ChunkedArray) -> BoolArray:
    """(n,) which cells hold nothing but space."""
    return _holds(column, "")


def _holds(column: pa.ChunkedArray, text: str) -> BoolArray:
    return np.asarray(pc.equal(pc.utf8_trim_whitespace(column), text.strip()), bool)


def _rows_equal(cells: pa.Table, row: Sequence[str]) -> BoolArray:
    equal = np.ones(len(cells), bool)
    for column, text in zip(cells.columns, row, strict=True):
        equal &= _holds(column, text)
        if not equal.any():
            break
    return equal


def _is_units(top: pa.Table) -> bool:
    """The first row has several words, and each stands over a column of numbers."""
    n_units = 0
    for column in top.columns:
        first, *below = map(fold, column.to_pylist())
        if first:
            numbers = [text for text in below if text]
            is_word = first not in MISSING_WORDS and not _NUMBER.match(first)
            if not (is_word and numbers and all(map(_NUMBER.match, numbers))):
                return False
            n_units += 1
    return n_units > 1


def _footer(cells: pa.Table, last_rows: IntArray) -> IntArray:
    """The rows of totals that end the table, with any one-cell remarks below them."""
    start = len(last_rows)
    for i, position in reversed(list(enumerate(last_rows.tolist()))):
        row = [(column, column[position].as_py()) for column in cells.columns]
        filled = [(column, text) for column, text in row if text.strip()] or row
        if _is_total(filled):
            start = i
        elif len(filled) > 1:
            break
    return last_rows[start:]


def _is_total(filled: Sequence[tuple[pa.ChunkedArray, str]]) -> bool:
    """A word such as "Total", which no other row has there, and then only numbers."""
    (column, first), *rest = filled
    return bool(
        _TOTAL.fullmatch(fold(first))
        and rest
        and all(_AMOUNT.fullmatch(text) for _, text in rest)
        and _holds(column, first).sum() == 1
    )
