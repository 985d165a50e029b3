"""Turns the caller's arrays into the dense ones that the glue takes, copying only where it must.

The library sees only an array's element count, so shapes are checked on this side.
"""

from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._errors import InvalidArgumentError

Floats = NDArray[np.float32]
Integers = NDArray[np.int32]
Shape = tuple[int, ...]

FLOAT32 = np.dtype(np.float32)
INT32 = np.dtype(np.int32)


def wrong_shape(name: str, shape: Shape, expected: object) -> InvalidArgumentError:
    return InvalidArgumentError(f"{name} has the shape {shape}; expected {expected}")


def as_floats(name: str, values: ArrayLike, shape: Shape | None = None) -> Floats:
    array = np.asarray(values, order="C")
    if array.dtype is not FLOAT32:
        if array.dtype.kind not in "fiub":
            raise TypeError(f"{name} has the dtype {array.dtype}; expected real numbers")
        array = array.astype(FLOAT32, copy=False)
    if shape is not None and array.shape != shape:
        raise wrong_shape(name, array.shape, shape)
    return array


def as_integers(
    name: str, values: ArrayLike, shape: Shape | None = None, dtype: np.dtype[Any] = INT32
) -> NDArray[Any]:
    array = np.asarray(values, order="C")
    if array.dtype is not dtype:
        if array.dtype.kind not in ("i", "u", dtype.kind) and array.size != 0:
            raise TypeError(f"{name} has the dtype {array.dtype}; expected integers")
        wide, array = array, array.astype(dtype)
        if (wrapped := wide[wide != array]).size != 0:
            raise InvalidArgumentError(f"{name} holds {wrapped[0]}, which does not fit in {dtype}")
    if shape is not None and array.shape != shape:
        raise wrong_shape(name, array.shape, shape)
    return array


@overload
def as_output(out: Any, shape: Shape) -> Floats: ...
@overload
def as_output(out: Any, shape: Shape, dtype: np.dtype[np.int32]) -> Integers: ...
def as_output(out: Any, shape: Shape, dtype: np.dtype[Any] = FLOAT32) -> NDArray[Any]:
    """`out`, or a new array. A copy of it would be of no use, so it is never converted."""
    if out is None:
        return np.empty(shape, dtype)
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out is a {type(out).__name__}; expected a NumPy array")
    if out.dtype is not dtype and out.dtype != dtype:
        raise TypeError(f"out has the dtype {out.dtype}; expected {dtype}")
    if out.shape != shape:
        raise wrong_shape("out", out.shape, shape)
    flags = out.flags
    if not flags.c_contiguous:
        remedy = "; Tensor.wrap takes any layout" if dtype is FLOAT32 else ""
        raise InvalidArgumentError(f"out is not C-contiguous{remedy}")
    if not flags.writeable:
        raise InvalidArgumentError("out is read-only")
    return out
