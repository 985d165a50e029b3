"""Small graphs at the edge of what streams, in ONNX's text form."""

import numpy as np
import onnx
import pytest
from chunks import CONTINUE, FLUSH, check
from library import RNN, call
from onnx_files import uniform
from ports import Ported, Refused, query

CONSTANTS = {
    "w": uniform(2, 2, 3),
    "g": uniform(1, 2, 1),
    "table": uniform(500),
    "gates": uniform(1, 2, 2),
    "half": np.float32(0.5),
    "pads": np.array([0, 0, 2, 0, 0, 0]),
    "end": np.array([2**62]),
    "back": np.array([-(2**62)]),
    "last": np.array([-1]),
} | {f"n{number}": np.array([number]) for number in (0, 1, 2, 4, 100)}
AUDIO = "(float[N,2,T] x) => (float[A,B,C] y)"
LENGTH = "t = Shape<start=2>(x)"
BRANCHES = """If(c) <then_branch = a() => (float[A,B,C] p) {p = Neg(x)},
                     else_branch = b() => (float[A,B,C] q) {q = Relu(x)}>"""


def model(nodes, ports=AUDIO):
    text = f'<ir_version: 9, opset_import: ["": 19]> graph {ports} {{{nodes}}}'
    parsed = onnx.parser.parse_model(text)
    for name, value in CONSTANTS.items():
        parsed.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    return parsed.SerializeToString()


@pytest.mark.parametrize(
    "nodes",
    [
        "p = Pad(x, pads) s = Shape(p) o = Expand(g, s) a = Conv(o, w) b = Conv(p, w) y = Add(a, b)",
        """p = Pad(x, pads) c = Conv(p, w) t = Shape<start=2>(c) from = Neg(t)
           same = Slice(p, from, end, n2) y = Add(same, c)""",
        f"""{LENGTH} groups = Div(t, n4) rows = Shape<end=1>(x) s = Concat<axis=0>(rows, groups, last)
            turned = Transpose<perm=[0,2,1]>(x) y = Reshape(turned, s)""",
        f"{LENGTH} c = Equal(t, n1) y = {BRANCHES}",
        "c = Conv<pads=[2,0]>(x, w) y = Slice(c, last, end, n2)",
    ],
    ids=["a condition's past", "cropped to the end", "stacked frames", "squeezing", "last step"],
)
def test_what_streams(nodes):
    check(model(nodes), {"x": uniform(2, 2, 32)}, {"x": 2}, {"x": 0})


@pytest.mark.parametrize(
    ("nodes", "why"),
    [
        (f"{LENGTH} h = Div(t, n2) f = Cast<to=1>(h) y = Div(x, f)", "number of steps"),
        (f"{LENGTH} h = Min(t, n100) y = Slice(x, n0, h, n2)", "limits the number"),
        (f"{LENGTH} c = Greater(t, n100) y = {BRANCHES}", "branch by the steps"),
        (f"{LENGTH} h = Div(t, n2) y = Slice(x, h, end, n2)", "from the end"),
        (f"{LENGTH} h = Slice(table, n0, t) s = ReduceSum(h) y = Add(x, s)", "number of steps"),
        (
            f"""{LENGTH} s = Concat<axis=0>(n1, t)
                y = Resize<axes=[1,2], keep_aspect_ratio_policy="not_smaller">(x, , , s)""",
            "Resize.*against the other sizes",
        ),
        ("y = Softmax<axis=0>(x)", "Softmax.*mixes them"),
        ("y = Slice(x, last, back, n0, last)", "Slice.*mixes them"),
        ("t = Transpose<perm=[2,1,0]>(x) y = Conv<pads=[1,1]>(t, w)", "Conv.*mixes them"),
    ],
)
def test_what_is_refused(nodes, why):
    with pytest.raises(Refused, match=why):
        Ported(model(nodes), steps={"x": 2}, rows={"x": 0}, max_delay=1000)


@pytest.mark.parametrize(
    "nodes",
    [
        "t = Tanh(h) y, next = RNN(x, gates, gates, , , t)",
        "y, t = RNN(x, gates, gates, , , h) next = Mul(t, half)",
        "a, next = RNN(x, gates, gates, , , h) b = RNN(x, gates, gates, , , h) y = Add(a, b)",
    ],
)
def test_a_carried_state_must_come_back_as_it_left(nodes):
    ports = "(float[T,1,2] x, float[1,1,2] h) => (float[A,B,C,D] y, float[1,1,2] next)"
    with pytest.raises(Refused, match="cannot stream.*carried"):
        Ported(model(nodes, ports), {"h": "next"}, {"x": 0})


def test_a_resize_of_the_other_axes_keeps_their_ratio():
    resize = 'Resize<axes=[1,2], keep_aspect_ratio_policy="not_smaller">(x, , , sizes)'
    nodes = f"n3 = Add(n1, n2) sizes = Concat<axis=0>(n1, n3) y = {resize}"
    data = model(nodes, "(float[N,2,4,T] x) => (float[A,B,C,D] y)")
    check(data, {"x": uniform(2, 2, 4, 32)}, {"x": 3}, {"x": 0})


def test_a_resting_row_keeps_its_last_step_and_its_tokens_are_not_read():
    nodes = "ids = Sub(x, n100) all = Gather(table, ids) y = Slice(all, last, end, n1)"
    data = model(nodes, "(int64[N,T] x) => (float[A,B] y)")
    stream, table = Ported(data, steps={"x": 1}, rows={"x": 0}), CONSTANTS["table"]
    stream.run({"x": np.array([[100, 101], [102, 103]])})
    call("session_set_lengths", stream.session, np.int32([0, 1]))
    tokens = {"x": np.array([[-9999, -9999], [104, -9999]])}
    for flags in RNN["USE_LENGTHS"], FLUSH:
        np.testing.assert_array_equal(stream.run(tokens, CONTINUE | flags)["y"], table[[[1], [4]]])


def test_a_state_is_refused_by_other_attributes_and_another_branch():
    first, second = (
        Ported(model(f"y = Conv<pads=[4,0], {name}=[2]>(x, w)"), steps={"x": 2})
        for name in ("strides", "dilations")
    )
    with pytest.raises(Refused, match="another model"):
        first.restore(second.save())
    data = model(f"y = {BRANCHES}", "(float[N,2,T] x, bool c) => (float[A,B,C] y)")
    streams = [Ported(data, steps={"x": 2}, rows={"x": 0}) for _ in range(2)]
    for stream, choice in zip(streams, (True, False), strict=True):
        stream.run({"x": uniform(1, 2, 3), "c": np.array(choice)})
    with pytest.raises(Refused, match="other shapes or branches"):
        streams[0].restore(streams[1].save(0), 0)


def test_an_open_axis_that_the_graph_mixes_is_not_taken_for_rows():
    stream = Ported(model("y = Softmax<axis=0>(x)"), steps={"x": 2})
    stream.run({"x": uniform(3, 2, 1)})
    assert query("session_query_output", stream.session, b"y", "OUTPUT_ROW_AXIS") == -1
