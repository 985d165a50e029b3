import copy
import pickle

import numpy as np
import pytest
import rnn_c
import torch
import torch.nn.functional as F
from cell_references import REFERENCES, create_reference
from rnn_c import Engine, Model, Plan, Session
from safetensors.torch import save
from support import GRADIENT_TOLERANCE, assert_close, uniform
from torch import nn

X = uniform(3, 9, 12)


def loaded(tensors, selection=None):
    tensors = tensors.state_dict() if isinstance(tensors, nn.Module) else tensors
    return Model.from_bytes(
        save({name: each.contiguous() for name, each in tensors.items()}), selection
    )


def flat_weights(model):
    return np.concatenate([model.get_named_weights(each.name).ravel() for each in model.weights])


def wide_twin(module):
    twin = copy.deepcopy(module).double()
    if hasattr(twin, "slstm_cell"):  # it would cast to the type that its settings name
        twin.slstm_cell.config.enable_automatic_mixed_precision = False
    return twin


@pytest.mark.parametrize("engine", ["cpu", "portable", "opencl"])
@pytest.mark.parametrize("name", REFERENCES)
def test_a_reference_loads_and_has_its_outputs_and_gradients(name, engine):
    if engine == "opencl" and name not in ("ln_lstm", "mamba", "min_gru"):
        pytest.skip("building its kernels takes seconds")
    module = create_reference(name)
    model = loaded(module)
    assert name.startswith(str(model.layers[0].cell))
    twin, x = wide_twin(module), torch.tensor(X, dtype=torch.float64, requires_grad=True)
    y = twin(x)
    seed = uniform(*y.shape, seed=1)
    y.backward(torch.tensor(seed, dtype=y.dtype))
    options = (
        {"engine": Engine("opencl")}
        if engine == "opencl"
        else {"max_isa": "portable" if engine == "portable" else "best"}
    )
    assert_close(Session(Plan(model, **options)).execute(X, batch_first=True), y.detach())

    session = Session(Plan(model, **options, training=True))
    assert_close(session.execute(X, batch_first=True), y.detach())
    assert_close(session.backward(seed, input_gradient=True), x.grad, GRADIENT_TOLERANCE)
    # The loader only moves numbers and adds constants, so it takes gradients to our layout too.
    gradients = {key: each.grad.float() for key, each in twin.named_parameters()}
    zeros = {key: torch.zeros_like(each) for key, each in gradients.items()}
    wanted = flat_weights(loaded(gradients)) - flat_weights(loaded(zeros))
    assert_close(session.get_flat_gradient(), wanted, GRADIENT_TOLERANCE)


def test_the_slstm_of_the_cuda_back_end_is_the_same_model():
    module = create_reference("slstm")
    cell, tensors = module.slstm_cell, module.state_dict()
    tensors["slstm_cell._recurrent_kernel_"] = cell._recurrent_kernel_int2ext(
        cell._recurrent_kernel_
    ).reshape(3, 4, 16)
    tensors["slstm_cell._bias_"] = cell._bias_int2ext(cell._bias_).flatten()
    np.testing.assert_array_equal(flat_weights(loaded(tensors)), flat_weights(loaded(module)))


def test_cells_within_a_larger_state_dict():
    parts = {
        "norm": nn.BatchNorm1d(12),
        "first": create_reference("mamba"),
        "second": create_reference("ln_gru"),
        "head": nn.Linear(19, 2),
    }
    module = nn.ModuleDict(parts).eval()
    module.norm.running_mean += 0.3
    x = module.norm(torch.tensor(X).transpose(1, 2)).transpose(1, 2)
    wanted = module.head(module.second(module.first(x))).detach()
    model = loaded(module, "norm,first,second,head")
    assert_close(Session(Plan(model)).execute(X, batch_first=True), wanted)
    with pytest.raises(rnn_c.Error, match=r'"first" \(mamba 12 -> 12\)'):
        loaded(module, "second,first")
    with pytest.raises(rnn_c.UnsupportedError, match='"first.dt_layernorm.weight" has no place'):
        loaded(module.state_dict() | {"first.dt_layernorm.weight": torch.ones(1)}, "first")
    with pytest.raises(rnn_c.BadFileError, match=r'"first.D" is \[5\]; expected \[24\]'):
        loaded(module.state_dict() | {"first.D": torch.ones(5)}, "first")


def test_a_causal_convolution_in_a_residual():
    model = Model(12)
    model.add_recurrent("causal_convolution", 12)
    model.set_layer_option(0, "taps", 4)
    model.set_layer_option(0, "output_activation", "relu")
    model.add_residual()
    model.initialize_weights()
    weight, bias = (
        torch.tensor(model.get_weights(0, role)) for role in ("input_weights", "input_bias")
    )
    sums = F.conv1d(F.pad(torch.tensor(X).transpose(1, 2), (3, 0)), weight.reshape(12, 12, 4), bias)
    assert_close(
        Session(Plan(model)).execute(X, batch_first=True), X + sums.relu().transpose(1, 2).numpy()
    )


def test_a_pickle_keeps_sizes_residuals_and_what_is_frozen():
    model = Model(4)
    model.add_recurrent("mamba", 4, "bidirectional_sum")
    model.set_layer_option(0, "state_size", 3)
    model.add_residual()
    model.initialize_weights()
    model.freeze("layers.0.1.decay_weights")
    twin = pickle.loads(pickle.dumps(model))
    assert (twin.layers, twin.weights) == (model.layers, model.weights)
    assert [each.name for each in twin.weights if each.frozen] == ["layers.0.1.decay_weights"]
    assert model.layers[0].weights_shape("hidden_weights") == (7, 8)
    np.testing.assert_array_equal(flat_weights(twin), flat_weights(model))
