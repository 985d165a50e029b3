"""Checks the published models of RNN_TEST_ZOO through an `rnn` program that may be another
system's. tests/peers/test_published_models.py describes the folder.

usage: check_zoo.py [EMULATOR AND ITS OPTIONS...] RNN
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np


def arrays(io, kind):
    return {key.split(".", 1)[1]: io[key] for key in io if key.startswith(f"{kind}.")}


def run(command, flags, inputs, outputs):
    with tempfile.TemporaryDirectory() as folder:
        for index, (name, values) in enumerate(inputs.items()):
            np.save(Path(folder, f"in{index}"), values)
            flags = [*flags, f"{name}=in{index}.npy"]
        for index, name in enumerate(outputs):
            flags = [*flags, "-o", f"{name}=out{index}.npy"]
        subprocess.run([*command, *flags], cwd=folder, check=True)
        return {name: np.load(Path(folder, f"out{at}.npy")) for at, name in enumerate(outputs)}


def check(program, path):
    about, io = json.loads(path.read_text()), np.load(path.with_name("io.npz"))
    command = [*program, "run", path.with_name(about["file"])]
    inputs, outputs, constants = (arrays(io, kind) for kind in ("in", "out", "const"))
    if carried := about.get("carry"):  # the program takes these calls as one stack of frames
        flags = [f"--carry={output}={state}" for state, output in carried.items()]
        flags += [
            f"--shape={name}={','.join(map(str, values.shape[1:]))}"
            for name, values in inputs.items()
        ]
        constants |= {state: np.zeros_like(io[f"final.{state}"]) for state in carried}
        calls = [(inputs, outputs)]
    else:
        flags = []
        calls = [
            [{name: values[call] for name, values in side.items()} for side in (inputs, outputs)]
            for call in range(len(next(iter(inputs.values()))))
        ]
    for given, wanted in calls:
        for name, got in run(command, flags, constants | given, wanted).items():
            bound = about.get("tolerance", 1e-4) * max(1, np.abs(wanted[name]).max())
            np.testing.assert_allclose(
                got, wanted[name], 0, bound, err_msg=f"{path.parent}: {name}"
            )


if zoo := os.environ.get("RNN_TEST_ZOO"):
    models = sorted(Path(zoo).resolve().glob("*/about.json"))
    assert models, f"{zoo} holds no model"
    for model in models:
        check(sys.argv[1:], model)
    print(f"{len(models)} published models are right: {' '.join(sys.argv[1:])}")
else:
    print("skipped the published models: RNN_TEST_ZOO is not set")
