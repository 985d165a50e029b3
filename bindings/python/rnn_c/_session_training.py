"""The part of Session that needs a training plan: losses, backward calls and gradients."""

from typing import Literal, NamedTuple, overload

from numpy.typing import ArrayLike

from . import _glue as glue
from ._arrays import Floats, Shape, as_floats, as_integers, as_output, wrong_shape
from ._constants import Convention, Role, State
from ._constants import Loss as LossKind
from ._errors import InvalidStateError
from ._handle import Query
from ._plan import Plan
from ._record import CallShapes, Record
from ._session_states import SessionStates
from ._tensor import Out, Tensor, as_tensor


class Loss(NamedTuple):
    value: float
    gradient: Floats  # of the output, for Session.backward


def one_or_each(name: str, values: ArrayLike | None, output: Shape) -> Floats | None:
    if values is None:
        return None
    array = as_floats(name, values)
    if array.shape not in ((), (1,), output[-1:]):
        raise wrong_shape(name, array.shape, f"{output[-1:]}, or one number")
    return array


class SessionTraining(SessionStates):
    record_bytes = Query(glue.RNN_SESSION_RECORD_BYTES, int)  # 0 while it holds no record

    def _own(self, handle: object, plan: Plan) -> None:
        super()._own(handle, plan)
        self._is_training = plan.training
        self._parameter_count = plan.parameter_count
        self._last_call: CallShapes | None = None
        self._recorded: CallShapes | None = None
        self._differentiated: CallShapes | None = None

    def set_dropout(self, probability: float, seed: int = 0) -> None:
        """For calls that record: on the output of each recurrent layer that feeds another."""
        glue.rnn_session_set_dropout(self._handle, probability, seed)

    def mean_squared_error(
        self, output: ArrayLike, target: ArrayLike, *, out: Floats | None = None
    ) -> Loss:
        """Of the last call, within its lengths. `out`, for the gradient, may be the output."""
        shape = self._known(self._last_call, "has run no call yet").output
        arrays = as_floats("output", output, shape), as_floats("target", target, shape)
        out = as_output(out, shape)
        return Loss(glue.rnn_mean_squared_error(self._handle, *arrays, out), out)

    def loss(
        self,
        kind: LossKind | str,
        output: ArrayLike,
        target: ArrayLike,
        *,
        parameters: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        out: Floats | None = None,
    ) -> Loss:
        """Likewise, for "mse", "l1", "huber", "quantile" or "binary_cross_entropy".

        parameters: Huber's threshold (1), the quantile (0.5), or the binary label smoothing (0).
        weights: each multiplies its output's loss; in the binary cross-entropy only that of the
        positive class, as PyTorch's pos_weight does.

        Either is one number, or one for each of a step's outputs.
        """
        shape = self._known(self._last_call, "has run no call yet").output
        arrays = as_floats("output", output, shape), as_floats("target", target, shape)
        settings = (
            one_or_each("parameters", parameters, shape),
            one_or_each("weights", weights, shape),
        )
        out = as_output(out, shape)
        return Loss(glue.rnn_loss(self._handle, LossKind.of(kind), *arrays, *settings, out), out)

    def cross_entropy(
        self,
        output: ArrayLike,
        labels: ArrayLike,
        *,
        weights: ArrayLike | None = None,
        smoothing: float = 0,
        out: Floats | None = None,
    ) -> Loss:
        """Likewise. A label is the index of the right output; a negative one is left out.

        `weights`, one for each label, and the label `smoothing`, from 0 to 1, are as in PyTorch.
        """
        shape = self._known(self._last_call, "has run no call yet").output
        arrays = as_floats("output", output, shape), as_integers("labels", labels, shape[:-1])
        out = as_output(out, shape)
        if weights is None and smoothing == 0:
            return Loss(glue.rnn_cross_entropy(self._handle, *arrays, out), out)
        weights = None if weights is None else as_floats("weights", weights, shape[-1:])
        value = glue.rnn_weighted_cross_entropy(self._handle, *arrays, weights, smoothing, out)
        return Loss(value, out)

    @overload
    def backward(
        self,
        output_gradient: ArrayLike | Tensor,
        *,
        record: Record | None = None,
        accumulate: bool = False,
    ) -> None: ...
    @overload
    def backward(
        self,
        output_gradient: ArrayLike | Tensor,
        *,
        input_gradient: Literal[True],
        record: Record | None = None,
        accumulate: bool = False,
    ) -> Floats: ...
    @overload
    def backward(
        self,
        output_gradient: ArrayLike | Tensor,
        *,
        out: Out | None,
        record: Record | None = None,
        accumulate: bool = False,
    ) -> Out | None: ...
    def backward(
        self,
        output_gradient: ArrayLike | Tensor,
        *,
        input_gradient: bool = False,
        out: Floats | Tensor | None = None,
        record: Record | None = None,
        accumulate: bool = False,
    ) -> Floats | Tensor | None:
        """Differentiates `record`, or else the last recorded call.

        Returns the input's gradient, if `input_gradient` asks for it or `out` is given.
        With `accumulate`, the weights' gradients are added to and not replaced.
        """
        shapes = self._shapes_of(record)
        if not isinstance(output_gradient, Tensor):
            output_gradient = as_floats("output_gradient", output_gradient, shapes.output)
        if not isinstance(out, Tensor) and (input_gradient or out is not None):
            out = as_output(out, shapes.input)
        flags = glue.RNN_ACCUMULATE if accumulate else 0
        if isinstance(output_gradient, Tensor) or isinstance(out, Tensor):
            tensors = as_tensor(output_gradient, True), None if out is None else as_tensor(out)
            handles = (each and each._handle for each in (record, *tensors))
            glue.rnn_backward_tensors(self._handle, *handles, flags)
        elif record is None:
            glue.rnn_backward(self._handle, output_gradient, out, flags)
        else:
            glue.rnn_backward_record(self._handle, record._handle, output_gradient, out, flags)
        self._note_backward(shapes)
        return out

    def take_record(self) -> Record:
        """Moves the last recorded call out, so that later calls do not replace it."""
        shapes = self._shapes_of(None)
        return Record(glue.rnn_session_take_record(self._handle), shapes)

    @overload
    def get_gradient(
        self,
        layer: int,
        role: Role | str,
        *,
        direction_index: int = 0,
        convention: Convention | str = "pytorch",
    ) -> Floats: ...
    @overload
    def get_gradient(
        self,
        layer: int,
        role: Role | str,
        *,
        direction_index: int = 0,
        convention: Convention | str = "pytorch",
        out: Out,
    ) -> Out: ...
    def get_gradient(
        self,
        layer: int,
        role: Role | str,
        *,
        direction_index: int = 0,
        convention: Convention | str = "pytorch",
        out: Floats | Tensor | None = None,
    ) -> Floats | Tensor:
        """Of weights that are set in the model; the others are not trained."""
        place = layer, direction_index, Role.of(role), Convention.of(convention)
        if isinstance(out, Tensor):
            glue.rnn_session_get_gradient_tensor(self._handle, *place, out._handle)
        else:
            out = as_output(out, self._layer(layer).weights_shape(role, convention))
            glue.rnn_session_get_gradient(self._handle, *place, out)
        return out

    def get_attention_gradient(self, *, out: Floats | None = None) -> Floats:
        shapes = self._known(self._differentiated, "has no gradient yet; call backward first")
        out = as_output(out, shapes.input[:2])
        glue.rnn_session_get_attention_gradient(self._handle, out)
        return out

    def get_flat_gradient(self, *, out: Floats | None = None) -> Floats:
        """All the weights' gradients in PyTorch's convention: by layer, direction, then role."""
        out = as_output(out, (self._parameter_count,))
        glue.rnn_session_get_flat_gradient(self._handle, out)
        return out

    def set_flat_gradient(self, gradient: ArrayLike) -> None:
        values = as_floats("gradient", gradient, (self._parameter_count,))
        glue.rnn_session_set_flat_gradient(self._handle, values)

    def _known(self, shapes: CallShapes | None, lack: str) -> CallShapes:
        if not self._is_training:
            raise InvalidStateError("the plan is for inference; make it with training=True")
        if shapes is None:
            raise InvalidStateError(f"the session {lack}")
        return shapes

    def _shapes_of(self, record: Record | None) -> CallShapes:
        if record is None:
            return self._known(self._recorded, "holds no record: no call has made one")
        if not isinstance(record, Record):
            raise TypeError(f"record is a {type(record).__name__}; expected a Record")
        return record._shapes

    def _note_call(self, shapes: CallShapes, record: bool) -> None:
        if shapes.batch != 0:  # a call without rows does nothing
            self._last_call = shapes
            if record:
                self._recorded = shapes

    def _note_backward(self, shapes: CallShapes) -> None:
        self._differentiated = shapes
        states = State.INITIAL_HIDDEN_GRADIENT, State.INITIAL_CELL_GRADIENT
        self._gradient_rows = dict.fromkeys(states, shapes.batch)
