"""Runs ONNX files through their ports."""

import ctypes
import os

import numpy as np
from library import RNN, _library, call, create

TYPES = {
    np.dtype(dtype): RNN[f"TYPE_{name}"]
    for name, dtype in {
        "F32": np.float32,
        "F16": np.float16,
        "U8": np.uint8,
        "S8": np.int8,
        "S16": np.int16,
        "S32": np.int32,
        "S64": np.int64,
        "BOOL": np.bool_,
    }.items()
}
DEVICE = os.environ.get("RNN_TEST_DEVICE")
ENGINE = create("engine_create", *(("ENGINE_OPENCL", int(DEVICE)) if DEVICE else ("ENGINE_CPU", 0)))


class Refused(Exception):
    def __init__(self, status):
        super().__init__(_library.rnn_last_error().decode())
        self.status = status


def attempt(name, *arguments):
    if status := getattr(_library, f"rnn_{name}")(*arguments):
        raise Refused(status)


def query(name, *arguments):
    value = ctypes.c_int64()
    call(name, *arguments, ctypes.byref(value))
    return value.value


def instruction_sets():
    widest = min(query("engine_query", ENGINE, "ENGINE_MAX_ISA"), RNN["ISA_AVX512"])
    return range(RNN["ISA_PORTABLE"], widest + 1)


class Ported:
    """A session on a model's bytes. `carry` has each state's output by its input, and `steps` and
    `rows` have axes likewise."""

    def __init__(self, data, carry=None, steps=None, rows=None, **options):
        self.model, self.plan = ctypes.c_void_p(), ctypes.c_void_p()
        self.session = None
        size = ctypes.c_int64(len(data))
        attempt("model_load_memory", data, size, None, ctypes.byref(self.model))
        for name, output in (carry or {}).items():
            attempt("model_carry", self.model, output.encode(), name.encode())
        for kind, axes in ("step", steps), ("row", rows):
            for name, axis in (axes or {}).items():
                attempt(f"model_set_{kind}_axis", self.model, name.encode(), axis)
        chosen = create("options_create")
        for key, value in options.items():
            call("options_set", chosen, f"OPTION_{key.upper()}", value)
        attempt("plan_create", ENGINE, self.model, chosen, ctypes.byref(self.plan))
        _library.rnn_options_destroy(chosen)
        self.session = create("session_create", self.plan)
        self.bound = {}

    def __del__(self):
        _library.rnn_session_destroy(self.session)
        _library.rnn_plan_destroy(self.plan)
        _library.rnn_model_destroy(self.model)

    @property
    def is_chain(self):
        return query("model_query", self.model, "MODEL_LAYER_COUNT") != 0

    def names(self, side):
        found, name = [], ctypes.c_char_p()
        for index in range(query("model_get_port_count", self.model, side)):
            call("model_get_port_name", self.model, side, index, ctypes.byref(name))
            found.append(name.value.decode())
        return found

    def run(self, inputs, flags=0):
        for name, given in inputs.items():
            array = np.array(given, np.float32 if given.dtype == np.float64 else None, order="C")
            shape = (ctypes.c_int64 * array.ndim)(*array.shape)
            data = ctypes.c_void_p(array.ctypes.data)
            tensor = create(
                "tensor_wrap", ENGINE, TYPES[array.dtype], shape, None, array.ndim, data, array.size
            )
            attempt("session_bind_input", self.session, name.encode(), tensor)
            _library.rnn_tensor_destroy(tensor)
            self.bound[name] = array
        attempt("session_run", self.session, flags)
        return {name: self.output(name) for name in self.names("OUTPUT_PORT")}

    def save(self, row=-1):
        state = ctypes.create_string_buffer(query("session_get_saved_bytes", self.session, row))
        call("session_save_state", self.session, row, state, len(state))
        return state.raw

    def restore(self, state, row=-1):
        sizes = ctypes.c_int64(row), state, ctypes.c_int64(len(state))
        attempt("session_restore_state", self.session, *sizes)

    def output(self, name):
        tensor, data = ctypes.c_void_p(), ctypes.c_void_p()
        attempt("session_copy_output", self.session, name.encode(), ctypes.byref(tensor))
        rank = query("tensor_query", tensor, "TENSOR_RANK")
        code = query("tensor_query", tensor, "TENSOR_TYPE")
        shape = (ctypes.c_int64 * rank)()
        call("tensor_get_shape", tensor, shape, rank)
        call("tensor_get_data", tensor, ctypes.byref(data))
        array = np.empty(tuple(shape), next(dtype for dtype in TYPES if TYPES[dtype] == code))
        ctypes.memmove(array.ctypes.data, data, array.nbytes)
        _library.rnn_tensor_destroy(tensor)
        return array
