"""Takes the advice out of the refusals of ONNX files, follows it, and compares the result."""

import numpy as np
import onnx
import onnx.inliner
import pytest
import safetensors.torch
import torch
from library import assert_close
from onnx_files import assert_same_numbers, load, refusal, run, suggestion, uniform
from test_onnx_graphs import REFUSED, SIZE, lstm, start
from torch import nn

pytestmark = pytest.mark.filterwarnings("ignore")


class Wrapped(nn.Module):
    def __init__(self, recurrent, after=torch.atan):
        super().__init__()
        self.recurrent, self.after = recurrent, after

    def forward(self, x):
        return self.after(self.recurrent(x)[0])


def export(network, path, shape=(5, 2, 3), **options):
    example = (torch.zeros(shape),)
    torch.onnx.export(network.eval(), example, path, input_names=["x"], dynamo=False, **options)
    return path


def assert_gives(model, module, tolerance=2e-5):
    x = torch.randn(9, 4, 3)
    y = module(x)
    wanted = y[0] if isinstance(y, tuple) else y
    assert_close(run(model, x.numpy()), wanted.detach().numpy(), tolerance)


@pytest.mark.parametrize("kind", [nn.RNN, nn.GRU, nn.LSTM])
@pytest.mark.parametrize(("layers", "bidirectional"), [(1, False), (3, False), (2, True)])
def test_the_suggested_selection_is_the_whole_recurrent_module(
    kind, layers, bidirectional, tmp_path
):
    module = kind(3, 6, layers, bidirectional=bidirectional)
    path = export(Wrapped(module), tmp_path / "model.onnx")
    assert_gives(load(path, suggestion(refusal(path))), module)


def test_a_suggestion_does_not_chain_nodes_with_something_between(tmp_path):
    first = nn.GRU(3, 3)
    path = export(nn.Sequential(Wrapped(first), Wrapped(nn.GRU(3, 3))), tmp_path / "model.onnx")
    assert_gives(load(path, suggestion(refusal(path))), first)


@pytest.mark.parametrize("name", REFUSED)
def test_a_selection_is_suggested_just_where_one_loads(name):
    graph, x = start()
    file = graph.model(REFUSED[name][0](graph, x))
    if selection := suggestion(refusal(file)):
        load(file, selection)
    else:
        assert refusal(file, "#0")


def test_a_suggestion_passes_over_a_node_whose_weights_are_computed():
    graph, x = start()
    computed = graph.Atan(uniform(1, SIZE, SIZE))
    y = graph.Squeeze(graph.RNN(x, computed, computed, hidden_size=SIZE), [1])
    assert suggestion(refusal(graph.model(y))) is None
    assert suggestion(refusal(graph.model(lstm(graph, y)))) == "#1"


def test_a_cell_that_is_spelled_out_loads_from_its_state_dict(tmp_path):
    network = Wrapped(nn.LSTMCell(3, 6), nn.Identity())
    path = export(network, tmp_path / "model.onnx", (2, 3))
    message = refusal(path, "#0")
    assert "nn.LSTMCell" in message and "state dict" in message and not suggestion(message)
    safetensors.torch.save_file(network.state_dict(), tmp_path / "weights")
    x, state, wanted = torch.randn(4, 2, 3), None, []
    for step in x:
        state = network.recurrent(step, state)
        wanted.append(state[0].detach().numpy())
    assert_same_numbers(run(load(tmp_path / "weights", "recurrent"), x.numpy()), np.stack(wanted))


def test_a_file_with_functions_loads_once_they_are_inlined(tmp_path):
    network = Wrapped(nn.GRU(3, 6), nn.Linear(6, 2))
    path = export(network, tmp_path / "model.onnx", export_modules_as_functions={nn.GRU})
    assert "onnx.inliner.inline_local_functions" in refusal(path)
    assert_gives(load(onnx.inliner.inline_local_functions(onnx.load(path))), network)
