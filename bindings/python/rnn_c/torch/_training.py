"""Calls that autograd can differentiate, on one training plan whose weights change in place."""

import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from threading import Lock
from typing import Any

import torch
from torch import Tensor

from .._constants import State
from .._record import Record
from .._session import Session
from ._stack import Layout, Stack, Tensors, new_floats

FINAL_GRADIENTS = State.FINAL_HIDDEN_GRADIENT, State.FINAL_CELL_GRADIENT
INITIAL_GRADIENTS = State.INITIAL_HIDDEN_GRADIENT, State.INITIAL_CELL_GRADIENT


@dataclass(eq=False)
class Call:
    """With its tensors, all that is needed to run a call again and get the same bits."""

    layout: Layout
    fingerprint: list[int]
    dropout: float
    seed: int
    state_count: int
    # Set once a later call has pushed this one out of the session, for that version of the weights.
    record: Record | None = None
    version: int = -1


class Trainer:
    """A call's tensors are its input, then its initial states, if any, then the weights."""

    def __init__(self, stack: Stack, weights: Tensors, fingerprint: list[int], threads: int):
        self.threads = threads
        self._stack = stack
        self._model = stack.create_model(weights)
        self._plan = stack.create_plan(self._model, threads, training=True)
        self._session = Session(self._plan)
        self._fingerprint = fingerprint
        self._version = 0
        self._lock = Lock()
        # The call whose record is in the session. Left there, its memory serves the next call.
        self._in_session: weakref.ref[Call] | None = None

    def forward(self, call: Call, tensors: Tensors, record: bool = True) -> list[Tensor]:
        with self._lock:
            return self._forward(call, tensors, record)

    def backward(
        self,
        call: Call,
        tensors: Tensors,
        result_gradients: Sequence[Tensor | None],
        wanted: Sequence[bool],
    ) -> list[Tensor | None]:
        """Gives the gradients of the tensors that are wanted."""
        with self._lock:
            if not self._has_record_of(call):
                if self._stack.fingerprint(tensors[1 + call.state_count :]) != call.fingerprint:
                    raise RuntimeError("the weights were changed in place before this backward")
                self._forward(call, tensors, record=True)
            gradients = self._backward(call, tensors, result_gradients, wanted)
            # A graph often outlives its backward. The rare second one runs forward again.
            if call.record is None:
                self._in_session = None
            call.record = None
            return gradients

    def _has_record_of(self, call: Call) -> bool:
        is_in_session = self._in_session is not None and self._in_session() is call
        return call.version == self._version and (is_in_session or call.record is not None)

    def _forward(self, call: Call, tensors: Tensors, record: bool) -> list[Tensor]:
        first_weight = 1 + call.state_count
        if call.fingerprint != self._fingerprint:
            self._fingerprint, self._in_session = [], None
            self._version += 1
            self._stack.set_weights(self._model, tensors[first_weight:])
            self._plan.set_weights(self._model)
            self._fingerprint = call.fingerprint
        if record:
            earlier = None if self._in_session is None else self._in_session()
            self._in_session = None
            if earlier is not None:
                earlier.record = self._session.take_record()
            self._session.set_dropout(call.dropout, call.seed)
        states = tensors[1:first_weight]
        results = self._stack.run(self._session, tensors[0], states, call.layout, record)
        if record:
            call.record, call.version = None, self._version
            self._in_session = weakref.ref(call)
        return results

    def _backward(
        self,
        call: Call,
        tensors: Tensors,
        result_gradients: Sequence[Tensor | None],
        wanted: Sequence[bool],
    ) -> list[Tensor | None]:
        stack, session, first_weight = self._stack, self._session, 1 + call.state_count
        output_gradient, *final_gradients = result_gradients
        if output_gradient is None:
            output_gradient = new_floats((*tensors[0].shape[:2], stack.output_size)).zero_()
        session.reset()  # forgets the final gradients of a backward that was interrupted
        for which, gradient in zip(FINAL_GRADIENTS, final_gradients, strict=False):
            if gradient is not None:
                stack.write_state(session, which, gradient)

        input_gradient = new_floats(tensors[0].shape) if wanted[0] else None
        session.backward(
            output_gradient.numpy(force=True),
            out=None if input_gradient is None else input_gradient.numpy(),
            record=call.record,
        )
        gradients: list[Tensor | None] = [input_gradient] + [None] * (len(tensors) - 1)
        for index, which in enumerate(INITIAL_GRADIENTS[: call.state_count], 1):
            if wanted[index]:
                gradients[index] = stack.read_state(session, which, *tensors[index].shape[1:])
        for index, (_, layer, side, role) in enumerate(stack.places, first_weight):
            if wanted[index]:
                gradients[index] = gradient = new_floats(tensors[index].shape)
                session.get_gradient(layer, role, direction_index=side, out=gradient.numpy())
        return gradients


class Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, trainer: Trainer, call: Call, *tensors: Tensor) -> tuple[Tensor, ...]:
        context.trainer, context.call = trainer, call
        context.save_for_backward(*tensors)
        context.set_materialize_grads(False)
        return tuple(trainer.forward(call, tensors))

    @staticmethod
    def backward(context: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        # Passing this by would make a gradient penalty train nothing, unseen.
        if torch.is_grad_enabled():
            raise NotImplementedError("rnn_c.torch has no second derivatives (create_graph=True)")
        tensors, wanted = context.saved_tensors, context.needs_input_grad[2:]
        return None, None, *context.trainer.backward(context.call, tensors, gradients, wanted)
