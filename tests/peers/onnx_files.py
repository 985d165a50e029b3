"""Builds ONNX files, and runs them both here and in ONNX Runtime."""

import ctypes
import re

import numpy as np
import onnx
import onnxruntime
import pytest
from library import RNN, assert_close, call, create, sessions
from onnx import helper, numpy_helper
from ports import Ported

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def uniform(*shape):
    return np.random.uniform(-0.5, 0.5, shape).astype(np.float32)


class Graph:
    """graph.Relu(x) adds a node and returns its output. An array or a list is an initializer."""

    def __init__(self, opset=17):
        self.opset = opset
        self.nodes, self.inputs, self.initializers = [], [], []

    def input(self, name, shape, kind=onnx.TensorProto.FLOAT):
        self.inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def name_of(self, value):
        if isinstance(value, str):
            return value
        name = f"constant{len(self.initializers)}"
        array = np.float32(value) if isinstance(value, float) else np.asarray(value)
        self.initializers.append(numpy_helper.from_array(array, name))
        return name

    def __getattr__(self, operator):
        def add(*inputs, outputs=1, **attributes):
            names = [f"{operator}{len(self.nodes)}_{index}" for index in range(outputs)]
            inputs = [self.name_of(each) for each in inputs]
            self.nodes.append(helper.make_node(operator, inputs, names, **attributes))
            return names if outputs > 1 else names[0]

        return add

    def recurrent(self, operator, x, width, units, *later_inputs, **attributes):
        """With random weights. Returns all of the node's outputs."""
        sides = 2 if attributes.get("direction") == "bidirectional" else 1
        rows = GATES[operator] * units
        weights = uniform(sides, rows, width), uniform(sides, rows, units), uniform(sides, 2 * rows)
        count = 3 if operator == "LSTM" else 2
        add = getattr(self, operator)
        return add(x, *weights, *later_inputs, outputs=count, hidden_size=units, **attributes)

    def model(self, *outputs):
        ports = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(self.nodes, "test", self.inputs, ports, self.initializers)
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)


def load(file, selection=None):
    """From a path, or from a ModelProto."""
    selection = selection and selection.encode()
    if not isinstance(file, onnx.ModelProto):
        return create("model_load", bytes(file), selection)
    content = file.SerializeToString()
    return create("model_load_memory", content, len(content), selection)


def refusal(file, selection=None):
    with pytest.raises(AssertionError) as caught:
        load(file, selection)
    return str(caught.value).splitlines()[0]


def why_no_chain(file):
    """Of a file that loads, but not as layers."""
    model = load(file)
    assert not layer_kinds(model)
    with pytest.raises(AssertionError, match="no chain") as caught:
        call("model_set_call_flags", model, 0)
    return str(caught.value).splitlines()[0]


def assert_ports_match(file, feeds):
    content = file.SerializeToString() if isinstance(file, onnx.ModelProto) else file.read_bytes()
    results = Ported(content).run(feeds).values()
    for got, wanted in zip(results, in_onnx_runtime(file, feeds), strict=True):
        assert got.shape == wanted.shape
        assert_close(got, wanted)


def suggestion(message):
    """The selection in it, or None."""
    found = re.search(r'such as "([^"]*)"', message)
    return found and found[1]


def query(function, *arguments):
    value = ctypes.c_int64()
    call(function, *arguments, ctypes.byref(value))
    return value.value


def flags_of(model):
    return query("model_query", model, "MODEL_CALL_FLAGS")


def layer_kinds(model):
    count = query("model_query", model, "MODEL_LAYER_COUNT")
    return [query("model_query_layer", model, layer, "LAYER_KIND") for layer in range(count)]


def recurrent_layers(model):
    return [at for at, kind in enumerate(layer_kinds(model)) if kind == RNN["RECURRENT_LAYER"]]


def execute(model, session, x, more_flags=0):
    """With the layout and the steps that the model asks for."""
    flags = flags_of(model) | more_flags
    steps, batch = x.shape[1::-1] if flags & RNN["BATCH_FIRST"] else x.shape[:2]
    leading = [batch] if flags & (RNN["LAST_STEP"] | RNN["FINAL_STATE"]) else x.shape[:2]
    width = query("model_query", model, "MODEL_OUTPUT_SIZE")
    output = np.full((*leading, width), np.nan, np.float32)
    takes_tokens = query("model_query", model, "MODEL_VOCABULARY_SIZE") != 0
    x = np.ascontiguousarray(x, np.int32 if takes_tokens else np.float32)
    call("execute_tokens" if takes_tokens else "execute", session, steps, batch, x, output, flags)
    return output


def in_onnx_runtime(file, feeds):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    content = file.SerializeToString() if isinstance(file, onnx.ModelProto) else file
    return onnxruntime.InferenceSession(content, options).run(None, feeds)


def assert_same_numbers(got, wanted):
    """Only axes of size 1 may differ."""
    assert_close(np.squeeze(got), np.squeeze(wanted))
    assert np.squeeze(got).shape == np.squeeze(wanted).shape


def run(model, x):
    return execute(model, next(sessions(model)), x)


def assert_matches(file, x):
    """For a graph whose only input is x, and whose first output is its result."""
    model = load(file)
    wanted = in_onnx_runtime(file, {"x": x})[0]
    for session in sessions(model):
        assert_same_numbers(execute(model, session, x), wanted)
    assert_ports_match(file, {"x": x})
    return model


def assert_stack_matches(model, feeds, outputs):
    """feeds has x, and may have lengths, and h and c as PyTorch stacks them; so may outputs."""
    layers = recurrent_layers(model)
    given = [
        (which, feeds[name]) for name, which in [("h", "HIDDEN"), ("c", "CELL")] if name in feeds
    ]
    for session in sessions(model):
        flags = RNN["CONTINUE"] if given else 0
        for which, stacked in given:
            for layer, state in zip(layers, np.split(stacked, len(layers)), strict=True):
                call("session_set_state", session, layer, which, state)
        if "lengths" in feeds:
            call("session_set_lengths", session, feeds["lengths"].astype(np.int32))
            flags |= RNN["USE_LENGTHS"]
        got, wanted = execute(model, session, feeds["x"], flags), outputs[0]
        if "lengths" in feeds:  # in the padding, a graph's head still computes from zeros
            is_valid = np.arange(feeds["lengths"].max())[:, None] < feeds["lengths"]
            wanted = (
                wanted
                * (is_valid.T if flags_of(model) & RNN["BATCH_FIRST"] else is_valid)[..., None]
            )
        assert_same_numbers(got, wanted)
        for (which, _), stacked in zip(given, outputs[1:], strict=True):
            for layer, state in zip(layers, np.split(stacked, len(layers)), strict=True):
                final = np.full(state.shape, np.nan, np.float32)
                call("session_get_state", session, layer, which, final)
                assert_close(final, state)
