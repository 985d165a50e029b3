"""The sequences that the searches give."""

from typing import NamedTuple

from ._arrays import Floats, Integers


class Hypothesis(NamedTuple):
    tokens: Integers  # or labels, or tags
    log_probability: float


def without_padding(rows: Integers) -> list[Integers]:
    lengths = (rows >= 0).sum(axis=1).tolist()
    return [row[:length] for row, length in zip(rows, lengths, strict=True)]


def hypotheses_of(rows: Integers, log_probabilities: Floats) -> list[Hypothesis]:
    return list(map(Hypothesis, without_padding(rows), log_probabilities.tolist()))
