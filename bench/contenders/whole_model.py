"""An ONNX file on librnn_c, ONNX Runtime or OpenVINO.

Each reads and writes arrays that stay in place. A peer has two sets of states, and a call for each
that reads it and writes the other.
"""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from itertools import cycle
from types import ModuleType

import numpy as np
from contender import Array, Problem, nanoseconds_of

Arrays = dict[str, Array]
Call = Callable[[], object]


class WholeModel:
    def __init__(self, problem: Problem) -> None:
        def arrays_of(side: str) -> Arrays:
            names = problem.settings[f"{side}s"].split()
            return {name: problem.arrays[f"{side}{at}"] for at, name in enumerate(names)}

        self.path, self.threads = problem.settings["model"], problem.threads
        self.carried = dict(pair.split("=") for pair in problem.settings["carried"].split())
        self.inputs, self.outputs = arrays_of("input"), arrays_of("output")
        self.states = {name: self.inputs.pop(name) for name in self.carried.values()}
        self.lent: list[object] = []  # a peer does not keep alive what it is bound to

    def in_turns(self, call_for: Callable[[Arrays, Arrays], Call]) -> Call:
        first, second = ({name: each.copy() for name, each in self.states.items()} for _ in "12")
        self.lent += first, second
        calls = cycle(
            call_for(
                self.inputs | old,
                self.outputs | {output: new[state] for output, state in self.carried.items()},
            )
            for old, new in ((first, second), (second, first))
        )
        return lambda: next(calls)()


def load_ours(rnn_c: ModuleType, whole: WholeModel, threads: int) -> Call:
    model = rnn_c.Model.load(whole.path)
    for output, state in whole.carried.items():
        model.carry(output, state)
    session = rnn_c.Session(rnn_c.Plan(model, threads=threads))
    for name, values in whole.states.items():
        session.set_carried(name, values)
    return partial(session.run, whole.inputs, continued=True, out=whole.outputs)


def load_onnx_runtime(onnxruntime: ModuleType, whole: WholeModel, threads: int) -> Call:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = whole.threads, 4
    session = onnxruntime.InferenceSession(whole.path, options, ["CPUExecutionProvider"])

    def call_for(inputs: Arrays, outputs: Arrays) -> Call:
        binding = session.io_binding()
        for side, arrays in ("input", inputs), ("output", outputs):
            for name, array in arrays.items():
                whole.lent.append(onnxruntime.OrtValue.ortvalue_from_numpy(array))
                getattr(binding, f"bind_ortvalue_{side}")(name, whole.lent[-1])
        return partial(session.run_with_iobinding, binding)

    return whole.in_turns(call_for)


def load_openvino(openvino: ModuleType, whole: WholeModel, threads: int) -> Call:
    core = openvino.Core()
    model = core.read_model(whole.path)
    model.reshape({name: each.shape for name, each in (whole.inputs | whole.states).items()})
    settings = {"INFERENCE_NUM_THREADS": whole.threads, "INFERENCE_PRECISION_HINT": "f32"}
    compiled = core.compile_model(model, "CPU", settings | {"ENABLE_CPU_PINNING": False})

    def call_for(inputs: Arrays, outputs: Arrays) -> Call:
        request = compiled.create_infer_request()
        for name, array in (inputs | outputs).items():
            request.set_tensor(name, openvino.Tensor(array, shared_memory=True))
        # Its Python layer would look through the inputs again in each call.
        return partial(super(type(request), request).infer, {}, True, False)

    return whole.in_turns(call_for)


def main(problem: Problem) -> None:
    loaders = {"rnn_c": load_ours, "onnxruntime": load_onnx_runtime, "openvino": load_openvino}
    whole, package = WholeModel(problem), problem.settings["package"]
    threads = int(problem.settings["threads"])
    load = partial(loaders[package], import_module(package), whole, threads)
    try:
        if problem.settings["task"] == "first_result":
            print(nanoseconds_of(lambda: (call := load(), call()), 1))
        else:
            problem.print_samples(load())
    except RuntimeError:
        if package != "openvino":
            raise
        print("inf")  # it cannot convert some exports, such as one of Silero VAD's
        return
    call = load()
    for _ in range(int(problem.settings["calls"])):
        call()
    outputs = [each.ravel() for each in whole.outputs.values()]
    problem.write_results({"output": np.concatenate(outputs)})


if __name__ == "__main__":
    main(Problem())
