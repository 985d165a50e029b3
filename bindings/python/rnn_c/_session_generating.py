"""The part of Session that runs a token model on its own output."""

import math

import numpy as np
from numpy.typing import ArrayLike

from . import _glue as glue
from ._arrays import FLOAT32, INT32, Integers, as_integers, as_output, wrong_shape
from ._errors import InvalidArgumentError
from ._hypothesis import Hypothesis, hypotheses_of
from ._session_ports import Inputs, SessionPorts


class SessionGenerating(SessionPorts):
    def set_sampling(
        self, temperature: float = 1, top_k: int = 0, top_p: float = 1, seed: int = 0
    ) -> None:
        """How `generate` draws from now on.

        temperature: 0 takes the likeliest token.
        top_k: keep only this many of the likeliest tokens; 0 keeps all.
        top_p: of those, keep the fewest that reach this share.
        seed: the draws follow from it, and from their number since it was given.
        """
        glue.rnn_session_set_sampling(self._handle, temperature, top_k, top_p, seed)

    def generate(
        self,
        prompt: ArrayLike,
        max_tokens: int,
        stop_token: int | None = None,
        *,
        continued: bool = False,
        inputs: Inputs | None = None,
        out: Integers | None = None,
    ) -> Integers:
        """Runs the prompt, of at least one token, and returns the tokens drawn, without the GIL.

        They end with `stop_token`, if that came. The last has not been run, so it is the prompt
        with which a `continued` call goes on.

        continued: start from the session's states, of one row.
        inputs: those of a graph's ports that neither take the tokens nor are carried.
        out: int32 [max_tokens], which is filled up with -1. The result is a view of its start.
        """
        start = prompt_and_stop(prompt, stop_token)
        out = as_output(out, (at_least(0, "max_tokens", max_tokens),), INT32)
        flags = glue.RNN_CONTINUE if continued else 0
        with self._bindings.beside_tokens(self._handle, inputs):
            count = glue.rnn_generate(self._handle, *start, out, flags)
        return out[:count]

    def beam_search(
        self,
        prompt: ArrayLike,
        max_tokens: int,
        stop_token: int | None = None,
        *,
        beam_width: int = 4,
        results: int = 1,
        length_penalty: float = 0,
        continued: bool = False,
        inputs: Inputs | None = None,
    ) -> list[Hypothesis]:
        """The likeliest sequences after the prompt, the best first. The session is then reset.

        results: at most `beam_width`. There are fewer if no more are possible.
        length_penalty: the ranking divides a log-probability by the length to this power.

        The other arguments are those of `generate`.
        """
        start = prompt_and_stop(prompt, stop_token)
        shape = at_least(1, "results", results), at_least(0, "max_tokens", max_tokens)
        found = np.empty(shape, INT32), np.empty(results, FLOAT32)
        flags = glue.RNN_CONTINUE if continued else 0
        with self._bindings.beside_tokens(self._handle, inputs):
            glue.rnn_beam_search(self._handle, *start, beam_width, length_penalty, *found, flags)
        return [each for each in hypotheses_of(*found) if each.log_probability != -math.inf]


def prompt_and_stop(prompt: ArrayLike, stop_token: int | None) -> tuple[Integers, int]:
    tokens = as_integers("prompt", prompt)
    if tokens.ndim != 1:
        raise wrong_shape("prompt", tokens.shape, "(tokens,)")
    return tokens, -1 if stop_token is None else stop_token


def at_least(least: int, name: str, count: int) -> int:
    if count < least:
        raise InvalidArgumentError(f"{name} is {count}; expected {least} or more")
    return count
