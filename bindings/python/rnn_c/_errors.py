"""One exception for each status. The message is the library's, or this package's."""

from typing import ClassVar

from . import _glue as glue


class Error(Exception):
    """A refused call, which has changed nothing. `status` is the C API's number."""

    status: ClassVar[int]


class InvalidArgumentError(Error, ValueError):
    status = glue.RNN_INVALID_ARGUMENT


class UnsupportedError(Error):
    status = glue.RNN_UNSUPPORTED


class OutOfMemoryError(Error, MemoryError):
    status = glue.RNN_OUT_OF_MEMORY


class LimitExceededError(Error, ValueError):
    status = glue.RNN_LIMIT_EXCEEDED


class BadFileError(Error, ValueError):
    status = glue.RNN_BAD_FILE


class InputOutputError(Error, OSError):
    status = glue.RNN_IO_ERROR


class DeviceError(Error):
    status = glue.RNN_DEVICE_ERROR


class InternalError(Error):
    status = glue.RNN_INTERNAL_ERROR


class InvalidStateError(Error, RuntimeError):
    """The calls before this one have not prepared for it, or the object is closed."""

    status = glue.RNN_INVALID_STATE


class BusyError(Error, RuntimeError):
    """Another thread is using the object."""

    status = glue.RNN_BUSY


class NotFiniteError(Error, ArithmeticError):
    """Gradients, a loss or weights are NaN or infinite, or would be."""

    status = glue.RNN_NOT_FINITE


# The glue raises from this table.
glue.set_error_classes({kind.status: kind for kind in Error.__subclasses__()})
