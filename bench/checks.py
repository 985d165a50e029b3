"""Whether a contender's result is right. In training, it reports two gradients, one after the other."""

from collections.abc import Callable

import numpy as np
from problems import Array, right_output
from shapes import Shape

REPORTED_GRADIENTS = ["input", "hidden_weights0"]

# Gives a result's error as a share of what is allowed.
Check = Callable[[Array], float]


def output_check(shape: Shape, arrays: dict[str, Array]) -> Check:
    right = right_output(shape, arrays).ravel()
    return lambda got: float(np.abs(got - right).max() / (2e-5 * max(1, np.abs(right).max())))


def decibel_checks(
    shape: Shape, arrays: dict[str, Array], least: dict[str, int]
) -> dict[str, Check]:
    right = right_output(shape, arrays).ravel()

    def check_for(decibels: int) -> Check:
        allowed = np.linalg.norm(right) * 10 ** (-decibels / 20)
        return lambda got: float(np.linalg.norm(got - right) / allowed)

    return {name: check_for(decibels) for name, decibels in least.items()}


def gradient_check(shape: Shape, arrays: dict[str, Array], tolerance: float = 5e-5) -> Check:
    """Compares each gradient along a random direction with a central difference."""
    generator = np.random.default_rng(2)
    directions, slopes = [], []
    for name in REPORTED_GRADIENTS:
        nudge = generator.normal(0, 1e-6, arrays[name].shape)
        up, down = (
            right_output(shape, arrays | {name: arrays[name] + way}) for way in (nudge, -nudge)
        )
        directions.append(nudge.ravel() * 1e6)
        slopes.append(np.vdot(up - down, arrays["output_gradient"]) / 2e-6)

    def error(got: Array) -> float:
        parts = np.split(got, [arrays["input"].size])
        errors = [
            abs(part @ direction - slope) / (tolerance * np.linalg.norm(part))
            for part, direction, slope in zip(parts, directions, slopes, strict=True)
        ]
        return float(np.max(errors))

    return error


def make_check(shape: Shape, arrays: dict[str, Array]) -> Check:
    return (output_check if shape.task == "inference" else gradient_check)(shape, arrays)
