"""Fresh exports by PyTorch's older exporter. scripts/test-exports has more, and the others."""

import pytest
from torch_networks import check_export


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(42))
def test_a_random_export(seed, tmp_path):
    check_export(seed, tmp_path / "model.onnx", [9, 11, 13, 17, 20], dynamo=False)
