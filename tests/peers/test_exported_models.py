"""Whole models as exported C, beside the library. RNN_TEST_ZOO and RNN_TEST_CASES may name folders of
published models and of further cases. scripts/platforms/cortex-m runs this too, so it needs only
NumPy."""

import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
from exported import IS_EMULATED, Exported, TooLarge, assert_near, shape_flags, tool
from library import BUILD, CHECKOUT, RNN
from ports import Ported

ZOO, CASES = os.environ.get("RNN_TEST_ZOO"), os.environ.get("RNN_TEST_CASES")
PUBLISHED = sorted(Path(ZOO).glob("*/about.json")) if ZOO else []
PUBLISHED += sorted(Path(CASES).glob("*/*/about.json")) if CASES else []
SAVED = CHECKOUT / "tests/models"
CHAINS = sorted(path for path in SAVED.glob("format-1/*") if "augru" not in path.stem)
CHAINS += [
    SAVED / f"format-2/{name}.safetensors"
    for name in ("min_gru", "min_lstm", "forecaster", "transcriber", "writer")
]
NOT_EXPORTED = ["causal_convolution", "ln_gru", "ln_lstm", "mamba", "slstm"]
GRAPHS = sorted(
    path
    for path in SAVED.glob("format-2/*")
    if path not in CHAINS and path.stem not in NOT_EXPORTED
)
PRONOUNCE = CHECKOUT / "demo/pronounce.safetensors"
CONTINUE = RNN["CONTINUE"]
RANDOM = np.random.default_rng(1)


def export(folder, model, *flags):
    try:
        exported = Exported(folder, model, *flags)
    except TooLarge:
        pytest.skip("it does not fit the board")
    if IS_EMULATED:
        check_object(exported)
    return exported


def check_object(exported):
    """What the report and the manual promise of the compiled file."""
    sizes = exported.tool("arm-none-eabi-size", "-A", "model.o")
    size = {name: int(count) for name, count in re.findall(r"^\.(\w+) +(\d+)", sizes, re.MULTILINE)}
    code, constants = size["text"], size.get("rodata", 0)
    print(f"{exported.report}compiled: {constants} bytes of constants and {code} of code")
    assert size["data"] == size["bss"] == 0
    # The compiler may align a constant, or take a small one into the code.
    assert abs(constants - exported.constant_bytes) <= 64 + exported.constant_bytes / 100
    assert code / 2 - 500 <= exported.code_bytes <= code * 2 + 500
    needed = exported.tool("arm-none-eabi-nm", "-uj", "model.o").split()
    allowed = r"mem(cpy|set|move)|(exp|log|sqrt|pow|sin|cos|fmod)f|__aeabi_(l2f|ldivmod)"
    assert [name for name in needed if not re.fullmatch(allowed, name)] == []
    frames = re.findall(r"\t(\d+)\t(.*)", (exported.folder / "model.su").read_text())
    assert {kind for _, kind in frames} == {"static"}
    assert max(int(count) for count, _ in frames) <= 512


def random_input(parameter):
    if parameter.dtype.kind == "f":
        return RANDOM.uniform(-1, 1, parameter.shape).astype(np.float32)
    return RANDOM.integers(0, 3, parameter.shape).astype(parameter.dtype)


def check_beside(exported, session, frames, flags=CONTINUE, constants=None, tolerance=2e-5):
    wanted = [session.run(frame | (constants or {}), flags) for frame in frames]
    got = exported.run(frames)
    assert got[0]
    for name in got[0]:
        assert_near(*(np.stack([each[name] for each in side]) for side in (got, wanted)), tolerance)


class Published:
    def __init__(self, about):
        self.about = json.loads(about.read_text())
        self.path = (about.parent / self.about["file"]).resolve()
        io = np.load(about.parent / "io.npz")
        inputs, self.constants = (
            {key.removeprefix(kind): io[key] for key in io if key.startswith(kind)}
            for kind in ("in.", "const.")
        )
        count = min(len(next(iter(inputs.values()))), 40)
        self.frames = [{name: x[at] for name, x in inputs.items()} for at in range(count)]
        self.carry, self.axes = self.about.get("carry", {}), self.about.get("step_axes", {})

    def export(self, folder, *flags):
        flags += (*(f"--carry={output}={name}" for name, output in self.carry.items()),)
        flags += (*(f"--step-axis={name}={axis}" for name, axis in self.axes.items()),)
        for index, (name, value) in enumerate(self.constants.items()):
            np.save(folder / f"{index}.npy", value)
            flags += (f"{name}={index}.npy",)
        return export(folder, self.path, *flags, *shape_flags(self.frames[0]))

    def session(self, **options):
        return Ported(self.path.read_bytes(), self.carry, self.axes, **options)


@pytest.mark.parametrize("about", PUBLISHED, ids=lambda path: "/".join(path.parts[-3:-1]))
def test_a_published_model(about, tmp_path):
    model = Published(about)
    exported = model.export(tmp_path)
    flags = CONTINUE if model.carry or model.axes else 0
    tolerance = model.about.get("tolerance", 2e-5)
    check_beside(exported, model.session(), model.frames, flags, model.constants, tolerance)


def rounded(model, folder):
    """A session that runs the weights of the model's int8 file in f32."""
    tool(BUILD / "rnn", "convert", model.path, folder / "int8.safetensors", "--precision=int8")
    return Ported((folder / "int8.safetensors").read_bytes(), model.carry, precision=RNN["F32"])


@pytest.mark.skipif(not ZOO, reason="it needs RNN_TEST_ZOO")
@pytest.mark.parametrize("name", ["silero_vad", "dtln_1", "dtln_2"])
def test_int8_weights_are_those_of_the_int8_file(name, tmp_path):
    model = Published(Path(ZOO) / name / "about.json")
    exported = model.export(tmp_path, "--precision=int8")
    assert exported.constant_bytes < model.path.stat().st_size * 0.27
    check_beside(exported, rounded(model, tmp_path), model.frames, CONTINUE, model.constants)


@pytest.mark.skipif(not ZOO, reason="it needs RNN_TEST_ZOO")
def test_weights_that_only_the_export_rounds_add_little_error(tmp_path):
    """Some of GTCRN's products do not follow the channels of its int8 file."""
    model = Published(Path(ZOO) / "gtcrn/about.json")
    got = [each["enh"] for each in model.export(tmp_path, "--precision=int8").run(model.frames)]
    exact, of_file = (
        np.stack([session.run(frame, CONTINUE)["enh"] for frame in model.frames])
        for session in (model.session(), rounded(model, tmp_path))
    )
    assert np.linalg.norm(got - of_file) < np.linalg.norm(of_file - exact) / 10


@pytest.mark.parametrize("precision", ["f32", "int8"])
def test_an_amplifier(precision, tmp_path):
    """An LSTM on single samples, in blocks. The library runs the rounded weights in f32."""
    made, saved = tmp_path / "made.safetensors", tmp_path / "saved.safetensors"
    tool(BUILD / "rnn", "create", made, "lstm:40", "dense:1", "--input-size=1")
    tool(BUILD / "rnn", "convert", made, saved, f"--precision={precision}")
    exported = export(tmp_path, made, "--steps=32", f"--precision={precision}")
    assert exported.constant_bytes < (9000 if precision == "int8" else 28000)
    frames = [{"input": random_input(exported.inputs[0])} for _ in range(50)]
    check_beside(exported, Ported(saved.read_bytes(), precision=RNN["F32"]), frames)


@pytest.mark.parametrize("precision", ["f32", "int8"])
def test_the_demo_pronounces(precision, tmp_path):
    saved = tmp_path / "saved.safetensors"
    tool(BUILD / "rnn", "convert", PRONOUNCE, saved, f"--precision={precision}")
    exported = export(tmp_path, saved, "--steps=12", "--batch-first", "--with-lengths")
    for word in "xylophone", "a", "incomparably":
        tokens = [ord(letter) - ord("a") for letter in word]
        padded = np.array([tokens + [-7] * (12 - len(word))])
        (got,) = exported.run([{"tokens": padded, "lengths": [len(word)]}])
        flags = ["--tokens", " ".join(map(str, tokens)), "--precision=f32"]
        wanted = np.loadtxt(
            tool(BUILD / "rnn", "run", saved, *flags).split(), delimiter=",", ndmin=2
        )
        assert_near(got["output"][0], np.pad(wanted, [(0, 12 - len(word)), (0, 0)]))


@pytest.mark.parametrize("path", CHAINS, ids=lambda path: path.stem)
def test_a_committed_chain(path, tmp_path):
    """They have every cell, layer and option. Ports take no attention, so tests/exporter has that."""
    session = Ported(path.read_bytes(), precision=RNN["F32"])
    flags = ["--precision=f32"] if "static" in path.stem else []
    exported = export(tmp_path, path, "--steps=5", "--batch=3", *flags)
    (parameter,) = exported.inputs
    inputs = [random_input(parameter) for _ in range(3)]
    flags = CONTINUE if "carried_" in exported.header else 0
    for x, got in zip(inputs, exported.run([{parameter.port: x} for x in inputs]), strict=True):
        assert_near(got["output"], session.run({"input": x}, flags)["output"])


@pytest.mark.parametrize("cell", NOT_EXPORTED)
def test_a_cell_that_is_not_exported_is_named(cell, tmp_path):
    with pytest.raises(AssertionError, match=rf"\({cell}\) .* is not exported as C"):
        export(tmp_path, SAVED / f"format-2/{cell}.safetensors", "--steps=5")


@pytest.mark.parametrize("path", GRAPHS, ids=lambda path: path.stem)
def test_a_committed_graph(path, tmp_path):
    exported = export(tmp_path, path, "--shape=x=4,2,3")
    frames = [{"x": random_input(exported.inputs[0])} for _ in range(3)]
    flags = CONTINUE if "carried_" in exported.header else 0
    check_beside(exported, Ported(path.read_bytes(), precision=RNN["F32"]), frames, flags)
