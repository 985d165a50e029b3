"""A torch.nn recurrent module in the library's terms: its model, and a call on a session."""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .. import _glue as glue
from .._constants import Cell, Role, State
from .._engine import Engine
from .._errors import InvalidArgumentError
from .._model import Model
from .._plan import Plan
from .._session import Session

CELLS = {"LSTM": Cell.LSTM, "GRU": Cell.LBR_GRU, "RNN_TANH": Cell.VANILLA, "RNN_RELU": Cell.VANILLA}
GATES = {"LSTM": 4, "GRU": 3, "RNN_TANH": 1, "RNN_RELU": 1}
LARGE_LAYER = 1 << 17  # in weights
Tensors = Sequence[Tensor]

# torch.nn reads these at each call, so a program may change them between calls.
SETTINGS = "mode", "input_size", "hidden_size", "proj_size", "num_layers", "bidirectional", "bias"
settings_of = attrgetter(*SETTINGS)


class Place(NamedTuple):
    """Where one parameter goes in the model."""

    name: str
    layer: int
    direction_index: int
    role: Role


class Layout(NamedTuple):
    """How a call's input is to be read."""

    batch_first: bool
    lengths: NDArray[np.int64] | None = None


def check_tensor(name: str, tensor: Tensor) -> None:
    if tensor.dtype is not torch.float32 or not tensor.is_cpu:
        raise TypeError(
            f"{name} is {tensor.dtype} on {tensor.device}; rnn_c.torch takes torch.float32 on cpu"
        )


def new_floats(shape: Sequence[int]) -> Tensor:
    """Whatever the default dtype and device."""
    return torch.empty(shape, dtype=torch.float32, device="cpu")


def fingerprint_of(names: Iterable[str], weights: Tensors) -> list[int]:
    """Reads every weight, since no counter of PyTorch's sees all the ways to change one."""
    hashes, threads = [], torch.get_num_threads()
    for name, tensor in zip(names, weights, strict=True):
        check_tensor(name, tensor)
        dense = tensor.contiguous()
        address, count = dense.data_ptr(), dense.numel()
        if address == 0:  # a sharded parameter, or a tensor subclass that only wraps others
            raise TypeError(f"{name} has no memory of its own")
        hashes.append(glue.fingerprint(address, count, threads))
    return hashes


class Stack:
    """The sizes of a module, without its weights."""

    def __init__(self, module: torch.nn.RNNBase) -> None:
        self.settings = settings_of(module)
        self.mode = module.mode
        self.input_size = module.input_size
        self.hidden_size = module.hidden_size
        self.projection_size = module.proj_size
        self.layers = module.num_layers
        self.directions = 2 if module.bidirectional else 1
        self.state_widths = {State.HIDDEN: self.projection_size or self.hidden_size}
        if self.mode == "LSTM":
            self.state_widths[State.CELL] = self.hidden_size
        self.output_size = self.directions * self.state_widths[State.HIDDEN]
        widest_input = max(self.input_size, self.output_size * (self.layers > 1))
        depth = widest_input + self.state_widths[State.HIDDEN]
        self.layer_weights = GATES[self.mode] * self.hidden_size * depth  # the largest layer's

        roles = {"weight_ih": Role.INPUT_WEIGHTS, "weight_hh": Role.HIDDEN_WEIGHTS}
        if module.bias:
            roles |= {"bias_ih": Role.INPUT_BIAS, "bias_hh": Role.HIDDEN_BIAS}
        if self.projection_size:
            roles |= {"weight_hr": Role.PROJECTION_WEIGHTS}
        self.places = [
            Place(f"{prefix}_l{layer}{'_reverse' * side}", layer, side, role)
            for layer in range(self.layers)
            for side in range(self.directions)
            for prefix, role in roles.items()
        ]

    def fingerprint(self, weights: Tensors) -> list[int]:
        self._check_count(weights)
        return fingerprint_of((place.name for place in self.places), weights)

    def create_model(self, weights: Tensors) -> Model:
        model = Model(self.input_size)
        direction = "bidirectional_concat" if self.directions == 2 else "forward"
        for _ in range(self.layers):
            layer = model.add_recurrent(
                CELLS[self.mode], self.hidden_size, direction, projection_size=self.projection_size
            )
            if self.mode == "RNN_RELU":
                model.set_layer_option(layer, "output_activation", "relu")
        self.set_weights(model, weights)
        return model

    def set_weights(self, model: Model, weights: Tensors) -> None:
        self._check_count(weights)
        for (name, layer, side, role), tensor in zip(self.places, weights, strict=True):
            check_tensor(name, tensor)
            try:
                model.set_weights(layer, role, tensor.numpy(force=True), direction_index=side)
            except InvalidArgumentError as error:
                raise self._misfit(f"{name} does not fit: {error}") from None

    def _check_count(self, weights: Tensors) -> None:
        if len(weights) != len(self.places):
            raise self._misfit(f"_flat_weights has {len(weights)} tensors, not {len(self.places)}")

    def _misfit(self, problem: str) -> RuntimeError:
        settings = ", ".join(map("{}={}".format, SETTINGS, self.settings))
        return RuntimeError(f"in a module with {settings}, {problem}")

    def create_plan(self, model: Model, threads: int, training: bool) -> Plan:
        # Unless a count is named, the library leaves threads asleep between calls that are far
        # apart. The fingerprint of large weights has woken them anyway.
        engine = Engine()
        names_count = threads < engine.threads or self.layer_weights >= LARGE_LAYER
        return Plan(model, engine, threads=threads * names_count, training=training)

    # These two skip Session's checks of shapes, which would be much of a short call's time.
    def write_state(self, session: Session, which: State, state: Tensor) -> None:
        values, sides = np.ascontiguousarray(state.numpy(force=True)), self.directions
        for layer in range(self.layers):
            part = values[layer * sides : (layer + 1) * sides]
            glue.rnn_session_set_state(session._handle, layer, which, part)

    def read_state(self, session: Session, which: State, batch: int, width: int) -> Tensor:
        sides = self.directions
        values = np.empty((self.layers * sides, batch, width), np.float32)
        for layer in range(self.layers):
            part = values[layer * sides : (layer + 1) * sides]
            glue.rnn_session_get_state(session._handle, layer, which, part)
        return torch.from_numpy(values)

    def run(
        self, session: Session, input: Tensor, states: Tensors, layout: Layout, record: bool
    ) -> list[Tensor]:
        """Gives the output, then the final states. No `states` stands for zeros."""
        shape = input.shape
        batch = shape[0 if layout.batch_first else 1]
        output = new_floats((shape[0], shape[1], self.output_size))
        if states:
            session.reset(batch)
            for which, state in zip(self.state_widths, states, strict=True):
                self.write_state(session, which, state)
        try:
            session.execute(
                input.numpy(force=True),
                out=output.numpy(),
                continued=bool(states),
                batch_first=layout.batch_first,
                lengths=layout.lengths,
                record=record,
            )
        except BaseException:
            session.reset()  # or the states that were set would bar the next call
            raise
        widths = self.state_widths.items()
        return [output, *[self.read_state(session, which, batch, size) for which, size in widths]]
