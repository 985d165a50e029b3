"""Just enough of the C API, through ctypes, to compare it with other libraries."""

import ctypes
import re
import subprocess
from pathlib import Path

import numpy as np

CHECKOUT = Path(__file__).parents[2]
BUILD = CHECKOUT / "build/release"
HEADER = (CHECKOUT / "include/rnn_c.h").read_text()
RNN = {name: int(value) for name, value in re.findall(r"\bRNN_(\w+) = (-?\d+)", HEADER)}

_library = ctypes.CDLL(str(BUILD / "librnn_c.so"))
_library.rnn_last_error.restype = ctypes.c_char_p


def call(name, *arguments):
    """An array stands for its pointer and its count, and a string for a constant."""
    converted = []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            assert argument.flags.c_contiguous and argument.itemsize == 4
            converted += [ctypes.c_void_p(argument.ctypes.data), ctypes.c_int64(argument.size)]
        elif isinstance(argument, float):
            converted.append(ctypes.c_double(argument))
        elif isinstance(argument, int | str):
            converted.append(
                ctypes.c_int64(RNN[argument] if isinstance(argument, str) else argument)
            )
        else:
            converted.append(argument)
    assert getattr(_library, f"rnn_{name}")(*converted) == 0, _library.rnn_last_error().decode()


def create(name, *arguments):
    handle = ctypes.c_void_p()
    call(name, *arguments, ctypes.byref(handle))
    return handle


def plans(model, *switches):
    """One for each instruction set that this CPU has for f32."""
    engine = create("engine_create", "ENGINE_CPU", 0)
    widest = ctypes.c_int64()
    call("engine_query", engine, "ENGINE_MAX_ISA", ctypes.byref(widest))
    for isa in range(RNN["ISA_PORTABLE"], min(widest.value, RNN["ISA_AVX512"]) + 1):
        options = create("options_create")
        call("options_set", options, "OPTION_MAX_ISA", isa)
        for switch in switches:
            call("options_set", options, switch, 1)
        yield create("plan_create", engine, model, options)


def sessions(model, *switches):
    return (create("session_create", plan) for plan in plans(model, *switches))


def assert_close(got, wanted, tolerance=2e-5):
    np.testing.assert_allclose(
        got, wanted, rtol=0, atol=tolerance * max(1, np.abs(wanted).max(initial=0))
    )


def assert_state(session, layer, which, wanted):
    got = np.full(wanted.shape, np.nan, np.float32)
    call("session_get_state", session, layer, which, got)
    assert_close(got, wanted)


def rnn(*arguments):
    return subprocess.check_output([BUILD / "rnn", *arguments], text=True)
