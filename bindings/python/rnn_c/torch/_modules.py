"""The modules. They inherit their arguments, parameters and initialisation from torch.nn's."""

from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch.nn.utils.prune import BasePruningMethod
from torch.nn.utils.rnn import PackedSequence
from torch.nn.utils.spectral_norm import SpectralNorm
from torch.nn.utils.weight_norm import WeightNorm

from .._model import Model
from ._crossover import is_faster_in_torch
from ._packed import run_packed
from ._plans import Forward, Plans
from ._stack import Layout, Stack, Tensors, check_tensor, settings_of
from ._stand_in import StandIn

# Kept outside the modules, so that nothing which copies or pickles one meets a handle.
PLANS: WeakKeyDictionary[nn.Module, Plans] = WeakKeyDictionary()


class DropIn(StandIn):
    @torch.compiler.disable  # type: ignore[misc]
    def forward(self, input: Any, hx: Any = None) -> Any:
        is_packed = isinstance(input, PackedSequence)
        data = input.data if is_packed else input
        if is_traced() or data.numel() == 0:
            return super().forward(input, hx)
        plans, autocasts = self._plans(), torch.is_autocast_enabled("cpu")
        if not is_packed and not autocasts and self._is_short(plans.stack, data):
            return super().forward(input, hx)
        has_cell = self.mode == "LSTM"
        if hx is not None and has_cell and (isinstance(hx, Tensor) or len(hx) != 2):
            raise TypeError("hx must be the pair (h_0, c_0)")
        states: Tensors = () if hx is None else hx if has_cell else (hx,)
        weights = self._weights()
        if autocasts:
            data, states = data.float(), [state.float() for state in states]
            weights = [weight.float() for weight in weights]
        run = Forward(plans, weights, self.training, self.dropout).run

        output: Tensor | PackedSequence
        if is_packed:
            if data.dim() != 2:
                raise RuntimeError(f"input must have 2 dimensions, got {data.dim()}")
            check_arguments(plans.stack, data, states, int(input.batch_sizes[0]))
            packed, *finals = run_packed(run, data, input, states)
            output = PackedSequence(packed, *input[1:])
        elif data.dim() == 3:
            check_arguments(plans.stack, data, states, data.shape[0 if self.batch_first else 1])
            output, *finals = run(data, states, Layout(self.batch_first))
        elif data.dim() == 2:
            if any(state.dim() != 2 for state in states):
                raise RuntimeError("For unbatched 2-D input, hx should also be 2-D")
            batched = [state.unsqueeze(1) for state in states]
            check_arguments(plans.stack, data, batched, 1)
            results = run(data.unsqueeze(1), batched, Layout(batch_first=False))
            output, *finals = (result.squeeze(1) for result in results)
        else:
            raise ValueError(f"Expected input to be 2D or 3D, got {data.dim()}D instead")
        return output, tuple(finals) if has_cell else finals[0]

    def to_model(self) -> Model:
        """A copy as an `rnn_c.Model`: to save it, narrow its precision, or stream without torch.

        It has the module's layout, and gives the module's results in `eval()` mode.
        """
        # These compute a weight before each call, so it is stale after an optimizer's step.
        for hook in self._forward_pre_hooks.values():
            if isinstance(hook, BasePruningMethod | SpectralNorm | WeightNorm):
                hook(self, ())
        model = self._plans().stack.create_model(self._weights())
        model.set_call_flags(batch_first=self.batch_first)
        return model

    def _is_short(self, stack: Stack, data: Tensor) -> bool:
        """A dtype or a device that we refuse is refused at every size."""
        shape = data.shape
        if len(shape) not in (2, 3) or data.dtype is not torch.float32 or not data.is_cpu:
            return False
        steps, rows = (shape[0], 1) if len(shape) == 2 else shape[:2]
        if self.batch_first and len(shape) == 3:
            steps, rows = rows, steps
        trains = self.training or (
            torch.is_grad_enabled()
            and any(each is not None and each.requires_grad for each in (data, *self._flat_weights))
        )
        return is_faster_in_torch(stack, steps, rows, trains)

    def _plans(self) -> Plans:
        plans = PLANS.get(self)
        if plans is None or plans.stack.settings != settings_of(self):
            plans = PLANS[self] = Plans(Stack(self))
        return plans

    def _weights(self) -> Tensors:
        """Those that torch.nn would use: `_flat_weights`, which a replaced attribute renews."""
        parameters = self._parameters
        # PyTorch's own search for a replaced one would be much of a short call's time.
        for name, known in zip(self._flat_weights_names, self._flat_weight_refs, strict=False):
            if known is None or name not in parameters or parameters[name] is not known():
                self._update_flat_weights()
                break
        return list(self._flat_weights)  # type: ignore[arg-type]


def is_traced() -> bool:
    """A trace cannot see into the library, and would take its results for constants."""
    return bool(
        torch.compiler.is_compiling()
        or torch.jit.is_tracing()  # type: ignore[attr-defined,no-untyped-call]
        or torch._C._len_torch_dispatch_stack()  # make_fx, fake tensors, counters of operations
    )


def check_arguments(stack: Stack, input: Tensor, states: Tensors, batch: int) -> None:
    """Wrong sizes raise what they raise in torch.nn."""
    check_tensor("input", input)
    if (width := input.shape[-1]) != stack.input_size:
        raise RuntimeError(
            f"input.size(-1) must be equal to input_size. Expected {stack.input_size}, got {width}"
        )
    for state, (which, width) in zip(states, stack.state_widths.items(), strict=False):
        check_tensor("hx", state)
        expected = stack.layers * stack.directions, batch, width
        if state.shape != expected:
            raise RuntimeError(f"Expected {which} size {expected}, got {list(state.shape)}")


class LSTM(DropIn, nn.LSTM):
    """`torch.nn.LSTM`, run by librnn_c."""

    _original = nn.LSTM


class GRU(DropIn, nn.GRU):
    """`torch.nn.GRU`, run by librnn_c."""

    _original = nn.GRU


class RNN(DropIn, nn.RNN):
    """`torch.nn.RNN`, run by librnn_c."""

    _original = nn.RNN
