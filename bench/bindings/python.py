"""Prints samples of the smallest streaming call's nanoseconds, for as many seconds as given."""

import sys
import time

import numpy as np
import rnn_c

CALLS = 1000


def main() -> None:
    model = rnn_c.Model(1)
    model.add_recurrent("lstm", 1)
    model.initialize_weights(1)
    plan = rnn_c.Plan(model, threads=1)
    session = rnn_c.Session(plan)
    frame, output = np.full((1, 1, 1), 0.25, np.float32), np.empty((1, 1, 1), np.float32)

    groups, end = 0, time.perf_counter() + float(sys.argv[1])
    while time.perf_counter() < end:
        start = time.perf_counter_ns()
        for _ in range(CALLS):
            session.execute(frame, out=output, continued=True)
        print((time.perf_counter_ns() - start) / CALLS)
        groups += 1
    whole = rnn_c.Session(plan).execute(np.repeat(frame, groups * CALLS, axis=0))
    if not np.array_equal(output[0], whole[-1]):
        raise SystemExit("the stream's last output is not the whole sequence's")


if __name__ == "__main__":
    main()
