"""The calls that are left to torch.nn, since they are too short to repay our work on the weights.

torch.nn multiplies by the weights where they lie. We read them once more to see if they have
changed, and after each optimizer's step copy and pack them. The bounds are measured, by
`bench/run drop-in`, and follow from sizes alone, so that a call always gives the same bits.
"""

from torch import Tensor, nn

from ._stack import LARGE_LAYER, Stack


def is_faster_in_torch(stack: Stack, steps: int, rows: int, trains: bool) -> bool:
    positions, is_large = steps * rows, stack.layer_weights >= LARGE_LAYER
    # PyTorch has one kernel for all the steps of this cell, which packs the weights as we do.
    if stack.mode == "LSTM" and not stack.projection_size:
        return trains and (steps < 4 or positions < (256 if is_large else 64))
    if trains:
        return steps < (16 if is_large else 8)
    return stack.layer_weights >= 4 * LARGE_LAYER * positions**3


def is_step_faster_in_torch(cell: nn.RNNCellBase, input: Tensor) -> bool:
    """Without a gradient, as `bench/run cells` measures. With one it always is."""
    if len(shape := input.shape) != 2 or shape[0] < 8:
        return True
    return shape[0] * (cell.weight_ih.numel() + cell.weight_hh.numel()) < 3 << 20
