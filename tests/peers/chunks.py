"""Compares a stream with the whole run of its file."""

import numpy as np
from library import RNN
from ports import Ported, query

CONTINUE, FLUSH = RNN["CONTINUE"], RNN["FLUSH"]


def check(data, inputs, steps, rows=None, carry=None, delay=0):
    """The chunks must give the whole run's bits. Returns the stream."""
    whole = Ported(data, carry).run(inputs)
    stream = Ported(data, carry, steps, rows, max_delay=delay)
    length = next(inputs[name].shape[axis] for name, axis in steps.items())

    def chunk(first, last, flags=CONTINUE):
        cut = {name: inputs[name].take(range(first, last), axis) for name, axis in steps.items()}
        return stream.run(inputs | cut, flags)

    chunks = [chunk(0, 0)]
    period = query("session_query", stream.session, "SESSION_STEP_MULTIPLE")
    assert query("session_query", stream.session, "SESSION_DELAY") == delay
    ends = [0, period, 4 * period, 6 * period, length]
    chunks += [chunk(first, last) for first, last in zip(ends, ends[1:], strict=False)]
    last = chunks[-1]
    chunks.append(chunk(0, length, CONTINUE | FLUSH))
    for name, wanted in whole.items():
        axis, rate = (
            query("session_query_output", stream.session, name.encode(), f"OUTPUT_{key}")
            for key in ("STEP_AXIS", "STEPS")
        )
        got = last[name]
        if axis != -1:
            late = delay * rate // period
            got = np.concatenate([each[name] for each in chunks], axis)
            got = got.take(range(late, late + wanted.shape[axis]), axis)
        np.testing.assert_array_equal(got, wanted)
    return stream
