import copy
import pickle
from functools import partial

import numpy as np
import pytest
import rnn_c
import rnn_c.torch
import torch
import torch.nn.functional as F
from rnn_c.torch import trace_cell
from support import GRADIENT_TOLERANCE, assert_close
from torch import nn
from torch.utils._pytree import tree_leaves, tree_map
from torch_support import assert_same_gradients, loss_of


class NormalizedLSTM(nn.Module):
    def __init__(self):
        super().__init__()
        self.ih, self.hh = nn.Linear(5, 24, bias=False), nn.Linear(6, 24)
        self.norms = nn.ModuleList(nn.LayerNorm(size) for size in (24, 24, 6))

    def forward(self, x, state):
        h, c = state
        i, f, g, o = (self.norms[0](self.ih(x)) + self.norms[1](self.hh(h))).chunk(4, 1)
        c = f.sigmoid() * c + i.sigmoid() * g.tanh()
        h = o.sigmoid() * self.norms[2](c).tanh()
        return h, (h, c)


class MatrixMemory(nn.Module):
    def __init__(self):
        super().__init__()
        self.project, self.decay = nn.Linear(5, 12), nn.Parameter(torch.randn(4, 4))
        self.register_buffer("scale", torch.rand(4))

    def forward(self, x, memory):
        q, k, v = F.silu(self.project(x)).view(-1, 3, 4).unbind(1)
        memory = torch.exp(-F.softplus(self.decay)) * memory + torch.einsum("bi,bj->bij", k, v)
        return (q[:, None] @ memory).squeeze(1) * self.scale, memory


class ConvolutionalGRU(nn.Module):
    def __init__(self):
        super().__init__()
        self.gates, self.candidate = nn.Conv2d(5, 6, 3, padding=1), nn.Conv2d(5, 3, 3, padding=1)
        self.norm = nn.GroupNorm(2, 6)

    def forward(self, x, h):
        r, z = self.norm(self.gates(torch.cat([x, h], 1))).sigmoid().split(3, 1)
        return torch.lerp(h, self.candidate(torch.cat([x, r * h], 1)).tanh(), z)


class Assorted(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.gain = nn.Linear(5, 6), nn.Parameter(torch.tensor(0.5))
        self.second = nn.Linear(6, 6)
        self.third = self.second

    def forward(self, x, h):
        y = F.gelu(self.first(x)) + F.elu(self.second(h)) - F.logsigmoid(self.third(h)) * self.gain
        y = (y - y.mean(-1, keepdim=True)) / (y.std(-1, keepdim=True) + 1) + F.rms_norm(
            y, (6,), eps=0.1
        )
        y[:, :2] *= 1 - F.hardsigmoid(h[:, -2:])
        y = torch.where(y > 0, y.softmax(1), y.clamp(min=-0.8).flip(1)) + torch.ones_like(y) / 4
        return F.leaky_relu(
            torch.stack([y, h.abs().cumsum(1) ** 2 / 50]).amax(0) - F.pad(x, (1, 0)).amin(1, True)
        ).tanh()


class OfTokens(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.cell = nn.Embedding(7, 4), nn.GRUCell(4, 6)

    def forward(self, ids, h):
        return self.cell(self.table(ids), h)


CELLS = {
    "normalized": (NormalizedLSTM, (5,), ((6,), (6,))),
    "matrix": (MatrixMemory, (5,), [(4, 4)]),
    "convolutional": (ConvolutionalGRU, (2, 4, 3), [(3, 4, 3)]),
    "assorted": (Assorted, (5,), [(6,)]),
    "tokens": (OfTokens, (), [(6,)]),
    "lstm": (lambda: nn.LSTMCell(5, 6), (5,), ((6,), (6,))),
    "drop_in": (lambda: rnn_c.torch.RNNCell(5, 6, nonlinearity="relu"), (5,), [(6,)]),
}


def create(name, rows=3, steps=6):
    torch.manual_seed(0)
    make, input_shape, state_shapes = CELLS[name]
    x = torch.randn(steps, rows, *input_shape) if input_shape else torch.randint(7, (steps, rows))
    states = tuple(torch.randn(rows, *shape) for shape in state_shapes)
    return make(), x, states if isinstance(state_shapes, tuple) else states[0]


def in_a_loop(cell, x, state, lengths=None, reverse=False):
    outputs = {}
    for step in range(len(x))[:: -1 if reverse else 1]:
        result = cell(x[step], state)
        has_output = len(tree_leaves(result)) > len(tree_leaves(state))
        output, new = result if has_output else (tree_leaves(result)[0], result)
        goes = torch.tensor(lengths or [len(x)] * x.shape[1]) > step

        def choose(then, otherwise, goes=goes):
            return torch.where(goes.view(-1, *[1] * (then.dim() - 1)), then, otherwise)

        outputs[step], state = choose(output, 0), tree_map(choose, new, state)
    return torch.stack([outputs[step] for step in range(len(x))]), state


def compare(module, x, state, **settings):
    """The module's results and gradients with those of its cell in a loop, in float64."""
    twin = copy.deepcopy(module.cell).double()
    twin.zero_grad(), module.zero_grad()

    def leaf(each, dtype):
        return each.to(dtype, copy=True).requires_grad_() if each.is_floating_point() else each

    ours, theirs = (
        tree_map(lambda each, dtype=dtype: leaf(each, dtype), (x, state))
        for dtype in (torch.float32, torch.float64)
    )
    got, wanted = (
        tree_leaves(module(*ours, **settings)),
        tree_leaves(in_a_loop(twin, *theirs, **settings, reverse=module.reverse)),
    )
    with torch.no_grad():
        unrecorded = tree_leaves(module(x, state, **settings))
    for own, plain, right in zip(got, unrecorded, wanted, strict=True):
        assert_close(own.detach(), right.detach())
        assert_close(plain, right.detach())
    loss_of(got).backward(), loss_of(wanted).backward()
    assert_same_gradients(
        [*tree_leaves(ours), *module.parameters()], [*tree_leaves(theirs), *twin.parameters()]
    )


@pytest.mark.parametrize("name", CELLS)
def test_a_traced_cell_equals_its_loop(name):
    cell, x, state = create(name)
    compare(trace_cell(cell, x[0], state), x, state)


@pytest.mark.parametrize("reverse", [False, True])
def test_lengths_and_directions(reverse):
    cell, x, state = create("normalized")
    module = trace_cell(cell, x[0], state, reverse=reverse)
    compare(module, x, state, lengths=[6, 0, 4])
    clean = module(x, state, [6, 0, 4])[0]
    x[4:, 1:] = torch.nan
    assert torch.equal(module(x, state, [6, 0, 4])[0], clean)
    with pytest.raises(ValueError, match=r"lengths is \[7, 0, 4\]"):
        module(x, state, [7, 0, 4])


class Step(nn.Module):
    def __init__(self, step):
        super().__init__()
        torch.manual_seed(0)
        self.step, self.linear, self.norm = step, nn.Linear(4, 4), nn.BatchNorm1d(4).eval()
        self.register_buffer("mask", torch.tensor([True, False, True, True]))
        self.register_buffer("level", torch.zeros(4))
        self.gain, self.cached = 1.0, None

    def forward(self, x, state):
        return self.step(self, x, state)


@pytest.mark.parametrize(
    "step",
    [
        lambda s, x, h: s.linear(x) + h * h.norm(dim=1, keepdim=True) * h.std(1, keepdim=True) / 9,
        lambda s, x, h: F.normalize(s.linear(x)) + h.norm(1, dim=1, keepdim=True) / 9,
        lambda s, x, h: torch.maximum(h, s.linear(x).relu()) + F.relu6(h) + h.clamp(0, 1),
        lambda s, x, h: s.linear(x) + h * ((x > 0) + (h > 0)) + (x > 0).cumsum(1),
        lambda s, x, h: torch.where((x > 0) * (h > 0), x, s.linear(h)) + torch.logical_and(x, h),
        lambda s, x, h: (s.linear(h + x) * 1e-6).expm1() * 1e6 + (x * 1e-6).log1p() * 1e6,
        lambda s, x, h: s.linear(h + x).tanh().expm1() + (h + x).abs().log1p(),
        lambda s, x, h: s.norm(s.linear(x)) + h[:, [2, 0, 1, 3]] - (x + h).max(1, True)[0],
        lambda s, x, h: h.clone().mul_(0.5).add_(s.linear(x)) * s.mask,
    ],
)
def test_from_a_state_of_zeros_where_functions_have_kinks(step):
    cell, x, h = Step(step), torch.randn(4, 3, 4), torch.zeros(3, 4)
    compare(trace_cell(cell, x[0], h), x, h)


def test_a_state_that_the_loss_does_not_use():
    def step(s, x, state):
        h = (s.linear(state[0]) + x).tanh()
        return h, 0.9 * state[1] + 0.1 * h

    cell, x, state = Step(step), torch.randn(20, 3, 4), (torch.randn(3, 4), torch.randn(3, 4))
    twin = copy.deepcopy(cell)
    loss_of(trace_cell(cell, x[0], state)(x, state)[:1]).backward()
    loss_of(in_a_loop(twin, x, state)[:1]).backward()
    assert_same_gradients(cell.linear.parameters(), twin.linear.parameters())


def test_the_padding_reaches_no_gradient():
    cell = Step(lambda s, x, h: (s.linear(x.log()) + h / x).tanh())
    x, h = torch.rand(4, 3, 4) + 0.5, torch.randn(3, 4)
    compare(trace_cell(cell, x[0], h), x, h, lengths=[0, 4, 1])


def test_masks_numbers_and_caches_never_go_stale():
    def step(s, x, h):
        s.cached = s.linear.bias.exp() if s.cached is None else s.cached
        return (x * s.cached + h * s.mask * s.gain).tanh()

    cell, x, h = Step(step), torch.randn(4, 3, 4), torch.randn(3, 4)
    module = trace_cell(cell, x[0], h)
    for change in (
        cell.mask.logical_not_,
        cell.linear.bias.data.neg_,
        partial(setattr, cell, "gain", 2),
    ):
        module(x, h), change()
        assert_close(module(x, h)[0].detach(), in_a_loop(copy.deepcopy(cell), x, h)[0].detach())


@pytest.mark.parametrize("name", ["level", "gain"])
def test_a_cell_that_changes_itself_is_refused(name):
    def step(s, x, h):
        setattr(s, name, getattr(s, name) + 1)
        return x + h * getattr(s, name)

    with pytest.raises(rnn_c.UnsupportedError, match=f"changes its {name} in each step"):
        trace_cell(Step(step), torch.ones(3, 4), torch.ones(3, 4))


def test_a_dict_of_states_may_come_in_any_order():
    cell = Step(lambda s, x, h: (h["a"] * x + h["b"], {"a": h["a"] / 2, "b": h["b"] + x}))
    x, a, b = torch.randn(4, 3, 4), torch.randn(3, 4), torch.randn(3, 4)
    module = trace_cell(cell, x[0], {"a": a, "b": b})
    assert torch.equal(module(x, {"a": a, "b": b})[0], module(x, {"b": b, "a": a})[0])
    with pytest.raises(TypeError, match="not laid out as the example"):
        module(x, (a, b))


def test_a_negative_token_id_is_refused():
    cell, ids, state = create("tokens")
    with pytest.raises(rnn_c.Error, match="index"):
        trace_cell(cell, ids[0], state)(ids - 7, state)


def test_other_sizes_the_layout_and_the_default_state():
    cell, x, state = create("normalized")
    module = pickle.loads(pickle.dumps(trace_cell(cell, x[0], state, batch_first=True)))
    for rows, steps in (1, 1), (4, 9):
        x, zeros = torch.randn(rows, steps, 5), (torch.zeros(rows, 6),) * 2
        assert_close(
            module(x)[0].detach().transpose(0, 1),
            in_a_loop(cell, x.transpose(0, 1), zeros)[0].detach(),
        )


def test_weights_never_go_stale():
    cell, x, state = create("matrix")
    module = trace_cell(cell, x[0], state)
    optimizer = torch.optim.SGD(module.parameters(), 0.01)
    for change in (
        lambda: None,
        optimizer.step,
        lambda: cell.scale.mul_(2),
        lambda: cell.decay.data.neg_(),
        lambda: cell.decay.requires_grad_(False),
    ):
        change()
        compare(module, x, state)


def test_several_calls_before_a_backward():
    cell, x, state = create("normalized")
    module, twin = trace_cell(cell, x[0], state), copy.deepcopy(cell).double()
    first, middle = module(x[:4], state)
    loss_of([torch.cat([first, module(x[4:], middle)[0]])]).backward()
    loss_of(in_a_loop(twin, x.double(), tree_map(torch.Tensor.double, state))[:1]).backward()
    assert_same_gradients(cell.parameters(), twin.parameters())


def test_its_model_runs_and_streams_without_torch(tmp_path):
    cell, x, state = create("normalized", rows=1)
    module = trace_cell(cell, x[0], state)
    module.to_model().save(tmp_path / "cell.safetensors")
    session = rnn_c.Session(rnn_c.Plan(rnn_c.Model.load(tmp_path / "cell.safetensors")))
    chunks = [
        session.run({"input": part.numpy()}, continued=True)["output"] for part in x.split([1, 5])
    ]
    assert_close(np.concatenate(chunks), module(x)[0].detach(), GRADIENT_TOLERANCE)


@pytest.mark.parametrize(
    ("step", "error", "message"),
    [
        (lambda x, h: torch.lgamma(x + h), rnn_c.UnsupportedError, "uses aten.lgamma"),
        (
            lambda x, h: F.dropout(x + h),
            rnn_c.UnsupportedError,
            "uses aten.(native_dropout|bernoulli|rand)",
        ),
        (lambda x, h: h + torch.randn(2, 3), rnn_c.UnsupportedError, "uses aten.randn"),
        (lambda x, h: x.div(h, rounding_mode="floor"), rnn_c.UnsupportedError, "aten.div.* rounds"),
        (lambda x, h: x * OUTSIDE, rnn_c.UnsupportedError, "is no parameter"),
        (lambda x, h: x if h.sum() > 0 else h, Exception, "data-dependent|_local_scalar_dense"),
        (lambda x, h: torch.cat([x, h], 1), TypeError, r"a state of \[2, 3\] into one of \[2, 6\]"),
        (lambda x, h: (x, h, h), TypeError, "must return its next state"),
    ],
)
def test_what_cannot_be_traced_is_named(step, error, message):
    cell = nn.Module()
    cell.forward = step
    with pytest.raises(error, match=message):
        trace_cell(cell, torch.ones(2, 3), torch.ones(2, 3))


OUTSIDE = torch.ones(3, requires_grad=True)


def test_a_detached_value_passes_no_gradient():
    cell = nn.Module()
    cell.forward = lambda x, h: x * h.detach()
    x, h = torch.randn(3, 2, 3), torch.randn(2, 3)
    compare(trace_cell(cell, x[0], h), x, h)


class Spike(torch.autograd.Function):
    forward = staticmethod(lambda context, x: (x > 0).float())
    backward = staticmethod(lambda context, gradient: gradient)


class Clipped(torch.autograd.Function):
    forward = staticmethod(lambda context, x: x.clone())
    backward = staticmethod(lambda context, gradient: gradient.clamp(-50, 50))


@pytest.mark.parametrize("function", [Spike, Clipped])
def test_a_gradient_that_the_cell_defines_itself_is_refused(function):
    cell = nn.Module()
    cell.forward = lambda x, h: function.apply(x + h)
    x, h = torch.randn(3, 2, 3), torch.randn(2, 3)
    module = trace_cell(cell, x[0], h)
    assert torch.equal(module(x, h)[0], in_a_loop(cell, x, h)[0])
    with pytest.raises(rnn_c.UnsupportedError, match="not that of its operators"):
        module(x.requires_grad_(), h)


@pytest.mark.parametrize("kind", ["LSTMCell", "GRUCell", "RNNCell"])
@pytest.mark.parametrize("bias", [True, False])
def test_a_drop_in_cell_equals_torchs(kind, bias):
    torch.manual_seed(0)
    theirs = getattr(nn, kind)(200, 300, bias=bias)
    ours = rnn_c.torch.swap_modules(nn.Sequential(copy.deepcopy(theirs)))[0]
    assert type(ours) is getattr(rnn_c.torch, kind)
    x, state, wanted = torch.randn(64, 200), None, None
    with torch.no_grad():
        for _ in range(3):
            state, wanted = ours(x, state), theirs(x, wanted)
            for module in ours, theirs:
                module.weight_hh.data *= 0.9
    assert rnn_c.torch._modules.PLANS[ours].inference is not None
    for got, right in zip(tree_leaves(state), tree_leaves(wanted), strict=True):
        assert_close(got, right)
    for module in ours, theirs:
        loss_of(tree_leaves(module(x[0]))).backward()
    assert_same_gradients(ours.parameters(), theirs.parameters())
