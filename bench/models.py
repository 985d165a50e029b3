"""The problems of `bench/run models`: published ONNX files, which the user has fetched.

A row of models.tsv says where its file comes from, and how it is called. Its inputs are
NAME=SIZES, random, or NAME=SIZES@VALUE. Its carried states are OUTPUT=INPUT, and start as zeros.
"""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from problems import Problem
from reference import Array

CHECKED_CALLS = 3
DTYPES = {"tensor(float)": "f4", "tensor(int32)": "i4", "tensor(int64)": "i8", "tensor(bool)": "?"}
Row = dict[str, str]


def read_models(table: Path) -> list[Row]:
    with table.open(encoding="utf-8", newline="") as lines:
        return list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))


def find_files(rows: Sequence[Row], places: Sequence[Path]) -> Iterator[tuple[Row, Path]]:
    """Each row whose file is one of the places, or lies under one."""
    files = [each for place in places for each in (place, *sorted(place.rglob("*.onnx")))]
    for row in rows:
        if found := [each for each in files if each.name == row["file"] and each.is_file()]:
            yield row, found[0]


def model_problem(row: Row, path: Path, task: str) -> Problem:
    """The task is inference or first_result. The right outputs are ONNX Runtime's."""
    import onnxruntime

    onnxruntime.set_default_logger_severity(4)
    session = onnxruntime.InferenceSession(path)
    dtypes = {port.name: DTYPES[port.type] for port in session.get_inputs()}
    carried = dict(pair.split("=") for pair in row["carried"].split())
    generator, inputs = np.random.default_rng(0), {}
    for name, form in (each.split("=") for each in row["inputs"].split()):
        sizes, _, value = form.partition("@")
        shape = [int(size) for size in sizes.split("x") if size]
        value = "0" if name in carried.values() else value
        numbers = np.full(shape, float(value)) if value else generator.random(shape)
        inputs[name] = numbers.astype(dtypes[name])

    names, feed = [port.name for port in session.get_outputs()], dict(inputs)
    for _ in range(CHECKED_CALLS):
        results = dict(zip(names, session.run(names, feed), strict=True))
        feed |= {state: results.pop(output) for output, state in carried.items()}
    right = np.concatenate([each.ravel() for each in results.values()])

    def is_right(name: str, values: Array, decibels: int | None) -> bool:
        """Both sides have rounded, all through the model."""
        return bool(np.abs(values - right).max() <= 1e-4 * max(1, np.abs(right).max()))

    settings = {"model": path.resolve(), "calls": CHECKED_CALLS, "carried": row["carried"]}
    settings |= {"inputs": " ".join(inputs), "outputs": " ".join(results)}
    arrays = {f"input{at}": each for at, each in enumerate(inputs.values())}
    arrays |= {f"output{at}": np.zeros_like(each) for at, each in enumerate(results.values())}
    return Problem(row["name"], row["call"], task, settings, arrays, ("output",), is_right)
