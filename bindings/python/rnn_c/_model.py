import os
from collections.abc import Iterable, Iterator, MutableMapping, Sequence
from contextlib import closing
from functools import partial
from threading import RLock
from typing import Any, NamedTuple, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from . import _glue as glue
from ._arrays import Floats, as_floats, as_integers, as_output, wrong_shape
from ._constants import (
    Activation,
    Cell,
    Convention,
    Direction,
    ElementType,
    LayerOption,
    PortSide,
    Precision,
    Role,
)
from ._handle import Handle, Query
from ._layer import Layer, summarize
from ._model_state import WeightsPlace, graph_file, places_of_weights, steps_to_rebuild, take_step
from ._node_text import attributes_text, names_text
from ._port import Port, Weights, read_ports, read_weights
from ._tensor import Out, Tensor, as_axes, as_tensor
from ._unpacker import Unpacker

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]
PortShape = Sequence[int | None] | None
Names = str | Iterable[str | None]

ACTIVATION_OPTIONS = {option for option in LayerOption if option.name.endswith("ACTIVATION")}


class DataQuantization(NamedTuple):
    """Static int8 rounds states and the inputs of products to round(scale x + shift)."""

    type: ElementType
    scale: float
    shift: float


class Model(Handle):
    """A chain of layers, each reading the whole output of the one before, or a graph of nodes.

    Layers are numbered from 0. `direction_index` is 1 for the reverse half of a bidirectional one.
    A pickle or a copy is a model of its own, equal to this one in everything.
    """

    input_size = Query(glue.RNN_MODEL_INPUT_SIZE, int)
    output_size = Query(glue.RNN_MODEL_OUTPUT_SIZE, int)
    vocabulary_size = Query(glue.RNN_MODEL_VOCABULARY_SIZE, int)  # 0 unless it takes token ids
    uses_attention = Query(glue.RNN_MODEL_USES_ATTENTION, bool)
    forward_only = Query(glue.RNN_MODEL_FORWARD_ONLY, bool)  # a sequence may be fed in chunks
    parameter_count = Query(glue.RNN_MODEL_PARAMETER_COUNT, int)
    weight_bytes = Query(glue.RNN_MODEL_WEIGHT_BYTES, int)  # in a saved file
    node_count = Query(glue.RNN_MODEL_NODE_COUNT, int)  # of its graph, without those in branches
    # The defaults of `Session.execute`, from a file or from `set_call_flags`.
    batch_first = Query(glue.RNN_MODEL_CALL_FLAGS, lambda flags: bool(flags & glue.RNN_BATCH_FIRST))
    last_step = Query(glue.RNN_MODEL_CALL_FLAGS, lambda flags: bool(flags & glue.RNN_LAST_STEP))
    final_state = Query(glue.RNN_MODEL_CALL_FLAGS, lambda flags: bool(flags & glue.RNN_FINAL_STATE))

    def __init__(self, input_size: int) -> None:
        """A model without layers. One that takes token ids has an input size of 1."""
        self._own(glue.rnn_model_create(input_size))

    @classmethod
    def graph(cls) -> Self:
        """An empty graph, for `add_input`, `add_constant`, `add_node` and `add_output`."""
        return cls.__new__(cls)._own(glue.rnn_model_create_graph())

    @classmethod
    def load(cls, path: Path, selection: str | None = None) -> Self:
        """Reads ONNX, safetensors, a file of Keras or PyTorch, or an audio model's JSON.

        A selection is such as "#0,#1" or "lstm,head:relu". Keras's files need h5py.
        """
        with closing(Unpacker(os.fsdecode(path))) as unpacker:
            return cls.__new__(cls)._own(
                glue.rnn_model_load(os.fsencode(path), selection, unpacker)
            )

    @classmethod
    def from_bytes(cls, data: bytes | bytearray | memoryview, selection: str | None = None) -> Self:
        """As `load`, from a file's contents."""
        with closing(Unpacker(data)) as unpacker:
            return cls.__new__(cls)._own(glue.rnn_model_load_memory(data, selection, unpacker))

    def save(self, path: Path) -> None:
        """Replaces the file atomically."""
        self._call(glue.rnn_model_save, os.fsencode(path))

    @property
    def sources(self) -> tuple[str, ...]:
        """The files that `load` read: the one named, then an ONNX file's external data."""
        return self._sources

    @property
    def layers(self) -> tuple[Layer, ...]:
        return tuple(map(self._layer, range(self._query(glue.RNN_MODEL_LAYER_COUNT))))

    @property
    def inputs(self) -> tuple[Port, ...]:
        """Those of an ONNX file or a graph. Any other chain has one, named "input"."""
        with self._lock:
            return read_ports(self._call, PortSide.INPUT_PORT)

    @property
    def outputs(self) -> tuple[Port, ...]:
        with self._lock:
            return read_ports(self._call, PortSide.OUTPUT_PORT)

    @property
    def weights(self) -> tuple[Weights, ...]:
        """In the order of the flat gradient: a graph's initializers, or those set in a chain."""
        with self._lock:
            return read_weights(self._call)

    def get_named_weights(self, name: str) -> Floats:
        """A copy. A chain's are in PyTorch's convention."""
        with self._lock:
            shape = next((each.shape for each in self.weights if each.name == name), ())
            tensor = as_tensor(values := np.empty(shape, np.float32))
            self._call(glue.rnn_model_get_named_weights, name, tensor._handle)
        return values

    def set_named_weights(self, name: str, weights: ArrayLike | Tensor) -> None:
        values = weights if isinstance(weights, Tensor) else as_floats("weights", weights)
        tensor = as_tensor(values, read_only=True)
        self._call(glue.rnn_model_set_named_weights, name, tensor._handle)

    def freeze(self, name: str, frozen: bool = True) -> None:
        """Later plans neither compute these weights' gradient nor change them."""
        self._call(glue.rnn_model_freeze, name, bool(frozen))

    def carry(self, output: str, input: str) -> None:
        """Makes the pair a state, which starts as zeros. Each run reads what the last one wrote."""
        self._call(glue.rnn_model_carry, output, input)

    def set_step_axis(self, input: str, axis: int) -> None:
        """Says that this axis is time, so that `continued` calls are chunks of one long run."""
        self._call(glue.rnn_model_set_step_axis, input, axis)

    def set_row_axis(self, input: str, axis: int) -> None:
        """Says that this axis counts independent streams, which can then rest, be reset or move."""
        self._call(glue.rnn_model_set_row_axis, input, axis)

    def add_input(
        self, name: str, shape: PortShape = None, type: ElementType | str = "f32"
    ) -> None:
        """For a graph, as are the next four. None leaves a size open, or the whole shape."""
        self._add_port(PortSide.INPUT_PORT, name, shape, type)

    def add_output(
        self, name: str, shape: PortShape = None, type: ElementType | str = "f32"
    ) -> None:
        self._add_port(PortSide.OUTPUT_PORT, name, shape, type)

    def add_constant(self, name: str, value: ArrayLike | Tensor) -> None:
        """Copies it. Python's floats become f32, and its integers s64."""
        tensor = as_tensor(value, read_only=True)
        self._call(glue.rnn_model_add_constant, name, tensor._handle)

    def add_node(
        self, operator: str, inputs: Names, outputs: Names, **attributes: ArrayLike | Sequence[str]
    ) -> None:
        """One of ONNX's operators, in its newest form. None leaves an input or an output out."""
        names = names_text("inputs", inputs), names_text("outputs", outputs)
        self._call(glue.rnn_model_add_node, operator, *names, attributes_text(attributes))

    def add_model(
        self, part: "Model", name: str, inputs: Names, outputs: Names, *, each_step: bool = False
    ) -> None:
        """Copies a graph or a chain as if it were one node, and puts "name/" before its names.

        inputs, outputs: a tensor for each of its ports that is not carried. None leaves one out.
        each_step: run it for each index of a further first axis, along which it carries its pairs.
        The lists may then name all its ports, for those pairs' first or last values. Without
        `each_step`, its pairs become this model's.
        """
        if not isinstance(part, Model):
            raise TypeError(f"part is a {type(part).__name__}; expected a Model")
        names = names_text("inputs", inputs), names_text("outputs", outputs)
        # In a fixed order, since another thread may be adding this model to the part.
        first, second = sorted((self, part), key=id)
        with first._lock, second._lock:
            glue.rnn_model_add_model(self._handle, part._handle, name, *names, bool(each_step))

    @property
    def metadata(self) -> MutableMapping[str, str]:
        """Your own text, such as a vocabulary, which is saved with the model."""
        return Metadata(self)

    def add_recurrent(
        self,
        cell: Cell | str,
        hidden_size: int,
        direction: Direction | str = "forward",
        *,
        projection_size: int = 0,
    ) -> int:
        """Returns the new layer's number, as do the other `add_` methods of layers."""
        settings = Cell.of(cell), hidden_size, projection_size, Direction.of(direction)
        return self._add(glue.rnn_model_add_recurrent, *settings)

    def add_dense(self, output_size: int, activation: Activation | str = "identity") -> int:
        return self._add(glue.rnn_model_add_dense, output_size, Activation.of(activation))

    def add_activation(self, activation: Activation | str) -> int:
        return self._add(glue.rnn_model_add_activation, Activation.of(activation))

    def add_scaling(self, activation: Activation | str = "identity") -> int:
        """A scale and shift for each unit, in a normalization's roles, that training leaves alone."""
        return self._add(glue.rnn_model_add_scaling, Activation.of(activation))

    def add_embedding(self, vocabulary_size: int, output_size: int) -> int:
        """Only as the first layer."""
        return self._add(glue.rnn_model_add_embedding, vocabulary_size, output_size)

    def add_normalization(self, epsilon: float = 1e-5) -> int:
        """Layer normalization. The default is PyTorch's; Keras's is 1e-3."""
        return self._add(glue.rnn_model_add_normalization, epsilon)

    def add_residual(self, span: int = 1) -> int:
        """Adds to the last layer's output what went into the last `span` layers."""
        return self._add(glue.rnn_model_add_residual, span)

    def set_call_flags(
        self, *, batch_first: bool = False, last_step: bool = False, final_state: bool = False
    ) -> None:
        """Sets all three defaults of `Session.execute`, for later plans and for saved files."""
        flags = glue.RNN_BATCH_FIRST if batch_first else 0
        flags |= glue.RNN_LAST_STEP if last_step else 0
        flags |= glue.RNN_FINAL_STATE if final_state else 0
        self._call(glue.rnn_model_set_call_flags, flags)

    def set_layer_option(
        self,
        layer: int,
        option: LayerOption | str,
        value: float | Activation | str,
        *,
        direction_index: int | None = None,
    ) -> None:
        """For all of the layer's directions, unless one is named."""
        side = glue.RNN_ALL_DIRECTIONS if direction_index is None else direction_index
        number = Activation.of(value) if isinstance(value, str) else value
        self._call(glue.rnn_model_set_layer_option, layer, side, LayerOption.of(option), number)

    def get_layer_option(
        self, layer: int, option: LayerOption | str, *, direction_index: int | None = None
    ) -> float | Activation:
        side = glue.RNN_ALL_DIRECTIONS if direction_index is None else direction_index
        option = LayerOption.of(option)
        value: float = self._call(glue.rnn_model_get_layer_option, layer, side, option)
        return Activation(int(value)) if option in ACTIVATION_OPTIONS else value

    def set_weights(
        self,
        layer: int,
        role: Role | str,
        weights: ArrayLike | Tensor,
        *,
        direction_index: int = 0,
        convention: Convention | str = "pytorch",
    ) -> None:
        """Copies an array of the shape that `Layer.weights_shape` gives."""
        place = layer, direction_index, Role.of(role), Convention.of(convention)
        if isinstance(weights, Tensor):
            self._call(glue.rnn_model_set_weights_tensor, *place, weights._handle)
        else:
            shape = self._layer(layer).weights_shape(role, convention)
            values = as_floats(f"{role} of layer {layer}", weights, shape)
            self._call(glue.rnn_model_set_weights, *place, values)

    @overload
    def get_weights(
        self,
        layer: int,
        role: Role | str,
        *,
        direction_index: int = 0,
        convention: Convention | str = "pytorch",
    ) -> Floats: ...
    @overload
    def get_weights(
        self,
        layer: int,
        role: Role | str,
        *,
        direction_index: int = 0,
        convention: Convention | str = "pytorch",
        out: Out,
    ) -> Out: ...
    def get_weights(
        self,
        layer: int,
        role: Role | str,
        *,
        direction_index: int = 0,
        convention: Convention | str = "pytorch",
        out: Floats | Tensor | None = None,
    ) -> Floats | Tensor:
        """A copy. A vector that was never set reads as zeros, or a normalization's weights as ones."""
        place = layer, direction_index, Role.of(role), Convention.of(convention)
        if isinstance(out, Tensor):
            self._call(glue.rnn_model_get_weights_tensor, *place, out._handle)
        else:
            out = as_output(out, self._layer(layer).weights_shape(role, convention))
            self._call(glue.rnn_model_get_weights, *place, out)
        return out

    def has_weights(self, layer: int, role: Role | str, *, direction_index: int = 0) -> bool:
        """Whether they are set."""
        place = layer, direction_index, Role.of(role)
        return bool(self._call(glue.rnn_model_query_weights, *place, glue.RNN_WEIGHTS_ARE_SET))

    def weight_count(self, layer: int, role: Role | str) -> int:
        """In each direction, set or not; 0 if the layer has no such role."""
        place = layer, 0, Role.of(role)
        return int(self._call(glue.rnn_model_query_weights, *place, glue.RNN_WEIGHTS_COUNT))

    def initialize_weights(self, seed: int = 0) -> None:
        """Draws every matrix and bias from the distribution of a new PyTorch module."""
        self._call(glue.rnn_model_initialize_weights, seed)

    @property
    def precision(self) -> Precision:
        """That in which the model is saved, and planned unless the plan names another."""
        return Precision(self._query(glue.RNN_MODEL_PRECISION))

    @precision.setter
    def precision(self, value: Precision | str) -> None:
        self._call(glue.rnn_model_set_precision, Precision.of(value))
        if self.precision != Precision.STATIC_INT8:
            self._given_scales.clear()

    @property
    def data_quantization(self) -> DataQuantization:
        """Setting it makes the precision static int8."""
        type, scale, shift = self._call(glue.rnn_model_get_data_quantization)
        return DataQuantization(ElementType(type), scale, shift)

    @data_quantization.setter
    def data_quantization(self, value: tuple[ElementType | str, float, float]) -> None:
        type, scale, shift = value
        self._call(glue.rnn_model_set_data_quantization, ElementType.of(type), scale, shift)

    def calibrate(
        self,
        sample: ArrayLike | Tensor,
        type: ElementType | str = "u8",
        *,
        batch_first: bool | None = None,
    ) -> None:
        """Sets `data_quantization` to cover all that the model meets on an input.

        As in `Session.execute`, its layout is the model's own unless `batch_first` is given.
        """
        if not isinstance(sample, Tensor):
            sample = (as_integers if self.vocabulary_size else as_floats)("sample", sample)
        tensor = as_tensor(sample, read_only=True)
        rank = 2 if self.vocabulary_size else 3  # the library refuses any other
        if (self.batch_first if batch_first is None else batch_first) and tensor.ndim == rank:
            batch, steps, *width = tensor.shape
            swapped = np.empty((steps, batch, *width), np.float32 if width else np.int32)
            tensor.copy_to(swapped.swapaxes(0, 1))
            tensor = as_tensor(swapped)
        self._call(glue.rnn_model_calibrate, ElementType.of(type), tensor._handle)

    def set_weight_scales(
        self,
        layer: int,
        role: Role | str,
        scales: ArrayLike,
        *,
        direction_index: int = 0,
        convention: Convention | str = "pytorch",
    ) -> None:
        """For a matrix in static int8: one number, or one for each output channel."""
        place = layer, direction_index, Role.of(role), Convention.of(convention)
        values = as_floats("scales", scales)
        if values.ndim > 1:
            raise wrong_shape("scales", values.shape, "a number or a vector")
        self._call(glue.rnn_model_set_weight_scales, *place, values)
        self._given_scales.add((layer, Role.of(role), direction_index))

    def get_weight_scales(
        self,
        layer: int,
        role: Role | str,
        *,
        direction_index: int = 0,
        convention: Convention | str = "pytorch",
    ) -> Floats:
        place = layer, direction_index, Role.of(role), Convention.of(convention)
        scales = as_output(None, self._layer(layer).weights_shape(role)[:1])
        self._call(glue.rnn_model_get_weight_scales, *place, scales)
        return scales

    def __getstate__(self) -> object:
        with self._lock:
            steps = list(steps_to_rebuild(self))
            rebuilt = "_handle", "_lock", "_given_scales"
            attributes = {name: value for name, value in vars(self).items() if name not in rebuilt}
            start = graph_file(self) if self._has_graph else self.input_size
            return start, steps, dict(self.metadata), attributes

    def __setstate__(self, state: Any) -> None:
        start, steps, metadata, attributes = state
        if isinstance(start, bytes):
            self._own(glue.rnn_model_load_memory(start, None, Unpacker(start)))
        else:
            self._own(glue.rnn_model_create(start))
        vars(self).update(attributes)
        for step in steps:
            take_step(self, *step)
        self.metadata.update(metadata)

    @property
    def _has_graph(self) -> bool:
        return self.node_count != 0 or self.input_size == 0

    def _summary(self) -> str:
        return summarize(self)

    def _own(self, handle: object) -> Self:
        self._handle = handle
        # The library lets no thread read a model while another changes it.
        self._lock = RLock()
        count = self._query(glue.RNN_MODEL_SOURCE_COUNT)
        self._sources = tuple(self._call(glue.rnn_model_get_source, at) for at in range(count))
        # The library does not say which scales were given, and which follow the weights. A static
        # int8 file gives them for every matrix.
        self._given_scales: set[WeightsPlace] = set()
        if self.precision == Precision.STATIC_INT8:
            self._given_scales = {
                (layer, role, side)
                for layer, role, side in places_of_weights(self)
                if len(self._layer(layer).weights_shape(role)) == 2
            }
        return self

    def _call(self, function: Any, *arguments: object) -> Any:
        with self._lock:
            return function(self._handle, *arguments)

    def _query(self, key: int) -> Any:
        return self._call(glue.rnn_model_query, key)

    def _layer(self, layer: int) -> Layer:
        query = partial(self._call, glue.rnn_model_query_layer, layer)
        return Layer._read(query, partial(self.weight_count, layer), self.vocabulary_size)

    def _add_port(
        self, side: PortSide, name: str, shape: PortShape, type: ElementType | str
    ) -> None:
        sizes = None if shape is None else as_axes([-1 if size is None else size for size in shape])
        self._call(glue.rnn_model_add_port, side, name, ElementType.of(type), sizes)

    def _add(self, function: Any, *arguments: object) -> int:
        with self._lock:
            function(self._handle, *arguments)
            return int(self._query(glue.RNN_MODEL_LAYER_COUNT)) - 1


class Metadata(MutableMapping[str, str]):
    def __init__(self, model: Model) -> None:
        self._model = model

    def __getitem__(self, key: str) -> str:
        value: str | None = self._model._call(glue.rnn_model_get_metadata, key)
        if value is None:
            raise KeyError(key)
        return value

    def __setitem__(self, key: str, value: str) -> None:
        if not isinstance(value, str):
            raise TypeError(f"the value of {key!r} is a {type(value).__name__}; expected a str")
        self._model._call(glue.rnn_model_set_metadata, key, value)

    def __delitem__(self, key: str) -> None:
        if key not in self:
            raise KeyError(key)
        self._model._call(glue.rnn_model_set_metadata, key, None)

    def __len__(self) -> int:
        return int(self._model._query(glue.RNN_MODEL_METADATA_COUNT))

    def __iter__(self) -> Iterator[str]:
        key_at = partial(self._model._call, glue.rnn_model_get_metadata_key)
        with self._model._lock:
            return iter([key_at(index) for index in range(len(self))])

    def __repr__(self) -> str:
        return repr(dict(self))
