"""Where an ONNX file's weights may lie, and how much memory it takes to read them."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from library import BUILD
from onnx import TensorProto
from onnx_files import Graph, assert_same_numbers, in_onnx_runtime, load, refusal, run, uniform
from test_onnx_nodes import bare_file, check_node


def test_external_data_is_read_only_from_the_models_folder(tmp_path):
    path, x = tmp_path / "model/file.bin", uniform(5, 3, 4)
    (tmp_path / "model/weights").mkdir(parents=True)
    onnx.save(
        bare_file(),
        path,
        "protobuf",
        save_as_external_data=True,
        location="weights/all",
        size_threshold=0,
    )
    check_node(load(path), False, x, in_onnx_runtime(bare_file(), {"x": x}))
    with pytest.raises(AssertionError, match="load the model by its path"):
        load(onnx.load(path, "protobuf", load_external_data=False))

    data = (tmp_path / "model/weights/all").read_bytes()
    (tmp_path / "outside").write_bytes(data)
    (tmp_path / "model/link").symlink_to(tmp_path / "outside")
    (tmp_path / "model/short").write_bytes(data[:-1])
    for location, message in [
        ("../outside", "within the model's folder"),
        ("weights/../../outside", "within the model's folder"),
        (str(tmp_path / "outside"), "within the model's folder"),
        ("link", "within the model's folder"),
        ("absent", "belongs beside the model"),
        ("weights", "is a directory"),
        ("short", "which has only"),
    ]:
        file = onnx.load(path, "protobuf", load_external_data=False)
        for tensor in file.graph.initializer:
            next(each for each in tensor.external_data if each.key == "location").value = location
        (tmp_path / "model/changed").write_bytes(file.SerializeToString())
        with pytest.raises(AssertionError, match=message):
            load(tmp_path / "model/changed")


def cached(root, folder, location):
    """A model and its data as Hugging Face's cache keeps them. Returns the links to both."""
    snapshot = root / "snapshots/revision" / folder
    model, data = snapshot / "model.onnx", snapshot / location
    data.parent.mkdir(parents=True)
    (root / "blobs").mkdir()
    onnx.save(bare_file(), model, save_as_external_data=True, location=location, size_threshold=0)
    for link, name in [(model, "0a1b"), (data, "2c3d")]:
        blob = link.rename(root / "blobs" / name)
        link.symlink_to(blob.relative_to(link.parent, walk_up=True))
    return model, data


def assert_is_bare_file(path):
    x = uniform(5, 3, 4)
    check_node(load(path), False, x, in_onnx_runtime(bare_file(), {"x": x}))


@pytest.mark.parametrize("folder", [".", "onnx"])
@pytest.mark.parametrize("location", ["model.onnx_data", "weights/all"])
def test_a_model_and_its_data_may_be_links_into_another_folder(folder, location, tmp_path):
    model, data = cached(tmp_path, folder, location)
    assert_is_bare_file(model)

    (tmp_path / "blobs_too").mkdir()
    moved = data.resolve().rename(tmp_path / "blobs_too/2c3d")
    data.unlink()
    data.symlink_to(moved)
    assert "put the data itself beside the model" in refusal(model)
    moved.replace(data)
    assert_is_bare_file(model)


def test_a_link_to_the_model_alone_finds_the_data_beside_its_target(tmp_path):
    (tmp_path / "store").mkdir()
    onnx.save(bare_file(), tmp_path / "store/v2.onnx", save_as_external_data=True, size_threshold=0)
    (tmp_path / "current.onnx").symlink_to("store/v2.onnx")
    assert_is_bare_file(tmp_path / "current.onnx")


def deep_file(width, depth, kind=np.float32):
    """Its weights reach their layers as they are, transposed, and through a Cast."""
    graph = Graph()
    y = graph.input("x", ["T", "N", width])

    def weights(*shape):
        stored = (uniform(*shape) / np.sqrt(width)).astype(kind)
        return graph.Cast(stored, to=TensorProto.FLOAT)

    for _ in range(depth):
        matrices = weights(1, width, width), weights(1, width, width)
        y = graph.Squeeze(graph.RNN(y, *matrices, hidden_size=width), [1])
        y = graph.Tanh(graph.MatMul(y, weights(width, width)))
        y = graph.Tanh(graph.MatMul(y, graph.Transpose(weights(width, width))))
    return graph.model(y)


@pytest.mark.parametrize("kind", [np.float32, np.float16, np.float64])
@pytest.mark.parametrize("place", ["raw", "list", "node"])
def test_large_tensors_are_read_from_where_they_lie(kind, place):
    file, x = deep_file(150, 1, kind), uniform(3, 2, 150)
    wanted = in_onnx_runtime(file, {"x": x})[0]
    for tensor in file.graph.initializer:
        if place == "list":
            array = onnx.numpy_helper.to_array(tensor)
            tensor.CopyFrom(
                onnx.helper.make_tensor(tensor.name, tensor.data_type, array.shape, array)
            )
        if place == "node":
            file.graph.node.insert(
                0, onnx.helper.make_node("Constant", [], [tensor.name], value=tensor)
            )
    if place == "node":
        file.graph.ClearField("initializer")
    assert_same_numbers(run(load(file), x), wanted)


PEAK_GROWTH = """
import ctypes, re, sys
library, model = ctypes.CDLL(sys.argv[1]), ctypes.c_void_p()
peak = lambda: 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
before = peak()
assert library.rnn_model_load(sys.argv[2].encode(), sys.argv[3].encode(), ctypes.byref(model)) == 0
print(peak() - before)
"""


@pytest.mark.parametrize("is_external", [False, True])
def test_loading_holds_the_weights_once(is_external, tmp_path):
    width, depth, path = 512, 8, tmp_path / "model.onnx"
    onnx.save(deep_file(width, depth), path, save_as_external_data=is_external)
    for selection, matrices in [("", 4), (",".join(f"#{each}" for each in range(depth)), 2)]:
        command = [sys.executable, "-c", PEAK_GROWTH, BUILD / "librnn_c.so", path, selection]
        assert int(subprocess.check_output(command)) < 1.25 * depth * matrices * width * width * 4
