"""Seeded random graphs on [rows, channels, steps], for the tests of streams."""

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
from onnx import TensorProto, helper, numpy_helper


def port(name, kind=TensorProto.FLOAT, shape=None):
    return helper.make_tensor_value_info(name, kind, shape)


@dataclass(frozen=True)
class Signal:
    name: str
    channels: int
    rate: Fraction = Fraction(1)


class CausalGraph:
    """Each method that begins with `add_`, `look_` or `break_` appends some nodes to a signal. The
    first kind are causal, the second look a few steps ahead, and the third cannot stream."""

    def __init__(self, seed, also=None):
        self.random = np.random.default_rng(seed)
        self.nodes, self.constants = [], []
        self.period, self.is_on_time = 1, also != "look_"
        self.input = x = Signal("x", self.size())
        self.signals = [x]
        kinds = ["add_"] * self.between(1, 6) + [also] * (also is not None)
        kinds += [also] * self.between(0, 2) * (also == "look_")
        for kind in self.random.permutation(kinds):
            move = self.pick([name for name in dir(self) if name.startswith(kind)])
            first = len(self.nodes)
            x = getattr(self, move)(x)
            self.signals.append(x)
            self.period = int(np.lcm(self.period, x.rate.denominator))
            if kind == "break_":
                self.culprits = [node.name for node in self.nodes[first:]]
        if also == "look_" and self.between(0, 2) == 0:
            x = self.pick([self.unpadded, self.with_tail])(x)
        self.results = [x, self.pick(self.signals)]
        self.outputs = [self.node("Identity", each.name) for each in self.results]

    def model(self):
        shape = ["rows", self.input.channels, "steps"]
        graph = helper.make_graph(
            self.nodes,
            "causal",
            [port("x", shape=shape)],
            [port(name) for name in self.outputs],
            self.constants,
        )
        opsets = [helper.make_opsetid("", 19)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()

    def between(self, least, most):
        return int(self.random.integers(least, most + 1))

    def pick(self, choices):
        return choices[self.between(0, len(choices) - 1)]

    def size(self):
        return self.pick([1, 2, 3, 4, 6, 8, 16, 19, 32])

    def constant(self, array, dtype=np.int64):
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(array, dtype), name))
        return name

    def weights(self, *shape):
        scale = np.prod(shape[1:]) ** -0.5
        return self.constant(self.random.uniform(-scale, scale, shape), np.float32)

    def node(self, kind, *inputs, outputs=1, **attributes):
        name = f"n{len(self.nodes)}"
        names = [f"{name}_{index}" for index in range(outputs)]
        self.nodes.append(helper.make_node(kind, inputs, names, name, **attributes))
        return names[0] if outputs == 1 else names

    def then(self, x, kind, *inputs, **attributes):
        return replace(x, name=self.node(kind, x.name, *inputs, **attributes))

    def pad(self, x, before, after=0, value=0):
        pads = self.constant([0, 0, before, 0, 0, after])
        return self.then(x, "Pad", pads, self.constant(value, np.float32))

    def cut(self, x, start, end, step=1):
        return self.then(x, "Slice", *(self.constant([each]) for each in (start, end, 2, step)))

    def window(self):
        taps, dilation = self.between(1, 5), self.pick([1, 1, 2, 3, 9])
        return taps, dilation, (taps - 1) * dilation

    def convolve(self, x, taps, dilation, pads, stride=1):
        groups = self.pick([1, 1, x.channels, 2 if x.channels % 2 == 0 else 1])
        units = groups * self.pick([1, self.size()] if groups > 1 else [self.size()])
        units = min(units, 2 * max(groups, 16) // groups * groups)
        weights = self.weights(units, x.channels // groups, taps), self.weights(units)
        window = {"dilations": [dilation], "pads": pads, "strides": [stride], "group": groups}
        return Signal(self.node("Conv", x.name, *weights, **window), units, x.rate / stride)

    def spread(self, x, taps, dilation, pads, stride):
        units = self.size()
        weights = self.weights(x.channels, units, taps), self.weights(units)
        window = {"dilations": [dilation], "pads": pads, "strides": [stride]}
        return Signal(
            self.node("ConvTranspose", x.name, *weights, **window), units, x.rate * stride
        )

    def stride(self, x):
        return self.pick([1, 2, 3]) if x.rate > Fraction(1, 4) else 1

    def recur(self, x, direction="forward"):
        (kind, gates), units = self.pick([("LSTM", 4), ("GRU", 3), ("RNN", 1)]), self.size()
        sizes = (x.channels,), (units,)
        inputs = [self.weights(1, gates * units, *each) for each in sizes]
        inputs.append(self.weights(1, 2 * gates * units))
        if self.between(0, 1):
            rows = self.node("Shape", x.name, end=1)
            shape = self.node("Concat", self.constant([1]), rows, self.constant([units]), axis=0)
            inputs += ["", self.node("Expand", self.weights(1, 1, units), shape)]
        steps = self.node("Transpose", x.name, perm=[2, 0, 1])
        y = self.node(kind, steps, *inputs, hidden_size=units, direction=direction)
        y = self.node("Transpose", self.node("Squeeze", y, self.constant([1])), perm=[1, 2, 0])
        return Signal(y, units, x.rate)

    def loop(self, x, adds_turn=False):
        """As tf2onnx writes it, with a counter of its own in the condition."""
        name = f"l{len(self.nodes)}_{{}}".format
        steps = self.node("Transpose", x.name, perm=[2, 0, 1])
        count = self.node("Gather", self.node("Shape", steps), self.constant(0))
        nodes = [
            ("Gather", [steps, name("time")], "step"),
            ("Cast", [name("time")], "number", {"to": TensorProto.FLOAT}),
            (
                "Mul",
                [name("old"), name("number") if adds_turn else self.weights(x.channels)],
                "kept",
            ),
            ("Add", [name("kept"), name("step")], "sum"),
            ("Tanh", [name("sum")], "new"),
            ("Identity", [name("new")], "out"),
            ("Add", [name("time"), self.constant(1)], "later"),
            ("Less", [name("later"), count], "more"),
        ]
        integer, flag = TensorProto.INT64, TensorProto.BOOL
        inputs = [("turn", integer, []), ("go", flag, []), ("time", integer, []), ("old",)]
        outputs = [("more", flag, []), ("later", integer, []), ("new",), ("out",)]
        body = helper.make_graph(
            [
                helper.make_node(op, ins, [name(out)], **dict(*more))
                for op, ins, out, *more in nodes
            ],
            "body",
            *([port(name(own), *rest) for own, *rest in side] for side in (inputs, outputs)),
        )
        first = self.node("ConstantOfShape", self.node("Shape", x.name, end=2))
        starts = count, self.constant(True, bool), self.constant(0), first
        y = self.node("Loop", *starts, outputs=3, body=body)[2]
        return replace(x, name=self.node("Transpose", y, perm=[1, 2, 0]))

    def pool(self, x, taps, pads, stride):
        kind = self.pick(["MaxPool", "AveragePool"])
        more = {"count_include_pad": self.between(0, 1)} if kind == "AveragePool" else {}
        y = self.then(x, kind, kernel_shape=[taps], pads=pads, strides=[stride], **more)
        return replace(y, rate=x.rate / stride)

    # Causal

    def add_convolution(self, x):
        taps, dilation, past = self.window()
        way = self.between(0, 3)
        if way == 0:
            return self.convolve(x, taps, dilation, [past, 0], self.stride(x))
        if way == 1:
            return self.convolve(self.pad(x, past, 0, self.pick([0, 0.5])), taps, dilation, [0, 0])
        if way == 2 and past:
            return self.cut(self.convolve(x, taps, dilation, [past, past]), 0, -past)
        sizes = self.node("Shape", x.name, end=2), self.constant([past])
        zeros = self.node("ConstantOfShape", self.node("Concat", *sizes, axis=0))
        joined = replace(x, name=self.node("Concat", zeros, x.name, axis=2))
        return self.convolve(joined, taps, dilation, [0, 0])

    def add_framing(self, x):
        stride = self.stride(x)
        taps = stride + self.between(0, 4)
        return self.convolve(x, taps, 1, [taps - stride, 0], stride)

    def add_one_padding_for_several(self, x):
        windows = [self.window() for _ in range(2)]
        x = self.pad(x, sum(past for _, _, past in windows))
        for taps, dilation, _ in windows:
            x = self.pick([self.add_activation, self.add_activation, self.recur, self.add_sum])(x)
            x = self.convolve(x, taps, dilation, [0, 0])
        return x

    def add_transposed(self, x):
        stride, dilation = self.pick([1, 2, 3]) if x.rate < 3 else 1, self.pick([1, 1, 2, 5])
        taps = stride + self.between(0, 3)
        return self.spread(x, taps, dilation, [0, (taps - 1) * dilation + 1 - stride], stride)

    def add_pool(self, x):
        taps = self.between(1, 5)
        return self.pool(x, taps, [taps - 1, 0], self.stride(x))

    def add_activation(self, x):
        return self.then(x, self.pick(["Tanh", "Relu", "Sigmoid", "Softplus"]))

    def add_sum(self, x):
        summed = self.then(x, "CumSum", self.constant(2), exclusive=self.between(0, 1))
        return self.then(summed, "Sin")

    def add_residual(self, x):
        other = self.pick([each for each in self.signals if each.rate == x.rate])
        if other.channels != x.channels:
            joined = self.node("Concat", x.name, other.name, axis=1)
            return Signal(joined, x.channels + other.channels, x.rate)
        scaled = self.then(other, "Mul", self.weights(1, x.channels, 1))
        return self.then(x, self.pick(["Add", "Add", "Mul", "Max"]), scaled.name)

    def add_recurrent(self, x):
        return self.recur(x)

    def add_scan(self, x):
        old, step, kept, new, out = (f"s{len(self.nodes)}_{each}" for each in range(5))
        nodes = [
            helper.make_node("Mul", [old, self.weights(x.channels, 1)], [kept]),
            helper.make_node("Add", [kept, step], [new]),
            helper.make_node("Tanh", [new], [out]),
        ]
        results = [port(each, shape=[None] * 3) for each in (new, out)]
        body = helper.make_graph(nodes, "body", [port(old), port(step)], results)
        steps = self.node("Unsqueeze", x.name, self.constant([3]))
        shape = self.node("Concat", self.node("Shape", x.name, end=2), self.constant([1]), axis=0)
        first = self.node("Expand", self.constant(self.pick([0, 0.25]), np.float32), shape)
        axes = {"scan_input_axes": [2], "scan_output_axes": [2]}
        _, y = self.node("Scan", first, steps, outputs=2, body=body, num_scan_inputs=1, **axes)
        return replace(x, name=self.node("Squeeze", y, self.constant([3])))

    def add_loop(self, x):
        return self.loop(x) if x == self.input or self.is_on_time else self.add_scan(x)

    def add_normalization(self, x):
        if self.between(0, 1):
            return self.then(x, "Softmax", axis=1)
        turned = self.then(x, "Transpose", perm=[0, 2, 1])
        normal = self.then(turned, "LayerNormalization", self.weights(x.channels), epsilon=0.1)
        return self.then(normal, "Transpose", perm=[0, 2, 1])

    def add_dense_on_merged_rows(self, x):
        units, turned = self.size(), self.node("Transpose", x.name, perm=[0, 2, 1])
        flat = self.node("Reshape", turned, self.constant([-1, x.channels]))
        y = self.node("Gemm", flat, self.weights(units, x.channels), self.weights(units), transB=1)
        shape = self.node("Concat", self.node("Shape", turned, end=2), self.constant([-1]), axis=0)
        y = self.node("Transpose", self.node("Reshape", y, shape), perm=[0, 2, 1])
        return Signal(y, units, x.rate)

    def add_shuffle(self, x):
        """Pairs of channels become steps."""
        if x.channels % 2 or x.rate > 2:
            return self.add_activation(x)
        y = self.node("Reshape", x.name, self.constant([0, x.channels // 2, 2, -1]))
        y = self.node("Transpose", y, perm=[0, 1, 3, 2])
        return Signal(
            self.node("Reshape", y, self.constant([0, 0, -1])), x.channels // 2, x.rate * 2
        )

    def add_stacking(self, x):
        """Pairs of steps become channels."""
        if x.rate < Fraction(1, 4):
            return self.add_activation(x)
        y = self.node("Transpose", x.name, perm=[0, 2, 1])
        y = self.node("Reshape", y, self.constant([0, -1, 2 * x.channels]))
        return Signal(self.node("Transpose", y, perm=[0, 2, 1]), 2 * x.channels, x.rate / 2)

    def add_resampling(self, x):
        if x.rate > 1:
            return replace(self.cut(x, 0, 2**62, 2), rate=x.rate / 2)
        y = self.then(x, "Resize", "", self.constant([1, 1, 3], np.float32), mode="nearest")
        return replace(y, rate=x.rate * 3)

    def add_shift(self, x):
        steps, self.is_on_time = self.between(1, 4), False
        return self.cut(self.pad(x, steps), 0, -steps)

    def add_plane(self, x):
        """Two channels of some bins, with a convolution, and a recurrence over each bin's steps."""
        if x.channels % 2:
            return self.add_activation(x)
        bins, (taps, dilation, past) = x.channels // 2, self.window()
        y = self.node("Reshape", x.name, self.constant([0, 2, bins, -1]))
        window = {"dilations": [1, dilation], "pads": [1, past, 1, 0]}
        y = self.node("Conv", y, self.weights(3, 2, 3, taps), **window)
        y = self.node("Transpose", y, perm=[0, 2, 1, 3])
        shape = self.node("Concat", self.constant([-1, 3]), self.node("Shape", y, start=3), axis=0)
        z = self.recur(Signal(self.node("Reshape", y, shape), 3))
        shape = self.node("Shape", y, end=1), self.constant([bins * z.channels, -1])
        y = self.node("Reshape", z.name, self.node("Concat", *shape, axis=0))
        return self.convolve(Signal(y, bins * z.channels, x.rate), 1, 1, [0, 0])

    # With a delay

    def look_both_ways(self, x):
        taps, dilation, past = self.window()
        before = self.between(0, past)
        y = self.convolve(x, taps, dilation, [before, past - before], self.stride(x))
        self.signals.append(y)
        return self.add_residual(y)

    def look_by_pooling(self, x):
        taps = self.between(2, 5)
        before = self.between(0, taps - 2)
        return self.pool(x, taps, [before, taps - 1 - before], self.stride(x))

    def look_by_shifting(self, x):
        steps = self.between(1, 4)
        return self.cut(self.pad(x, 0, steps, self.pick([0, 0.5])), steps, 2**62)

    def look_by_cropping(self, x):
        stride, before = self.pick([1, 2]), self.between(1, 2)
        return self.spread(x, stride + 3, 1, [before, 3 - before], stride)

    def look_for_the_end(self, x):
        return self.pad(self.cut(x, 0, -2), 0, 2)

    def unpadded(self, x):
        return self.convolve(x, 3, 1, [0, 0])

    def with_tail(self, x):
        return self.spread(x, 5, 1, [0, 0], 2)

    # Not causal

    def break_by_direction(self, x):
        return self.recur(x, "reverse")

    def break_by_mean(self, x):
        kind = self.pick(["ReduceMean", "ReduceMax", "ReduceL2"])
        return self.then(x, "Sub", self.node(kind, x.name, self.constant([2])))

    def break_by_normalizing(self, x):
        if self.between(0, 1):
            return self.then(x, "Softmax", axis=2)
        vectors = self.weights(x.channels), self.weights(x.channels)
        return self.then(x, "InstanceNormalization", *vectors)

    def break_by_attention(self, x):
        turned = self.node("Transpose", x.name, perm=[0, 2, 1])
        return self.then(x, "MatMul", self.node("MatMul", turned, x.name))

    def break_by_reversing(self, x):
        if self.between(0, 1):
            return self.then(x, "CumSum", self.constant(2), reverse=1)
        return self.cut(x, -1, -(2**62), -1)

    def break_by_one_step(self, x):
        step = self.constant([self.pick([-1, -2, 0, 3])])
        return self.then(x, "Add", self.node("Gather", x.name, step, axis=2))

    def break_by_length(self, x):
        length = self.node("Cast", self.node("Shape", x.name, start=2), to=TensorProto.FLOAT)
        return self.then(x, "Div", length)

    def break_by_counting(self, x):
        return self.loop(x, adds_turn=True)

    def break_by_wrapping(self, x):
        padded = self.then(x, "Pad", self.constant([0, 0, 2, 0, 0, 0]), mode="wrap")
        return self.cut(padded, 0, -2)

    def break_by_rolling(self, x):
        parts = self.cut(x, -1, 2**62), self.cut(x, 0, -1)
        return replace(x, name=self.node("Concat", *(part.name for part in parts), axis=2))

    def break_by_reshaping(self, x):
        y = self.node("Reshape", x.name, self.constant([0, 0, 2, -1]))
        y = self.node("Transpose", y, perm=[0, 1, 3, 2])
        return replace(x, name=self.node("Reshape", y, self.constant([0, 0, -1])))
