"""Writing a table in the format that the file's extension names."""

import gzip
from pathlib import Path
from typing import BinaryIO, cast

import pyarrow.parquet as pq

from fewlabels.errors import InputError
from fewlabels.tables.formats.delimited_output import write_delimited
from fewlabels.tables.formats.workbook_output import check_fits_workbook, write_workbook
from fewlabels.tables.table import Table

_EXTENSIONS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".xlsx", ".parquet")


def output_extension(path: Path) -> str:
    """The extension of `path`, if a table can be written with it."""
    for extension in _EXTENSIONS:
        if path.name.lower().endswith(extension):
            return extension
    raise InputError(f"Cannot write {path.name}. End its name with {', '.join(_EXTENSIONS)}.")


def check_writable(table: Table, extension: str, n_added: int) -> None:
    """Refuse before the work is done, if the table with `n_added` more columns will not fit."""
    if extension == ".xlsx":
        check_fits_workbook(table, n_added)


def write_table(table: Table, path: Path, extension: str) -> None:
    """Write every row and cell to `path`, which should be a draft from `atomic_paths`."""
    if extension == ".xlsx":
        write_workbook(table, path)
        return
    separator = "\t" if extension.startswith(".tsv") else ","
    with path.open("wb") as file:
        if extension == ".parquet":
            # Parquet readers cannot tell unnamed columns apart.
            pairs = zip(table.header, table.names, strict=True)
            names = [typed if typed.strip() else name for typed, name in pairs]
            pq.write_table(table.cells.rename_columns(names), file)
        elif extension.endswith(".gz"):
            with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
                write_delimited(table, cast(BinaryIO, packed), separator)
        else:
            write_delimited(table, file, separator)
