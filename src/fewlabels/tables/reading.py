"""Reading tables from files, as people really save them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from fewlabels.errors import InputError
from fewlabels.tables.formats.delimited import read_delimited
from fewlabels.tables.formats.json_lines import read_json_lines
from fewlabels.tables.formats.parquet import read_parquet
from fewlabels.tables.formats.workbook import read_workbook
from fewlabels.tables.names import NameNotFoundError, listed, match_names, nearest, not_found
from fewlabels.tables.table import TEXT, Table, column_text

logger = logging.getLogger(__name__)

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_FEW_ROWS = 10


@dataclass(frozen=True)
class Source:
    """A file, and the choices that settle how to read it. None means "find out"."""

    path: Path
    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None

    @property
    def is_workbook(self) -> bool:
        return self.path.suffix.lower() in _WORKBOOKS

    def __str__(self) -> str:
        return self.path.name + (f" [{self.sheet}]" if self.sheet else "")


def read_table(source: Source, wanted: Sequence[str]) -> Table:
    """Read a file by its extension. The header is the row that names most of `wanted`.

    Raises `NameNotFoundError` if the file has none of the wanted columns.
    """
    path = source.path
    check_exists(path)
    logger.info("Reading %s", source)
    name = path.name.lower().removesuffix(".gz")
    if source.is_workbook:
        table = read_workbook(path, wanted, source.sheet)
    elif name.endswith((".parquet", ".pq")):
        table = read_parquet(path)
    elif name.endswith((".jsonl", ".ndjson", ".json")):
        table = read_json_lines(path, source.encoding)
    else:
        table = read_delimited(path, wanted, source.encoding, source.separator)
    if not len(table.cells):
        raise InputError(f"{source} has column names but no rows. Export the table again.")
    if not match_names(wanted, table.names):
        raise not_found(wanted[0], table.names, f"{source} has no column")
    return replace(table, origins=((path.parent, len(table.cells)),))


def check_exists(path: Path) -> None:
    """Refuse a missing file, and suggest the nearest name in its folder."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file in it.")
    if not path.exists():
        names = [other.name for other in path.parent.glob("*")]
        near = nearest(path.name, names)
        advice = f"Did you mean {path.with_name(near)}?" if near else "Check its name and folder."
        raise InputError(f"There is no file {path}. {advice}")


def read_training(sources: Sequence[Source], target: str) -> tuple[Table, list[str]]:
    """The rows of all sources in order, and the columns that all have.

    One source must have the target. The rows of one that lacks it are unlabelled.
    """
    errors = []
    for labeled in sources:
        try:
            first = read_table(labeled, [target])
            break
        except NameNotFoundError as error:
            errors.append(error)
    else:
        raise errors[0]
    if len(sources) == 1:
        return first, first.names

    target = match_names([target], first.names)[target]
    features = [name for name in first.names if name != target]
    tables = [
        first if source is labeled else _read_alike(source, first, features, labeled)
        for source in sources
    ]
    table = _stack(tables)
    shared = set(table.names).intersection(*(part.names for part in tables)) | {target}
    return table, [name for name in table.names if name in shared]


def _read_alike(source: Source, first: Table, features: list[str], labeled: Source) -> Table:
    """Read a further file, and spell its columns as the first one does."""
    table = read_table(source, features or first.names)
    spelling = {found: name for name, found in match_names(first.names, table.names).items()}
    shared = [name for name in spelling.values() if name in features]
    if len(shared) < 2 and 3 * len(shared) < max(len(features), len(table.names)):
        raise InputError(
            f"{labeled} and {source} share only the column {listed(shared or first.names)}. "
            "Files are put one below the other, not joined: give each the same columns."
        )
    names = [spelling.get(name, name) for name in table.names]
    table = replace(table, cells=table.cells.rename_columns(names))
    if n_repeated := _count_repeated(first, table, shared):
        raise InputError(
            f"{labeled} and {source} have {n_repeated:,} rows in common, which would count twice. "
            "Take them out of one file, or put all labels in the larger one and give only that."
        )
    return table


def _count_repeated(first: Table, second: Table, names: Sequence[str]) -> int:
    """The rows of the shorter table that the longer has too, if it was evidently drawn from it."""
    if not names or min(len(first.cells), len(second.cells)) < _FEW_ROWS:
        return 0
    shorter, longer = sorted((_whole_rows(table, names) for table in (first, second)), key=len)
    n_repeated = int(pc.sum(pc.is_in(shorter, longer.filter(pc.is_in(longer, shorter)))).as_py())
    # Where a table repeats its own rows, as with a few columns of categories, others match too.
    is_sample = n_repeated >= 0.9 * len(shorter) and len(longer.unique()) >= 0.9 * len(longer)
    return n_repeated if is_sample else 0


def _whole_rows(table: Table, names: Sequence[str]) -> pa.ChunkedArray:
    texts = (column_text(table.cells[name]) for name in names)
    return pc.binary_join_element_wise(*texts, pa.scalar("\t", TEXT))


def _stack(tables: Sequence[Table]) -> Table:
    header: dict[str, str] = {}
    for table in tables:
        for name, typed in zip(table.names, table.header, strict=True):
            header.setdefault(name, typed)
    columns = {}
    for name in header:
        types = {table.cells[name].type for table in tables if _has(table, name)}
        kind = next(iter(types))
        parts = [_column(table, name, kind) for table in tables]
        if len(types) > 1 or pa.types.is_large_string(kind):
            parts = [column_text(part) for part in parts]
        columns[name] = pa.chunked_array([chunk for part in parts for chunk in part.chunks])
    notes = tuple(note for table in tables for note in table.notes)
    origins = tuple(origin for table in tables for origin in table.origins)
    return Table(pa.table(columns), tuple(header.values()), notes, origins)


def _column(table: Table, name: str, kind: pa.DataType) -> pa.ChunkedArray:
    if _has(table, name):
        return table.cells[name]
    return pa.chunked_array([pa.nulls(len(table.cells), kind)])


def _has(table: Table, name: str) -> bool:
    return bool(table.cells.schema.get_field_index(name) >= 0)
