"""Compiled loops behind `fewlabels.core.network`.

All parameters live in one flat vector, so that one loop updates them; a `Layers` tuple views it.
"""

from typing import NamedTuple

import numpy as np

from fewlabels.core.arrays import TINY, FloatArray, IntArray
from fewlabels.core.compiled import vectorized
from fewlabels.core.credal import project_row

BLAS_FROM = 12
"""Layers with fewer units than this are faster in plain loops than through BLAS."""

MEAN_MEMORY, SQUARE_MEMORY = 0.9, 0.99
ZERO = np.float32(0)


class Layers(NamedTuple):
    hidden_weights: FloatArray
    output_weights: FloatArray
    hidden_bias: FloatArray
    output_bias: FloatArray


class Batch(NamedTuple):
    """Buffers for one mini-batch."""

    inputs: FloatArray
    hidden: FloatArray
    logits: FloatArray
    hidden_errors: FloatArray
    proba: FloatArray
    target: FloatArray


class Perturbation(NamedTuple):
    """Random numbers made in advance, so that perturbing a row costs three draws and not d.

    A row takes one row of `noise`, and one window of the factors `kept` and `swapped`.
    """

    noise: FloatArray
    kept: FloatArray
    swapped: FloatArray


class Optimizer(NamedTuple):
    """Plain SGD if `means` is empty; else Adam, with a rate that falls to 0 at `n_steps`."""

    learning_rate: float
    weight_decay: float
    n_decayed: int
    n_steps: int
    means: FloatArray
    squares: FloatArray


@vectorized
def _affine(inputs: FloatArray, weights: FloatArray, bias: FloatArray, out: FloatArray) -> None:
    """out = inputs @ weights.T + bias."""
    if len(weights) >= BLAS_FROM:
        np.dot(inputs, weights.T, out)
        for row in range(len(inputs)):
            for unit in range(len(bias)):
                out[row, unit] += bias[unit]
        return
    for row in range(len(inputs)):
        for unit in range(len(weights)):
            total = bias[unit]
            for i in range(weights.shape[1]):
                total += inputs[row, i] * weights[unit, i]
            out[row, unit] = total


@vectorized
def _affine_gradient(
    inputs: FloatArray, errors: FloatArray, weights: FloatArray, bias: FloatArray
) -> None:
    """Add the gradient of a layer to `weights` and `bias`, which must hold zeros."""
    if len(weights) >= BLAS_FROM:
        np.dot(errors.T, inputs, weights)
        for row in range(len(inputs)):
            for unit in range(len(bias)):
                bias[unit] += errors[row, unit]
        return
    for row in range(len(inputs)):
        for unit in range(len(weights)):
            error = errors[row, unit]
            if error != 0:
                bias[unit] += error
                for i in range(weights.shape[1]):
                    weights[unit, i] += error * inputs[row, i]


@vectorized
def _logit_errors(
    logits: FloatArray,
    rows: IntArray,
    intervals: FloatArray,
    weights: FloatArray,
    proba: FloatArray,
    target: FloatArray,
) -> None:
    """Replace logits by the gradient in them of the batch's mean weighted credal loss."""
    n_classes = len(proba)
    for i in range(len(rows)):
        row, top, total = rows[i], logits[i, 0], 0.0
        for k in range(n_classes):
            top = max(top, logits[i, k])
        for k in range(n_classes):
            # The floor keeps denormal numbers, which are slow, out of the gradients.
            proba[k] = np.exp(max(logits[i, k] - top, np.float32(-25)))
            total += proba[k]
        inside, precise = True, True
        for k in range(n_classes):
            proba[k] /= total
            target[k] = intervals[row, k, 0]
            inside &= (target[k] <= proba[k]) & (proba[k] <= intervals[row, k, 1])
            precise &= target[k] == intervals[row, k, 1]
        weight = 0.0 if inside else weights[row] / len(rows)
        if not (inside or precise):
            project_row(proba, intervals[row], target)
        if weight < 0:
            loss = 0.0
            for k in range(n_classes):
                loss += target[k] * np.log(max(target[k], TINY) / proba[k])
            if loss > np.log(n_classes):
                weight = 0.0
        for k in range(n_classes):
            logits[i, k] = weight * (proba[k] - target[k])


@vectorized
def _update(parameters: FloatArray, gradient: FloatArray, optimizer: Optimizer, step: int) -> None:
    """Take one step, and zero the gradient."""
    decay, rate = np.float32(optimizer.weight_decay), optimizer.learning_rate
    means, squares = optimizer.means, optimizer.squares
    if decay > 0:
        for i in range(optimizer.n_decayed):
            gradient[i] += decay * parameters[i]
    if len(means) == 0:
        for i in range(len(parameters)):
            parameters[i] -= np.float32(rate) * gradient[i]
            gradient[i] = 0
        return
    rate *= 1 - step / optimizer.n_steps
    rate *= np.sqrt(1 - SQUARE_MEMORY ** (step + 1.0)) / (1 - MEAN_MEMORY ** (step + 1.0))
    for i in range(len(parameters)):
        # The small constants also keep idle units from decaying into denormal numbers.
        slope = gradient[i] + np.float32(1e-12)
        means[i] += np.float32(1 - MEAN_MEMORY) * (slope - means[i])
        square = slope * slope + np.float32(1e-14)
        squares[i] += np.float32(1 - SQUARE_MEMORY) * (square - squares[i])
        parameters[i] -= np.float32(rate) * means[i] / np.sqrt(squares[i])
        gradient[i] = 0


@vectorized
def _gather(
    features: FloatArray, rows: IntArray, draws: IntArray, pools: Perturbation, inputs: FloatArray
) -> None:
    """Copy rows into the batch. `draws` is (rows, 3): a donor row and two patterns; or empty."""
    for i in range(len(rows)):
        row = rows[i]
        if len(draws) == 0:
            for j in range(features.shape[1]):
                inputs[i, j] = features[row, j]
            continue
        donor, noise = draws[i, 0], pools.noise[draws[i, 1]]
        kept, swapped = pools.kept[draws[i, 2] :], pools.swapped[draws[i, 2] :]
        for j in range(features.shape[1]):
            inputs[i, j] = kept[j] * features[row, j] + swapped[j] * features[donor, j] + noise[j]


@vectorized
def descend(
    features: FloatArray,
    intervals: FloatArray,
    weights: FloatArray,
    order: IntArray,
    draws: IntArray,
    pools: Perturbation,
    parameters: FloatArray,
    layers: Layers,
    gradient: FloatArray,
    slopes: Layers,
    batch: Batch,
    optimizer: Optimizer,
    steps: tuple[int, int],
) -> None:
    """Take the steps in the given range, on mini-batches that cycle through `order`."""
    start = 0
    for step in range(steps[0], steps[1]):
        stop = min(start + len(batch.inputs), len(order))
        size, rows = stop - start, order[start:stop]
        inputs, hidden = batch.inputs[:size], batch.hidden[:size]
        errors, hidden_errors = batch.logits[:size], batch.hidden_errors[:size]
        _gather(features, rows, draws[start:stop], pools, inputs)
        start = stop % len(order)

        _affine(inputs, layers.hidden_weights, layers.hidden_bias, hidden)
        for i in range(size):
            for unit in range(hidden.shape[1]):
                hidden[i, unit] = max(hidden[i, unit], ZERO)
        _affine(hidden, layers.output_weights, layers.output_bias, errors)
        _logit_errors(errors, rows, intervals, weights, batch.proba, batch.target)

        np.dot(errors, layers.output_weights, hidden_errors)
        for i in range(size):
            for unit in range(hidden.shape[1]):
                hidden_errors[i, unit] *= np.float32(hidden[i, unit] > 0)
        _affine_gradient(hidden, errors, slopes.output_weights, slopes.output_bias)
        _affine_gradient(inputs, hidden_errors, slopes.hidden_weights, slopes.hidden_bias)
        _update(parameters, gradient, optimizer, step)
