"""Times a shape on ONNX Runtime or PyTorch. Python adds some microseconds to each of their calls.

usage: python_peers.py FOLDER TASK SHAPE onnxruntime|pytorch THREADS
"""

import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from problems import Array, make_arrays
from shapes import Shape, read_shapes

Call = Callable[[], object]
Calls = tuple[Call, Call]  # the one to time, and the one whose result is checked


def in_gate_order(values: Array, order: list[int]) -> Array:
    """Also turns [directions, inputs, units] into [directions, units, inputs]."""
    gates = np.split(values, len(order), axis=-1)
    return np.ascontiguousarray(np.concatenate([gates[gate] for gate in order], -1).swapaxes(1, -1))


def onnx_model(shape: Shape, arrays: dict[str, Array]) -> bytes:
    from onnx import helper, numpy_helper

    operator, order = {"lstm": ("LSTM", [0, 3, 1, 2]), "vanilla": ("RNN", [0])}.get(
        shape.cell, ("GRU", [0, 1, 2])
    )
    constants = {name: arrays[name] for name in ("embedding", "head") if name in arrays}
    constants["joined"] = np.array([shape.steps, shape.batch, -1])
    nodes = (
        [helper.make_node("Gather", ["embedding", "input"], ["embedded"])]
        if shape.vocabulary
        else []
    )

    def append(operator: str, *inputs: str, **attributes: str | int | list[int]) -> None:
        last = nodes[-1].output[0] if nodes else "input"
        node = helper.make_node(operator, [last, *inputs], [f"value{len(nodes)}"])
        node.attribute.extend(helper.make_attribute(*each) for each in attributes.items())
        nodes.append(node)

    for layer in range(shape.layers):
        names = [f"{role}{layer}" for role in ("input_weights", "hidden_weights", "bias")]
        constants |= {name: in_gate_order(arrays[name], order) for name in names}
        constants[names[2]] = np.hstack([constants[names[2]], 0 * constants[names[2]]])
        append(
            operator,
            *names,
            "",
            *["state"] * (2 if operator == "LSTM" else 1),
            hidden_size=shape.hidden,
            direction="bidirectional" if shape.directions == 2 else "forward",
            **({"linear_before_reset": 1} if shape.cell == "lbr_gru" else {}),
        )
        if shape.directions == 2:
            append("Transpose", perm=[0, 2, 1, 3])
        append("Reshape", "joined")
    if shape.classes:
        append("MatMul", "head")
    nodes[-1].output[0] = "output"

    inputs = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(arrays[name].dtype), arrays[name].shape
        )
        for name in ("input", "state")
    ]
    weights = [numpy_helper.from_array(values, name) for name, values in constants.items()]
    graph = helper.make_graph(
        nodes, shape.name, inputs, [helper.make_empty_tensor_value_info("output")], weights
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    return bytes(model.SerializeToString())


def onnxruntime_calls(shape: Shape, arrays: dict[str, Array], threads: int) -> Calls:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(onnx_model(shape, arrays), options)
    output = np.empty(
        (shape.steps, shape.batch, shape.classes or shape.directions * shape.hidden), np.float32
    )
    binding = session.io_binding()
    for name in "input", "state":
        binding.bind_cpu_input(name, arrays[name])
    binding.bind_output("output", "cpu", 0, np.float32, output.shape, output.ctypes.data)

    def call() -> Array:
        session.run_with_iobinding(binding)
        return output

    return call, call


def pytorch_calls(shape: Shape, arrays: dict[str, Array], threads: int) -> Calls:
    import torch

    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    kinds: dict[str, tuple[Callable[..., torch.nn.Module], list[int]]] = {
        "lstm": (torch.nn.LSTM, [0, 1, 2, 3]),
        "lbr_gru": (torch.nn.GRU, [1, 0, 2]),
        "vanilla": (torch.nn.RNN, [0]),
    }
    kind, order = kinds[shape.cell]
    module = kind(
        shape.inputs, shape.hidden, shape.layers, bidirectional=shape.directions == 2
    ).eval()
    roles = {"weight_ih": "input_weights", "weight_hh": "hidden_weights", "bias_ih": "bias"}
    for name, parameter in module.named_parameters():
        role, place = name.split("_l")
        if role in roles:
            values = in_gate_order(arrays[roles[role] + place.removesuffix("_reverse")], order)
            parameter.copy_(torch.from_numpy(values[int(place.endswith("_reverse"))]))
        else:
            parameter.zero_()
    tensors = {name: torch.from_numpy(values) for name, values in arrays.items()}
    state = tensors["state"].repeat(shape.layers, 1, 1)

    def call() -> Any:
        x = (
            torch.embedding(tensors["embedding"], tensors["input"])
            if shape.vocabulary
            else tensors["input"]
        )
        y = module(x, (state, state) if shape.cell == "lstm" else state)[0]
        return y @ tensors["head"] if shape.classes else y

    if shape.task == "inference":
        return call, call
    torch.set_grad_enabled(True)
    module.train()
    x = tensors["input"].requires_grad_()
    optimizer = torch.optim.AdamW(module.parameters(), lr=0, fused=True)

    def train() -> None:
        x.grad = None
        optimizer.zero_grad()
        torch.autograd.backward(call(), tensors["output_gradient"])
        if shape.task == "step":
            optimizer.step()

    def report() -> Array:
        train()
        hidden = [each.grad for name, each in module.named_parameters() if "weight_hh_l0" in name]
        ours = in_gate_order(np.array(hidden).swapaxes(1, 2), order).swapaxes(1, 2)
        return np.concatenate([np.asarray(x.grad).ravel(), ours.ravel()])

    return train, report


def median_seconds(call: Call) -> float:
    """As in timing.hpp."""
    samples: list[float] = []
    group, end = 1, time.perf_counter() + 0.25
    while len(samples) < 5 or time.perf_counter() < end:
        start = time.perf_counter()
        for _ in range(group):
            call()
        taken = time.perf_counter() - start
        samples.append(taken / group)
        group *= 2 if taken < 5e-4 else 1
    return statistics.median(samples)


def main(folder: str, task: str, name: str, peer: str, threads: str) -> None:
    shape = read_shapes(task)[name]
    prepare = {"onnxruntime": onnxruntime_calls, "pytorch": pytorch_calls}[peer]
    call, report = prepare(shape, make_arrays(shape), int(threads))
    np.asarray(report()).tofile(Path(folder) / "output")
    print(median_seconds(call))


if __name__ == "__main__":
    main(*sys.argv[1:])
