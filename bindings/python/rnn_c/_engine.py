from functools import cache
from typing import Any

from . import _glue as glue
from ._constants import EngineKind, Isa
from ._handle import Query, SharedHandle


class Engine(SharedHandle):
    """A device. Creating one reads the RNN_* environment variables. Threads may share it."""

    kind = Query(glue.RNN_ENGINE_KIND, EngineKind)
    default_isa = Query(glue.RNN_ENGINE_DEFAULT_ISA, Isa)
    max_isa = Query(glue.RNN_ENGINE_MAX_ISA, Isa)
    threads = Query(glue.RNN_ENGINE_THREADS, int)

    _instead_of_pickling = "make a new Engine where it is needed"

    def __init__(self, kind: EngineKind | str = "cpu", index: int = 0) -> None:
        self._handle = glue.rnn_engine_create(EngineKind.of(kind), index)

    @staticmethod
    def count(kind: EngineKind | str) -> int:
        """How many devices of this kind there are."""
        return int(glue.rnn_engine_count(EngineKind.of(kind)))

    def describe(self) -> str:
        return str(glue.rnn_engine_describe(self._handle))

    def _summary(self) -> str:
        return self.describe().strip()

    def _query(self, key: int) -> Any:
        return glue.rnn_engine_query(self._handle, key)


@cache
def host_engine() -> Engine:
    """For tensors in the host's memory, which any plan takes."""
    return Engine()
