"""Gradients and whole training runs, against PyTorch's autograd and optimizers in float64."""

import ctypes
import random
import re

import numpy as np
import pytest
import safetensors.torch
import torch
from library import RNN, assert_close, call, create, plans, rnn, sessions
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

ROLES = {
    "weight_ih": "INPUT_WEIGHTS",
    "weight_hh": "HIDDEN_WEIGHTS",
    "bias_ih": "INPUT_BIAS",
    "bias_hh": "HIDDEN_BIAS",
    "weight_hr": "PROJECTION_WEIGHTS",
    "weight": "INPUT_WEIGHTS",
    "bias": "INPUT_BIAS",
}


class Stack(nn.Module):
    def __init__(self, core, outputs, vocabulary=0):
        super().__init__()
        self.embed = nn.Embedding(vocabulary, core.input_size) if vocabulary else None
        self.core = core
        self.head = nn.Linear(
            (core.proj_size or core.hidden_size) * (1 + core.bidirectional), outputs
        )
        self.first_layer = int(vocabulary > 0)
        self.double()

    def forward(self, x, lengths, states=None):
        """The padding of the output is 0."""
        packed = pack_padded_sequence(x, lengths, enforce_sorted=False)
        if self.embed:
            packed = packed._replace(data=self.embed(packed.data))
        packed, final = self.core(packed, states)
        y = pad_packed_sequence(packed._replace(data=self.head(packed.data)), total_length=len(x))
        return y[0], final

    def load(self):
        file = safetensors.torch.save(self.state_dict())
        core = f"core:{self.core.nonlinearity}" if type(self.core) is nn.RNN else "core"
        selection = "embed:embedding," * self.first_layer + f"{core},head"
        return create("model_load_memory", file, len(file), selection.encode())

    def places(self):
        """Each parameter, with our layer, direction and role for it."""
        if self.embed:
            yield self.embed.weight, (0, 0, "EMBEDDING_WEIGHTS")
        for name, parameter in self.core.named_parameters():
            role, layer, reverse = re.fullmatch(r"(.*)_l(\d)(_reverse)?", name).groups()
            yield parameter, (self.first_layer + int(layer), int(bool(reverse)), ROLES[role])
        for name, parameter in self.head.named_parameters():
            yield parameter, (self.first_layer + self.core.num_layers, 0, ROLES[name])


def f32(tensor):
    return tensor.detach().float().contiguous().numpy()


def blank(tensor):
    return np.full(tensor.shape, np.nan, np.float32)


def assert_gradient(got, tensor):
    assert_close(got, tensor.grad.numpy(), 5e-5)


def size(most):
    return 1 if random.random() < 0.15 else random.randint(2, most)


def random_core():
    kind, hidden = random.choice([nn.LSTM, nn.LSTM, nn.GRU, nn.RNN]), size(130)
    extra = {"bias": random.random() < 0.8, "bidirectional": random.random() < 0.5}
    if kind is nn.RNN:
        extra["nonlinearity"] = random.choice(["tanh", "relu"])
    if kind is nn.LSTM and hidden > 1 and random.random() < 0.4:
        extra["proj_size"] = random.randint(1, hidden - 1)
    return kind(size(70), hidden, random.randint(1, 3), **extra)


def execute(session, x, lengths, output, flags=0):
    call("session_set_lengths", session, lengths.int().numpy())
    name, data = ("execute", f32(x)) if x.is_floating_point() else ("execute_tokens", x.numpy())
    call(name, session, *x.shape[:2], data, output, flags | RNN["USE_LENGTHS"])


@pytest.mark.parametrize("seed", range(80))
def test_every_gradient_of_a_random_stack(seed):
    random.seed(seed)
    torch.manual_seed(seed)
    core = random_core()
    stack = Stack(core, size(30), vocabulary=20 * (seed % 3 == 0))
    steps, batch = size(40), size(40)
    lengths = torch.randint(1, steps + 1, (batch,))
    padding = torch.arange(steps)[:, None] >= lengths
    if stack.embed:
        x = torch.randint(20, (steps, batch), dtype=torch.int32).masked_fill(padding, -1)
    else:
        x = torch.randn(steps, batch, core.input_size).masked_fill(padding[..., None], np.nan)
        x = x.double().requires_grad_()
    widths = {"HIDDEN": core.proj_size or core.hidden_size}
    widths |= {"CELL": core.hidden_size} if type(core) is nn.LSTM else {}
    shape = (core.num_layers, 1 + core.bidirectional, batch)
    initial = {name: torch.randn(*shape, width).double() for name, width in widths.items()}
    final_slopes = {name: torch.randn(*shape, width) for name, width in widths.items()}

    states = [state.requires_grad_().flatten(0, 1) for state in initial.values()]
    y, final = stack(x, lengths, tuple(states) if len(states) == 2 else states[0])
    dy = torch.randn(y.shape)
    torch.autograd.backward(
        [y, *(final if len(states) == 2 else [final])],
        [dy.double(), *(slope.flatten(0, 1).double() for slope in final_slopes.values())],
    )

    each_state = [(name, at, stack.first_layer + at) for name in widths for at in range(shape[0])]
    switches = ["OPTION_TRAINING", "OPTION_RECOMPUTE"][: 1 + seed % 2]
    for session in sessions(stack.load(), *switches):
        for name, at, layer in each_state:
            call("session_set_state", session, layer, name, f32(initial[name][at]))
            call(
                "session_set_state",
                session,
                layer,
                f"FINAL_{name}_GRADIENT",
                f32(final_slopes[name][at]),
            )
        execute(session, x, lengths, blank(y), RNN["CONTINUE"])
        dx = np.empty(0, np.float32) if stack.embed else blank(x)
        call("backward", session, f32(dy.masked_fill(padding[..., None], np.nan)), dx, 0)
        if not stack.embed:
            assert_gradient(dx, x)
        for name, at, layer in each_state:
            got = blank(initial[name][at])
            call("session_get_state", session, layer, f"INITIAL_{name}_GRADIENT", got)
            assert_close(got, initial[name].grad[at].numpy(), 5e-5)
        for parameter, place in stack.places():
            call("session_get_gradient", session, *place, "PYTORCH", got := blank(parameter))
            assert_gradient(got, parameter)


def labelled_batch():
    """A step's label is the token before it."""
    tokens = torch.randint(8, (12, 16), dtype=torch.int32)
    return tokens, torch.randint(1, 13, (16,)), tokens.roll(1, 0)


def numeric_batch():
    """A step's target is the running mean."""
    x = torch.randn(12, 16, 3).double()
    return x, torch.randint(1, 13, (16,)), x.cumsum(0) / torch.arange(1, 13)[:, None, None]


def pytorch_losses(stack, optimizer, batches):
    for x, lengths, wanted in batches:
        valid = torch.arange(len(x))[:, None] < lengths
        y = stack(x, lengths)[0][valid]
        if stack.embed:
            loss = nn.functional.cross_entropy(y, wanted[valid].long())
        else:
            loss = nn.functional.mse_loss(y, wanted[valid])
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(stack.parameters(), 0.3)
        optimizer.step()
        yield loss.item()


def our_losses(plan, kind, settings, batches, width):
    session, optimizer = create("session_create", plan), create("optimizer_create", plan, kind)
    for key, value in (settings | {"MAX_GRADIENT_NORM": 0.3}).items():
        call("optimizer_set", optimizer, f"OPTIMIZER_{key}", value)
    for x, lengths, wanted in batches:
        y, loss = np.empty((*x.shape[:2], width), np.float32), ctypes.c_double()
        execute(session, x, lengths, y)
        if wanted.is_floating_point():
            call("mean_squared_error", session, y, f32(wanted), y, ctypes.byref(loss))
        else:
            call("cross_entropy", session, y, wanted.numpy(), y, ctypes.byref(loss))
        call("backward", session, y, None, 0, 0)
        call("optimizer_step", optimizer, session)
        yield loss.value


@pytest.mark.parametrize("kind", ["ADAMW", "SGD"])
@pytest.mark.parametrize("labelled", [True, False])
def test_200_steps_follow_pytorchs_losses(kind, labelled):
    torch.manual_seed(0)
    if labelled:
        stack = Stack(nn.LSTM(10, 24, 2, bidirectional=True), 8, vocabulary=8)
    else:
        stack = Stack(nn.GRU(3, 20), 3)
    model = stack.load()
    batches = [labelled_batch() if labelled else numeric_batch() for _ in range(200)]
    if kind == "ADAMW":
        settings = {"LEARNING_RATE": 0.005}
        optimizer = torch.optim.AdamW(stack.parameters(), 0.005)
    else:
        settings = {"LEARNING_RATE": 0.3, "MOMENTUM": 0.9, "WEIGHT_DECAY": 1e-3}
        optimizer = torch.optim.SGD(stack.parameters(), 0.3, 0.9, weight_decay=1e-3)
    wanted = list(pytorch_losses(stack, optimizer, batches))
    assert wanted[-1] < wanted[0] / 3

    for plan in plans(model, "OPTION_TRAINING"):
        got = list(our_losses(plan, kind, settings, batches, stack.head.out_features))
        np.testing.assert_allclose(got, wanted, rtol=1e-4)


def test_the_program_reports_pytorchs_losses(tmp_path, monkeypatch):
    """With one batch for each epoch, the order of the examples does not matter."""
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    stack = Stack(nn.GRU(3, 20), 3)
    safetensors.torch.save_file(stack.state_dict(), "start")
    training, validation = numeric_batch(), numeric_batch()
    for name, *parts in zip(["x", "lengths", "y"], training, validation, strict=True):
        np.save(
            name, torch.cat([part.transpose(0, 1) if part.ndim > 1 else part for part in parts])
        )
    command = (
        "train start x.npy y.npy -s core,head --lengths lengths.npy --loss mse -o trained "
        "--validation-share 0.5 --batch 16 --epochs 20 --max-gradient-norm 0.3 "
        "--learning-rate 0.02 --warmup-share 0.2 --cosine"
    )
    printed = rnn(*command.split())

    rates = [*np.linspace(0.005, 0.02, 4), *(0.01 + 0.01 * np.cos(np.pi * np.arange(16) / 16))]
    optimizer = torch.optim.AdamW(stack.parameters())
    for line, rate in zip(printed.splitlines(), rates, strict=True):
        optimizer.param_groups[0]["lr"] = rate
        wanted = [*pytorch_losses(stack, optimizer, [training])]
        wanted += pytorch_losses(stack, torch.optim.SGD(stack.parameters(), 0), [validation])
        np.testing.assert_allclose(
            np.array(re.findall(r"loss ([^,]+)", line), float), wanted, rtol=1e-4
        )
    trained = safetensors.torch.load_file("trained")
    assert_close(trained["layers.1.0.input_weights"], stack.head.weight.detach().numpy())
