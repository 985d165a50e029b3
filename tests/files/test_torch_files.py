"""What torch.save and torch.jit.save write, against the modules that they were given."""

import argparse
import collections
import pickle
import random
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from both_hosts import assert_close, assert_refused, load, session_of
from torch import nn

pytestmark = pytest.mark.filterwarnings("ignore")
SELECTION = "rnn,norm,head"
FORMATS = {
    "zip": {},
    "zip of protocol 5": {"pickle_protocol": 5},
    "old": {"_use_new_zipfile_serialization": False},
    "old of protocol 4": {"_use_new_zipfile_serialization": False, "pickle_protocol": 4},
}
each_format = pytest.mark.parametrize("form", FORMATS.values(), ids=FORMATS)


class Tagger(nn.Module):
    def __init__(self, seed=0, batch_first=False):
        super().__init__()
        torch.manual_seed(seed)
        chosen = random.Random(seed)
        units, directions = chosen.randint(2, 20), chosen.randint(1, 2)
        self.rnn = chosen.choice([nn.LSTM, nn.GRU])(
            3, units, chosen.randint(1, 3), bidirectional=directions == 2, batch_first=batch_first
        )
        self.norm = nn.LayerNorm(units * directions)
        self.head = nn.Linear(units * directions, 4)

    def forward(self, x):
        return self.head(self.norm(self.rnn(x)[0]))


def assert_gives(model, module):
    x = torch.randn(6, 2, 3)
    wanted = module.float()(x)
    wanted = wanted[0] if isinstance(wanted, tuple) else wanted
    assert_close(session_of(model).execute(x.numpy()), wanted.detach().numpy())


def suggested(message):
    return re.search(r'such as "(.*?)"', message)[1]


def rewrite_zip(change, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile("file") as archive:
        members = {name: change(name, archive.read(name)) for name in archive.namelist()}
    with zipfile.ZipFile("file", "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


@each_format
@pytest.mark.parametrize("seed", range(4))
def test_a_state_dict(form, seed):
    module = Tagger(seed).to([torch.float32, torch.float64, torch.float16, torch.bfloat16][seed])
    torch.save(module.state_dict(), "file", **form)
    assert_gives(load("file", SELECTION), module)
    assert_gives(load("file", suggested(assert_refused("file", "does not record"))), module)


def trained_checkpoint(module):
    optimizer = torch.optim.Adam(module.parameters())
    module(torch.ones(2, 1, 3)).sum().backward()
    optimizer.step()
    return {
        "epoch": 2**70,
        "model_state_dict": module.state_dict(),
        "optimizer": optimizer.state_dict(),
        "loss": torch.tensor(0.5, requires_grad=True),
        "class_weights": torch.ones(4),
        "seeds": (torch.get_rng_state(), np.random.get_state(), {1, 2}, b"\xff"),
        "settings": argparse.Namespace(rate=np.float32(0.1), folder=Path("runs")),
        "words": collections.defaultdict(int, {str(number): number for number in range(3000)}),
    }


CHECKPOINTS = {
    "with an optimizer": trained_checkpoint,
    "of Lightning": lambda module: {
        "state_dict": nn.ModuleDict({"net": module}).state_dict(),
        "callbacks": {"ModelCheckpoint": {"best_model_score": torch.tensor(1.0)}},
    },
    "in a list": lambda module: [module.state_dict(), 7],
    "deeper": lambda module: {"run": {"best": {"weights": module.state_dict()}}},
    "of parameters": lambda module: dict(module.named_parameters()),
    "beside its settings": lambda module: {**module.state_dict(), "config": {"units": 3}},
    "of DataParallel": lambda module: nn.DataParallel(module).state_dict(),
}


@each_format
@pytest.mark.parametrize("kind", CHECKPOINTS)
def test_a_checkpoint(form, kind):
    module = Tagger()
    torch.save(CHECKPOINTS[kind](module), "file", **form)
    assert_gives(load("file", SELECTION), module)


def test_a_lone_module_in_a_checkpoint_needs_no_selection():
    module = nn.LSTM(3, 5, 2)
    torch.save({"model": module.state_dict(), "epoch": 1}, "file")
    assert_gives(load("file"), module)


def test_several_state_dicts_are_told_apart():
    first, second = Tagger(), Tagger()
    nn.init.normal_(second.head.weight)
    torch.save({"model": first.state_dict(), "ema": second.state_dict()}, "file")
    message = assert_refused("file", '2 state dicts.*"model.", "ema."')
    assert_gives(load("file", suggested(message)), first)
    assert_gives(load("file", "ema.rnn,ema.norm,ema.head"), second)
    assert_refused("file", "ema.rnn.*model.rnn", SELECTION)


@each_format
def test_views_of_one_storage_as_cudnn_leaves_them(form):
    module = Tagger(1)
    weights = module.state_dict()
    flat = torch.zeros(2 * sum(each.numel() for each in weights.values()) + 5)
    start, views = 5, {}
    for name, tensor in weights.items():
        every_other = flat[start : start + 2 * tensor.numel() : 2]
        views[name] = every_other.view(tensor.shape[::-1]).t().copy_(tensor)
        start += 2 * tensor.numel()
    views["norm.weight"] = torch.ones(1).expand_as(module.norm.weight)
    torch.save(views, "file", **form)
    assert_gives(load("file", SELECTION), module)


@each_format
def test_tensors_saved_from_a_gpu(form, monkeypatch):
    monkeypatch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:1")
    torch.save(Tagger().state_dict(), "file", **form)
    assert b"cuda:1" in Path("file").read_bytes()
    assert_gives(load("file", SELECTION), Tagger())


def test_tied_weights_and_weight_norm():
    torch.manual_seed(0)
    embed, head = nn.Embedding(9, 4), nn.Linear(4, 9)
    head.weight = embed.weight
    rnn = nn.utils.parametrizations.weight_norm(nn.GRU(4, 4), "weight_hh_l0")
    torch.save(nn.ModuleDict({"embed": embed, "rnn": rnn, "head": head}).state_dict(), "file")
    model = load("file", suggested(assert_refused("file", "does not record")))
    tokens = torch.tensor([[1, 8], [0, 3]])
    wanted = head(rnn(embed(tokens))[0]).detach().numpy()
    assert_close(session_of(model).execute(tokens.numpy()), wanted)
    assert not model.metadata


def test_an_archive_that_was_packed_again_or_has_no_checksums():
    torch.serialization.set_crc32_options(False)
    try:
        torch.save(Tagger().state_dict(), "unchecked")
    finally:
        torch.serialization.set_crc32_options(True)
    assert_gives(load("unchecked", SELECTION), Tagger())
    torch.save(Tagger().state_dict(), "file")
    rewrite_zip(lambda name, content: content, zipfile.ZIP_DEFLATED)
    assert_gives(load("file", SELECTION), Tagger())


def test_an_archive_from_a_big_endian_machine():
    def swap(name, content):
        if "/data/" in name:
            return np.frombuffer(content, "f4").byteswap().tobytes()
        return b"big" if name.endswith("byteorder") else content

    torch.save(Tagger().state_dict(), "file")
    rewrite_zip(swap)
    assert_gives(load("file", SELECTION), Tagger())


WHOLE = {
    "pickled": lambda module: torch.save(module, "file"),
    "pickled of old": lambda module: torch.save(module, "file", **FORMATS["old"]),
    "in a checkpoint": lambda module: torch.save({"model": module, "epoch": 1}, "file"),
}


@pytest.mark.parametrize("kind", WHOLE)
@pytest.mark.parametrize("batch_first", [False, True])
def test_a_whole_module_offers_its_weights(kind, batch_first):
    module = Tagger(2, batch_first)
    WHOLE[kind](module)
    message = assert_refused("file", "whole.*Tagger.*never run.*torch.onnx.export")
    assert_gives(load("file", suggested(message)), module)


@pytest.mark.parametrize("compiled", [torch.jit.script, torch.jit.trace])
def test_torchscript_offers_its_weights(compiled):
    examples = [torch.zeros(2, 1, 3)] if compiled is torch.jit.trace else []
    compiled(Tagger(), *examples).save("file")
    assert_gives(load("file", suggested(assert_refused("file", "TorchScript"))), Tagger())


def test_a_whole_module_keeps_its_epsilons():
    module = Tagger()
    module.norm.eps = 0.5
    for norm in module.norm, nn.BatchNorm1d(module.head.in_features, 0.25):
        module.norm = norm.eval()
        torch.save({"model": module, "loss": nn.CrossEntropyLoss(torch.ones(4))}, "file")
        x = torch.randn(6, 1, 3)
        wanted = module.head(norm(module.rnn(x)[0][:, 0])).detach().numpy()
        assert_close(session_of(load("file", SELECTION)).execute(x.numpy())[:, 0], wanted)


class Rectified(nn.LSTM):
    def forward(self, x):
        return super().forward(x)[0].relu()


def test_a_subclass_of_lstm_may_do_more():
    module = Rectified(3, 4)
    torch.save(module, "file")
    selection = suggested(assert_refused("file", "Rectified.*never run"))
    assert_gives(load("file", selection + ",+relu"), module)


def test_a_state_dict_for_each_part():
    module = Tagger()
    torch.save({name: part.state_dict() for name, part in module.named_children()}, "file")
    assert_gives(load("file", suggested(assert_refused("file", "3 state dicts"))), module)


def test_a_large_vocabulary_is_no_attack():
    words = [str(number) for number in range(800_000)]
    ids = {word: [number] for number, word in enumerate(words)}
    torch.save({"model": Tagger().state_dict(), "ids": ids}, "file")
    assert_gives(load("file", SELECTION), Tagger())


def test_a_module_around_one_lstm_may_do_more():
    module = nn.ModuleDict({"lstm": nn.LSTM(3, 4), "squash": nn.Tanh()})
    torch.save(module, "file")
    assert suggested(assert_refused("file", "never run")) == "lstm"
    module.register_buffer("gain", torch.ones(1))
    torch.save(module, "file")
    assert_refused("file", 'never run.*left over.*"gain"')
    torch.save(module.lstm, "file")
    assert_gives(load("file"), module.lstm)


def quantized():
    return torch.ao.quantization.quantize_dynamic(Tagger(), {nn.LSTM, nn.GRU, nn.Linear})


def with_weight(weight):
    return {"weight": weight, "bias": torch.zeros(2)}


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: torch.zeros(3), "holds one tensor.*state_dict"),
        (lambda: {"x": torch.zeros(3), "y": [1]}, 'keys "x", "y"'),
        (lambda: torch.optim.SGD(Tagger().parameters()).state_dict(), "no module's weights"),
        (lambda: quantized().state_dict(), "is quantized"),
        (lambda: with_weight(torch.eye(2).to_sparse()), '"weight"'),
        (lambda: with_weight(torch.empty(2, 2, device="meta")), '"weight"'),
        (lambda: with_weight(torch._neg_view(torch.eye(2))), '"weight"'),
    ],
)
def test_what_has_no_plain_weights_is_named(make, cause):
    torch.save(make(), "file")
    assert_refused("file", cause)


def test_frozen_torchscript_is_to_be_exported():
    torch.jit.freeze(torch.jit.script(Tagger().eval())).save("file")
    assert_refused("file", "frozen.*torch.onnx.export")


class Trap:
    def __reduce__(self):
        return open, ("sprung", "w")


@each_format
def test_nothing_in_a_pickle_is_called(form):
    torch.save({"trap": Trap(), "model": Tagger().state_dict()}, "file", **form)
    assert_gives(load("file", SELECTION), Tagger())
    Path("file").write_bytes(pickle.dumps(Trap()))
    assert_refused("file", "Python pickle")
    Path("file").write_bytes(pickle.dumps(Tagger().state_dict()))
    assert_refused("file", "Python pickle")
    assert not Path("sprung").exists()
