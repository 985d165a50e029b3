"""A Python contender's half of the protocol that harness.py describes."""

import os
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]


class Problem:
    def __init__(self) -> None:
        self.folder, self.seconds = Path(sys.argv[1]), float(sys.argv[2])
        lines = (self.folder / "settings").read_text("utf-8").splitlines()
        self.settings = dict(line.split(" ", 1) for line in lines)
        self.arrays: dict[str, Array] = {f.stem: np.load(f) for f in self.folder.glob("*.npy")}
        self.threads = int(os.environ["OMP_NUM_THREADS"])

    def print_samples(self, call: Callable[[], object]) -> None:
        """As take_samples in contender.hpp. Python adds some microseconds to a call."""
        call()
        samples: list[float] = []
        group, end = 1, time.perf_counter() + self.seconds
        while len(samples) < 5 or time.perf_counter() < end:
            taken = nanoseconds_of(call, group)
            samples.append(taken / group)
            group *= 2 if taken < 5e5 else 1
        print(*samples, sep="\n")

    def write_results(self, results: Mapping[str, ArrayLike]) -> None:
        for name, values in results.items():
            np.asarray(values, np.float32).tofile(self.folder / "results" / name)


def nanoseconds_of(call: Callable[[], object], count: int) -> int:
    start = time.perf_counter_ns()
    for _ in range(count):
        _result = call()  # kept, so that the time to load a model leaves out that to free it
    return time.perf_counter_ns() - start


def in_gate_order(values: Array, order: list[int]) -> Array:
    """Also turns [directions, inputs, units] into [directions, units, inputs]."""
    gates = np.split(values, len(order), axis=-1)
    return np.ascontiguousarray(np.concatenate([gates[gate] for gate in order], -1).swapaxes(1, -1))
