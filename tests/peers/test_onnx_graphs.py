"""The glue around recurrent nodes: which graphs are chains, and that all match ONNX Runtime."""

import os
import random
import re

import numpy as np
import pytest
from library import RNN, call, rnn, sessions
from onnx import TensorProto, helper
from onnx_files import (
    Graph,
    assert_matches,
    assert_ports_match,
    assert_same_numbers,
    execute,
    flags_of,
    in_onnx_runtime,
    layer_kinds,
    load,
    run,
    uniform,
    why_no_chain,
)
from ports import Ported, Refused

END = 2**63 - 1
SIZE = 4  # of every axis, so that no mistake about one shows in a shape


def start(opset=17, shape=("T", "N", SIZE)):
    np.random.seed(0)
    graph = Graph(opset)
    return graph, graph.input("x", shape)


def lstm(g, x, *inputs, **attributes):
    return g.Squeeze(g.recurrent("LSTM", x, SIZE, SIZE, *inputs, **attributes)[0], [1])


def both_ways(g, x):
    y, h = g.recurrent("GRU", x, SIZE, SIZE, direction="bidirectional")
    return g.Reshape(g.Transpose(y, perm=[0, 2, 1, 3]), [0, 0, -1]), h


def size_of(g, x, axis):
    return g.Shape(x, start=axis, end=axis + 1)


def state_shape(g, x):
    return g.Concat([1], size_of(g, x, 1), [SIZE], axis=0)


def spelled_out_norm(g, x, epsilon=1e-7, **mean):
    mean = mean or {"axes": [-1]}
    centered = g.Sub(x, g.ReduceMean(x, **mean))
    deviation = g.Sqrt(g.Add(g.ReduceMean(g.Mul(centered, centered), **mean), epsilon))
    return g.Add(g.Mul(g.Div(centered, deviation), uniform(SIZE)), uniform(SIZE))


def halves(g, x):
    return g.Split(both_ways(g, x)[0], axis=2, outputs=2)


def ends(g, x, forward_step, reverse_step):
    forward, reverse = halves(g, x)
    return g.Concat(g.Gather(forward, forward_step), g.Gather(reverse, reverse_step), axis=1)


def folded_weights(g, x):
    first, second = g.Split(uniform(SIZE, 2 * SIZE).astype(np.float16), axis=1, outputs=2)
    turned = g.Slice(g.Concat(second, first, axis=0), [-1], [-END], [0], [-2])
    return g.MatMul(lstm(g, x), g.Neg(g.Transpose(g.Cast(turned, to=TensorProto.FLOAT))))


def rows_of_a_matrix(g, x):
    product = g.Gemm(
        g.Flatten(lstm(g, x), axis=2),
        uniform(3, SIZE),
        uniform(1, 3),
        transB=1,
        alpha=0.5,
        beta=3.0,
    )
    return g.Reshape(product, g.Concat(size_of(g, x, 0), [-1, 3], axis=0))


def pytorchs_expand(g, x):
    shape = g.Concat([-1], size_of(g, x, 1), [-1], axis=0)
    return lstm(g, x, "", g.Expand(uniform(1, 1, SIZE), g.Where(g.Equal(shape, -1), 1, shape)))


def with_lengths(g, x):
    return lstm(g, x, g.input("lengths", ["N"], TensorProto.INT32))


def residual(g, x):
    y = lstm(g, x)
    return g.Add(y, lstm(g, y))


def gated(g, x):
    y = lstm(g, x)
    return g.Mul(y, g.Sigmoid(y))


def rms_norm(g, x):
    return g.Div(x, g.Sqrt(g.Add(g.ReduceMean(g.Mul(x, x), axes=[-1]), 1e-5)))


def decoder(g, x):
    y, h = g.recurrent("GRU", x, SIZE, SIZE)
    return lstm(g, g.Squeeze(y, [1]), "", h)


def swapped(g, x):
    return g.Transpose(x, perm=[1, 0, 2])


CHAINS = {
    "last by Slice": (lambda g, x: g.Slice(lstm(g, x), [-1], [END], [0]), "LAST_STEP"),
    "last after a head": (lambda g, x: g.Gather(g.Softmax(lstm(g, x)), -1), "LAST_STEP"),
    "last of both ways": (lambda g, x: ends(g, x, -1, -1), "LAST_STEP"),
    "each way's end": (lambda g, x: ends(g, x, -1, 0), "FINAL_STATE"),
    "a reverse's end": (lambda g, x: g.Gather(lstm(g, x, direction="reverse"), 0), "FINAL_STATE"),
    "final states": (lambda g, x: g.Flatten(swapped(g, both_ways(g, x)[1])), "FINAL_STATE"),
    "batch first": (lambda g, x: swapped(g, lstm(g, swapped(g, x))), "BATCH_FIRST"),
    "mean of both ways": (lambda g, x: g.Div(g.Add(*reversed(halves(g, x))), 2.0), None),
    "mean over directions": (
        lambda g, x: g.ReduceMean(
            g.recurrent("RNN", x, SIZE, SIZE, direction="bidirectional")[0], axes=[1], keepdims=0
        ),
        None,
    ),
    "last by its number": (
        lambda g, x: g.Gather(lstm(g, x), g.Sub(size_of(g, x, 0), 1)),
        "LAST_STEP",
    ),
    "all the steps": (lambda g, x: g.Slice(lstm(g, x), [0], size_of(g, x, 0), [0]), None),
    "folded weights": (folded_weights, None),
    "rows of a matrix": (rows_of_a_matrix, None),
    "spelled-out norm": (lambda g, x: lstm(g, spelled_out_norm(g, x)), None),
    "log of softmax": (lambda g, x: g.Log(g.Softmax(lstm(g, x))), None),
    "one minus": (lambda g, x: g.Sub(1.0, g.Sigmoid(g.MatMul(lstm(g, x), uniform(SIZE, 2)))), None),
    "parameters": (
        lambda g, x: g.Elu(
            g.HardSigmoid(lstm(g, g.ThresholdedRelu(x, alpha=0.1)), alpha=3.0, beta=0.1), alpha=2.0
        ),
        None,
    ),
    "zero states": (lambda g, x: lstm(g, x, "", g.ConstantOfShape(state_shape(g, x))), None),
    "expanded state": (
        lambda g, x: lstm(g, x, "", "", g.Expand(uniform(1, 1, SIZE), state_shape(g, x))),
        None,
    ),
    "tiled state": (
        lambda g, x: lstm(
            g, x, "", g.Tile(uniform(1, 1, SIZE), g.Concat([1], size_of(g, x, 1), [1], axis=0))
        ),
        None,
    ),
    "PyTorch's expand": (pytorchs_expand, None),
    "full lengths": (
        lambda g, x: lstm(
            g, x, g.Cast(g.Expand(size_of(g, x, 0), size_of(g, x, 1)), to=TensorProto.INT32)
        ),
        None,
    ),
}

REFUSED = {
    "operator": (
        lambda g, x: g.Erf(g.Atan(lstm(g, x))),
        '"Atan" node .* not supported.* #0 \\(LSTM, 4 units\\)',
    ),
    "foreign operator": (lambda g, x: g.Relu(lstm(g, x), domain="mine"), '"mine.Relu"'),
    "attribute": (lambda g, x: g.Relu(lstm(g, x), alpha=0.5), '"alpha" .* repeated, or not known'),
}

NO_CHAINS = {
    "cosine": (lambda g, x: g.Cos(lstm(g, x)), "no layer does"),
    "unused node": (lambda g, x: lstm(g, x) and g.Identity(x), "no output depends"),
    "residual": (residual, "residual"),
    "gate": (gated, "reaches back"),
    "first step": (lambda g, x: g.Gather(lstm(g, x), 0), "neither the last"),
    "wrong ends": (lambda g, x: ends(g, x, 0, -1), "neither the last"),
    "last but one": (
        lambda g, x: g.Gather(lstm(g, x), g.Sub(g.Sub(size_of(g, x, 0), 1), 1)),
        "some of the steps",
    ),
    "all but the last": (
        lambda g, x: g.Slice(lstm(g, x), [0], g.Sub(size_of(g, x, 0), 1), [0]),
        "some of the steps",
    ),
    "second step": (lambda g, x: g.Gather(lstm(g, x), 1), "some of the steps"),
    "first hundred steps": (lambda g, x: g.Slice(lstm(g, x), [0], [100], [0]), "some of the steps"),
    "reversed steps": (
        lambda g, x: lstm(g, g.Slice(x, [-1], [-END], [0], [-1])),
        "some of the steps",
    ),
    "last row": (lambda g, x: g.Gather(lstm(g, x), -1, axis=1), "some of the steps or the rows"),
    "last step with lengths": (lambda g, x: g.Gather(with_lengths(g, x), -1), "is padding"),
    "some lengths": (lambda g, x: lstm(g, with_lengths(g, x)), "only some"),
    "constant lengths": (lambda g, x: lstm(g, x, np.array([2, 2], np.int32)), "sequence_lens"),
    "one direction": (lambda g, x: halves(g, x)[0], "takes a part"),
    "one final state": (lambda g, x: g.Gather(both_ways(g, x)[1], -1), "no output holds all"),
    "swapped directions": (lambda g, x: g.Concat(*reversed(halves(g, x)), axis=2), "reorders"),
    "directions into rows": (
        lambda g, x: g.Reshape(
            g.recurrent("RNN", x, SIZE, SIZE, direction="bidirectional")[0], [0, -1, 2 * SIZE]
        ),
        "mixes",
    ),
    "recurrence over rows": (lambda g, x: lstm(g, swapped(g, lstm(g, x))), "same axes"),
    "another layout out": (lambda g, x: swapped(g, lstm(g, x)), "another order"),
    "channels first out": (
        lambda g, x: g.Transpose(lstm(g, x), perm=[0, 2, 1]),
        "do not come after",
    ),
    "softmax over steps": (lambda g, x: g.Softmax(lstm(g, x), axis=0), "across the steps"),
    "pooling": (lambda g, x: g.ReduceMean(lstm(g, x), axes=[0]), "pools"),
    "norm over rows": (
        lambda g, x: g.LayerNormalization(lstm(g, x), uniform(SIZE), axis=1),
        "across the steps",
    ),
    "RMS norm": (lambda g, x: lstm(g, rms_norm(g, x)), "layer normalization"),
    "square": (lambda g, x: g.Pow(lstm(g, x), 2.0), "neither a scale and shift"),
    "positions": (lambda g, x: lstm(g, g.Add(x, uniform(SIZE, 1, SIZE))), "do not broadcast"),
    "wide kernel": (
        lambda g, x: g.Conv(g.Transpose(lstm(g, x), perm=[1, 2, 0]), uniform(2, SIZE, 3)),
        "some of the steps",
    ),
    "cell state": (lambda g, x: g.Relu(g.recurrent("LSTM", x, SIZE, SIZE)[2]), "a cell state"),
    "decoder": (decoder, "is computed"),
    "state for each row": (
        lambda g, x: lstm(g, x, "", uniform(1, 3, SIZE)),
        "differs from row to row",
    ),
    "truncation": (lambda g, x: g.Cast(lstm(g, x), to=TensorProto.INT32), "casts"),
    "second input": (lambda g, x: g.Add(lstm(g, x), g.input("z", [SIZE])), "a second input"),
}


@pytest.mark.parametrize("name", CHAINS)
def test_a_chain(name):
    build, flag = CHAINS[name]
    for shape in [("T", "N", SIZE), (SIZE, SIZE, SIZE)]:
        graph, x = start(shape=shape)
        model = assert_matches(graph.model(build(graph, x)), uniform(SIZE, SIZE, SIZE))
        assert flags_of(model) == RNN.get(flag, 0)


@pytest.mark.parametrize("name", REFUSED)
def test_a_graph_that_is_refused(name):
    build, message = REFUSED[name]
    graph, x = start()
    with pytest.raises(AssertionError, match=message):
        load(graph.model(build(graph, x)))


@pytest.mark.parametrize("name", NO_CHAINS)
def test_a_graph_that_is_no_chain(name):
    build, reason = NO_CHAINS[name]
    graph, x = start()
    y = build(graph, x)
    file = graph.model(y)
    assert re.search(reason, why_no_chain(file))
    if name == "truncation":
        file.graph.output[0].type.tensor_type.elem_type = TensorProto.INT32
    rows = {"constant lengths": 2, "state for each row": 3}.get(name, SIZE)
    given = {"x": uniform(SIZE, rows, SIZE), "lengths": np.int32([1, 4, 2, 3]), "z": uniform(SIZE)}
    assert_ports_match(file, {port.name: given[port.name] for port in graph.inputs})


# With every size fixed at SIZE, each of these loses nothing, but at another size it would.
COINCIDENCES = {
    "constant lengths": (lambda g, x: lstm(g, x, np.full(SIZE, SIZE, np.int32)), "sequence_lens"),
    "rows as lengths": (
        lambda g, x: lstm(g, x, g.Cast(g.Expand(size_of(g, x, 1), [SIZE]), to=TensorProto.INT32)),
        "sequence_lens",
    ),
    "divided by the steps": (
        lambda g, x: g.Div(lstm(g, x), g.Cast(size_of(g, x, 0), to=TensorProto.FLOAT)),
        "number of steps",
    ),
    "as many steps as rows": (
        lambda g, x: g.Slice(lstm(g, x), [0], size_of(g, x, 1), [0]),
        "some of the steps",
    ),
    "as many features as steps": (
        lambda g, x: g.Slice(lstm(g, x), [0], size_of(g, x, 0), [2]),
        "number of steps",
    ),
    "sizes swapped": (
        lambda g, x: lstm(g, g.Reshape(x, g.Gather(g.Shape(x), [1, 0, 2]))),
        "mixes",
    ),
}


@pytest.mark.parametrize("name", COINCIDENCES)
def test_sizes_that_the_file_fixes_are_not_taken_for_each_other(name):
    build, message = COINCIDENCES[name]
    graph, x = start(shape=(SIZE, SIZE, SIZE))
    file = graph.model(build(graph, x))
    assert re.search(message, why_no_chain(file))
    assert_ports_match(file, {"x": uniform(SIZE, SIZE, SIZE)})


def test_rows_of_one_step_without_an_axis_for_it_are_no_chain():
    graph, x = start(shape=("N", SIZE))
    assert "no axis of steps" in why_no_chain(graph.model(lstm(graph, graph.Unsqueeze(x, [0]))))


def test_a_file_for_one_frame_gives_each_step_of_a_longer_call():
    graph, x = start(shape=(1, 1, SIZE))
    y, h = graph.recurrent("GRU", x, SIZE, SIZE, "", graph.input("h", [1, 1, SIZE]))
    file = graph.model(graph.Tanh(graph.Gather(graph.Squeeze(y, [1]), -1)), h)
    frames, state, wanted = uniform(6, 1, SIZE), np.zeros((1, 1, SIZE), np.float32), []
    for frame in frames:
        output, state = in_onnx_runtime(file, {"x": frame[None], "h": state})
        wanted.append(output)
    assert_same_numbers(run(load(file), frames), np.stack(wanted))


def test_a_frame_whose_states_are_not_all_given_has_its_steps_as_any_file():
    graph, x = start(shape=(1, 2, SIZE))
    file = graph.model(graph.Gather(lstm(graph, x, "", graph.input("h", [1, 2, SIZE])), -1))
    assert flags_of(load(file)) == RNN["LAST_STEP"]
    assert_ports_match(file, {"x": uniform(1, 2, SIZE), "h": uniform(1, 2, SIZE)})


def merged(g, x):
    return g.Reshape(x, [-1, SIZE])


# Each gives back the one step of one row that it takes.
REGROUPINGS = {
    "merged into the rows": lambda g, x: g.Unsqueeze(merged(g, x), [0]),
    "merged into the steps": lambda g, x: g.Unsqueeze(merged(g, x), [1]),
    "flattened": lambda g, x: g.Unsqueeze(g.Flatten(x, axis=2), [0]),
    "flattened into the features": lambda g, x: g.Unsqueeze(g.Flatten(x, axis=0), [1]),
    "the step squeezed": lambda g, x: g.Unsqueeze(g.Squeeze(x, [0]), [0]),
    "the row squeezed": lambda g, x: g.Unsqueeze(g.Squeeze(x, [1]), [0]),
    "merged and transposed": lambda g, x: swapped(g, g.Unsqueeze(merged(g, x), [1])),
    "a transpose undone by a reshape": lambda g, x: g.Reshape(swapped(g, x), [1, 1, SIZE]),
    "channels first": lambda g, x: g.Transpose(g.Reshape(x, [1, SIZE, 1]), perm=[2, 0, 1]),
    "parted by a broadcast": lambda g, x: g.Mul(merged(g, x), np.ones((1, 1, 1), np.float32)),
}
ENDINGS = {
    None: lambda g, y, h: g.Squeeze(y, [1]),
    "LAST_STEP": lambda g, y, h: g.Gather(g.Squeeze(y, [1]), -1),
    "FINAL_STATE": lambda g, y, h: g.Relu(g.Squeeze(h, [0])),
}


def stack_around(glue, shape, ending=None, is_batch_first=False):
    """With the same weights for any glue."""
    g, x = start(shape=shape)
    y = lstm(g, swapped(g, x) if is_batch_first else x, direction="reverse")
    y = glue(g, g.Tanh(g.MatMul(glue(g, y), uniform(SIZE, SIZE))))
    state = g.Expand(uniform(1, 1, SIZE), state_shape(g, y))
    y = ENDINGS[ending](g, *g.recurrent("GRU", y, SIZE, SIZE, "", state))
    return g.model(swapped(g, y) if is_batch_first and not ending else y)


@pytest.mark.parametrize("name", REGROUPINGS)
@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("is_batch_first", [False, True])
def test_one_step_of_one_row_may_be_regrouped_between_nodes(name, ending, is_batch_first):
    file = stack_around(REGROUPINGS[name], (1, 1, SIZE), ending, is_batch_first)
    model = assert_matches(file, uniform(1, 1, SIZE))
    assert flags_of(model) == RNN.get(ending, 0) | RNN["BATCH_FIRST"] * is_batch_first

    plain = stack_around(lambda g, x: x, ("A", "B", SIZE), ending, is_batch_first)
    x = uniform(5, 3, SIZE)
    assert_same_numbers(run(model, x), in_onnx_runtime(plain, {"x": x})[0])
    with pytest.raises(Refused):
        Ported(file.SerializeToString()).run({"x": x})


@pytest.mark.parametrize("name", ["merged into the rows", "flattened", "the step squeezed"])
@pytest.mark.parametrize("rows", ["N", 3])
def test_one_step_may_be_merged_with_several_rows(name, rows):
    assert_matches(stack_around(REGROUPINGS[name], (1, rows, SIZE)), uniform(1, 3, SIZE))


@pytest.mark.parametrize("from_the_input", [False, True])
def test_full_lengths_may_be_read_before_or_after_a_merge(from_the_input):
    graph, x = start(shape=(1, 1, SIZE))
    y = REGROUPINGS["merged into the rows"](graph, lstm(graph, x))
    source = x if from_the_input else y
    lengths = graph.Expand(size_of(graph, source, 0), size_of(graph, source, 1))
    y = lstm(graph, y, graph.Cast(lengths, to=TensorProto.INT32))
    assert_matches(graph.model(y), uniform(1, 1, SIZE))


def test_one_step_may_be_merged_before_the_first_node_and_flattened_after_the_last():
    graph, x = start(shape=(1, 1, SIZE))
    y = lstm(graph, REGROUPINGS["merged into the rows"](graph, x))
    y = graph.Gemm(graph.Flatten(y, axis=0), uniform(SIZE, 3))
    assert flags_of(assert_matches(graph.model(y), uniform(1, 1, SIZE))) == 0


@pytest.mark.parametrize(
    ("shape", "glue"),
    [
        (("T", 1), REGROUPINGS["merged into the rows"]),
        ((3, 1), REGROUPINGS["merged into the rows"]),
        ((1, "N"), REGROUPINGS["merged into the steps"]),
        ((1, 3), REGROUPINGS["merged into the steps"]),
        ((1, 1), swapped),
        ((1, 1), lambda g, x: swapped(g, g.Reshape(x, [0, 0, -1]))),
        ((1, 1), lambda g, x: g.Unsqueeze(g.Gather(merged(g, x), -1), [0, 1])),
    ],
)
def test_a_regrouping_that_makes_other_sequences_is_no_chain(shape, glue):
    graph, x = start(shape=(*shape, SIZE))
    file = graph.model(lstm(graph, glue(graph, lstm(graph, x))))
    assert re.search("same axes|was picked", why_no_chain(file))
    assert_ports_match(file, {"x": uniform(*(1 if size == 1 else 3 for size in shape), SIZE)})


@pytest.mark.parametrize("layers", [2, 3])
@pytest.mark.parametrize("reads_updated", [False, True])
def test_stacked_states_may_be_updated_in_place(layers, reads_updated):
    graph, y = start()
    given = states = graph.input("h", [layers, "N", SIZE])
    for layer in range(layers):
        own = graph.Slice(states if reads_updated else given, [layer], [layer + 1], [0])
        y, final = graph.recurrent("GRU", y, SIZE, SIZE, "", own)
        y, states = graph.Squeeze(y, [1]), graph.ScatterND(states, [[layer]], final)
    file = graph.model(y, states)
    assert bool(layer_kinds(load(file))) != reads_updated
    assert_ports_match(file, {"x": uniform(3, 2, SIZE), "h": uniform(layers, 2, SIZE)})


@pytest.mark.parametrize("turned", [False, True])
def test_a_chains_ports_take_negative_ids_as_the_file_does(turned):
    np.random.seed(0)
    graph = Graph()
    ids = graph.input("x", ["A", "B"], TensorProto.INT64)
    ids = graph.Where(graph.Less(ids, 0), 0, ids)
    ids = graph.Transpose(ids) if turned else ids
    y = lstm(graph, graph.Gather(uniform(9, SIZE), ids))
    file = graph.model(swapped(graph, y) if turned else y)
    assert layer_kinds(load(file))
    assert_ports_match(file, {"x": np.array([[3, -1, 8], [-100, 1, 2]])})


def test_layers_with_lengths_of_their_own_are_no_chain():
    graph, y = start(shape=("T", 2, SIZE))
    lengths = graph.input("lengths", [2, 2], TensorProto.INT32)
    for layer in range(2):
        y = lstm(graph, y, graph.Gather(lengths, layer))
    assert "sequence_lens" in why_no_chain(graph.model(y))
    feeds = {"x": uniform(3, 2, SIZE), "lengths": np.int32([[1, 3], [3, 2]])}
    assert_ports_match(graph.model(y), feeds)


@pytest.mark.parametrize("after", ["Tanh", "Cos"])
def test_a_run_without_steps_keeps_the_states(after):
    graph, x = start()
    y, h = graph.recurrent("GRU", x, SIZE, SIZE, "", graph.input("h", [1, "N", SIZE]))
    file = graph.model(getattr(graph, after)(graph.Squeeze(y, [1])), h)
    feeds = {"x": uniform(0, 2, SIZE), "h": uniform(1, 2, SIZE)}
    sequence, state = Ported(file.SerializeToString()).run(feeds).values()
    assert sequence.shape == (0, 2, SIZE)
    np.testing.assert_array_equal(state, feeds["h"])


def test_a_result_of_several_final_states_is_no_chain():
    graph, x = start()
    _, h, c = graph.recurrent("LSTM", x, SIZE, SIZE)
    assert "joins several final states" in why_no_chain(graph.model(graph.Concat(h, c, axis=2)))


def test_the_onnx_packages_own_opset_and_version_load():
    graph, x = start()
    y = graph.Softmax(graph.MatMul(lstm(graph, x), uniform(SIZE, 3)))
    older, x = graph.model(y), uniform(5, 3, SIZE)
    newest = helper.make_model(older.graph)
    assert newest.opset_import[0].version > 22
    assert_same_numbers(run(load(newest), x), in_onnx_runtime(older, {"x": x})[0])


def test_what_the_newer_opsets_add_to_cast_and_gemm():
    x, weights, bias = uniform(5, 3, SIZE), uniform(SIZE, 3), uniform(3)
    graph, given = start()
    older = graph.model(graph.Add(graph.MatMul(lstm(graph, given), weights), bias))
    graph, given = start(opset=29)
    cast = graph.Cast(lstm(graph, given), to=TensorProto.FLOAT, round_mode="nearest")
    newer = graph.model(graph.Gemm(cast, weights, bias))
    assert_same_numbers(run(load(newer), x), in_onnx_runtime(older, {"x": x})[0])
    with pytest.raises(Refused, match="data type 24"):
        Ported(graph.model(graph.Cast(cast, to=24)).SerializeToString()).run({"x": x})


def test_two_results_are_no_chain():
    graph, x = start()
    y = lstm(graph, x)
    assert "both results" in why_no_chain(graph.model(y, graph.Softmax(y)))


def test_a_bias_and_an_activation_join_their_product():
    graph, x = start()
    y = graph.MatMul(spelled_out_norm(graph, lstm(graph, x)), uniform(SIZE, 3))
    model = assert_matches(graph.model(graph.Tanh(graph.Add(uniform(3), y))), uniform(2, 3, SIZE))
    assert layer_kinds(model) == [
        RNN[f"{kind}_LAYER"] for kind in ["RECURRENT", "NORMALIZATION", "DENSE"]
    ]


def scaled_ends():
    graph, x = start()
    y = lstm(graph, graph.Add(graph.Mul(x, 1 + uniform(SIZE)), uniform(SIZE)))
    return graph.model(graph.Tanh(graph.Sub(y, uniform(SIZE))))


def test_a_constant_scale_and_shift_is_a_layer_of_its_own(tmp_path):
    x = uniform(2, 3, SIZE)
    model = assert_matches(scaled_ends(), x)
    kinds = [RNN[f"{kind}_LAYER"] for kind in ["SCALING", "RECURRENT", "SCALING"]]
    call("model_save", model, bytes(tmp_path / "saved"))
    saved = load(tmp_path / "saved")
    assert layer_kinds(model) == layer_kinds(saved) == kinds
    np.testing.assert_array_equal(run(saved, x), run(model, x))


def test_standardizing_keeps_the_digits_of_an_input_far_from_zero():
    graph, x = start()
    mean = 30000 + uniform(SIZE)
    y = lstm(graph, graph.Div(graph.Sub(x, mean), 0.7 + uniform(SIZE)))
    assert_matches(graph.model(y), mean + uniform(5, 3, SIZE))


def test_an_old_softmax_takes_all_the_later_axes():
    graph, x = start(opset=11)
    y = graph.Squeeze(graph.recurrent("GRU", x, SIZE, SIZE)[0], axes=[1])
    assert "across the steps or the rows" in why_no_chain(graph.model(graph.Softmax(y)))


def random_node(g, x, shape):
    """One that is valid on that shape, but may do anything to its meaning."""
    rank = len(shape)
    axis = random.randrange(rank)
    order = random.sample(range(rank), rank)
    merged = [*shape[: max(axis - 1, 0)], -1, *shape[axis + 1 :]]
    choices = [
        lambda: g.Transpose(x, perm=order),
        lambda: g.Reshape(x, [shape[each] for each in order]),
        lambda: g.Reshape(x, merged),
        lambda: g.Unsqueeze(x, [axis]),
        lambda: g.Squeeze(x),
        lambda: g.Gather(x, random.choice([0, -1, shape[axis] - 1, shape[axis] // 2]), axis=axis),
        lambda: g.Slice(x, [random.choice([0, -1])], [random.choice([END, SIZE])], [axis]),
        lambda: g.Slice(x, [-1], [-END], [axis], [-1]),
        lambda: g.Softmax(x, axis=axis),
        lambda: g.MatMul(x, uniform(shape[-1], SIZE)),
        lambda: g.Add(x, uniform(shape[axis], *[1] * (rank - 1 - axis))),
        lambda: g.Mul(uniform(shape[axis], *[1] * (rank - 1 - axis)), x),
        lambda: g.Add(x, x),
        lambda: g.ReduceSum(x, [axis]),
        lambda: g.Tanh(x),
        lambda: g.LayerNormalization(x, uniform(*shape[axis:]), axis=axis, epsilon=0.1),
    ]
    if shape[-1] == SIZE:
        choices.append(lambda: spelled_out_norm(g, x, 0.1, axes=[axis], keepdims=1))
    if rank == 3:
        direction = random.choice(["forward", "reverse", "bidirectional"])
        choices += [
            lambda: random.choice(g.recurrent("GRU", x, shape[2], SIZE, direction=direction))
        ] * 4
    return random.choice(choices)()


def with_free_sizes(file):
    for size, name in zip(file.graph.input[0].type.tensor_type.shape.dim, "AB", strict=False):
        size.dim_param = name
    return file


def test_a_random_graph_is_never_misread():
    loaded = loaded_for_more_steps = 0
    for seed in range(int(os.environ.get("RNN_TEST_GRAPHS", "600"))):
        random.seed(seed)
        x = uniform(random.choice([1, SIZE, SIZE]), random.choice([1, SIZE, SIZE]), SIZE)
        graph, y = start(shape=x.shape)
        y = swapped(graph, y) if seed % 2 else y
        y = lstm(graph, y, direction=random.choice(["forward", "reverse"]))
        y = swapped(graph, y) if seed % 4 == 1 else y
        for _ in range(random.randint(1, 4)):
            shape = in_onnx_runtime(graph.model(y), {"x": x})[0].shape
            y = random_node(graph, y, shape) if shape and 0 not in shape else y
        y = graph.Relu(y)  # so that it is neither a state nor a bare node's output
        assert_ports_match(graph.model(y), {"x": x})
        model = load(graph.model(y))
        if not layer_kinds(model):
            continue
        got = execute(model, next(sessions(model)), x)
        wanted = in_onnx_runtime(graph.model(y), {"x": x})[0]
        assert_same_numbers(got.reshape(-1), wanted.reshape(-1))
        loaded += 1

        # A Reshape's constants stand for the sizes, and a Squeeze drops an axis of one step.
        if not any(
            node.op_type == "Reshape" or len(node.input) == 1 and node.op_type == "Squeeze"
            for node in graph.nodes
        ):
            x = uniform(*((x.shape[0], SIZE + 2) if seed % 2 else (SIZE + 2, x.shape[1])), SIZE)
            wanted = in_onnx_runtime(with_free_sizes(graph.model(y)), {"x": x})[0]
            assert_same_numbers(run(model, x).reshape(-1), wanted.reshape(-1))
            loaded_for_more_steps += 1
    assert loaded > 100 and loaded_for_more_steps > 50


def test_a_selection_chains_nodes_from_anywhere_and_keeps_their_own_states():
    def file_with(between):
        graph, x = start()
        learned = graph.Expand(uniform(1, 1, SIZE), state_shape(graph, x))
        y = getattr(graph, between)(lstm(graph, x, "", learned, clip=0.3))
        zeros = graph.Slice(graph.ConstantOfShape(state_shape(graph, y)), [0], [1], [0])
        return graph.model(lstm(graph, y, "", zeros, direction="reverse"))

    file, x = file_with("Atan"), uniform(5, 3, SIZE)
    branch = helper.make_graph([file.graph.node.pop(-2)], "branch", [], [])
    file.graph.node.append(helper.make_node("If", ["x"], ["unused"], then_branch=branch))
    with pytest.raises(
        AssertionError, match="#2. is none of.*#0 .LSTM, 4 units., #1 .LSTM, 4 units, in a subgraph"
    ):
        load(file, "#0,#2")
    model = load(file, "#0, #1")
    wanted = in_onnx_runtime(file_with("Identity"), {"x": x})[0]
    assert_same_numbers(execute(model, next(sessions(model)), x), wanted)


def test_the_program_follows_the_file_and_saves_its_choices(tmp_path):
    graph, x = start()
    file = graph.model(graph.Gather(lstm(graph, swapped(graph, x)), -1))
    helper.set_model_props(file, {"labels": "a,b,c,d"})
    paths = {name: tmp_path / name for name in ["exported", "saved", "x.npy", "y.npy"]}
    paths["exported"].write_bytes(file.SerializeToString())
    x = uniform(3, 5, SIZE)
    wanted = in_onnx_runtime(file, {"x": x})[0]
    rnn("convert", paths["exported"], paths["saved"])

    def run(name, x, *options):
        np.save(paths["x.npy"], x)
        rnn("run", paths[name], paths["x.npy"], "-o", paths["y.npy"], *options)
        return np.load(paths["y.npy"])

    for name in ["exported", "saved"]:
        info = rnn("info", paths[name])
        assert "at the last step\nlayout: [batch, steps]" in info and "labels: a,b,c,d" in info
        assert_same_numbers(run(name, x), wanted)
        assert_same_numbers(run(name, x, "--every-step")[:, -1], wanted)
        assert_same_numbers(run(name, x.swapaxes(0, 1), "--steps-first"), wanted)
