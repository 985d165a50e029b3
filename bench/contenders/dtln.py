"""DTLN's first network on librnn_c or ONNX Runtime.

Loading runs from the file's path to a session that is ready. A frame includes carrying the states.
"""

from collections.abc import Callable
from functools import partial
from itertools import cycle

import numpy as np
import onnxruntime
import rnn_c
from contender import Array, Problem, nanoseconds_of

Denoise = Callable[[Array], Array]  # gives the next frame's mask


def load_ours(path: str, threads: int) -> Denoise:
    plan = rnn_c.Plan(rnn_c.Model.load(path), threads=threads)
    session, mask = rnn_c.Session(plan), np.empty((1, 1, plan.output_size), np.float32)
    return lambda frame: session.execute(frame, out=mask, continued=True)


def load_onnx_runtime(path: str, threads: int) -> Denoise:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    spectrum, states = session.get_inputs()
    outputs = [output.name for output in session.get_outputs()]
    state = np.zeros(states.shape, np.float32)

    def denoise(frame: Array) -> Array:
        nonlocal state
        mask: Array
        mask, state = session.run(outputs, {spectrum.name: frame, states.name: state})
        return mask

    return denoise


def main(problem: Problem) -> None:
    loader = {"librnn_c": load_ours, "ONNX Runtime": load_onnx_runtime}[problem.settings["library"]]
    load = partial(loader, problem.settings["model"], problem.threads)
    if problem.settings["task"] == "first_load":
        print(nanoseconds_of(load, 1))
    elif problem.settings["task"] == "later_load":
        problem.print_samples(load)
    else:
        denoise, frames = load(), cycle(problem.arrays["input"])
        problem.print_samples(lambda: denoise(next(frames)))
    denoise = load()
    problem.write_results({"output": [denoise(frame).copy() for frame in problem.arrays["input"]]})


if __name__ == "__main__":
    main(Problem())
