"""Values that no annotation describes: an estimator's parameters, and the user's labels."""

import datetime
import math
import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_LABEL_DTYPE = re.compile(r"object|bool|u?int\d+|float\d+|[<>]U\d{1,6}|datetime64\[\w+\]")
_MAX_LABEL_BYTES = 2**29


def pack_plain(value: Any) -> Any:
    """JSON for a scalar or a container of them. What JSON lacks is wrapped as {kind: content}."""
    if isinstance(value, np.datetime64):
        value = pd.Timestamp(value)
    if isinstance(value, np.generic):
        value = value.item()
    if value is pd.NA or value is pd.NaT:
        return None
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": repr(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, datetime.date):
        return {"time" if isinstance(value, datetime.datetime) else "date": value.isoformat()}
    if isinstance(value, Mapping | pd.Series):
        return {"dict": [[pack_plain(key), pack_plain(item)] for key, item in value.items()]}
    if isinstance(value, tuple):
        return {"tuple": [pack_plain(item) for item in value]}
    if isinstance(value, set | frozenset):
        return sorted(map(pack_plain, value), key=repr)
    if isinstance(value, Collection) and not isinstance(value, bytes):
        return [pack_plain(item) for item in value]
    raise ValueError(f"a label or parameter is a {type(value).__name__}")


def unpack_plain(data: Any) -> Any:
    """The value that `pack_plain` wrote. Arrays and sets come back as lists."""
    match data:
        case list():
            return [unpack_plain(item) for item in data]
        case {"float": "nan" | "inf" | "-inf" as text}:
            return float(text)
        case {"time": str(text)}:
            return pd.Timestamp(text)
        case {"date": str(text)}:
            return datetime.date.fromisoformat(text)
        case {"tuple": list(items)}:
            return tuple(unpack_plain(items))
        case {"dict": list(pairs)}:
            return dict(unpack_plain(pairs))
        case dict():
            raise ValueError("a value of an unknown kind")
    return data


def pack_labels(labels: NDArray[Any]) -> dict[str, Any]:
    """JSON for a one-dimensional array of names, with its dtype."""
    if not _LABEL_DTYPE.fullmatch(str(labels.dtype)):
        raise ValueError(f"the labels have the dtype {labels.dtype}")
    values = labels.astype(str) if labels.dtype.kind == "M" else labels
    return {"dtype": str(labels.dtype), "values": pack_plain(values)}


def unpack_labels(data: Any) -> NDArray[Any]:
    """The array that `pack_labels` wrote."""
    match data:
        case {"dtype": str(dtype), "values": list(values)} if _LABEL_DTYPE.fullmatch(dtype):
            if np.dtype(dtype).itemsize * len(values) <= _MAX_LABEL_BYTES:
                labels = np.array(unpack_plain(values), dtype=dtype)
                if labels.ndim == 1 and all(map(pd.api.types.is_scalar, labels)):
                    return labels
    raise ValueError("labels that are no list of names")
