"""Time VennAbers and VennAbersClassifier beside the venn-abers package, in one run."""

import time
import warnings
from collections.abc import Callable

import numpy as np
import venn_abers
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

from fewlabels import VennAbers, VennAbersClassifier


def seconds(work: Callable[[], object], repeats: int) -> float:
    """The best of several runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def show(work: str, ours: float, theirs: float, peer: str = "venn-abers") -> None:
    ratio = f"{theirs / ours:,.0f}x faster" if ours < theirs else f"{ours / theirs:.1f}x the time"
    print(f"{work:34} {ours * 1e3:9.2f} ms   {peer} {theirs * 1e3:9.2f} ms   {ratio}")


def time_scores(n_points: int, new: np.ndarray, labels: np.ndarray) -> None:
    scores, y = new[:n_points], labels[:n_points]
    pairs = np.column_stack([1 - new, new])
    ours, theirs = VennAbers(), venn_abers.VennAbers()
    show(
        f"fit {n_points:,} points",
        seconds(lambda: ours.fit(scores, y), 9),
        seconds(lambda: theirs.fit(pairs[:n_points], y), 2),
    )
    show(
        f"  then predict {len(new):,}",
        seconds(lambda: ours.predict_interval(new), 9),
        seconds(lambda: theirs.predict_proba(pairs), 2),
    )


def time_classifier() -> None:
    X, y = make_classification(100_000, n_informative=10, n_classes=10, random_state=0)
    ours = VennAbersClassifier(LogisticRegression(), cv=0.2, random_state=0)
    theirs = venn_abers.VennAbersCalibrator(LogisticRegression(), cal_size=0.2, random_state=0)
    show(
        "10 classes, fit and predict 100,000",
        seconds(lambda: ours.fit(X, y).predict_proba(X), 2),
        seconds(lambda: theirs.fit(X, y).predict_proba(X), 1),
    )


def main() -> None:
    warnings.simplefilter("ignore", RuntimeWarning)
    rng = np.random.default_rng(0)
    scores = rng.random(1_000_000)
    labels = (rng.random(len(scores)) < scores).astype(int)
    for n_points in (100, 100_000):
        time_scores(n_points, scores, labels)
    fit = seconds(lambda: VennAbers().fit(scores, labels), 9)
    show("fit 1,000,000 points", fit, seconds(lambda: np.sort(scores), 9), "np.sort")
    time_classifier()


if __name__ == "__main__":
    main()
