"""Every file goes through the rnn program and through Python, which unpack it in their own ways."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import rnn_c

CHECKOUT = Path(__file__).parents[2]
PROGRAM = CHECKOUT / "build/release/rnn"


def rnn(*arguments, **options):
    done = subprocess.run([PROGRAM, *map(str, arguments)], capture_output=True, **options)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def rnn_refusal(*arguments, **options):
    done = subprocess.run([PROGRAM, *map(str, arguments)], capture_output=True, **options)
    assert done.returncode == 1, done
    return done.stderr.decode()


def selecting(selection):
    return ["--select", selection] if selection else []


def load(path, selection=None):
    """Holds both hosts to the same model, and returns it as the library loads the converted file."""
    converted, saved = Path("converted.safetensors"), Path("saved.safetensors")
    rnn("convert", path, converted, "--overwrite", *selecting(selection))
    for model in (
        rnn_c.Model.load(path, selection),
        rnn_c.Model.from_bytes(Path(path).read_bytes(), selection),
    ):
        model.save(saved)
        assert saved.read_bytes() == converted.read_bytes()
    return rnn_c.Model.load(converted)


def assert_refused(path, pattern, selection=None):
    """Returns the program's message."""
    with pytest.raises(rnn_c.Error, match=pattern) as python:
        rnn_c.Model.load(path, selection)
    assert not isinstance(python.value, rnn_c.InternalError)
    message = rnn_refusal("info", path, *selecting(selection), timeout=20)
    assert re.search(pattern, message), message
    return message


def session_of(model):
    return rnn_c.Session(rnn_c.Plan(model))


def assert_close(got, wanted, tolerance=2e-5):
    wanted = np.asarray(wanted)
    assert got.shape == wanted.shape
    largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
    np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance * largest)
