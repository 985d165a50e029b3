import gc

import numpy as np
import pytest
import rnn_c
import torch
from rnn_c import Tensor
from support import DEMO, create_session, uniform

X = uniform(6, 4, 3)


def test_strided_and_narrow_arrays_are_used_in_place():
    session, halves = create_session(), np.asfortranarray(X, np.float16)
    wider = np.zeros((6, 4, 10), np.float16)
    out = Tensor.wrap(wider[..., ::2])
    assert (out.shape, out.strides, out.ndim, out.size) == ((6, 4, 5), (40, 10, 2), 3, 120)
    assert session.execute(Tensor.wrap(halves), out=out) is out
    assert np.array_equal(wider[..., ::2], session.execute(halves).astype(np.float16))
    assert not wider[..., 1::2].any() and np.shares_memory(out.numpy(), wider)


def test_tensors_and_arrays_mix():
    session = create_session()
    right = session.execute(X)
    assert np.array_equal(session.execute(Tensor.wrap(X)), right)
    assert np.array_equal(session.execute(X.tolist(), out=Tensor((6, 4, 5))).numpy(), right)
    state = session.get_state(0, out=Tensor((1, 4, 5)))
    session.reset()
    session.set_state(0, "hidden", state)
    assert np.array_equal(session.get_state(0), right[-1:])
    demo, tokens = create_session(rnn_c.Model.load(DEMO)), np.array([[3], [4]], np.int32)
    assert np.array_equal(demo.execute(Tensor.wrap(tokens)), demo.execute(tokens))


def test_bf16_equals_pytorchs():
    tensor = Tensor(X.shape, "bf16")
    tensor.copy_from(X)
    assert np.array_equal(tensor.numpy(), torch.from_numpy(X).bfloat16().view(torch.uint16))
    back = np.empty_like(X)
    Tensor.wrap(tensor.numpy(), "bf16").copy_to(back)
    assert np.array_equal(back, torch.from_numpy(X).bfloat16().float())


def test_codes_need_their_quantization():
    codes = Tensor([3], rnn_c.ElementType.U8)
    with pytest.raises(rnn_c.InvalidStateError, match="no scale"):
        codes.copy_from([-1.0, 0.0, 0.5])
    codes.quantization = 100, 128
    codes.copy_from([-1.0, 0.0, 0.5])
    assert codes.numpy().tolist() == [28, 128, 178] and codes.quantization.shift == 128


@pytest.mark.parametrize("shape", [(), (2, 1, 3, 1, 2, 1, 1, 2)])
@pytest.mark.parametrize(("type", "value"), [("f32", 0.5), ("s64", 2**62 + 1), ("bool", True)])
def test_every_rank_and_the_types_of_ports(shape, type, value):
    tensor = Tensor(shape, type)
    tensor.copy_from(np.full(shape, value))
    assert (tensor.shape, Tensor.wrap(tensor.numpy()).type) == (shape, rnn_c.ElementType.of(type))
    assert np.array_equal(tensor.numpy(), np.full(shape, value))


def test_memory_outlives_whichever_side_made_it():
    count = 10_000_000  # large enough to be unmapped when freed
    with Tensor([count]) as tensor:
        view = tensor.numpy()
    wrapped = Tensor.wrap(np.ones(count, np.float32))
    del tensor
    gc.collect()
    wrapped.copy_to(view)
    assert view.all()


@pytest.mark.parametrize(
    ("array", "type", "error", "message"),
    [
        (np.zeros(2), None, TypeError, "dtype float64; expected float32, float16"),
        (np.zeros(2, ">f4"), None, TypeError, "dtype >f4"),
        (np.zeros(2, np.float16), "bf16", TypeError, "expected uint16 for bf16"),
        (X[::-1], None, ValueError, "none negative"),
        (np.broadcast_to(X[0], X.shape), None, ValueError, "read-only"),
        (np.zeros([1] * 9, np.float32), None, rnn_c.LimitExceededError, "rank"),
        ([1.0], None, TypeError, "array is a list"),
    ],
)
def test_what_cannot_be_wrapped(array, type, error, message):
    with pytest.raises(error, match=message):
        Tensor.wrap(array, type)
