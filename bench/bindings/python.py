"""Prints the nanoseconds of the smallest streaming call: the best of many medians."""

import statistics
import time

import numpy as np
import rnn_c

ROUNDS, GROUPS, CALLS = 20, 21, 1000


def main() -> None:
    model = rnn_c.Model(1)
    model.add_recurrent("lstm", 1)
    model.initialize_weights(1)
    plan = rnn_c.Plan(model, threads=1)
    session = rnn_c.Session(plan)
    frame, output = np.full((1, 1, 1), 0.25, np.float32), np.empty((1, 1, 1), np.float32)

    def time_group() -> float:
        start = time.perf_counter_ns()
        for _ in range(CALLS):
            session.execute(frame, out=output, continued=True)
        return (time.perf_counter_ns() - start) / CALLS

    best = min(statistics.median(time_group() for _ in range(GROUPS)) for _ in range(ROUNDS))
    whole = rnn_c.Session(plan).execute(np.repeat(frame, ROUNDS * GROUPS * CALLS, axis=0))
    if not np.array_equal(output[0], whole[-1]):
        raise SystemExit("the stream's last output is not the whole sequence's")
    print(round(best))


if __name__ == "__main__":
    main()
