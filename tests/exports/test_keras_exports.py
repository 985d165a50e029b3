"""Fresh exports of Keras 2 and 3 through tf2onnx, against ONNX Runtime."""

import random

import keras
import numpy as np
import pytest
import tf_keras
from keras_networks import VOCABULARY, export, random_model
from onnx_files import assert_matches, assert_ports_match, in_onnx_runtime, uniform, why_no_chain
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, RuntimeException


def is_faithful(model, path, x):
    try:
        got = in_onnx_runtime(path, {"x": x})[0]
    except (Fail, RuntimeException):
        return False
    wanted = np.asarray(model(x))
    return got.shape == wanted.shape and np.allclose(got, wanted, atol=1e-3)


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("version", [tf_keras, keras], ids=["2", "3"])
def test_a_random_export(version, seed, tmp_path):
    version.utils.set_random_seed(seed)
    steps, batch = random.choice([None, 5]), random.choice([None, None, 1, 3])
    model = random_model(version, steps, batch)
    export(model, tmp_path / "model.onnx", random.choice([11, 13, 15, 18]))
    shape = (batch or 4, steps or 6, *model.input_shape[2:])
    x = np.random.randn(*shape) if len(shape) == 3 else np.random.randint(VOCABULARY, size=shape)
    x = x.astype(np.float32)
    if is_faithful(model, tmp_path / "model.onnx", x):
        assert_matches(tmp_path / "model.onnx", x)
    else:  # tf2onnx at times transposes only a part of a normalization
        assert why_no_chain(tmp_path / "model.onnx")


@pytest.mark.parametrize(
    "layer", [keras.layers.GRU, keras.layers.SimpleRNN, tf_keras.layers.SimpleRNN]
)
def test_a_layer_that_becomes_a_loop_runs_through_its_ports(layer, tmp_path):
    version = keras if issubclass(layer, keras.Layer) else tf_keras
    export(version.Sequential([version.Input((None, 3)), layer(4)]), tmp_path / "model.onnx", 15)
    assert "Loop" in why_no_chain(tmp_path / "model.onnx")
    assert_ports_match(tmp_path / "model.onnx", {"x": uniform(2, 5, 3)})
