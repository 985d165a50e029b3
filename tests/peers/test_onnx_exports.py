"""Fresh exports by PyTorch's older exporter. scripts/test-exports has more, and the others."""

import pytest
import torch
from library import sessions
from onnx_files import assert_same_numbers, execute, load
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


METHODS = {
    "zeros": lambda m, x: m.head(m.gru(x, torch.zeros(2, x.size(0), 6))[0][:, -1, :]).squeeze(-1),
    "expand": lambda m, x: m.gru(x, m.start.expand(-1, x.size(0), -1).contiguous())[0],
    "repeat": lambda m, x: m.gru(x, m.start.repeat(1, x.size(0), 1))[0][:, -1:],
    "view": lambda m, x: m.head(m.gru(x)[0].reshape(-1, 6)).view(x.size(0), -1, 1),
    "flat": lambda m, x: m.head(m.gru(x)[0].reshape(-1, 6)).view(x.size(0), -1)[:, -1],
    "layers": lambda m, x: m.head(m.lstm(x)[1][0].view(2, 2, -1, 3)[-1].transpose(0, 1).flatten(1)),
    "sum": lambda m, x: m.lstm(x)[0].view(x.size(0), x.size(1), 2, 3).sum(2),
    "squeeze": lambda m, x: m.head(m.gru(x)[1][-1:].squeeze(0)),
    "index": lambda m, x: m.gru(x)[0][:, x.size(1) - 1],
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", METHODS)
def test_a_usual_forward_method(name, tmp_path):
    torch.manual_seed(0)
    network, path = Written(METHODS[name]).eval(), tmp_path / "model.onnx"
    for batch, axes in [(1, {}), (2, {}), (1, {0: "batch", 1: "steps"})]:
        example = (torch.zeros(batch, 5, 3),)
        torch.onnx.export(
            network, example, path, input_names=["x"], dynamic_axes={"x": axes}, dynamo=False
        )
        model, x = load(path), torch.randn(4, 7, 3)
        assert_same_numbers(
            execute(model, next(sessions(model)), x.numpy()), network(x).detach().numpy()
        )
