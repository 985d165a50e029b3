"""Seeded random causal graphs, cut at random, bit for bit against our own whole run."""

import os

import numpy as np
import onnxruntime
import pytest
from causal_graphs import CausalGraph
from library import RNN, assert_close, call
from ports import Ported, Refused, instruction_sets, query

SEEDS = range(int(os.environ.get("RNN_TEST_GRAPHS", "150")))
CONTINUE, LENGTHS, FLUSH = RNN["CONTINUE"], RNN["USE_LENGTHS"], RNN["FLUSH"]
AXES = {"steps": {"x": 2}, "rows": {"x": 0}}


def options_for(graph):
    return {"max_isa": graph.pick(instruction_sets()), "threads": graph.between(1, 2)}


def signal(graph, rows, steps):
    return graph.random.uniform(-1, 1, (rows, graph.input.channels, steps)).astype(np.float32)


def in_chunks(graph, stream, x, period, flags=CONTINUE):
    done, chunks = 0, []
    while done < x.shape[2]:
        steps = period * graph.pick([0, 1, 1, 2, 3, 7, 20])
        chunks.append(stream.run({"x": x[..., done : done + steps]}, flags))
        done += steps
    return chunks


def check_stream(graph, **options):
    data = graph.model()
    x = signal(graph, graph.between(1, 3), graph.period * 60)
    whole = Ported(data, **{**options, "max_delay": 0}).run({"x": x})
    if "precision" not in options:
        # Its optimizer would turn zeros before a MaxPool into that node's own padding.
        plain = onnxruntime.SessionOptions()
        plain.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        theirs = onnxruntime.InferenceSession(data, plain).run(None, {"x": x})
        for name, wanted in zip(graph.outputs, theirs, strict=True):
            assert_close(whole[name], wanted, 1e-3)
    stream = Ported(data, **(AXES if graph.between(0, 1) else {"steps": {"x": -1}}), **options)
    period = query("plan_query", stream.plan, "PLAN_STEP_MULTIPLE")
    delay = query("plan_query", stream.plan, "PLAN_DELAY")
    assert graph.period % period == 0
    for _ in range(2):
        chunks = in_chunks(graph, stream, x, period)
        junk = np.full_like(signal(graph, len(x), period * (delay // period + 4)), np.nan)
        chunks += in_chunks(graph, stream, junk, period, CONTINUE | FLUSH)
        for name, wanted in whole.items():
            rate, extra = (
                query("session_query_output", stream.session, name.encode(), f"OUTPUT_{key}")
                for key in ("STEPS", "EXTRA_STEPS")
            )
            assert wanted.shape[2] == x.shape[2] // period * rate + extra
            got = np.concatenate([chunk[name] for chunk in chunks], axis=2)
            late = delay * rate // period
            assert not got[..., :late].any()
            np.testing.assert_array_equal(got[..., late : late + wanted.shape[2]], wanted)
        call("session_reset", stream.session, 0)
    return delay


@pytest.mark.parametrize("seed", SEEDS)
def test_chunks_give_the_whole_run(seed):
    graph = CausalGraph(seed)
    assert check_stream(graph, **options_for(graph)) == 0


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_chunks_give_the_whole_run_in_narrow_types(seed):
    graph = CausalGraph(seed)
    precision = RNN[graph.pick(["BF16", "F16", "INT8", "INT16"])]
    check_stream(graph, precision=precision, force_precision=1, **options_for(graph))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_delay_is_needed_and_enough(seed):
    graph = CausalGraph(seed, "look_")
    delay = check_stream(graph, max_delay=10_000, **options_for(graph))
    if delay:
        with pytest.raises(Refused, match=f'node "n.*looks ahead.*at least {delay}$'):
            Ported(graph.model(), **AXES, max_delay=delay - 1)


@pytest.mark.parametrize("seed", SEEDS)
def test_what_is_not_causal_is_refused(seed):
    graph = CausalGraph(seed, "break_")
    with pytest.raises(Refused) as refusal:
        Ported(graph.model(), steps={"x": 2}, max_delay=2**40)
    assert refusal.value.status == RNN["UNSUPPORTED"], refusal.value
    assert any(f'"{name}"' in str(refusal.value) for name in graph.culprits), refusal.value


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_rows_join_rest_move_and_leave(seed):
    graph = CausalGraph(seed, "look_" if seed % 4 else None)
    data, options = graph.model(), {**AXES, "max_delay": 10_000}
    sessions = [Ported(data, **options) for _ in range(2)]
    period = query("plan_query", sessions[0].plan, "PLAN_STEP_MULTIPLE")
    rows = [3, 2]
    for stream, count in zip(sessions, rows, strict=True):
        call("session_reset", stream.session, count)
    # For each row of each session, what its stream has taken and given.
    pasts = {(at, row): [] for at in range(2) for row in range(rows[at])}
    name = graph.outputs[0]

    def check(past):
        if past:
            x, y = (np.concatenate(each, axis=1)[None] for each in zip(*past, strict=True))
            np.testing.assert_array_equal(y, Ported(data, **options).run({"x": x})[name])

    for _ in range(24):
        (at, row), (other, target) = graph.pick(list(pasts)), graph.pick(list(pasts))
        stream, action = sessions[at], graph.between(0, 7)
        if action == 0:
            check(pasts[at, row])
            call("session_reset_row", stream.session, row)
            pasts[at, row] = []
        elif action == 1:
            sessions[other].restore(stream.save(row), target)
            pasts[other, target] = list(pasts[at, row])
        elif action == 2:
            sessions[at] = Ported(data, **options)
            sessions[at].restore(stream.save())
        else:
            periods = graph.between(1, 9)
            x = signal(graph, rows[at], period * periods)
            lengths = period * graph.random.integers(0, periods + 1, rows[at], np.int32)
            for each, length in enumerate(lengths):
                x[each, :, length:] = np.nan
            call("session_set_lengths", stream.session, lengths)
            y = stream.run({"x": x}, CONTINUE | LENGTHS)[name]
            for each, length in enumerate(lengths):
                end = length * y.shape[2] // x.shape[2]
                assert not y[each, :, end:].any()
                pasts[at, each].append((x[each, :, :length], y[each, :, :end]))
    for past in pasts.values():
        check(past)
