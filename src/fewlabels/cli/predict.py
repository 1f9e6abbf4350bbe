"""`fewlabels predict`."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from fewlabels.cli import terminal
from fewlabels.cli.arguments import read_class_shares
from fewlabels.cli.images import read_new_folder, with_located_images
from fewlabels.cli.outputs import check_outputs, drafts_for
from fewlabels.errors import InputError
from fewlabels.estimators.loading import load
from fewlabels.estimators.unreadable import unpredicted_images
from fewlabels.report.wording import (
    describe_unpredicted,
    describe_unreadable,
    joined,
    percent,
    quoted,
)
from fewlabels.tables.columns.categories import CategoryColumn
from fewlabels.tables.columns.view import TableView
from fewlabels.tables.columns.words import shown
from fewlabels.tables.names import listed, match_names, nearest
from fewlabels.tables.predictions import with_predictions
from fewlabels.tables.reading import Source, read_table
from fewlabels.tables.schema import Schema
from fewlabels.tables.writing import check_writable, output_extension, write_table

logger = logging.getLogger(__name__)

_CLASSES_SHOWN = 10


def run_predict(model_path: Path, source: Source, out: Path, shares: Sequence[str]) -> None:
    """Write the rows of `source` with a saved model's predictions."""
    extension = output_extension(out)
    if model_path.is_dir():
        model_path /= "model.fewlabels"
    check_outputs([out], [source.path, model_path])
    with terminal.progress():
        model = load(model_path)
        classes = [str(name) for name in model.classes_]
        class_shares = read_class_shares(shares, classes)
        schema = model.encoder_.schema
        if not schema.named:
            raise InputError(
                f"{model_path} was fitted on columns without names, so no file can be matched to "
                "it. Use it in Python, or fit on a DataFrame."
            )
        needed = [column.name for column in schema.used]
        is_folder = source.path.is_dir()
        table = read_new_folder(source.path, schema) if is_folder else read_table(source, needed)
        columns = _find_columns(needed, table.names, source)
        X = with_located_images(table, columns, schema.image_columns)
        check_writable(table, extension, 1 + 3 * len(classes))

        logger.info("Predicting")
        proba, intervals = model.predict_with_interval(X, class_shares)
        images = unpredicted_images(schema, X, proba)
        if len(images) == len(X):
            raise InputError(f"No row of {source} has an image that can be read. Check the paths.")
        table = with_predictions(table, classes, proba, intervals)
        unreadable = schema.unreadable_cells(X)
        with drafts_for([out]) as (draft,):
            write_table(table, draft, extension)

    notes = [*table.notes, *([describe_unreadable(unreadable)] if unreadable else [])]
    notes += _unknown_categories(schema, X)
    if images:
        notes.append(describe_unpredicted(images))
        proba = proba[~np.isnan(proba[:, 0])]
    terminal.section("Reading the table", *notes)
    counts = np.bincount(proba.argmax(axis=1), minlength=len(classes))
    commonest = np.argsort(-counts, kind="stable")[:_CLASSES_SHOWN]
    lines = [f"{classes[k]}: {counts[k]:,} ({percent(counts[k] / len(proba))})" for k in commonest]
    terminal.section(f"Predicted classes of {len(proba):,} rows", *lines)
    terminal.section("Written", str(out))


def _unknown_categories(schema: Schema, X: pd.DataFrame) -> Iterator[str]:
    table = TableView(X)
    for column in schema.used:
        if isinstance(column, CategoryColumn) and (
            example := column.unknown_example(table.cells(table.position(column.name)))
        ):
            known = joined([quoted(level) for level in column.levels if level])
            yield (
                f"Most cells of {quoted(column.name)}, such as {quoted(example)}, are new to the "
                f"model and tell it nothing. It knows {known}; if they mean these, respell them."
            )


def _find_columns(needed: Sequence[str], present: Sequence[str], source: Source) -> dict[str, str]:
    found = match_names(needed, present)
    if missing := [name for name in needed if name not in found]:
        near = nearest(missing[0], sorted(set(present) - set(found.values())))
        advice = f"Rename {shown(near)} if that is it." if near else "Add it, even if empty."
        raise InputError(f"{source} lacks a column of the model: {listed(missing)}. {advice}")
    return found
