"""`fewlabels fit`."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

import fewlabels
from fewlabels.cli import terminal
from fewlabels.cli.arguments import read_class_shares, read_ignored, read_kinds
from fewlabels.cli.choices import Format, Method
from fewlabels.cli.images import read_training_folder, with_located_images
from fewlabels.cli.outputs import check_outputs, drafts_for
from fewlabels.cli.withheld import withheld_columns
from fewlabels.core.arrays import UNLABELED, BoolArray, FloatArray
from fewlabels.errors import InputError
from fewlabels.tables.columns.kinds import ColumnKind
from fewlabels.tables.columns.words import shown
from fewlabels.tables.labels import Labels, read_labels
from fewlabels.tables.names import find_name
from fewlabels.tables.predictions import with_predictions
from fewlabels.tables.reading import Source, read_training
from fewlabels.tables.table import Table
from fewlabels.tables.writing import check_writable, write_table

if TYPE_CHECKING:
    from fewlabels.estimators.base import PartlyLabeledClassifier

logger = logging.getLogger(__name__)

_ESTIMATORS = {
    Method.COMMITTEE: "FewLabelsClassifier",
    Method.SELF_LEARNING: "SelfLearningClassifier",
    Method.DEBIASED: "DebiasedClassifier",
}


@dataclass(frozen=True)
class Settings:
    """The options of one fit, as typed."""

    method: Method = Method.COMMITTEE
    class_shares: Sequence[str] = ()
    unlabeled: Sequence[str] | None = None
    ignore: Sequence[str] = ()
    kinds: Sequence[str] = ()
    file_format: Format = Format.CSV
    seed: int = 0
    image_columns: Sequence[str] = ()
    image_model: str | None = None
    image_size: int | None = None
    text_model: str | None = None

    @property
    def extension(self) -> str:
        return f".{self.file_format}"


@dataclass(frozen=True)
class Problem:
    """A table, split into what a model may see and what it should predict."""

    table: Table
    target: str
    X: pd.DataFrame
    labels: Labels
    ignore: list[str]
    kinds: dict[str, str]
    withheld: dict[str, str]

    @property
    def classes(self) -> list[str]:
        return [str(name) for name in self.labels.classes]

    @property
    def labeled(self) -> BoolArray:
        return np.not_equal(self.labels.codes, UNLABELED)

    @property
    def y(self) -> "pd.Series[str]":
        names = np.array([*self.labels.classes.tolist(), None], object)
        return pd.Series(names[self.labels.codes], dtype=object)


def run_fit(sources: Sequence[Source], target: str | None, out: Path, settings: Settings) -> None:
    """Read, fit, write the four results, and print the summary."""
    if target is not None and not target.strip():
        raise InputError("--target is empty. Give the name of the column that holds the labels.")
    check_outputs(output_paths(out, settings), [source.path for source in sources])
    with terminal.progress():
        if any(source.path.is_dir() for source in sources):
            table = read_training_folder(sources, target, settings.image_columns)
            settings = replace(settings, image_columns=table.names[:1])
            problem = pose(table, table.names, table.names[1], settings)
        elif target is None:
            raise InputError("--target is missing. Give the name of the column of labels.")
        else:
            problem = pose(*read_training(sources, target), target, settings)
    solve(problem, out, settings)


def output_paths(out: Path, settings: Settings) -> list[Path]:
    """The predictions, the summary, the report and the model."""
    names = ["predictions" + settings.extension, "summary.json", "report.html", "model.fewlabels"]
    return [out / name for name in names]


def pose(table: Table, usable: Sequence[str], target: str, settings: Settings) -> Problem:
    """Read the labels, and keep from the model the target and whatever was derived from it."""
    target = find_name(target, table.names, "There is no column")
    labels = read_labels(table.text(target), settings.unlabeled, from_file=True)
    ignore, kinds = (
        read_ignored(settings.ignore, table.names),
        read_kinds(settings.kinds, table.names),
    )
    for typed in settings.image_columns:
        kinds[find_name(typed, usable, "--image-column: there is no column")] = (
            ColumnKind.IMAGE.value
        )
    if target in ignore or target in kinds:
        raise InputError(
            f"{shown(target)} is the target. Take it out of --ignore, --kind and --image-column."
        )

    withheld = withheld_columns(table, usable, target, labels, kinds)
    features = {name: name for name in table.names if name != target and name not in withheld}
    if not features:
        why = "".join(f" ({shown(name)} is {withheld[name]})" for name in list(withheld)[:1])
        raise InputError(f"There is no column to learn from beside {shown(target)}{why}. Add some.")
    ignore = [name for name in ignore if name in features]
    kinds = {name: kind for name, kind in kinds.items() if name in features}
    images = [name for name, kind in kinds.items() if kind == ColumnKind.IMAGE]
    X = with_located_images(table, features, images)
    return Problem(table, target, X, labels, ignore, kinds, withheld)


def solve(problem: Problem, out: Path, settings: Settings) -> "PartlyLabeledClassifier":
    """Fit, write all results or none, and print the summary."""
    class_shares = read_class_shares(settings.class_shares, problem.classes)
    check_writable(problem.table, settings.extension, 1 + 3 * len(problem.classes))
    paths = output_paths(out, settings)
    with terminal.progress():
        # Imported only now: most bad input has been refused without the wait.
        from fewlabels.report.page import render_report
        from fewlabels.report.summary import summarize

        model: PartlyLabeledClassifier = getattr(fewlabels, _ESTIMATORS[settings.method])(
            class_shares=class_shares,
            unlabeled=[],
            ignore=problem.ignore,
            column_kinds=problem.kinds,
            image_model=settings.image_model,
            image_size=settings.image_size,
            text_model=settings.text_model,
            random_state=settings.seed,
        )
        y = problem.y
        model.fit(problem.X, y)

        logger.info("Writing the results")
        table = with_predictions(problem.table, problem.classes, *_of_each_row(model, problem))
        summary = summarize(model, problem.X, y, problem.target, table.notes, problem.withheld)
        with drafts_for(paths) as (predictions, summary_json, report, saved):
            write_table(table, predictions, settings.extension)
            summary_json.write_text(summary.to_json(), encoding="utf-8")
            report.write_text(render_report(summary, model), encoding="utf-8")
            model.save(saved)

    for finding in summary.findings:
        terminal.section(finding.heading, finding.text)
    others = (out / f"predictions.{kind}" for kind in Format if kind != settings.file_format)
    stale = [f"({path} is from before this run.)" for path in others if path.exists()]
    terminal.section("Written", *map(str, paths), *stale)
    return model


def _of_each_row(
    model: "PartlyLabeledClassifier", problem: Problem
) -> tuple[FloatArray, FloatArray]:
    """Probabilities and intervals. A labelled row gets those from before its label was seen."""
    proba, intervals = model.label_distributions_.copy(), model.label_intervals_.copy()
    proba[problem.labeled] = model.held_out_proba_
    intervals[problem.labeled] = model.held_out_intervals_
    return proba, intervals
