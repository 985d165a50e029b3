"""Times DTLN's first network here and in ONNX Runtime, each on one thread and called from Python.

Loading runs from the file's path to a session that is ready. A frame includes carrying the states.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import onnxruntime
import rnn_c
from problems import Array

BINS = 257
ROUNDS = 31

Denoise = Callable[[Array, Array], None]  # writes each frame's mask


def load_ours(path: str) -> Denoise:
    session = rnn_c.Session(rnn_c.Plan(rnn_c.Model.load(path), threads=1))

    def denoise(frames: Array, masks: Array) -> None:
        session.reset()
        for frame, mask in zip(frames, masks, strict=True):
            session.execute(frame, out=mask, continued=True)

    return denoise


def load_onnx_runtime(path: str) -> Denoise:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    spectrum, states = session.get_inputs()
    outputs = [output.name for output in session.get_outputs()]

    def denoise(frames: Array, masks: Array) -> None:
        state = np.zeros(states.shape, np.float32)
        for index, frame in enumerate(frames):
            masks[index], state = session.run(outputs, {spectrum.name: frame, states.name: state})

    return denoise


def median_seconds(*calls: Callable[[], object]) -> list[float]:
    """They take turns, so that a change in the machine's speed reaches all alike."""
    rounds = [[seconds_of(call) for call in calls] for _ in range(ROUNDS)]
    return [statistics.median(own) for own in zip(*rounds, strict=True)]


def seconds_of(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    result = call()
    seconds = time.perf_counter() - start
    del result  # outside the time taken
    return seconds


def median_seconds_at_first(*calls: Callable[[], object]) -> list[float]:
    """Each in a new process, once that has imported both libraries."""
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        rounds = [[pool.submit(seconds_of, call).result() for call in calls] for _ in range(9)]
    return [statistics.median(own) for own in zip(*rounds, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser("bench/dtln", description=__doc__)
    parser.add_argument("model", help="model_1.onnx, from github.com/breizhn/DTLN")
    parser.add_argument("frames", nargs="?", help=".npy of magnitudes; default: random ones")
    arguments = parser.parse_args()
    frames = (
        np.load(arguments.frames)
        if arguments.frames
        else np.random.default_rng(0).random((300, BINS))
    )
    frames = frames.astype(np.float32).reshape(-1, 1, 1, BINS)

    loaders = [partial(load, arguments.model) for load in (load_ours, load_onnx_runtime)]
    masks = np.zeros((2, *frames.shape), np.float32)
    first_loading, loading = median_seconds_at_first(*loaders), median_seconds(*loaders)
    stepping = median_seconds(
        *(partial(load(), frames, own) for load, own in zip(loaders, masks, strict=True))
    )
    error = np.abs(masks[0] - masks[1]).max()
    if not error <= 2e-5:
        raise SystemExit(f"the masks differ by {error}")

    print(f"| | librnn_c | ONNX Runtime {onnxruntime.__version__} | Ratio |\n|---|--:|--:|--:|")
    for name, scale, (ours, theirs) in [
        ("First load, ms", 1e3, first_loading),
        ("Later load, ms", 1e3, loading),
        ("Frame, µs", 1e6 / len(frames), stepping),
    ]:
        print(f"| {name} | {ours * scale:.1f} | {theirs * scale:.1f} | {theirs / ours:.2f} |")
    print(f"\nLargest difference: {error:.1e}")


if __name__ == "__main__":
    main()
