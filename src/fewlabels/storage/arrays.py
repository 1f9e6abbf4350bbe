"""Arrays as raw little-endian bytes, with their type and shape given in JSON."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewlabels.core.arrays import BoolArray, FloatArray, IntArray

ARRAY_DTYPES: dict[Any, tuple[str, ...]] = {
    FloatArray: ("float32", "float64"),
    IntArray: ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32"),
    BoolArray: ("bool",),
}
"""The dtypes that each annotation admits."""


def pack_array(array: NDArray[Any], names: dict[bytes, str]) -> dict[str, Any]:
    """Describe `array`, and enter its bytes in `names`. Equal bytes are kept once."""
    # Sums round differently in the other memory order, so exact predictions need it kept.
    by_column = array.flags.f_contiguous and not array.flags.c_contiguous
    little_endian = array.astype(array.dtype.newbyteorder("<"), copy=False)
    content = little_endian.tobytes("F" if by_column else "C")
    return {
        "array": names.setdefault(content, f"arrays/{len(names)}"),
        "dtype": array.dtype.name,
        "shape": list(array.shape),
        "order": "F" if by_column else "C",
    }


def unpack_array(entry: Mapping[str, Any], buffers: Mapping[str, bytearray]) -> NDArray[Any]:
    """The array that `entry` describes. Its dtype must be one of `ARRAY_DTYPES`."""
    name, shape, order = entry.get("array"), entry.get("shape"), entry.get("order")
    if not isinstance(name, str) or name not in buffers:
        raise ValueError("a missing array")
    dtype = np.dtype(entry["dtype"])
    # An empty array could claim any width, and callers allocate by widths.
    longest = max(len(buffers[name]), 2**20)
    if not (
        isinstance(shape, list)
        and shape
        and all(type(length) is int and 0 <= length <= longest for length in shape)
        and math.prod(shape) * dtype.itemsize == len(buffers[name])
        and order in ("C", "F")
    ):
        raise ValueError("an array of the wrong shape")
    flat = np.frombuffer(buffers[name], dtype.newbyteorder("<")).astype(dtype, copy=False)
    if dtype.kind == "b" and (flat.view(np.uint8) > 1).any():
        raise ValueError("a flag that is neither true nor false")
    return flat.reshape(shape, order=order)
