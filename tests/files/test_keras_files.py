"""Keras's files against Keras's own outputs, as write_keras_files.py has saved them.

A few of each version are in keras/. RNN_TEST_KERAS may name a folder of more.
"""

import os
from pathlib import Path

import numpy as np
import pytest
from both_hosts import assert_close, load, session_of

FOLDER = Path(os.environ.get("RNN_TEST_KERAS", Path(__file__).parent / "keras")).resolve()
FILES = sorted(FOLDER.glob("*/*/model.*"))


def arrays_of(stored, call, side):
    count = sum(name.startswith(f"{call}.{side}.") for name in stored)
    return [stored[f"{call}.{side}.{at}"] for at in range(count)]


def test_there_are_files():
    assert FILES


@pytest.mark.parametrize("path", FILES, ids=lambda path: str(path.relative_to(FOLDER)))
def test_a_file_gives_what_keras_gave(path):
    model, stored = load(path), np.load(path.with_name("io.npz"))
    names = [port.name for port in model.inputs if not port.carried_with]
    session = session_of(model)
    for call in range(2 if "1.in.0" in stored else 1):
        inputs = dict(zip(names, arrays_of(stored, call, "in"), strict=True))
        results = session.run(inputs, continued=call != 0)
        outputs = [results[port.name] for port in model.outputs if not port.carried_with]
        for got, wanted in zip(outputs, arrays_of(stored, call, "out"), strict=True):
            assert_close(got, wanted)
    assert model.layers or not path.parent.name.startswith("chain")
    if model.layers and len(names) == len(outputs) == 1:
        x = stored["0.in.0"]
        x = x.astype(np.int32) if model.vocabulary_size else x
        assert_close(session_of(model).execute(x), stored["0.out.0"])
