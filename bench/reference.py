"""The right results of a shape, in float64, and how near to them a contender must come."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


def step(
    cell: str, z: Array, weights: Array, attention: Array, h: Array, c: Array
) -> tuple[Array, Array]:
    """z is the input's product plus the bias."""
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


def right_output(cell: str, layers: int, arrays: dict[str, Array]) -> Array:
    wide = {name: values.astype(np.float64) for name, values in arrays.items()}
    x: Array = wide["embedding"][arrays["input"]] if "embedding" in wide else wide["input"]
    for layer in range(layers):
        halves = []
        for direction, state in enumerate(wide["state"]):
            z = x @ wide[f"input_weights{layer}"][direction] + wide[f"bias{layer}"][direction]
            weights = wide[f"hidden_weights{layer}"][direction]
            y, h, c = np.empty((len(x), *state.shape)), state, state
            for t in range(len(x))[:: -1 if direction else 1]:
                h, c = step(cell, z[t], weights, wide["attention"][t], h, c)
                y[t] = h
            halves.append(y)
        x = np.concatenate(halves, axis=2)
    return x @ wide["head"] if "head" in wide else x


def right_slope(cell: str, layers: int, arrays: dict[str, Array], name: str) -> tuple[Array, float]:
    """A random direction in the named array, and the loss's central difference along it."""
    along = np.random.default_rng(2).normal(size=arrays[name].shape)
    up, down = (
        right_output(cell, layers, arrays | {name: arrays[name] + distance * along})
        for distance in (1e-6, -1e-6)
    )
    return along.ravel(), float(np.vdot(up - down, arrays["output_gradient"])) / 2e-6


def output_is_right(values: Array, right: Array, decibels: int | None) -> bool:
    error = values - right.ravel()
    if decibels is None:
        return bool(np.abs(error).max() <= 2e-5 * max(1, np.abs(right).max()))
    return bool(np.linalg.norm(error) <= np.linalg.norm(right) * 10 ** (-decibels / 20))


def gradient_is_right(values: Array, along: Array, slope: float, decibels: int | None) -> bool:
    tolerance = 5e-5 if decibels is None else 10 ** (-decibels / 20)
    return bool(abs(values @ along - slope) <= tolerance * np.linalg.norm(values) < np.inf)
