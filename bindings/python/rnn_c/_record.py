from collections.abc import Mapping
from typing import Any, NamedTuple

from . import _glue as glue
from ._arrays import Shape
from ._handle import Query, SharedHandle


class CallShapes(NamedTuple):
    """The shapes of one call, against which its targets and gradients are checked."""

    input: Shape
    output: Shape
    batch: int
    ports: Mapping[str, Shape] = {}  # of a graph's inputs


class Record(SharedHandle):
    """One call, kept to be differentiated on any session of its plan. Threads may share it."""

    steps = Query(glue.RNN_RECORD_STEPS, int)
    batch = Query(glue.RNN_RECORD_BATCH, int)
    nbytes = Query(glue.RNN_RECORD_BYTES, int)

    _instead_of_pickling = "pickle the call's input, and run it again"

    def __init__(self, handle: object, shapes: CallShapes) -> None:
        """Get one from `Session.take_record`."""
        self._handle = handle
        self._shapes = shapes

    def _summary(self) -> str:
        return f"steps={self.steps}, batch={self.batch}"

    def _query(self, key: int) -> Any:
        return glue.rnn_record_query(self._handle, key)
