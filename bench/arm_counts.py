"""`bench/run arm`: instructions a call on AArch64, counted under QEMU. They are no speeds."""

import statistics
import tempfile
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

import numpy as np
from harness import ROOT, Contender, Harness
from models import Row, model_problem
from problems import Problem

FOLDER = "build/aarch64/bench"
PROCESSORS = "cortex-a53", "cortex-a76"
STEPS, UNITS = 64, 16


def write_tiny_lstm(path: Path) -> Row:
    from onnx import TensorProto, helper, numpy_helper, save

    generator = np.random.default_rng(0)
    shapes = {"W": (1, 4 * UNITS, 1), "R": (1, 4 * UNITS, UNITS), "B": (1, 8 * UNITS)}
    weights = [
        numpy_helper.from_array(generator.uniform(-0.25, 0.25, shape).astype("f4"), name)
        for name, shape in shapes.items()
    ]
    ports = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
        for name, shape in {"x": (STEPS, 1, 1), "h": (1, 1, UNITS), "c": (1, 1, UNITS)}.items()
    ]
    results = "y", "next_h", "next_c"
    node = helper.make_node("LSTM", ["x", *shapes, "", "h", "c"], results, hidden_size=UNITS)
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in results]
    graph = helper.make_graph([node], "lstm", ports, outputs, weights)
    save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9), path)
    return {
        "name": f"LSTM 1→{UNITS}",
        "call": f"{STEPS} steps",
        "inputs": f"x={STEPS}x1x1 h=1x1x{UNITS} c=1x1x{UNITS}",
        "carried": "next_h=h next_c=c",
    }


def instructions(harness: Harness, problem: Problem, processor: str, is_peer: bool) -> float:
    emulator = "qemu-aarch64", "-cpu", processor, "-L", f"{ROOT}/{FOLDER}/{processor}"
    plugin = "-plugin", f"{FOLDER}/instruction_counter.so"
    command = "env", "ORT_DISABLE_TELEMETRY=1", *emulator, *plugin, f"{FOLDER}/bench_counted_calls"
    library = {"library": next((ROOT / FOLDER).glob("onnxruntime/capi/libonnxruntime.so*"))}
    contender = Contender("ONNX Runtime" if is_peer else "librnn_c", command)
    marks = map(int, harness.run_checked(contender, problem, library if is_peer else {}).split())
    return statistics.median(end - start for start, end in pairwise(marks))


def count(harness: Harness, files: Iterable[tuple[Row, Path]]) -> None:
    harness.build(("bench/arm/prepare",))
    shares: dict[str, list[float]] = {processor: [] for processor in PROCESSORS}
    with tempfile.TemporaryDirectory() as folder:
        lstm = Path(folder, "lstm.onnx")
        for row, path in (write_tiny_lstm(lstm), lstm), *files:
            problem, cells = model_problem(row, path, "inference"), {}
            for processor in PROCESSORS:
                ours, peer = (
                    instructions(harness, problem, processor, each) for each in (False, True)
                )
                cells[f"{processor}: librnn_c"] = f"{ours:,.0f}"
                cells[f"{processor}: ONNX Runtime"] = f"{peer:,.0f}"
                if path != lstm:
                    shares[processor].append(ours / peer)
            harness.print_row(problem, cells, is_first=path == lstm)
    harness.print("\nInstructions a call.")
    for processor, column in shares.items():
        if column:
            mean = statistics.geometric_mean(column)
            harness.print(
                f"{processor}: the files take {mean:.2f} of the peer's, at most {max(column):.2f}."
            )
