"""CTC and CRF. They take any model's output, need no session, and release the GIL."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, Literal, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike

from . import _glue as glue
from ._arrays import (
    FLOAT32,
    INT32,
    Floats,
    Integers,
    as_floats,
    as_integers,
    as_output,
    wrong_shape,
)
from ._errors import InvalidArgumentError
from ._hypothesis import Hypothesis, hypotheses_of, without_padding
from ._session_training import Loss


class CrfLoss(NamedTuple):
    value: float
    gradient: Floats  # of the scores, for Session.backward
    transition_gradient: Floats


class ScoreBatch:
    """The arguments that all four calls share."""

    def __init__(
        self, scores: ArrayLike, lengths: ArrayLike | None, batch_first: bool, probabilities: bool
    ) -> None:
        self.values = as_floats("scores", scores)
        if self.values.ndim != 3:
            axes = "batch, steps" if batch_first else "steps, batch"
            raise wrong_shape("scores", self.values.shape, f"({axes}, classes)")
        self.steps, self.batch, self.classes = self.values.shape
        self._flags = glue.RNN_PROBABILITIES if probabilities else 0
        if batch_first:
            self._flags |= glue.RNN_BATCH_FIRST
            self.steps, self.batch = self.batch, self.steps
        self._lengths = None if lengths is None else as_integers("lengths", lengths, (self.batch,))

    def call(self, function: Any, *arguments: object) -> Any:
        sizes = self.steps, self.batch, self.classes
        return function(*sizes, self.values, self._lengths, *arguments, self._flags)

    def as_transitions(self, transitions: ArrayLike) -> Floats:
        return as_floats("transitions", transitions, (self.classes + 2, self.classes))


def ctc_loss(
    scores: ArrayLike,
    labels: ArrayLike | Sequence[ArrayLike],
    lengths: ArrayLike | None = None,
    blank: int = 0,
    batch_first: bool = False,
    probabilities: bool = False,
    *,
    out: Floats | None = None,
) -> Loss:
    """PyTorch's mean CTC loss, with the gradient of the scores.

    scores: [steps, batch, classes], or with `batch_first` [batch, steps, classes].
    labels: a list with each row's, or an array [batch, most labels] filled up with -1.
    lengths: [batch], each row's number of steps.
    probabilities: the scores are those, as from a softmax.
    out: for the gradient. It may be the scores.

    A row whose labels do not fit into its steps makes the loss infinite, and has a gradient of 0.
    """
    given = ScoreBatch(scores, lengths, batch_first, probabilities)
    rows = padded(labels) if isinstance(labels, Sequence) else as_integers("labels", labels)
    if rows.ndim != 2 or len(rows) != given.batch:
        raise wrong_shape("labels", rows.shape, f"({given.batch}, most labels)")
    out = as_output(out, given.values.shape)
    return Loss(given.call(glue.rnn_ctc_loss, blank, rows, out), out)


@overload
def ctc_decode(
    scores: ArrayLike,
    lengths: ArrayLike | None = None,
    blank: int = 0,
    beam_width: int = 0,
    batch_first: bool = False,
    probabilities: bool = False,
    *,
    log_probabilities: Literal[False] = False,
) -> list[Integers]: ...
@overload
def ctc_decode(
    scores: ArrayLike,
    lengths: ArrayLike | None = None,
    blank: int = 0,
    beam_width: int = 0,
    batch_first: bool = False,
    probabilities: bool = False,
    *,
    log_probabilities: Literal[True],
) -> list[Hypothesis]: ...
def ctc_decode(
    scores: ArrayLike,
    lengths: ArrayLike | None = None,
    blank: int = 0,
    beam_width: int = 0,
    batch_first: bool = False,
    probabilities: bool = False,
    *,
    log_probabilities: bool = False,
) -> list[Integers] | list[Hypothesis]:
    """Each row's labels: those of its likeliest path, or the best of a prefix beam search.

    beam_width: 0 takes the likeliest path.
    log_probabilities: give each row as a Hypothesis, which costs a further pass.

    The other arguments are those of `ctc_loss`.
    """
    given = ScoreBatch(scores, lengths, batch_first, probabilities)
    labels = np.empty((given.batch, given.steps), INT32)
    chances = np.empty(given.batch if log_probabilities else 0, FLOAT32)
    given.call(glue.rnn_ctc_decode, blank, beam_width, labels, chances)
    return hypotheses_of(labels, chances) if log_probabilities else without_padding(labels)


def crf_loss(
    scores: ArrayLike,
    transitions: ArrayLike,
    tags: ArrayLike,
    lengths: ArrayLike | None = None,
    batch_first: bool = False,
    probabilities: bool = False,
    *,
    out: Floats | None = None,
) -> CrfLoss:
    """The mean over the rows of minus a linear-chain CRF's log-likelihood, with its gradients.

    transitions: [classes + 2, classes]: the scores from each tag to the next, then those for
    starting, then those for ending. Minus infinity forbids one.
    tags: one for each step, in the scores' layout.

    The other arguments are those of `ctc_loss`. A row whose tags are forbidden makes the loss
    infinite, and adds nothing to the gradients.
    """
    given = ScoreBatch(scores, lengths, batch_first, probabilities)
    transitions = given.as_transitions(transitions)
    tags = as_integers("tags", tags, given.values.shape[:2])
    gradients = as_output(out, given.values.shape), np.empty_like(transitions)
    return CrfLoss(given.call(glue.rnn_crf_loss, transitions, tags, *gradients), *gradients)


@overload
def crf_decode(
    scores: ArrayLike,
    transitions: ArrayLike,
    lengths: ArrayLike | None = None,
    batch_first: bool = False,
    probabilities: bool = False,
    *,
    log_probabilities: Literal[False] = False,
) -> list[Integers]: ...
@overload
def crf_decode(
    scores: ArrayLike,
    transitions: ArrayLike,
    lengths: ArrayLike | None = None,
    batch_first: bool = False,
    probabilities: bool = False,
    *,
    log_probabilities: Literal[True],
) -> list[Hypothesis]: ...
def crf_decode(
    scores: ArrayLike,
    transitions: ArrayLike,
    lengths: ArrayLike | None = None,
    batch_first: bool = False,
    probabilities: bool = False,
    *,
    log_probabilities: bool = False,
) -> list[Integers] | list[Hypothesis]:
    """Each row's likeliest tags, up to its length. It has none if every sequence is forbidden.

    log_probabilities: give each row as a Hypothesis, which costs a further pass.

    The other arguments are those of `crf_loss`.
    """
    given = ScoreBatch(scores, lengths, batch_first, probabilities)
    tags = np.empty(given.values.shape[:2], INT32)
    chances = np.empty(given.batch if log_probabilities else 0, FLOAT32)
    given.call(glue.rnn_crf_decode, given.as_transitions(transitions), tags, chances)
    rows = tags if batch_first else np.ascontiguousarray(tags.T)
    return hypotheses_of(rows, chances) if log_probabilities else without_padding(rows)


def padded(rows: Sequence[Any]) -> Integers:
    try:
        counts = np.array([len(row) for row in rows], np.intp)
    except TypeError:
        raise InvalidArgumentError("labels is flat; expected a list for each row") from None
    labels = np.full((len(rows), counts.max(initial=0)), -1, INT32)
    flat = as_integers("labels", list(chain.from_iterable(rows)), (int(counts.sum()),))
    labels[np.arange(labels.shape[1]) < counts[:, None]] = flat
    return labels
