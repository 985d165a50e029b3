"""Random PyTorch stacks, saved as state dicts, against PyTorch's own results in float64."""

import json
import random

import numpy as np
import pytest
import safetensors
import safetensors.torch
import torch
from library import RNN, assert_close, assert_state, call, create, rnn, sessions
from torch import nn


def random_recurrent(inputs):
    kind = random.choice([nn.LSTM, nn.LSTM, nn.GRU, nn.RNN])
    hidden = random.randint(2, 70)
    extra = {"bias": random.random() < 0.8, "bidirectional": random.random() < 0.5}
    if kind is nn.RNN:
        extra["nonlinearity"] = random.choice(["tanh", "relu"])
    if kind is nn.LSTM and random.random() < 0.4:
        extra["proj_size"] = random.randint(1, hidden - 1)
    return kind(inputs, hidden, random.randint(1, 3), **extra)


def output_width(module):
    return (module.proj_size or module.hidden_size) * (1 + module.bidirectional)


@pytest.mark.parametrize("seed", range(60))
def test_a_random_stack(seed):
    random.seed(seed)
    torch.manual_seed(seed)
    stack = nn.ModuleDict({"embed": nn.Embedding(50, random.randint(1, 40))})
    stack["lower"] = random_recurrent(stack["embed"].embedding_dim)
    stack["upper"] = random_recurrent(output_width(stack["lower"]))
    stack["fc"] = nn.Linear(output_width(stack["upper"]), 17)
    stack["head"] = nn.Linear(17, 5, bias=seed % 2 == 0)
    stack.to([torch.float32, torch.float16, torch.bfloat16, torch.float64][seed % 4])
    file = safetensors.torch.save(stack.state_dict())
    names = [
        f"{name}:{stack[name].nonlinearity}" if type(stack[name]) is nn.RNN else name
        for name in ("lower", "upper")
    ]
    selection = ",".join(["embed:embedding", *names, "fc:elu", "head:log_softmax"])
    model = create("model_load_memory", file, len(file), selection.encode())

    steps, batch = random.randint(1, 20), random.randint(1, 15)
    tokens = torch.randint(50, (steps, batch), dtype=torch.int32)
    lengths = torch.randint(1, steps + 1, (batch,), dtype=torch.int32)
    stack.double().requires_grad_(False)
    packed = nn.utils.rnn.pack_padded_sequence(
        stack["embed"](tokens), lengths, enforce_sorted=False
    )
    states = []  # for each layer: {which: [directions, batch, width]}
    for module in stack["lower"], stack["upper"]:
        packed, final = module(packed)
        parts = [
            part.chunk(module.num_layers) for part in (final if type(final) is tuple else [final])
        ]
        states += [
            dict(zip(["HIDDEN", "CELL"], layer, strict=False)) for layer in zip(*parts, strict=True)
        ]
    scores = stack["head"](nn.functional.elu(stack["fc"](packed.data))).log_softmax(1)
    wanted = nn.utils.rnn.pad_packed_sequence(packed._replace(data=scores), total_length=steps)[0]

    for session in sessions(model):
        got = np.full(wanted.shape, np.nan, np.float32)
        call("session_set_lengths", session, lengths.numpy())
        call("execute_tokens", session, steps, batch, tokens.numpy(), got, RNN["USE_LENGTHS"])
        assert_close(got, wanted.numpy())
        for layer, state in enumerate(states, start=1):
            for which, values in state.items():
                assert_state(session, layer, which, values.numpy())


@pytest.mark.parametrize("dtype", ["<f4", ">f8", "<f2", "<i8", "u1"])
@pytest.mark.parametrize("order", "CF")
def test_the_program_reads_and_writes_what_numpy_does(tmp_path, dtype, order):
    torch.manual_seed(0)
    gru = nn.GRU(3, 4, batch_first=True).requires_grad_(False)
    safetensors.torch.save_file(gru.state_dict(), tmp_path / "gru")
    data = np.asarray((torch.rand(2, 5, 3) * 3).numpy(), dtype, order)
    np.save(tmp_path / "in.npy", data)
    rnn("run", tmp_path / "gru", tmp_path / "in.npy", "--batch-first", "-o", tmp_path / "out.npy")
    wanted = gru(torch.from_numpy(data.astype(np.float32)))[0]
    assert_close(np.load(tmp_path / "out.npy"), wanted.numpy())


def test_safetensors_reads_a_saved_model(tmp_path):
    cell = nn.LSTMCell(3, 4)
    labels = json.dumps(["é", '"'], ensure_ascii=False)
    safetensors.torch.save_file(cell.state_dict(), tmp_path / "cell", {"labels": labels})
    rnn("convert", tmp_path / "cell", tmp_path / "saved")
    with safetensors.safe_open(tmp_path / "saved", "pt") as saved:
        assert saved.metadata()["labels"] == labels
        assert saved.metadata()["librnn_c.format"] == "1"
        assert torch.equal(saved.get_tensor("layers.0.0.hidden_weights"), cell.weight_hh)
        assert torch.equal(saved.get_tensor("layers.0.0.hidden_bias"), cell.bias_hh)


def test_a_pickle_is_refused_with_advice(tmp_path):
    torch.save(nn.LSTM(2, 2).state_dict(), tmp_path / "model.pt")
    with pytest.raises(AssertionError, match=r"PyTorch pickle.*rnn convert"):
        create("model_load", bytes(tmp_path / "model.pt"), None)
