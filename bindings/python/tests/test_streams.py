import copy
import pickle

import numpy as np
import pytest
import rnn_c
from support import create_model, create_session, uniform

FILTERED = [1, 12, 123, 234, 345, 456]


def create_filter(pads=(2, 0), **attributes):
    """With the default padding, y[t] = 100 x[t - 2] + 10 x[t - 1] + x[t]."""
    model = rnn_c.Model.graph()
    model.add_input("x", [None, 1, None])
    model.add_constant("taps", [[[100.0, 10.0, 1.0]]])
    model.add_node("Conv", ["x", "taps"], "y", pads=pads, **attributes)
    model.add_output("y")
    return model


def streaming(model):
    model.set_step_axis("x", 2)
    model.set_row_axis("x", 0)
    return model


def chunk(*rows):
    return np.array(rows, np.float32)[:, None]


def steps(*values):
    return np.array(values, np.float32).reshape(len(values), -1, 1)


def run(session, *rows, **options):
    return session.run({"x": chunk(*rows)}, continued=True, **options)["y"][:, 0].tolist()


@pytest.mark.parametrize("wrap", [np.asarray, rnn_c.Tensor.wrap])
def test_chunks_of_changing_size_equal_the_whole_run(wrap):
    assert run(create_session(create_filter()), [1, 2, 3, 4, 5, 6]) == [FILTERED]
    x = uniform(2, 1, 20)
    whole = create_session(create_filter()).run({"x": x})["y"]
    session = create_session(streaming(create_filter()))
    parts = [part.copy() for part in np.split(x, [1, 4, 7, 8, 8, 18], axis=2)]
    results = [session.run({"x": wrap(part)}, continued=True)["y"] for part in parts]
    assert np.array_equal(np.concatenate(results, axis=2), whole)
    assert session.get_stream_output("y") == rnn_c.StreamOutput(2, 0, 1, 0)


@pytest.mark.parametrize("wrap", [np.asarray, rnn_c.Tensor.wrap])
def test_execute_works_in_place(wrap):
    plan = rnn_c.Plan(streaming(create_filter()))
    assert repr(plan) == "<Plan: ['x'] -> ['y'], f32>"
    session, x = rnn_c.Session(plan), steps(1, 2, 3, 4, 5, 6)
    for block in map(wrap, np.split(x, 3)):
        assert session.execute(block, out=block, continued=True) is block
    assert x.ravel().tolist() == FILTERED

    chain, x = create_session(create_model(inputs=5)), uniform(4, 2, 5)
    apart, block = chain.execute(x), wrap(x)
    chain.execute(block, out=block)
    assert np.array_equal(x, apart)


def test_strides_change_the_shape_of_the_output():
    plan = rnn_c.Plan(streaming(create_filter([1, 0], strides=[2])))
    session = rnn_c.Session(plan)
    assert (plan.step_multiple, plan.output_steps) == (2, 1)
    assert session.execute(steps(1, 2, 3, 4, 5, 6)).tolist() == [[[12]], [[234]], [[456]]]
    assert session.execute([[[1], [2], [3], [4]]], batch_first=True).tolist() == [[[12], [234]]]
    assert session.step_multiple == 2
    with pytest.raises(rnn_c.InvalidArgumentError, match="multiple"):
        session.execute(steps(1, 2, 3))
    with pytest.raises(rnn_c.InvalidArgumentError, match="the graph itself"):
        session.execute(steps(1, 2, 3, 4), last_step=True)
    with pytest.raises(rnn_c.InvalidArgumentError, match=r"expected \(steps, batch, 1\)"):
        session.execute(uniform(2, 1, 3))


def test_integers_give_one_step_for_the_call():
    model = rnn_c.Model.graph()
    model.add_input("x", [None, 1, None], "s64")
    model.add_constant("last", -1)
    model.add_node("Cast", "x", "numbers", to=1)
    model.add_node("Gather", ["numbers", "last"], "y", axis=2)
    model.add_output("y")
    session = create_session(streaming(model))
    assert session.execute([[1, 2], [3, 4], [5, 6]]).tolist() == [[5], [6]]
    assert session.get_stream_output("y").step_axis is None


def test_a_profile_names_the_nodes():
    model = streaming(create_filter([2, 0]))
    session = rnn_c.Session(rnn_c.Plan(model, profile=True, fast_activations=True))
    run(session, [1, 2, 3])
    assert "Conv" in session.take_profile()


def test_a_delay_is_flushed():
    model = streaming(create_filter([1, 1]))
    with pytest.raises(rnn_c.UnsupportedError, match="looks ahead"):
        rnn_c.Plan(model)
    plan = rnn_c.Plan(model, max_delay=1)
    session = rnn_c.Session(plan)
    assert run(session, [1, 2, 3]) == [[0, 12, 123]]
    assert run(session, [9], flush=True) == [[230]]
    assert plan.delay == session.delay == 1

    # A flush has the shapes of the frames before it, and must not pass for one of them.
    session.reset()
    frame = np.empty((1, 1, 1), np.float32)
    calls = (1, False), (2, False), (9, True)
    results = [
        session.execute(steps(x), out=frame, continued=True, flush=flush).item()
        for x, flush in calls
    ]
    assert results == [0, 12, 120]


def test_a_row_moves_by_its_bytes():
    model = streaming(create_filter())
    source, target = create_session(model), create_session(model)
    run(source, [7, 8], [1, 2])
    saved = source.save_state(1)
    assert type(saved) is bytes
    target.reset(2)
    target.restore_state(saved, 0)
    assert run(target, [3], [9], lengths=[1, 0]) == [[123], [0]]
    assert run(target, [4], [5]) == [[234], [5]]

    stranger = create_session(streaming(create_filter([4, 0], dilations=[2])))
    stranger.reset(2)
    with pytest.raises(rnn_c.InvalidArgumentError, match="another model"):
        stranger.restore_state(saved, 0)
    with pytest.raises(rnn_c.BadFileError):
        target.restore_state(saved[:-1], 0)
    with pytest.raises(rnn_c.InvalidArgumentError, match="row is -1"):
        source.save_state(-1)
    with pytest.raises(rnn_c.InvalidArgumentError, match="lengths has the shape"):
        run(target, [3], [9], lengths=[[1, 0]])


def test_a_row_enters_a_new_stream_of_open_sizes_by_its_inputs():
    model = rnn_c.Model.graph()
    model.add_input("x", [None, None, None])
    model.add_constant("axis", 2)
    model.add_node("CumSum", ["x", "axis"], "y")
    model.add_output("y")
    source, target = create_session(streaming(model)), create_session(model)
    inputs = {"x": [[[1], [2]]]}
    source.run(inputs)
    target.reset(1)
    with pytest.raises(rnn_c.InvalidStateError, match="not bound"):
        target.restore_state(source.save_state(0), 0)
    target.restore_state(source.save_state(0), 0, inputs=inputs)
    assert target.run(inputs, continued=True)["y"].tolist() == [[[2], [4]]]

    # The array that prepare makes of that list is gone after it, but its sizes are kept.
    prepared = create_session(model)
    prepared.reset(1)
    prepared.prepare(inputs)
    prepared.restore_state(source.save_state(0), 0)
    assert prepared.run(inputs, continued=True)["y"].tolist() == [[[2], [4]]]


def test_a_carried_state_has_the_sessions_rows():
    model = rnn_c.Model.graph()
    model.add_input("x", [None, 1])
    model.add_input("total", [None, 1])
    model.add_node("Add", ["x", "total"], "next")
    model.add_output("next")
    model.carry("next", "total")
    for name in ("x", "total"):
        model.set_row_axis(name, 0)
    source, target = create_session(model), create_session(model)
    source.run({"x": [[1], [2]]})
    source.run({"x": [[10], [20]]}, continued=True, lengths=[0, 1])
    target.restore_state(source.save_state())
    assert target.get_carried("total").tolist() == [[1], [22]]


def test_a_chain_is_saved_and_restored():
    source, target, x = create_session(), create_session(), uniform(4, 2, 3)
    source.execute(x)
    target.restore_state(memoryview(source.save_state()))
    assert np.array_equal(target.execute(x, continued=True), source.execute(x, continued=True))


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))]
)
def test_copies_keep_their_axes(duplicate):
    assert create_filter().inputs[0].step_axis is None
    model = streaming(create_filter())
    twin = duplicate(model)
    assert (twin.inputs[0].step_axis, twin.inputs[0].row_axis) == (2, 0)
    assert copy.copy(rnn_c.Plan(twin)).inputs == model.inputs
    source, target = create_session(model), create_session(twin)
    run(source, [1, 2])
    target.restore_state(source.save_state())
    assert run(target, [3]) == [[123]]


def test_models_are_joined():
    twice = rnn_c.Model.graph()
    twice.add_input("x", [None, 1, None])
    twice.add_model(create_filter(), "first", "x", "between")
    twice.add_model(create_filter(), "second", ["between"], ["y"])
    twice.add_output("y")
    session = create_session(copy.deepcopy(streaming(twice)))
    assert [run(session, [1, 0]), run(session, [0])] == [[[1, 20]], [[300]]]

    each = rnn_c.Model.graph()
    each.add_input("x", [2, 1, 1, 3])
    each.add_model(create_filter(), "part", "x", "y", each_step=True)
    each.add_output("y")
    y = create_session(each).run({"x": np.arange(1, 7).reshape(2, 1, 1, 3)})["y"]
    assert y.ravel().tolist() == [1, 12, 123, 4, 45, 456]
    with pytest.raises(TypeError, match="part is a str"):
        each.add_model("filter.onnx", "other", "x", "z")
