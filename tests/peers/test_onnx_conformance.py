"""The onnx package's own node tests, for every operator that we have and the types that ports have.
Each must give the right result, or be refused with what it needs."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from library import CHECKOUT, RNN
from onnx import numpy_helper
from ports import TYPES, Ported, Refused, instruction_sets

OPERATORS = {
    name
    for source in (CHECKOUT / "src/graph").glob("*.cpp")
    for name in re.findall(r'^ +\{"(\w+)", ', source.read_text(), re.M)
}
# Files hold the later inputs of these as initializers. Every other input stays a port.
WITH_WEIGHTS = re.compile(r"(Conv.*|QLinearConv|RNN|GRU|LSTM|.*Normalization|Resize|Pad)$")
# What is refused, by a word of its message.
REFUSALS = {
    "cubic": r"resize.*cubic",
    "antialias": r"resize.*antialias",
    "its output": r"maxpool_with_argmax",
    "training_mode": r"training_dropout(?!_zero_ratio)",
    "align_corners": r"downsample_scales_linear_align_corners",
    "opset 8": r"test_scan_sum",
}


def operators_in(graph):
    for node in graph.node:
        yield node.op_type
        for attribute in node.attribute:
            yield from operators_in(attribute.g)


def has_port_type(port):
    code = port.type.tensor_type.elem_type
    return code != 0 and onnx.helper.tensor_dtype_to_np_dtype(code) in [*TYPES, np.float64]


def cases():
    for folder in sorted((Path(onnx.__file__).parent / "backend/test/data/node").iterdir()):
        model = onnx.load(folder / "model.onnx")
        graph = model.graph
        opset = max(each.version for each in model.opset_import)
        if (
            set(operators_in(graph)) <= OPERATORS
            and opset >= 7
            and all(map(has_port_type, [*graph.input, *graph.output]))
        ):
            yield folder


CASES = list(cases())


def refusal_for(name):
    return next((word for word, names in REFUSALS.items() if re.search(names, name)), None)


def arrays(folder, side, ports):
    return {
        port.name: numpy_helper.to_array(
            onnx.load_tensor(folder / f"test_data_set_0/{side}_{index}.pb")
        )
        for index, port in enumerate(ports)
    }


def saturated_product(a, a_scale, a_zero, b, b_scale, b_zero, scale, zero):
    sums = (a.astype(int) - a_zero) @ (b.astype(int) - b_zero)
    factor = a_scale.astype(float) * b_scale / scale
    return np.clip(np.rint(sums * factor) + zero, -128, 127).astype(np.int8)


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_node(folder):
    model = onnx.load(folder / "model.onnx")
    graph = model.graph
    inputs, wanted = arrays(folder, "input", graph.input), arrays(folder, "output", graph.output)
    if len(graph.node) == 1 and WITH_WEIGHTS.match(graph.node[0].op_type):
        for name in filter(None, graph.node[0].input[1:]):
            graph.initializer.append(numpy_helper.from_array(inputs.pop(name), name))
    data = model.SerializeToString()
    # These hold results that wrapped around, where the specification and ONNX Runtime saturate.
    if re.match(r"test_qlinearmatmul_.D_int8", folder.name):
        wanted = {name: saturated_product(*inputs.values()) for name in wanted}
    if word := refusal_for(folder.name):
        with pytest.raises(Refused, match=word) as refusal:
            Ported(data).run(inputs)
        assert refusal.value.status == RNN["UNSUPPORTED"]
        return
    for isa in instruction_sets():
        for name, got in Ported(data, max_isa=isa).run(inputs).items():
            expected = wanted[name]
            assert got.shape == expected.shape
            assert got.dtype == (np.float32 if expected.dtype == np.float64 else expected.dtype)
            if expected.dtype.kind != "f":
                np.testing.assert_array_equal(got, expected)
                continue
            # The package's own relative tolerance, and f32's rounding of a difference near zero.
            np.testing.assert_allclose(got, expected, rtol=1e-3, atol=1e-6)


def test_few_are_refused():
    assert len(CASES) > 900
    assert sum(refusal_for(folder.name) is not None for folder in CASES) < len(CASES) / 20
