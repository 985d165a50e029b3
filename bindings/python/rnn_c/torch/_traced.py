"""A user's own cell, as a module for whole sequences."""

import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from threading import Lock
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad
from torch.utils import _pytree as pytree

from .._engine import Engine
from .._model import Model
from .._plan import Plan
from .._record import Record
from .._session import Session
from ._hidden_state import constants_of
from ._modules import is_traced
from ._stack import Tensors, check_tensor, fingerprint_of, new_floats
from ._step_trace import weights_of
from ._tracing import Form, graph_names, sequence_model, state_names

MOST_RUNNERS = 16


class Key(NamedTuple):
    """What a runner was made for."""

    form: Form
    names: tuple[str, ...]  # of the weights
    trained: tuple[bool, ...] | None  # for each; None without autograd
    constants: str  # its other attributes, such as whether it is in training mode
    threads: int


@dataclass(eq=False)
class Call:
    inputs: dict[str, Any]
    fingerprint: list[int]
    version: int = -1
    record: Record | None = None  # once a later call has pushed this one out of the session


class Runner:
    """A trace with its plan. Weights that are not trained are compiled in."""

    def __init__(self, model: Model, key: Key) -> None:
        self._model = model
        self._key = key
        self._names = graph_names(key.names)
        self._unused = set(self._names) - {each.name for each in model.weights}
        self._trained = key.trained or (False,) * len(key.names)
        self._states = state_names(len(key.form.state_shapes))
        self._fingerprint: list[int] = []
        self._version = 0
        self._lock = Lock()
        self._in_session: weakref.ref[Call] | None = None
        trained = {name for name, is_on in zip(self._names, self._trained, strict=True) if is_on}
        for each in model.weights:
            model.freeze(each.name, each.name not in trained)

    def forward(self, call: Call, weights: Tensors) -> list[Tensor]:
        """Gives the output, then the final states."""
        with self._lock:
            return self._forward(call, weights)

    def backward(
        self,
        call: Call,
        tensors: Tensors,
        gradients: Sequence[Tensor | None],
        wanted: Sequence[bool],
    ) -> list[Tensor | None]:
        """The tensors are the input, the states and the weights."""
        weights = tensors[1 + len(self._states) :]
        outputs = ["output", *state_names(len(self._states), "next_")]
        given = {
            name: gradient.numpy(force=True)
            for name, gradient in zip(outputs, gradients, strict=True)
            if gradient is not None
        }
        names = ["input", *self._states, *self._names]
        found = {
            name: new_floats(tensor.shape)
            for name, tensor, is_wanted in zip(names, tensors, wanted, strict=True)
            if is_wanted and given and tensor.numel() and name not in self._unused
        }
        with self._lock:
            is_in_session = self._in_session is not None and self._in_session() is call
            if call.version != self._version or not (is_in_session or call.record):
                if fingerprint_of(self._key.names, weights) != call.fingerprint:
                    raise RuntimeError("the weights were changed in place before this backward")
                self._forward(call, weights)
            if found:
                out = {name: tensor.numpy() for name, tensor in found.items()}
                self._session.run_backward(given, out=out, record=call.record)
        return [found.get(name) for name in names]

    def _forward(self, call: Call, weights: Tensors) -> list[Tensor]:
        if call.fingerprint != self._fingerprint or self._version == 0:
            self._take_weights(weights, call.fingerprint)
        earlier = None if self._in_session is None else self._in_session()
        self._in_session = None
        if earlier is not None and earlier is not call:
            earlier.record = self._session.take_record()
        results = self._session.run(call.inputs)
        call.version, call.record = self._version, None
        if self._key.trained is not None:
            self._in_session = weakref.ref(call)
        return [torch.from_numpy(result) for result in results.values()]

    def _take_weights(self, weights: Tensors, fingerprint: list[int]) -> None:
        old = self._fingerprint
        keeps_plan = bool(self._fingerprint)
        self._fingerprint, self._in_session = [], None
        self._version += 1
        for index, tensor in enumerate(weights):
            is_read = tensor.numel() and self._names[index] not in self._unused
            if is_read and (not old or old[index] != fingerprint[index]):
                self._model.set_named_weights(self._names[index], tensor.numpy(force=True))
                keeps_plan &= self._trained[index]
        if keeps_plan:
            self._plan.set_weights(self._model)
        else:
            engine, trains = Engine(), self._key.trained is not None
            threads = self._key.threads * (self._key.threads < engine.threads)
            self._plan: Plan = Plan(self._model, engine, threads=threads, training=trains)
            self._session: Session = Session(self._plan)
        self._fingerprint = fingerprint


class Scan(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, runner: Runner, call: Call, first_weight: int, *tensors: Tensor
    ) -> tuple[Tensor, ...]:
        context.runner, context.call = runner, call
        context.save_for_backward(*tensors)
        context.set_materialize_grads(False)
        return tuple(runner.forward(call, tensors[first_weight:]))

    @staticmethod
    def backward(context: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise NotImplementedError("rnn_c.torch has no second derivatives (create_graph=True)")
        tensors, wanted = context.saved_tensors, context.needs_input_grad[3:]
        return None, None, None, *context.runner.backward(context.call, tensors, gradients, wanted)


# Kept outside the modules, so that nothing which copies or pickles one meets a handle.
RUNNERS: WeakKeyDictionary[nn.Module, dict[Key, Runner]] = WeakKeyDictionary()


class TracedCell(nn.Module):
    """Get one from `trace_cell`. It shares the parameters of its `cell`."""

    def __init__(
        self, cell: nn.Module, input: Tensor, state: Any, batch_first: bool, reverse: bool
    ) -> None:
        super().__init__()
        self.cell = cell
        self.batch_first = batch_first
        self.reverse = reverse
        self._first_input = torch.zeros_like(input[:1])
        self._first_state = pytree.tree_map(lambda each: torch.zeros_like(each[:1]), state)

    @torch.compiler.disable  # type: ignore[misc]
    def forward(self, input: Tensor, state: Any = None, lengths: Any = None) -> tuple[Tensor, Any]:
        """Gives every step's output, and the last state.

        state: zeros by default.
        lengths: one for each row. Past it, a row's output is 0 and its state stands still.
        """
        if is_traced():
            raise NotImplementedError(
                "a traced cell cannot be traced again; trace a loop over its `cell`"
            )
        steps = input.transpose(0, 1) if self.batch_first else input
        if steps.dim() != self._first_input.dim() + 1 or steps.numel() == 0:
            raise ValueError(
                f"input is {list(input.shape)}; expected steps and rows, then {list(self._first_input.shape[1:])}"
            )
        structure = pytree.tree_structure(self._first_state)
        try:
            states = structure.flatten_up_to(
                self._zeros(steps.shape[1]) if state is None else state
            )
        except ValueError as error:
            raise TypeError(f"state is not laid out as the example was: {error}") from error
        if torch.is_autocast_enabled("cpu"):
            steps, *states = (
                each.float() if each.is_floating_point() else each for each in (steps, *states)
            )
        inputs = {}
        if lengths is not None:
            is_valid = validity_of(lengths, *steps.shape[:2])
            # The cell runs on the padding too, and a NaN from there would reach the gradients.
            filler = steps[0, is_valid[0].byte().argmax()].detach() if is_valid.any() else 1
            steps = steps.where(is_valid.reshape(*is_valid.shape, *[1] * (steps.dim() - 2)), filler)
            inputs["is_valid"] = is_valid.numpy()
        for name, tensor in zip(
            ["input", *state_names(len(states))], (steps, *states), strict=True
        ):
            if name != "input" or tensor.dtype is not torch.int64:
                check_tensor(name, tensor)
            inputs[name] = tensor.numpy(force=True)

        weights = weights_of(self.cell)
        tensors = [steps, *states, *weights.values()]
        differentiates = torch.is_grad_enabled() and any(each.requires_grad for each in tensors)
        # Autograd refuses a forward-mode tangent, which would otherwise be dropped unseen.
        differentiates |= forward_ad._current_level >= 0
        call = Call(inputs, fingerprint_of(weights, tensors[1 + len(states) :]))
        key = Key(
            self._form(steps[0], states, lengths is not None, differentiates),
            tuple(weights),
            tuple(each.requires_grad for each in weights.values()) if differentiates else None,
            repr(constants_of(self.cell)),
            torch.get_num_threads(),
        )
        runner = self._runner(key, structure)
        if differentiates:
            output, *finals = Scan.apply(runner, call, 1 + len(states), *tensors)  # type: ignore[no-untyped-call]
        else:
            output, *finals = runner.forward(call, tensors[1 + len(states) :])
        return output.transpose(0, 1) if self.batch_first else output, pytree.tree_unflatten(
            finals, structure
        )

    def to_model(self, rows: int = 1) -> Model:
        """A copy as an `rnn_c.Model` for so many rows: to save it, and run it without torch.

        It takes "input" as [steps, rows, ...], gives "output", and carries its states, which are
        named "state0" and so on.
        """
        states, structure = pytree.tree_flatten(self._zeros(rows))
        step = self._first_input.expand(rows, *self._first_input.shape[1:])
        model = sequence_model(self.cell, structure, self._form(step, states, False, False))
        for name in state_names(len(states)):
            model.carry(f"next_{name}", name)
        return model

    def _zeros(self, rows: int) -> Any:
        return pytree.tree_map(lambda each: each.expand(rows, *each.shape[1:]), self._first_state)

    def _form(self, step: Tensor, states: Tensors, has_lengths: bool, trains: bool) -> Form:
        shapes = tuple(tuple(each.shape) for each in states)
        return Form(
            tuple(step.shape), step.dtype is torch.int64, shapes, has_lengths, self.reverse, trains
        )

    def _runner(self, key: Key, structure: pytree.TreeSpec) -> Runner:
        runners = RUNNERS.setdefault(self, {})
        runner = runners.pop(key, None) or Runner(
            sequence_model(self.cell, structure, key.form), key
        )
        runners[key] = runner
        if len(runners) > MOST_RUNNERS:
            runners.pop(next(iter(runners)), None)
        return runner


def validity_of(lengths: Any, steps: int, rows: int) -> Tensor:
    lengths = torch.as_tensor(lengths, device="cpu")
    if (
        lengths.shape != (rows,)
        or lengths.is_floating_point()
        or ((lengths < 0) | (lengths > steps)).any()
    ):
        raise ValueError(
            f"lengths is {lengths.tolist()}; expected {rows} whole numbers from 0 to {steps}"
        )
    return torch.arange(steps, device="cpu")[:, None].lt(lengths)


def trace_cell(
    cell: nn.Module, input: Tensor, state: Any, *, batch_first: bool = False, reverse: bool = False
) -> TracedCell:
    """A module that runs the cell over whole sequences, in fused kernels, with autograd.

    `cell(input, state)` takes one step, and returns the next state, whose first tensor is then the
    output, or the pair of an output and the next state. `input` and `state` are examples, with their
    rows first; a state is a tensor, or a tuple of them. An operator that the library lacks raises
    `UnsupportedError` with its name.

    The step is traced again for each number of rows, for `train()` and `eval()`, and when a number
    or a tensor among its modules' attributes has changed. After any other change, trace it anew.
    """
    for example in pytree.tree_leaves(state):
        if not isinstance(example, Tensor):
            raise TypeError(
                f"state holds {type(example).__name__}; expected tensors, such as zeros"
            )
        check_tensor("state", example)
    for name, tensor in weights_of(cell).items():
        check_tensor(name, tensor)
    module = TracedCell(cell, input, state, batch_first, reverse)
    module.to_model(input.shape[0])
    return module
