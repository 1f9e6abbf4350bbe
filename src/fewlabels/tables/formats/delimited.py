"""Reading CSV and TSV."""

import csv
import io
import re
from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fewlabels.core.arrays import IntArray
from fewlabels.errors import InputError
from fewlabels.tables.formats import limits
from fewlabels.tables.formats.decoding import read_utf8
from fewlabels.tables.formats.grid import at_lines, tidy_table, title_notes, to_columns
from fewlabels.tables.formats.header import HEAD_ROWS, count_named, find_header
from fewlabels.tables.formats.ragged import check_ragged
from fewlabels.tables.names import NameNotFoundError
from fewlabels.tables.table import TEXT, Table

_SEPARATORS = ",;\t|"
_SAMPLE_BYTES = 16_384
_LINE_END = re.compile("\r\n|\r|\n")


class _QuoteError(InputError):
    """Quotation marks that do not pair up."""


@dataclass(frozen=True)
class _Text:
    """UTF-8 `data` that starts on `first_line` of the file, and how to split it."""

    data: bytes
    source: str
    separator: str
    first_line: int = 1
    padded: bool = True
    quoted: bool = True

    def lines(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BytesIO(self.data), "utf-8", newline="")

    def records(self, strict: bool) -> Iterator[tuple[list[str], int, int]]:
        """Each row, with its first and its last line."""
        reader = csv.reader(
            self.lines(),
            delimiter=self.separator,
            skipinitialspace=self.padded,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            strict=strict,
        )
        first = self.first_line
        try:
            for row in reader:
                last = self.first_line + reader.line_num - 1
                yield row, first, last
                first = last + 1
        except csv.Error as error:
            raise _parse_error(str(error), f"{self.source}, line {first}") from None


@dataclass(frozen=True)
class _Body:
    columns: list[pa.ChunkedArray]
    lines: IntArray
    notes: Sequence[str] = ()


def read_delimited(
    path: Path, wanted: Sequence[str], encoding: str | None, separator: str | None
) -> Table:
    """The table whose header names the `wanted` columns."""
    data, notes = read_utf8(path, encoding)
    text = _Text(data, path.name, separator or _sniff(data, wanted))
    with _cell_limit():
        head = list(islice(text.records(strict=False), HEAD_ROWS))
        rows = [row for row, _, _ in head]
        limits.check_shape(path.name, 1, max(map(len, rows), default=0))
        position = _find_header(rows, wanted, path.name)
        header, first, last = head[position]
        top = list(islice(text.lines(), last))
        text = replace(
            text,
            data=data[len("".join(top).encode()) :],
            first_line=last + 1,
            # A space after every separator of the header is layout. Any other space is kept.
            padded=0 < len(header) - 1 <= top[-1].count(text.separator + " "),
        )
        n_lines = max(text.data.count(b"\n"), text.data.count(b"\r"))
        limits.check_shape(path.name, n_lines, len(header))
        body = _read_regular(text, len(header)) or _read_any(text, header, wanted)
    notes += [*title_notes(rows[:position], first, path.name), *body.notes]
    return tidy_table(header, body.columns, body.lines, path.name, notes)


def _sniff(data: bytes, wanted: Sequence[str]) -> str:
    """The separator, from among those under which some line names a wanted column."""
    sample = data[:_SAMPLE_BYTES].decode(errors="ignore").replace("\0", "")
    lines = sample.replace('"', "").splitlines()[:HEAD_ROWS]
    possible = [
        sign
        for sign in _SEPARATORS
        if any(count_named([line.split(sign) for line in lines if sign in line], wanted))
    ] or list(_SEPARATORS)
    dialect = clevercsv.Sniffer().sniff(sample, possible)
    return (dialect and dialect.delimiter) or possible[0]


def _find_header(rows: list[list[str]], wanted: Sequence[str], source: str) -> int:
    try:
        return find_header(rows, wanted, source)
    except NameNotFoundError as error:
        unsplit = any(wanted[0] in cell and len(row) < 3 for row in rows for cell in row)
        hint = " If the columns were split wrongly, name their --separator." * unsplit
        raise NameNotFoundError(f"{error}{hint}") from None


@contextmanager
def _cell_limit() -> Iterator[None]:
    before = csv.field_size_limit(limits.MAX_CELL_LENGTH)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def _read_regular(text: _Text, width: int) -> _Body | None:
    """Arrow's faster reader, if every line is one whole row. It is too lenient for the rest."""
    if text.padded or text.data.startswith(b"\xef\xbb\xbf"):
        return None
    if b'"' in text.data:
        separator = f"\\x{ord(text.separator):02x}"
        cell = f'(?:"(?:[^"\r\n]|"")*"|[^"\r\n{separator}]*)'
        pattern = f"\\A(?:{cell}[\r\n{separator}])*{cell}\\z"
        if not pc.match_substring_regex(pa.scalar(text.data, pa.large_binary()), pattern).as_py():
            return None
    names = [str(i) for i in range(width)]
    try:
        cells = pyarrow.csv.read_csv(
            pa.BufferReader(text.data),
            # No row is longer than two blocks, which keeps cells within their limit.
            pyarrow.csv.ReadOptions(column_names=names, block_size=limits.MAX_CELL_LENGTH // 2),
            pyarrow.csv.ParseOptions(delimiter=text.separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT)),
        )
    except pa.ArrowInvalid:
        return None
    return _Body(cells.combine_chunks().columns, text.first_line + np.arange(len(cells)))


def _read_any(text: _Text, header: list[str], wanted: Sequence[str]) -> _Body:
    try:
        return _read_rows(text, header, wanted)
    except _QuoteError:
        # Many programs write TSV without quoting, so that a quotation mark is a plain character.
        tabs = {line.count("\t") for line in text.lines() if line.strip()}
        if text.separator != "\t" or tabs != {len(header) - 1}:
            raise
        return _read_rows(replace(text, quoted=False), header, wanted)


def _read_rows(text: _Text, header: list[str], wanted: Sequence[str]) -> _Body:
    width = len(header)
    lines, lengths, spanning = array("q"), array("q"), array("q")

    def rows() -> Iterator[list[str]]:
        for row, first, last in text.records(strict=True):
            if last > first:
                _check_swallowed(row, text, first, last, width)
                spanning.append(first)
            length = len(row)
            if length != width:
                if not "".join(row).strip():
                    continue
                if length > width and "".join(row[width:]).strip():
                    raise _too_long(text, first, length, width)
                row = row[:width] + [""] * (width - length)
            lines.append(first)
            lengths.append(length)
            yield row

    columns = to_columns(rows(), width)
    at, counts = np.asarray(lines), np.asarray(lengths)
    # Spare separators are layout if most rows have them. In a few rows they have moved cells.
    usual = max(width, int(np.bincount(counts, minlength=1).argmax()))
    for row in np.flatnonzero(counts > usual)[:1]:
        raise _too_long(text, int(at[row]), int(counts[row]), width)
    ends_line = text.data.endswith((b"\n", b"\r"))
    notes = check_ragged(header, columns, counts, at, wanted, text.source, ends_line)
    if spanning:
        where = at_lines(np.asarray(spanning))
        notes.append(f"A quoted cell in {text.source} spans several lines: {where}.")
    return _Body(columns, at, notes)


def _check_swallowed(row: list[str], text: _Text, first: int, last: int, width: int) -> None:
    """Two stray quotation marks make one well-formed cell of all the rows between them."""
    lines = _LINE_END.split(text.separator.join(row))
    whole_rows = all(line.count(text.separator) == width - 1 for line in lines)
    too_many_for_prose = 1 if text.separator == "\t" else 5
    if whole_rows and (last - first) * (width - 1) >= too_many_for_prose:
        raise _QuoteError(
            f"{text.source}, line {first}: a quotation mark joins the rows down to line {last} "
            'into one cell. Write a mark that is part of the text as "" inside a quoted cell.'
        )


def _too_long(text: _Text, line: int, length: int, width: int) -> InputError:
    return InputError(
        f"{text.source}, line {line} has {length} cells, but the header has {width}. "
        f"Put quotation marks around a cell that holds {text.separator!r}, or name every column."
    )


def _parse_error(cause: str, where: str) -> InputError:
    if "field limit" in cause:
        return InputError(
            f"{where}: a cell is longer than the limit of {limits.MAX_CELL_LENGTH:,} characters. "
            "Shorten it, or close its quotation mark."
        )
    if "end of data" in cause:
        return _QuoteError(
            f"{where}: a quotation mark is never closed. Close it, or, if the file is cut short, "
            "copy it again."
        )
    return _QuoteError(
        f"{where}: text follows the quotation mark that closes a cell. Remove it, "
        'or write a mark that is part of the text as "" inside a quoted cell.'
    )
