import copy

import rnn_c.torch
import torch
from support import GRADIENT_TOLERANCE, assert_close
from torch.nn.utils.rnn import PackedSequence

# These tests are small enough to be left to torch.nn, and would then compare it with itself.
rnn_c.torch._modules.is_faster_in_torch = lambda *sizes: False


def create_pair(kind="LSTM", *sizes, **options):
    """Our module, and torch.nn's in float64 with the same weights."""
    torch.manual_seed(0)
    theirs = getattr(torch.nn, kind)(*(sizes or (3, 5)), **options)
    return rnn_c.torch.swap_modules(copy.deepcopy(theirs)), theirs.double()


def flatten(results):
    output, states = results
    data = output.data if isinstance(output, PackedSequence) else output
    return [data, *(states if isinstance(states, tuple) else [states])]


def loss_of(tensors):
    """Gives every number another gradient."""
    return sum((x * torch.arange(x.numel()).reshape(x.shape).cos()).sum() for x in tensors)


def assert_same_gradients(ours, theirs):
    for got, right in zip(ours, theirs, strict=True):
        if right.grad is None:
            assert got.grad is None
        else:
            assert_close(got.grad, right.grad, GRADIENT_TOLERANCE)
