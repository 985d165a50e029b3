# The compiled glue of bindings/swig/python.i, under the names of the C headers.
from typing import Any

def __getattr__(name: str) -> Any: ...
