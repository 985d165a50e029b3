"""What a cell keeps beside its weights, which a trace would take for constants."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from .._errors import UnsupportedError


def digest_of(tensor: Tensor) -> int:
    return hash(tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().tobytes())


def constants_of(cell: nn.Module) -> dict[str, int | float]:
    """Its modules' numbers, and a digest of each tensor that is not among its weights."""
    found: dict[str, int | float] = {}
    for prefix, module in cell.named_modules():
        masks = {
            name: buffer
            for name, buffer in module._buffers.items()
            if buffer is not None and not buffer.is_floating_point()
        }
        for name, value in (vars(module) | masks).items():
            if isinstance(value, int | float):
                found[f"{prefix}.{name}".lstrip(".")] = value
            elif isinstance(value, Tensor) and not value.requires_grad:
                found[f"{prefix}.{name}".lstrip(".")] = digest_of(value)
    return found


@contextmanager
def attributes_kept(cell: nn.Module) -> Iterator[None]:
    """So that what a step caches is part of every trace, and none of it stays in the cell."""
    places = [place for module in cell.modules() for place in (vars(module), module._buffers)]
    before = [dict(place) for place in places]
    try:
        yield
    finally:
        for place, old in zip(places, before, strict=True):
            place.clear()
            place.update(old)


def refuse_change(name: str) -> UnsupportedError:
    return UnsupportedError(
        f"the cell changes its {name} in each step; make that a part of its state"
    )


def check_keeps_no_state(cell: nn.Module, take_step: Callable[[], object]) -> None:
    with attributes_kept(cell):
        take_step()
        first = constants_of(cell)
        take_step()
        for name, value in constants_of(cell).items():
            if repr(first.get(name)) != repr(value):
                raise refuse_change(name)
