"""Seeded random graphs beside ONNX Runtime. Each runs twice: as it is, and with every tensor an output,
which leaves nothing to fuse."""

import os

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from ports import Ported, instruction_sets

onnxruntime.set_default_logger_severity(4)


class RandomGraph:
    """Each method that begins with `add_` appends a few nodes to a tensor `x`, or returns None."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.nodes, self.constants, self.inputs, self.tensors = [], [], {}, {}
        latest = self.input(self.shape(self.between(1, 4)))
        moves = [getattr(self, name) for name in dir(self) if name.startswith("add_")]
        for _ in range(self.between(2, 9)):
            x = latest if self.between(0, 4) else self.pick(list(self.tensors))
            latest = self.pick(moves)(x, self.tensors[x].shape) or latest
        self.result = self.node("Identity", latest)

    def between(self, least, most):
        return int(self.random.integers(least, most + 1))

    def pick(self, choices):
        return choices[self.between(0, len(choices) - 1)]

    def size(self):
        return self.pick([1, 2, 3, 4, 5, 7, 8, 16, 19, 33])

    def shape(self, rank):
        return [self.size() if rank < 4 else self.between(1, 9) for _ in range(rank)]

    def numbers(self, shape):
        return self.random.uniform(-1, 1, shape).astype(np.float32)

    def input(self, shape, array=None):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = self.numbers(shape) if array is None else array
        if array is None:
            self.tensors[name] = self.inputs[name]
        return name

    def constant(self, array):
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(array), name))
        return name

    def operand(self, shape, scale=1.0):
        """Mostly a constant, and otherwise an input."""
        array = np.asarray(self.numbers(shape) * np.float32(scale))
        return self.constant(array) if self.between(0, 2) else self.input(shape, array)

    def indices(self, array):
        return self.constant(array) if self.between(0, 1) else self.input(array.shape, array)

    def model(self, outputs):
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
            for name, a in self.inputs.items()
        ]
        ports = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(self.nodes, "random", inputs, ports, self.constants)
        opsets = [helper.make_opsetid("", 20)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()

    def node(self, operator, *inputs, **attributes):
        name = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(self.model([name]), options)
        self.tensors[name] = session.run(None, self.inputs)[0]
        return name

    def add_activation(self, x, _shape):
        names = "Tanh Sigmoid Relu Abs Neg Softsign Erf Gelu HardSwish Elu Softplus Sin Mish"
        return self.node(self.pick(names.split()), x)

    def add_arithmetic(self, x, shape):
        alike = [name for name, array in self.tensors.items() if array.shape == shape]
        smaller = [size if self.between(0, 1) else 1 for size in shape[self.between(0, 2) :]]
        other = self.pick(alike) if self.between(0, 1) else self.operand(smaller)
        pair = (x, other) if self.between(0, 1) else (other, x)
        return self.node(self.pick(["Add", "Sub", "Mul", "Max", "Min"]), *pair)

    def add_sum_of_many(self, x, shape):
        parts = [[size if self.between(0, 1) else 1 for size in shape] for _ in range(6)]
        return self.node("Mean", x, *map(self.operand, parts))

    def add_transpose(self, x, shape):
        return shape and self.node("Transpose", x, perm=self.random.permutation(len(shape)))

    def add_reshape(self, x, shape):
        sizes = list(shape)
        for _ in range(2):
            axis = self.between(0, max(len(sizes) - 1, 0))
            factors = [f for f in (2, 3, 4, 1) if sizes and sizes[axis] % f == 0]
            if len(sizes) < 5 and factors and self.between(0, 1):
                sizes[axis : axis + 1] = [factors[0], sizes[axis] // factors[0]]
            else:
                sizes[axis : axis + 2] = [int(np.prod(sizes[axis : axis + 2]))]
        return self.node("Reshape", x, self.constant(sizes))

    def add_slice(self, x, shape):
        if not shape:
            return None
        axis, step = self.between(0, len(shape) - 1), self.pick([1, 1, 2, -1, -3])
        bounds = [self.between(0, shape[axis] - 1), 1000 * step, axis, step]
        return self.node("Slice", x, *(self.constant([each]) for each in bounds))

    def add_concat(self, x, shape):
        if not shape:
            return None
        axis = self.between(0, len(shape) - 1)
        other = self.operand([*shape[:axis], self.between(1, 3), *shape[axis + 1 :]])
        parts = self.pick([(x, other), (other, x), (other, x, x)])
        return self.node("Concat", *parts, axis=axis)

    def add_pad(self, x, shape):
        if not shape:
            return None
        pads = [self.between(0, min(size - 1, 2)) for size in shape * 2]
        mode = self.pick(["constant", "reflect", "edge", "wrap"])
        return self.node("Pad", x, self.constant(pads), mode=mode)

    def add_expand(self, x, shape):
        sizes = [self.between(1, 3), *(size if size > 1 else self.between(1, 4) for size in shape)]
        return len(shape) < 4 and self.node("Expand", x, self.constant(sizes))

    def add_gather(self, x, shape):
        if not 0 < len(shape) < 5:
            return None
        axis = self.between(0, len(shape) - 1)
        places = self.random.integers(-shape[axis], shape[axis], self.pick([(), (3,), (2, 2)]))
        return self.node("Gather", x, self.indices(np.asarray(places)), axis=axis)

    def add_scatter(self, x, shape):
        if not shape:
            return None
        rows = self.random.permutation(shape[0])[: self.between(1, 3), None]
        updates = self.operand([len(rows), *shape[1:]])
        reduction = self.pick(["none", "none", "add", "max"])
        return self.node("ScatterND", x, self.indices(rows), updates, reduction=reduction)

    def add_product(self, x, shape):
        if not shape:
            return None
        if len(shape) > 1 and self.between(0, 3) == 0:
            return self.node("MatMul", self.operand([self.size(), shape[-2]], shape[-2] ** -0.5), x)
        batch = shape[:-2] if self.between(0, 2) == 0 else ()
        units = self.pick([self.size(), 70])
        return self.node("MatMul", x, self.operand([*batch, shape[-1], units], shape[-1] ** -0.5))

    def add_reduction(self, x, shape):
        axes = [axis for axis in range(len(shape)) if self.between(0, 2) == 0]
        name = self.pick(["ReduceMean", "ReduceMax", "ReduceL2", "ReduceLogSumExp"])
        return axes and self.node(name, x, self.constant(axes), keepdims=self.between(0, 1))

    def add_softmax(self, x, shape):
        name = self.pick(["Softmax", "LogSoftmax"])
        return shape and self.node(name, x, axis=self.between(0, len(shape) - 1))

    def add_normalization(self, x, shape):
        if len(shape) < 2:
            return None
        if self.between(0, 1):
            return self.node("LayerNormalization", x, self.operand(shape[-1:]), epsilon=0.1)
        scale, shift, mean = (self.operand([shape[1]]) for _ in range(3))
        variance = self.constant(self.numbers(shape[1]) + 2)
        return self.node("BatchNormalization", x, scale, shift, mean, variance)

    def windows(self, sizes):
        """Attributes of a window that fits these axes."""
        dilations = [self.between(1, 2) for _ in sizes]
        pairs = zip(sizes, dilations, strict=True)
        taps = [self.between(1, min((size - 1) // step + 1, 5)) for size, step in pairs]
        return {
            "kernel_shape": taps,
            "dilations": dilations,
            "strides": [self.between(1, 3) for _ in sizes],
            "pads": [self.between(0, min(count - 1, 2)) for count in taps * 2],
        }

    def add_convolution(self, x, shape):
        if not 3 <= len(shape) <= 5:
            return None
        group = self.pick([g for g in (1, 1, 2, shape[1]) if shape[1] % g == 0])
        units, window = self.pick([1, 3, 18]), self.windows(shape[2:])
        taps = window["kernel_shape"]
        scale = np.prod([shape[1] // group, *taps]) ** -0.5
        bias = [self.operand([group * units])] * self.between(0, 1)
        if self.between(0, 2):
            weights = self.operand([group * units, shape[1] // group, *taps], scale)
            return self.node("Conv", x, weights, *bias, group=group, **window)
        weights = self.operand([shape[1], units, *taps], scale)
        window["output_padding"] = [self.between(0, stride - 1) for stride in window["strides"]]
        return self.node("ConvTranspose", x, weights, *bias, group=group, **window)

    def add_pooling(self, x, shape):
        if not 3 <= len(shape) <= 5:
            return None
        window = self.windows(shape[2:])
        if self.between(0, 1):
            return self.node("MaxPool", x, **window)
        # ONNX Runtime 1.24 counts the wrong side's padding where the sides differ.
        counts_padding = int(len(set(window["pads"])) == 1)
        return self.node("AveragePool", x, count_include_pad=counts_padding, **window)

    def add_recurrence(self, x, shape):
        if len(shape) != 3:
            return None
        name, gates = self.pick([("LSTM", 4), ("GRU", 3), ("RNN", 1)])
        direction = self.pick(["forward", "reverse", "bidirectional"])
        count, units = 1 + (direction == "bidirectional"), self.size()
        weights = [
            self.constant(self.numbers([count, gates * units, width]) / np.float32(width**0.5))
            for width in (shape[2], units)
        ]
        lengths = self.indices(self.random.integers(1, shape[0] + 1, shape[1], np.int32))
        rest = ["", self.pick(["", lengths]), self.operand([count, shape[1], units])]
        return self.node(name, x, *weights, *rest, hidden_size=units, direction=direction)


@pytest.mark.parametrize("seed", range(int(os.environ.get("RNN_TEST_GRAPHS", "300"))))
def test_a_random_graph(seed):
    graph = RandomGraph(seed)
    every_tensor = [name for name in graph.tensors if name not in graph.inputs]
    largest = max(1, *(np.abs(array).max() for array in graph.tensors.values()))
    for outputs in [graph.result], every_tensor:
        for isa in instruction_sets():
            session = Ported(graph.model(outputs), max_isa=isa, threads=1 + seed % 2)
            for name, got in session.run(graph.inputs).items():
                wanted = graph.tensors[name]
                np.testing.assert_allclose(got, wanted, 0, 2e-5 * largest, strict=True)
