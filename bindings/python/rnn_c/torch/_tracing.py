"""Turns the trace of a cell's step into a graph that runs whole sequences."""

from collections.abc import Sequence
from operator import getitem
from typing import Any, NamedTuple

import torch
from torch import Tensor, fx, nn
from torch.utils import _pytree as pytree

from .._errors import UnsupportedError
from .._model import Model
from ._operators import END, ONNX_TYPES, RULES, Named, Writer
from ._step_trace import trace_step, weights_of

PART = "cell"


class Form(NamedTuple):
    """All that a trace depends on, beside the cell's code."""

    input_shape: tuple[int, ...]  # of one step
    takes_ids: bool
    state_shapes: tuple[tuple[int, ...], ...]
    has_lengths: bool
    is_reversed: bool
    trains: bool


def state_names(count: int, prefix: str = "") -> list[str]:
    return [f"{prefix}state{index}" for index in range(count)]


class Translator(fx.Interpreter):
    """Runs the trace on its examples. What follows from none of its inputs stays a plain tensor."""

    def __init__(self, traced: fx.GraphModule, writer: Writer) -> None:
        super().__init__(traced)
        self.extra_traceback = False
        self._writer = writer

    def get_attr(self, target: Any, args: Any, kwargs: Any) -> Any:
        constant = super().get_attr(target, args, kwargs)
        if constant.requires_grad:
            raise UnsupportedError(
                "the cell reads a tensor that needs a gradient, but is no parameter of it"
            )
        return constant

    def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
        if target is getitem:
            if args[1] >= len(args[0]):
                return None
            return args[0][args[1]]
        name = getattr(target, "_opname", str(target))
        arguments, keywords = pytree.tree_map_only(Named, lambda each: each.example, (args, kwargs))
        is_random = torch.Tag.nondeterministic_seeded in getattr(target, "tags", ())
        reads_only_shapes = name.endswith("_like") or name.startswith("new_")
        reads_graph = any(isinstance(each, Named) for each in pytree.tree_leaves((args, kwargs)))
        if not is_random and (reads_only_shapes or not reads_graph):
            return target(*arguments, **keywords)
        if name not in RULES:
            raise UnsupportedError(f"the cell uses {target}, which librnn_c lacks")
        self._writer.result = result = target(*arguments, **keywords)
        try:
            names = RULES[name](self._writer, *args, **kwargs)
        except (TypeError, UnsupportedError) as error:
            raise UnsupportedError(
                f"the cell uses {target} in a way that librnn_c lacks: {error}"
            ) from error
        if isinstance(names, str):
            # Many rules compute in floats, whatever they are given.
            if result.dtype in ONNX_TYPES and not result.is_floating_point():
                names = self._writer.add("Cast", names, to=ONNX_TYPES[result.dtype])
            return Named(names, result)
        return [Named(*pair) for pair in zip(names, result, strict=False)]


def step_model(cell: nn.Module, structure: pytree.TreeSpec, form: Form) -> Model:
    weights = weights_of(cell)
    states = state_names(structure.num_leaves)
    examples = [
        torch.zeros(form.input_shape, dtype=torch.int64 if form.takes_ids else torch.float32),
        *(torch.zeros(shape, dtype=torch.float32) for shape in form.state_shapes),
        *(each.detach() for each in weights.values()),
    ]
    model = Model.graph()
    model.add_input("input", form.input_shape, "s64" if form.takes_ids else "f32")
    for name, shape in zip(states, form.state_shapes, strict=True):
        model.add_input(name, shape)
    names = ["input", *states, *(f"weights/{name}" for name in weights)]
    traced = trace_step(cell, structure, examples, form.trains)
    for name, example, node in zip(names, examples, traced.graph.nodes, strict=False):
        if name.startswith("weights/") and node.users:
            model.add_constant(name, example.numpy(force=True))
    writer = Writer(model)
    translator = Translator(traced, writer)
    output, *results = translator.run(*(Named(*pair) for pair in zip(names, examples, strict=True)))
    if form.has_lengths:
        model.add_input("is_valid", form.input_shape[:1], "bool")

    def give(name: str, value: Named | Tensor, otherwise: Any) -> tuple[int, ...]:
        shape = tuple((value.example if isinstance(value, Named) else value).shape)
        result = writer.number(value)
        if form.has_lengths:
            rows = writer.shaped("is_valid", (-1, *[1] * (len(shape) - 1)))
            result = writer.add("Where", rows, result, otherwise)
        model.add_node("Identity", [writer.name_of(result)], name)
        model.add_output(name)
        return shape

    give("output", output, 0)
    for name, result, shape in zip(states, results, form.state_shapes, strict=True):
        if (given := give(f"next_{name}", result, name)) != shape:
            raise TypeError(f"the cell turns a state of {list(shape)} into one of {list(given)}")
        model.carry(f"next_{name}", name)
    return model


def sequence_model(cell: nn.Module, structure: pytree.TreeSpec, form: Form) -> Model:
    """Its ports are "input", "output", "state0" and so on, and "next_state0" and so on."""
    model = Model.graph()
    writer = Writer(model)

    def in_turn(name: str) -> str:
        return writer.sliced(name, 0, -1, -END, -1) if form.is_reversed else name

    states, finals = (state_names(structure.num_leaves, prefix) for prefix in ("", "next_"))
    model.add_input("input", (None, *form.input_shape), "s64" if form.takes_ids else "f32")
    for name, shape in zip(states, form.state_shapes, strict=True):
        model.add_input(name, shape)
    inputs = [in_turn("input"), *states]
    if form.has_lengths:
        model.add_input("is_valid", (None, form.input_shape[0]), "bool")
        inputs.append(in_turn("is_valid"))
    model.add_model(
        step_model(cell, structure, form), PART, inputs, ["steps", *finals], each_step=True
    )
    model.add_node("Identity", in_turn("steps"), "output")
    for name in "output", *finals:
        model.add_output(name)
    return model


def graph_names(names: Sequence[str]) -> list[str]:
    """Of the cell's weights in that model."""
    return [f"{PART}/weights/{name}" for name in names]
