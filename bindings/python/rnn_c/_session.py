from typing import Any, overload

from numpy import ndarray
from numpy.typing import ArrayLike

from . import _glue as glue
from ._arrays import FLOAT32, Floats, Shape, as_floats, as_integers, as_output, wrong_shape
from ._errors import InvalidArgumentError, UnsupportedError
from ._plan import Plan
from ._port import dtype_of
from ._record import CallShapes
from ._session_generating import SessionGenerating
from ._tensor import Out, Tensor, as_tensor


class Session(SessionGenerating):
    """The states of a batch of sequences on one plan, and its gradients. One thread at a time."""

    def __init__(self, plan: Plan) -> None:
        if not isinstance(plan, Plan):
            raise TypeError(f"plan is a {type(plan).__name__}; expected a Plan")
        self._own(glue.rnn_session_create(plan._handle), plan)

    def _own(self, handle: object, plan: Plan) -> None:
        super()._own(handle, plan)
        self._takes_tokens = plan.vocabulary_size != 0
        # Of a graph that execute takes: it gives the first number of steps for each of the second.
        self._rate: tuple[int, int] | None = None
        if not plan.layers and plan.input_size != 0:
            self._rate = plan.output_steps, plan.step_multiple
            port = next(port for port in plan.inputs if port.carried_with is None)
            self._takes_tokens = dtype_of(port).kind != "f"
        self._uses_attention = plan.uses_attention
        is_one_token = self._takes_tokens and plan.input_size == 1
        self._step_shape: Shape = () if is_one_token else (plan.input_size,)
        self._output_size = plan.output_size
        self._steps_choice = plan.last_step, plan.final_state
        # The shapes and options of the last plain call, and the steps, batch and flags they gave.
        self._repeatable: tuple[object, int, int, int] = None, 0, 0, 0

    @overload
    def execute(
        self,
        input: ArrayLike | Tensor,
        *,
        continued: bool = False,
        batch_first: bool | None = None,
        lengths: ArrayLike | None = None,
        attention: ArrayLike | None = None,
        last_step: bool | None = None,
        final_state: bool | None = None,
        record: bool = True,
        flush: bool = False,
    ) -> Floats: ...
    @overload
    def execute(
        self,
        input: ArrayLike | Tensor,
        *,
        out: Out,
        continued: bool = False,
        batch_first: bool | None = None,
        lengths: ArrayLike | None = None,
        attention: ArrayLike | None = None,
        last_step: bool | None = None,
        final_state: bool | None = None,
        record: bool = True,
        flush: bool = False,
    ) -> Out: ...
    def execute(
        self,
        input: Any,
        *,
        out: Any = None,
        continued: bool = False,
        batch_first: bool | None = None,
        lengths: ArrayLike | None = None,
        attention: ArrayLike | None = None,
        last_step: bool | None = None,
        final_state: bool | None = None,
        record: bool = True,
        flush: bool = False,
    ) -> Any:
        """Runs [steps, batch, input_size], or token ids [steps, batch], without the GIL.

        Returns [steps, batch, output_size]: `out`, which may be the input, or else a new array. A
        graph with a step axis gives `Plan.output_steps` steps for each `Plan.step_multiple`, or with
        0 of them [batch, output_size].

        continued: start from the session's states, and not from the model's initial ones.
        batch_first: every array has the batch before the steps.
        lengths: [batch]. Past its length, a row's output is 0 and its state stands still.
        attention: [steps, batch], for the attention cells.
        last_step: return only [batch, output_size], from each row's last valid step.
        final_state: likewise, but from the last recurrent layer's final states, as Keras does.
        record: False runs a training plan as for inference.
        flush: the stream has ended, and its late outputs follow. The steps are counted, not read.

        Left out, batch_first is the model's own. So are last_step and final_state, unless either
        is given: last_step=False returns every step.
        """
        form = None
        if type(input) is ndarray is type(out) and lengths is None is attention and not flush:
            form = input.shape, out.shape, continued, batch_first, last_step, final_state
            known, steps, batch, flags = self._repeatable
            # A stream's frames need no new check of their shapes.
            if form == known and input.dtype is FLOAT32 is out.dtype:
                try:
                    glue.rnn_execute(self._handle, steps, batch, input, out, flags)
                    return out
                except ValueError:
                    pass  # another order, say, which is converted or refused below

        has_tensors = isinstance(input, Tensor)
        if not has_tensors:
            input = (as_integers if self._takes_tokens else as_floats)("input", input)
        flags, steps, batch, shape = self._prepare(
            input.shape,
            continued,
            batch_first,
            lengths,
            attention,
            last_step,
            final_state,
            record,
            flush,
        )
        if isinstance(out, Tensor):
            has_tensors = True
        else:
            out = as_output(out, shape)

        if has_tensors:
            source, target = as_tensor(input, read_only=True), as_tensor(out)
            glue.rnn_execute_tensors(self._handle, source._handle, target._handle, flags)
        elif self._takes_tokens:
            glue.rnn_execute_tokens(self._handle, steps, batch, input, out, flags)
        else:
            glue.rnn_execute(self._handle, steps, batch, input, out, flags)
            if not self._is_training:
                self._repeatable = form, steps, batch, flags
        if self._is_training:
            self._note_call(CallShapes(input.shape, shape, batch), record)
        return out

    def _prepare(
        self,
        shape: Shape,
        continued: bool,
        batch_first: bool | None,
        lengths: ArrayLike | None,
        attention: ArrayLike | None,
        last_step: bool | None,
        final_state: bool | None,
        record: bool,
        flush: bool = False,
    ) -> tuple[int, int, int, Shape]:
        """Hands over lengths and attention. Gives the flags, steps, batch and output's shape."""
        if batch_first is None:
            batch_first = self._batch_first
        if last_step is None and final_state is None:
            last_step, final_state = self._steps_choice
        if len(shape) < 2 or shape[2:] != self._step_shape:
            if not self._layers and self._rate is None:
                raise UnsupportedError(
                    "the model is no chain of layers, nor a stream with one input and one output; use run, with its ports"
                )
            axes = ["batch, steps" if batch_first else "steps, batch", *map(str, self._step_shape)]
            raise wrong_shape("input", shape, f"({', '.join(axes)})")
        steps, batch = shape[0], shape[1]
        output: Shape = (steps, batch, self._output_size)
        flags = glue.RNN_CONTINUE if continued else 0
        if batch_first:
            flags |= glue.RNN_BATCH_FIRST
            steps, batch = batch, steps
        if last_step or final_state:
            flags |= glue.RNN_LAST_STEP if last_step else 0
            flags |= glue.RNN_FINAL_STATE if final_state else 0
            output = (batch, self._output_size)
        if self._rate is not None:  # a graph has its own choice of steps
            given, taken = self._rate
            count = steps // taken * given
            leading = (batch, count) if batch_first else (count, batch)
            output = (*leading, self._output_size) if given != 0 else (batch, self._output_size)
        if flush:
            flags |= glue.RNN_FLUSH
        if not record:
            flags |= glue.RNN_NO_RECORD
        if lengths is not None:
            flags |= glue.RNN_USE_LENGTHS
            glue.rnn_session_set_lengths(self._handle, as_integers("lengths", lengths, (batch,)))
        if attention is not None:
            values = as_floats("attention", attention, shape[:2])
            glue.rnn_session_set_attention(self._handle, values)
        elif self._uses_attention:
            raise InvalidArgumentError("attention is missing, and the plan has an AUGRU layer")
        return flags, steps, batch, output
