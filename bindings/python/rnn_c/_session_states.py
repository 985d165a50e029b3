"""The part of Session that holds states. The other parts, and _session.py, build on it."""

from concurrent.futures import Executor
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _glue as glue
from ._arrays import Floats, Shape, as_floats, as_output, wrong_shape
from ._constants import State
from ._errors import InvalidArgumentError
from ._handle import Handle, Query
from ._layer import Layer
from ._plan import Plan
from ._tensor import Out, Tensor

CELL_STATES = {State.CELL, State.FINAL_CELL_GRADIENT, State.INITIAL_CELL_GRADIENT}
VALUES = {State.HIDDEN, State.CELL}


class SessionStates(Handle):
    batch = Query(glue.RNN_SESSION_BATCH, int)  # the states' rows; 0 while that is open
    nbytes = Query(glue.RNN_SESSION_BYTES, int)
    last_threads = Query(glue.RNN_SESSION_LAST_THREADS, int)  # how many the last call ran on
    # As for the plan, which cannot tell where they depend on the inputs.
    delay = Query(glue.RNN_SESSION_DELAY, int)
    step_multiple = Query(glue.RNN_SESSION_STEP_MULTIPLE, int)

    _instead_of_pickling = "make a new Session, and use save_state and restore_state"

    def _own(self, handle: object, plan: Plan) -> None:
        """Copies what it needs of the plan, which may be closed first."""
        self._handle = handle
        self._layers = plan.layers
        self._plan_summary = plan._summary()
        self._gradient_rows: dict[State, int] = {}

    def reserve(self, max_steps: int, max_batch: int) -> None:
        """After this, the library allocates nothing in calls up to these sizes."""
        glue.rnn_session_reserve(self._handle, max_steps, max_batch)

    def take_profile(self) -> str:
        """With the plan's `profile`, a table of each kernel's time since the last table."""
        return str(glue.rnn_session_take_profile(self._handle))

    def set_thread_pool(self, pool: Executor | None, threads: int) -> None:
        """Calls on the CPU, and optimizer steps, take threads from `pool` in place of OpenMP's.

        threads: the most to use, the calling one included. None, with 0, goes back to OpenMP.

        A pool that is busy or raises costs a call nothing but threads. Its tasks release the GIL.
        """
        if pool is not None and not isinstance(pool, Executor):
            raise TypeError(f"pool is a {type(pool).__name__}; expected an Executor")
        glue.rnn_session_set_thread_pool(self._handle, pool, threads)

    def set_scratch(self, memory: bytearray | memoryview | NDArray[np.uint8] | None) -> None:
        """Calls on the CPU work in this buffer, which the session holds. None goes back to its own.

        A call that needs more is refused; see `Plan.get_scratch_bytes`. Sessions that never run at
        once may share it.
        """
        if memory is not None and memoryview(memory).itemsize != 1:  # it might hold objects
            raise TypeError("memory has wide elements; expected bytes, as in a bytearray")
        glue.rnn_session_set_scratch(self._handle, memory)

    def reset(self, batch: int = 0) -> None:
        """Returns to the model's initial state, for this many rows; 0 leaves the number open."""
        glue.rnn_session_reset(self._handle, batch)

    def reset_row(self, row: int) -> None:
        """Resets one row in every layer, for a stream that joins the batch."""
        glue.rnn_session_reset_row(self._handle, row)

    def set_state(self, layer: int, which: State | str, state: ArrayLike | Tensor) -> None:
        """Takes [directions, batch, width]. The next call must then be `continued`."""
        which = State.of(which)
        if isinstance(state, Tensor):
            glue.rnn_session_set_state_tensor(self._handle, layer, which, state._handle)
        else:
            state = as_floats("state", state)
            directions, width = self._row_shape(layer, which)
            if state.ndim != 3 or state.shape[::2] != (directions, width):
                raise wrong_shape("state", state.shape, f"({directions}, batch, {width})")
            glue.rnn_session_set_state(self._handle, layer, which, state)
        if which not in VALUES:
            self._gradient_rows[which] = state.shape[1]

    @overload
    def get_state(self, layer: int, which: State | str = "hidden") -> Floats: ...
    @overload
    def get_state(self, layer: int, which: State | str = "hidden", *, out: Out) -> Out: ...
    def get_state(
        self, layer: int, which: State | str = "hidden", *, out: Floats | Tensor | None = None
    ) -> Floats | Tensor:
        """Gives [directions, batch, width]. While the batch is open, that is one row."""
        which = State.of(which)
        if isinstance(out, Tensor):
            glue.rnn_session_get_state_tensor(self._handle, layer, which, out._handle)
        else:
            directions, width = self._row_shape(layer, which)
            rows = self._gradient_rows.get(which) or self._query(glue.RNN_SESSION_BATCH) or 1
            out = as_output(out, (directions, rows, width))
            glue.rnn_session_get_state(self._handle, layer, which, out)
        return out

    def set_row_state(self, layer: int, which: State | str, row: int, state: ArrayLike) -> None:
        """Takes [directions, width]."""
        which = State.of(which)
        state = as_floats("state", state, self._row_shape(layer, which))
        glue.rnn_session_set_row_state(self._handle, layer, which, row, state)

    def get_row_state(
        self, layer: int, which: State | str, row: int, *, out: Floats | None = None
    ) -> Floats:
        which = State.of(which)
        out = as_output(out, self._row_shape(layer, which))
        glue.rnn_session_get_row_state(self._handle, layer, which, row, out)
        return out

    def _layer(self, layer: int) -> Layer:
        if not 0 <= layer < len(self._layers):
            raise InvalidArgumentError(f"layer is {layer}; expected 0 to {len(self._layers) - 1}")
        return self._layers[layer]

    def _row_shape(self, layer: int, which: State) -> Shape:
        sizes = self._layer(layer)
        width = sizes.cell_state_size if which in CELL_STATES else sizes.hidden_state_size
        if width == 0:
            kind = sizes.cell or sizes.kind
            raise InvalidArgumentError(f"layer {layer} ({kind}) has no {which} state")
        return sizes.direction_count, width

    def _summary(self) -> str:
        return self._plan_summary

    def _query(self, key: int) -> Any:
        return glue.rnn_session_query(self._handle, key)
