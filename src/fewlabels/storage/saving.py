"""Writing a fitted classifier as data. `estimators.loading` reads it back."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fewlabels.errors import InputError
from fewlabels.storage.archive import write_archive
from fewlabels.storage.codec import encode
from fewlabels.storage.plain import pack_labels, pack_plain

LABEL_ARRAYS = ("classes_", "feature_names_in_")

# Attributes with a value for each training row are left out on purpose.
_STATE = (
    "encoder_",
    "scorer_",
    "mechanism_",
    "calibration_",
    "evaluation_",
    "n_features_in_",
    "history_",
    "best_iteration_",
    "n_iter_",
)


def save_model(model: Any, path: str | PathLike[str]) -> None:
    """Write `model` to `path`, all or nothing. The same model always gives the same bytes."""
    if model.encoder_.untouched:
        raise InputError(
            f"A model around your own {type(model.estimator).__name__} cannot be saved as data. "
            "Fit with estimator=None, or store this one with pickle or joblib."
        )
    names: dict[bytes, str] = {}
    try:
        document = _pack_estimator(model) | {
            "labels": {
                name: pack_labels(getattr(model, name))
                for name in LABEL_ARRAYS
                if hasattr(model, name)
            },
            "unlabeled": pack_plain(model.unlabeled_),
            "state": {
                name: encode(value, _own_type(value), names, name)
                for name in _STATE
                if (value := getattr(model, name, None)) is not None
            },
        }
    except ValueError as error:
        raise InputError(
            f"This model cannot be saved as data: {error}. Store it with pickle or joblib."
        ) from error
    write_archive(Path(path), document, {name: content for content, name in names.items()})


def _pack_estimator(estimator: Any) -> dict[str, Any]:
    name = type(estimator).__name__
    if not type(estimator).__module__.startswith("fewlabels."):
        raise ValueError(f"{name} is not one of the classes of fewlabels")
    parameters = estimator.get_params(deep=False)
    return {
        "estimator": name,
        "parameters": {key: _pack_parameter(value) for key, value in parameters.items()},
    }


def _pack_parameter(value: Any) -> Any:
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return None  # Only another fit would use it, and this fit has moved it on.
    return _pack_estimator(value) if hasattr(value, "get_params") else pack_plain(value)


def _own_type(value: Any) -> Any:
    """This layer cannot import the types of the state; below the top, annotations name them."""
    if isinstance(value, tuple):
        return tuple[_own_type(value[0]) if value else int, ...]  # type: ignore[misc]
    return type(value.item() if isinstance(value, np.generic) else value)
