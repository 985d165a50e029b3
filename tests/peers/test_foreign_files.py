"""Files that are neither ONNX nor safetensors: each is named, and its advice is followed."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import re
import tarfile
import wave
import zipfile

import numpy
import onnx
import onnxruntime
import pytest
import safetensors.numpy
import safetensors.torch
import torch
from library import rnn
from onnx_files import load, refusal, suggestion
from test_onnx_advice import assert_gives, export
from torch import nn

pytestmark = pytest.mark.filterwarnings("ignore")


def as_ort(module, path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(path)
    options.add_session_config_entry("session.save_model_format", "ORT")
    onnxruntime.InferenceSession(export(module, path.with_suffix(".onnx")), options)


def as_npz(module, path):
    with path.open("wb") as file:
        numpy.savez(file, **{name: each.numpy() for name, each in module.state_dict().items()})


def as_program(module, path):
    with path.open("wb") as file:
        torch.export.save(torch.export.export(module, (torch.zeros(5, 2, 3),)), file)


def as_onnx_text(form):
    return lambda module, path: onnx.save(onnx.load(export(module, path)), path, form)


# The advice for each of these is a line of Python.
CONVERTED = {
    "torch.export": as_program,
    "NumPy's archive": as_npz,
    "ONNX as text": as_onnx_text("textproto"),
    "ONNX as JSON": as_onnx_text("json"),
}


@pytest.mark.parametrize("kind", CONVERTED)
def test_the_advised_line_of_python_makes_a_file_that_loads(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module, path = nn.GRU(3, 6, 2), tmp_path / "file"
    CONVERTED[kind](module, path)
    message = refusal(path)
    assert kind in message
    names = {"numpy": numpy, "onnx": onnx, "safetensors": safetensors, "torch": torch}
    names |= {"path": path, "new_path": "model.onnx"}
    exec(re.search(r"\w+\.[\w.]+\(.*\)", message.split("; ", 1)[1])[0], names)
    assert_gives(load(tmp_path / "model.onnx"), module)


@pytest.mark.parametrize("is_zip", [True, False])
def test_the_program_converts_what_torch_saved(is_zip, tmp_path):
    module, path = nn.GRU(3, 6, 2), tmp_path / "file"
    torch.save(module.state_dict(), path, _use_new_zipfile_serialization=is_zip)
    assert re.search("PyTorch pickle.*`rnn convert`", refusal(path))
    rnn("convert", path, tmp_path / "converted")
    assert_gives(load(tmp_path / "converted"), module)


def test_an_ort_file_points_to_its_onnx_file(tmp_path):
    module = nn.LSTM(3, 6)
    as_ort(module, tmp_path / "file")
    assert "(.ort); load the .onnx file" in refusal(tmp_path / "file")
    assert_gives(load(tmp_path / "file.onnx"), module)


def test_shards_load_once_they_are_joined(tmp_path):
    module = nn.LSTM(3, 6)
    shards = {name: f"{name}.safetensors" for name in module.state_dict()}
    for name, shard in shards.items():
        safetensors.torch.save_file({name: module.state_dict()[name]}, tmp_path / shard)
    (tmp_path / "index").write_text(json.dumps({"metadata": {}, "weight_map": shards}))
    assert re.search("in shards.*load_file.*save_file", refusal(tmp_path / "index"))
    joined = {}
    for shard in shards.values():
        joined |= safetensors.torch.load_file(tmp_path / shard)
    safetensors.torch.save_file(joined, tmp_path / "joined")
    assert_gives(load(tmp_path / "joined"), module)


def written(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def write_wav(buffer):
    with wave.open(buffer, "wb") as sound:
        sound.setparams((1, 2, 16000, 0, "NONE", ""))
        sound.writeframes(bytes(200))


def write_tar(buffer):
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("model.onnx"))


def zip_of(*names):
    def write(buffer):
        with zipfile.ZipFile(buffer, "w") as archive:
            for name in names:
                archive.writestr(name, bytes(100_000))

    return written(write)


WEIGHTS = numpy.linspace(-1, 1, 100, dtype=numpy.float32).tobytes()
PORT = b"\x12\x0c\x0a\x0a\x0a\x08features"

NAMED = [
    (b'{"state_dict": {}}', "state dict as JSON"),
    (b'{"architectures": ["Tagger"]}', "JSON text"),
    (b"\x1c\0\0\0TFL3" + WEIGHTS, "TensorFlow Lite"),
    (b"\x08\0\0\0TFL3" + WEIGHTS, "TensorFlow Lite"),
    (zip_of("metadata.json", "config.json", "model.weights.h5"), "a Keras model.*rnn convert"),
    (zip_of("model.onnx"), "zip archive; unpack"),
    (b"\x08\x01" + PORT, "SavedModel"),
    (b"\x08\x01" + PORT + b"\xa2\x1f\x00", "Core ML"),
    (b"GGUF\3\0\0\0" + WEIGHTS, "GGUF"),
    (b'<?xml version="1.0"?>\n<net name="m" version="11">', "OpenVINO model"),
    (written(write_wav), "WAV audio.*no model"),
    (b"fLaC\0\0\0\x22" + WEIGHTS, "FLAC audio"),
    (b"time,level\r\n0,1.5\r\n1,-2e3\r\n", "table of numbers.*no model"),
    (pickle.dumps({"weights": [1.0]}), "Python pickle"),
    (gzip.compress(WEIGHTS), "gzip; unpack"),
    (bz2.compress(WEIGHTS), "bzip2; unpack"),
    (lzma.compress(WEIGHTS), "xz; unpack"),
    (written(write_tar), "tar archive; unpack"),
    (onnx.numpy_helper.from_array(numpy.ones((2, 3))).SerializeToString(), "neither ONNX"),
    *((first + WEIGHTS[1:], "bare weights") for first in [b"\x08", b"{", b"<"]),
]


@pytest.mark.parametrize(("content", "kind"), NAMED, ids=[kind for _, kind in NAMED])
def test_a_file_is_named_by_its_content(content, kind, tmp_path):
    (tmp_path / "model.onnx").write_bytes(content)
    message = refusal(tmp_path / "model.onnx")
    assert re.search(kind, message) and not suggestion(message)
