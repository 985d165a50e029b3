"""Fresh exports by PyTorch's older exporter. scripts/test-exports has more, and the others."""

import pytest
import torch
from onnx_files import assert_ports_match, assert_same_numbers, load, run, uniform, why_no_chain
from torch import nn
from torch_networks import check_export


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(42))
def test_a_random_export(seed, tmp_path):
    check_export(seed, tmp_path / "model.onnx", [9, 11, 13, 17, 20], dynamo=False)


class Written(nn.Module):
    """With a forward method as tutorials have it."""

    def __init__(self, method):
        super().__init__()
        self.method = method
        self.gru = nn.GRU(3, 6, 2, batch_first=True)
        self.lstm = nn.LSTM(3, 3, 2, batch_first=True, bidirectional=True)
        self.start = nn.Parameter(torch.randn(2, 1, 6))
        self.head = nn.Linear(6, 1)

    def forward(self, x):
        return self.method(self, x)


DYNAMIC = {0: "batch", 1: "steps"}


def export(network, path, sizes, axes):
    example = (torch.zeros(*sizes, 3),)
    torch.onnx.export(
        network, example, path, input_names=["x"], dynamic_axes={"x": axes}, dynamo=False
    )
    return path


def assert_runs_at_another_size(network, path):
    x = torch.randn(4, 7, 3)
    assert_same_numbers(run(load(path), x.numpy()), network(x).detach().numpy())


METHODS = {
    "zeros": lambda m, x: m.head(m.gru(x, torch.zeros(2, x.size(0), 6))[0][:, -1, :]).squeeze(-1),
    "expand": lambda m, x: m.gru(x, m.start.expand(-1, x.size(0), -1).contiguous())[0],
    "repeat": lambda m, x: m.gru(x, m.start.repeat(1, x.size(0), 1))[0][:, -1:],
    "view": lambda m, x: m.head(m.gru(x)[0].reshape(-1, 6)).view(x.size(0), -1, 1),
    "flat": lambda m, x: m.head(m.gru(x)[0].reshape(-1, 6)).view(x.size(0), -1)[:, -1],
    "layers": lambda m, x: m.head(m.lstm(x)[1][0].view(2, 2, -1, 3)[-1].transpose(0, 1).flatten(1)),
    "sum": lambda m, x: m.lstm(x)[0].view(x.size(0), x.size(1), 2, 3).sum(2),
    "squeeze": lambda m, x: m.head(m.gru(x)[1][-1:].squeeze(0)),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", METHODS)
def test_a_usual_forward_method(name, tmp_path):
    torch.manual_seed(0)
    network, path = Written(METHODS[name]).eval(), tmp_path / "model.onnx"
    for sizes, axes in [((1, 5), {}), ((2, 5), {}), ((1, 1), {}), ((2, 1), {}), ((1, 5), DYNAMIC)]:
        if name != "flat" or sizes[1] != 1:  # of one step and one output, neither axis can be told
            assert_runs_at_another_size(network, export(network, path, sizes, axes))


# Each does nothing, or picks the last step, only at the size of its example.
COINCIDENCES = {
    "first seven steps": (lambda m, x: m.gru(x[:, :7])[0], (2, 5)),
    "first five steps": (lambda m, x: m.gru(x)[0][:, :5], (2, 5)),
    "fifth step": (lambda m, x: m.gru(x)[0][:, 4], (2, 5)),
    "fifth step as a slice": (lambda m, x: m.gru(x)[0][:, 4:], (2, 5)),
    "last step up to the fifth": (lambda m, x: m.gru(x)[0][:, -1:5], (2, 5)),
    "first three rows": (lambda m, x: m.gru(x[:3])[0], (2, 5)),
    "pieces of five steps": (lambda m, x: m.gru(x.view(-1, 5, 3))[0], (2, 5)),
    "seven of one step": (lambda m, x: m.gru(x[:, :7])[0], (2, 1)),
    "last of one step": (lambda m, x: m.gru(x[:, -1:])[0], (2, 1)),
    "first of one step": (lambda m, x: m.gru(x)[0][:, 0], (2, 1)),
    "one step flipped": (lambda m, x: m.gru(x.flip(1))[0], (1, 1)),
    "mean of one step": (lambda m, x: m.head(m.gru(x)[0]).mean(1), (2, 1)),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", COINCIDENCES)
def test_what_holds_only_at_the_examples_size_is_no_chain(name, tmp_path):
    method, sizes = COINCIDENCES[name]
    path = export(Written(method).eval(), tmp_path / "model.onnx", sizes, {})
    assert why_no_chain(path)
    assert_ports_match(path, {"x": uniform(*sizes, 3)})


@pytest.mark.filterwarnings("ignore")
def test_the_last_step_by_its_number_loads_where_the_file_computes_it(tmp_path):
    network = Written(lambda m, x: m.gru(x)[0][:, x.size(1) - 1]).eval()
    assert_runs_at_another_size(network, export(network, tmp_path / "model.onnx", (1, 5), DYNAMIC))


@pytest.mark.filterwarnings("ignore")
def test_a_file_for_one_row_gives_that_result_for_each_row(tmp_path):
    network = Written(lambda m, x: m.head(m.gru(x)[0][0, -1])).eval()
    model = load(export(network, tmp_path / "model.onnx", (1, 5), {}))
    x = torch.randn(4, 7, 3)
    wanted = torch.stack([network(row[None]) for row in x])
    assert_same_numbers(run(model, x.numpy()), wanted.detach().numpy())
