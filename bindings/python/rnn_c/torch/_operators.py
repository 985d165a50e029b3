"""PyTorch's operators as nodes of a graph. Shapes are those of the trace, and so are all fixed."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from .._errors import UnsupportedError
from .._model import Model


@dataclass(frozen=True)
class Named:
    """A tensor of the graph, with what it held in the trace."""

    name: str
    example: torch.Tensor


class Writer:
    """Writes the nodes of one operator after another. `result` is what the one at hand gave."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.result: Any = None
        self._count = 0

    def name_of(self, value: Any) -> str | None:
        """A number is a float, and a list has integers."""
        if value is None or isinstance(value, str):
            return value
        if isinstance(value, Named):
            return value.name
        if isinstance(value, torch.Tensor):
            value = value.float() if value.is_floating_point() else value
            array = value.numpy(force=True)
        else:
            array = np.array(value, np.int64 if isinstance(value, Sequence) else np.float32)
        self.model.add_constant(name := self._new_name(), array)
        return name

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        name = self._new_name()
        self.model.add_node(operator, list(map(self.name_of, inputs)), name, **attributes)
        return name

    def number(self, value: Any) -> Any:
        """As a float, whatever its type."""
        if isinstance(value, Named) and not value.example.is_floating_point():
            return self.add("Cast", value, to=ONNX_TYPES[torch.float32])
        return value.float() if isinstance(value, torch.Tensor) else value

    def shaped(self, value: Any, shape: Sequence[int] | None = None) -> str:
        return self.add("Reshape", value, list(self.result.shape if shape is None else shape))

    def sliced(self, value: Any, axis: int, start: int, end: int, step: int = 1) -> str:
        return self.add("Slice", value, [start], [end], [axis], [step])

    def scaled(self, value: Any, factor: float) -> Any:
        return value if factor == 1 else self.add("Mul", value, factor)

    def _new_name(self) -> str:
        self._count += 1
        return f"#{self._count}"


Rule = Callable[..., Any]
ONNX_TYPES = {torch.float32: 1, torch.int64: 7, torch.int32: 6, torch.bool: 9}
END = 2**62


def arithmetic(operator: str) -> Rule:
    def rule(w: Writer, left: Any, right: Any, alpha: float = 1, rounding_mode: Any = None) -> str:
        if rounding_mode is not None or w.result.dtype not in (torch.float32, torch.bool):
            raise UnsupportedError("it rounds, or gives integers")
        return w.add(operator, w.number(left), w.scaled(w.number(right), alpha))

    return rule


def plain(operator: str) -> Rule:
    return lambda w, *inputs: w.add(operator, *inputs)


def along(operator: str) -> Rule:
    def rule(w: Writer, x: Named, dim: Any = None, keepdim: bool = False, dtype: Any = None) -> str:
        axes = [dim] if isinstance(dim, int) else list(dim or range(x.example.dim()))
        return w.add(operator, w.number(x), axes, keepdims=int(keepdim))

    return rule


def spread(operator: str, power: float) -> Rule:
    def rule(
        w: Writer, x: Named, dim: Any = None, correction: Any = None, keepdim: bool = False
    ) -> str:
        mean = along("ReduceMean")(w, x, dim, True)
        result = w.result[0] if isinstance(w.result, tuple) else w.result
        count = x.example.numel() // result.numel() - (1 if correction is None else correction)
        centred = Named(w.add("Sub", x, mean), x.example)
        return w.add("Div", along(operator)(w, centred, dim, keepdim), max(count, 0) ** power)

    return rule


variance = spread("ReduceSumSquare", 1)


def norm(
    w: Writer, x: Named, order: float = 2, dim: Any = None, keepdim: bool = False, dtype: Any = None
) -> str:
    if order not in (1, 2):
        raise UnsupportedError(f"its order is {order}")
    return str(along(f"ReduceL{order:g}")(w, x, dim, keepdim))


def extreme(operator: str) -> Rule:
    """As in PyTorch, the sides of a tie share the gradient."""

    def rule(w: Writer, left: Any, right: Any) -> str:
        sides = w.number(left), w.number(right)
        return w.add(
            "Where", w.add("Equal", *sides), w.add("Mean", *sides), w.add(operator, *sides)
        )

    return rule


def extreme_along(operator: str) -> Rule:
    def rule(w: Writer, x: Named, dim: int | None = None, keepdim: bool = False) -> Any:
        if dim is None:
            return along(f"Reduce{operator}")(w, x)
        places = w.add(f"Arg{operator}", x, axis=dim)
        both = w.add("GatherElements", x, places, axis=dim), places
        return [w.shaped(each, w.result[0].shape) for each in both]

    return rule


def exponential_minus_one(w: Writer, x: Named) -> str:
    """An ELU has it below 0, with all its digits."""
    above = w.add("Mul", w.add("Neg", w.add("Elu", w.add("Neg", x))), w.add("Exp", x))
    return w.add("Where", w.add("Greater", x, 0), above, w.add("Elu", x))


def logarithm_of_one_plus(w: Writer, x: Named) -> str:
    """Near 0 it adds what the sum with 1 has rounded away."""
    total = w.add("Add", w.number(x), 1)
    lost = w.add("Sub", w.number(x), w.add("Sub", total, 1))
    kept = w.add("Where", w.add("Less", w.add("Abs", x), 0.5), lost, 0)
    return w.add(
        "Add",
        w.add("Log", total),
        w.add("StopGradient", w.add("Div", kept, w.add("Max", total, 0.5))),
    )


def batch_norm(
    w: Writer, x: Named, weight: Any, bias: Any, mean: Any, variance: Any, *settings: Any
) -> list[str]:
    is_training, _, epsilon = settings
    if is_training:
        raise UnsupportedError("it is in training mode")
    scale = torch.ones(x.example.shape[1]) if weight is None else weight
    shift = torch.zeros(x.example.shape[1]) if bias is None else bias
    return [w.add("BatchNormalization", x, scale, shift, mean, variance, epsilon=epsilon)]


def index(w: Writer, x: Any, indices: Sequence[Any]) -> str:
    axes = [axis for axis, each in enumerate(indices) if each is not None]
    chosen = indices[axes[0]]
    if len(axes) > 1 or getattr(chosen, "example", chosen).dtype in (torch.bool, torch.uint8):
        raise UnsupportedError("it has a mask, or indices for several axes")
    return w.add("Gather", x, chosen, axis=axes[0])


def logical(operator: str) -> Rule:
    def rule(w: Writer, *inputs: Any) -> str:
        if w.result.dtype is not torch.bool:
            raise UnsupportedError("it works on the bits of integers")
        return w.add(operator, *(w.add("Cast", each, to=ONNX_TYPES[torch.bool]) for each in inputs))

    return rule


def variance_and_mean(w: Writer, x: Named, dim: Any = None, **settings: Any) -> list[str]:
    mean = along("ReduceMean")(w, x, dim, settings.get("keepdim", False))
    return [variance(w, x, dim, **settings), mean]


def split(w: Writer, x: Named, _sizes: Any, dim: int = 0) -> list[str]:
    ends = np.cumsum([0, *(part.shape[dim] for part in w.result)]).tolist()
    return [w.sliced(x, dim, start, end) for start, end in zip(ends, ends[1:], strict=False)]


def cut(
    w: Writer, x: Named, dim: int = 0, start: Any = None, end: Any = None, step: int = 1
) -> str:
    return w.sliced(x, dim, start or 0, END if end is None else min(end, END), step)


def put_slice(
    w: Writer, x: Any, part: Any, dim: int = 0, start: Any = None, end: Any = None, step: int = 1
) -> str:
    if step != 1:
        raise UnsupportedError("it assigns to a slice with a step")
    start, end, _ = slice(start, end).indices(w.result.shape[dim])
    return w.add(
        "Concat", w.sliced(x, dim, 0, start), part, w.sliced(x, dim, max(start, end), END), axis=dim
    )


def put_index(w: Writer, x: Any, part: Any, dim: int, index: int) -> str:
    index %= w.result.shape[dim]
    return put_slice(w, x, w.add("Unsqueeze", part, [dim]), dim, index, index + 1)


def product_plus(
    w: Writer, bias: Any, left: Any, right: Any, beta: float = 1, alpha: float = 1
) -> str:
    product = w.scaled(w.add("MatMul", left, right), alpha)
    return product if beta == 0 else w.add("Add", product, w.scaled(bias, beta))


def softplus(w: Writer, x: Named, beta: float = 1, threshold: float = 20) -> str:
    smooth = w.scaled(w.add("Softplus", scaled := w.scaled(x, beta)), 1 / beta)
    # From 20 on the two are the same in float32.
    return (
        smooth
        if threshold >= 20
        else w.add("Where", w.add("Greater", scaled, threshold), x, smooth)
    )


def layer_norm(
    w: Writer, x: Named, shape: Any, weight: Any, bias: Any, epsilon: float
) -> list[str]:
    scale = torch.ones(shape) if weight is None else weight
    return [w.add("LayerNormalization", x, scale, bias, axis=-len(shape), epsilon=epsilon)]


def group_norm(w: Writer, x: Named, weight: Any, bias: Any, *settings: Any) -> list[str]:
    _, channels, _, groups, epsilon = settings
    scale = torch.ones(channels) if weight is None else weight
    shift = torch.zeros(channels) if bias is None else bias
    return [w.add("GroupNormalization", x, scale, shift, num_groups=groups, epsilon=epsilon)]


def convolution(w: Writer, x: Any, weight: Any, bias: Any, *settings: Any) -> str:
    stride, padding, dilation, is_transposed, extra, groups = settings
    rank = w.result.dim() - 2
    strides, pads, dilations, extra = (
        list(each) * (rank // len(each)) for each in (stride, padding, dilation, extra)
    )
    attributes = {"strides": strides, "pads": 2 * pads, "dilations": dilations, "group": groups}
    if is_transposed:
        return w.add("ConvTranspose", x, weight, bias, output_padding=extra, **attributes)
    return w.add("Conv", x, weight, bias, **attributes)


def pad(w: Writer, x: Named, sizes: Sequence[int], value: float = 0) -> str:
    axes = [-1 - index for index in range(len(sizes) // 2)]
    return w.add("Pad", x, [*sizes[::2], *sizes[1::2]], value, axes)


def convert(w: Writer, x: Named, *_: Any, **__: Any) -> str:
    if w.result.dtype not in ONNX_TYPES:
        raise UnsupportedError(f"it gives {w.result.dtype}")
    return w.add("Cast", x, to=ONNX_TYPES[w.result.dtype])


def reshape(w: Writer, x: Named, *_: Any, **__: Any) -> str:
    return w.shaped(x)


def expand(w: Writer, x: Any, *_: Any, **__: Any) -> str:
    return w.add("Expand", x, list(w.result.shape))


def clip(w: Writer, x: Any, least: Any = None, most: Any = None) -> str:
    return w.add("Clip", *map(w.number, (x, least, most)))


def hard_tanh(w: Writer, x: Named, least: float = -1, most: float = 1) -> str:
    """Unlike a clamp, it has no gradient at its bounds."""
    below = w.add("Where", w.add("LessOrEqual", x, least), least, x)
    return w.add("Where", w.add("GreaterOrEqual", x, most), most, below)


def embedding(
    w: Writer, table: Any, ids: Any, padding: int = -1, rescales: bool = False, *_: Any
) -> str:
    if padding >= 0 or rescales:
        raise UnsupportedError(
            "it has padding_idx or scale_grad_by_freq, which change its gradient"
        )
    # ONNX would count a negative id from the end, so it is put out of range.
    size = torch.tensor(getattr(table, "example", table).shape[0])
    return w.add("Gather", table, w.add("Where", w.add("Less", ids, size * 0), size, ids))


# An operator that is not here is first taken apart into PyTorch's core operators.
RULES: dict[str, Rule] = {
    **{name: arithmetic(name.title()) for name in ("add", "sub", "mul", "div", "pow")},
    **{
        name: arithmetic(operator)
        for name, operator in {
            "eq": "Equal",
            "lt": "Less",
            "gt": "Greater",
            "le": "LessOrEqual",
            "ge": "GreaterOrEqual",
        }.items()
    },
    **{
        name: plain(name.title())
        for name in ("abs", "ceil", "cos", "erf", "exp", "floor", "log", "mish", "neg")
    },
    **{
        name: plain(name.title())
        for name in ("reciprocal", "relu", "sigmoid", "sign", "sin", "sqrt", "tanh")
    },
    **dict.fromkeys(("mm", "bmm", "mv", "dot"), plain("MatMul")),
    **dict.fromkeys(("view", "_unsafe_view", "squeeze", "unsqueeze", "clone", "alias"), reshape),
    **dict.fromkeys(
        ("split", "unsafe_split", "split_with_sizes", "unsafe_split_with_sizes"), split
    ),
    **dict.fromkeys(("bitwise_not", "logical_not"), logical("Not")),
    **dict.fromkeys(("bitwise_and", "logical_and"), logical("And")),
    **dict.fromkeys(("bitwise_or", "logical_or"), logical("Or")),
    "sum": along("ReduceSum"),
    "mean": along("ReduceMean"),
    "amax": along("ReduceMax"),
    "amin": along("ReduceMin"),
    "minimum": extreme("Min"),
    "maximum": extreme("Max"),
    "min": extreme_along("Min"),
    "max": extreme_along("Max"),
    "linalg_vector_norm": norm,
    "expm1": exponential_minus_one,
    "log1p": logarithm_of_one_plus,
    "native_batch_norm": batch_norm,
    "index": index,
    "std": spread("ReduceL2", 0.5),
    "var": variance,
    "var_mean": variance_and_mean,
    "addmm": product_plus,
    "slice": cut,
    "slice_scatter": put_slice,
    "select_scatter": put_index,
    "softplus": softplus,
    "native_layer_norm": layer_norm,
    "convolution": convolution,
    "constant_pad_nd": pad,
    "_to_copy": convert,
    "expand": expand,
    "clamp": clip,
    "native_group_norm": group_norm,
    "detach": lambda w, x: w.add("StopGradient", x) if x.example.is_floating_point() else x.name,
    "hardswish": plain("HardSwish"),
    "copy": lambda w, _, source, *__: expand(
        w, w.number(source) if w.result.is_floating_point() else source
    ),
    "ne": lambda w, left, right: w.add("Not", arithmetic("Equal")(w, left, right)),
    "where": lambda w, chosen, then, otherwise: w.add(
        "Where", chosen, w.number(then), w.number(otherwise)
    ),
    "hardtanh": hard_tanh,
    "rsqrt": lambda w, x: w.add("Reciprocal", w.add("Sqrt", x)),
    "silu": lambda w, x: w.add("Mul", x, w.add("Sigmoid", x)),
    "log_sigmoid_forward": lambda w, x: [w.add("Neg", w.add("Softplus", w.add("Neg", x)))],
    "leaky_relu": lambda w, x, slope=0.01: w.add("LeakyRelu", x, alpha=slope),
    "elu": lambda w, x, alpha=1, scale=1, rate=1: w.scaled(
        w.add("Where", w.add("Greater", x, 0), x, w.add("Elu", w.scaled(x, rate), alpha=alpha)),
        scale,
    ),
    "gelu": lambda w, x, approximate="none": w.add("Gelu", x, approximate=approximate),
    "log2": lambda w, x: w.scaled(w.add("Log", x), 1 / math.log(2)),
    "_softmax": lambda w, x, dim, _: w.add("Softmax", x, axis=dim),
    "_log_softmax": lambda w, x, dim, _: w.add("LogSoftmax", x, axis=dim),
    "cumsum": lambda w, x, dim: w.add("CumSum", w.number(x), torch.tensor(dim)),
    "permute": lambda w, x, dims: w.add("Transpose", x, perm=[dim % len(dims) for dim in dims]),
    "select": lambda w, x, dim, index: w.add("Gather", x, torch.tensor(index), axis=dim),
    "index_select": lambda w, x, dim, indices: w.add("Gather", x, indices, axis=dim),
    "embedding": embedding,
    "flip": lambda w, x, dims: w.add(
        "Slice", x, *([each] * len(dims) for each in (-1, -END)), dims, [-1] * len(dims)
    ),
    "cat": lambda w, parts, dim=0: w.add("Concat", *map(w.number, parts), axis=dim),
}
