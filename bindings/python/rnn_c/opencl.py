"""For a program that has OpenCL objects of its own. `Engine("opencl")` needs none of this.

Contexts, devices, queues, buffers and events are plain integers, such as PyOpenCL's `int_ptr`.
What is passed in is retained. What a getter gives is borrowed, while its owner is open.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from . import _glue as glue
from ._constants import ElementType
from ._engine import Engine
from ._errors import InvalidArgumentError
from ._plan import Plan
from ._record import CallShapes, Record
from ._session import Session
from ._tensor import Tensor, as_axes

__all__ = [
    "backward",
    "create_engine",
    "create_session",
    "execute",
    "get_buffer",
    "get_context",
    "get_device",
    "get_queue",
    "wrap_tensor",
]


def create_engine(context: int, device: int) -> Engine:
    """`device` is one of the context's."""
    engine = Engine.__new__(Engine)
    engine._handle = glue.rnn_opencl_engine_create(context, device)
    return engine


def get_context(engine: Engine) -> int:
    return int(glue.rnn_opencl_engine_get_context(engine._handle))


def get_device(engine: Engine) -> int:
    return int(glue.rnn_opencl_engine_get_device(engine._handle))


def create_session(plan: Plan, queue: int) -> Session:
    """`queue` runs in order, on the context and the device of the plan's engine."""
    session = Session.__new__(Session)
    session._own(glue.rnn_opencl_session_create(plan._handle, queue), plan)
    return session


def get_queue(session: Session) -> int:
    return int(glue.rnn_opencl_session_get_queue(session._handle))


def wrap_tensor(
    engine: Engine,
    buffer: int,
    shape: Sequence[int],
    type: ElementType | str = "f32",
    *,
    strides: Sequence[int] | None = None,
    offset: int = 0,
) -> Tensor:
    """A tensor around a buffer of the engine's context. Strides and offset count elements."""
    if strides is not None and len(strides) != len(shape):
        raise InvalidArgumentError(f"strides is {strides}; expected one for each axis of {shape}")
    layout = as_axes(shape), None if strides is None else as_axes(strides), len(shape)
    tensor = Tensor.__new__(Tensor)
    tensor._handle = glue.rnn_opencl_tensor_wrap(
        engine._handle, ElementType.of(type), *layout, buffer, offset
    )
    return tensor


def get_buffer(tensor: Tensor) -> tuple[int, int]:
    """The buffer, and the number of its elements before the tensor's first."""
    buffer, offset = glue.rnn_opencl_tensor_get_buffer(tensor._handle)
    return buffer, offset


def execute(
    session: Session,
    input: Tensor,
    *,
    out: Tensor,
    wait: Sequence[int] = (),
    event: bool = False,
    continued: bool = False,
    batch_first: bool | None = None,
    lengths: ArrayLike | None = None,
    attention: ArrayLike | None = None,
    last_step: bool | None = None,
    final_state: bool | None = None,
    record: bool = True,
) -> int | None:
    """As `Session.execute`, on tensors in the device's memory, but returns once the work is queued.

    The work starts after the events of `wait`. With `event`, the result is an event for its end,
    which the caller releases.
    """
    flags, _, batch, shape = session._prepare(
        input.shape, continued, batch_first, lengths, attention, last_step, final_state, record
    )
    done: int = glue.rnn_opencl_execute(
        session._handle, input._handle, out._handle, flags, np.array(wait, np.uintp), bool(event)
    )
    session._note_call(CallShapes(input.shape, shape, batch), record)
    return done or None


def backward(
    session: Session,
    output_gradient: Tensor,
    *,
    out: Tensor | None = None,
    wait: Sequence[int] = (),
    event: bool = False,
    record: Record | None = None,
    accumulate: bool = False,
) -> int | None:
    """As `Session.backward`, queued like `execute`. `out` is for the input's gradient."""
    shapes = session._shapes_of(record)
    handles = (each and each._handle for each in (record, output_gradient, out))
    flags = glue.RNN_ACCUMULATE if accumulate else 0
    done: int = glue.rnn_opencl_backward(
        session._handle, *handles, flags, np.array(wait, np.uintp), bool(event)
    )
    session._note_backward(shapes)
    return done or None
