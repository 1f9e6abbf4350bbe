"""Images on the command line: a folder in place of a table, and paths in a table."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from fewlabels.errors import InputError
from fewlabels.tables.image_files import LABEL, PATH, locate_images, read_image_folder
from fewlabels.tables.names import listed
from fewlabels.tables.reading import Source
from fewlabels.tables.schema import Schema
from fewlabels.tables.table import Table


def read_training_folder(
    sources: Sequence[Source], target: str | None, image_columns: Sequence[str]
) -> Table:
    """A column of paths and one of labels. The options, if given, only name them."""
    if len(sources) > 1:
        folder = next(source.path for source in sources if source.path.is_dir())
        raise InputError(
            f"{folder} is a folder, so it must be the only DATA. Put unlabelled images in a "
            "subfolder named unlabeled, or list all images in a table and give --image-column."
        )
    column = image_columns[0] if image_columns else PATH
    table = read_image_folder(sources[0].path, column, target or LABEL)
    if len(set(table.text(target or LABEL)) - {""}) < 2:
        raise InputError(
            f"{sources[0].path} has images of fewer than two classes. "
            "Put the labelled images in a subfolder for each class."
        )
    return table


def read_new_folder(folder: Path, schema: Schema) -> Table:
    """Every image in the folder, for a model that needs nothing else."""
    if len(schema.used) > 1 or not schema.image_columns:
        needed = listed([column.name for column in schema.used])
        raise InputError(f"{folder} is a folder. Give a table's file, with the columns {needed}.")
    return read_image_folder(folder, schema.image_columns[0], None)


def with_located_images(
    table: Table, columns: Mapping[str, str], images: Sequence[str]
) -> pd.DataFrame:
    """`table.frame(columns)`, in which the paths of `images` can be opened from here."""
    frame = table.frame(columns)
    for name in images:
        frame[name] = locate_images(table, columns[name])
    return frame
