"""From a text file, gzipped or not, to UTF-8."""

import gzip
import zlib
from pathlib import Path

import chardet

from fewlabels.errors import InputError
from fewlabels.tables.formats import limits

# What spreadsheets save. With more one-byte code pages to choose from, a few Western accents
# are too little to go by.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252", "cp932", "gb18030")
_BLOCK = 2**24


def read_utf8(path: Path, encoding: str | None) -> tuple[bytes, list[str]]:
    """The file's text as UTF-8, and a note if its encoding had to be guessed."""
    data = _unpack(path)
    if not data or data.isspace():
        raise InputError(f"{path.name} is empty. Export the table again.")
    name = (
        encoding
        or chardet.detect(data, max_bytes=len(data), include_encodings=_ENCODINGS)["encoding"]
    )
    if name is None:
        raise InputError(
            f"{path.name} is not a text file. Give it its real extension (.xlsx, .parquet, .gz), "
            "save it as CSV, or name its encoding with --encoding."
        )
    try:
        text = data.decode(name).removeprefix("\ufeff")
    except LookupError:
        raise InputError(f"There is no encoding {name!r}. Try utf-8 or cp1252.") from None
    except UnicodeError:
        raise InputError(
            f"{path.name} is cut short, or is not {name} text. Save it again as UTF-8, "
            "or name its encoding with --encoding."
        ) from None
    certain = encoding or text.isascii() or name.lower().startswith("utf")
    note = f"Read {path.name} as {name}. If letters look wrong, name its encoding with --encoding."
    return text.encode(), [] if certain else [note]


def _unpack(path: Path) -> bytes:
    limits.check_unpacked(path.name, path.stat().st_size)
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    blocks: list[bytes] = []
    try:
        with gzip.open(path) as file:
            while block := file.read(_BLOCK):
                blocks.append(block)
                limits.check_unpacked(path.name, file.tell())
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(
            f"{path.name} is cut short or is not a gzip file. Copy or export it again."
        ) from None
    return b"".join(blocks)
