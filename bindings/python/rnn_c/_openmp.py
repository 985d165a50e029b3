"""Loads the environment's OpenMP runtime, if it has one, before the glue can load the wheel's.

PyTorch and others then share its threads with us in any order of imports. Two runtimes would each
keep threads spinning on the same cores.
"""

import contextlib
import ctypes

with contextlib.suppress(OSError):
    ctypes.CDLL("libgomp.so.1")
