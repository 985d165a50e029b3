"""Reads tables of shapes. It needs only the standard library; as a program it is list-shapes."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

INFERENCE_TABLE = Path(__file__).parent / "shapes.tsv"
TRAINING_TABLE = Path(__file__).parent / "training_shapes.tsv"
OTHER_COLUMN_NAMES = {"dirs": "directions", "input": "inputs"}
TASK_OF_MODE = {"infer": "inference", "train": "step"}
STACK_SIZES = "layers", "directions", "steps", "batch", "inputs", "hidden"


@dataclass(frozen=True)
class Shape:
    name: str
    task: str
    cell: str
    layers: int
    directions: int
    steps: int
    batch: int
    inputs: int
    hidden: int
    vocabulary: int
    classes: int

    @property
    def gates(self) -> int:
        return {"lstm": 4, "vanilla": 1, "mgu": 2}.get(self.cell, 3)

    def describe(self) -> str:
        stack = f"{self.layers}× " * (self.layers > 1) + "bi-" * (self.directions == 2)
        extras = ", embedding and head" if self.vocabulary else ""
        return f"{stack}{self.cell} {self.inputs}→{self.hidden}{extras}, T={self.steps}, N={self.batch}"


def read_table(path: Path, *tasks: str) -> Iterator[Shape]:
    """A row is for each of these tasks, unless a `mode` column says "infer" or "train"."""
    heading, *lines = (line.split() for line in path.read_text().splitlines() if line.strip())
    columns = [OTHER_COLUMN_NAMES.get(column, column) for column in heading]
    for line in lines:
        row = {"vocabulary": "0", "classes": "0"} | dict(zip(columns, line, strict=False))
        cell = "vanilla" if row["cell"] == "rnn" else row["cell"]
        sizes = [int(row[size]) for size in (*STACK_SIZES, "vocabulary", "classes")]
        for task in [TASK_OF_MODE[row["mode"]]] if "mode" in row else tasks:
            yield Shape(row["name"], task, cell, *sizes)


def read_shapes(task: str) -> dict[str, Shape]:
    table = INFERENCE_TABLE if task == "inference" else TRAINING_TABLE
    return {shape.name: shape for shape in read_table(table, task)}


def main() -> None:
    for table in [*map(Path, sys.argv[1:])] or [INFERENCE_TABLE, TRAINING_TABLE]:
        prefix, task = ("train_", "step") if "training" in table.name else ("", "inference")
        for shape in read_table(table, task):
            mode = "infer" if shape.task == "inference" else "train"
            sizes = (getattr(shape, size) for size in STACK_SIZES)
            print(prefix + shape.name, mode, shape.cell, *sizes)


if __name__ == "__main__":
    main()
