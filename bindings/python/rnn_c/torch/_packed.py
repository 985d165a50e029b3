"""A PackedSequence as the padded calls that the library takes, with a bound on their padding.

Rows never depend on each other, in any layer or direction, so a batch may be cut between any two.
"""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence

from ._stack import Layout, Tensors

Run = Callable[[Tensor, Tensors, Layout], Tensors]
Integers = NDArray[np.int64]

# Every call passes over the weights again, so a batch stays whole unless it is mostly padding.
MOST_PADDED_PER_VALID = 4
FEW_POSITIONS = 1024


def group_rows(lengths: Integers) -> Iterator[slice]:
    """Cuts rows that are sorted longest first. Each group is under half as long as the last."""
    first = 0
    while first < len(lengths):
        rest = lengths[first:]
        is_dense = rest[0] * len(rest) <= max(MOST_PADDED_PER_VALID * rest.sum(), FEW_POSITIONS)
        count = len(rest) if is_dense else int(np.count_nonzero(2 * rest >= rest[0]))
        yield slice(first, first + count)
        first += count


def run_packed(run: Run, data: Tensor, packing: PackedSequence, states: Tensors) -> Tensors:
    """Gives the output's data, then the final states."""
    batch_sizes, sorted_rows = packing.batch_sizes.numpy(), packing.sorted_indices
    if len(data) != batch_sizes.sum():
        raise RuntimeError(f"input has {len(data)} steps, but batch_sizes {batch_sizes.sum()}")
    lengths = np.searchsorted(-batch_sizes, -np.arange(batch_sizes[0]))
    if sorted_rows is not None:
        states = [state.index_select(1, sorted_rows) for state in states]

    groups = list(group_rows(lengths))
    if len(groups) == 1:
        output, *finals = run_group(run, data, states, lengths)
    else:
        step_starts = batch_sizes.cumsum() - batch_sizes
        places, results = [], []
        for rows in groups:
            step_of, row_of = valid_steps(lengths[rows]).nonzero()
            places.append(torch.from_numpy(step_starts[step_of] + rows.start + row_of))
            own_data, own_states = data.index_select(0, places[-1]), [x[:, rows] for x in states]
            results.append(run_group(run, own_data, own_states, lengths[rows]))
        outputs, *parts = zip(*results, strict=True)
        output = scatter(torch.cat(outputs), torch.cat(places), len(data))
        finals = [torch.cat(part, 1) for part in parts]

    if packing.unsorted_indices is not None:
        finals = [final.index_select(1, packing.unsorted_indices) for final in finals]
    return [output, *finals]


def run_group(run: Run, data: Tensor, states: Tensors, lengths: Integers) -> Tensors:
    is_valid = valid_steps(lengths)
    places = torch.from_numpy(np.flatnonzero(is_valid))
    # The library never reads the padding, so it is left unset.
    padded = scatter(data, places, is_valid.size).view(*is_valid.shape, -1)
    output, *finals = run(padded, states, Layout(batch_first=False, lengths=lengths))
    return [output.flatten(0, 1).index_select(0, places), *finals]


def valid_steps(lengths: Integers) -> NDArray[np.bool_]:
    """[steps, rows]"""
    return np.arange(lengths[0])[:, None] < lengths


def scatter(rows: Tensor, places: Tensor, count: int) -> Tensor:
    return rows.new_empty(count, rows.shape[1]).index_copy_(0, places, rows)
