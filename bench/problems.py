"""A shape's seeded weights and inputs, and the right outputs in float64.

Weights are in oneDNN's convention: [directions, inputs, gates x hidden].
"""

from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from shapes import Shape

Array = NDArray[Any]

# A step has a learning rate of 0, so that it does all its work and can still be checked.
TASKS = {
    "inference": "f32 inference",
    "gradients": "forward and backward",
    "step": "forward, backward and AdamW",
}


def make_arrays(shape: Shape) -> dict[str, Array]:
    generator = np.random.default_rng(1)

    def uniform(*sizes: int, bound: float = shape.hidden**-0.5) -> Array:
        return generator.uniform(-bound, bound, sizes).astype(np.float32)

    sides, width = shape.directions, shape.gates * shape.hidden
    arrays = {
        "input": uniform(shape.steps, shape.batch, shape.inputs, bound=1),
        "attention": np.abs(uniform(shape.steps, shape.batch, 1, bound=1)),
        "state": uniform(sides, shape.batch, shape.hidden, bound=0.5),
    }
    for layer in range(shape.layers):
        arrays[f"input_weights{layer}"] = uniform(
            sides, sides * shape.hidden if layer else shape.inputs, width
        )
        arrays[f"hidden_weights{layer}"] = uniform(sides, shape.hidden, width)
        arrays[f"bias{layer}"] = uniform(sides, width)
    if shape.vocabulary:
        arrays["embedding"] = uniform(shape.vocabulary, shape.inputs, bound=1)
        arrays["input"] = generator.integers(
            shape.vocabulary, size=(shape.steps, shape.batch), dtype=np.int32
        )
    if shape.classes:
        arrays["head"] = uniform(sides * shape.hidden, shape.classes)
    if shape.task != "inference":
        arrays["output_gradient"] = uniform(shape.steps, shape.batch, sides * shape.hidden)
    return arrays


def write_problem(folder: Path, shape: Shape, arrays: dict[str, Array]) -> None:
    (folder / "shape").write_text(" ".join(map(str, astuple(shape)[1:])))
    for name, values in arrays.items():
        values.tofile(folder / name)


def sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


def step(
    cell: str, z: Array, weights: Array, attention: Array, h: Array, c: Array
) -> tuple[Array, Array]:
    """z is the input's product with the bias."""
    if cell == "vanilla":
        return np.tanh(z + h @ weights), c
    if cell == "lstm":
        i, f, g, o = np.split(z + h @ weights, 4, axis=1)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        return sigmoid(o) * np.tanh(c), c
    gates = 2 * h.shape[1]
    u, r = np.split(sigmoid(z[:, :gates] + h @ weights[:, :gates]), 2, axis=1)
    recurrent = r * (h @ weights[:, gates:]) if cell == "lbr_gru" else (r * h) @ weights[:, gates:]
    if cell == "augru":
        u = (1 - attention) * u
    return u * h + (1 - u) * np.tanh(z[:, gates:] + recurrent), c


def right_output(shape: Shape, arrays: dict[str, Array]) -> Array:
    wide = {name: values.astype(np.float64) for name, values in arrays.items()}
    x: Array = wide["embedding"][arrays["input"]] if shape.vocabulary else wide["input"]
    for layer in range(shape.layers):
        y = np.empty((shape.steps, shape.batch, shape.directions, shape.hidden))
        for side in range(shape.directions):
            z = x @ wide[f"input_weights{layer}"][side] + wide[f"bias{layer}"][side]
            h = c = wide["state"][side]
            for t in range(shape.steps)[:: -1 if side else 1]:
                h, c = step(
                    shape.cell,
                    z[t],
                    wide[f"hidden_weights{layer}"][side],
                    wide["attention"][t],
                    h,
                    c,
                )
                y[t, :, side] = h
        x = y.reshape(shape.steps, shape.batch, -1)
    return x @ wide["head"] if shape.classes else x
