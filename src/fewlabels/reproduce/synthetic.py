"""Figures 3 and 4 of Rodriguez et al. (2023): two crossed Gaussians."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import log_loss

from fewlabels import SelfLearningClassifier
from fewlabels.core.arrays import FloatArray, IntArray
from fewlabels.reproduce.protocol import TRAINING_ROWS, fit_self_learning, paper_network

N_ROWS, CALIBRATION_ROWS = 1000, 20
N_STARTS = 20
SHOWN = (0, 1, 5, 10)
COVARIANCES = np.array([[[11, -9], [-9, 11]], [[11, 9], [9, 11]]]) / 2
AXIS = np.linspace(-8, 8, 161)
CLASS_COLORS = np.array(["#d55e00", "#0072b2"])


@dataclass(frozen=True)
class Snapshot:
    """The model after some iterations: P(class 1) on a grid, and on fresh points.

    `width` is that of the Venn-Abers interval, stretched where need be to hold `proba`.
    """

    iteration: int
    grid: FloatArray
    points: FloatArray
    truth: IntArray
    proba: FloatArray
    width: FloatArray

    @property
    def accuracy(self) -> float:
        return float(np.mean((self.proba > 0.5) == self.truth))


def draw_points(rng: np.random.Generator) -> tuple[FloatArray, IntArray]:
    """The classes are equally likely, and differ only in the sign of their correlation."""
    truth = rng.integers(2, size=N_ROWS)
    roots = np.linalg.cholesky(COVARIANCES)[truth]
    return np.einsum("nij,nj->ni", roots, rng.standard_normal((N_ROWS, 2))), truth


def run_synthetic(seed: int) -> list[Snapshot]:
    """With one seed, a shorter run is the start of a longer one, so these show a single run."""
    rng = np.random.default_rng(seed)
    (X, classes), (points, truth) = draw_points(rng), draw_points(rng)
    y = np.where(np.arange(N_ROWS) < TRAINING_ROWS + CALIBRATION_ROWS, classes, np.nan)
    grid = np.stack(np.meshgrid(AXIS, AXIS), axis=-1).reshape(-1, 2)
    # From most random starts, one of the three units dies and half of the cross is lost.
    start = min(range(N_STARTS), key=partial(_first_loss, X, y))
    snapshots = []
    for iteration in SHOWN:
        model = _fit(X, y, start, iteration)
        proba = model.predict_proba(np.concatenate([points, grid]))
        lower, upper = model.predict_interval(points)[:, 1].T
        on_points, on_grid = proba[:N_ROWS, 1], proba[N_ROWS:, 1].reshape(len(AXIS), -1)
        snapshots.append(Snapshot(iteration, on_grid, points, truth, on_points, upper - lower))
    return snapshots


def _fit(X: FloatArray, y: FloatArray, start: int, iterations: int) -> SelfLearningClassifier:
    network = paper_network(hidden_units=3, learning_rate=0.2)
    return fit_self_learning(X, y, network, "credal", CALIBRATION_ROWS, start, iterations + 1)


def _first_loss(X: FloatArray, y: FloatArray, start: int) -> float:
    """Log loss on the labelled rows, before any self-learning."""
    labeled = ~np.isnan(y)
    return float(log_loss(y[labeled], _fit(X, y, start, 0).predict_proba(X[labeled])))


def figure_3(snapshots: list[Snapshot]) -> Figure:
    """The decision regions, and the width of each point's interval, as the iterations go."""
    figure = Figure(figsize=(14, 7), layout="constrained")
    panels = figure.subplots(2, len(snapshots), sharex=True, sharey=True)
    widest = max(snapshot.width.max() for snapshot in snapshots)
    for (above, below), shot in zip(panels.T, snapshots, strict=True):
        above.contourf(AXIS, AXIS, shot.grid, [-1, 0.5, 2], colors=list(CLASS_COLORS), alpha=0.15)
        for code, color in enumerate(CLASS_COLORS):
            above.scatter(*shot.points[shot.truth == code].T, c=color, s=6, label=f"class {code}")
        above.set_title(f"Iteration {shot.iteration}: accuracy {shot.accuracy:.3f}")
        dots = below.scatter(*shot.points.T, c=shot.width, s=6, vmin=0, vmax=widest)
        below.contour(AXIS, AXIS, shot.grid, [0.5], colors="black", linewidths=0.8)
        below.set(title=f"Mean interval width {shot.width.mean():.3f}", xlabel="$x_1$")
    for axes in panels[:, 0]:
        axes.set(ylabel="$x_2$", xlim=AXIS[[0, -1]], ylim=AXIS[[0, -1]])
    panels[0, 0].legend(loc="upper center", markerscale=2)
    figure.colorbar(dots, ax=panels[1], label="Interval width")
    return figure


def figure_4(last: Snapshot) -> Figure:
    """The network's probabilities beside the widths of the intervals."""
    figure = Figure(figsize=(11, 5), layout="constrained")
    plane, scatter = figure.subplots(1, 2)
    sizes = 10 + 150 * last.width**2
    dots = plane.scatter(*last.points.T, c=last.proba, s=sizes, cmap="RdYlBu", vmin=0, vmax=1)
    dots.set(edgecolor="gray", linewidth=0.3)
    plane.set(title="Larger points have wider intervals", xlabel="$x_1$", ylabel="$x_2$")
    figure.colorbar(dots, label="Network's probability of class 1")
    scatter.scatter(last.proba, last.width, s=8, color="#555555")
    scatter.set(xlabel="Network's probability of class 1", ylabel="Interval width")
    scatter.set(xlim=(0, 1), ylim=(0, None), title="Width against probability")
    figure.suptitle(f"Iteration {last.iteration}")
    return figure
