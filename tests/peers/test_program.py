"""The rnn program on files that NumPy and PyTorch wrote: its advice, its output and its memory."""

import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
import safetensors.torch
import torch
from library import BUILD, CHECKOUT, assert_close, rnn
from torch import nn

DEMO = CHECKOUT / "demo/pronounce.safetensors"
X = np.array([[0.5, 1.5], [2.5, -3.5], [0.25, 1]], np.float32)


@pytest.fixture
def gru(tmp_path, monkeypatch):
    """Saves a module as `gru`, and returns a function that runs it."""
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    module = nn.GRU(2, 2, bidirectional=True)
    safetensors.torch.save_file(module.state_dict(), "gru")
    return lambda x: module(torch.tensor(x))[0].detach().numpy()


def refusal(*arguments):
    result = subprocess.run([BUILD / "rnn", *arguments], capture_output=True, text=True)
    assert result.returncode == 1
    return result.stderr


def follow(choice, *arguments):
    advice = re.findall(r"`(--.*?)`", refusal(*arguments))[choice]
    return rnn(*arguments, *shlex.split(advice))


def numbers(text):
    return np.loadtxt(text.splitlines(), delimiter=",", ndmin=2)


@pytest.mark.parametrize(
    ("above", "row", "below", "options"),
    [
        ("0,1\n", "{},{}", "", []),
        ("a,b\nm,kg\n", "{},{}", "", ["--columns", "a,b"]),
        ("time,a,b\n", "10:00,{},{}", "", []),
        ("day,a,b\n", "Mon,{},{}", "Total,3.25,-1\n", ["--columns", "a,b"]),
        ("a,b\n", "{},{}", ",\n", []),
        ("", "{};{}", "the end\n", []),
    ],
)
def test_advice_on_a_table_gives_pytorchs_result(gru, above, row, below, options):
    Path("x").write_text(above + "".join(row.format(*step) + "\n" for step in X) + below)
    assert_close(numbers(follow(0, "run", "gru", "x", *options)), gru(X))


def test_columns_of_savetxt(gru):
    np.savetxt("x", np.c_[X, X[:, 0] + 9], header="a b c")
    assert_close(numbers(rnn("run", "gru", "x", "--columns", "a,b")), gru(X))


def test_its_own_sequences_are_read_back_as_several(gru):
    x = np.stack([X, -X], axis=1)
    np.save("x", x)
    rnn("create", "first", "--input-size", "2", "gru:2")
    rnn("run", "first", "x.npy", "-o", "between.csv")
    rnn("run", "first", "x.npy", "-o", "between.npy")
    follow(0, "run", "gru", "between.csv", "-o", "y.npy")
    assert_close(np.load("y.npy"), gru(np.load("between.npy")).swapaxes(0, 1))


@pytest.mark.parametrize("layout", ["--steps-first", "--batch-first"])
def test_rows_of_very_different_lengths(gru, layout):
    lengths = [3, 0, 900, 1, 40, 900, 7]
    x = np.random.default_rng(0).normal(size=(901, len(lengths), 2)).astype(np.float32)
    wanted = np.zeros((*x.shape[:2], 4))
    for row, length in enumerate(lengths):
        x[length:, row] = np.nan
        if length:
            wanted[:length, row] = gru(x[:length, row])
    axes = (0, 1, 2) if layout == "--steps-first" else (1, 0, 2)
    np.save("x", x.transpose(axes))
    np.save("lengths", lengths)
    rnn("run", "gru", "x.npy", "--lengths", "lengths.npy", layout, "-o", "y.npy")
    assert_close(np.load("y.npy"), wanted.transpose(axes))


def test_external_data_is_never_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = onnx.load(next((CHECKOUT / "tests/models/foreign").glob("*.onnx")))
    onnx.save(model, "m.onnx", save_as_external_data=True, location="data", size_threshold=64)
    before = Path("data").read_bytes()
    for command in (
        "run m.onnx x.npy -o data",
        "convert m.onnx data --overwrite",
        "train m.onnx x.npy y.npy --loss mse -o data --overwrite",
    ):
        assert "which this command reads" in refusal(*command.split())
    assert "holds a model" in refusal("run", DEMO, "--tokens", "1", "-o", "data")
    assert Path("data").read_bytes() == before


def run_within(megabytes, *arguments):
    limit = ["prlimit", f"--data={megabytes << 20}"]
    environment = {"OMP_NUM_THREADS": "1"}
    subprocess.run([*limit, BUILD / "rnn", *arguments], env=environment, check=True)


@pytest.mark.parametrize(
    "command",
    [
        "run model lines -o y.csv",
        "run model lines -o null.npy",
        "compare model lines --seconds 0",
        "convert model narrow --precision static_int8 --sample lines",
    ],
)
def test_memory_follows_the_valid_steps(tmp_path, monkeypatch, command):
    """Padded, the output alone would take 160 MB."""
    monkeypatch.chdir(tmp_path)
    rnn("create", "model", "--vocabulary-size", "9", "embedding:4", "bi-gru:4", "dense:2")
    Path("lines").write_text("1 2 3 4 5\n" * 10_000 + "6 " * 2000)
    Path("null.npy").symlink_to("/dev/null")
    run_within(60, *command.split())


def test_an_array_is_held_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rnn("create", "model", "--input-size", "64", "gru:4")
    np.save("x", np.ones((50, 5000, 64), np.float32))  # 64 MB
    run_within(110, "run", "model", "x.npy", "--last-step", "-o", "y.npy")
    assert np.load("y.npy").shape == (5000, 4)
