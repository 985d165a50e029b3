from torch import Tensor

from .._session import Session
from ._stack import Layout, Stack, Tensors


class Inference:
    """A plan for one set of weights. Any number of threads may run it at once."""

    def __init__(self, stack: Stack, weights: Tensors, fingerprint: list[int], threads: int):
        self.fingerprint = fingerprint
        self.threads = threads
        self._stack = stack
        self._plan = stack.create_plan(stack.create_model(weights), threads, training=False)
        self._idle: list[Session] = []

    def run(self, input: Tensor, states: Tensors, layout: Layout) -> list[Tensor]:
        try:
            session = self._idle.pop()
        except IndexError:
            session = Session(self._plan)
        results = self._stack.run(session, input, states, layout, record=False)
        self._idle.append(session)
        return results
