"""Weights are never stale, and never packed again without need."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import rnn_c
import torch
from rnn_c._glue import fingerprint
from support import GRADIENT_TOLERANCE, assert_close, uniform
from torch.nn.utils import parametrizations, prune
from torch_support import assert_same_gradients, create_pair, loss_of

X = torch.from_numpy(uniform(6, 4, 3))


def take_fused_step(module):
    for parameter in module.parameters():
        parameter.grad = torch.ones_like(parameter)
    torch.optim.AdamW(module.parameters(), lr=0.1, fused=True).step()


def halve_state_dict(module, **options):
    module.load_state_dict({key: x / 2 for key, x in module.state_dict().items()}, **options)


def write_one_number_through_numpy(module):
    module.weight_hh_l0.detach().numpy()[7, 2] = 3


def transpose_in_memory(module):
    module.weight_hh_l0.data = (2 * module.weight_hh_l0.data).T.contiguous().T


CHANGES = {
    "fused optimizer": take_fused_step,
    "load_state_dict": halve_state_dict,
    "load_state_dict, assigning": lambda module: halve_state_dict(module, assign=True),
    "a slice of data": lambda module: module.bias_ih_l0.data[5:10].fill_(1),
    "a NumPy view": write_one_number_through_numpy,
    "other strides": transpose_in_memory,
    "pruning": lambda module: prune.l1_unstructured(module, "weight_hh_l0", 0.5),
}


@pytest.mark.parametrize("trains", [False, True])
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_reaches_the_next_call(change, trains):
    ours, theirs = (module.train(trains) for module in create_pair())
    with torch.set_grad_enabled(trains):
        before = ours(X)[0]
        CHANGES[change](ours)
        CHANGES[change](theirs)
        after = ours(X)[0]
    assert_close(after, theirs(X.double())[0])
    assert (after - before).abs().max() > 1e-3


def test_training_follows_torch_nn():
    pair = create_pair("GRU", num_layers=2)
    for module in pair:
        optimizer = torch.optim.SGD(module.parameters(), 0.02, momentum=0.9, fused=True)
        for _ in range(5):
            optimizer.zero_grad()
            loss_of(module(X.to(module.bias_ih_l0.dtype))).backward()
            optimizer.step()
    for got, right in zip(*(module.parameters() for module in pair), strict=True):
        assert_close(got, right, GRADIENT_TOLERANCE)


def test_calls_with_different_weights_before_one_backward():
    pair = create_pair("GRU")
    for module in pair:
        x, weights = X.to(module.bias_ih_l0.dtype), module.weight_hh_l0
        outputs = [
            torch.func.functional_call(module, {"weight_hh_l0": scale * weights}, x)[0]
            for scale in (1, -2, 3, 1)
        ]
        loss_of(outputs).backward()
    assert_same_gradients(*(module.parameters() for module in pair))


def test_parametrized_weights_are_trained():
    pair = create_pair("GRU")
    for module in pair:
        x = X.to(module.bias_ih_l0.dtype)
        loss_of(parametrizations.weight_norm(module, "weight_hh_l0")(x)).backward()
    assert_same_gradients(*(module.parameters() for module in pair))


def test_backward_after_its_weights_are_gone_is_refused():
    module = create_pair()[0]
    output = module(X)[0]
    take_fused_step(module)
    module(X)
    with pytest.raises(RuntimeError, match="changed in place|inplace operation"):
        output.sum().backward()


@pytest.mark.parametrize("trains", [False, True])
def test_unchanged_weights_are_not_read_in_again(trains, monkeypatch):
    module = create_pair()[0].train(trains).requires_grad_(trains)
    right = module(X)[0]
    monkeypatch.delattr(rnn_c.Model, "set_weights")
    module.load_state_dict(module.state_dict())
    assert torch.equal(module(X)[0], right)


def test_the_fingerprint_sees_every_number_and_its_place():
    seen = set()
    for count in 1, 127, 128, 300:
        values = np.zeros(count, np.float32)
        seen.add(fingerprint(values.ctypes.data, count, 1))
        for index in range(count):
            for value in 1, -0.0, 0:
                values[index] = value
                seen.add(fingerprint(values.ctypes.data, count, 1))
    assert len(seen) == 4 + 2 * (1 + 127 + 128 + 300)


def test_the_fingerprint_of_many_blocks_is_the_same_on_any_threads():
    values = np.arange(5 * 16384, dtype=np.float32)
    swapped = np.roll(values, 16384)
    changed = values.copy()
    changed[-1] += 1
    seen = {
        fingerprint(array.ctypes.data, array.size, threads)
        for array in (values, swapped, changed)
        for threads in (1, 2, 3)
    }
    assert len(seen) == 3


FORKING = """
import ctypes, os, signal, sys

openmp = ctypes.CDLL(sys.argv[1])  # the glue then shares it
openmp.GOMP_parallel(ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: None), None, 2, 0)
if sys.argv[2] == "before":
    import _glue
if os.fork() == 0:
    signal.alarm(10)
    import _glue

    values = (ctypes.c_float * 100_000)(1, 2, 3)
    one, two = (_glue.fingerprint(ctypes.addressof(values), len(values), n) for n in (1, 2))
    os._exit(one != two)
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
"""


@pytest.mark.parametrize("loaded", ["before", "after"])
def test_the_fingerprint_waits_for_no_threads_that_a_fork_left_behind(loaded):
    folder = Path(rnn_c.__file__).parent
    command = [sys.executable, "-B", "-c", FORKING, folder / "libgomp.so.1", loaded]
    assert subprocess.run(command, cwd=folder).returncode == 0
