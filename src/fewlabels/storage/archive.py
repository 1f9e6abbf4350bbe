"""The container: a zip of one JSON document and the bytes of its arrays."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fewlabels.errors import InputError
from fewlabels.tables.atomic import atomic_paths

FORMAT = 1
DOCUMENT = "model.json"
MAX_BYTES = 2**31
MAX_DOCUMENT_BYTES = 2**26
MAX_MEMBERS = 100_000


def write_archive(path: Path, document: Mapping[str, Any], buffers: Mapping[str, bytes]) -> None:
    """Write all of it or nothing. Equal contents give equal bytes."""
    text = json.dumps({"format": FORMAT, **document}, allow_nan=False, separators=(",", ":"))
    members = {DOCUMENT: text.encode(), **buffers}
    _check_sizes(path, {name: len(content) for name, content in members.items()})
    with atomic_paths(path) as (draft,), zipfile.ZipFile(draft, "w") as archive:
        for name, content in members.items():
            # A bare ZipInfo carries a fixed date, where a name would take the clock's.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)


def read_archive(path: Path) -> tuple[dict[str, Any], dict[str, bytearray]]:
    """The document without its format number, and the other members by name."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    try:
        with file, zipfile.ZipFile(file) as archive:
            _check_sizes(path, {info.filename: info.file_size for info in archive.infolist()})
            document = json.loads(_unpack(archive, DOCUMENT))
            _check_format(path, document)
            del document["format"]
            names = set(archive.namelist()) - {DOCUMENT}
            return document, {name: _unpack(archive, name) for name in names}
    except InputError:
        raise
    # Besides its own error, zipfile raises any of these at a bad header or stream.
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        KeyError,
        OSError,
        OverflowError,
        RuntimeError,
        ValueError,
    ) as error:
        raise _unreadable(path) from error


def _unpack(archive: zipfile.ZipFile, name: str) -> bytearray:
    info = archive.getinfo(name)
    # Only these methods stop at the length asked for, which holds a member to its stated size.
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise zipfile.BadZipFile("unexpected compression")
    with archive.open(info) as member:
        return bytearray(member.read(info.file_size))


def _check_format(path: Path, document: Any) -> None:
    number = document.get("format") if isinstance(document, dict) else None
    if type(number) is not int or number < 1:
        raise _unreadable(path)
    if number > FORMAT:
        raise InputError(
            f"{path} was saved by a newer fewlabels (format {number}; this one reads up to "
            f"{FORMAT}). Upgrade fewlabels to use it."
        )


def _check_sizes(path: Path, sizes: Mapping[str, int]) -> None:
    limits = [
        (sum(sizes.values()), MAX_BYTES, "bytes unpacked"),
        (sizes.get(DOCUMENT, 0), MAX_DOCUMENT_BYTES, "bytes of JSON"),
        (len(sizes), MAX_MEMBERS, "parts"),
    ]
    for size, limit, unit in limits:
        if size > limit:
            raise InputError(
                f"{path} is too large for a model: {size:,} {unit}, where the limit is "
                f"{limit:,}. Fit on fewer labelled rows or columns."
            )


def _unreadable(path: Path) -> InputError:
    return InputError(
        f"{path} is not a fewlabels model, or is damaged or cut short. "
        "Use the model.fewlabels that fit wrote, or fit again."
    )
