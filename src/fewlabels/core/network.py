"""A network with one hidden ReLU layer, trained on interval labels by the exact credal loss."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fewlabels.core.arrays import FloatArray, IntArray, one_hot, require, softmax
from fewlabels.core.network_kernels import Batch, Layers, Optimizer, Perturbation, descend
from fewlabels.core.shift import shift
from fewlabels.errors import InputError

PATTERNS = 1024
"""Distinct patterns of noise, and of swapped or dropped cells, in one training."""

VISITS_AT_A_TIME = 2**17
"""Rows drawn for one call of the compiled loop: bounds memory, and lets Ctrl-C through."""


@dataclass(frozen=True)
class Network:
    """`softmax(output_weights @ relu(hidden_weights @ x + hidden_bias) + output_bias)`."""

    hidden_weights: FloatArray
    hidden_bias: FloatArray
    output_weights: FloatArray
    output_bias: FloatArray

    def __post_init__(self) -> None:
        require(self.hidden_weights.ndim == 2 and self.output_bias.ndim == 1, "network")
        require(self.hidden_bias.shape == self.hidden_weights.shape[:1], "network")
        require(self.output_weights.shape == (self.n_classes, len(self.hidden_bias)), "network")

    @property
    def n_features(self) -> int:
        return int(self.hidden_weights.shape[1])

    @property
    def n_classes(self) -> int:
        return len(self.output_bias)

    def predict_proba(self, features: FloatArray) -> FloatArray:
        """(n, K) from (n, d) features."""
        hidden = features @ self.hidden_weights.T
        hidden += self.hidden_bias
        np.maximum(hidden, 0, out=hidden)
        # Classes first: NumPy reduces along a long axis much faster than along a short one.
        logits = (self.output_weights @ hidden.T).astype(np.float64) + self.output_bias[:, None]
        return np.ascontiguousarray(softmax(logits.T))


@dataclass(frozen=True)
class NetworkEnsemble:
    """The mean of several networks, each shifted by its row of `class_weights`."""

    members: tuple[Network, ...]
    class_weights: FloatArray

    def __post_init__(self) -> None:
        shapes = {(member.n_features, member.n_classes) for member in self.members}
        require(len(shapes) == 1, "network ensemble")
        require(self.class_weights.shape == (len(self.members), self.n_classes), "network ensemble")

    @property
    def n_features(self) -> int:
        return self.members[0].n_features

    @property
    def n_classes(self) -> int:
        return self.members[0].n_classes

    def predict_proba(self, features: FloatArray) -> FloatArray:
        """(n, K) from (n, d) features."""
        return mean_shifted(
            [each.predict_proba(features) for each in self.members], self.class_weights
        )


def mean_shifted(probas: list[FloatArray], class_weights: FloatArray) -> FloatArray:
    """The mean of M arrays of (n, K) probabilities, each shifted by its row of (M, K) weights."""
    mean: FloatArray = shift(np.stack(probas), class_weights[:, None]).mean(axis=0)
    return mean


@dataclass(frozen=True)
class NetworkSettings:
    """How to train a `Network`.

    Attributes
    ----------
    optimizer : "adam", whose rate falls linearly to 0, or "sgd": plain, at a constant rate.
    steps : mini-batches to train on, unless `epochs` is given.
    weight_decay : the loss gains half of this times the squared weights, biases aside.
    shuffle : draw rows at random, each as often as its weight says. Otherwise take them in
        order, and multiply their losses by their weights.
    noise : deviation of the Gaussian noise added to every feature.
    class_noise : size of the noise that is shaped like the spread within classes: this times
        another row's offset from the mean of its class. Rows with vague labels show that spread
        too, which is how unlabelled rows tell the network what to ignore.
    swap : chance that a feature takes its value from another row.
    dropout : chance that a feature is set to 0; the others are scaled up to make up for it.
    """

    hidden_units: int = 64
    optimizer: Literal["adam", "sgd"] = "adam"
    learning_rate: float = 0.01
    batch_size: int = 64
    steps: int = 400
    epochs: int | None = None
    weight_decay: float = 1e-3
    shuffle: bool = True
    noise: float = 0.0
    class_noise: float = 0.0
    swap: float = 0.0
    dropout: float = 0.0

    @property
    def perturbs(self) -> bool:
        return any((self.noise, self.class_noise, self.swap, self.dropout))

    def count_steps(self, n_rows: int) -> int:
        """The mini-batches in one training on this many rows."""
        return self.steps if self.epochs is None else self.epochs * -(-n_rows // self.batch_size)


def suited_settings(
    n_labels: int, n_classes: int, batch_size: int = 64, strength: float | None = None
) -> NetworkSettings:
    """Measured defaults for this many labels. `strength` overrides how much noise there is."""
    if strength is None:
        strength = min((max(100, 15 * n_classes) / n_labels) ** 0.25, 1)
    return NetworkSettings(
        learning_rate=0.02,
        batch_size=batch_size,
        steps=max(200, 30 * n_labels // batch_size),
        noise=0.15 * strength,
        class_noise=0.7 * strength,
    )


def train_network(
    features: FloatArray,
    intervals: FloatArray,
    weights: FloatArray | None,
    settings: NetworkSettings,
    rng: np.random.Generator,
    start: Network | None = None,
) -> Network:
    """Minimise `sum(weights * credal_loss) / sum(abs(weights))`, from `start` if it is given.

    `features` is (n, d), `intervals` (n, K, 2) and `weights` (n,). The loss of a row with a
    negative weight is capped at log K, or else the objective would have no lower bound.
    """
    features = np.ascontiguousarray(features, np.float32)
    intervals = np.ascontiguousarray(intervals, np.float64)
    (n_rows, n_features), n_classes = features.shape, intervals.shape[1]
    weights = np.ones(n_rows) if weights is None else np.asarray(weights, np.float64)
    require(intervals.shape == (n_rows, n_classes, 2), "interval labels")
    require(weights.shape == (n_rows,) and weights.any(), "row weights")
    if start is None:
        start = initial_network(n_features, settings.hidden_units, n_classes, rng)
    require((start.n_features, start.n_classes) == (n_features, n_classes), "starting network")

    parts = (start.hidden_weights, start.output_weights, start.hidden_bias, start.output_bias)
    parameters = np.concatenate([part.ravel() for part in parts], dtype=np.float32)
    gradient = np.zeros_like(parameters)
    layers, slopes = _view_layers(parameters, start), _view_layers(gradient, start)
    n_steps = settings.count_steps(n_rows)
    n_moments = len(parameters) if settings.optimizer == "adam" else 0
    optimizer = Optimizer(
        float(settings.learning_rate),
        float(settings.weight_decay),
        start.hidden_weights.size + start.output_weights.size,
        int(n_steps),
        *np.zeros((2, n_moments), np.float32),
    )
    widths = (n_features, len(start.hidden_bias), n_classes, len(start.hidden_bias))
    buffers = [np.empty((settings.batch_size, width), np.float32) for width in widths]
    batch = Batch(*buffers, *np.empty((2, n_classes)))
    pools = _draw_patterns(features, intervals, weights, settings, rng)
    factors = np.sign(weights) if settings.shuffle else weights / np.abs(weights).mean()

    for order, steps in _visits(weights, n_steps, settings, rng):
        draws = np.empty((0, 3), np.int64)
        if settings.perturbs:
            draws = (rng.random((len(order), 3)) * (n_rows, PATTERNS, PATTERNS)).astype(np.int64)
        descend(
            *(features, intervals, factors, order, draws, pools),
            *(parameters, layers, gradient, slopes, batch, optimizer, steps),
        )
    if not np.isfinite(parameters).all():
        raise InputError("The network's training diverged: lower its learning_rate.")
    return Network(**layers._asdict())


def initial_network(
    n_features: int, hidden_units: int, n_classes: int, rng: np.random.Generator
) -> Network:
    """Every parameter uniform within 1 / sqrt(inputs of its layer)."""

    def uniform(fan_in: int, *shape: int) -> FloatArray:
        return (rng.uniform(-1, 1, shape) / np.sqrt(max(fan_in, 1))).astype(np.float32)

    return Network(
        uniform(n_features, hidden_units, n_features),
        uniform(n_features, hidden_units),
        uniform(hidden_units, n_classes, hidden_units),
        uniform(hidden_units, n_classes),
    )


def _view_layers(flat: FloatArray, like: Network) -> Layers:
    first = like.hidden_weights.size
    second = first + like.output_weights.size
    return Layers(
        flat[:first].reshape(like.hidden_weights.shape),
        flat[first:second].reshape(like.output_weights.shape),
        flat[second : -like.n_classes],
        flat[-like.n_classes :],
    )


def _draw_patterns(
    features: FloatArray,
    intervals: FloatArray,
    weights: FloatArray,
    settings: NetworkSettings,
    rng: np.random.Generator,
) -> Perturbation:
    n_features = features.shape[1]
    if not settings.perturbs:
        return Perturbation(np.empty((0, 0), np.float32), *np.empty((2, 0), np.float32))
    size = PATTERNS + n_features
    swapped = rng.random(size) < settings.swap
    scale = (rng.random(size) >= settings.dropout) / (1 - settings.dropout)
    gaussian = settings.noise * rng.standard_normal(size, np.float32)
    noise = sliding_window_view(gaussian, n_features)[:PATTERNS].astype(np.float32, order="C")
    if settings.class_noise:
        rows = rng.choice(np.flatnonzero(weights), PATTERNS)
        factors = settings.class_noise * rng.choice((-1, 1), (PATTERNS, 1))
        noise += factors.astype(np.float32) * _class_residuals(features[rows], intervals[rows])
    return Perturbation(noise, *np.array([scale * ~swapped, scale * swapped], np.float32))


def _class_residuals(features: FloatArray, intervals: FloatArray) -> FloatArray:
    """Each row minus the mean of the rows that have the same likeliest class."""
    codes = (intervals[..., 0] + intervals[..., 1]).argmax(axis=1)
    members = one_hot(codes, intervals.shape[1]).astype(np.float32)
    means = members.T @ features / members.sum(axis=0).clip(1)[:, None]
    residuals: FloatArray = features - means[codes]
    return residuals


def _visits(
    weights: FloatArray, n_steps: int, settings: NetworkSettings, rng: np.random.Generator
) -> Iterator[tuple[IntArray, tuple[int, int]]]:
    """Rows to cycle through, and the range of steps to do so for."""
    n_rows, batch_size = len(weights), settings.batch_size
    stride = max(VISITS_AT_A_TIME // batch_size, 1)
    if not settings.shuffle:
        # Whole epochs; one at a time if each needs fresh perturbations.
        epoch = -(-n_rows // batch_size)
        stride = epoch if settings.perturbs else epoch * max(stride // epoch, 1)
    for first in range(0, n_steps, stride):
        last = min(first + stride, n_steps)
        if settings.shuffle:
            yield _resample(np.abs(weights), (last - first) * batch_size, rng), (first, last)
        else:
            yield np.arange(n_rows), (first, last)


def _resample(weights: FloatArray, size: int, rng: np.random.Generator) -> IntArray:
    """Systematic resampling: each row appears within 1 of its expected number of times."""
    totals = np.cumsum(weights)
    ends = np.minimum((totals / totals[-1] * size + rng.random()).astype(np.int64), size)
    order = np.repeat(np.arange(len(weights)), np.diff(ends, prepend=0))
    rng.shuffle(order)
    return order
