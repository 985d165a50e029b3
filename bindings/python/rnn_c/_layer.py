from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Self

from . import _glue as glue
from ._arrays import Shape
from ._constants import Cell, Convention, Direction, LayerKind, Precision, Role
from ._errors import InvalidArgumentError

if TYPE_CHECKING:
    from ._model import Model
    from ._plan import Plan


@dataclass(frozen=True)
class Layer:
    """The sizes of one layer of a model or a plan. What the layer lacks is 0 or None."""

    kind: LayerKind
    input_size: int  # what each direction reads
    output_size: int
    direction_count: int
    cell: Cell | None
    direction: Direction | None
    hidden_size: int
    projection_size: int
    hidden_state_size: int  # per direction and row
    cell_state_size: int
    vocabulary_size: int
    precision: Precision | None  # that of its products, in a plan

    @classmethod
    def _read(cls, query: Callable[[int], int], vocabulary_size: int, in_plan: bool) -> Self:
        kind = LayerKind(query(glue.RNN_LAYER_KIND))
        is_recurrent = kind == LayerKind.RECURRENT
        return cls(
            kind,
            query(glue.RNN_LAYER_INPUT_SIZE),
            query(glue.RNN_LAYER_OUTPUT_SIZE),
            query(glue.RNN_LAYER_DIRECTION_COUNT),
            Cell(query(glue.RNN_LAYER_CELL)) if is_recurrent else None,
            Direction(query(glue.RNN_LAYER_DIRECTION)) if is_recurrent else None,
            query(glue.RNN_LAYER_HIDDEN_SIZE),
            query(glue.RNN_LAYER_PROJECTION_SIZE),
            query(glue.RNN_LAYER_HIDDEN_STATE_SIZE),
            query(glue.RNN_LAYER_CELL_STATE_SIZE),
            vocabulary_size if kind == LayerKind.EMBEDDING else 0,
            Precision(query(glue.RNN_LAYER_PRECISION)) if in_plan else None,
        )

    def __str__(self) -> str:
        direction = "" if self.direction in (None, Direction.FORWARD) else f" {self.direction}"
        return f"{self.cell or self.kind}{direction} {self.input_size} -> {self.output_size}"

    def weights_shape(self, role: Role | str, convention: Convention | str = "pytorch") -> Shape:
        """The shape of one direction's array in that role."""
        role = Role.of(role)
        units = gate_count(self.cell) * self.hidden_size if self.cell else 0
        outputs = self.output_size if self.kind == LayerKind.DENSE else units
        scales = self.kind in (LayerKind.NORMALIZATION, LayerKind.SCALING)
        normalized = self.output_size if scales else 0
        shape: Shape = {
            Role.INPUT_WEIGHTS: (outputs, self.input_size),
            Role.HIDDEN_WEIGHTS: (units, self.hidden_state_size),
            Role.INPUT_BIAS: (outputs,),
            Role.HIDDEN_BIAS: (units,),
            Role.PEEPHOLE_WEIGHTS: (3 * self.cell_state_size,),
            Role.PROJECTION_WEIGHTS: (self.projection_size, self.hidden_size),
            Role.EMBEDDING_WEIGHTS: (self.vocabulary_size, self.output_size),
            Role.INITIAL_HIDDEN: (self.hidden_state_size,),
            Role.INITIAL_CELL: (self.cell_state_size,),
            Role.NORMALIZATION_WEIGHTS: (normalized,),
            Role.NORMALIZATION_BIAS: (normalized,),
        }[role]
        if 0 in shape:
            raise InvalidArgumentError(f"this {self.cell or self.kind} layer has no {role}")
        is_transposed = Convention.of(convention) in (Convention.KERAS, Convention.ONEDNN)
        return shape[::-1] if is_transposed and role != Role.EMBEDDING_WEIGHTS else shape


@cache
def gate_count(cell: Cell) -> int:
    """The library's own count: a layer of one input and one unit has an input weight per gate."""
    model = glue.rnn_model_create(1)
    glue.rnn_model_add_recurrent(model, cell, 1, 0, Direction.FORWARD)
    return int(
        glue.rnn_model_query_weights(model, 0, 0, Role.INPUT_WEIGHTS, glue.RNN_WEIGHTS_COUNT)
    )


def summarize(network: "Model | Plan") -> str:
    if network._has_graph and not network.layers:  # a graph that is no chain
        sides = network.inputs, network.outputs
        inputs, outputs = ([port.name for port in side] for side in sides)
        return f"{inputs} -> {outputs}, {network.precision}"
    flags = [name for name in ("batch_first", "last_step", "final_state") if getattr(network, name)]
    return ", ".join([f"[{', '.join(map(str, network.layers))}]", str(network.precision), *flags])
