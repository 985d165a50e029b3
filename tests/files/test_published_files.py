"""Files as their tools saved them. RNN_TEST_FILES names a folder with one folder for each."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from both_hosts import assert_close, load, rnn, selecting

FOLDER = os.environ.get("RNN_TEST_FILES")
FILES = sorted(Path(FOLDER).resolve().glob("*/about.json")) if FOLDER else []


@pytest.mark.parametrize("about", FILES, ids=lambda about: about.parent.name)
def test_a_file_and_its_conversion_give_the_published_output(about):
    facts, folder = json.loads(about.read_text()), about.parent
    load(folder / facts["file"], facts.get("select"))
    for model in [folder / facts["file"], *selecting(facts.get("select"))], ["saved.safetensors"]:
        rnn("run", *model, folder / "x.npy", "-o", "y.npy")
        assert_close(np.load("y.npy"), np.load(folder / "y.npy"), 1e-4)
