"""Seeded audio models in each trainer's JSON, with the same function in PyTorch."""

import json
from pathlib import Path

import torch
from torch import nn


def write(content, path="model.json"):
    Path(path).write_text(json.dumps(content, default=lambda tensor: tensor.tolist()))
    return path


def as_function(forward):
    return lambda x: forward(torch.tensor(x, dtype=torch.float32)).detach().numpy()


def guitar_ml(unit_type="LSTM", knobs=0, skip=1, layers=1, bias=True, **more):
    torch.manual_seed(knobs)
    rec, lin = getattr(nn, unit_type)(1 + knobs, 6, layers), nn.Linear(6, 1, bias)
    settings = {"model": "SimpleRNN", "input_size": 1 + knobs, "skip": skip, "output_size": 1}
    settings |= {"unit_type": unit_type, "num_layers": layers, "hidden_size": 6, "bias_fl": bias}
    tensors = nn.ModuleDict({"rec": rec, "lin": lin}).state_dict()
    content = {"model_data": settings | more, "state_dict": tensors}
    return content, as_function(lambda x: lin(rec(x)[0]) + skip * x[:, :1])


def nam(layers=1, knobs=0, **more):
    torch.manual_seed(layers)
    lstm, head = nn.LSTM(1 + knobs, 5, layers), nn.Linear(5, 1)
    start = torch.randn(layers, 5), torch.randn(layers, 5)
    parts = []
    for index, (of_input, of_state, bias, other_bias) in enumerate(lstm.all_weights):
        parts += [torch.cat([of_input, of_state], 1), bias + other_bias]
        parts += [state[index] for state in start]
    weights = torch.cat([part.flatten() for part in [*parts, head.weight, head.bias]])
    settings = {"input_size": 1 + knobs, "hidden_size": 5, "num_layers": layers}
    content = {"version": "0.5.4", "architecture": "LSTM", "config": settings, "weights": weights}
    return content | more, as_function(lambda x: head(lstm(x, start)[0]))


def layer(kind, units, *weights, activation="", **more):
    shape = [None, None, units]
    return {"type": kind, "activation": activation, "shape": shape, "weights": weights} | more


def cell_layer(cell):
    """Keras has a GRU's update gate first, where PyTorch has its reset gate."""
    if isinstance(cell, nn.LSTM):
        of_input, of_state, bias, other_bias = cell.all_weights[0]
        return layer("lstm", cell.hidden_size, of_input.T, of_state.T, bias + other_bias)
    turned = [torch.cat([each.chunk(3)[at] for at in (1, 0, 2)]) for each in cell.all_weights[0]]
    arrays = turned[0].T, turned[1].T, torch.stack(turned[2:])
    return layer("gru", cell.hidden_size, *arrays, activation="tanh")


def aida_x(kind=nn.LSTM, knobs=0, **more):
    torch.manual_seed(knobs)
    cell, head = kind(1 + knobs, 8), nn.Linear(8, 1)
    layers = [cell_layer(cell), layer("dense", 1, head.weight.T, head.bias)]

    def forward(x):
        audio = x[:, :1] * 10 ** (more.get("in_gain", 0) / 20)
        y = head(cell(torch.cat([audio, x[:, 1:]], 1))[0]) + more.get("in_skip", 0) * audio
        return y * 10 ** (more.get("out_gain", 0) / 20)

    return {"in_shape": [None, None, 1 + knobs], "layers": layers} | more, as_function(forward)


def rtneural_convolution():
    torch.manual_seed(0)
    convolution, cell = nn.Conv1d(2, 4, 3, dilation=5, groups=2), nn.GRU(4, 1)
    mean, variance, slopes = torch.randn(4), torch.rand(4), torch.rand(1, 4)
    settings = {"kernel_size": [3], "dilation": [5], "groups": 2, "activation": "elu"}
    layers = [
        layer("unknown", 2),
        layer("conv1d", 4, convolution.weight.permute(2, 1, 0), convolution.bias, **settings),
        layer("batchnorm", 4, mean, variance, epsilon=0.01),
        layer("prelu", 4, slopes),
        cell_layer(cell),
        layer("activation", 1, activation="sigmoid"),
    ]

    def forward(x):
        y = nn.functional.elu(convolution(nn.functional.pad(x.T, (10, 0))).T)
        y = nn.functional.prelu((y - mean) / (variance + 0.01).sqrt(), slopes[0])
        return cell(y)[0].sigmoid()

    return {"in_shape": [None, None, 2], "layers": layers}, as_function(forward)
