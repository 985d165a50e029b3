"""Pickles, copies and printed forms of the objects that hold a handle."""

import copy
import pickle

import numpy as np
import pytest
import rnn_c
from support import DEMO, create_model, create_session, uniform

DUPLICATORS = [copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))]


def create_varied_model():
    model = rnn_c.Model(1)
    model.add_embedding(9, 4)
    model.add_normalization(1e-3)
    model.add_recurrent("lstm", 5, "bidirectional_concat", projection_size=3)
    model.add_recurrent("gru", 4, "bidirectional_sum")
    model.add_dense(3, "leaky_relu")
    model.add_activation("softmax")
    model.add_scaling("tanh")
    model.set_weights(6, "normalization_weights", uniform(3))
    model.set_layer_option(2, "gate_activation", "hard_sigmoid", direction_index=1)
    model.set_layer_option(2, "gate_alpha", 0.3, direction_index=1)
    model.set_layer_option(2, "clip", 2.5)
    model.set_layer_option(3, "towers", 1)
    model.set_layer_option(4, "output_alpha", 0.4)
    model.set_weights(2, "peephole_weights", uniform(15))
    model.set_weights(3, "initial_hidden", uniform(4), direction_index=1)
    model.initialize_weights(1)
    model.set_call_flags(batch_first=True, final_state=True)
    model.metadata["clé"] = "ζ"
    return model


def saved(model, path):
    model.save(path)
    return path.read_bytes()


@pytest.mark.parametrize("duplicate", DUPLICATORS)
@pytest.mark.parametrize("precision", ["f32", "int8", "static_int8"])
def test_a_copied_model_loses_nothing(duplicate, precision, tmp_path):
    model, path = create_varied_model(), tmp_path / "model"
    if precision == "static_int8":
        model.data_quantization = "u8", 30.5, 100
        model.set_weight_scales(3, "hidden_weights", 50, direction_index=1)
    model.precision = precision
    other = duplicate(model)
    assert saved(other, path) == saved(model, path)
    for each in model, other:  # scales that were given stay, and the others follow the weights
        each.initialize_weights(2)
    assert saved(other, path) == saved(model, path)
    other = duplicate(model)
    model.precision = other.precision = "f32"  # the weights were not rounded
    assert saved(other, path) == saved(model, path)
    other.add_dense(2)
    assert len(model.layers) == 7


def test_a_pickled_model_keeps_what_its_file_gave(tmp_path):
    model, path = create_varied_model(), tmp_path / "model"
    model.data_quantization = "s8", 30, 0
    model.save(path)
    loaded = rnn_c.Model.load(path)
    loaded.note = "mine"
    other = pickle.loads(pickle.dumps(loaded))
    assert (other.sources, other.note) == ((str(path),), "mine")
    for each in loaded, other:
        each.initialize_weights(2)
    assert saved(other, path) == saved(loaded, path)


def test_an_unfinished_model_is_pickled():
    model = rnn_c.Model(3)
    assert pickle.loads(pickle.dumps(model)).input_size == 3
    model.add_dense(2)
    other = pickle.loads(pickle.dumps(model))
    assert other.layers == model.layers and other.parameter_count == 0


@pytest.mark.parametrize("duplicate", DUPLICATORS)
def test_a_copied_tensor_has_its_own_memory(duplicate):
    codes = np.arange(6, dtype=np.int8).reshape(2, 3).T
    tensor = rnn_c.Tensor.wrap(codes)
    assert np.array_equal(duplicate(tensor).numpy(), codes)
    tensor.quantization = 4, 0
    other = duplicate(tensor)
    assert other.quantization == (4, 0) and not np.shares_memory(other.numpy(), codes)
    assert duplicate(rnn_c.Tensor([2, 0], "bf16")).type is rnn_c.ElementType.BF16


def test_other_handles_are_shared_or_refused_with_advice():
    plan, training = rnn_c.Plan(create_model()), rnn_c.Plan(create_model(), training=True)
    session = rnn_c.Session(training)
    right = session.execute(uniform(2, 1, 3))
    engine, record, optimizer = rnn_c.Engine(), session.take_record(), rnn_c.Optimizer(training)
    for handle in engine, plan, record, session, optimizer:
        with pytest.raises(TypeError, match=f"pickle or copy this {type(handle).__name__}.*; \\w"):
            pickle.dumps(handle)
    for duplicate, handle in (
        (copy.copy, session),
        (copy.copy, optimizer),
        (copy.deepcopy, training),
    ):
        with pytest.raises(TypeError, match="cannot pickle or copy"):
            duplicate(handle)
    other = copy.deepcopy(plan)
    plan.close()
    assert np.allclose(rnn_c.Session(other).execute(uniform(2, 1, 3)), right)


def test_sources():
    assert rnn_c.Model.load(DEMO).sources == (str(DEMO),)
    assert rnn_c.Model.from_bytes(DEMO.read_bytes()).sources == ()


def test_reprs_show_sizes_and_settings():
    model = create_model(direction="reverse")
    model.set_call_flags(batch_first=True)
    network = "[lstm reverse 3 -> 5], f32, batch_first"
    plan, session = rnn_c.Plan(model, training=True), create_session(model, training=True)
    session.execute(uniform(1, 2, 3))
    assert repr(model) == f"<Model: {network}>"
    assert repr(plan) == f"<Plan: {network}, training>"
    assert repr(session) == f"<Session: {network}, training>"
    assert repr(session.take_record()) == "<Record: steps=2, batch=1>"
    assert repr(rnn_c.Optimizer(plan)) == "<Optimizer: adamw>"
    assert repr(rnn_c.Tensor([2, 3])) == "<Tensor: f32 [2, 3]>"
    assert rnn_c.Engine().describe() in repr(rnn_c.Engine())
    model.close()
    assert repr(model) == "<Model: closed>"
