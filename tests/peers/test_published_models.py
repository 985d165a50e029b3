"""Whole models that others published, from the folder named by RNN_TEST_ZOO. Each has a folder, with
about.json for its file and its states, and io.npz for its calls and ONNX Runtime's results."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from library import RNN, assert_close
from ports import Ported, instruction_sets

ZOO = os.environ.get("RNN_TEST_ZOO")


def arrays(io, kind):
    return {key.split(".", 1)[1]: io[key] for key in io if key.startswith(f"{kind}.")}


@pytest.mark.parametrize(
    "path", sorted(Path(ZOO).glob("*/about.json")) if ZOO else [], ids=lambda path: path.parent.name
)
def test_it_gives_onnx_runtimes_results(path):
    about, io = json.loads(path.read_text()), np.load(path.with_name("io.npz"))
    inputs, outputs = arrays(io, "in"), arrays(io, "out")
    for isa in instruction_sets():
        session = Ported(
            path.with_name(about["file"]).read_bytes(), about.get("carry"), max_isa=isa
        )
        for call in range(len(next(iter(inputs.values())))):
            given = {name: array[call] for name, array in inputs.items()}
            got = session.run(arrays(io, "const") | given, RNN["CONTINUE"])
            for name, wanted in outputs.items():
                assert_close(got[name], wanted[call], about.get("tolerance", 1e-4))
