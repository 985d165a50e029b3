"""The part of Session that runs a model through its ports, and holds the states that it carries."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _glue as glue
from ._arrays import Shape, as_floats, as_integers, wrong_shape
from ._bindings import Bindings, copy_output
from ._constants import PortSide
from ._errors import InvalidArgumentError
from ._plan import Plan
from ._port import Port, StreamOutput, as_elements, axis_or_none, dtype_of
from ._record import CallShapes, Record
from ._session_training import SessionTraining
from ._tensor import Out, Tensor, as_tensor

Inputs = Mapping[str, ArrayLike | Tensor]
Arrays = dict[str, NDArray[Any]]


def row_or_all(row: int | None) -> int:
    if row is None:
        return int(glue.RNN_ALL_ROWS)
    if row == glue.RNN_ALL_ROWS:  # in Python it would read as the last row
        raise InvalidArgumentError(f"row is {row}; expected 0 or more, or None for all")
    return row


class SessionPorts(SessionTraining):
    def _own(self, handle: object, plan: Plan) -> None:
        super()._own(handle, plan)
        self._batch_first = plan.batch_first
        self._run_records = plan.training and not plan._has_graph
        self._trains_graph = plan.training and not plan.layers
        self._weight_shapes = {each.name: each.shape for each in plan._weights}
        self._bindings = Bindings(plan.inputs, plan.outputs)
        self._carried = {port.name: port for port in plan.inputs if port.carried_with is not None}
        self._set_shapes: dict[str, Shape] = {}

    @overload
    def run(
        self,
        inputs: Inputs,
        *,
        continued: bool = False,
        lengths: ArrayLike | None = None,
        flush: bool = False,
        record: bool = True,
        out: Mapping[str, NDArray[Any]] | None = None,
    ) -> Arrays: ...
    @overload
    def run(
        self,
        inputs: Inputs,
        *,
        continued: bool = False,
        lengths: ArrayLike | None = None,
        flush: bool = False,
        record: bool = True,
        out: Mapping[str, NDArray[Any] | Tensor],
    ) -> dict[str, NDArray[Any] | Tensor]: ...
    def run(
        self,
        inputs: Inputs,
        *,
        continued: bool = False,
        lengths: ArrayLike | None = None,
        flush: bool = False,
        record: bool = True,
        out: Any = None,
    ) -> dict[str, Any]:
        """Takes every input that is not carried, and returns every such output, without the GIL.

        continued: start from the session's states, and not from zeros.
        lengths: [rows], for a model with a row axis. Past its length, a row stands still.
        flush: the stream has ended, and its late outputs follow. The steps are counted, not read.
        record: on a training plan, keep what `run_backward` needs.
        out: where to write some of the outputs. The others are new arrays.
        """
        flags = glue.RNN_CONTINUE if continued else 0
        if not record:
            flags |= glue.RNN_NO_RECORD
        if flush:
            flags |= glue.RNN_FLUSH
        if lengths is not None:
            flags |= glue.RNN_USE_LENGTHS
            lengths = as_integers("lengths", lengths)
            if lengths.ndim != 1:
                raise wrong_shape("lengths", lengths.shape, "(rows,)")
        results = self._bindings.call(
            self._handle, inputs, {} if out is None else out, flags, lengths
        )
        if self._run_records:  # as a call of execute, which it is
            shape = np.shape(inputs["input"])
            batch = shape[0 if self._batch_first else 1]
            self._note_call(CallShapes(shape, results["output"].shape, batch), record)
        elif self._trains_graph:
            shapes = {name: self._first_shape(port) for name, port in self._carried.items()}
            shapes |= {name: np.shape(value) for name, value in inputs.items()}
            output = next((result.shape for result in results.values()), ())
            self._note_call(CallShapes((), output, 1, shapes), record)
        return results

    def run_backward(
        self,
        gradients: Inputs,
        *,
        of: Iterable[str] = (),
        out: Mapping[str, Any] | None = None,
        record: Record | None = None,
        accumulate: bool = False,
    ) -> dict[str, Any]:
        """Differentiates `record`, or else the last recorded run of a graph that is no chain.

        gradients: those of some outputs, carried or not. The others count as zeros.
        of: the inputs and weights whose gradients are returned. Optimizers get all the weights'.
        out: more of those, with where to write each.
        """
        ports = self._shapes_of(record).ports
        shapes = {**self._weight_shapes, **ports}
        results = {name: np.empty(shapes.get(name, ()), np.float32) for name in of}
        results |= out or {}
        tensors = {
            (PortSide.INPUT_PORT if name in ports else PortSide.WEIGHT_PORT, name): as_tensor(each)
            for name, each in results.items()
        }
        for name, each in gradients.items():
            values = each if isinstance(each, Tensor) else as_floats(f"gradients[{name!r}]", each)
            tensors[PortSide.OUTPUT_PORT, name] = as_tensor(values, read_only=True)
        flags = glue.RNN_ACCUMULATE if accumulate else 0
        with self._bindings.alone(), ExitStack() as bound:
            for (side, name), tensor in tensors.items():
                glue.rnn_session_bind_gradient(self._handle, side, name, tensor._handle)
                bound.callback(glue.rnn_session_bind_gradient, self._handle, side, name, None)
            glue.rnn_session_run_backward(self._handle, record and record._handle, flags)
        return results

    def prepare(self, inputs: Inputs) -> Arrays:
        """Does now what the first run on such inputs would have to, and changes no state.

        Returns zeros in the shapes that the run will give, which may serve as its `out`.
        """
        return self._bindings.call(self._handle, inputs, {}, None)

    def get_stream_output(self, name: str) -> StreamOutput:
        """Where an output has its steps and rows, once the session has been prepared or has run."""
        query = partial(glue.rnn_session_query_output, self._handle, name)
        return StreamOutput(
            axis_or_none(query(glue.RNN_OUTPUT_STEP_AXIS)),
            axis_or_none(query(glue.RNN_OUTPUT_ROW_AXIS)),
            query(glue.RNN_OUTPUT_STEPS),
            query(glue.RNN_OUTPUT_EXTRA_STEPS),
        )

    def set_carried(self, input: str, value: ArrayLike | Tensor) -> None:
        """Copies a state, by its input's name. The next run must then be `continued`."""
        if not isinstance(value, Tensor):
            dtype = dtype_of(self._carried_port(input))
            value = as_tensor(as_elements("value", value, dtype), read_only=True)
        glue.rnn_session_set_carried(self._handle, input, value._handle)
        self._set_shapes[input] = value.shape

    @overload
    def get_carried(self, input: str) -> NDArray[Any]: ...
    @overload
    def get_carried(self, input: str, *, out: Out) -> Out: ...
    def get_carried(self, input: str, *, out: Any = None) -> Any:
        """A copy of a state, by its input's name."""
        if out is not None:
            tensor = as_tensor(out)
            glue.rnn_session_get_carried(self._handle, input, tensor._handle)
            return out
        # The library does not say a state's shape. It is the one with which the state starts, or
        # else the one that the last run gave it.
        port = self._carried_port(input)
        shape = self._first_shape(port)
        with suppress(InvalidArgumentError):
            return self.get_carried(input, out=np.empty(shape, dtype_of(port)))
        shape = copy_output(self._handle, port.carried_with).shape
        return self.get_carried(input, out=np.empty(shape, dtype_of(port)))

    def save_state(self, row: int | None = None) -> bytes:
        """All the states of the session, or of one row: its layers', carried ports' and stream's."""
        which = row_or_all(row)
        with self._bindings.only(self._handle, None):
            saved = bytearray(glue.rnn_session_get_saved_bytes(self._handle, which))
            glue.rnn_session_save_state(self._handle, which, saved)
        return bytes(saved)

    def restore_state(
        self,
        saved: bytes | bytearray | memoryview,
        row: int | None = None,
        *,
        inputs: Inputs | None = None,
    ) -> None:
        """Takes what any session on a plan of the same model, precision and axes has saved.

        A row goes into any row. The next call must then be `continued`.

        inputs: such as its runs will have. A row needs them to enter a stream that has not begun,
        if the model leaves other sizes open than steps and rows, or a shape follows their values.
        """
        which = row_or_all(row)
        with self._bindings.only(self._handle, inputs):
            glue.rnn_session_restore_state(self._handle, which, saved)

    def _first_shape(self, port: Port) -> Shape:
        shape = self._set_shapes.get(port.name, tuple(size or 1 for size in port.shape or ()))
        if port.row_axis is not None and port.row_axis < len(shape) and (rows := self.batch):
            return (*shape[: port.row_axis], rows, *shape[port.row_axis + 1 :])
        return shape

    def _carried_port(self, input: str) -> Port:
        if input not in self._carried:
            raise InvalidArgumentError(
                f"input is {input!r}; expected one of the carried inputs, {list(self._carried)}"
            )
        return self._carried[input]
