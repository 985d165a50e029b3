"""How a session's ports are bound to the arrays of one call.

Each port keeps a tensor of its own, which is only pointed at the next array while the shape and the
dtype stay. It dangles between calls, so every call binds or unbinds every port before it runs.
Saving or restoring a row may read the inputs too, and generating may use any port.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from threading import Lock
from typing import Any

import numpy as np
from numpy import ndarray
from numpy.typing import NDArray

from . import _glue as glue
from ._arrays import Shape
from ._constants import ElementType
from ._engine import host_engine
from ._errors import BusyError, InvalidArgumentError
from ._port import Port, as_elements, dtype_of
from ._tensor import TYPES, Tensor, as_axes, as_tensor

Form = tuple[Shape, np.dtype[Any]]

BUSY = "another thread is using the session; give each thread its own"


class Binding:
    def __init__(self, port: Port, function: Any) -> None:
        self.name = port.name
        self.c_name = port.name.encode(errors="surrogateescape")  # a file's need not be UTF-8
        self.dtype = dtype_of(port)
        self._function = function
        self._tensor: object = None
        self._form: Form | None = None  # of _tensor, while that is what is bound

    def bind_tensor(self, session: object, handle: object) -> None:
        self._form = None
        self._function(session, self.c_name, handle)

    def bind_array(self, session: object, array: NDArray[Any]) -> bool:
        """Of a dense array. Gives whether it has the form of the one before."""
        form = array.shape, array.dtype
        if form == self._form:
            glue.rnn_tensor_set_data(self._tensor, glue.address_of(array), array.size)
            return True
        self._form = None
        layout = TYPES[array.dtype], as_axes(array.shape), None, array.ndim
        memory = glue.address_of(array), array.size
        self._tensor = glue.rnn_tensor_wrap(host_engine()._handle, *layout, *memory)
        self.bind_tensor(session, self._tensor)
        self._form = form
        return False

    def bind_input(self, session: object, value: Any, in_use: list[object]) -> bool:
        """Of a tensor, or anything to convert. Gives False for an array of a new form."""
        if isinstance(value, Tensor):
            in_use.append(value)
            self.bind_tensor(session, value._handle)
            return True
        in_use.append(array := as_elements(f"the input {self.name!r}", value, self.dtype))
        return self.bind_array(session, array)


class Bindings:
    """The ports of one session that are not carried."""

    def __init__(self, inputs: tuple[Port, ...], outputs: tuple[Port, ...]) -> None:
        self._inputs = free_ports(inputs, glue.rnn_session_bind_input)
        self._outputs = free_ports(outputs, glue.rnn_session_bind_output)
        # What the last run gave. A run on inputs of the same form is likely to give it again.
        self._expected: dict[str, Form] = {}
        # A call is several of the library's, and no other thread's may come between them.
        self._lock = Lock()

    def call(
        self,
        session: object,
        inputs: Mapping[str, Any],
        out: Mapping[str, Any],
        flags: int | None,
        lengths: NDArray[np.int32] | None = None,
    ) -> dict[str, Any]:
        """Runs with these flags, or without any prepares."""
        if not self._lock.acquire(False):
            raise BusyError(BUSY)
        try:
            if lengths is not None:
                glue.rnn_session_set_lengths(session, lengths)
            in_use: list[object] = []  # holds all that is bound until the call is over
            if not self._bind_inputs(session, inputs, in_use) or flags is None:
                self._expected = {}
            results = self._bind_outputs(session, out, in_use)
            if flags is None:
                glue.rnn_session_prepare(session)
            elif not self._try_run(session, flags):
                results = self._bind_outputs(session, out, in_use)
                glue.rnn_session_run(session, flags)
            for name, result in results.items():
                if result is None:
                    results[name] = self._fetch(session, self._outputs[name])
            return results
        finally:
            self._lock.release()

    @contextmanager
    def alone(self) -> Iterator[None]:
        if not self._lock.acquire(False):
            raise BusyError(BUSY)
        try:
            yield
        finally:
            self._lock.release()

    @contextmanager
    def only(self, session: object, inputs: Mapping[str, Any] | None) -> Iterator[None]:
        """Meanwhile these inputs are bound, or none, in place of the last call's."""
        with self.alone():
            in_use: list[object] = []
            self._expected = {}
            if inputs is not None:
                self._bind_inputs(session, inputs, in_use)
            else:
                for port in self._inputs.values():
                    port.bind_tensor(session, None)
            yield

    @contextmanager
    def beside_tokens(self, session: object, inputs: Mapping[str, Any] | None) -> Iterator[None]:
        """Meanwhile only these inputs are bound, and no output. The library binds the tokens'."""
        with self.alone():
            in_use: list[object] = []
            self._expected = {}
            for port in (*self._inputs.values(), *self._outputs.values()):
                port.bind_tensor(session, None)
            if inputs is not None:
                check_is_mapping(inputs)
                if not inputs.keys() <= self._inputs.keys():
                    raise wrong_names("inputs", inputs, "some of", self._inputs)
                for name, value in inputs.items():
                    self._inputs[name].bind_input(session, value, in_use)
            yield

    def _bind_inputs(self, session: object, inputs: Any, in_use: list[object]) -> bool:
        """Gives whether all the arrays have the forms of the call before."""
        if type(inputs) is not dict:
            check_is_mapping(inputs)
        if inputs.keys() != self._inputs.keys():
            raise wrong_names("inputs", inputs, "all of", self._inputs)
        is_alike = True
        for name, port in self._inputs.items():
            value = inputs[name]
            if type(value) is ndarray and value.dtype is port.dtype and value.flags.c_contiguous:
                is_alike &= port.bind_array(session, value)
                in_use.append(value)
            else:
                is_alike &= port.bind_input(session, value, in_use)
        return is_alike

    def _bind_outputs(self, session: object, out: Any, in_use: list[object]) -> dict[str, Any]:
        """Gives what each is bound to, with None for one whose shape only the run will tell."""
        if type(out) is not dict and not isinstance(out, Mapping):
            raise TypeError(f"out is a {type(out).__name__}; expected a dict, by port name")
        if out and not out.keys() <= self._outputs.keys():
            raise wrong_names("out", out, "some of", self._outputs)
        results = {}
        for name, port in self._outputs.items():
            result = None
            if name in out:
                result = out[name]
                if type(result) is ndarray and result.dtype is port.dtype and result.flags.carray:
                    port.bind_array(session, result)
                else:
                    in_use.append(tensor := as_tensor(result))
                    port.bind_tensor(session, tensor._handle)
            elif form := self._expected.get(name):
                port.bind_array(session, result := np.empty(*form))
            else:
                port.bind_tensor(session, None)
            results[name] = result
        return results

    def _try_run(self, session: object, flags: int) -> bool:
        """Gives False, with no state changed, if the expected shapes may be to blame.

        They are wrong when a shape has followed the values of an input, or a state that grows.
        """
        try:
            glue.rnn_session_run(session, flags)
        except InvalidArgumentError:
            if not self._expected:
                raise
            self._expected = {}
            return False
        return True

    def _fetch(self, session: object, port: Binding) -> NDArray[Any]:
        tensor = copy_output(session, port.c_name)
        if tensor.type == ElementType.BF16:
            tensor.copy_to(widened := np.empty(tensor.shape, np.float32))
            return widened
        array = tensor.numpy()
        self._expected[port.name] = array.shape, array.dtype
        return array


def copy_output(session: object, name: str | bytes | None) -> Tensor:
    tensor = Tensor.__new__(Tensor)
    tensor._handle = glue.rnn_session_copy_output(session, name)
    return tensor


def free_ports(ports: tuple[Port, ...], function: Any) -> dict[str, Binding]:
    return {port.name: Binding(port, function) for port in ports if port.carried_with is None}


def check_is_mapping(inputs: object) -> None:
    if not isinstance(inputs, Mapping):
        raise TypeError(f"inputs is a {type(inputs).__name__}; expected a dict, by port name")


def wrong_names(
    argument: str, given: Mapping[str, Any], share: str, ports: Mapping[str, Binding]
) -> InvalidArgumentError:
    return InvalidArgumentError(
        f"{argument} has {list(given)}; expected {share} {list(ports)}, the ports that are not carried"
    )
