"""Checks of an estimator's parameters, with messages that name the parameter."""

from collections.abc import Iterable
from math import isfinite
from numbers import Integral, Real

from fewlabels.errors import InputError


def check_choice(name: str, value: object, choices: Iterable[str]) -> None:
    """`value` is one of `choices`."""
    allowed = [str(choice) for choice in choices]
    if not (isinstance(value, str) and value in allowed):
        raise InputError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}.")


def check_count(name: str, value: object, least: int = 1) -> None:
    """`value` is a whole number, `least` or more."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")


def check_number(name: str, value: object, positive: bool = False) -> float:
    """`value`, if it is finite and not negative; or above 0, if `positive`."""
    if not isinstance(value, Real) or not isfinite(value) or value < 0 or (positive and not value):
        limit = "above 0" if positive else "0 or more"
        raise InputError(f"{name} must be a number, {limit}, not {value!r}.")
    return float(value)
