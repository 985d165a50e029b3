"""Models that are parts of others, against ONNX Runtime running the parts alone."""

import ctypes
import json
import os
import random
from pathlib import Path

import numpy as np
import pytest
import torch
from library import RNN, assert_close, call, create
from onnx import TensorProto
from onnx_files import Graph, in_onnx_runtime, layer_kinds, load, run, uniform
from ports import Ported, instruction_sets
from test_onnx_graphs import CHAINS, ENDINGS, REGROUPINGS, SIZE, lstm, stack_around, start, swapped
from test_saved_graphs import carrying, nested, saved  # noqa: F401
from torch_networks import KINDS, RESULTS, Network

ZOO = os.environ.get("RNN_TEST_ZOO")
PORT_TYPES = {"float32": "TYPE_F32", "int32": "TYPE_S32", "int64": "TYPE_S64"}


@pytest.fixture
def joined(saved):  # noqa: F811
    """The bytes of a graph that only holds the part. Its outputs are y0, y1 and so on."""

    def join(part, feeds, output_count, each_step=0):
        model = create("model_create_graph")
        outputs = [f"y{index}".encode() for index in range(output_count)]
        for name, array in feeds.items():
            kind = PORT_TYPES[array.dtype.name]
            call("model_add_port", model, "INPUT_PORT", name.encode(), kind, None, -1)
        for name in outputs:
            call("model_add_port", model, "OUTPUT_PORT", name, "TYPE_F32", None, -1)
        inputs = ",".join(feeds).encode()
        call("model_add_model", model, part, b"part", inputs, b",".join(outputs), each_step)
        return saved(model)

    return join


@pytest.fixture
def check_chain(joined):
    def check(file, feeds):
        part, wanted = load(file), in_onnx_runtime(file, feeds)
        assert layer_kinds(part)
        results = Ported(joined(part, feeds, len(wanted))).run(feeds).values()
        for got, expected in zip(results, wanted, strict=True):
            assert got.shape == expected.shape
            assert_close(got, expected)

    return check


@pytest.mark.parametrize("name", CHAINS)
def test_a_file_that_is_a_chain(name, check_chain):
    graph, x = start()
    file = graph.model(CHAINS[name][0](graph, x))
    for sizes in [(5, 3), (1, 1)]:
        check_chain(file, {"x": uniform(*sizes, SIZE)})


@pytest.mark.parametrize("name", REGROUPINGS)
@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("is_batch_first", [False, True])
def test_a_chain_for_one_step(name, ending, is_batch_first, check_chain):
    file = stack_around(REGROUPINGS[name], (1, 1, SIZE), ending, is_batch_first)
    check_chain(file, {"x": uniform(1, 1, SIZE)})


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(60))
def test_a_random_export(seed, tmp_path, check_chain):
    random.seed(seed)
    torch.manual_seed(seed)
    network, path = Network(RESULTS[seed % len(RESULTS)], kinds=KINDS), tmp_path / "model.onnx"
    network.export(path, 4, 2, random.choice([9, 11, 13, 17, 20]), False, ["batch", "steps"])
    check_chain(path, {name: tensor.numpy() for name, tensor in network.example(7, 3).items()})


@pytest.mark.parametrize("turned", [False, True])
def test_a_chain_that_changes_its_token_ids(turned, check_chain):
    graph = Graph()
    ids = graph.input("x", ["A", "B"], TensorProto.INT64)
    ids = graph.Where(graph.Less(ids, 0), 0, ids)
    y = lstm(graph, graph.Gather(uniform(9, SIZE), graph.Transpose(ids) if turned else ids))
    file = graph.model(swapped(graph, y) if turned else y)
    check_chain(file, {"x": np.array([[3, -1, 8], [-100, 1, 2]])})


@pytest.mark.parametrize("operator", ["RNN", "GRU", "LSTM"])
def test_a_node_with_its_rows_first(operator, joined):
    graph, x = start()
    state = graph.input("h", ["N", 2, 5])
    outputs = graph.recurrent(operator, x, SIZE, 5, "", state, direction="bidirectional", layout=1)
    file, feeds = graph.model(*outputs), {"x": uniform(3, 7, SIZE), "h": uniform(3, 2, 5)}
    assert layer_kinds(load(file))
    # ONNX Runtime cannot run this layout.
    wanted = Ported(file.SerializeToString()).run(feeds).values()
    results = Ported(joined(load(file), feeds, len(outputs))).run(feeds).values()
    for got, expected in zip(results, wanted, strict=True):
        assert_close(got, expected)


def test_a_chain_brings_the_weights_that_it_has_now(joined):
    graph, x = start()
    y = graph.MatMul(lstm(graph, graph.Mul(x, 1 + uniform(SIZE))), uniform(SIZE, 3))
    part, feeds = load(graph.model(y)), {"x": uniform(5, 2, SIZE)}
    call("model_set_weights", part, 1, 0, "INITIAL_CELL", "ONNX", uniform(SIZE))
    call("model_set_weights", part, 2, 0, "INPUT_WEIGHTS", "ONNX", uniform(3, SIZE))
    assert_close(Ported(joined(part, feeds, 1)).run(feeds)["y0"], run(part, feeds["x"]))


def test_a_part_keeps_its_opset_within_nested_graphs_and_files(joined):
    graph, feeds = Graph(11), {"x": uniform(2, 3, 4)}
    file = graph.model(graph.Softmax(graph.input("x", [2, 3, 4])))
    (wanted,) = in_onnx_runtime(file, feeds)
    data = joined(load(file), feeds, 1)
    assert_close(Ported(data).run(feeds)["y0"], wanted)
    steps = {"x": np.stack([feeds["x"]] * 2)}
    again = joined(create("model_load_memory", data, len(data), None), steps, 1, each_step=1)
    assert_close(Ported(again).run(steps)["y0"], np.stack([wanted] * 2))


def test_a_part_with_nested_graphs(joined):
    feeds = {"x": uniform(4, 2, 3)}
    alone = Ported(nested().SerializeToString(), {"h": "next_h"})
    whole = Ported(joined(carrying(nested()), feeds, 1))
    for flags in (0, RNN["CONTINUE"]):
        got, wanted = whole.run(feeds, flags), alone.run(feeds, flags)
        assert got["part/next_h"].tobytes() == wanted["next_h"].tobytes()


@pytest.mark.skipif(not ZOO, reason="it needs RNN_TEST_ZOO")
def test_gtcrn_from_samples_to_samples(saved):  # noqa: F811
    folder = Path(ZOO) / "gtcrn"
    about = json.loads((folder / "about.json").read_text())
    path, carry = folder / about["file"], about["carry"]
    denoiser = load(path)
    for name, output in carry.items():
        call("model_carry", denoiser, output.encode(), name.encode())
    model = create("model_create_graph")
    call("model_add_port", model, "INPUT_PORT", b"x", "TYPE_F32", (ctypes.c_int64 * 2)(1, -1), 2)
    call("model_add_port", model, "OUTPUT_PORT", b"y", "TYPE_F32", None, -1)
    call("model_add_model", model, denoiser, b"gtcrn", b"steps", b"enhanced", 1)
    for node in [
        (b"Constant", b"", b"length", b"value_int=512"),
        (b"Constant", b"", b"hop", b"value_int=256"),
        (b"Constant", b"", b"by_step", b"value_ints=[-1,1,257,1,2]"),
        (b"Constant", b"", b"by_frame", b"value_ints=[1,-1,512]"),
        (b"HannWindow", b"length", b"hann", None),
        (b"Sqrt", b"hann", b"window", None),
        (b"STFT", b"x,hop,window", b"spectra", None),
        (b"Reshape", b"spectra,by_step", b"steps", None),
        (b"DFT", b"enhanced", b"real", b"axis=2, inverse=1, onesided=1"),
        (b"Reshape", b"real,by_frame", b"frames", None),
        (b"Mul", b"frames,window", b"faded", None),
        (b"OverlapAdd", b"faded", b"y", b"frame_step=256"),
    ]:
        call("model_add_node", model, *node)

    np.random.seed(0)
    time = np.arange(256 * 21) / 16000
    voice = sum(np.sin(2 * np.pi * 140 * (1 + time) * time * k) / k for k in range(1, 20))
    x = np.float32(0.2 * voice + 0.05 * uniform(time.size))
    window, wanted = np.sqrt(np.hanning(513)[:-1]), np.zeros(x.size)
    shapes = [(2, 1, 16, 16, 33), (2, 3, 1, 1, 16), (2, 1, 33, 16)]
    caches = [np.zeros(shape, np.float32) for shape in shapes]
    for first in range(0, x.size - 256, 256):
        spectrum = np.fft.rfft(x[first : first + 512] * window)
        mix = np.float32(np.stack([spectrum.real, spectrum.imag], -1)).reshape(1, 257, 1, 2)
        enhanced, *caches = in_onnx_runtime(path, dict(zip(carry, caches, strict=True), mix=mix))
        wanted[first : first + 512] += np.fft.irfft(enhanced[0, :, 0] @ [1, 1j]) * window
    assert np.abs(wanted).max() > 0.05
    for isa in instruction_sets():
        assert_close(Ported(saved(model), max_isa=isa).run({"x": x[None]})["y"][0], wanted)
