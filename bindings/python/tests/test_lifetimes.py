import gc
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import rnn_c
from support import create_model, create_session, uniform


@pytest.mark.parametrize("use", [lambda x: x.execute(uniform(1, 1, 3)), lambda x: x.batch])
def test_use_after_close_is_refused(use):
    with create_session() as session:
        pass
    session.close()
    with pytest.raises(rnn_c.InvalidStateError, match="the Session is closed"):
        use(session)


def test_a_closed_argument_is_not_taken_for_an_absent_one():
    session, gradient = create_session(training=True), rnn_c.Tensor((1, 1, 5))
    session.execute(uniform(1, 1, 3))
    with session.take_record() as record:
        session.execute(uniform(1, 1, 3))
    with pytest.raises(rnn_c.InvalidStateError, match="the Record is closed"):
        session.backward(gradient, record=record)


def test_children_outlive_their_parents():
    x = uniform(6, 4, 3)
    with rnn_c.Engine() as engine, create_model() as model, rnn_c.Plan(model, engine) as plan:
        session = rnn_c.Session(plan)
    del engine, model, plan
    gc.collect()
    assert np.array_equal(session.execute(x), create_session().execute(x))
    assert session.get_state(0).shape == (1, 4, 5)


def test_closing_frees_the_memory():
    def mapped_pages():
        return int(Path("/proc/self/statm").read_text().split()[0])

    tensor = rnn_c.Tensor([2**24])
    before = mapped_pages()
    tensor.close()
    assert mapped_pages() < before


def wait_until_busy(session, running):
    """Only a call that has released the GIL can be caught in the act."""
    while not running.done():
        time.sleep(0.001)
        try:
            session.reset()
        except rnn_c.BusyError:
            return True
    return False


def test_closing_and_collecting_during_a_call_on_another_thread():
    session, x = create_session(create_model(hidden=256), threads=1), uniform(20000, 1, 3)
    right = session.execute(x, last_step=True)

    def execute():
        while True:
            try:
                return session.execute(x, last_step=True)
            except rnn_c.BusyError:
                pass

    with ThreadPoolExecutor() as pool:
        running = pool.submit(execute)
        assert wait_until_busy(session, running)
        session.close()
        gc.collect()
        assert np.array_equal(running.result(), right)


def test_a_model_may_change_while_threads_plan_it():
    model, x = create_model(hidden=64), uniform(2, 1, 3)
    right, weights = create_session(model).execute(x), model.get_weights(0, "hidden_weights")
    with ThreadPoolExecutor(2) as pool:
        outputs = [pool.submit(lambda: create_session(model).execute(x)) for _ in range(10)]
        while not outputs[-1].done():
            model.set_weights(0, "hidden_weights", weights)
            time.sleep(0)
    assert all(np.array_equal(output.result(), right) for output in outputs)
