import copy
import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
import rnn_c
from rnn_c import ElementType, Port, Tensor
from support import DEMO, assert_close, create_model, create_session, uniform


def create_node(operator, inputs, type="f32", **attributes):
    """`inputs` has each one's type, by name. The output is "y"."""
    model = rnn_c.Model.graph()
    for name, input_type in inputs.items():
        model.add_input(name, type=input_type)
    model.add_node(operator, inputs, "y", **attributes)
    model.add_output("y", type=type)
    return model


def create_summing_model():
    """total += x, and y = -total."""
    model = rnn_c.Model.graph()
    model.add_input("x", [None, 2])
    model.add_input("total", [None, 2])
    model.add_node("Add", ["x", "total"], "next")
    model.add_node("Neg", "next", "y")
    model.add_output("y")
    model.add_output("next", [None, 2])
    model.carry("next", "total")
    return model


def onnx_file(graph):
    model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17]> gru ' + graph)
    for name, shape in ("w", (1, 12, 3)), ("r", (1, 12, 4)):
        model.graph.initializer.append(onnx.numpy_helper.from_array(uniform(*shape), name))
    return model.SerializeToString()


GATED = onnx_file("""(float[1, 1, 3] x, float[1, 1, 4] h) => (float[1, 1, 1, 4] y, float[1, 1, 4] hn) {
    all, hn = GRU <hidden_size = 4> (x, w, r, , , h)
    y = Mul (all, h)
}""")
CHAIN = onnx_file("""(float[steps, batch, 3] x) => (float[steps, 1, batch, 4] y) {
    y = GRU <hidden_size = 4> (x, w, r)
}""")


def test_ports_are_described():
    model = create_summing_model()
    model.add_input("rate", [], "s64")
    assert model.inputs == (
        Port("x", ElementType.F32, (None, 2), None),
        Port("total", ElementType.F32, (None, 2), "next"),
        Port("rate", ElementType.S64, (), None),
    )
    assert [(port.shape, port.carried_with) for port in model.outputs] == [
        (None, None),
        ((None, 2), "total"),
    ]
    plan = rnn_c.Plan(model)
    assert (plan.inputs, plan.outputs) == (model.inputs, model.outputs)
    assert (model.node_count, model.layers) == (2, ())
    assert repr(plan) == "<Plan: ['x', 'total', 'rate'] -> ['y', 'next'], f32>"
    with pytest.raises(rnn_c.UnsupportedError, match="no chain"):
        rnn_c.Session(plan).execute(uniform(1, 1, 2))


def test_a_streamed_file_agrees_with_onnx_runtime_and_kept_outputs_stay():
    model = rnn_c.Model.from_bytes(GATED)
    model.carry("hn", "h")
    session, frames = create_session(model), uniform(5, 1, 1, 3)
    results = [session.run({"x": frame}, continued=True) for frame in frames]
    peer, state = onnxruntime.InferenceSession(GATED), np.zeros((1, 1, 4), np.float32)
    for frame, result in zip(frames, results, strict=True):
        right, state = peer.run(None, {"x": frame, "h": state})
        assert list(result) == ["y"]
        assert_close(result["y"], right)
    assert_close(session.get_carried("h"), state)


def test_a_chain_has_an_input_and_an_output():
    session, tokens = create_session(rnn_c.Model.load(DEMO)), [[3], [4]]
    assert np.array_equal(session.run({"input": tokens})["output"], session.execute(tokens))


def test_a_chains_run_can_be_differentiated():
    session, x = create_session(training=True), uniform(4, 2, 3)
    right = session.backward(session.execute(x), input_gradient=True)
    session.execute(uniform(2, 4, 3))
    output = session.run({"input": x})["output"]
    assert np.array_equal(session.backward(output, input_gradient=True), right)


def test_inputs_in_any_form():
    session, x = create_session(create_node("Neg", {"x": "f32"})), np.arange(6).reshape(2, 3)
    floats = x.astype(np.float32)
    forms = [floats, x, x.tolist(), np.asfortranarray(floats), floats[::-1], floats[:, ::2]]
    forms += [x.astype(dtype) for dtype in (">f4", np.float16, np.float64, np.uint8)]
    forms += [np.frombuffer(floats.tobytes(), np.float32), np.broadcast_to(floats, (2, 2, 3))]
    forms += [2.5, np.float32(3), floats[:0], floats.reshape(1, 1, 1, 1, 1, 1, 2, 3)]
    for form in forms:
        for _ in range(2):  # the second run knows the output's shape
            y = session.run({"x": form})["y"]
            assert y.dtype == np.float32 and np.array_equal(y, -np.asarray(form, np.float32))
    assert np.array_equal(session.run({"x": Tensor.wrap(floats.T)})["y"], -x.T)
    with pytest.raises(TypeError, match="the input 'x' has the dtype complex"):
        session.run({"x": [1j]})


@pytest.mark.parametrize(
    ("type", "values", "dtype", "wrong"),
    [
        ("s64", [2**62 + 1, -1], np.int64, np.uint64(2**63)),
        ("s32", [2**31 - 1], np.int32, 2**31),
        ("u8", [255, 0], np.uint8, -1),
        ("bool", [True, False], np.bool_, 2),
        ("f16", [0.5], np.float16, None),
        ("bf16", [0.5], np.float32, None),
    ],
)
def test_a_port_keeps_its_type_and_its_values(type, values, dtype, wrong):
    session = create_session(create_node("Identity", {"x": type}, type))
    for given in values, values, np.array(values, dtype):
        y = session.run({"x": given})["y"]
        assert (y.dtype, y.tolist()) == (dtype, values)
    if wrong is not None:
        with pytest.raises(rnn_c.InvalidArgumentError, match=f"holds {wrong}, which does not fit"):
            session.run({"x": [wrong]})
        with pytest.raises(TypeError, match="expected integers"):
            session.run({"x": [1.0]})


def test_an_outputs_shape_follows_an_inputs_values():
    session, x = create_session(create_node("Reshape", {"x": "f32", "to": "s64"})), uniform(6)
    for shape in [2, 3], [2, 3], [3, 2], [6, 1], [6, 1]:
        assert np.array_equal(session.run({"x": x, "to": shape})["y"], x.reshape(shape))


def test_outputs_go_where_the_caller_says():
    session, x = create_session(create_node("Neg", {"x": "f32"})), uniform(2, 3)
    zeros = session.prepare({"x": x})["y"]
    assert np.array_equal(zeros, np.zeros((2, 3)))
    for out in zeros, np.zeros((2, 6), np.float32)[:, ::2], Tensor((2, 3)):
        assert session.run({"x": x}, out={"y": out})["y"] is out
        session.run({"x": 2 * x})
        assert np.array_equal(out.numpy() if isinstance(out, Tensor) else out, -x)
    session.run({"x": zeros}, out={"y": zeros})
    assert np.array_equal(zeros, x)
    with pytest.raises(rnn_c.InvalidArgumentError, match="read-only"):
        session.run({"x": x}, out={"y": np.frombuffer(bytes(24), np.float32).reshape(2, 3)})


def test_carried_states_are_read_set_and_reset():
    session, x = create_session(create_summing_model()), [[1, 2], [3, 4]]
    assert session.get_carried("total").tolist() == [[0, 0]]
    session.run({"x": x})
    session.prepare({"x": x})
    assert session.get_carried("total").tolist() == x
    session.set_carried("total", [[10, 20]] * 3)
    with pytest.raises(rnn_c.InvalidStateError, match="a state was set"):
        session.run({"x": [[1, 1]]})
    assert session.run({"x": [[1, 1]]}, continued=True)["y"].tolist() == [[-11, -21]] * 3
    assert session.get_carried("total", out=Tensor((3, 2), "f16")).numpy()[0].tolist() == [11, 21]
    session.reset()
    assert session.get_carried("total").tolist() == [[0, 0]] * 3
    with pytest.raises(rnn_c.InvalidArgumentError, match=r"carried inputs, \['total'\]"):
        session.get_carried("x")


@pytest.mark.parametrize(
    ("inputs", "out", "error", "message"),
    [
        ({}, None, ValueError, r"inputs has \[\]; expected all of \['x'\]"),
        ({"x": [[1, 1]], "total": [[1, 1]]}, None, ValueError, "not carried"),
        ({"x": [1, 1]}, None, ValueError, "would be"),
        ([[1, 1]], None, TypeError, "inputs is a list"),
        ({"x": [[1, 1]]}, {"z": uniform(1, 2)}, ValueError, r"expected some of \['y'\]"),
        ({"x": [[1, 1]]}, {"y": uniform(2, 2)}, ValueError, "but its tensor is"),
        ({"x": [[1, 1]]}, {"y": np.zeros((1, 2))}, TypeError, "dtype float64"),
        ({"x": [[1, 1]]}, uniform(1, 2), TypeError, "out is a ndarray"),
    ],
)
def test_a_refused_run_leaves_the_states(inputs, out, error, message):
    session = create_session(create_summing_model())
    session.run({"x": [[1, 2]]})
    with pytest.raises(error, match=message):
        session.run(inputs, continued=True, out=out)
    assert session.run({"x": [[1, 2]]}, continued=True)["y"].tolist() == [[-2, -4]]


def test_attributes_and_constants():
    a, b = uniform(3, 2), uniform(3, 4)
    both = {"a": "f32", "b": "f32"}
    for model, right in [
        (create_node("Gemm", both, transA=True, alpha=np.float32(0.5)), a.T @ b / 2),
        (create_node("Einsum", both, equation="ki,kj->ij"), a.T @ b),
        (create_node("Concat", both, axis=-1), np.hstack([a, b])),
    ]:
        assert_close(create_session(model).run({"a": a, "b": b})["y"], right)
    model = rnn_c.Model.graph()
    model.add_constant("b", b.astype(np.float64)[::-1])
    model.add_constant("most", 0.25)
    model.add_node("Clip", ["b", None, "most"], "low")
    model.add_node("Transpose", "low", "y", perm=(1, 0))
    model.add_output("y")
    assert np.array_equal(create_session(model).run({})["y"], np.minimum(b[::-1], 0.25).T)

    with pytest.raises(rnn_c.InvalidArgumentError, match="without commas"):
        model.add_node("Add", "b,b", "z")
    with pytest.raises(rnn_c.InvalidArgumentError, match="attribute 'mode'"):
        model.add_node("Pad", "b", "z", mode="edge], axis=[1")
    with pytest.raises(TypeError, match="perm is None"):
        model.add_node("Transpose", "b", "z", perm=None)
    assert model.node_count == 2


def test_a_session_holds_no_array_after_a_run():
    session, x = create_session(create_node("Neg", {"x": "f32"})), uniform(3)
    session.run({"x": x})
    arrays = weakref.ref(x), weakref.ref(session.run({"x": x})["y"])
    del x
    gc.collect()
    assert [array() for array in arrays] == [None, None]
    kept = session.run({"x": [1, 2]})["y"]
    session.close()
    assert kept.tolist() == [-1, -2]
    with pytest.raises(rnn_c.InvalidStateError, match="the Session is closed"):
        session.run({"x": [1, 2]})


def test_a_run_holds_its_arrays_and_refuses_a_second_caller():
    def intrude(task):
        inputs.clear()
        gc.collect()
        with ThreadPoolExecutor(1) as other:
            seen.append((x() is not None, type(other.submit(session.run, {}).exception())))

    session = create_session(create_model("mgu", inputs=1, hidden=128), threads=4)
    inputs, seen = {"input": uniform(32, 32, 1)}, []
    right, x = session.execute(inputs["input"]), weakref.ref(inputs["input"])
    with ThreadPoolExecutor(1) as pool:
        pool.submit = intrude
        session.set_thread_pool(pool, 2)
        assert np.array_equal(session.run(inputs)["output"], right)
    assert set(seen) == {(True, rnn_c.BusyError)}


@pytest.mark.parametrize("precision", ["f32", "int8", "static_int8"])
def test_a_copied_onnx_chain_keeps_its_layers_unrounded(precision):
    model, x = rnn_c.Model.from_bytes(CHAIN), uniform(5, 2, 3)
    if precision == "static_int8":
        model.calibrate(x)
    model.precision = precision
    other = pickle.loads(pickle.dumps(model))
    assert other.precision == model.precision == rnn_c.Precision.of(precision)
    assert np.array_equal(create_session(other).execute(x), create_session(model).execute(x))
    assert np.array_equal(*(each.get_weights(0, "hidden_weights") for each in (other, model)))


def test_a_copied_graph_keeps_its_ports_and_its_numbers():
    model, frame = rnn_c.Model.from_bytes(GATED), {"x": uniform(1, 1, 3)}
    model.carry("hn", "h")
    model.precision = "int8"
    other = copy.deepcopy(model)
    assert other.precision == model.precision == rnn_c.Precision.INT8
    assert (other.inputs, other.outputs) == (model.inputs, model.outputs)
    sessions = [create_session(each, precision="f32") for each in (other, model)]
    for _ in range(2):
        assert np.array_equal(*(each.run(frame, continued=True)["y"] for each in sessions))
    chain = rnn_c.Model.from_bytes(CHAIN)
    assert copy.copy(chain).outputs == chain.outputs
