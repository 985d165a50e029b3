"""What a Keras file may hold that cannot be read, made by changing the JSON of one that can."""

import json
import shutil
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from both_hosts import assert_close, assert_refused, load, session_of

FOLDER = Path(__file__).parent / "keras"


def change_h5(change, version="keras-3.16.0", case="chain_of_cells", **attributes):
    """`change` gets the model's layers, by their classes."""
    shutil.copyfile(FOLDER / version / case / "model.h5", "file")
    with h5py.File("file", "r+") as file:
        description = json.loads(file.attrs["model_config"])
        change({layer["class_name"]: layer for layer in description["config"]["layers"]})
        file.attrs.update(model_config=json.dumps(description), **attributes)
    return "file"


def setting(class_name, **settings):
    return lambda layers: layers[class_name]["config"].update(settings)


def dropout_becomes(class_name, **more):
    return lambda layers: layers["Dropout"].update(class_name=class_name, **more)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (dropout_becomes("Lambda"), 'Lambda "dropout" holds Python code, which is never run'),
        (dropout_becomes("Mine>Pooling"), 'Mine>Pooling "dropout" is of a custom class'),
        (dropout_becomes("Dropout", module="my.layers"), "custom class"),
        (dropout_becomes("Attention"), "custom class of that name"),
        (setting("Dense", activation="snake"), 'Dense "dense": its activation "snake"'),
        (setting("Dense", activation={"class_name": "function", "config": "f"}), '"f".*never run'),
        (setting("LSTM", activation="gelu"), '"gelu" is none that a recurrent cell has'),
        (setting("LSTM", units=5), r"kernel is \[3, 16\]; expected \[3, 20\]"),
        (setting("GRU", reset_after=False), r"bias is \[2, 15\]"),
        (setting("Dense", use_bias=False), "has 2 weights, where Keras's own class has 1"),
        (setting("Dense", dtype={"class_name": "QuantizedDTypePolicy"}), "is quantized"),
        (setting("InputLayer", dtype="string"), '"string", and not of numbers'),
    ],
)
def test_a_layer(change, cause):
    assert_refused(change_h5(change), cause)


def test_a_name_that_keras_did_not_have_yet_is_the_users_own():
    change = setting("Dense", activation="gelu")
    assert load(change_h5(change)).inputs
    assert_refused(change_h5(change, keras_version="2.2.4"), '"gelu" is a custom one')
    assert_refused(change_h5(change, keras_version="1.2.2"), "load it in Keras 2.2")


def test_a_function_of_tensorflows_is_known():
    described = {
        "module": "tensorflow.python.ops.nn_ops",
        "class_name": "function",
        "config": "relu",
    }
    x = np.ones((1, 2, 3), "f4")
    results = [
        session_of(load(change_h5(setting("Dense", activation=activation)))).execute(x)
        for activation in ("relu", described)
    ]
    assert_close(*results, 0)


def test_the_first_texts_of_keras_3_fix_no_length():
    assert load(FOLDER / "keras-3.5.0/masked_stack/model.keras").inputs[0].shape == (None, None)


def test_the_calls_of_a_functional_model():
    def with_call(change):
        return change_h5(
            lambda layers: change(layers["Dense"]["inbound_nodes"][0]), case="stateful"
        )

    def take(name):
        return lambda call: call["args"][0]["config"].update(keras_history=[name, 0, 0])

    assert_refused(with_call(lambda call: call["kwargs"].update(training=True)), "training=True")
    assert_refused(with_call(take("nobody")), '"nobody", which is none of its layers')
    assert_refused(with_call(take("dense")), "the model uses 0")


def test_weights_alone_and_other_hdf5():
    with zipfile.ZipFile(FOLDER / "keras-3.16.0/chain_of_cells/model.keras") as archive:
        archive.extractall()
    advice = r'weights alone.*load_weights.*model.save\("model.keras"\)'
    assert_refused("model.weights.h5", advice)
    assert_refused("config.json", "without weights.*model_from_json")
    with h5py.File("old", "w") as file:
        file.attrs["layer_names"] = [b"lstm"]
    assert_refused("old", advice)
    with h5py.File("data", "w") as file:
        file["x"] = [1.0]
    assert_refused("data", "HDF5, but no Keras model")
    assert_refused(FOLDER / "keras-3.16.0/chain_of_cells/model.keras", "own structure", "lstm")


def test_the_folders_that_keras_2_wrote_on_windows():
    case = FOLDER / "tf_keras-2.22.0/chain_of_cells"
    with zipfile.ZipFile(case / "model.keras") as archive:
        archive.extractall("unpacked")
    with h5py.File("unpacked/model.weights.h5", "r+") as file:
        for name in list(file["layers"]):
            file.move(f"layers/{name}", f"_layer_checkpoint_dependencies\\{name}")
    stored = np.load(case / "io.npz")
    model = load(shutil.make_archive("again", "zip", ".", "unpacked"))
    assert_close(session_of(model).execute(stored["0.in.0"]), stored["0.out.0"])
