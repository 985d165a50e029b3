"""ONNX Runtime on a shape, as a graph of its recurrent operators with every buffer bound ahead."""

import numpy as np
import onnxruntime
from contender import Problem, in_gate_order
from onnx import NodeProto, helper, numpy_helper

OPERATORS = {"lstm": ("LSTM", [0, 3, 1, 2]), "vanilla": ("RNN", [0])}


def onnx_model(problem: Problem) -> bytes:
    arrays, cell = problem.arrays, problem.settings["cell"]
    directions, batch, hidden = arrays["state"].shape
    operator, order = OPERATORS.get(cell, ("GRU", [0, 1, 2]))
    constants = {name: arrays[name] for name in ("embedding", "head") if name in arrays}
    constants["joined"] = np.array([len(arrays["input"]), batch, -1])
    nodes: list[NodeProto] = []

    def append(operator: str, *inputs: str, **attributes: str | int | list[int]) -> None:
        last = nodes[-1].output[0] if nodes else "input"
        node = helper.make_node(operator, [last, *inputs], [f"value{len(nodes)}"])
        node.attribute.extend(helper.make_attribute(*each) for each in attributes.items())
        nodes.append(node)

    if "embedding" in arrays:
        nodes.append(helper.make_node("Gather", ["embedding", "input"], ["embedded"]))
    for layer in range(int(problem.settings["layers"])):
        names = [f"{role}{layer}" for role in ("input_weights", "hidden_weights", "bias")]
        constants |= {name: in_gate_order(arrays[name], order) for name in names}
        constants[names[2]] = np.hstack([constants[names[2]], 0 * constants[names[2]]])
        append(
            operator,
            *names,
            "",
            *["state"] * (2 if operator == "LSTM" else 1),
            hidden_size=hidden,
            direction="bidirectional" if directions == 2 else "forward",
            **({"linear_before_reset": 1} if cell == "lbr_gru" else {}),
        )
        if directions == 2:
            append("Transpose", perm=[0, 2, 1, 3])
        append("Reshape", "joined")
    if "head" in arrays:
        append("MatMul", "head")
    nodes[-1].output[0] = "output"

    inputs = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(arrays[name].dtype), arrays[name].shape
        )
        for name in ("input", "state")
    ]
    outputs = [helper.make_empty_tensor_value_info("output")]
    weights = [numpy_helper.from_array(values, name) for name, values in constants.items()]
    graph = helper.make_graph(nodes, "shape", inputs, outputs, weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    return bytes(model.SerializeToString())


def main(problem: Problem) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = problem.threads
    session = onnxruntime.InferenceSession(onnx_model(problem), options)
    output = np.empty_like(problem.arrays["output_gradient"])
    binding = session.io_binding()
    for name in "input", "state":
        binding.bind_cpu_input(name, problem.arrays[name])
    binding.bind_output("output", "cpu", 0, np.float32, output.shape, output.ctypes.data)
    problem.print_samples(lambda: session.run_with_iobinding(binding))
    problem.write_results({"output": output})


if __name__ == "__main__":
    main(Problem())
