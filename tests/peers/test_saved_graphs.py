"""ONNX graphs give the same bits once they are saved and loaded, and a file whose parts disagree is
refused."""

import json
import struct

import numpy as np
import pytest
import safetensors.numpy
from library import RNN, assert_close, call, create
from onnx import TensorProto, helper
from onnx_files import Graph, in_onnx_runtime, load, query, uniform
from ports import Ported, Refused

PRECISIONS = ["BF16", "F16", "INT16", "INT8"]
EXTREMES = {
    TensorProto.UINT8: [0, 255],
    TensorProto.INT8: [-128, 127],
    TensorProto.UINT16: [1, 65535],
    TensorProto.INT16: [-32768, 32767],
    TensorProto.INT32: [-(2**31), 2**31 - 1],
    TensorProto.INT64: [-(2**63), 2**53 + 1],
    TensorProto.BOOL: [True, False],
    TensorProto.FLOAT16: [-65504.0, 2.0**-24],
    TensorProto.BFLOAT16: [-1.5, 2.0**100],
    TensorProto.DOUBLE: [-np.inf, 1 + 2.0**-23],
}


def floats(*names):
    return [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]


def constant(graph, kind, values):
    return graph.Constant(value=helper.make_tensor("", kind, [len(values)], values))


def with_outputs(graph, **outputs):
    for name, value in outputs.items():
        graph.nodes.append(helper.make_node("Identity", [value], [name]))
    file = graph.model()
    file.graph.output.extend(floats(*outputs))
    return file


def chain():
    np.random.seed(1)
    graph = Graph()
    x, h = graph.input("x", [None, 2, 3]), graph.input("h", [1, 2, 4])
    y, final = graph.recurrent("GRU", x, 3, 4, "", h)
    return with_outputs(graph, y=graph.MatMul(graph.Squeeze(y, [1]), uniform(4, 3)), next_h=final)


def nested():
    """A branch in a loop, and a constant of each type."""
    np.random.seed(2)
    graph, body, then, otherwise = Graph(), Graph(), Graph(), Graph()
    x, h = graph.input("x", [None, 2, 3]), graph.input("h", [2, 3])
    branches = {
        "then_branch": (then, then.Tanh(then.MatMul("sum", uniform(3, 3)))),
        "else_branch": (otherwise, otherwise.LeakyRelu("sum", alpha=0.25)),
    }
    for name, (branch, result) in branches.items():
        branches[name] = helper.make_graph(
            branch.nodes, name, [], floats(result), branch.initializers
        )
    body.nodes.append(helper.make_node("Add", ["state", "step"], ["sum"]))
    state = body.If(constant(body, TensorProto.BOOL, [True]), **branches)
    inner = helper.make_graph(body.nodes, "body", floats("state", "step"), floats(state))
    final = graph.Scan(h, x, body=inner, num_scan_inputs=1)
    numbers = [graph.Cast(constant(graph, kind, [0, 1]), to=TensorProto.FLOAT) for kind in EXTREMES]
    return with_outputs(graph, y=graph.Concat(*numbers, axis=0), next_h=final)


def products():
    """Every kind of product, with weights whose channels differ widely in size."""
    np.random.seed(3)

    def weights(shape, axis):
        sizes = np.float32(0.25 ** (np.arange(shape[axis]) % 4))
        return uniform(*shape) * np.expand_dims(
            sizes, [at for at in range(len(shape)) if at != axis]
        )

    graph = Graph()
    x = graph.Conv(graph.input("x", [2, 16, 5]), weights([24, 16, 3], 0), uniform(24))
    x = graph.Transpose(graph.ConvTranspose(x, weights([24, 32, 2], 1)), perm=[2, 0, 1])
    x = graph.Reshape(graph.recurrent("LSTM", x, 32, 16, direction="bidirectional")[0], [8, 32])
    x = graph.Gemm(graph.MatMul(x, weights([32, 20], 1)), weights([16, 20], 0), transB=1)
    return with_outputs(graph, y=graph.Gemm(x, weights([16, 7], 1)))


@pytest.fixture
def saved(tmp_path):
    def save(model):
        call("model_save", model, bytes(tmp_path / "saved"))
        return (tmp_path / "saved").read_bytes()

    return save


def from_bytes(data):
    return create("model_load_memory", data, len(data), None)


def carrying(file):
    model = load(file)
    call("model_carry", model, b"next_h", b"h")
    return model


def results(session, x):
    return [session.run({"x": x}, flags) for flags in (0, RNN["CONTINUE"])]


def assert_same_bits(got, wanted):
    for one, other in zip(got, wanted, strict=True):
        assert list(one) == list(other)
        for name, array in one.items():
            assert (array.shape, array.dtype) == (other[name].shape, other[name].dtype)
            assert array.tobytes() == other[name].tobytes()


def header_of(data):
    return json.loads(data[8 : 8 + struct.unpack_from("<Q", data)[0]])


def metadata_of(data):
    return header_of(data)["__metadata__"]


@pytest.mark.parametrize("build", [chain, nested])
def test_a_loaded_copy_is_the_same(build, saved):
    file, x = build(), uniform(3, 2, 3)
    helper.set_model_props(file, {"author": "nobody"})
    data = saved(carrying(file))
    assert metadata_of(data).items() >= {"librnn_c.format": "2", "author": "nobody"}.items()
    assert saved(from_bytes(data)) == data
    copy = Ported(data)
    assert copy.is_chain == (build is chain)
    assert_same_bits(
        results(copy, x), results(Ported(file.SerializeToString(), {"h": "next_h"}), x)
    )


@pytest.mark.parametrize("kind", EXTREMES)
def test_a_constant_keeps_its_type(kind, saved):
    graph, values = Graph(), EXTREMES[kind]
    wide = TensorProto.FLOAT if isinstance(values[0], float) else TensorProto.INT64
    data = saved(load(with_outputs(graph, y=graph.Cast(constant(graph, kind, values), to=wide))))
    assert Ported(data).run({})["y"].tolist() == values
    (stored,) = (each for name, each in header_of(data).items() if name.startswith("constants."))
    held_as = TensorProto.FLOAT if kind == TensorProto.DOUBLE else kind
    assert np.diff(stored["data_offsets"]) == 2 * helper.tensor_dtype_to_np_dtype(held_as).itemsize


def test_names_hold_any_bytes(saved):
    awkward = b'\xff\0",\n\xed\xa0'
    graph = Graph()
    graph.nodes.append(helper.make_node("Neg", [graph.input("x", [3])], ["_" * 7], name="_" * 7))
    file = with_outputs(graph, y="_" * 7).SerializeToString().replace(b"_" * 7, awkward)
    data, x = saved(from_bytes(file)), uniform(3)
    assert safetensors.numpy.load(data)["graph"].tobytes().count(awkward) == 3
    assert saved(from_bytes(data)) == data
    np.testing.assert_array_equal(Ported(data).run({"x": x})["y"], -x)


def test_more_constants_than_a_header_could_list(saved):
    graph = Graph()
    graph.input("x", [1])
    count = 70_000
    file = with_outputs(graph, y=graph.Add("x", "last"))
    for index in range(count):
        name = "last" if index == count - 1 else str(index)
        file.graph.initializer.add(name=name, data_type=TensorProto.FLOAT, float_data=[index])
    assert Ported(saved(load(file))).run({"x": np.float32([1])})["y"] == count


def test_a_chain_keeps_weights_that_were_changed(saved):
    file, x = chain(), uniform(3, 2, 3)
    model, weights = carrying(file), uniform(1, 12, 4)
    call("model_set_weights", model, 0, 0, "HIDDEN_WEIGHTS", "ONNX", weights)
    file.graph.initializer[1].raw_data = weights.tobytes()
    wanted = in_onnx_runtime(file, {"x": x, "h": np.zeros([1, 2, 4], np.float32)})
    for got, array in zip(Ported(saved(model)).run({"x": x}).values(), wanted, strict=True):
        assert_close(got, array)


def test_a_chain_without_its_graph_is_format_1(saved):
    extended = load(chain())
    call("model_add_activation", extended, "TANH")
    for model in extended, load(chain(), "#0"):
        assert metadata_of(saved(model))["librnn_c.format"] == "1"


@pytest.mark.parametrize("precision", PRECISIONS)
def test_products_are_narrow(precision, saved):
    file, x = products(), uniform(2, 16, 5)
    model = load(file)
    whole = query("model_query", model, "MODEL_WEIGHT_BYTES")
    assert whole == 4 * query("model_query", model, "MODEL_PARAMETER_COUNT")
    call("model_set_precision", model, precision)
    data = saved(model)
    assert saved(from_bytes(data)) == data
    assert query("model_query", from_bytes(data), "MODEL_PRECISION") == RNN[precision]

    sizes = [
        each["data_offsets"][1] - each["data_offsets"][0]
        for name, each in header_of(data).items()
        if name.startswith("constants.") and each["dtype"] != "I64"
    ]
    assert query("model_query", model, "MODEL_WEIGHT_BYTES") == sum(sizes)
    assert sum(sizes) < whole * (0.35 if precision == "INT8" else 0.6)

    # Each output keeps its digits, however small it is beside the others.
    got, wanted = Ported(data).run({"x": x})["y"], in_onnx_runtime(file, {"x": x})[0]
    decibels = 10 * np.log10((wanted**2).sum(0) / ((got - wanted) ** 2).sum(0))
    assert decibels.min() > {"BF16": 35, "F16": 53, "INT16": 75, "INT8": 28}[precision]


def rewritten(data, old, new):
    tensors = safetensors.numpy.load(data)
    graph = tensors["graph"].tobytes()
    assert old in graph
    tensors["graph"] = np.frombuffer(graph.replace(old, new, 1), np.uint8)
    return safetensors.numpy.save(tensors, metadata_of(data))


LINKS = b"\1\1x\1y\1\6GRU0_1\0\0\0"
UNITS = b"hidden_size\2\0\1"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (LINKS, b"\0", "no layer holds them"),
        (LINKS, b"\1\1q\1y\1\6GRU0_1\0\0\0", 'no input named "q"'),
        (LINKS, b"\1\1x\1q\1\6GRU0_1\0\0\0", 'no output named "q"'),
        (LINKS, b"\1\1x\1y\0\0\0\0", "links 0 nodes to 1 recurrent layer"),
        (LINKS, b"\1\1x\1y\1\0\0\0\0", "no node of its own"),
        (LINKS, b"\1\1x\1y\1\1y\0\0\0", "no recurrent node does"),
        (LINKS, b"\1\1x\1y\1\6GRU0_1\x7f\0\0", "the flags 127"),
        (UNITS + b"\4", UNITS + b"\3", "does not fit layer 0"),
        (b"\3GRU\0", b"\3RNN\0", "does not fit layer 0"),
        (b"\1h\1\1\3", b"\1g\1\1\3", 'reads "h", which nothing defines'),
        (LINKS, b"\1\xff\xff\xff\xff\x7f", "past its end"),
    ],
)
def test_a_chain_whose_parts_disagree(old, new, cause, saved):
    data = saved(carrying(chain()))
    with pytest.raises(Refused, match=cause) as refusal:
        Ported(rewritten(data, old, new))
    assert refusal.value.status == RNN["BAD_FILE"]


@pytest.mark.parametrize(
    ("network", "limit"),
    [
        (b"\0\0\0\1\0\0\0\0\0\0\1\0\5\0\0\0\1" * 100_000, "the depth of nested graphs is 17"),
        (b"\x81\x80\x40" + b"\0\0\0" * (2**20 + 1), "nodes, attributes and names is 1048577"),
        (b"\1\0\1\1\x09" + b"\1" * 9, "rank is 9"),
        (b"\0\0\1\0\1\2\x80\x80\x80\1\x80\x80\x80\1\1\0\0", r"2\^40 elements"),
    ],
    ids=["nesting", "entries", "rank", "elements"],
)
def test_the_limits_hold(network, limit):
    graph = np.frombuffer(b"\x11\0" + network, np.uint8)
    metadata = {"librnn_c.format": "2", "librnn_c.tensor_count": "1"}
    with pytest.raises(Refused, match=limit) as refusal:
        Ported(safetensors.numpy.save({"graph": graph}, metadata))
    assert refusal.value.status == RNN["LIMIT_EXCEEDED"]
