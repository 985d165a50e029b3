"""The modules. They inherit their arguments, parameters and initialisation from torch.nn's."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad
from torch.nn.utils.rnn import PackedSequence

from .._model import Model
from ._inference import Inference
from ._stack import Layout, Stack, Tensors, check_tensor
from ._training import Call, Recurrence, Trainer

Module = TypeVar("Module", bound=nn.Module)


class Plans:
    """What a module has compiled. It is made anew, never copied or pickled."""

    def __init__(self, stack: Stack) -> None:
        self.stack = stack
        self.inference: Inference | None = None
        self.trainer: Trainer | None = None


class DropIn(nn.RNNBase):
    @torch.compiler.disable  # type: ignore[misc]
    def forward(self, input: Any, hx: Any = None) -> Any:
        # A trace cannot see into the library, and would take its results for constants.
        if torch.compiler.is_compiling() or torch.jit.is_tracing():  # type: ignore[attr-defined,no-untyped-call]
            return super().forward(input, hx)
        is_packed = isinstance(input, PackedSequence)
        data = input.data if is_packed else input
        if data.numel() == 0:
            return super().forward(input, hx)
        has_cell = self.mode == "LSTM"
        if hx is not None and has_cell and (isinstance(hx, Tensor) or len(hx) != 2):
            raise TypeError("hx must be the pair (h_0, c_0)")
        states = () if hx is None else hx if has_cell else (hx,)

        output: Tensor | PackedSequence
        if is_packed:
            output, finals = self._run_packed(input, states)
        elif data.dim() == 3:
            output, *finals = self._run(data, states, Layout(self.batch_first))
        elif data.dim() == 2:
            if any(state.dim() != 2 for state in states):
                raise RuntimeError("For unbatched 2-D input, hx should also be 2-D")
            batched = [state.unsqueeze(1) for state in states]
            results = self._run(data.unsqueeze(1), batched, Layout(batch_first=False))
            output, *finals = (result.squeeze(1) for result in results)
        else:
            raise ValueError(f"Expected input to be 2D or 3D, got {data.dim()}D instead")
        return output, tuple(finals) if has_cell else finals[0]

    def to_model(self) -> Model:
        """A copy as an `rnn_c.Model`: to save it, narrow its precision, or stream without torch."""
        return self._plans.stack.create_model(self._weights())

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = super().__getstate__()  # type: ignore[no-untyped-call]
        state.pop("_plans", None)
        return state

    @cached_property
    def _plans(self) -> Plans:
        return Plans(Stack(self))

    def _weights(self) -> list[Tensor]:
        # Pruning and parametrizations put other attributes in a parameter's place.
        parameters: dict[str, Any] = self._parameters
        return [
            parameters[name] if name in parameters else getattr(self, name)
            for name, _, _, _ in self._plans.stack.places
        ]

    def _run_packed(
        self, input: PackedSequence, states: Tensors
    ) -> tuple[PackedSequence, list[Tensor]]:
        data, batch_sizes, sorted_rows, unsorted_rows = input
        if data.dim() != 2:
            raise RuntimeError(f"input must have 2 dimensions, got {data.dim()}")
        steps, batch = len(batch_sizes), int(batch_sizes[0])
        rows = torch.arange(batch, device="cpu")
        is_valid = rows < batch_sizes[:, None]
        lengths = is_valid.sum(0)
        step_of, row_of = is_valid.nonzero(as_tuple=True)
        # Each row is padded in its original place, so that the states need no sorting.
        if sorted_rows is not None:
            row_of, lengths = sorted_rows[row_of], lengths[unsorted_rows]
        places = step_of * batch + row_of
        # The library never reads the padding.
        padded = data.new_empty(steps * batch, data.shape[1]).index_copy_(0, places, data)
        layout = Layout(batch_first=False, lengths=lengths.numpy())
        output, *finals = self._run(padded.view(steps, batch, -1), states, layout)
        packed = output.flatten(0, 1).index_select(0, places)
        return PackedSequence(packed, batch_sizes, sorted_rows, unsorted_rows), finals

    def _run(self, input: Tensor, states: Tensors, layout: Layout) -> Sequence[Tensor]:
        plans = self._plans
        stack = plans.stack
        if torch.is_autocast_enabled("cpu"):
            input, states = input.float(), [state.float() for state in states]
        check_arguments(stack, input, states, layout)
        weights = self._weights()
        fingerprint, threads = stack.fingerprint(weights), torch.get_num_threads()
        tensors = [input, *states, *weights]
        differentiates = torch.is_grad_enabled() and any(each.requires_grad for each in tensors)
        # Autograd refuses a forward-mode tangent, which would otherwise be dropped unseen.
        differentiates |= forward_ad._current_level >= 0

        if not differentiates and not self.training:
            plan = plans.inference
            if plan is None or plan.fingerprint != fingerprint or plan.threads != threads:
                plan = plans.inference = Inference(stack, weights, fingerprint, threads)
            return plan.run(input, states, layout)

        trainer = plans.trainer
        if trainer is None or trainer.threads != threads:
            trainer = plans.trainer = Trainer(stack, weights, fingerprint, threads)
        dropout = self.dropout if self.training and stack.layers > 1 else 0
        # From PyTorch's generator, which manual_seed and checkpointing control.
        seed = int(torch.randint(2**62, (), device="cpu")) if dropout else 0
        call = Call(layout, fingerprint, dropout, seed, len(states))
        if not differentiates:
            return trainer.forward(call, tensors, record=dropout != 0)
        results: Sequence[Tensor] = Recurrence.apply(trainer, call, *tensors)  # type: ignore[no-untyped-call]
        return results


def check_arguments(stack: Stack, input: Tensor, states: Tensors, layout: Layout) -> None:
    """Wrong sizes raise what they raise in torch.nn."""
    check_tensor("input", input)
    shape = input.shape
    if shape[2] != stack.input_size:
        raise RuntimeError(
            f"input.size(-1) must be equal to input_size. Expected {stack.input_size}, "
            f"got {shape[2]}"
        )
    for state, (which, width) in zip(states, stack.state_widths.items(), strict=False):
        check_tensor("hx", state)
        expected = stack.layers * stack.directions, shape[0 if layout.batch_first else 1], width
        if state.shape != expected:
            raise RuntimeError(f"Expected {which} size {expected}, got {list(state.shape)}")


class LSTM(DropIn, nn.LSTM):
    """`torch.nn.LSTM`, run by librnn_c."""


class GRU(DropIn, nn.GRU):
    """`torch.nn.GRU`, run by librnn_c."""


class RNN(DropIn, nn.RNN):
    """`torch.nn.RNN`, run by librnn_c."""


REPLACEMENTS: dict[type[nn.Module], type[DropIn]] = {nn.LSTM: LSTM, nn.GRU: GRU, nn.RNN: RNN}


def swap_modules(model: Module) -> Module:
    """Turns each `torch.nn` LSTM, GRU and RNN in the model into ours, in place, and returns it.

    Parameters and hooks stay the same objects, so an optimizer that exists goes on working.
    Subclasses are left alone, since they may compute something else.
    """
    found = {name: each for name, each in model.named_modules() if type(each) in REPLACEMENTS}
    for name, module in found.items():
        for parameter_name, parameter in module.named_parameters(prefix=name):
            check_tensor(parameter_name, parameter)
    for module in found.values():
        module.__class__ = REPLACEMENTS[type(module)]
    return model
