"""The derived gradients of exported graphs, against PyTorch's autograd in float64."""

import copy
import io
import warnings

import numpy as np
import onnx
import pytest
import torch
import torch.nn.functional as F
from library import assert_close
from ports import DEVICE, instruction_sets
from torch import nn
from trained_ports import Trained

TOLERANCE = 5e-5


class Case(nn.Module):
    """A function of an input, and of modules or of parameters of these shapes. Its input is first
    squared, so that no case is a chain."""

    def __init__(self, function, parts):
        super().__init__()
        self.function = function
        self.parts = nn.ModuleList(each for each in parts if isinstance(each, nn.Module))
        shapes = (each for each in parts if isinstance(each, tuple))
        self.own = nn.ParameterList(torch.randn(shape) for shape in shapes)
        # An exporter stores equal tensors once, which would tie them.
        with torch.no_grad():
            for tensor in *self.parts.parameters(), *self.parts.buffers():
                if tensor.is_floating_point():
                    tensor += 0.2 * torch.rand_like(tensor)

    def forward(self, x):
        return self.function(x * x.abs().clamp(max=1), *self.parts, *self.own)


def recurrent(x, layer, *states):
    y, final = layer(x, states if len(states) == 2 else states[0] if states else None)
    return torch.cat(
        [y.flatten(), *(each.flatten() for each in ([final] if torch.is_tensor(final) else final))]
    )


def packed(x, layer):
    lengths = torch.tensor([5, 3, 1]) + (x.sum() * 0).long()
    y, (h, c) = layer(nn.utils.rnn.pack_padded_sequence(x, lengths))
    return torch.cat([nn.utils.rnn.pad_packed_sequence(y)[0].flatten(), h.flatten(), c.flatten()])


def attention(x, layer):
    return layer(x, x, x, need_weights=False)[0]


def assigned(x, w):
    y = x.clone()
    y[:, 1:3] = w * x[:, :2]
    return y * x


def apply(x, layer):
    return layer(x)


INDICES = torch.tensor([[2, 0, 2, 1], [1, 1, 0, 3], [3, 2, 2, 2]])
ELEMENTWISE = {
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "relu": lambda x: F.relu(F.relu(x) - F.relu(-x) * 0),
    "leaky_relu": F.leaky_relu,
    "elu": F.elu,
    "selu": F.selu,
    "celu": lambda x: F.celu(x, 0.7),
    "gelu": F.gelu,
    "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
    "softplus": F.softplus,
    "softsign": F.softsign,
    "silu": F.silu,
    "mish": F.mish,
    "hardswish": F.hardswish,
    "hardsigmoid": F.hardsigmoid,
    "logsigmoid": F.logsigmoid,
    "abs_of_zeros": lambda x: (x * (x > 0)).abs(),
    "exp": torch.exp,
    "erf": torch.erf,
    "log": lambda x: (x * x + 0.5).log(),
    "sin_cos": lambda x: x.sin() * (2 * x).cos(),
    "sqrt": lambda x: (x * x + 0.5).sqrt(),
    "reciprocal": lambda x: (x * x + 0.5).reciprocal(),
    "powers": lambda x: x**2 + x**3 + (x * x + 1) ** 0.3,
    "steps": lambda x: x * x.floor() + x.sign() * x.ceil() + x.round(),
    "clamp": lambda x: x.clamp(-0.5, 0.7),
    "where": lambda x: torch.where(x > 0.1, x * x, -x),
}
CASES = {
    **{name: ((3, 21), lambda x, w, f=f: f(x * w), [(21,)]) for name, f in ELEMENTWISE.items()},
    "divide": ((4, 1, 5), lambda x, w: x / (w * w + 1) - w, [(3, 1)]),
    "power_of_weights": ((4, 5), lambda x, w: (x * x + 0.5) ** -w, [(5,)]),
    "remainder": ((4, 5), lambda x, w: torch.fmod(5 * x, w * w + 1), [(5,)]),
    "extremes": ((4, 5), lambda x, w: torch.maximum(x, w) * torch.minimum(x, -w), [(5,)]),
    "prelu": ((2, 3, 7), apply, [nn.PReLU(3)]),
    "linear": ((5, 3, 19), apply, [nn.Linear(19, 33)]),
    "one_unit": ((5, 19), apply, [nn.Linear(19, 1)]),
    "many_positions": ((700, 2, 20), apply, [nn.Linear(20, 130)]),
    "batched_product": ((2, 3, 4, 5), lambda x, w: x @ w @ x, [(3, 5, 4)]),
    "vector_product": ((6, 5), lambda x, w: x @ w + (x * x).sum(1), [(5,)]),
    "einsum": ((2, 3, 4), lambda x, w: torch.einsum("bij,jik->bk", x, w), [(4, 3, 5)]),
    "outer": ((6,), lambda x, w: torch.einsum("i,j->ij", x, w), [(9,)]),
    "conv": ((2, 5, 23), apply, [nn.Conv1d(5, 18, 3, padding=1)]),
    "conv_strided": (
        (2, 4, 41),
        apply,
        [nn.Conv1d(4, 6, 5, stride=3, dilation=2, padding=4, groups=2)],
    ),
    "conv_of_samples": ((2, 1, 200), apply, [nn.Conv1d(1, 9, 31, stride=4)]),
    "conv_depthwise": ((2, 10, 17), apply, [nn.Conv1d(10, 10, 4, padding=3, groups=10)]),
    "conv_reflecting": ((2, 3, 9), apply, [nn.Conv1d(3, 4, 5, padding=2, padding_mode="reflect")]),
    "conv2d": ((2, 3, 9, 8), apply, [nn.Conv2d(3, 5, (3, 2), stride=(2, 1), padding=1)]),
    "conv2d_many_taps": ((1, 2, 9, 9), apply, [nn.Conv2d(2, 3, 5, padding=2)]),
    "conv_transposed": ((2, 4, 7), apply, [nn.ConvTranspose1d(4, 6, 5, stride=2, padding=1)]),
    "conv2d_transposed": ((1, 4, 5, 4), apply, [nn.ConvTranspose2d(4, 2, 3, stride=2, groups=2)]),
    "max_pool": ((2, 3, 9, 8), lambda x: F.max_pool2d(x, 3, 2, 1), []),
    "wide_max_pool": ((2, 3, 90), lambda x: F.max_pool1d(x, 40, 7), []),
    "average_pool": ((2, 3, 9, 8), lambda x: F.avg_pool2d(x, 3, 2, 1, count_include_pad=False), []),
    "global_pools": ((2, 3, 9), lambda x: F.adaptive_avg_pool1d(x, 1) * x.amax(2, True), []),
    "resize": ((2, 3, 5), lambda x: F.interpolate(x, 12, mode="linear") * F.interpolate(x, 12), []),
    "layer_norm": ((3, 4, 21), apply, [nn.LayerNorm(21)]),
    "group_norm": ((3, 6, 7), apply, [nn.GroupNorm(2, 6)]),
    "instance_norm": ((3, 6, 7), apply, [nn.InstanceNorm1d(6, affine=True)]),
    "batch_norm": ((3, 6, 7), apply, [nn.BatchNorm1d(6)]),
    "batch_norm_in_training": ((3, 6, 7), apply, [nn.BatchNorm1d(6)]),
    "normalize": ((3, 7), lambda x: F.normalize(x), []),
    "softmax": ((3, 5, 9), lambda x: x.softmax(1) + x.log_softmax(2), []),
    "sums": ((3, 5, 9), lambda x: x.sum(0) * x.mean((0, 2))[:, None] + x.logsumexp(0), []),
    "variance": ((3, 9), lambda x: x.std(1) + x.norm(1, 1) + x.norm(2, 1), []),
    "tied_extremes": (
        (3, 9),
        lambda x: x.clamp(-0.2, 0.2).amin(1) + torch.cat([x, x], 1).amax(1),
        [],
    ),
    "product": ((9, 3), lambda x: (x * (x > -0.5)).prod(1), []),
    "running_sum": ((3, 9), lambda x: x.cumsum(1) * x.cumsum(0), []),
    "top": ((3, 9), lambda x: x.topk(3)[0], []),
    "layout": (
        (4, 6),
        lambda x: torch.cat([x.t()[::2].flip(0), x[1:, 2:].repeat(2, 1)]).reshape(6, 6).tril(),
        [],
    ),
    "overlapping_slices": ((4, 9), lambda x: x[:, :5] * x[:, 3:8] * x[1, 2:7], []),
    "pads": ((2, 3, 6), lambda x: F.pad(x, (2, -1)) * F.pad(x, (0, 1), mode="replicate"), []),
    "gather": ((3, 4), lambda x, w: x.gather(1, INDICES) * w[INDICES + (x > 0)].sum(2), [(5, 6)]),
    "scatter_add": ((3, 4), lambda x, w: (x * x).scatter_add(1, INDICES, w * x), [(3, 4)]),
    "assignment": ((3, 5), assigned, [(3, 2)]),
    "spectrogram": (
        (2, 64),
        lambda x: torch.stft(
            x,
            16,
            4,
            window=torch.hann_window(16, dtype=x.dtype),
            center=False,
            return_complex=False,
        ),
        [],
    ),
    "attention": ((5, 2, 8), attention, [nn.MultiheadAttention(8, 2)]),
    "lstm": ((6, 3, 5), recurrent, [nn.LSTM(5, 19, 2, bidirectional=True)]),
    "lstm_states": ((6, 3, 5), recurrent, [nn.LSTM(5, 8), (1, 3, 8), (1, 3, 8)]),
    "lstm_lengths": ((5, 3, 4), packed, [nn.LSTM(4, 6, bidirectional=True)]),
    "lstm_on_threads": ((12, 16, 24), recurrent, [nn.LSTM(24, 96)]),
    "gru": ((3, 6, 5), recurrent, [nn.GRU(5, 17, 2, batch_first=True)]),
    "gru_of_one_step": ((1, 2, 5), recurrent, [nn.GRU(5, 4)]),
    "rnn": ((6, 1, 5), recurrent, [nn.RNN(5, 9, nonlinearity="relu")]),
}


def exported(module, x, **settings):
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module, (x,), file, input_names=["x"], output_names=["y"], opset_version=20,
            do_constant_folding=False, dynamo=False, **settings,
        )  # fmt: skip
    return file.getvalue()


def by_autograd(module, x, seed):
    twin, wide = copy.deepcopy(module).double(), x.double().requires_grad_()
    y = twin(wide)
    y.backward(seed.double())
    gradients = {name: each.grad.numpy() for name, each in twin.named_parameters()}
    return y.detach().numpy(), gradients | {"x": wide.grad.numpy()}


@pytest.mark.parametrize("name", CASES)
def test_gradients_equal_autograds(name):
    torch.manual_seed(1)
    shape, function, parts = CASES[name]
    module, x = Case(function, copy.deepcopy(parts)).train("training" in name), torch.randn(shape)
    data = exported(module, x, training=torch.onnx.TrainingMode.PRESERVE)
    seed = torch.randn(module(x).shape)
    y, wanted = by_autograd(module, x, seed)
    for isa in instruction_sets():
        results = []
        for options in {"threads": 1}, {"threads": 3}, {"recompute": 1}:
            trained = Trained(data, **options, **({} if DEVICE else {"max_isa": isa}))
            assert_close(trained.run({"x": x.numpy()})["y"], y)
            results.append(trained.backward({"y": seed.numpy()}, ["x"]))
        assert results[0].keys() == wanted.keys()
        for key, gradient in wanted.items():
            assert_close(results[0][key], gradient, TOLERANCE)
            for other in results[1:]:
                np.testing.assert_array_equal(other[key], results[0][key])


@pytest.mark.parametrize("by_element", [True, False])
@pytest.mark.parametrize("reduction", ["mul", "min", "max"])
def test_scatters_that_reduce_equal_autograds(reduction, by_element):
    torch.manual_seed(2)
    rows = torch.tensor([0, 2, 0, 0, 2, 3, 3])
    at = rows[:, None].expand(7, 5) if by_element else rows[:, None]
    model = onnx.parser.parse_model(f"""
        <ir_version: 9, opset_import: ["" : 20]>
        g (float[4, 5] x, float[7, 5] u) => (float[4, 5] y)
        <int64{list(at.shape)} at = {{{", ".join(map(str, at.flatten().tolist()))}}}> {{
            y = {"ScatterElements" if by_element else "ScatterND"}
                <reduction = "{reduction}"> (x, at, u)
        }}""")
    x, u, seed = torch.randn(4, 5), torch.randn(7, 5), torch.randn(4, 5)
    # One zero among a product's factors, two, and updates that tie.
    u[0, 0] = u[0, 1] = u[2, 1] = x[2, 2] = 0
    u[5:, 3], u[5:, 4] = 9, -9
    wide = {"x": x.double().requires_grad_(), "u": u.double().requires_grad_()}
    kind = {"mul": "prod", "min": "amin", "max": "amax"}[reduction]
    y = wide["x"].scatter_reduce(0, rows[:, None].expand(7, 5), wide["u"], kind)
    y.backward(seed.double())
    trained = Trained(model.SerializeToString())
    assert_close(trained.run({"x": x.numpy(), "u": u.numpy()})["y"], y.detach().numpy())
    for name, gradient in trained.backward({"y": seed.numpy()}, ["x", "u"]).items():
        assert_close(gradient, wide[name].grad.numpy(), TOLERANCE)
