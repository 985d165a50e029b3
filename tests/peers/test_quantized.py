"""Quantized files, at sizes that reach the integer kernels."""

import numpy as np
import pytest
import torch
from library import assert_close
from onnx import TensorProto, helper, load, numpy_helper
from onnx_files import Graph, in_onnx_runtime, uniform
from onnxruntime import quantization
from ports import Ported, Refused, instruction_sets
from test_onnx_advice import Wrapped, export
from torch import nn

pytestmark = pytest.mark.filterwarnings("ignore")


def codes(kind, *shape, extreme=False):
    least, most = np.iinfo(kind).min, np.iinfo(kind).max
    if extreme:
        return np.full(shape, most, kind)
    return np.random.randint(least, most + 1, shape).astype(kind)


def assert_exact(graph, y, x, wanted):
    file = graph.model(y, graph.Cast(y, to=TensorProto.FLOAT))
    file.graph.output[0].type.tensor_type.elem_type = TensorProto.INT32
    for isa in instruction_sets():
        for forced in [0, 1]:
            session = Ported(file.SerializeToString(), max_isa=isa, force_precision=forced)
            integers, numbers = session.run({"x": x}).values()
            np.testing.assert_array_equal(integers, wanted)
            np.testing.assert_array_equal(numbers, wanted.astype(np.float32))


def input_of(graph, x):
    return graph.input("x", x.shape, helper.np_dtype_to_tensor_dtype(x.dtype))


@pytest.mark.parametrize("extreme", [False, True])
@pytest.mark.parametrize("kind", [np.int8, np.uint8])
@pytest.mark.parametrize(("rows", "depth", "units"), [(1, 700, 130), (9, 33, 5), (5, 3000, 64)])
def test_a_product_of_codes_is_exact(rows, depth, units, kind, extreme):
    np.random.seed(0)
    x, weights = (
        codes(np.uint8, rows, depth, extreme=extreme),
        codes(kind, depth, units, extreme=extreme),
    )
    zeros = np.zeros(units, kind) if extreme or kind == np.int8 else codes(kind, units)
    graph = Graph()
    y = graph.MatMulInteger(input_of(graph, x), weights, np.uint8(3), zeros)
    assert_exact(graph, y, x, (x.astype(int) - 3) @ (weights.astype(int) - zeros))


@pytest.mark.parametrize("extreme", [False, True])
@pytest.mark.parametrize("groups", [1, 2])
def test_a_convolution_of_codes_is_exact(groups, extreme):
    np.random.seed(0)
    x = codes(np.uint8, 2, 240, 11, extreme=extreme)
    weights = codes(np.int8, 96, 240 // groups, 5, extreme=extreme)
    graph = Graph()
    y = graph.ConvInteger(input_of(graph, x), weights, np.uint8(7), group=groups, pads=[2, 2])
    as_f64 = [torch.tensor(each.astype(float)) for each in (x.astype(int) - 7, weights)]
    wanted = nn.functional.conv1d(*as_f64, padding=2, groups=groups).numpy().astype(int)
    assert_exact(graph, y, x, wanted)


def test_other_products_of_narrow_integers_wrap_and_take_one_type():
    x, weights = np.int16([[30000, 20000]]), np.int16([[3], [-1]])
    graph = Graph()
    file = graph.model(graph.Einsum(input_of(graph, x), weights, equation="ij,jk"))
    file.graph.output[0].type.tensor_type.elem_type = TensorProto.INT16
    (got,) = Ported(file.SerializeToString()).run({"x": x}).values()
    np.testing.assert_array_equal(got, x @ weights, strict=True)
    with pytest.raises(Refused, match="s16 and f32; expected one type"):
        Ported(graph.model(graph.MatMul("x", uniform(2, 1))).SerializeToString()).run({"x": x})


class Samples(quantization.CalibrationDataReader):
    def __init__(self):
        self.feeds = ({"x": uniform(5, 2, 64)} for _ in range(2))

    def get_next(self):
        return next(self.feeds, None)


def with_unsigned_codes(path):
    """The same numbers. Without VNNI, ONNX Runtime's products of signed codes saturate."""
    model = load(path)
    for tensor in model.graph.initializer:
        if tensor.data_type == TensorProto.INT8:
            codes = numpy_helper.to_array(tensor).view(np.uint8) ^ np.uint8(128)
            tensor.CopyFrom(numpy_helper.from_array(np.asarray(codes), tensor.name))
    return model


@pytest.mark.parametrize("kind", [nn.GRU, nn.LSTM])
@pytest.mark.parametrize("form", ["s8", "u8", "by channel", "QDQ"])
def test_what_onnx_runtimes_quantizer_writes(kind, form, tmp_path):
    torch.manual_seed(0)
    np.random.seed(0)
    network = Wrapped(kind(64, 128, bidirectional=True), nn.Linear(256, 200))
    original, path = export(network, tmp_path / "f32.onnx", (5, 2, 64)), tmp_path / "int8.onnx"
    if form == "QDQ":
        quantization.quantize_static(original, path, Samples())
    else:
        weight_type = quantization.QuantType["QUInt8" if form == "u8" else "QInt8"]
        quantization.quantize_dynamic(
            original, path, per_channel=form == "by channel", weight_type=weight_type
        )
    feeds = {"x": uniform(5, 2, 64)}
    exact = in_onnx_runtime(original, feeds)[0]
    theirs = in_onnx_runtime(path if form == "QDQ" else with_unsigned_codes(path), feeds)[0]
    for isa in instruction_sets():
        (ours,) = Ported(path.read_bytes(), max_isa=isa).run(feeds).values()
        # A code may fall on either side of a rounding, so each is measured against the original.
        assert np.std(ours - exact) < 1.1 * np.std(theirs - exact)
        assert_close(ours, theirs, 0.01)
