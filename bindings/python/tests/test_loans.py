import gc
import weakref
from concurrent.futures import Executor, ThreadPoolExecutor
from threading import Thread

import numpy as np
import pytest
import rnn_c
from support import create_model, uniform

PLAN = rnn_c.Plan(create_model("mgu", inputs=1, hidden=128), threads=4)  # large enough for threads
X = uniform(32, 32, 1)
RIGHT = rnn_c.Session(PLAN).execute(X)


class Pool(Executor):
    def __init__(self, start):
        self.start, self.tasks = start, []

    def submit(self, task):
        self.tasks.append(task)
        self.start(task)


def refuse(task):
    raise ValueError


def start_and_raise(task):
    Thread(target=task).start()
    raise ValueError


@pytest.mark.parametrize(
    "start",
    [ThreadPoolExecutor(1).submit, lambda task: task(), lambda task: None, refuse, start_and_raise],
)
def test_any_pool_gives_the_same_numbers(start):
    with rnn_c.Session(PLAN) as session:
        session.set_thread_pool(pool := Pool(start), 2)
        with pytest.raises(rnn_c.InvalidArgumentError, match="threads"):
            session.set_thread_pool(Pool(start), 0)
        assert np.array_equal(session.execute(X), RIGHT)
        count = len(pool.tasks)
        session.set_thread_pool(None, 0)
        assert np.array_equal(session.execute(X), RIGHT) and len(pool.tasks) == count > 0
    assert all(task() is None for task in pool.tasks)  # their call and their session are gone


def test_an_interrupt_in_a_pool_is_raised_after_the_call():
    def interrupt(task):
        raise KeyboardInterrupt

    session, out = rnn_c.Session(PLAN), np.empty_like(RIGHT)
    session.set_thread_pool(Pool(interrupt), 2)
    with pytest.raises(KeyboardInterrupt):
        session.execute(X, out=out)
    assert np.array_equal(out, RIGHT)


def test_a_session_works_in_the_callers_scratch():
    session, memory = rnn_c.Session(PLAN), bytearray(PLAN.get_scratch_bytes(32, 32))
    with memoryview(memory) as view:
        session.set_scratch(view)
    assert np.array_equal(session.execute(X), RIGHT) and any(memory)
    with pytest.raises(BufferError):
        memory.clear()

    session.set_scratch(bytearray(64))
    memory.clear()
    with pytest.raises(rnn_c.InvalidStateError, match="bytes of scratch"):
        session.execute(X)
    session.set_scratch(None)
    assert np.array_equal(session.execute(X), RIGHT)


def test_what_cannot_be_lent_is_refused():
    session = rnn_c.Session(PLAN)
    with pytest.raises(TypeError, match="pool is a int"):
        session.set_thread_pool(2, 2)
    with pytest.raises(BufferError, match="not writable"):
        session.set_scratch(bytes(64))
    with pytest.raises(BufferError, match="not C-contiguous"):
        session.set_scratch(np.zeros(64, np.uint8)[::2])
    with pytest.raises(TypeError, match="expected bytes"):
        session.set_scratch(np.zeros(64, object))


def test_loans_outlive_a_close_during_a_call_but_not_the_call():
    def close(task):
        session.close()
        gc.collect()
        seen.append(all(loan() is not None for loan in loans))

    session, seen = rnn_c.Session(PLAN), []
    session.set_thread_pool(pool := Pool(close), 2)
    session.set_scratch(memory := np.zeros(PLAN.get_scratch_bytes(32, 32), np.uint8))
    loans = weakref.ref(pool), weakref.ref(memory)
    del pool, memory
    assert np.array_equal(session.execute(X), RIGHT) and seen and all(seen)
    assert all(loan() is None for loan in loans)
