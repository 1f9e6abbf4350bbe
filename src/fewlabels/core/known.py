"""Class shares or propensities that the user knows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import bdtrc, ndtri

from fewlabels.core.arrays import FloatArray, IntArray, normalize
from fewlabels.core.mechanism import N_DRAWS, Mechanism, MechanismKind, mechanism_from_shares
from fewlabels.errors import InputError

PerClass = ArrayLike | Mapping[Any, float]
"""One number for each class: in the order of the sorted classes, or keyed by class."""

ROUNDING = 0.0101
"""How far from 1 typed shares may sum, so that 0.33, 0.33, 0.33 will do."""

IMPLAUSIBLE = 1e-3
"""A share contradicts the labels if a table drawn with it so rarely holds that many rows."""


def read_shares(class_shares: PerClass | str, classes: NDArray[Any]) -> FloatArray:
    """(K,) checked shares, or equal ones for "balanced"."""
    if isinstance(class_shares, str) and class_shares == "balanced":
        return np.full(len(classes), 1 / len(classes))
    shares = read_per_class(class_shares, classes, "class_shares")
    if not (shares > 0).all():
        raise InputError(f"class_shares must all be above 0, but are {shares.tolist()}.")
    if not abs(shares.sum() - 1) <= ROUNDING:
        raise InputError(
            f"class_shares must sum to 1, but {shares.tolist()} sum to {shares.sum():.4g}. "
            "Give fractions of all rows, not counts or percentages."
        )
    return normalize(shares)


def read_propensity(propensity: PerClass, classes: NDArray[Any]) -> FloatArray:
    """(K,) checked values of P(labelled | class)."""
    values = read_per_class(propensity, classes, "propensity")
    if not ((values > 0) & (values <= 1)).all():
        raise InputError(
            f"propensity must lie in (0, 1] for every class, but is {values.tolist()}. "
            "Give the chance that a row of each class got a label."
        )
    return values


def known_mechanism(
    counts: IntArray,
    n_rows: int,
    class_shares: PerClass | str | None,
    propensity: PerClass | None,
    classes: NDArray[Any],
) -> Mechanism | None:
    """The mechanism that the given values imply; None if neither is given."""
    if class_shares is not None and propensity is not None:
        raise InputError("class_shares and propensity each decide the other. Give only one.")
    if class_shares is not None:
        shares = read_shares(class_shares, classes)
        _check_room(shares, counts, n_rows, classes)
        return mechanism_from_shares(counts, n_rows, shares)
    if propensity is not None:
        given = _fit_level(read_propensity(propensity, classes), counts, n_rows)
        return replace(_from_propensity(given, counts, n_rows), given_propensity=given)
    return None


def random_mechanism(counts: IntArray, n_rows: int) -> Mechanism:
    """Equal propensities."""
    equal = _from_propensity(np.full(len(counts), counts.sum() / n_rows), counts, n_rows)
    return replace(equal, kind=MechanismKind.RANDOM)


def _fit_level(propensity: FloatArray, counts: IntArray, n_rows: int) -> FloatArray:
    """Scale down chances that plainly would have left fewer rows unlabelled than there are.

    They were relative, or cross-validation took labels away. Taken at its word, a 1 would rule
    its class out for every unlabelled row.
    """
    implied = float((counts / propensity).sum())
    deviation = np.sqrt((counts * (1 - propensity) / propensity**2).sum())
    too_high = n_rows - implied > -ndtri(IMPLAUSIBLE) * deviation
    return propensity * (implied / n_rows) if too_high else propensity


def _from_propensity(propensity: FloatArray, counts: IntArray, n_rows: int) -> Mechanism:
    """The weights are exact, but the shares rest on the label counts, which vary by chance."""
    exact = mechanism_from_shares(counts, n_rows, normalize(counts / propensity))
    unseen = np.random.default_rng(0).negative_binomial(
        counts, np.maximum(propensity, 1e-9), (N_DRAWS, len(counts))
    )
    return replace(exact, share_draws=normalize((counts + unseen).astype(np.float64)))


def _check_room(shares: FloatArray, counts: IntArray, n_rows: int, classes: NDArray[Any]) -> None:
    chance = bdtrc(counts - 1, n_rows, shares)
    k = int(chance.argmin())
    if chance[k] < IMPLAUSIBLE:
        raise InputError(
            f"class_shares contradict the label counts: class {classes.tolist()[k]!r} has "
            f"{counts[k]:,} labels in {n_rows:,} rows, so its share is at least "
            f"{counts[k] / n_rows:.3g}, not {shares[k]:.3g}. Give the shares among these rows, "
            f"for the classes {classes.tolist()}."
        )


def read_per_class(given: Any, classes: NDArray[Any], name: str) -> FloatArray:
    """(K,) numbers from a `PerClass` value. `name` is the argument's, for messages."""
    names = classes.tolist()
    if hasattr(given, "items"):  # a pandas Series too: value_counts is not in class order
        given = _in_class_order(dict(given.items()), names, name)
    try:
        values = np.asarray(given, np.float64)
    except (TypeError, ValueError):
        raise InputError(
            f"{name} must be one number for each of the classes {names}, not {given!r}."
        ) from None
    if values.shape != (len(names),):
        raise InputError(
            f"{name} must be {len(names)} numbers, one for each of the classes {names}, "
            f"but has shape {values.shape}."
        )
    return values


def _in_class_order(given: dict[Any, Any], names: list[Any], name: str) -> list[Any]:
    by_text = {str(key): value for key, value in given.items()}
    values = [given.get(label, by_text.get(str(label))) for label in names]
    if len(given) != len(names) or any(value is None for value in values):
        raise InputError(f"{name} must name exactly the classes {names}, but names {list(given)}.")
    return values
