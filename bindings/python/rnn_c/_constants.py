"""The enumerations. Wherever one is taken, so is its name in lower case, such as "lstm"."""

from enum import IntEnum
from typing import Self

from . import _glue as glue
from ._errors import InvalidArgumentError


class Constant(IntEnum):
    def __str__(self) -> str:
        return str(glue.rnn_constant_name(self))

    def __format__(self, specification: str) -> str:
        return format(str(self), specification)

    @classmethod
    def of(cls, value: "Self | str") -> Self:
        """The member itself, or the one with that name."""
        if isinstance(value, cls):
            return value
        if isinstance(value, str) and (member := cls.__members__.get(value.upper())) is not None:
            return member
        choices = ", ".join(name.lower() for name in cls.__members__)
        raise InvalidArgumentError(f"{value!r} is no {cls.__name__}; expected one of {choices}")


class EngineKind(Constant):
    CPU = glue.RNN_ENGINE_CPU
    OPENCL = glue.RNN_ENGINE_OPENCL


class Isa(Constant):
    BEST = glue.RNN_ISA_BEST
    PORTABLE = glue.RNN_ISA_PORTABLE
    AVX2 = glue.RNN_ISA_AVX2
    AVX512 = glue.RNN_ISA_AVX512
    AMX = glue.RNN_ISA_AMX


class LayerKind(Constant):
    RECURRENT = glue.RNN_RECURRENT_LAYER
    DENSE = glue.RNN_DENSE_LAYER
    ACTIVATION = glue.RNN_ACTIVATION_LAYER
    EMBEDDING = glue.RNN_EMBEDDING_LAYER
    NORMALIZATION = glue.RNN_NORMALIZATION_LAYER


class Cell(Constant):
    """PyTorch's GRU, and Keras's by default, is LBR_GRU."""

    VANILLA = glue.RNN_CELL_VANILLA
    LSTM = glue.RNN_CELL_LSTM
    GRU = glue.RNN_CELL_GRU
    LBR_GRU = glue.RNN_CELL_LBR_GRU
    AUGRU = glue.RNN_CELL_AUGRU
    LBR_AUGRU = glue.RNN_CELL_LBR_AUGRU
    MGU = glue.RNN_CELL_MGU


class Direction(Constant):
    FORWARD = glue.RNN_FORWARD
    REVERSE = glue.RNN_REVERSE
    BIDIRECTIONAL_CONCAT = glue.RNN_BIDIRECTIONAL_CONCAT
    BIDIRECTIONAL_SUM = glue.RNN_BIDIRECTIONAL_SUM


class Activation(Constant):
    """The two softmaxes are for dense and activation layers only."""

    IDENTITY = glue.RNN_IDENTITY
    RELU = glue.RNN_RELU
    TANH = glue.RNN_TANH
    SIGMOID = glue.RNN_SIGMOID
    SOFTMAX = glue.RNN_SOFTMAX
    LOG_SOFTMAX = glue.RNN_LOG_SOFTMAX
    LEAKY_RELU = glue.RNN_LEAKY_RELU
    THRESHOLDED_RELU = glue.RNN_THRESHOLDED_RELU
    ELU = glue.RNN_ELU
    HARD_SIGMOID = glue.RNN_HARD_SIGMOID
    SCALED_TANH = glue.RNN_SCALED_TANH
    AFFINE = glue.RNN_AFFINE
    SOFTSIGN = glue.RNN_SOFTSIGN
    SOFTPLUS = glue.RNN_SOFTPLUS


class LayerOption(Constant):
    """Setting an activation returns its alpha and beta to their defaults, so set it first."""

    GATE_ACTIVATION = glue.RNN_LAYER_GATE_ACTIVATION
    GATE_ALPHA = glue.RNN_LAYER_GATE_ALPHA
    GATE_BETA = glue.RNN_LAYER_GATE_BETA
    CANDIDATE_ACTIVATION = glue.RNN_LAYER_CANDIDATE_ACTIVATION
    CANDIDATE_ALPHA = glue.RNN_LAYER_CANDIDATE_ALPHA
    CANDIDATE_BETA = glue.RNN_LAYER_CANDIDATE_BETA
    OUTPUT_ACTIVATION = glue.RNN_LAYER_OUTPUT_ACTIVATION
    OUTPUT_ALPHA = glue.RNN_LAYER_OUTPUT_ALPHA
    OUTPUT_BETA = glue.RNN_LAYER_OUTPUT_BETA
    CLIP = glue.RNN_LAYER_CLIP
    COUPLED_GATES = glue.RNN_LAYER_COUPLED_GATES
    TOWERS = glue.RNN_LAYER_TOWERS
    EPSILON = glue.RNN_LAYER_EPSILON


class Convention(Constant):
    """A framework's order of gates and orientation of matrices."""

    PYTORCH = glue.RNN_PYTORCH
    ONNX = glue.RNN_ONNX
    KERAS = glue.RNN_KERAS
    ONEDNN = glue.RNN_ONEDNN


class Role(Constant):
    """One array of a layer's weights."""

    INPUT_WEIGHTS = glue.RNN_INPUT_WEIGHTS
    HIDDEN_WEIGHTS = glue.RNN_HIDDEN_WEIGHTS
    INPUT_BIAS = glue.RNN_INPUT_BIAS
    HIDDEN_BIAS = glue.RNN_HIDDEN_BIAS
    PEEPHOLE_WEIGHTS = glue.RNN_PEEPHOLE_WEIGHTS
    PROJECTION_WEIGHTS = glue.RNN_PROJECTION_WEIGHTS
    EMBEDDING_WEIGHTS = glue.RNN_EMBEDDING_WEIGHTS
    INITIAL_HIDDEN = glue.RNN_INITIAL_HIDDEN
    INITIAL_CELL = glue.RNN_INITIAL_CELL
    NORMALIZATION_WEIGHTS = glue.RNN_NORMALIZATION_WEIGHTS
    NORMALIZATION_BIAS = glue.RNN_NORMALIZATION_BIAS


class Precision(Constant):
    """Of matrices and their products. The first three also train."""

    F32 = glue.RNN_F32
    BF16 = glue.RNN_BF16
    F16 = glue.RNN_F16
    INT8 = glue.RNN_INT8
    INT16 = glue.RNN_INT16
    STATIC_INT8 = glue.RNN_STATIC_INT8


class ElementType(Constant):
    """U8, S8 and S16 hold codes, round(scale x + shift), and S32 token ids."""

    F32 = glue.RNN_TYPE_F32
    BF16 = glue.RNN_TYPE_BF16
    F16 = glue.RNN_TYPE_F16
    U8 = glue.RNN_TYPE_U8
    S8 = glue.RNN_TYPE_S8
    S16 = glue.RNN_TYPE_S16
    S32 = glue.RNN_TYPE_S32


class State(Constant):
    """Set the final states' gradients before a backward call, and get the initial ones' after."""

    HIDDEN = glue.RNN_HIDDEN
    CELL = glue.RNN_CELL
    FINAL_HIDDEN_GRADIENT = glue.RNN_FINAL_HIDDEN_GRADIENT
    FINAL_CELL_GRADIENT = glue.RNN_FINAL_CELL_GRADIENT
    INITIAL_HIDDEN_GRADIENT = glue.RNN_INITIAL_HIDDEN_GRADIENT
    INITIAL_CELL_GRADIENT = glue.RNN_INITIAL_CELL_GRADIENT


class OptimizerKind(Constant):
    SGD = glue.RNN_SGD
    ADAMW = glue.RNN_ADAMW
