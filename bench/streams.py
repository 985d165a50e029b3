"""`bench/run streams`: what a chunk costs, against one long call and against tract's pulsing.

All take turns in this process, on one thread, and we are called through ctypes.
"""

import ctypes
import re
import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from importlib import import_module
from pathlib import Path

import numpy as np
from harness import ROOT, Harness
from reference import Array, output_is_right

HEADER = (ROOT / "include/rnn_c.h").read_text("utf-8")
RNN = {name: int(value) for name, value in re.findall(r"\bRNN_(\w+) = (-?\d+)", HEADER)}
Call = Callable[[], object]
RANDOM = np.random.default_rng(0)


@cache
def library() -> ctypes.CDLL:
    opened = ctypes.CDLL(str(ROOT / "build/release/librnn_c.so"))
    opened.rnn_last_error.restype = ctypes.c_char_p
    return opened


def call(name: str, *arguments: object) -> None:
    wide = (ctypes.c_int64(each) if isinstance(each, int) else each for each in arguments)
    if getattr(library(), f"rnn_{name}")(*wide):
        raise RuntimeError(library().rnn_last_error().decode())


def create(name: str, *arguments: object) -> ctypes.c_void_p:
    handle = ctypes.c_void_p()
    call(name, *arguments, ctypes.byref(handle))
    return handle


def wrap(array: Array) -> ctypes.c_void_p:
    engine = create("engine_create", RNN["ENGINE_CPU"], 0)
    shape, data = (ctypes.c_int64 * array.ndim)(*array.shape), ctypes.c_void_p(array.ctypes.data)
    return create("tensor_wrap", engine, RNN["TYPE_F32"], shape, None, array.ndim, data, array.size)


def uniform(*shape: int, bound: float = 1) -> Array:
    return RANDOM.uniform(-bound, bound, shape).astype(np.float32)


def runner(
    model: ctypes.c_void_p, inputs: Mapping[str, Array], outputs: Mapping[str, Array]
) -> Call:
    options = create("options_create")
    call("options_set", options, RNN["OPTION_THREADS"], 1)
    engine = create("engine_create", RNN["ENGINE_CPU"], 0)
    session = create("session_create", create("plan_create", engine, model, options))
    for side, arrays in ("input", inputs), ("output", outputs):
        for name, array in arrays.items():
            call(f"session_bind_{side}", session, name.encode(), wrap(array))
    call("session_prepare", session)
    call("session_run", session, RNN["CONTINUE"])
    call("session_reset", session, 0)
    return partial(library().rnn_session_run, session, RNN["CONTINUE"])


def dilated_stack(dilations: list[int]) -> ctypes.c_void_p:
    """Residual convolutions of 16 channels and 3 taps, and an LSTM of 16, from audio to audio."""
    model = create("model_create_graph")

    def add(kind: str, inputs: str, output: str, attributes: str = "") -> None:
        call(
            "model_add_node", model, *(each.encode() for each in (kind, inputs, output, attributes))
        )

    def weights(name: str, *shape: int) -> None:
        array = uniform(*shape, bound=0.2)
        call("model_add_constant", model, name.encode(), wrap(array))

    for side, name in ("INPUT_PORT", b"x"), ("OUTPUT_PORT", b"y"):
        call(
            "model_add_port",
            model,
            RNN[side],
            name,
            RNN["TYPE_F32"],
            (ctypes.c_int64 * 3)(1, 1, -1),
            3,
        )
    weights("first", 16, 1, 1)
    add("Conv", "x,first", "x0")
    for at, dilation in enumerate(dilations):
        weights(f"w{at}", 16, 16, 3)
        weights(f"b{at}", 16)
        add(
            "Conv",
            f"x{at},w{at},b{at}",
            f"c{at}",
            f"dilations=[{dilation}], pads=[{2 * dilation},0]",
        )
        add("Tanh", f"c{at}", f"t{at}")
        add("Add", f"x{at},t{at}", f"x{at + 1}")
    weights("gates", 1, 64, 16)
    weights("last", 16)
    add("Transpose", f"x{len(dilations)}", "steps", "perm=[2,0,1]")
    add("LSTM", "steps,gates,gates", "hidden")
    add("MatMul", "hidden,last", "mixed")
    add("Transpose", "mixed", "y", "perm=[1,2,0]")
    return model


def microseconds(harness: Harness, calls: Mapping[str, Call]) -> dict[str, float]:
    """The median of each one's turns, which are short, so that drift reaches all alike."""
    samples: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(harness.rounds * 10):
        for name, each in calls.items():
            start = time.perf_counter()
            each()
            # Reading the clock would be much of a short call.
            at_once = 8 if time.perf_counter() - start < 1e-3 else 1
            start, count = time.perf_counter(), 0
            while (taken := time.perf_counter() - start) < harness.seconds / 10:
                for _ in range(at_once):
                    each()
                count += at_once
            samples[name].append(taken / count * 1e6)
    return {name: statistics.median(own) for name, own in samples.items()}


def race_blocks(harness: Harness) -> Iterator[str]:
    doubling = [2**at for at in range(10)]
    calls, steps = {}, {}
    for name, dilations, count, streams in [
        ("4,096 samples, with no step axis", doubling, 4096, False),
        ("48,000 samples, with no step axis", doubling, 48_000, False),
        ("48,000 samples", doubling, 48_000, True),
        ("Blocks of 64", doubling, 64, True),
        ("One sample", doubling, 1, True),
        ("One sample, every dilation 2", [2] * 10, 1, True),
        ("One sample, every dilation 4,096", [4096] * 10, 1, True),
    ]:
        model, x = dilated_stack(dilations), uniform(1, 1, count)
        if streams:
            call("model_set_step_axis", model, b"x", 2)
        calls[name], steps[name] = runner(model, {"x": x}, {}), x
    yield "| A call of | ns a sample |\n|---|--:|"
    for name, taken in microseconds(harness, calls).items():
        yield f"| {name} | {taken * 1000 / steps[name].size:,.0f} |"


def race_tract(harness: Harness, path: Path) -> Iterator[str]:
    tract = import_module("tract")
    pulsed = tract.onnx().load(path).into_model()
    pulsed.transform(tract.Pulse(1, symbol="S"))
    names = [pulsed.output_name(index) for index in range(pulsed.output_count())]
    state = pulsed.into_runnable().spawn_state()
    inputs = {"feat_erb": uniform(1, 1, 1, 32), "feat_spec": uniform(1, 2, 1, 96)}
    tensors = [tract.Tensor.from_numpy(array) for array in inputs.values()]
    frames = [[each.to_numpy().copy() for each in state.run(tensors)] for _ in range(8)]

    model = create("model_load", bytes(path), None)
    for name in inputs:
        call("model_set_step_axis", model, name.encode(), 2)
    outputs = {}
    for index, array in enumerate(frames[0]):
        port = ctypes.c_char_p()
        call("model_get_port_name", model, RNN["OUTPUT_PORT"], index, ctypes.byref(port))
        outputs[(port.value or b"").decode()] = np.empty_like(array)
    ours = runner(model, inputs, outputs)
    for frame in frames:
        ours()
        for name, own, theirs in zip(names, outputs.values(), frame, strict=True):
            if not output_is_right(own.ravel(), theirs, None):
                raise RuntimeError(f"tract and librnn_c differ in {name}")
    times = microseconds(harness, {"ours": ours, "tract": partial(state.run, tensors)})
    yield "\n| A frame, µs | librnn_c | tract | Ratio |\n|---|--:|--:|--:|"
    figures = times["ours"], times["tract"], times["tract"] / times["ours"]
    yield "| {} | {:.1f} | {:.1f} | {:.2f} |".format(path.name, *figures)
