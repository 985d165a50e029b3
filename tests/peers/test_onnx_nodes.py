"""Single RNN, GRU and LSTM nodes: ONNX's own tests, and every attribute, input and number type."""

import random
from pathlib import Path

import numpy as np
import onnx
import pytest
from library import RNN, assert_close, assert_state, call, sessions
from onnx import TensorProto, helper, numpy_helper
from onnx_files import GATES, Graph, execute, flags_of, in_onnx_runtime, load, uniform, why_no_chain
from test_onnx_runtime import ACTIVATIONS, PLACES

NODE_TESTS = sorted(
    folder
    for pattern in ["test_gru_*", "test_lstm_*", "test_rnn_*", "test_simple_rnn_*"]
    for folder in (Path(onnx.__file__).parent / "backend/test/data/node").glob(pattern)
)


def check_node(model, batch_first, x, outputs, lengths=None, states=()):
    """outputs are Y, Y_h and Y_c, or None, and all arrays are as the node has them."""
    y, *final = outputs
    as_ours = (lambda state: state.swapaxes(0, 1).copy()) if batch_first else (lambda state: state)
    for session in sessions(model):
        flags = RNN["CONTINUE"] if states else 0
        for which, state in zip(["HIDDEN", "CELL"], states, strict=False):
            call("session_set_state", session, 0, which, as_ours(state))
        if lengths is not None:
            call("session_set_lengths", session, lengths)
            flags |= RNN["USE_LENGTHS"]
        got = execute(model, session, x, flags)
        if y is None:
            assert_close(got.reshape(-1), as_ours(final[0]).swapaxes(0, 1).reshape(-1))
        else:
            assert_close(got, (y if batch_first else y.swapaxes(1, 2)).reshape(*x.shape[:2], -1))
        for which, state in zip(["HIDDEN", "CELL"], final, strict=False):
            if state is not None:
                assert_state(session, 0, which, as_ours(state))


def test_all_of_onnxs_node_tests_are_found():
    assert len(NODE_TESTS) >= 12


@pytest.mark.parametrize("folder", NODE_TESTS, ids=lambda folder: folder.name)
def test_onnxs_node_test(folder):
    file = onnx.load(folder / "model.onnx")
    graph, node = file.graph, file.graph.node[0]
    arrays = {
        port.name: numpy_helper.to_array(
            onnx.load_tensor(folder / f"test_data_set_0/{kind}_{index}.pb")
        )
        for kind, ports in [("input", graph.input), ("output", graph.output)]
        for index, port in enumerate(ports)
    }
    # The tests feed their weights at run time, where a model's file has them in it.
    assert '"W" is not a floating-point constant' in why_no_chain(file)
    for name in {"W", "R", "B", "P"} & set(arrays):
        graph.initializer.append(numpy_helper.from_array(arrays[name], name))
    batch_first = any(each.name == "layout" and each.i == 1 for each in node.attribute)
    states = [arrays[name] for name in ["initial_h", "initial_c"] if name in arrays]
    outputs = [arrays.get(name) for name in node.output]
    check_node(load(file), batch_first, arrays["X"], outputs, arrays.get("sequence_lens"), states)


def random_attributes(operator):
    attributes = {"direction": random.choice(["forward", "reverse", "bidirectional"])}
    if operator == "GRU":
        attributes["linear_before_reset"] = random.randint(0, 1)
    if operator == "LSTM":
        attributes["input_forget"] = random.randint(0, 1)
    if random.random() < 0.5:
        attributes["clip"] = random.choice([0.4, np.inf])
    # ONNX Runtime indexes an RNN's parameters by direction, so its directions must be alike.
    shared = random.choice(list(ACTIVATIONS))
    choices = {"GATE": ["Sigmoid", "HardSigmoid", "Softsign"]}
    for place in PLACES[operator] * (2 if attributes["direction"] == "bidirectional" else 1):
        name = shared if operator == "RNN" else random.choice(choices.get(place, list(ACTIVATIONS)))
        attributes.setdefault("activations", []).append(name)
        for field, value in zip(["alpha", "beta"], ACTIVATIONS[name][1], strict=False):
            attributes.setdefault(f"activation_{field}", []).append(value * random.uniform(0.5, 1))
    return attributes


@pytest.mark.parametrize("seed", range(96))
def test_every_attribute_and_input_in_both_layouts(seed):
    random.seed(seed)
    operator, opset = random.choice(list(GATES)), 7 + seed % 16
    attributes = random_attributes(operator)
    sides = 2 if attributes["direction"] == "bidirectional" else 1
    x, lengths = uniform(5, 3, 4), np.array([2, 5, 3], np.int32)
    states = {name: uniform(sides, 3, 6) for name in ["h", "c"][: 1 + (operator == "LSTM")]}

    def file_with(**layout):
        np.random.seed(seed)
        graph = Graph(opset)
        inputs = [graph.input("lengths", ["N"], TensorProto.INT32)]
        inputs += [
            graph.input(name, ["N", sides, 6] if layout else [sides, "N", 6]) for name in states
        ]
        inputs += [uniform(sides, 18)] if operator == "LSTM" else []
        x = graph.input("x", [None, None, 4])
        return graph.model(*graph.recurrent(operator, x, 4, 6, *inputs, **attributes, **layout))

    y, *final = in_onnx_runtime(file_with(), {"x": x, "lengths": lengths, **states})
    check_node(load(file_with()), False, x, [y, *final], lengths, list(states.values()))
    if opset >= 14:  # ONNX Runtime cannot run this layout
        model = load(file_with(layout=1))
        assert flags_of(model) == RNN["BATCH_FIRST"]
        outputs = [y.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in final)]
        given = [state.swapaxes(0, 1) for state in states.values()]
        check_node(model, True, x.swapaxes(0, 1), outputs, lengths, given)


def bare_file(operator="LSTM", **attributes):
    np.random.seed(0)
    graph = Graph()
    return graph.model(
        *graph.recurrent(operator, graph.input("x", ["T", "N", 4]), 4, 6, **attributes)
    )


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("kind", ["FLOAT", "FLOAT16", "BFLOAT16", "DOUBLE"])
@pytest.mark.parametrize("in_nodes", [False, True])
def test_weights_in_every_type_and_place(kind, raw, in_nodes):
    exact, file, x = bare_file(), bare_file(), uniform(5, 3, 4)
    number_type = getattr(TensorProto, kind)
    for plain, stored in zip(exact.graph.initializer, file.graph.initializer, strict=True):
        array = numpy_helper.to_array(plain).astype(helper.tensor_dtype_to_np_dtype(number_type))
        plain.CopyFrom(numpy_helper.from_array(array.astype(np.float32), plain.name))
        values = array.tobytes() if raw else array
        stored.CopyFrom(helper.make_tensor(plain.name, number_type, array.shape, values, raw))
        if in_nodes:
            file.graph.node.insert(0, helper.make_node("Constant", [], [plain.name], value=stored))
    if in_nodes:
        file.graph.ClearField("initializer")
    check_node(load(file), False, x, in_onnx_runtime(exact, {"x": x}))


def test_parameters_that_are_left_out_have_the_specifications_defaults():
    names, x = ["HardSigmoid", "leakyrelu", "Affine"], uniform(5, 3, 4)
    spelled_out = bare_file(
        activations=names, activation_alpha=[0.2, 0.01, 1.0], activation_beta=[0.5, 0.0]
    )
    check_node(load(bare_file(activations=names)), False, x, in_onnx_runtime(spelled_out, {"x": x}))


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"output_sequence": 1}, '"output_sequence" .* is repeated, or not known'),
        ({"linear_before_reset": 1}, '"linear_before_reset" .* is repeated, or not known'),
        ({"direction": "both"}, 'direction is "both"'),
        ({"layout": 2}, "layout is 2"),
        ({"clip": -1.0}, "clip is -1"),
        ({"clip": 3}, '"clip" has the wrong type'),
        ({"activations": ["Sigmoid", "Tanh"]}, "2 activations; expected 3"),
        ({"activations": ["Sigmoid", "Tanh", "Gelu"]}, '"Gelu"'),
        ({"activations": ["Sigmoid", "ScaledTanh", "Tanh"]}, "has no default"),
        (
            {"activations": ["Sigmoid", "Elu", "Tanh"], "activation_alpha": [0.0, 0.5, 0.0]},
            "not clear",
        ),
    ],
)
def test_an_attribute_that_cannot_be_honoured_is_refused(attributes, message):
    for selection in [None, "#0"]:
        with pytest.raises(AssertionError, match=message):
            load(bare_file(**attributes), selection)
