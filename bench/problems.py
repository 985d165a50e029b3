"""What contenders are asked to compute, and how a shape of shapes.tsv becomes that."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from reference import Array, gradient_is_right, output_is_right, right_output, right_slope

SIZES = "layers", "directions", "steps", "batch", "inputs", "hidden", "vocabulary", "classes"
GATES = {"vanilla": 1, "lstm": 4, "gru": 3, "lbr_gru": 3, "augru": 3}
# Tables from elsewhere may have these words in place of ours.
SYNONYMS = {"dirs": "directions", "input": "inputs", "rnn": "vanilla"}


@dataclass(frozen=True)
class Problem:
    name: str
    sizes: str
    task: str
    settings: Mapping[str, object]
    arrays: dict[str, Array]
    required_results: tuple[str, ...]
    # Takes a result's name and values, and the decibels to keep if it is less exact than f32.
    is_right: Callable[[str, Array, int | None], bool]

    def write(self, folder: Path, further_settings: Mapping[str, object]) -> None:
        settings = {"sizes": self.sizes, "task": self.task, **self.settings, **further_settings}
        lines = (f"{key} {value}\n" for key, value in settings.items())
        (folder / "results").mkdir(parents=True)
        (folder / "settings").write_text("".join(lines), "utf-8")
        for name, values in self.arrays.items():
            np.save(folder / name, values)


@dataclass(frozen=True)
class Shape:
    name: str
    mode: str  # infer, train or scenario
    cell: str
    layers: int
    directions: int
    steps: int
    batch: int
    inputs: int
    hidden: int
    vocabulary: int  # 0: no embedding
    classes: int  # 0: no dense head
    has_state: bool = True  # otherwise the states start at zero

    def describe(self) -> str:
        stack = f"{self.layers}× " * (self.layers > 1) + "bi-" * (self.directions == 2) + self.cell
        extras = ", embedding and head" if self.vocabulary else ""
        return f"{stack} {self.inputs}→{self.hidden}{extras}, T={self.steps}, N={self.batch}"

    def bare(self) -> "Shape":
        """The recurrent layers alone, from a state of zeros."""
        return replace(self, vocabulary=0, classes=0, has_state=False)


def read_shapes(table: Path) -> list[Shape]:
    heading, *rows = (
        [SYNONYMS.get(word, word) for word in line.split()]
        for line in table.read_text().splitlines()
        if line.strip()
    )
    shapes = []
    for words in rows:
        row = {"vocabulary": "0", "classes": "0"} | dict(zip(heading, words, strict=True))
        if row["cell"] not in GATES:
            raise ValueError(f"the cells are {', '.join(GATES)}")
        sizes: dict[str, Any] = {size: int(row[size]) for size in SIZES}
        shapes.append(Shape(row["name"], row["mode"], row["cell"], **sizes))
    return shapes


def make_arrays(shape: Shape) -> dict[str, Array]:
    """Weights are in oneDNN's convention: [directions, inputs, gates x hidden]."""
    generator = np.random.default_rng(1)

    def uniform(*sizes: int, bound: float = shape.hidden**-0.5) -> Array:
        return generator.uniform(-bound, bound, sizes).astype(np.float32)

    directions, width = shape.directions, GATES[shape.cell] * shape.hidden
    arrays = {
        "input": uniform(shape.steps, shape.batch, shape.inputs, bound=1),
        "attention": np.abs(uniform(shape.steps, shape.batch, 1, bound=1)),
        "state": uniform(directions, shape.batch, shape.hidden, bound=0.5 * shape.has_state),
    }
    for layer in range(shape.layers):
        inputs = directions * shape.hidden if layer else shape.inputs
        arrays[f"input_weights{layer}"] = uniform(directions, inputs, width)
        arrays[f"hidden_weights{layer}"] = uniform(directions, shape.hidden, width)
        arrays[f"bias{layer}"] = uniform(directions, width)
    if shape.vocabulary:
        arrays["embedding"] = uniform(shape.vocabulary, shape.inputs, bound=1)
        positions = shape.steps, shape.batch
        arrays["input"] = generator.integers(shape.vocabulary, size=positions, dtype=np.int32)
    if shape.classes:
        arrays["head"] = uniform(directions * shape.hidden, shape.classes)
    outputs = shape.classes or directions * shape.hidden
    return arrays | {"output_gradient": uniform(shape.steps, shape.batch, outputs)}


def shape_problem(shape: Shape, task: str) -> Problem:
    """The task is inference, gradients (forward and backward) or step (those, and AdamW)."""
    arrays = make_arrays(shape)
    output = cache(lambda: right_output(shape.cell, shape.layers, arrays))
    slope = cache(lambda name: right_slope(shape.cell, shape.layers, arrays, name))

    def is_right(name: str, values: Array, decibels: int | None) -> bool:
        if name == "output":
            return output_is_right(values, output(), decibels)
        return gradient_is_right(values, *slope(name.removesuffix("_gradient")), decibels)

    results = ("output",) if task == "inference" else ("output", "hidden_weights0_gradient")
    settings = asdict(shape) | {"gates": GATES[shape.cell]}
    return Problem(shape.name, shape.describe(), task, settings, arrays, results, is_right)
