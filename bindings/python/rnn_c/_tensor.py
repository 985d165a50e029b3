from collections.abc import Sequence
from contextlib import suppress
from operator import index
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _glue as glue
from ._arrays import Floats, Shape
from ._constants import ElementType
from ._engine import Engine, host_engine
from ._errors import InvalidArgumentError, InvalidStateError
from ._handle import Handle, Query

# NumPy has no bfloat16, so its bits stand in uint16.
DTYPES: dict[ElementType, np.dtype[Any]] = {
    ElementType.F32: np.dtype(np.float32),
    ElementType.BF16: np.dtype(np.uint16),
    ElementType.F16: np.dtype(np.float16),
    ElementType.U8: np.dtype(np.uint8),
    ElementType.S8: np.dtype(np.int8),
    ElementType.S16: np.dtype(np.int16),
    ElementType.S32: np.dtype(np.int32),
    ElementType.S64: np.dtype(np.int64),
    ElementType.BOOL: np.dtype(np.bool_),
}
TYPES = {dtype: type for type, dtype in DTYPES.items() if type != ElementType.BF16}
CODES = ElementType.U8, ElementType.S8, ElementType.S16


class Quantization(NamedTuple):
    """A code stands for (code - shift) / scale."""

    scale: float
    shift: float = 0


def as_axes(sizes: Sequence[int]) -> NDArray[np.int64]:
    return np.array([index(size) for size in sizes], np.int64)


class Tensor(Handle):
    """An array of rank 0 to 8 and any type and layout, on the host or on a device."""

    type = Query(glue.RNN_TENSOR_TYPE, ElementType)
    ndim = Query(glue.RNN_TENSOR_RANK, int)
    size = Query(glue.RNN_TENSOR_COUNT, int)

    _wrapped: NDArray[Any] | None = None
    _instead_of_pickling = "it is on a device, so bring it to the host with copy_to"

    def __init__(
        self, shape: Sequence[int], type: ElementType | str = "f32", engine: Engine | None = None
    ) -> None:
        """Dense and filled with zero bits, in the memory of `engine`, or else the host's."""
        owner = (engine or host_engine())._handle
        self._handle = glue.rnn_tensor_create(owner, ElementType.of(type), as_axes(shape))

    @classmethod
    def wrap(cls, array: NDArray[Any], type: ElementType | str | None = None) -> Self:
        """Shares a writable array's memory. For bf16, pass its bits as uint16 and name the type."""
        if not isinstance(array, np.ndarray):
            raise TypeError(f"array is a {array.__class__.__name__}; expected a NumPy array")
        type = TYPES.get(array.dtype) if type is None else ElementType.of(type)
        if type is None or array.dtype != DTYPES[type]:
            expected = ", ".join(map(str, TYPES)) if type is None else f"{DTYPES[type]} for {type}"
            raise TypeError(f"array has the dtype {array.dtype}; expected {expected}")
        if not array.flags.writeable:
            raise InvalidArgumentError("array is read-only, and a tensor may be written to")
        if any(stride < 0 or stride % array.itemsize for stride in array.strides):
            raise InvalidArgumentError(
                f"array has the strides {array.strides}; expected whole elements, none negative"
            )
        strides = [stride // array.itemsize for stride in array.strides]
        extent = 1 + sum((size - 1) * step for size, step in zip(array.shape, strides, strict=True))
        tensor = cls.__new__(cls)
        tensor._wrapped = array.view()
        tensor._handle = glue.rnn_tensor_wrap(
            host_engine()._handle,
            type,
            as_axes(array.shape),
            as_axes(strides),
            array.ndim,
            array.ctypes.data,
            extent if array.size else 0,
        )
        return tensor

    @property
    def shape(self) -> Shape:
        return self._axes(glue.rnn_tensor_get_shape)

    @property
    def strides(self) -> Shape:
        """In elements."""
        return self._axes(glue.rnn_tensor_get_strides)

    @property
    def quantization(self) -> Quantization:
        """Codes are not used as numbers until it is set."""
        return Quantization(*glue.rnn_tensor_get_quantization(self._handle))

    @quantization.setter
    def quantization(self, value: tuple[float, float]) -> None:
        glue.rnn_tensor_set_quantization(self._handle, *value)

    def copy_to(self, target: "Tensor | NDArray[Any]") -> None:
        """Converts to the target's type and layout, and moves between a device and the host."""
        target = as_tensor(target)
        glue.rnn_tensor_copy(self._handle, target._handle)

    def copy_from(self, source: "Tensor | NDArray[Any]") -> None:
        as_tensor(source, read_only=True).copy_to(self)

    def numpy(self) -> NDArray[Any]:
        """A view of a tensor in the host's memory. For one on a device, use `copy_to`."""
        dtype, address = DTYPES[self.type], glue.rnn_tensor_get_data(self._handle)
        if self._wrapped is not None:
            return self._wrapped.view()
        if self.size == 0:
            return np.empty(self.shape, dtype)
        return np.asarray(OwnedMemory(self._handle, address, self.shape, dtype))

    def __getstate__(self) -> object:
        """A copy is dense, and has memory of its own."""
        type, quantization = str(self.type), None
        if self.type in CODES:
            with suppress(InvalidArgumentError, InvalidStateError):  # it was never set
                quantization = tuple(self.quantization)
        try:
            return type, np.array(self.numpy(), order="C"), quantization
        except InvalidStateError:
            return super().__getstate__()

    def __setstate__(self, state: tuple[str, NDArray[Any], tuple[float, float] | None]) -> None:
        type, elements, quantization = state
        Tensor.__init__(self, elements.shape, type)
        self.numpy()[...] = elements
        if quantization is not None:
            self.quantization = quantization

    def _summary(self) -> str:
        return f"{self.type} {list(self.shape)}"

    def _axes(self, get: Any) -> Shape:
        axes = np.empty(self.ndim, np.int64)
        get(self._handle, axes)
        return tuple(axes.tolist())

    def _query(self, key: int) -> Any:
        return glue.rnn_tensor_query(self._handle, key)


Out = TypeVar("Out", Floats, Tensor)  # a result is the `out` that it was given


class OwnedMemory:
    """As an array's base, it keeps the memory alive even after the tensor is closed."""

    def __init__(self, handle: object, address: int, shape: Shape, dtype: np.dtype[Any]) -> None:
        self.handle = handle
        self.__array_interface__ = {
            "version": 3,
            "data": (address, False),
            "shape": shape,
            "typestr": dtype.str,
        }


def as_tensor(values: Any, read_only: bool = False) -> Tensor:
    """Hold the result until the call is over, since it may own a converted copy."""
    if isinstance(values, Tensor):
        return values
    if read_only:
        values = np.require(values, requirements=["C", "W"])
        if values.dtype.kind == "f" and values.dtype not in TYPES:
            values = values.astype(np.float32)
    return Tensor.wrap(values)
