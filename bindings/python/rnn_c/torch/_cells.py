"""The modules for one step. Each runs as a sequence of that one step."""

from types import SimpleNamespace
from typing import Any, cast

import torch
from torch import Tensor, nn

from ._crossover import is_step_faster_in_torch
from ._modules import PLANS, check_arguments, is_traced
from ._plans import Forward, Plans
from ._stack import Layout, Stack, Tensors, settings_of
from ._stand_in import EqualsOriginal


class DropInCell(nn.RNNCellBase, metaclass=EqualsOriginal):
    def forward(self, input: Tensor, hx: Any = None) -> Any:
        # A small step is so short that any further check would show.
        if type(input) is Tensor and is_step_faster_in_torch(self, input):
            return super().forward(input, hx)
        return self._larger_step(input, hx)

    @torch.compiler.disable  # type: ignore[misc]
    def _larger_step(self, input: Tensor, hx: Any) -> Any:
        has_cell = isinstance(self, nn.LSTMCell)
        states: Tensors = () if hx is None else hx if has_cell else (hx,)
        if is_traced() or not self._repays(input, states):
            return super().forward(input, hx)
        plans = self._plans()
        rows = input.reshape(1, -1, input.shape[-1])
        states = [state.reshape(1, -1, state.shape[-1]) for state in states]
        check_arguments(plans.stack, rows, states, rows.shape[1])
        names = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")[: 4 if self.bias else 2]
        weights = [getattr(self, name) for name in names]
        _, *finals = Forward(plans, weights, False, 0).run(rows, states, Layout(batch_first=False))
        finals = [final.reshape(*input.shape[:-1], self.hidden_size) for final in finals]
        return tuple(finals) if has_cell else finals[0]

    def _repays(self, input: Tensor, states: Tensors) -> bool:
        """What is out of the ordinary goes to torch.nn, which also has the errors for it."""
        if is_step_faster_in_torch(self, input):
            return False
        tensors = input, *states, self.weight_ih, self.weight_hh
        if torch.is_grad_enabled() and any(
            each.requires_grad for each in (*tensors, *self.parameters())
        ):
            return False
        return not torch.is_autocast_enabled("cpu") and all(
            each.dim() == 2 and each.dtype is torch.float32 and each.is_cpu for each in tensors
        )

    def _plans(self) -> Plans:
        mode = "LSTM" if isinstance(self, nn.LSTMCell) else "GRU"
        if isinstance(self, nn.RNNCell):
            mode = f"RNN_{self.nonlinearity.upper()}"
        layer = SimpleNamespace(
            mode=mode,
            input_size=self.input_size,
            hidden_size=self.hidden_size,
            proj_size=0,
            num_layers=1,
            bidirectional=False,
            bias=self.bias,
        )
        plans = PLANS.get(self)
        if plans is None or plans.stack.settings != settings_of(layer):
            plans = PLANS[self] = Plans(Stack(cast(nn.RNNBase, layer)))
        return plans


class LSTMCell(DropInCell, nn.LSTMCell):
    """`torch.nn.LSTMCell`, run by librnn_c where that is faster."""

    _original = nn.LSTMCell


class GRUCell(DropInCell, nn.GRUCell):
    """`torch.nn.GRUCell`, run by librnn_c where that is faster."""

    _original = nn.GRUCell


class RNNCell(DropInCell, nn.RNNCell):
    """`torch.nn.RNNCell`, run by librnn_c where that is faster."""

    _original = nn.RNNCell
