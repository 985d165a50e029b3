"""Causal Keras models through tf2onnx, which writes some of their cells as a Loop."""

import keras
import numpy as np
import pytest
import tf_keras
from chunks import check
from keras_networks import export


@pytest.mark.parametrize("library", [keras, tf_keras], ids=["keras_3", "keras_2"])
@pytest.mark.parametrize("cell", ["LSTM", "GRU", "SimpleRNN"])
@pytest.mark.parametrize("sequences", [True, False])
def test_causal_convolutions_and_a_cell(library, cell, sequences, tmp_path):
    layers = library.layers
    model = library.Sequential(
        [
            library.Input((None, 3)),
            layers.Conv1D(6, 3, padding="causal", activation="tanh"),
            layers.Conv1D(5, 2, padding="causal", dilation_rate=3),
            layers.MaxPooling1D(2),
            getattr(layers, cell)(4, return_sequences=sequences),
            layers.Dense(2),
        ]
    )
    export(model, tmp_path / "model.onnx", 15)
    x = np.random.default_rng(0).normal(size=(2, 30, 3)).astype(np.float32)
    check((tmp_path / "model.onnx").read_bytes(), {"x": x}, {"x": 1}, {"x": 0})
