"""Writing CSV and TSV that a spreadsheet opens safely."""

import codecs
from collections.abc import Sequence
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from fewlabels.tables.table import TEXT, Table, column_text

_BATCH_CELLS = 1_000_000
_FORMULA = r"^(?:[\t\r]|[\s\x{a0}]*[=+\-@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}])"
_SIGNED_NUMBER = r"^[\t ]*(?:[+-][\d .,'%\p{Sc}\x{a0}\x{202f}]*(?:[eE][+-]?\d+)?|[+-]+|-inf)$"


def write_delimited(table: Table, file: BinaryIO, separator: str) -> None:
    """UTF-8, with quotation marks only where they are needed."""
    header = [pa.chunked_array([[name]], TEXT) for name in table.header]
    texts = [column for column in table.cells.columns if not pa.types.is_floating(column.type)]
    if not all(_is_ascii(column_text(column)) for column in header + texts):
        file.write(codecs.BOM_UTF8)  # Without it, Excel garbles accents.
    _write_rows(header, file, separator)
    step = max(1000, _BATCH_CELLS // len(header))
    for start in range(0, len(table.cells), step):
        _write_rows(table.cells.slice(start, step).columns, file, separator)


def _is_ascii(column: pa.ChunkedArray) -> bool:
    return bool(pc.all(pc.string_is_ascii(column), min_count=0).as_py())


def _write_rows(columns: Sequence[pa.ChunkedArray], file: BinaryIO, separator: str) -> None:
    cells = [column_text(column) for column in columns]
    for i, column in enumerate(columns):
        if not pa.types.is_floating(column.type):
            cells[i] = _quoted(_inert(cells[i]), separator)
    rows = _join(*cells, between=separator).combine_chunks()
    batch = pa.LargeListArray.from_arrays([0, len(rows)], rows)
    file.write(pc.binary_join(batch, pa.scalar("\n", TEXT))[0].as_buffer())
    file.write(b"\n")


def _inert(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """An apostrophe before each cell that a spreadsheet would run as a formula."""
    risky = pc.match_substring_regex(cells, _FORMULA)
    if not pc.any(risky).as_py():
        return cells
    risky = pc.and_not(risky, pc.match_substring_regex(cells, _SIGNED_NUMBER))
    return pc.if_else(risky, _join("'", cells), cells)


def _quoted(cells: pa.ChunkedArray, separator: str) -> pa.ChunkedArray:
    needed = pc.match_substring_regex(cells, f'["\r\n;\t{separator}]')
    if not pc.any(needed).as_py():
        return cells
    return pc.if_else(needed, _join('"', pc.replace_substring(cells, '"', '""'), '"'), cells)


def _join(*parts: str | pa.ChunkedArray, between: str = "") -> pa.ChunkedArray:
    texts = [pa.scalar(part, TEXT) if isinstance(part, str) else part for part in (*parts, between)]
    return pc.binary_join_element_wise(*texts)
