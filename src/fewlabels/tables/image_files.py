"""A folder of images as a table, and finding the files that a table names."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from fewlabels.errors import InputError
from fewlabels.tables.columns.embedded import is_blank
from fewlabels.tables.columns.pretrained import IMAGE_EXTENSIONS
from fewlabels.tables.columns.words import fold
from fewlabels.tables.names import listed
from fewlabels.tables.table import TEXT, Table

PATH, LABEL = "path", "label"

_UNLABELED = ("unlabeled", "unlabelled")
_SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing"}
_LITTER = ("thumbs.db", "desktop.ini", "__macosx", "@eadir")
_SAMPLE = 200


def read_image_folder(folder: Path, column: str = PATH, target: str | None = LABEL) -> Table:
    """A row for each image at any depth, with the name of its topmost subfolder as `target`.

    Images in `unlabeled`, or in no subfolder, get a blank. Paths begin with `folder` as given.
    """
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}. Check its name.")
    files = sorted(_walk(folder))
    images = [path for path in files if path.suffix.lower() in IMAGE_EXTENSIONS]
    if not images:
        raise InputError(
            f"{folder} is a folder without images. Give a table's file, or a folder that has "
            "a subfolder of images for each class."
        )
    for path in images:
        if str(path) != str(path).encode(errors="ignore").decode():
            raise InputError(f"The name {str(path)!a} is not valid text. Rename the file.")
    columns = {column: [path.as_posix() for path in images]}
    if target is not None:
        if target == column:
            raise InputError(f"{column!r} is the column of images. Give the target another name.")
        columns[target] = _labels(folder, images)
    others = sorted(
        {f"*{path.suffix}" if path.suffix else path.name for path in set(files) - set(images)}
    )
    note = f"Files in {folder} that are not images were skipped: {listed(others)}."
    cells = pa.table({name: pa.array(values, TEXT) for name, values in columns.items()})
    return Table(cells, tuple(columns), (note,) if others else (), ((Path(), len(images)),))


def locate_images(table: Table, column: str) -> list[str]:
    """The column's paths as this process can open them.

    A file's relative paths start at its own folder, or at the working folder if more of them are
    found from there. That is decided once a file, so that no row gets a namesake's image.
    """
    cells, located = table.text(column).tolist(), list[str]()
    for folder, n_rows in table.origins or ((Path(), len(cells)),):
        paths = [cell.strip() for cell in cells[len(located) : len(located) + n_rows]]
        sample = paths[:: len(paths) // _SAMPLE + 1]
        start = max((folder, Path()), key=lambda start: _count_found(start, sample))
        located += [_joined(start, path) for path in paths]
    return located


def _count_found(start: Path, paths: Sequence[str]) -> int:
    return sum(os.path.isfile(_joined(start, path)) for path in paths)  # noqa: PTH113


def _joined(start: Path, path: str) -> str:
    if is_blank(path) or "://" in path or path.startswith(("~/", "~\\")):
        return path
    # A table made on Windows has backslashes. `os.path` takes any text without raising.
    if "\\" in path and not os.path.exists(start / path):  # noqa: PTH110
        path = path.replace("\\", "/")
    return str(start / path)


def _labels(folder: Path, images: Sequence[Path]) -> list[str]:
    parents = (path.relative_to(folder).parts[:-1] for path in images)
    names = [parts[0] if parts else "" for parts in parents]
    labels = ["" if fold(name).strip("_") in _UNLABELED else name for name in names]
    classes = sorted(set(labels) - {""})
    if classes and {fold(name) for name in classes} <= _SPLITS:
        raise InputError(
            f"The subfolders of {folder} are {listed(classes)}, which are not classes. "
            "Give the folder that has a subfolder for each class."
        )
    return labels


def _walk(folder: Path) -> Iterator[Path]:
    """Every file that is not hidden. Links are followed, though never in a circle."""
    pending: list[tuple[Path, frozenset[Path]]] = [(folder, frozenset())]
    while pending:
        current, above = pending.pop()
        if (real := current.resolve()) in above:
            continue
        for path in current.iterdir():
            if path.name.startswith(".") or path.name.lower() in _LITTER:
                continue
            if path.is_dir():
                pending.append((path, above | {real}))
            else:
                yield path
