"""Fresh exports by both of PyTorch's exporters, against ONNX Runtime."""

import pytest
import torch
from onnx_files import assert_ports_match, load, uniform
from torch_networks import check_export


@pytest.mark.parametrize("seed", range(1000, 1280))
def test_the_older_exporter(seed, tmp_path):
    check_export(seed, tmp_path / "model.onnx", range(9, 21), dynamo=False)


@pytest.mark.parametrize("seed", range(18))
def test_the_newer_exporter(seed, tmp_path):
    check_export(seed, tmp_path / "model.onnx", range(18, 23), dynamo=True)


def test_the_newer_exporter_unrolls_a_plain_rnn(tmp_path):
    path = tmp_path / "model.onnx"
    torch.onnx.export(torch.nn.RNN(3, 4).eval(), (torch.rand(5, 2, 3),), path, dynamo=True)
    with pytest.raises(AssertionError, match="no RNN.*dynamo=False"):
        load(path, "#0")
    assert_ports_match(path, {"input": uniform(5, 2, 3)})
