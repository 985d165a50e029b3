import ast
import re
import subprocess
import sys
import tomllib

import pytest
import rnn_c
from rnn_c._enumeration import Constant
from support import ROOT

PACKAGE = ROOT / "bindings/python"
EXAMPLES = re.findall(r"```python\n(.*?)```", (PACKAGE / "README.md").read_text(), re.DOTALL)


def declared_names():
    text = "".join((ROOT / "include" / name).read_text() for name in ("rnn_c.h", "rnn_c_opencl.h"))
    generated = r"^/\* (?!Status|OptimizerOption)[A-Z]\w+: [^}]*"
    text = re.sub(generated, "", text, flags=re.MULTILINE)
    code = re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)
    return set(re.findall(r"\brnn_\w+(?=\()|\bRNN_\w+(?= =)|(?<=#define )RNN_\w+(?= \S)", code))


def test_the_public_layer_uses_every_function_and_constant_of_the_headers():
    used = {
        node.attr
        for path in (PACKAGE / "rnn_c").glob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "glue"
    }
    handles = re.findall(r"^%rnn_handle\((\w+)", (ROOT / "bindings/swig/rnn_c.i").read_text(), re.M)
    used_by_glue = {"RNN_OK", "rnn_last_error", *(f"rnn_{name}_destroy" for name in handles)}
    settled_by_keywords = {"RNN_AS_MODEL"}  # they default to the model's flags
    glues_own = {"address_of", "set_error_classes"}
    assert declared_names() == (used | used_by_glue | settled_by_keywords) - glues_own


@pytest.mark.parametrize("kind", Constant.__subclasses__())
def test_constants_have_the_librarys_names(kind):
    for member in kind:
        assert f"{member}" == member.name.lower()
        assert kind.of(str(member)) is member
    with pytest.raises(rnn_c.InvalidArgumentError, match=f"'nope' is no {kind.__name__}; expected"):
        kind.of("nope")


def test_the_wheel_gets_the_librarys_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    source = project["tool"]["scikit-build"]["metadata"]["version"]
    found = re.search(source["regex"], (ROOT / source["input"]).read_text())
    assert found["value"] == rnn_c.__version__


def test_pytorch_is_optional():
    code = "import sys, rnn_c; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-B", "-c", code], text=True) == "False\n"


def test_the_environments_openmp_is_preferred():
    code = "import rnn_c; print(open('/proc/self/maps').read())"
    maps = subprocess.check_output([sys.executable, "-B", "-c", code], text=True)
    assert "rnn_c/_glue" in maps and "rnn_c/libgomp" not in maps


@pytest.mark.parametrize("index", range(len(EXAMPLES)))
def test_readme_example(index, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert "assert " in EXAMPLES[index]
    exec(EXAMPLES[index], {})
