import re
import subprocess
from pathlib import Path

import numpy as np
import torch

ROOT = Path(__file__).resolve().parents[2]


def test_the_manuals_cell_learns_and_its_c_program_agrees_with_pytorch():
    page = (ROOT / "docs/your-own-cell.md").read_text()
    names = {}
    torch.manual_seed(0)
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, names)
    assert names["loss"] < 0.01

    steps = torch.rand(12, 1, 2) - 0.5
    state, wanted = torch.zeros(1, 32), []
    for step in steps:
        state = names["cell"](step, state)
        wanted.append(state[0, 0].item())
    text = " ".join(map(str, steps.flatten().tolist()))
    printed = subprocess.check_output(ROOT / "build/release/tests/own_cell", input=text, text=True)
    np.testing.assert_allclose([float(line) for line in printed.split()], wanted, atol=2e-5)
