"""`rnn run --chunk` and `rnn info` on PyTorch's exports, against PyTorch and the whole run."""

import re
import shlex
import subprocess
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch
from causal_graphs import CausalGraph
from library import BUILD, assert_close, rnn
from torch import nn

# The newer exporter needs a package that only the environment of scripts/test-exports has.
EXPORTERS = [False, True] if find_spec("onnxscript") else [False]


class Network(nn.Module):
    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, x):  # [rows, 2, steps]
        return self.function(x, *self.layers)


def dilated(padded):
    return [nn.Conv1d(2, 2, 3, dilation=2**n, padding=padded * 2 ** (n + 1)) for n in range(3)]


def tcn(x, *layers):
    for layer in layers:
        x = (x + layer(x)[:, :, : -layer.padding[0]].contiguous().relu()).relu()
    return x


def wavenet(x, *layers):
    skips = 0
    for layer in layers:
        a, b = layer(nn.functional.pad(x, (2 * layer.dilation[0], 0))).chunk(2, dim=1)
        x, skips = x + a.tanh() * b.sigmoid(), skips + a
    return skips


def recurrent(x, convolution, layer):
    return layer(convolution(x).transpose(1, 2))[0]


def classifier(x, convolution, layer):
    y, last = layer(convolution(nn.functional.pad(x, (2, 0))).permute(2, 0, 1))
    return y, last


def in_turn(x, *layers):
    return nn.Sequential(*layers)(x)


def lstm(**options):
    return nn.Conv1d(2, 4, 3, padding=1), nn.LSTM(4, 3, batch_first=True, **options)


# Each has its multiple and its delay.
STREAMS = {
    "tcn": (lambda: Network(tcn, *dilated(1)), 1, 0),
    "wavenet": (lambda: Network(wavenet, *dilated(0)), 1, 0),
    "conv_lstm": (lambda: Network(recurrent, *lstm()), 1, 1),
    "final_state": (lambda: Network(classifier, nn.Conv1d(2, 4, 3), nn.GRU(4, 3)), 1, 0),
    "unpadded": (lambda: Network(in_turn, *dilated(0)), 1, 14),
    "tail": (lambda: Network(in_turn, nn.ConvTranspose1d(2, 2, 9, 2)), 1, 0),
    "codec": (
        lambda: Network(in_turn, nn.Conv1d(2, 3, 8, 4), nn.ConvTranspose1d(3, 2, 8, 4)),
        4,
        4,
    ),
}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)


def export(module, dynamo=False, axes=(0, 2)):
    if dynamo:
        options = {"dynamic_shapes": [dict.fromkeys(axes, torch.export.Dim.DYNAMIC)]}
    else:
        options = {"dynamic_axes": {"x": {axis: f"size{axis}" for axis in axes}}}
    example = (torch.zeros(2, 2, 40),)
    torch.onnx.export(module.eval(), example, "m", input_names=["x"], dynamo=dynamo, **options)


def advice():
    return shlex.split(re.search("streams in chunks: yes, with (.*)", rnn("info", "m"))[1])


def outputs(model, *flags):
    names = re.findall("output port (.*): f32", rnn("info", model))
    rnn("run", model, "x.npy", *flags, *(f"-o{name}={at}.npy" for at, name in enumerate(names)))
    return [Path(f"{at}.npy").read_bytes() for at in range(len(names))]


@pytest.mark.parametrize("dynamo", EXPORTERS)
@pytest.mark.parametrize("name", STREAMS)
def test_the_advice_of_info_gives_the_whole_run(name, dynamo):
    make, multiple, delay = STREAMS[name]
    module = make()
    if dynamo and isinstance(module.layers[-1], nn.RNNBase):
        pytest.skip("the newer exporter leaves no steps open in a recurrent layer")
    export(module, dynamo)
    flags = advice()
    assert flags == ["--step-axis", "x=2"] + (["--max-delay", str(delay)] if delay else [])
    assert (f"multiples of {multiple} steps" if multiple > 1 else "any size") in rnn(
        "info", "m", *flags
    )
    rnn("convert", "m", "saved", *flags)
    for steps in (16, 60, 63):
        x = torch.randn(3, 2, steps)
        np.save("x", x)
        whole, wanted = outputs("m"), module(x)
        for at, each in enumerate(wanted if isinstance(wanted, tuple) else [wanted]):
            assert_close(np.load(f"{at}.npy"), each.detach().numpy())
        assert outputs("saved") == whole
        for chunk in (1, 7, 100):
            assert outputs("m", *flags, "--chunk", str(chunk * multiple)) == whole


@pytest.mark.parametrize("axes", [(), (0,)])
def test_steps_that_the_file_fixes_are_found(axes):
    module = Network(wavenet, *dilated(0))
    export(module, axes=axes)
    x = torch.randn(2, 2, 55)
    np.save("x", x)
    outputs("m", *advice(), "--chunk", "8")
    assert_close(np.load("0.npy"), module(x).detach().numpy())


@pytest.mark.parametrize("dynamo", EXPORTERS)
def test_a_reverse_direction_is_named(dynamo):
    export(Network(recurrent, *lstm(bidirectional=True)), dynamo, () if dynamo else (0, 2))
    text = rnn("info", "m")
    assert "streams in chunks: no\n" in text
    assert re.search('--step-axis x=2: no, since the "LSTM" node ".*reverse', text), text
    command = [BUILD / "rnn", "convert", "m", "saved", "--step-axis", "2"]
    assert "LSTM" in subprocess.run(command, capture_output=True, text=True).stderr
    assert not Path("saved").exists()


@pytest.mark.parametrize("seed", range(40))
def test_random_graphs_in_chunks(seed):
    graph = CausalGraph(seed, "look_" if seed % 2 else None)
    Path("m").write_bytes(graph.model())
    np.save("x", graph.random.uniform(-1, 1, (2, graph.input.channels, graph.period * 60)))
    chunk = str(graph.period * graph.between(1, 9))
    assert outputs("m", "--step-axis", "2", "--max-delay", "9999", "--chunk", chunk) == outputs("m")
