"""Reading JSON Lines."""

import io
import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from fewlabels.errors import InputError
from fewlabels.tables.formats import limits
from fewlabels.tables.formats.decoding import read_utf8
from fewlabels.tables.formats.grid import tidy_table
from fewlabels.tables.table import TEXT, Table

_CHUNK_ROWS = 2000


def read_json_lines(path: Path, encoding: str | None) -> Table:
    """One object a line. The columns are all keys, in the order in which they first appear."""
    data, notes = read_utf8(path, encoding)
    records = _records(data, path.name)
    chunks: dict[str, list[pa.Array]] = {}
    lines: list[int] = []
    while chunk := dict(islice(records, _CHUNK_ROWS)):
        keys = {key: None for record in chunk.values() for key in record}
        limits.check_shape(path.name, len(lines) + len(chunk), len(chunks | keys))
        for key in keys:
            if key not in chunks:
                chunks[key] = [pa.repeat(pa.scalar("", TEXT), len(lines))]
        for key, column in chunks.items():
            column.append(pa.array([record.get(key, "") for record in chunk.values()], TEXT))
        lines += chunk
    columns = [pa.chunked_array(column).combine_chunks() for column in chunks.values()]
    return tidy_table(list(chunks), columns, np.array(lines), path.name, notes)


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError("a key is repeated")
    return record


# Numbers stay as typed, so that long IDs and 1.10 come back unchanged.
_DECODER = json.JSONDecoder(
    parse_float=str, parse_int=str, parse_constant=str, object_pairs_hook=_unique
)


def _records(data: bytes, source: str) -> Iterator[tuple[int, dict[str, str]]]:
    for number, line in enumerate(io.TextIOWrapper(io.BytesIO(data), "utf-8"), 1):
        if line.isspace():
            continue
        try:
            yield number, _record(line)
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{source}, line {number} is not a whole JSON object "
                f"({getattr(error, 'msg', error)}). Write one object on each line."
            ) from None


def _record(line: str) -> dict[str, str]:
    record = _DECODER.decode(line)
    if not isinstance(record, dict):
        raise ValueError("it does not start with {")
    typed = None
    for key, value in record.items():
        if type(value) is str:
            continue
        if isinstance(value, list | dict):
            typed = typed or json.loads(line)
            record[key] = json.dumps(typed[key], ensure_ascii=False)
        else:
            record[key] = "" if value is None else str(value).lower()
    if "\\ud" in line or "\\uD" in line:
        # Half an emoji, as a text cut to length leaves, is valid JSON but is not text.
        return {_whole(key): _whole(value) for key, value in record.items()}
    return record


def _whole(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
