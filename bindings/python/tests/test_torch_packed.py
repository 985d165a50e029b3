"""Packed sequences whose rows differ much in length."""

import numpy as np
import pytest
import rnn_c
import torch
from rnn_c.torch._packed import group_rows
from support import assert_close, uniform
from torch.nn.utils.rnn import pack_sequence
from torch_support import assert_same_gradients, create_pair, flatten, loss_of

SKEWED = [2, 60, 1, 9, 31, *[3] * 40, 8]


@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize("has_state", [False, True])
@pytest.mark.parametrize("kind", ["LSTM", "GRU"])
def test_groups_give_torch_nns_results_and_gradients(kind, has_state, is_sorted):
    assert len(list(group_rows(np.sort(SKEWED)[::-1]))) > 1
    ours, theirs = create_pair(kind, num_layers=2, bidirectional=True)
    lengths = sorted(SKEWED, reverse=True) if is_sorted else SKEWED
    x = torch.from_numpy(uniform(sum(lengths), 3))
    states = list(torch.randn((1 + (kind == "LSTM")) * has_state, 4, len(lengths), 5))

    def run(module, dtype):
        input, *hx = leaves = [each.to(dtype, copy=True).requires_grad_() for each in (x, *states)]
        packed = pack_sequence(input.split(lengths), enforce_sorted=is_sorted)
        results = module(packed, None if not hx else tuple(hx) if kind == "LSTM" else hx[0])
        return flatten(results), [*leaves, *module.parameters()]

    (got, our_leaves), (right, their_leaves) = run(ours, torch.float32), run(theirs, torch.float64)
    with torch.no_grad():
        inferred = run(ours.eval(), torch.float32)[0]
    for result, expected in zip(got + inferred, right * 2, strict=True):
        assert_close(result, expected)
    loss_of(got).backward()
    loss_of(right).backward()
    assert_same_gradients(our_leaves, their_leaves)


@pytest.mark.parametrize("trains", [False, True])
def test_memory_follows_the_valid_steps(trains, monkeypatch):
    module = create_pair(num_layers=2, bidirectional=True)[0].train(trains).requires_grad_(trains)
    execute, sizes = rnn_c.Session.execute, []

    def measure(session, input, **options):
        output = execute(session, input, **options)
        sizes.append(input.nbytes + output.nbytes + session.nbytes)
        return output

    def bytes_for(lengths):
        sizes.clear()
        module(pack_sequence([torch.zeros(length, 3) for length in lengths]))
        return sum(sizes)

    monkeypatch.setattr(rnn_c.Session, "execute", measure)
    even = bytes_for([40] * 256)
    assert 0 < bytes_for([5000] + [20] * 255) < 4 * even


def test_padding_and_the_number_of_calls_are_bounded():
    random = np.random.default_rng(0)
    for _ in range(200):
        lengths = np.sort(1 + (20 * random.pareto(0.8, random.integers(1, 300))).astype(int))[::-1]
        groups = [lengths[rows] for rows in group_rows(lengths)]
        assert np.array_equal(np.concatenate(groups), lengths)
        assert sum(group[0] * len(group) for group in groups) <= 4 * lengths.sum() + 1024
        assert sum(group[0] for group in groups) <= 2 * lengths[0]
    assert len(list(group_rows(np.arange(200, 0, -1)))) == 1
