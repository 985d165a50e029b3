"""Times each narrow precision against librnn_c's own f32, and checks every result that it times."""

import math
import statistics
import tempfile
from pathlib import Path

from checks import decibel_checks
from problems import make_arrays, write_problem
from race import OURS, PROGRAMS, checked_seconds
from shapes import read_shapes

# Ten under what two LSTM layers must keep, since these shapes are deeper or far longer.
LEAST_DECIBELS = {"f32": 100, "f16": 57, "bf16": 37, "int16": 60, "int8": 28}
ROUNDS = 3


def main() -> None:
    narrow = list(LEAST_DECIBELS)[1:]
    print(f"| Shape | f32, µs | {' | '.join(narrow)} |\n|---|{'--:|' * len(LEAST_DECIBELS)}")
    gains: list[list[float]] = []
    for shape in read_shapes("inference").values():
        arrays = make_arrays(shape)
        checks = decibel_checks(shape, arrays, LEAST_DECIBELS)
        best = dict.fromkeys(checks, math.inf)
        with tempfile.TemporaryDirectory() as name:
            write_problem(Path(name), shape, arrays)
            for precision, check in list(checks.items()) * ROUNDS:
                command: list[object] = [PROGRAMS / "time_ours", name, 1, precision]
                seconds = checked_seconds((f"{OURS} in {precision}", command, 1), Path(name), check)
                best[precision] = min(best[precision], seconds)
        gains.append([best["f32"] / best[precision] for precision in narrow])
        cells = " | ".join(f"{gain:.2f}" for gain in gains[-1])
        print(f"| {shape.name} | {best['f32'] * 1e6:,.1f} | {cells} |", flush=True)
    means = (f"{statistics.geometric_mean(column):.2f}" for column in zip(*gains, strict=True))
    print(f"| Geometric mean | | {' | '.join(means)} |")


if __name__ == "__main__":
    main()
