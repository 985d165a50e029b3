from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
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
    span: int  # a residual layer's
    _counts: Mapping[Role, int] = field(repr=False, hash=False)

    @classmethod
    def _read(
        cls, query: Callable[[int], int], count: Callable[[Role], int], vocabulary_size: int
    ) -> Self:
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
            None,
            query(glue.RNN_LAYER_SPAN),
            {role: count(role) for role in Role},
        )

    def __str__(self) -> str:
        direction = "" if self.direction in (None, Direction.FORWARD) else f" {self.direction}"
        return f"{self.cell or self.kind}{direction} {self.input_size} -> {self.output_size}"

    def weights_shape(self, role: Role | str, convention: Convention | str = "pytorch") -> Shape:
        """The shape of one direction's array in that role."""
        role = Role.of(role)
        counts = self._counts
        if counts[role] == 0:
            raise InvalidArgumentError(f"this {self.cell or self.kind} layer has no {role}")
        channels = counts[Role.SKIP_WEIGHTS]  # Mamba's
        rows = {
            Role.INPUT_WEIGHTS: counts[Role.INPUT_BIAS],
            Role.HIDDEN_WEIGHTS: counts[role] // channels if channels else counts[Role.INPUT_BIAS],
            Role.PROJECTION_WEIGHTS: self.projection_size or self.hidden_size,
            Role.EMBEDDING_WEIGHTS: self.vocabulary_size,
            Role.STEP_WEIGHTS: channels,
        }.get(role)
        shape = (counts[role],) if rows is None else (rows, counts[role] // rows)
        is_transposed = Convention.of(convention) in (Convention.KERAS, Convention.ONEDNN)
        return shape[::-1] if is_transposed and role != Role.EMBEDDING_WEIGHTS else shape


def summarize(network: "Model | Plan") -> str:
    if network._has_graph and not network.layers:  # a graph that is no chain
        sides = network.inputs, network.outputs
        inputs, outputs = ([port.name for port in side] for side in sides)
        return f"{inputs} -> {outputs}, {network.precision}"
    flags = [name for name in ("batch_first", "last_step", "final_state") if getattr(network, name)]
    return ", ".join([f"[{', '.join(map(str, network.layers))}]", str(network.precision), *flags])
