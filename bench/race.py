"""Races librnn_c against the peers that are installed, and checks every result that it times."""

import argparse
import importlib.util
import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import chart
import numpy as np
from checks import Check, make_check
from problems import TASKS, make_arrays, write_problem
from shapes import Shape, read_shapes

OURS = "librnn_c"
BENCH = Path(__file__).parent
PROGRAMS = BENCH.parent / "build/release/bench"

# A contender, its command, and its OMP_NUM_THREADS.
Entry = tuple[str, list[object], int]


def entries(shape: Shape, folder: Path, threads: int) -> list[Entry]:
    """librnn_c has one configuration. A peer has several, of which the best counts."""
    cores = threads or len(os.sched_getaffinity(0))
    found: list[Entry] = [(OURS, [PROGRAMS / "time_ours", folder, threads], cores)]
    python: list[object] = [
        sys.executable,
        BENCH / "python_peers.py",
        folder,
        shape.task,
        shape.name,
    ]
    suits_onednn = not shape.vocabulary and not shape.classes and shape.task != "step"
    suits_onnx = shape.cell != "augru" and shape.task == "inference"
    for count in sorted({1, cores}):
        if (PROGRAMS / "time_onednn").exists() and suits_onednn:
            found += [
                ("oneDNN", [PROGRAMS / "time_onednn", folder, tag], count)
                for tag in ("any", "plain")
            ]
        if importlib.util.find_spec("onnxruntime") and suits_onnx:
            found.append(("ONNX Runtime", [*python, "onnxruntime", count], count))
        if importlib.util.find_spec("torch") and shape.cell not in ("gru", "augru"):
            found.append(("PyTorch", [*python, "pytorch", count], count))
    return found


def checked_seconds(entry: Entry, folder: Path, check: Check) -> float:
    contender, command, threads = entry
    (folder / "output").unlink(missing_ok=True)
    environment = os.environ | {"OMP_NUM_THREADS": str(threads)}
    seconds = float(subprocess.check_output([str(word) for word in command], env=environment))
    if not (error := check(np.fromfile(folder / "output", np.float32))) <= 1:
        sys.exit(f"{contender} is wrong, by {error:.2g} times the tolerance")
    return seconds


def race(shape: Shape, threads: int, rounds: int) -> dict[str, float]:
    arrays = make_arrays(shape)
    check = make_check(shape, arrays)
    best: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as name:
        write_problem(Path(name), shape, arrays)
        for entry in entries(shape, Path(name), threads) * rounds:
            best[entry[0]] = min(
                best.get(entry[0], math.inf), checked_seconds(entry, Path(name), check)
            )
    return best


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("--task", choices=TASKS, default="inference")
    parser.add_argument("--only", nargs="+", metavar="SHAPE")
    parser.add_argument("--threads", type=int, default=0, help="a cap for everyone")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--output", type=Path, default=Path("build/bench"), help="folder for table.md and speed.svg"
    )
    arguments = parser.parse_args()
    shapes = read_shapes(arguments.task)
    if set(arguments.only or []) - set(shapes):
        parser.error(f"the shapes are {', '.join(shapes)}")

    lines: list[str] = []

    def add_line(line: str) -> None:
        print(line, flush=True)
        lines.append(line)

    columns = [OURS, *chart.COLOURS]
    add_line(f"| Shape | Sizes | {' | '.join(columns)} | Best peer ÷ ours |")
    add_line("|---|---|" + "--:|" * (len(columns) + 1))
    speedups: dict[tuple[str, str], dict[str, float]] = {}
    for shape in (shapes[name] for name in arguments.only or shapes):
        seconds = race(shape, arguments.threads, arguments.rounds)
        by_peer = {peer: seconds[peer] / seconds[OURS] for peer in chart.COLOURS if peer in seconds}
        cells = [f"{seconds[name] * 1e6:,.1f}" if name in seconds else "–" for name in columns]
        ratio = f"{min(by_peer.values()):.2f}" if by_peer else "–"
        add_line(f"| {shape.name} | {shape.describe()} | {' | '.join(cells)} | {ratio} |")
        if by_peer:
            speedups[shape.name, shape.describe()] = by_peer
    if ratios := [min(by_peer.values()) for by_peer in speedups.values()]:
        add_line(
            f"\nMicroseconds a call. Geometric mean {statistics.geometric_mean(ratios):.2f}×, worst {min(ratios):.2f}×."
        )

    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[:1]
    title = ", ".join(
        [
            f"How many times faster librnn_c is: {TASKS[arguments.task]}",
            *processor,
            f"{arguments.threads or len(os.sched_getaffinity(0))} cores",
        ]
    )
    arguments.output.mkdir(parents=True, exist_ok=True)
    (arguments.output / "table.md").write_text("\n".join(lines) + "\n")
    (arguments.output / "speed.svg").write_text(chart.draw(title, speedups))


if __name__ == "__main__":
    main()
