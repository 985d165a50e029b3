"""A model as plain data, for pickle and copy.

A saved file would not do: it holds only a complete model, with its weights rounded to its precision.
But only a file gives a graph back, so a model with one starts from its file.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from ._constants import LayerKind, LayerOption, Precision, Role
from ._errors import InvalidArgumentError

if TYPE_CHECKING:
    from ._model import Model

# A method or a property of Model, with the arguments and keywords that set it.
Step = tuple[str, tuple[Any, ...], dict[str, Any]]
WeightsPlace = tuple[int, Role, int]  # the layer, the role and the direction_index


def step(name: str, *arguments: object, **keywords: object) -> Step:
    return name, arguments, keywords


def graph_file(model: "Model") -> bytes:
    """In f32, unless that would drop its scales. The caller holds the model's lock."""
    precision = model.precision
    with TemporaryDirectory() as folder:
        try:
            if precision != Precision.STATIC_INT8:
                model.precision = Precision.F32
            model.save(path := Path(folder, "model"))
        finally:
            model.precision = precision
        return path.read_bytes()


def steps_to_rebuild(model: "Model") -> Iterator[Step]:
    """What turns its file, or else a new model of its input size, into this one but for metadata."""
    if model._has_graph:
        yield step("precision", "f32")  # drops a file's scales, which may not have been given
    for index, layer in enumerate(model.layers):
        match None if model._has_graph else layer.kind:
            case LayerKind.RECURRENT:
                sizes = str(layer.cell), layer.hidden_size, str(layer.direction)
                yield step("add_recurrent", *sizes, projection_size=layer.projection_size)
            case LayerKind.DENSE:
                yield step("add_dense", layer.output_size)
            case LayerKind.ACTIVATION:
                yield step("add_activation", "identity")
            case LayerKind.EMBEDDING:
                yield step("add_embedding", layer.vocabulary_size, layer.output_size)
            case LayerKind.NORMALIZATION:
                yield step("add_normalization")
            case LayerKind.SCALING:
                yield step("add_scaling")
            case LayerKind.RESIDUAL:
                yield step("add_residual", layer.span)
        for side in range(layer.direction_count):
            yield from option_steps(model, index, side)
    for index, role, side in places_of_weights(model):
        weights = model.get_weights(index, role, direction_index=side)
        yield step("set_weights", index, str(role), weights, direction_index=side)
    for each in model.weights:
        if each.frozen or not model.layers:
            yield step("freeze", each.name, each.frozen)
    if model.precision == Precision.STATIC_INT8:
        type, scale, shift = model.data_quantization
        yield step("data_quantization", (str(type), scale, shift))
    yield step("precision", str(model.precision))
    for index, role, side in sorted(model._given_scales):
        scales = model.get_weight_scales(index, role, direction_index=side)
        yield step("set_weight_scales", index, str(role), scales, direction_index=side)
    flags = {name: getattr(model, name) for name in ("batch_first", "last_step", "final_state")}
    if model.input_size != 0:  # a graph that is no chain has none
        yield step("set_call_flags", **flags)


def option_steps(model: "Model", layer: int, side: int) -> Iterator[Step]:
    for option in LayerOption:
        with suppress(InvalidArgumentError):  # the layer has no such option
            value = float(model.get_layer_option(layer, option, direction_index=side))
            where = None if option == LayerOption.TOWERS or option >= LayerOption.TAPS else side
            yield step("set_layer_option", layer, str(option), value, direction_index=where)


def places_of_weights(model: "Model") -> Iterator[WeightsPlace]:
    """Of those that are set."""
    for index, layer in enumerate(model.layers):
        for side in range(layer.direction_count):
            for role in Role:
                if model.has_weights(index, role, direction_index=side):
                    yield index, role, side


def take_step(model: "Model", name: str, arguments: Any, keywords: dict[str, Any]) -> None:
    if isinstance(getattr(type(model), name), property):
        setattr(model, name, *arguments)
    else:
        getattr(model, name)(*arguments, **keywords)
