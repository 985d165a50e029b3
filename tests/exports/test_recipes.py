"""The manual's recipes, each as a program of its own."""

import os
import re
import subprocess
import sys

import pytest
from library import CHECKOUT

PAGE = (CHECKOUT / "docs/bring-your-model.md").read_text()
RECIPES = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


@pytest.mark.parametrize("recipe", RECIPES, ids=range(len(RECIPES)))
def test_a_recipe(recipe, tmp_path):
    assert "assert " in recipe
    environment = os.environ | {"PYTHONPATH": str(CHECKOUT / "build/python/site")}
    subprocess.run([sys.executable, "-B", "-c", recipe], cwd=tmp_path, env=environment, check=True)
