"""The JSON of the trainers of guitar amplifiers."""

import json
from pathlib import Path

import numpy as np
import pytest
import rnn_c
from amplifiers import aida_x, guitar_ml, layer, nam, rtneural_convolution, write
from both_hosts import assert_close, assert_refused, load, rnn, session_of
from torch import nn

CHAINS = {
    "GuitarML without a skip": guitar_ml("GRU", knobs=1, skip=0, layers=2),
    "NAM": nam(layers=3),
    "NAM with knobs": nam(knobs=2),
    "RTNeural": aida_x(nn.GRU),
    "AIDA-X with gains": aida_x(knobs=1, in_gain=-6, out_gain=4.5),
}
MODELS = CHAINS | {
    "GuitarML": guitar_ml(),
    "GuitarML with knobs": guitar_ml("RNN", knobs=2, bias=False),
    "AIDA-X with a skip": aida_x(knobs=2, in_skip=1, in_gain=3, out_gain=-2),
    "RTNeural with a convolution": rtneural_convolution(),
}


@pytest.mark.parametrize("name", MODELS)
def test_each_way_to_run_takes_samples_and_knobs(name):
    content, function = MODELS[name]
    model = load(write(content))
    assert bool(model.layers) == (name in CHAINS)
    x = np.random.default_rng(0).uniform(-1, 1, (90, model.inputs[0].shape[1])).astype("f4")
    np.save("x.npy", x)
    rnn("run", "model.json", "x.npy", "-o", "y.npy")
    assert_close(np.load("y.npy"), function(x))

    blocks, by_ports, by_steps = np.split(x, [1, 40]), session_of(model), session_of(model)
    outputs = [by_ports.run({"input": block}, continued=True)["output"] for block in blocks]
    assert_close(np.concatenate(outputs), function(x))
    outputs = [by_steps.execute(block[:, None], continued=True)[:, 0] for block in blocks]
    assert_close(np.concatenate(outputs), function(x))


def test_a_chain_can_be_trained():
    write(nam()[0])
    for name in "xy":
        np.save(name, np.random.default_rng(0).uniform(-1, 1, (8, 20, 1)))
    rnn("train", "model.json", "x.npy", "y.npy", "--loss", "mse", "--epochs", 1, "-o", "trained")
    before, after = (rnn_c.Model.load(path) for path in ("model.json", "trained"))
    assert (before.get_weights(1, "input_bias") != after.get_weights(1, "input_bias")).all()


@pytest.mark.parametrize(
    ("content", "rate"),
    [
        (nam(sample_rate=48000.0)[0], "48000"),
        (nam(sample_rate=-1)[0], None),
        (nam()[0], None),
        (guitar_ml(sample_rate=100_000)[0], "100000"),
        (aida_x(samplerate=48000, metadata={"samplerate": "44100"})[0], "44100"),
    ],
)
def test_the_sample_rate_becomes_metadata(content, rate):
    assert load(write(content)).metadata.get("sample_rate") == rate


def test_json_as_python_and_editors_write_it():
    notes = {"name": 'Café "NaN" \\', "loudness": -np.inf, "error": np.nan, "date": {"day": 1}}
    content, _ = nam(metadata=notes)
    plain = load(write(content))
    text = json.dumps(json.loads(Path("model.json").read_text()), indent=4, sort_keys=True)
    Path("edited").write_bytes(b"\xef\xbb\xbf\r\n" + text.replace("\n", "\r\n").encode())
    edited = load("edited")
    assert dict(edited.metadata) == {"name": notes["name"], "loudness": "-inf", "error": "nan"}
    x = np.ones((3, 1, 1), "f4")
    assert (session_of(edited).execute(x) == session_of(plain).execute(x)).all()


def with_layers(*layers):
    return {"in_shape": [None, None, 1], "layers": layers}


def with_tensor(name, value):
    content, _ = guitar_ml()
    return content | {"state_dict": content["state_dict"] | {name: value}}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (nam(architecture="WaveNet")[0], 'architecture is "WaveNet"'),
        (nam(weights=[0.5])[0], "has 1 weight, but its config needs 156"),
        (nam(config={"input_size": 1, "hidden_size": 2**18, "num_layers": 1024})[0], "needs"),
        (nam(config={})[0], '"hidden_size" is missing'),
        (guitar_ml(model="GatedConvNet")[0], 'architecture is "GatedConvNet"'),
        (guitar_ml(skip=2)[0], '"skip" is 2'),
        (guitar_ml(hidden_size=7)[0], r"rec.weight_ih_l0 is \[24, 1\]; expected \[28, 1\]"),
        (with_tensor("clip.bias", [1]), 'tensor "clip.bias"'),
        (with_tensor("lin.bias", [1e39]), "f32"),
        (with_tensor("lin.weight", [[1, 2], [3]]), "rows have one length"),
        (with_layers(layer("conv2d", 1)), 'layer 0: its type is "conv2d"'),
        (with_layers(layer("activation", 1), layer("unknown", 1)), 'layer 1.*"unknown"'),
        (with_layers(layer("activation", 1, activation="gelu")), '"gelu"'),
        (with_layers(aida_x()[0]["layers"][0] | {"activation": "relu"}), "would take tanh"),
        (with_layers(layer("dense", 3, [[1, 2]])), "width of 3, but it gives 2"),
        (with_layers(), "number of its layers is 0"),
    ],
)
def test_what_cannot_run_is_named(content, cause):
    assert_refused(write(content), cause)


def test_damaged_json():
    text = Path(write(nam()[0])).read_text()
    assert_refused("model.json", "holds its own structure", "lstm")
    for damaged, cause in [
        (text[:-9], "cut off"),
        (text.replace(": [", ": [,"), "damaged at byte"),
        ('{"in_shape": ' + "[" * 1_000_000, "depth of its JSON"),
        (text + " " * 2**26, "size of its JSON"),
    ]:
        Path("damaged").write_text(damaged)
        assert_refused("damaged", cause)
