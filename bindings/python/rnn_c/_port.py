"""A model's named inputs and outputs, and the arrays that they take."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _glue as glue
from ._arrays import FLOAT32, Shape, as_floats, as_integers
from ._constants import ElementType, PortSide
from ._errors import UnsupportedError
from ._tensor import DTYPES


@dataclass(frozen=True)
class Port:
    name: str
    type: ElementType | None  # None if no tensor has that type, as for ONNX's uint16
    # None stands for a size that the model leaves open, or for the whole shape.
    shape: tuple[int | None, ...] | None
    carried_with: str | None  # its partner on the other side, if the two are a state
    # Those that were set for an input.
    step_axis: int | None = None
    row_axis: int | None = None


@dataclass(frozen=True)
class Weights:
    """One of a model's arrays of weights."""

    name: str
    shape: Shape
    frozen: bool


@dataclass(frozen=True)
class StreamOutput:
    """Where a stream's output has its steps and its rows."""

    step_axis: int | None  # None if it is of the whole stream so far, as a final state is
    row_axis: int | None
    steps: int  # for each `Session.step_multiple` of the inputs
    extra_steps: int  # that a whole run has beyond those; negative for fewer


def axis_or_none(axis: int) -> int | None:
    return None if axis < 0 else axis


def read_ports(call: Callable[..., Any], side: PortSide) -> tuple[Port, ...]:
    """`call` gives a function of the glue its model."""
    other_side = PortSide.OUTPUT_PORT if side == PortSide.INPUT_PORT else PortSide.INPUT_PORT

    def read(index: int) -> Port:
        type = shape = carried_with = None
        with suppress(UnsupportedError):
            type = ElementType(call(glue.rnn_model_query_port, side, index, glue.RNN_PORT_TYPE))
        if (rank := call(glue.rnn_model_query_port, side, index, glue.RNN_PORT_RANK)) >= 0:
            sizes = np.empty(rank, np.int64)
            call(glue.rnn_model_get_port_shape, side, index, sizes)
            shape = tuple(None if size < 0 else size for size in sizes.tolist())
        partner = call(glue.rnn_model_query_port, side, index, glue.RNN_PORT_CARRIED_WITH)
        if partner >= 0:
            carried_with = call(glue.rnn_model_get_port_name, other_side, partner)
        step_axis, row_axis = (
            axis_or_none(call(glue.rnn_model_query_port, side, index, key))
            for key in (glue.RNN_PORT_STEP_AXIS, glue.RNN_PORT_ROW_AXIS)
        )
        name = call(glue.rnn_model_get_port_name, side, index)
        return Port(name, type, shape, carried_with, step_axis, row_axis)

    return tuple(map(read, range(call(glue.rnn_model_get_port_count, side))))


def read_weights(call: Callable[..., Any]) -> tuple[Weights, ...]:
    side = PortSide.WEIGHT_PORT

    def read(index: int) -> Weights:
        sizes = np.empty(call(glue.rnn_model_query_port, side, index, glue.RNN_PORT_RANK), np.int64)
        call(glue.rnn_model_get_port_shape, side, index, sizes)
        frozen = call(glue.rnn_model_query_port, side, index, glue.RNN_PORT_IS_FROZEN)
        name = call(glue.rnn_model_get_port_name, side, index)
        return Weights(name, tuple(sizes.tolist()), bool(frozen))

    return tuple(map(read, range(call(glue.rnn_model_get_port_count, side))))


def dtype_of(port: Port) -> np.dtype[Any]:
    """NumPy has no bfloat16, so such a port's arrays are float32."""
    return FLOAT32 if port.type is None or port.type == ElementType.BF16 else DTYPES[port.type]


def as_elements(name: str, values: ArrayLike, dtype: np.dtype[Any]) -> NDArray[Any]:
    """A dense array for a port of that dtype. No integer is rounded or wrapped on the way."""
    return as_floats(name, values) if dtype.kind == "f" else as_integers(name, values, dtype=dtype)
