"""Seeded random graphs and streams, and ONNX's node tests, as exported C beside the library. Each needs
a compiler, so only a sample runs; RNN_TEST_EXPORT_STRIDE=1 takes them all."""

import os
import re

import numpy as np
import onnx
import pytest
import test_onnx_conformance as conformance
from causal_graphs import CausalGraph
from chunks import CONTINUE, FLUSH
from exported import FLUSH as FLUSH_CALL
from exported import RESET, RUN, Exported, assert_near, shape_flags
from onnx import numpy_helper
from onnx_files import uniform
from ports import Ported, query
from test_random_graphs import RandomGraph

STRIDE = int(os.environ.get("RNN_TEST_EXPORT_STRIDE", "12"))
SEEDS = range(0, 240, STRIDE)


def parsed(ports, nodes, **constants):
    model = onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["": 19]> graph {ports} {{{nodes}}}'
    )
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()
    )
    return model.SerializeToString()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_graph(seed, tmp_path):
    graph = RandomGraph(seed)
    data = graph.model([graph.result])
    largest = max(1, *(np.abs(array).max() for array in graph.tensors.values()))
    (got,) = Exported(tmp_path, data).run([graph.inputs])
    assert_near(got[graph.result], Ported(data).run(graph.inputs)[graph.result], largest=largest)


@pytest.mark.parametrize("looks_ahead", [False, True])
@pytest.mark.parametrize("seed", SEEDS[::2])
def test_a_random_stream(seed, looks_ahead, tmp_path):
    graph = CausalGraph(seed, "look_" if looks_ahead else None)
    data, rows = graph.model(), graph.between(1, 2)
    stream = Ported(data, steps={"x": 2}, rows={"x": 0}, max_delay=10_000)
    period, delay = (
        query("plan_query", stream.plan, f"PLAN_{x}") for x in ("STEP_MULTIPLE", "DELAY")
    )
    periods = graph.pick([1, 2, 3, 8])
    shape = (rows, graph.input.channels, period * periods)
    frames = [
        {"x": graph.random.uniform(-1, 1, shape).astype(np.float32)} for _ in range(64 // periods)
    ]
    flags = ["--step-axis=2", "--max-delay=10000", *["--row-axis=0"] * graph.between(0, 1)]
    exported = Exported(tmp_path, data, *flags, *shape_flags(frames[0]))
    assert f"MODEL_DELAY_STEPS {delay}\n" in exported.header
    flushes = delay // shape[2] + 6
    wanted = [stream.run(frame, CONTINUE) for frame in frames]
    wanted += [stream.run(frames[0], CONTINUE | FLUSH) for _ in range(flushes)]
    got = exported.run(frames, flushes if exported.can_flush else 0)
    for name in graph.outputs:
        ours, theirs = (np.concatenate([each[name] for each in side], 2) for side in (got, wanted))
        assert not theirs[..., ours.shape[2] :].any()
        assert_near(ours, theirs[..., : ours.shape[2]])


NODE_TESTS = [each for each in conformance.CASES if not conformance.refusal_for(each.name)]


@pytest.mark.parametrize("folder", NODE_TESTS[::STRIDE], ids=lambda folder: folder.name)
def test_node(folder, tmp_path):
    """An input becomes a constant only where the refusal asks for that."""
    model = onnx.load(folder / "model.onnx")
    inputs = conformance.arrays(folder, "input", model.graph.input)
    data = model.SerializeToString()
    flags = shape_flags(inputs)
    while True:
        try:
            exported = Exported(tmp_path, data, *flags)
            break
        except AssertionError as refusal:
            if not (needed := re.search('input "(.*)"; make it a constant', str(refusal))):
                raise
            np.save(tmp_path / f"{len(flags)}.npy", inputs[needed[1]])
            flags.append(f"{needed[1]}={len(flags)}.npy")
    (got,) = exported.run([inputs])
    for name, wanted in Ported(data).run(inputs).items():
        # Exported code has a float for every floating type.
        assert_near(got[name].astype(wanted.dtype), wanted, 1e-3 if wanted.dtype == "f2" else 2e-5)


@pytest.mark.parametrize(("depth", "zero"), [(700, 128), (700, 0), (40_000, 0)])
def test_a_product_of_codes_is_exact(depth, zero, tmp_path):
    random = np.random.default_rng(depth)
    x, w = (random.integers(200, 256, shape, np.uint8) for shape in [(2, depth), (depth, 7)])
    ports = f"(uint8[2,{depth}] x) => (int32[2,7] y)"
    data = parsed(ports, "y = MatMulInteger(x, w, zero, zero)", w=w, zero=np.uint8(zero))
    (got,) = Exported(tmp_path, data).run([{"x": x}])
    np.testing.assert_array_equal(got["y"], (x.astype(int) - zero) @ (w.astype(int) - zero))


def test_an_endless_sum_does_not_drift(tmp_path):
    data = parsed("(float[T] x) => (float[T] y)", "y = CumSum(x, axis)", axis=np.int64(0))
    x = np.full(1000, 0.1, np.float32)
    got = Exported(tmp_path, data, "--step-axis=0", "--chunk=1000").run([{"x": x}] * 500)
    np.testing.assert_allclose(got[-1]["y"][-1], 500_000 * float(x[0]), 1e-7)


def test_a_failure_leaves_a_stream_as_it_was(tmp_path):
    """The first past has moved on when the second lookup fails."""
    nodes = """a = Gather(table, x) b = Conv<pads=[1,1]>(a, w) c = Gather(table, later)
               y = Add(b, c)"""
    ports = "(int64[1,1,T] x, int64[1,1,T] later) => (float[1,1,T] y)"
    data = parsed(ports, nodes, table=np.float32([1, 2, 3]), w=np.float32([[[1, 10, 100]]]))
    flags = ["--step-axis=x=2", "--step-axis=later=2", "--chunk=2", "--max-delay=1"]
    good, bad = ({"x": [[[0, -1]]], "later": [[[1, last]]]} for last in (2, 3))
    calls = [(RESET, None), (RUN, good), (RUN, bad), (RUN, good), (FLUSH_CALL, good), (RUN, good)]
    statuses, outputs = zip(*Exported(tmp_path, data, *flags).perform(calls), strict=True)
    assert statuses == ("OK", "BAD_INDEX", "OK", "OK", "FLUSHED")
    got = np.concatenate([outputs[at]["y"].ravel() for at in (0, 2, 3)])
    np.testing.assert_array_equal(got, [0, 310 + 2, 131 + 3, 313 + 2, 31 + 3, 0])


def test_integers_are_not_divided_by_zero(tmp_path):
    exported = Exported(
        tmp_path, parsed("(int64[2] a, int64[2] b) => (int64[2] y)", "y = Div(a, b)")
    )
    calls = [(RUN, {"a": [-(2**63), 7], "b": [-1, last]}) for last in (0, -2)]
    (refusal, _), (status, got) = exported.perform([(RESET, None), *calls])
    assert (refusal, status, got["y"].tolist()) == ("DIVISION_BY_ZERO", "OK", [-(2**63), -3])


@pytest.mark.parametrize("is_carried", [False, True])
def test_a_stream_with_a_gain_a_first_state_and_a_last(is_carried, tmp_path):
    """Only one of its inputs has steps, and only one of its outputs."""
    ports = (
        "(float[T,2,3] x, float[3] gain, float[1,2,5] h) => (float[T,1,2,5] y, float[1,2,5] last)"
    )
    nodes = "scaled = Mul(x, gain) y, last = RNN<hidden_size=5>(scaled, w, r, , , h)"
    data = parsed(ports, nodes, w=uniform(1, 5, 3), r=uniform(1, 5, 5))
    given = {"gain": uniform(3)} | ({} if is_carried else {"h": uniform(1, 2, 5)})
    frames = [given | {"x": uniform(3, 2, 3)} for _ in range(4)]
    stream = Ported(data, {"h": "last"} if is_carried else {}, {"x": 0})
    flags = ["--step-axis=x=0", "--chunk=3", *["--carry=last=h"] * is_carried]
    for frame, got in zip(frames, Exported(tmp_path, data, *flags).run(frames), strict=True):
        wanted = stream.run(frame, CONTINUE)
        assert list(got) == (["y"] if is_carried else ["y", "last"])
        for name in got:
            assert_near(got[name], wanted[name])


def test_a_long_chunk_runs_in_pieces(tmp_path):
    ports = "(float[1,3,T] x) => (float[1,2,T] y)"
    data = parsed(ports, "y = Conv<pads=[14,0], dilations=[7]>(x, w)", w=uniform(2, 3, 3))
    frames = [{"x": uniform(1, 3, 300_000)} for _ in range(2)]
    exported = Exported(tmp_path, data, "--step-axis=2", "--chunk=300000")
    assert exported.ram_bytes < frames[0]["x"].nbytes
    stream = Ported(data, steps={"x": 2})
    for frame, got in zip(frames, exported.run(frames), strict=True):
        assert_near(got["y"], stream.run(frame, CONTINUE)["y"])
