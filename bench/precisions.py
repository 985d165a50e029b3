"""Times each narrow precision against librnn_c's own f32, and checks every result that it times."""

import math
import statistics
import tempfile
from pathlib import Path

from checks import Check, decibel_checks, gradient_check
from problems import Array, make_arrays, write_problem
from race import OURS, PROGRAMS, checked_seconds
from shapes import Shape, read_shapes

# Ten under what two LSTM layers must keep, since these shapes are deeper or far longer.
LEAST_DECIBELS = {"f32": 100, "f16": 57, "bf16": 37, "int16": 60, "int8": 28}
ROUNDS = 9  # the differences are small, beside a shared machine's drift


def checks_for(shape: Shape, arrays: dict[str, Array], narrow: list[str]) -> dict[str, Check]:
    if shape.task == "inference":
        return decibel_checks(shape, arrays, LEAST_DECIBELS)
    return {"f32": gradient_check(shape, arrays)} | {
        name: gradient_check(shape, arrays, 10 ** (-LEAST_DECIBELS[name] / 20)) for name in narrow
    }


def print_table(task: str, narrow: list[str]) -> None:
    print(f"| Shape | f32, µs | {' | '.join(narrow)} |\n|---|--:|{'--:|' * len(narrow)}")
    gains: list[list[float]] = []
    for shape in read_shapes(task).values():
        arrays = make_arrays(shape)
        checks = checks_for(shape, arrays, narrow)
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


def main() -> None:
    print_table("inference", ["f16", "bf16", "int16", "int8"])
    print("\nA whole training step:\n")
    print_table("step", ["f16", "bf16"])


if __name__ == "__main__":
    main()
