"""Frozen dataclasses to JSON and back, driven by their annotations.

A file only ever chooses among the types that the annotations name, so it cannot make the reader
import or call anything else.
"""

import dataclasses
from collections.abc import Mapping
from enum import StrEnum
from functools import cache
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

from fewlabels.storage.arrays import ARRAY_DTYPES, pack_array, unpack_array
from fewlabels.storage.plain import pack_plain, unpack_plain

TAG = "class"
"""The key that names a dataclass. As a keyword of Python, it is never a field's name."""

_MAY_BE_UNDEFINED = ("Mechanism.p_value", "Estimate.", "Reliability.", "Iteration.")
"""Figures that are only reported may be NaN or infinite. What a prediction uses may not."""


class Mismatch(ValueError):
    """A value that its annotation does not admit."""


def encode(value: Any, annotation: Any, names: dict[bytes, str], where: str) -> Any:
    """JSON for `value`. The bytes of its arrays are entered in `names`."""
    if isinstance(value, np.generic):
        value = value.item()
    option = next((o for o in options(annotation) if _admits(o, value)), None)
    if option is None:
        raise Mismatch(f"{where} holds a {type(value).__name__}")
    if dataclasses.is_dataclass(option):
        record: type = type(value)
        name = record.__name__
        return {TAG: name} | {
            field: encode(getattr(value, field), kind, names, f"{name}.{field}")
            for field, kind in field_types(record).items()
        }
    if isinstance(value, tuple):
        pairs = zip(value, _item_types(option, len(value)), strict=True)
        return [encode(item, kind, names, where) for item, kind in pairs]
    _check_finite(value, where)
    return pack_array(value, names) if isinstance(value, np.ndarray) else pack_plain(value)


def decode(data: Any, annotation: Any, buffers: Mapping[str, bytearray], where: str) -> Any:
    """The value that `encode` wrote. Each dataclass checks itself as it is built."""
    for option in options(annotation):
        if dataclasses.is_dataclass(option) and isinstance(option, type):
            if isinstance(data, dict) and data.get(TAG) == option.__name__:
                return _decode_record(data, option, buffers)
        elif get_origin(option) is tuple:
            if isinstance(data, list):
                pairs = zip(data, _item_types(option, len(data)), strict=True)
                return tuple(decode(item, kind, buffers, where) for item, kind in pairs)
        elif option in ARRAY_DTYPES:
            if isinstance(data, dict) and data.get("dtype") in ARRAY_DTYPES[option]:
                return _check_finite(unpack_array(data, buffers), where)
        elif issubclass(option, StrEnum):
            if data in list(option):
                return option(data)
        elif not isinstance(data, list | dict) or "float" in data:
            value = unpack_plain(data)
            if _admits(option, value):
                return _check_finite(value, where)
    raise Mismatch(f"{where} holds the wrong kind of value")


def options(annotation: Any) -> tuple[Any, ...]:
    """The members of a union, or else the one type."""
    is_union = get_origin(annotation) in (Union, UnionType)
    return get_args(annotation) if is_union else (annotation,)


@cache
def field_types(record_type: type) -> dict[str, Any]:
    """The annotation of each field that the constructor takes."""
    hints = get_type_hints(record_type)
    fields = dataclasses.fields(record_type)
    return {field.name: hints[field.name] for field in fields if field.init}


def _decode_record(data: dict[str, Any], record: type, buffers: Mapping[str, bytearray]) -> Any:
    # A field may be absent if it has a default: that is how a class grows within one format.
    name, types = record.__name__, field_types(record)
    if not data.keys() <= {TAG, *types}:
        raise Mismatch(f"{name} has an unknown field")
    present = {field: kind for field, kind in types.items() if field in data}
    return record(
        **{
            field: decode(data[field], kind, buffers, f"{name}.{field}")
            for field, kind in present.items()
        }
    )


def _admits(option: Any, value: Any) -> bool:
    if option in ARRAY_DTYPES:
        is_array = isinstance(value, np.ndarray) and value.ndim > 0
        return is_array and value.dtype.name in ARRAY_DTYPES[option]
    if get_origin(option) is tuple:
        return isinstance(value, tuple) and len(_item_types(option, len(value))) == len(value)
    if option is float:
        return type(value) in (int, float)
    if option is str:
        return isinstance(value, str)
    savable = option in (int, bool, NoneType) or dataclasses.is_dataclass(option)
    return type(value) is option and (savable or isinstance(value, StrEnum))


def _item_types(annotation: Any, length: int) -> tuple[Any, ...]:
    types = get_args(annotation)
    return types[:1] * length if types[-1] is Ellipsis else types


def _check_finite(value: Any, where: str) -> Any:
    checked = isinstance(value, float | np.ndarray) and not where.startswith(_MAY_BE_UNDEFINED)
    if checked and not np.isfinite(value).all():
        raise Mismatch(f"{where} is not finite")
    return value
