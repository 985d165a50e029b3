"""The files of TensorFlow that are not read: each is named, and its advice is followed."""

import keras
import numpy as np
import tensorflow as tf
import tf2onnx
from keras_networks import export
from onnx_files import assert_same_numbers, load, refusal, run
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

X = np.random.default_rng(0).normal(size=(4, 9, 3)).astype(np.float32)


def network():
    return keras.Sequential([keras.Input((None, 3)), keras.layers.LSTM(5), keras.layers.Dense(2)])


def assert_export_gives(restored, original, folder):
    export(restored, folder / "model.onnx", 15)
    assert_same_numbers(run(load(folder / "model.onnx"), X), np.asarray(original(X)))


def test_a_checkpoint(tmp_path):
    model, restored = network(), network()
    prefix = tf.train.Checkpoint(model=model).save(tmp_path / "run/weights")
    for path in (tmp_path / "run").iterdir():
        assert "TensorFlow checkpoint" in refusal(path)
    tf.train.Checkpoint(model=restored).restore(prefix)
    assert_export_gives(restored, model, tmp_path)


def test_a_saved_model(tmp_path):
    model = network()
    model.export(tmp_path / "saved")
    assert "SavedModel" in refusal(tmp_path / "saved/saved_model.pb")
    restored = tf.saved_model.load(tmp_path / "saved")
    signature = [tf.TensorSpec(model.input_shape)]
    function = tf.function(restored.serve, input_signature=signature)
    tf2onnx.convert.from_function(function, signature, output_path=str(tmp_path / "model.onnx"))
    assert_same_numbers(run(load(tmp_path / "model.onnx"), X), np.asarray(model(X)))


def test_files_that_were_converted_from_a_model(tmp_path):
    model = network()
    function = tf.function(model).get_concrete_function(tf.TensorSpec((1, 4, 3)))
    frozen = convert_variables_to_constants_v2(function)
    (tmp_path / "graph").write_bytes(frozen.graph.as_graph_def().SerializeToString())
    assert "a TensorFlow graph" in refusal(tmp_path / "graph")
    lite = tf.lite.TFLiteConverter.from_concrete_functions([frozen]).convert()
    (tmp_path / "lite").write_bytes(lite)
    assert "TensorFlow Lite" in refusal(tmp_path / "lite")
