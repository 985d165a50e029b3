"""The ONNX files that others made, from the folder named by RNN_TEST_MODELS."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from library import assert_close, assert_state, rnn, sessions
from onnx_files import assert_stack_matches, execute, load

MODELS = Path(os.environ.get("RNN_TEST_MODELS", ""))
pytestmark = pytest.mark.skipif(
    "RNN_TEST_MODELS" not in os.environ, reason="RNN_TEST_MODELS names no folder of models"
)


@pytest.mark.parametrize(
    "name",
    [
        "gru_dyn_legacy",
        "lstm_2l_bi_bf_dynamo_os057",
        "lstm_2l_bi_bf_legacy",
        "lstm_last_h64_dynamo_os057",
        "lstm_last_h64_legacy",
        "lstm_state_legacy",
    ],
)
def test_an_export_gives_pytorchs_outputs(name):
    arrays = np.load(MODELS / f"torch_exports/{name}.io.npz")
    inputs = [arrays[key] for key in sorted(arrays) if key.startswith("in")]
    outputs = [arrays[key] for key in sorted(arrays) if key.startswith("out")]
    feeds = dict(zip(["x", "h", "c"], inputs, strict=False))
    assert_stack_matches(load(MODELS / f"torch_exports/{name}.onnx"), feeds, outputs)


@pytest.mark.parametrize("selection", ["#0", "#1"])
def test_sileros_nodes_equal_its_lstm_cell(selection):
    path, prefix = MODELS / "silero_vad/silero_vad_16k_op15.onnx", "model.decoder.rnn."
    cell = torch.nn.LSTMCell(128, 128).requires_grad_(False)
    cell.load_state_dict(
        {
            each.name.removeprefix(prefix): torch.tensor(onnx.numpy_helper.to_array(each))
            for each in onnx.load(path).graph.initializer
            if each.name.startswith(prefix)
        }
    )
    torch.manual_seed(0)
    x, state, wanted = torch.rand(20, 3, 128), None, []
    for step in x:
        state = cell(step, state)
        wanted.append(state[0].numpy())
    model = load(path, selection)
    for session in sessions(model):
        assert_close(execute(model, session, x.numpy()), np.stack(wanted))
        assert_state(session, 0, "CELL", state[1][None].numpy())


def test_the_program_runs_dtln(tmp_path):
    rnn("run", MODELS / "dtln/model_1.onnx", MODELS / "dtln/input.npy", "-o", tmp_path / "y.npy")
    assert_close(np.load(tmp_path / "y.npy"), np.load(MODELS / "dtln/expected.npy"))
