"""Running the poster's experiments, and scoring them on the test images."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from fewlabels.core.arrays import UNLABELED, FloatArray, class_counts, normalize, safe_log
from fewlabels.errors import InputError
from fewlabels.reproduce.embedded import run_embedded
from fewlabels.reproduce.image_data import ImageData, Images
from fewlabels.reproduce.poster import Budget, Experiment, Row
from fewlabels.torch import train


@dataclass(frozen=True)
class Outcome:
    """One method on one seed: (n, K) test probabilities, also at equal shares, and (K,) phi."""

    method: str
    assumes: str
    pretrained: bool
    proba: FloatArray
    balanced_proba: FloatArray
    propensity: FloatArray


def choose_budget(experiment: Experiment, full: bool | None, steps: int | None) -> Budget:
    """By default the full schedule on a GPU, and the short one on a CPU."""
    if full is None:
        full = torch.accelerator.is_available()
    budget = experiment.full if full else experiment.short
    if steps is None:
        return budget
    return replace(budget, schedule=replace(budget.schedule, steps=steps, check_every=None))


def hardware() -> str:
    """What training runs on, in words."""
    if torch.cuda.is_available():
        return torch.cuda.get_device_name()
    if torch.accelerator.is_available():
        return str(torch.accelerator.current_accelerator())
    return f"a CPU (threads: {torch.get_num_threads()})"


def choose_rows(experiment: Experiment, names: Sequence[str]) -> list[Row]:
    """The named rows, whatever their case and punctuation; all of them if none is named."""
    known, wanted = {_slug(row.name): row for row in experiment.rows}, map(_slug, names)
    if unknown := [name for name in names if _slug(name) not in known]:
        raise InputError(f"There is no method {unknown[0]!r}. Choose from {', '.join(known)}.")
    return [known[slug] for slug in dict.fromkeys(wanted)] or list(experiment.rows)


def checkpoint_path(folder: Path, budget: Budget, row: Row, seed: int) -> Path:
    return folder / f"{_slug(row.name)}-{_slug(budget.name)}-{budget.schedule.steps}-{seed}.pt"


def _slug(name: str) -> str:
    return "-".join(re.findall(r"\w+", name.lower()))


def run_scratch(
    experiment: Experiment, data: ImageData, budget: Budget, row: Row, seed: int, folder: Path
) -> Outcome:
    """For one seed, every method has the same labels, first weights and batches."""
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        network = budget.network(len(data.classes))
    trained = train(
        network,
        _as_tensor(data.images),
        data.codes(seed),
        row.method(budget.momentum),
        replace(budget.schedule, seed=seed),
        optimizer=budget.optimizer,
        augmentation=experiment.augmentation,
        checkpoint=checkpoint_path(folder, budget, row, seed),
        unlabeled=UNLABELED,
        progress=False,
    )
    proba = trained.predict_proba(_as_tensor(data.test_images))
    balanced = normalize(proba / trained.class_shares)
    return Outcome(row.name, row.assumes, False, proba, balanced, trained.propensity)


def _as_tensor(images: Images) -> torch.Tensor:
    return torch.tensor(images).permute(0, 3, 1, 2).contiguous()


def run_pretrained(
    experiment: Experiment, data: ImageData, seed: int, max_unlabeled: int | None
) -> Iterator[Outcome]:
    """The default classifier on DINOv2's embeddings, without and with its correction."""
    run = run_embedded(data, seed, experiment.resolution, max_unlabeled)
    equal = np.full(len(data.classes), sum(data.labeled_counts) / len(data.truth))
    name = "DINOv2 (pretrained)"
    yield Outcome(
        f"{name}, uncorrected", "MCAR", True, run.uncorrected_proba, run.balanced_proba, equal
    )
    yield Outcome(name, "MNAR", True, run.proba, run.balanced_proba, run.propensity)


def always_commonest(data: ImageData) -> Outcome:
    """The true class shares as every image's probabilities: what ignoring the image can reach."""
    shares = normalize(class_counts(data.truth, len(data.classes)) * 1.0)
    proba = np.tile(shares, (len(data.test_truth), 1))
    return Outcome("Always nevus", "", False, proba, normalize(proba / proba), data.propensity)


def score(outcome: Outcome, data: ImageData, focus: int | None) -> dict[str, float]:
    """The table's columns. Accuracies are percentages, as in the poster."""
    truth = data.test_truth
    sizes = np.bincount(truth)

    def loss(proba: FloatArray) -> float:
        return float(-safe_log(proba[np.arange(len(truth)), truth]).mean())

    def recalls(proba: FloatArray) -> FloatArray:
        return 100 * np.bincount(truth, proba.argmax(axis=1) == truth) / sizes

    recall, shifted = recalls(outcome.proba), float(recalls(outcome.balanced_proba).mean())
    figures = {"loss": loss(outcome.proba), "accuracy": float(recall @ sizes) / len(truth)}
    if focus is None:
        return figures | {"shifted_loss": loss(outcome.balanced_proba), "shifted_accuracy": shifted}
    return figures | {
        "nevus_accuracy": recall[focus],
        "balanced_accuracy": float(recall.mean()),
        "shifted_balanced_accuracy": shifted,
        "phi": outcome.propensity[focus],
        "phi_error": (outcome.propensity[focus] - data.propensity[focus]) ** 2,
    }


def poster_table(experiment: Experiment, data: ImageData, outcomes: list[Outcome]) -> pd.DataFrame:
    """One row for each method and measure: the mean and deviation over seeds, and the poster's."""
    runs = pd.DataFrame(
        (outcome.method, outcome.assumes, outcome.pretrained, measure, value)
        for outcome in outcomes
        for measure, value in score(outcome, data, experiment.focus).items()
    )
    runs.columns = pd.Index(["method", "assumes", "pretrained", "measure", "value"])
    groups = runs.groupby(list(runs.columns[:-1]), sort=False)["value"]
    table = groups.agg(seeds="count", mean="mean", deviation="std").reset_index()
    poster = {row.name: row.published for row in experiment.rows}
    published = [
        poster.get(method, {}).get(measure, (None, None))
        for method, measure in zip(table["method"], table["measure"], strict=True)
    ]
    table[["published", "published_deviation"]] = np.array(published, float)
    return table
