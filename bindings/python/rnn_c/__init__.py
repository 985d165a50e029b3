"""Recurrent networks on librnn_c, with NumPy arrays in and out.

A Model holds layers or a graph, a Plan is a model compiled for an Engine, and a Session runs a
plan and holds its states. `rnn_c.torch` has the drop-in modules for PyTorch.
"""

from . import _openmp  # noqa: F401

# isort: split
from . import _glue as glue
from . import opencl
from ._constants import (
    Activation,
    Cell,
    Convention,
    Direction,
    ElementType,
    EngineKind,
    Isa,
    LayerKind,
    LayerOption,
    OptimizerKind,
    Precision,
    Role,
    State,
)
from ._constants import Loss as LossKind  # Loss is what the losses return
from ._engine import Engine
from ._errors import (
    BadFileError,
    BusyError,
    DeviceError,
    Error,
    InputOutputError,
    InternalError,
    InvalidArgumentError,
    InvalidStateError,
    LimitExceededError,
    NotFiniteError,
    OutOfMemoryError,
    UnsupportedError,
)
from ._hypothesis import Hypothesis
from ._labelling import CrfLoss, crf_decode, crf_loss, ctc_decode, ctc_loss
from ._layer import Layer
from ._model import DataQuantization, Model
from ._optimizer import Optimizer
from ._plan import Plan
from ._port import Port, StreamOutput, Weights
from ._record import Record
from ._session import Session
from ._session_training import Loss
from ._tensor import Quantization, Tensor

__version__: str = glue.rnn_version()
del glue

__all__ = [
    "Activation",
    "BadFileError",
    "BusyError",
    "Cell",
    "Convention",
    "CrfLoss",
    "DataQuantization",
    "DeviceError",
    "Direction",
    "ElementType",
    "Engine",
    "EngineKind",
    "Error",
    "Hypothesis",
    "InputOutputError",
    "InternalError",
    "InvalidArgumentError",
    "InvalidStateError",
    "Isa",
    "Layer",
    "LayerKind",
    "LayerOption",
    "LimitExceededError",
    "Loss",
    "LossKind",
    "Model",
    "NotFiniteError",
    "Optimizer",
    "OptimizerKind",
    "OutOfMemoryError",
    "Plan",
    "Port",
    "Precision",
    "Quantization",
    "Record",
    "Role",
    "Session",
    "State",
    "StreamOutput",
    "Tensor",
    "UnsupportedError",
    "Weights",
    "crf_decode",
    "crf_loss",
    "ctc_decode",
    "ctc_loss",
    "opencl",
]
