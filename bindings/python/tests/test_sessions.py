import tracemalloc

import numpy as np
import pytest
import rnn_c
from support import DEMO, assert_close, create_model, create_session, reference_of, uniform, wide

X = uniform(6, 4, 3)


def test_output_and_states_equal_pytorch():
    model = create_model(direction="bidirectional_concat")
    session, hidden, cell = create_session(model), uniform(2, 4, 5), uniform(2, 4, 5, seed=1)
    session.set_state(0, "hidden", hidden)
    session.set_state(0, "cell", cell)
    with pytest.raises(rnn_c.InvalidStateError, match="a state was set"):
        session.execute(X)
    right, (right_hidden, right_cell) = reference_of(model)(wide(X), (wide(hidden), wide(cell)))
    assert_close(session.execute(X, continued=True), right)
    assert_close(session.get_state(0), right_hidden)
    assert_close(session.get_state(0, "cell"), right_cell)
    assert (session.batch, session.last_threads) == (4, 1) and session.nbytes > 0


@pytest.mark.parametrize("batch_first", [False, True])
def test_lengths_and_single_step_results(batch_first):
    session = create_session(create_model(direction="bidirectional_concat"))
    lengths = [3, 6, 0, 1]
    order = (1, 0, 2) if batch_first else (0, 1, 2)
    call = {"input": X.transpose(order), "lengths": lengths, "batch_first": batch_first}
    output = session.execute(**call).transpose(order)
    last, final = session.execute(**call, last_step=True), session.execute(**call, final_state=True)
    for row, length in enumerate(lengths):
        alone = session.execute(X[:length, row : row + 1])[:, 0]
        assert np.array_equal(output[:length, row], alone) and not output[length:, row].any()
        if length:
            assert np.array_equal(last[row], alone[-1])
            assert np.array_equal(final[row], [*alone[-1, :5], *alone[0, 5:]])


def test_streams_join_and_move_between_rows():
    session = create_session()
    whole = session.execute(X)
    session.reserve(3, 4)
    session.reset(4)
    session.execute(X[:3], continued=True)
    for which in "hidden", "cell":
        session.set_row_state(0, which, 1, session.get_row_state(0, which, 0))
    session.reset_row(0)
    rest = session.execute(np.stack([X[:3, 2], X[3:, 0], X[3:, 2], X[3:, 3]], 1), continued=True)
    assert np.array_equal(rest, np.stack([whole[:3, 2], *whole[3:, [0, 2, 3]].swapaxes(0, 1)], 1))


def test_attention_belongs_to_one_call():
    session = create_session(create_model("augru"))
    plain = create_session(create_model("gru")).execute(X)
    assert_close(session.execute(X, attention=np.zeros((6, 4))), plain)
    assert np.abs(session.execute(X, attention=np.ones((6, 4))) - plain).max() > 0.1
    with pytest.raises(ValueError, match="attention is missing"):
        session.execute(X)
    with pytest.raises(ValueError, match=r"attention has the shape \(4, 6\)"):
        session.execute(X, attention=np.zeros((4, 6)))


@pytest.mark.parametrize("shape", [(0, 4, 3), (6, 0, 3)])
def test_empty_calls(shape):
    assert create_session().execute(np.empty(shape)).shape == (*shape[:2], 5)


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        lambda x: x.astype(np.float64),
        lambda x: x.astype(np.float16),
        lambda x: x.astype(np.int32),
        lambda x: x.astype(">f4"),
        lambda x: x[::-1].copy()[::-1],
        lambda x: np.repeat(x, 2, axis=2)[..., ::2],
        lambda x: np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(x.shape),
        lambda x: x.tolist(),
        memoryview,
    ],
)
def test_any_order_and_real_dtype_is_converted(convert):
    session, x = create_session(), np.round(3 * X)
    assert np.array_equal(session.execute(convert(x)), session.execute(x))


def test_dense_float32_arrays_are_not_copied():
    session, x, out = create_session(), uniform(100, 100, 3), np.empty((100, 100, 5), np.float32)
    tracemalloc.start()
    result = session.execute(x, out=out)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert result is out and peak < x.nbytes / 20


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"input": X.astype(complex)}, TypeError, "input has the dtype complex128"),
        ({"input": None}, TypeError, "input has the dtype object"),
        ({"input": X.reshape(6, 3, 4)}, ValueError, r"\(6, 3, 4\); expected \(steps, batch, 3\)"),
        ({"input": X[0]}, ValueError, r"input has the shape \(4, 3\)"),
        ({"out": np.empty((6, 4, 5), np.int32)}, TypeError, "out has the dtype int32"),
        ({"out": np.empty((6, 4, 5), ">f4")}, TypeError, "out has the dtype >f4"),
        ({"out": np.empty((4, 6, 5), np.float32)}, ValueError, r"out has the shape \(4, 6, 5\)"),
        ({"out": np.empty((6, 4, 5), np.float32, "F")}, ValueError, "out is not C-contiguous"),
        ({"out": read_only(np.empty((6, 4, 5), np.float32))}, ValueError, "out is read-only"),
        ({"out": []}, TypeError, "out is a list"),
        ({"lengths": [1.0] * 4}, TypeError, "lengths has the dtype float64"),
        ({"lengths": [1] * 3}, ValueError, r"lengths has the shape \(3,\)"),
        ({"lengths": [7] * 4}, ValueError, r"lengths\[0\] is 7, but steps is 6"),
        ({"last_step": True, "final_state": True}, ValueError, "choose one"),
        ({"input": X[:, :2], "continued": True}, ValueError, "batch is 2"),
    ],
)
def test_a_refused_call_names_its_cause_and_keeps_the_state(arguments, error, message):
    session = create_session()
    last = session.execute(X)[-1:]
    with pytest.raises(error, match=message):
        session.execute(**{"input": X} | arguments)
    assert np.array_equal(session.get_state(0), last)


@pytest.mark.parametrize(
    ("tokens", "error", "message"),
    [
        ([[2**32 + 1]], ValueError, "input holds 4294967297, which does not fit"),
        (np.array([[2**32 - 1]], np.uint32), ValueError, "does not fit"),
        ([[1000]], ValueError, r"tokens\[0\] .* is 1000"),
        ([[1.5]], TypeError, "expected integers"),
        ([1, 2], ValueError, r"expected \(steps, batch\)"),
    ],
)
def test_bad_tokens(tokens, error, message):
    with pytest.raises(error, match=message):
        create_session(rnn_c.Model.load(DEMO)).execute(tokens)


def test_bad_states():
    session = create_session(create_model("gru", direction="bidirectional_sum"))
    with pytest.raises(ValueError, match=r"\(4, 2, 5\); expected \(2, batch, 5\)"):
        session.set_state(0, "hidden", uniform(4, 2, 5))
    with pytest.raises(ValueError, match=r"layer 0 \(gru\) has no cell state"):
        session.get_state(0, "cell")
    with pytest.raises(ValueError, match="layer is -1"):
        session.get_state(-1)


def test_calls_follow_the_models_flags_unless_they_name_their_own():
    model = create_model(direction="bidirectional_concat")
    plain = create_session(model)
    model.set_call_flags(batch_first=True, final_state=True)
    assert (model.batch_first, model.last_step, model.final_state) == (True, False, True)
    session, rows = create_session(model), X.swapaxes(0, 1)
    assert_close(session.execute(rows), plain.execute(X, final_state=True))
    assert_close(session.execute(rows, last_step=True), plain.execute(X)[-1])
    assert_close(session.execute(X, batch_first=False, last_step=False), plain.execute(X))


def test_a_normalization_scales_and_shifts_each_step():
    model = rnn_c.Model(2)
    layer = model.add_normalization(epsilon=3)
    model.set_weights(layer, "normalization_weights", [2, 4])
    model.set_weights(layer, "normalization_bias", [0, 1], convention="keras")
    assert model.layers[layer].kind == rnn_c.LayerKind.NORMALIZATION
    assert model.get_layer_option(layer, "epsilon") == 3
    assert create_session(model).execute([[[5, 7]]]).tolist() == [[[-1, 3]]]


def test_a_repeated_call_still_converts_and_refuses():
    model = rnn_c.Model(4)
    model.add_recurrent("lstm", 4)
    model.initialize_weights(1)
    session = rnn_c.Session(rnn_c.Plan(model))
    x = np.arange(24, dtype=np.float32).reshape(2, 3, 4) / 8
    wanted, out = session.execute(x), np.empty((2, 3, 4), np.float32)
    for given in x, x, x.astype(np.float64), x.astype(">f4"), np.asfortranarray(x):
        out[:] = 0
        assert np.array_equal(session.execute(given, out=out), wanted)
    assert not np.array_equal(session.execute(x.view(np.int32), out=out), wanted)
    assert np.array_equal(
        session.execute(x, out=out, batch_first=True).swapaxes(0, 1),
        session.execute(x.swapaxes(0, 1)),
    )
    session.execute(x, out=out)
    with pytest.raises(rnn_c.InvalidArgumentError, match="not C-contiguous"):
        session.execute(x, out=np.asfortranarray(out))
    with pytest.raises(TypeError, match="dtype int32"):
        session.execute(x, out=out.view(np.int32))
    out.flags.writeable = False
    with pytest.raises(rnn_c.InvalidArgumentError, match="read-only"):
        session.execute(x, out=out)
