from pathlib import Path

import numpy as np
import rnn_c
import torch

ROOT = Path(__file__).parents[3]
DEMO = ROOT / "demo/pronounce.safetensors"
ROLES = {
    "weight_ih": "input_weights",
    "weight_hh": "hidden_weights",
    "bias_ih": "input_bias",
    "bias_hh": "hidden_bias",
}
# The library's promises, as shares of max(1, the largest right value).
OUTPUT_TOLERANCE, GRADIENT_TOLERANCE = 2e-5, 5e-5


def uniform(*shape, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, shape).astype(np.float32)


def assert_close(got, right, tolerance=OUTPUT_TOLERANCE):
    got, right = (x.detach().numpy() if torch.is_tensor(x) else np.asarray(x) for x in (got, right))
    assert got.shape == right.shape
    assert np.abs(got - right).max(initial=0) <= tolerance * np.abs(right).max(initial=1)


def create_model(cell="lstm", inputs=3, hidden=5, direction="forward", layers=1):
    model = rnn_c.Model(inputs)
    for _ in range(layers):
        model.add_recurrent(cell, hidden, direction)
    model.initialize_weights(1)
    return model


def create_session(model=None, **options):
    return rnn_c.Session(rnn_c.Plan(model or create_model(), **options))


def places_of(module):
    """Each parameter, with the model's layer, role and direction_index for it."""
    for name, parameter in module.named_parameters():
        prefix, place = name.split("_l")
        yield parameter, int(place[0]), ROLES[prefix], int(place.endswith("reverse"))


def reference_of(model):
    """torch.nn's LSTM in float64, with the model's weights."""
    first = model.layers[0]
    module = torch.nn.LSTM(
        first.input_size,
        first.hidden_size,
        len(model.layers),
        bidirectional=first.direction_count == 2,
        dtype=torch.float64,
    )
    for parameter, layer, role, side in places_of(module):
        parameter.data[:] = torch.from_numpy(model.get_weights(layer, role, direction_index=side))
    return module


def wide(array):
    return torch.tensor(array, dtype=torch.float64, requires_grad=True)
