"""Scan and Loop as cells: against ONNX Runtime, against their own turns one by one, and trained."""

import numpy as np
import onnx
import onnxruntime
import pytest
from library import RNN, assert_close
from onnx import TensorProto, helper, numpy_helper
from ports import DEVICE, Ported, Refused, instruction_sets
from trained_ports import Trained


class RandomCell:
    """Products in series, sums across the units, slices, and states of a vector and of a matrix."""

    def __init__(self, seed):
        self.random = random = np.random.default_rng(seed)
        self.width = int(random.choice([1, 3, 8, 19, 32, 80]))
        self.rows = int(random.choice([1, 2, 5, 8])) + (24 if seed % 7 == 6 else 0)
        self.nodes, self.constants, self.count = [], [], 0
        self.vectors = [f"h{index}" for index in range(random.integers(1, 4))]
        self.has_matrix = random.random() < 0.4
        self.pool = [*self.vectors, "x", "z"]
        for _ in range(random.integers(2, 9)):
            self.pool.append(self.some_vector())
        self.nexts = [self.next_vector() for _ in self.vectors]
        if self.has_matrix:
            self.nexts.append(self.next_matrix())
        self.outputs = [self.add("Identity", self.pool[-1]), self.add("Identity", self.pick())]

    def add(self, operator, *inputs, outputs=1, **attributes):
        names = [f"t{self.count + index}" for index in range(outputs)]
        self.count += outputs
        self.nodes.append(helper.make_node(operator, inputs, names, **attributes))
        return names[0] if outputs == 1 else names

    def constant(self, array):
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def weights(self, *shape):
        return self.constant((self.random.normal(size=shape) / shape[0] ** 0.5).astype(np.float32))

    def pick(self):
        return str(self.random.choice(self.pool[-4:] if self.random.random() < 0.6 else self.pool))

    def product(self, gates=1):
        return self.add("MatMul", self.pick(), self.weights(self.width, gates * self.width))

    def some_vector(self):
        add, width = self.add, self.width
        match self.random.integers(7):
            case 0:
                return add("Tanh", add("Add", self.product(), self.weights(width)))
            case 1:
                sums = add("Add", self.product(3), self.product(3))
                first, second, third = add("Split", sums, outputs=3, axis=1, num_outputs=3)
                self.pool.append(add("Sigmoid", first))
                return add("Add", add("Mul", self.pool[-1], add("Tanh", second)), third)
            case 2 if width > 3:
                scale, shift = self.weights(width), self.weights(width)
                return add("LayerNormalization", self.product(), scale, shift, epsilon=0.1)
            case 3:
                both = add("Concat", self.pick(), self.pick(), axis=1)
                return add("MatMul", both, self.weights(2 * width, width))
            case 4:
                return add("Softmax", self.pick())
            case 5:
                return add(
                    "Mul", add("Sin", self.pick()), add("Exp", add("Tanh", self.weights(width)))
                )
            case _:
                return add("Sub", self.pick(), add("Sigmoid", self.pick()))

    def next_vector(self):
        if self.random.random() < 0.2:
            return self.add("Identity", str(self.random.choice(self.vectors)))
        self.pool.append(self.add("Tanh", self.add("Add", self.pick(), self.pick())))
        return self.add("Identity", self.pool[-1])

    def next_matrix(self):
        add, axes = self.add, [self.constant(np.array([axis])) for axis in (1, 2)]
        few = add("Tanh", add("MatMul", self.pick(), self.weights(self.width, 4)))
        inflow = add("Mul", add("Unsqueeze", self.pick(), axes[1]), add("Unsqueeze", few, axes[0]))
        matrix = add("Add", add("Mul", "m", add("Sigmoid", self.weights(self.width, 4))), inflow)
        self.pool.append(
            add(
                "ReduceSum", add("Mul", matrix, add("Unsqueeze", few, axes[0])), axes[1], keepdims=0
            )
        )
        return add("Identity", matrix)

    @property
    def states(self):
        shapes = dict.fromkeys(self.vectors, (self.rows, self.width))
        return shapes | ({"m": (self.rows, self.width, 4)} if self.has_matrix else {})

    def file(self, as_loop=False, reverses=False):
        def ports(names):
            return [helper.make_tensor_value_info(each, TensorProto.FLOAT, None) for each in names]

        shapes = [*self.states.values(), *[(self.rows, self.width)] * 2]
        results = [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
            for name, shape in zip(self.nexts + self.outputs, shapes, strict=True)
        ]
        firsts, lasts = ([f"{end}_{name}" for name in self.states] for end in ("first", "last"))
        if as_loop:
            picks = [helper.make_node("Gather", [f"{name}s", "turn"], [name]) for name in "xz"]
            picks.append(helper.make_node("Identity", ["goes"], ["goes_on"]))
            turn, goes, goes_on = (
                helper.make_tensor_value_info(name, kind, [])
                for name, kind in [
                    ("turn", TensorProto.INT64),
                    ("goes", TensorProto.BOOL),
                    ("goes_on", TensorProto.BOOL),
                ]
            )
            body = helper.make_graph(
                picks + self.nodes, "step", [turn, goes, *ports(self.states)], [goes_on, *results]
            )
            nodes = [
                helper.make_node("Shape", ["xs"], ["shape"]),
                helper.make_node("Gather", ["shape", self.constant(np.array(0))], ["steps"]),
                helper.make_node(
                    "Loop",
                    ["steps", self.constant(np.array(True)), *firsts],
                    [*lasts, "y", "w"],
                    body=body,
                ),
            ]
        else:
            body = helper.make_graph(self.nodes, "step", ports([*self.states, "x", "z"]), results)
            turned = {
                f"scan_{side}_directions": [1, int(side == "input")] for side in ("input", "output")
            }
            nodes = [
                helper.make_node(
                    "Scan",
                    [*firsts, "xs", "zs"],
                    [*lasts, "y", "w"],
                    body=body,
                    num_scan_inputs=2,
                    **(turned if reverses else {}),
                )
            ]
        graph = helper.make_graph(
            nodes, "cell", ports(["xs", "zs", *firsts]), ports(["y", "w", *lasts]), self.constants
        )
        return helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9
        ).SerializeToString()

    def inputs(self, steps):
        shapes = dict.fromkeys(["xs", "zs"], (steps, self.rows, self.width))
        shapes |= {f"first_{name}": shape for name, shape in self.states.items()}
        return {
            name: self.random.uniform(-1, 1, shape).astype(np.float32)
            for name, shape in shapes.items()
        }


def in_onnx_runtime(data, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(data, options)
    return dict(
        zip((each.name for each in session.get_outputs()), session.run(None, inputs), strict=True)
    )


def in_float64(data, inputs, changes):
    """With the changes added to those inputs and weights."""
    model = onnx.load_from_string(data)

    def wide(name, values):
        return values.astype(np.float64) + changes.get(name, 0)

    for tensor in model.graph.initializer:
        if tensor.data_type == TensorProto.FLOAT:
            tensor.CopyFrom(
                numpy_helper.from_array(
                    wide(tensor.name, numpy_helper.to_array(tensor)), tensor.name
                )
            )
    body = next(each.g for each in model.graph.node[-1].attribute if each.name == "body")
    for port in *model.graph.input, *model.graph.output, *body.input, *body.output:
        if port.type.tensor_type.elem_type == TensorProto.FLOAT:
            port.type.tensor_type.elem_type = TensorProto.DOUBLE
    return in_onnx_runtime(
        model.SerializeToString(), {name: wide(name, each) for name, each in inputs.items()}
    )


def turn_by_turn(ported, inputs):
    """A run of one step has no loop."""
    states, steps = {name: each for name, each in inputs.items() if name.startswith("first")}, []
    for x, z in zip(inputs["xs"], inputs["zs"], strict=True):
        steps.append(ported.run({"xs": x[None], "zs": z[None], **states}))
        states = {name: steps[-1][name.replace("first", "last")] for name in states}
    return steps[-1] | {name: np.concatenate([each[name] for each in steps]) for name in "yw"}


def every_way():
    if DEVICE:
        return [{}]
    return [
        {"max_isa": isa, "threads": threads} for isa in instruction_sets() for threads in (1, 2, 3)
    ]


@pytest.mark.parametrize("seed", range(6 if DEVICE else 90))
def test_a_random_cell_gives_onnx_runtimes_numbers_and_the_bits_of_its_turns(seed):
    cell = RandomCell(seed)
    data = cell.file(as_loop=seed % 3 == 1, reverses=seed % 3 == 2)
    # Some of these cells are chaotic, so only bits can be compared over many steps.
    short, long = cell.inputs(int(cell.random.choice([2, 7]))), cell.inputs(40)
    wanted = in_float64(data, short, {})
    for options in every_way():
        ported = Ported(data, **options)
        for name, got in ported.run(short).items():
            assert_close(got, wanted[name])
        if seed % 3 != 2:
            np.testing.assert_equal(ported.run(long), turn_by_turn(ported, long))


@pytest.mark.parametrize("seed", range(100, 104 if DEVICE else 160))
def test_a_random_cells_gradients_equal_differences(seed):
    cell = RandomCell(seed)
    data, inputs = cell.file(as_loop=seed % 3 == 1, reverses=seed % 3 == 2), cell.inputs(5)
    seeds = {
        name: cell.random.normal(size=each.shape)
        for name, each in in_onnx_runtime(data, inputs).items()
        if name == "y" or cell.random.random() < 0.4
    }
    results = []
    for options in [*every_way()[-2:], {"recompute": 1}]:
        trained = Trained(data, **options)
        trained.run(inputs)
        results.append(trained.backward(seeds, inputs))

    # Along one random direction of everything at once, in float64.
    direction = {name: cell.random.normal(size=each.shape) for name, each in results[0].items()}

    def loss(distance):
        outputs = in_float64(
            data, inputs, {name: distance * each for name, each in direction.items()}
        )
        return sum((outputs[name] * each).sum() for name, each in seeds.items())

    terms = np.concatenate([(results[0][name] * each).ravel() for name, each in direction.items()])
    assert abs(terms.sum() - (loss(1e-6) - loss(-1e-6)) / 2e-6) <= 5e-5 * max(
        1, np.linalg.norm(terms)
    )
    for other in results[1:]:
        for name, gradient in results[0].items():
            np.testing.assert_array_equal(other[name], gradient)


def parsed(text):
    return onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["" : 20]> {text}'
    ).SerializeToString()


def test_a_state_without_a_gradient_passes_none():
    trained = Trained(
        parsed("""
        g (float[4, 2] xs, float[2] first) => (float[2] last, float[4, 2] ys) {
            last, ys = Scan <num_scan_inputs = 1, body = step (float[2] h, float[2] x) => (float[2] next, float[2] y) {
                half = Constant <value_float = 0.5> ()
                kept = Mul(h, half)
                next = Add(kept, x)
                y = Mul(x, x)
            }> (first, xs)
        }""")
    )
    inputs = {"xs": np.arange(8, dtype=np.float32).reshape(4, 2), "first": np.ones(2, np.float32)}
    trained.run(inputs)
    found = trained.backward({"ys": np.ones((4, 2))}, inputs)
    np.testing.assert_equal(found, {"xs": 2 * inputs["xs"], "first": np.zeros(2)})


def test_a_body_is_lowered_once_however_many_its_turns():
    data = parsed("""
        g (float[N, 2] xs, float[2] first) => (float[2] last) {
            last = Scan <num_scan_inputs = 1, body = step (float[2] h, float[2] x) => (float[2] next) {
                next = Max(h, x)
            }> (first, xs)
        }""")
    xs = np.random.default_rng(0).normal(size=(300 if DEVICE else 3_000_000, 2)).astype(np.float32)
    np.testing.assert_array_equal(Ported(data).run({"xs": xs, "first": xs[0]})["last"], xs.max(0))


@pytest.mark.parametrize("width", [3, 70_000])
def test_a_state_that_is_read_after_its_next_is_written(width):
    data = parsed("""
        g (float[N, W] xs, float[W] a0, float[W] b0) => (float[W] a1, float[W] b1) {
            a1, b1 = Scan <num_scan_inputs = 1,
                body = step (float[W] a, float[W] b, float[W] x) => (float[W] sum, float[W] rest) {
                    sum = Add(b, x)
                    rest = Sub(a, b)
            }> (a0, b0, xs)
        }""")
    xs = np.random.default_rng(0).integers(-9, 9, (8, width)).astype(np.float32)
    inputs = {"xs": xs, "a0": xs[0], "b0": xs[1]}
    for options in every_way():
        np.testing.assert_equal(Ported(data, **options).run(inputs), in_onnx_runtime(data, inputs))


def test_a_state_that_grows_is_written_out():
    data = parsed("""
        g (float[N, 1] xs, float[1] first) => (float[?] last) {
            last = Scan <num_scan_inputs = 1, body = step (float[?] h, float[1] x) => (float[?] next) {
                next = Concat <axis = 0> (h, x)
            }> (first, xs)
        }""")
    xs = np.arange(5, dtype=np.float32)[:, None]
    assert Ported(data).run({"xs": xs, "first": xs[4]})["last"].tolist() == [4, 0, 1, 2, 3, 4]


def test_a_failure_within_a_loop_names_its_node():
    data = parsed("""
        g (int64[N] moves, int64 first, float[4] table) => (int64 last, float[N] ys) {
            last, ys = Scan <num_scan_inputs = 1, body = step (int64 at, int64 move) => (int64 next, float y) {
                next = Add(at, move)
                y = Gather(table, next)
            }> (first, moves)
        }""")
    ported = Ported(data)
    inputs = {
        "moves": np.array([1, 2, -3]),
        "first": np.array(0),
        "table": np.float32([5, 6, 7, 8]),
    }
    assert ported.run(inputs)["ys"].tolist() == [6, 8, 5]
    with pytest.raises(Refused, match='"Gather" node.* 6 is outside') as refusal:
        ported.run(inputs | {"moves": np.array([1, 2, 3])})
    assert refusal.value.status == RNN["INVALID_ARGUMENT"]


@pytest.mark.parametrize("precision", ["F16", "BF16", "INT8", "INT16"])
def test_a_narrow_cell_has_the_bits_of_its_turns(precision):
    cell = next(
        each
        for each in map(RandomCell, range(99))
        if each.width == 80 and "Split" in str(each.nodes)
    )
    data, inputs = cell.file(), cell.inputs(9)
    ported = Ported(data, precision=precision, force_precision=1)
    got, wanted = ported.run(inputs), Ported(data).run(inputs)
    np.testing.assert_equal(got, turn_by_turn(ported, inputs))
    assert 0 < max(np.abs(got[name] - wanted[name]).max() for name in got) < 0.2
