"""Records the operators of one step of a user's cell, and refuses a cell that does more."""

from collections.abc import Callable
from itertools import compress
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch._decomp import core_aten_decompositions
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils import _pytree as pytree

from .._errors import UnsupportedError
from ._hidden_state import attributes_kept, check_keeps_no_state, refuse_change
from ._operators import RULES
from ._stack import Tensors

Step = Callable[..., list[Tensor]]


def weights_of(cell: nn.Module) -> dict[str, Tensor]:
    """A tensor that several modules share comes once."""
    return dict(cell.named_parameters()) | {
        name: buffer for name, buffer in cell.named_buffers() if buffer.is_floating_point()
    }


def trace_step(
    cell: nn.Module, structure: pytree.TreeSpec, examples: Tensors, trains: bool
) -> fx.GraphModule:
    """It takes the input, the states and the weights, and gives the output and the next states."""
    names = list(weights_of(cell))
    first_weight = 1 + structure.num_leaves

    def call(*tensors: Tensor) -> Any:
        # These are copies, which the cell may change in place.
        input, *states = (each.clone() for each in tensors[:first_weight])
        weights = dict(zip(names, tensors[first_weight:], strict=True))
        arguments = input, pytree.tree_unflatten(states, structure)
        versions = [each._version for each in weights.values()]
        result = torch.func.functional_call(cell, weights, arguments)
        for name, tensor, version in zip(names, tensors[first_weight:], versions, strict=True):
            if weights[name] is not tensor or tensor._version != version:
                raise refuse_change(name)
        return result

    def step(*tensors: Tensor) -> list[Tensor]:
        with attributes_kept(cell):
            result = call(*tensors)
        if pytree.tree_structure(result) == structure:
            result = pytree.tree_leaves(result)[0], result
        is_pair = isinstance(result, tuple | list) and len(result) == 2
        if (
            not is_pair
            or not isinstance(result[0], Tensor)
            or pytree.tree_structure(result[1]) != structure
        ):
            raise TypeError(
                "the cell must return its next state, laid out as the one that it takes, or else "
                "the pair of one output and that state"
            )
        return [result[0], *pytree.tree_leaves(result[1])]

    decompositions = {
        operator: parts
        for operator, parts in core_aten_decompositions().items()  # type: ignore[no-untyped-call]
        if getattr(operator, "_opname", None) not in RULES
    }
    # Taking a layer apart may change a tensor in place, so that comes first.
    with (
        torch.inference_mode(False),
        torch.no_grad(),
        torch.autocast("cpu", enabled=False),
        torch.random.fork_rng([]),
    ):
        check_keeps_no_state(cell, lambda: call(*with_random_data(examples, first_weight)))
        whole = make_fx(step, decompositions)(*(each.clone() for each in examples))
        functional = make_fx(torch.func.functionalize(whole))(*(each.clone() for each in examples))
        traced: fx.GraphModule = make_fx(functional, decompositions)(
            *(each.clone() for each in examples)
        )
    if trains:
        may_train = [True] * first_weight + [
            isinstance(each, nn.Parameter) for each in weights_of(cell).values()
        ]
        check_gradients(step, whole, examples, first_weight, may_train)
    return traced


def with_random_data(
    examples: Tensors, first_weight: int, random: torch.Generator | None = None
) -> list[Tensor]:
    return [
        torch.randn(each.shape, generator=random, dtype=each.dtype)
        if index < first_weight and each.is_floating_point()
        else each.clone()
        for index, each in enumerate(examples)
    ]


def check_gradients(
    step: Step, traced: Step, examples: Tensors, first_weight: int, may_train: list[bool]
) -> None:
    """A trace has only the operators, and would lose a gradient that the cell defines itself."""

    def gradients_of(function: Step) -> list[Tensor]:
        random = torch.Generator().manual_seed(0)
        tensors = with_random_data(examples, first_weight, random)
        leaves = [
            each.requires_grad_()
            for each in compress(tensors, may_train)
            if each.is_floating_point()
        ]
        loss = torch.stack([each.sum() for each in leaves]).sum() * 0
        for result in function(*(each.clone() for each in tensors)):
            loss = loss + (result * torch.randn(result.shape, generator=random)).sum()
        # The large one finds a gradient that is clipped.
        return [
            *torch.autograd.grad(loss, leaves, retain_graph=True),
            *torch.autograd.grad(1e6 * loss, leaves),
        ]

    with torch.enable_grad(), torch.autocast("cpu", enabled=False):
        for own, found in zip(gradients_of(step), gradients_of(traced), strict=True):
            largest = own.abs().nan_to_num().max().clamp(min=1)
            if (own - found).abs().nan_to_num().max() > 1e-3 * largest:
                raise UnsupportedError(
                    "the cell's gradient is not that of its operators, as with an autograd.Function, "
                    "a hook or no_grad within it; write it with detach()"
                )
