"""Follows the advice in each refusal of a state dict, and compares the result with PyTorch's."""

import ctypes
import random
import re

import numpy as np
import pytest
import safetensors.torch
import torch
from library import assert_close, call, create, rnn, sessions
from torch import nn
from torch.nn.utils import parametrizations, parametrize, prune

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
STEPS, BATCH = 6, 3


class Chain(nn.Module):
    """Runs its modules in the order given. `states` names each recurrent one's initial states."""

    def __init__(self, states=None, **members):
        super().__init__()
        self.states = states or {}
        self.order = [name for name, member in members.items() if isinstance(member, nn.Module)]
        for name, member in members.items():
            setattr(self, name, member if name in self.order else nn.Parameter(member))

    def forward(self, x):
        for name in self.order:
            module = getattr(self, name)
            if isinstance(module, nn.RNNBase):
                x = module(x, self.initial_states(module, self.states.get(name, [])))[0]
            elif isinstance(module, nn.BatchNorm1d):
                x = module(x.flatten(0, 1)).view_as(x)
            else:
                x = module(x)
        return x

    def initial_states(self, module, names):
        count = module.num_layers * (1 + module.bidirectional)
        states = [getattr(self, name) for name in names]
        states = [each.view(-1, 1, each.shape[-1]).expand(count, BATCH, -1) for each in states]
        return states[0] if len(states) == 1 else tuple(states) or None


def sequential(*modules):
    return Chain(**{str(index): module for index, module in enumerate(modules)})


def randomized(norm):
    for name, tensor in norm.state_dict().items():
        if tensor.is_floating_point():
            tensor.uniform_(0.05 if name == "running_var" else -1, 1)
    return norm


def batch_norm(width, **options):
    return randomized(nn.BatchNorm1d(width, **options))


def layer_norm(width, **options):
    return randomized(nn.LayerNorm(width, **options))


def lstm_and(**members):
    return Chain(rnn=nn.LSTM(5, 8), **members)


def tied(bias):
    network = Chain(encoder=nn.Embedding(19, 8), rnn=nn.LSTM(8, 8), decoder=nn.Linear(8, 19, bias))
    network.decoder.weight = network.encoder.weight
    return network


def with_second_name():
    network = lstm_and(fc=nn.Linear(8, 3))
    network.head = network.fc
    return network


def run_twice():
    shared = nn.GRU(5, 5)
    return Chain(first=shared, second=shared, fc=nn.Linear(5, 2))


class Saved:
    """A module and its file."""

    def __init__(self, network, folder):
        self.network, self.path = network.eval(), folder / "model.safetensors"
        safetensors.torch.save_model(network, self.path, {"note": "kept"})

    def load(self, selection=None):
        return create("model_load", bytes(self.path), selection and selection.encode())

    def refusal(self, selection=None):
        with pytest.raises(AssertionError) as refused:
            self.load(selection)
        return str(refused.value).splitlines()[0]

    def suggestion(self, selection=None):
        return re.search('such as "([^"]*)"', self.refusal(selection))[1]

    def check(self, selection, x=None):
        model = self.load(selection)
        vocabulary = query(model, "VOCABULARY_SIZE")
        if vocabulary:
            x = torch.randint(vocabulary, (STEPS, BATCH), dtype=torch.int32)
        elif x is None:
            x = torch.randn(STEPS, BATCH, query(model, "INPUT_SIZE"))
        with torch.no_grad():
            wanted = self.network.double()(x if vocabulary else x.double())
        wanted = (wanted[0] if isinstance(wanted, tuple) else wanted).numpy()
        for session in sessions(model):
            got = np.full(wanted.shape, np.nan, np.float32)
            function = "execute_tokens" if vocabulary else "execute"
            call(function, session, STEPS, BATCH, x.numpy(), got, 0)
            assert_close(got, wanted)
        assert query(model, "METADATA_COUNT") == 1
        return model


def query(model, key):
    value = ctypes.c_int64()
    call("model_query", model, f"MODEL_{key}", ctypes.byref(value))
    return value.value


@pytest.fixture
def save(tmp_path):
    torch.manual_seed(0)
    return lambda network: Saved(network, tmp_path)


SURE = {
    "head": lambda: lstm_and(fc=nn.Linear(8, 3)),
    "head without a bias": lambda: lstm_and(fc=nn.Linear(8, 3, bias=False)),
    "dense in front": lambda: Chain(fc=nn.Linear(4, 5), lstm=nn.LSTM(5, 8)),
    "two dense": lambda: lstm_and(b=nn.Linear(8, 6), a=nn.Linear(6, 2)),
    "tagger": lambda: Chain(
        words=nn.Embedding(11, 4), gru=nn.GRU(4, 6, 2, bidirectional=True), tags=nn.Linear(12, 3)
    ),
    "wrapped": lambda: Chain(module=lstm_and(fc=nn.Linear(8, 3))),
    "bare nn.RNN": lambda: nn.RNN(3, 4),
    "layer norm": lambda: lstm_and(norm=layer_norm(8), fc=nn.Linear(8, 3)),
    "batch norm": lambda: lstm_and(bn=batch_norm(8), fc=nn.Linear(8, 3)),
    "batch norm, not affine": lambda: lstm_and(bn=batch_norm(8, affine=False), fc=nn.Linear(8, 3)),
    "batch norm last": lambda: lstm_and(bn=batch_norm(8)),
    "batch norm alone": lambda: Chain(bn=batch_norm(8)),
    "batch norm first": lambda: Chain(
        bn=batch_norm(5), gru=nn.GRU(5, 4, 2, bias=False, bidirectional=True)
    ),
    "batch norm of an embedding": lambda: Chain(
        embed=nn.Embedding(9, 5), bn=batch_norm(5), rnn=nn.RNN(5, 3)
    ),
    "learned state": lambda: lstm_and(
        fc=nn.Linear(8, 3),
        h0=torch.randn(1, 1, 8),
        c0=torch.randn(1, 1, 8),
        states={"rnn": ["h0", "c0"]},
    ),
    "learned states of a stack": lambda: Chain(
        lstm=nn.LSTM(3, 6, 3, bidirectional=True, proj_size=4),
        init_hidden=torch.randn(6, 1, 4),
        init_cell=torch.randn(3, 2, 6),
        states={"lstm": ["init_hidden", "init_cell"]},
    ),
    "one state for all layers": lambda: Chain(
        gru=nn.GRU(3, 6, 2), initial_state=torch.randn(6), states={"gru": ["initial_state"]}
    ),
    "a state in each block": lambda: Chain(
        lower=Chain(gru=nn.GRU(3, 6), h0=torch.randn(1, 6), states={"gru": ["h0"]}),
        upper=Chain(gru=nn.GRU(6, 6), h0=torch.randn(1, 6), states={"gru": ["h0"]}),
    ),
    "tied": lambda: tied(bias=True),
    "a module with two names": with_second_name,
    "a long selection": lambda: sequential(
        *(Chain(a_long_name_for_a_layer=nn.GRU(width, width + 1)) for width in range(1, 20))
    ),
}
AMBIGUOUS = {
    "tied, without a bias": lambda: tied(bias=False),
    "equal layers": lambda: Chain(lstm1=nn.LSTM(3, 8), lstm2=nn.LSTM(8, 8), lstm3=nn.LSTM(8, 8)),
    "a norm after each": lambda: Chain(
        lstm1=nn.LSTM(3, 8),
        bn1=batch_norm(8),
        lstm2=nn.LSTM(8, 8),
        bn2=batch_norm(8),
        fc1=nn.Linear(8, 8),
        fc2=nn.Linear(8, 2),
    ),
    "a norm after each dense layer": lambda: lstm_and(
        fc1=nn.Linear(8, 8),
        bn1=batch_norm(8),
        fc2=nn.Linear(8, 8),
        ln2=layer_norm(8),
        fc3=nn.Linear(8, 2),
    ),
    "a norm before each dense layer": lambda: lstm_and(
        bn1=batch_norm(8), fc1=nn.Linear(8, 6), bn2=batch_norm(6), fc2=nn.Linear(6, 6)
    ),
    "a norm of the same width": lambda: Chain(gru=nn.GRU(8, 8), norm=layer_norm(8)),
    "two kinds of norm": lambda: sequential(nn.GRU(3, 8), layer_norm(8), batch_norm(8)),
    "two batch norms": lambda: sequential(batch_norm(3), batch_norm(3), nn.GRU(3, 8)),
    "forecaster": lambda: lstm_and(fc=nn.Linear(8, 5)),
    "projections": lambda: Chain(
        input_proj=nn.Linear(8, 8), gru=nn.GRU(8, 8), output_proj=nn.Linear(8, 8)
    ),
    "sequential": lambda: sequential(*(nn.Linear(4, 4) for _ in range(11)), nn.GRU(4, 4)),
    "a list and a head": lambda: Chain(
        layers=sequential(nn.GRU(4, 4), nn.GRU(4, 4)), fc=nn.Linear(4, 4)
    ),
    "embedding or head": lambda: Chain(gru=nn.GRU(8, 8), fc=nn.Linear(8, 3, bias=False)),
    "embedding alone": lambda: Chain(table=nn.Embedding(7, 3)),
    "a module run twice": run_twice,
}


@pytest.mark.parametrize("name", SURE | AMBIGUOUS)
def test_the_suggestion_gives_pytorchs_results(save, name):
    saved = save((SURE | AMBIGUOUS)[name]())
    assert ("ambiguous" in saved.refusal()) == (name in AMBIGUOUS)
    saved.check(saved.suggestion())


def test_the_program_shows_the_suggestion_and_takes_it(save, capfd):
    saved = save(SURE["learned state"]())
    with pytest.raises(Exception, match="exit status"):
        rnn("info", saved.path)
    selection = re.search('such as "([^"]*)"', capfd.readouterr().err)[1]
    assert "dense" in rnn("info", saved.path, "--select", selection)


def test_an_activation_is_added_as_the_refusal_says(save):
    saved = save(
        Chain(fc=nn.Linear(4, 5), a=nn.ReLU(), rnn=nn.LSTM(5, 8), b=nn.ReLU(), head=nn.Linear(8, 2))
    )
    assert 'like "+relu", or in place of "identity"' in saved.refusal()
    saved.check(saved.suggestion().replace("identity", "relu").replace("head", "+relu,head"))
    saved.check(saved.suggestion("fc,rnn,+relu,head").replace("identity", "relu"))
    saved.check("fc,+relu,rnn,+relu,head")


@pytest.mark.parametrize(
    ("item", "activation"),
    {
        "relu": nn.ReLU(),
        "tanh": nn.Tanh(),
        "sigmoid": nn.Sigmoid(),
        "softmax": nn.Softmax(-1),
        "log_softmax": nn.LogSoftmax(-1),
        "leaky_relu": nn.LeakyReLU(),
        "leaky_relu=0.2": nn.LeakyReLU(0.2),
        "elu": nn.ELU(),
        "elu=0.5": nn.ELU(0.5),
        "hard_sigmoid": nn.Hardsigmoid(),
        "hard_sigmoid=1:beta=0": nn.Hardtanh(0, 1),
        "thresholded_relu=0.3": nn.Threshold(0.3, 0),
        "softsign": nn.Softsign(),
        "softplus": nn.Softplus(),
    }.items(),
)
def test_activations_are_pytorchs(save, item, activation):
    saved = save(Chain(fc=nn.Linear(4, 9), activation=activation))
    x = 5 * torch.randn(STEPS, BATCH, 4)
    saved.check(f"fc:{item}", x)
    saved.check(f"fc,+{item}", x)


@pytest.mark.parametrize(
    ("selection", "layer_count"),
    [
        ("rnn,bn:eps=0.1,fc", 2),
        ("fc:identity,bn:eps=0.1,+relu,rnn", 3),
        ("fc:relu,bn:eps=0.1,rnn", 2),
        ("rnn,norm,bn:eps=0.1,+relu", 3),
        ("rnn,bn:eps=0.1,+relu,fc", 4),
        ("rnn,bn:eps=0.1,bn:eps=0.1,norm", 3),
    ],
)
def test_batch_norm_takes_a_layer_only_where_it_has_no_neighbour(save, selection, layer_count):
    network = Chain(
        rnn=nn.GRU(6, 6),
        bn=batch_norm(6, eps=0.1),
        fc=nn.Linear(6, 6),
        norm=layer_norm(6),
        relu=nn.ReLU(),
    )
    network.order = [word for word in re.findall(r"\w+", selection) if word in network.order]
    assert query(save(network).check(selection), "LAYER_COUNT") == layer_count


def test_batch_norm_of_inputs_far_from_zero_keeps_its_digits(save):
    network = Chain(bn=batch_norm(5), rnn=nn.LSTM(5, 8))
    network.bn.running_mean += 101325
    save(network).check("bn,rnn", 101325 + torch.randn(STEPS, BATCH, 5))


def half_pruned(module, name):
    prune.random_unstructured(module, name, 0.5)


def pruned_weight_norm(module, name):
    nn.utils.weight_norm(module, name, None)
    half_pruned(module, f"{name}_v")
    # Pruning must run first in each call, since the norm reads what it leaves.
    module._forward_pre_hooks.move_to_end(list(module._forward_pre_hooks)[-2])


REWRITES = {
    "pruned": half_pruned,
    "pruned weight norm": pruned_weight_norm,
    "old weight norm": nn.utils.weight_norm,
    "old weight norm, last axis": lambda module, name: nn.utils.weight_norm(
        module, name, getattr(module, name).ndim - 1
    ),
    "weight norm": parametrizations.weight_norm,
    "weight norm, last axis": lambda module, name: parametrizations.weight_norm(
        module, name, getattr(module, name).ndim - 1
    ),
    "weight norm, whole": lambda module, name: parametrizations.weight_norm(module, name, None),
}


@pytest.mark.parametrize("rewrite", REWRITES)
def test_weight_norm_and_pruning_are_applied_in_every_module(save, rewrite):
    network = Chain(
        embed=nn.Embedding(9, 5),
        norm=layer_norm(5),
        rnn=nn.LSTM(5, 8, 2, bidirectional=True, proj_size=3),
        bn=batch_norm(6),
        fc=nn.Linear(6, 4),
    )
    for module in network.children():
        for name, _ in list(module.named_parameters()):
            REWRITES[rewrite](module, name)
    for parameter in network.parameters():  # as training would, so that the norms matter
        parameter.data *= 0.5 + torch.rand_like(parameter)
    saved = save(network)
    saved.check(saved.suggestion())


@pytest.mark.parametrize("rewrite", REWRITES)
def test_a_rewritten_module_alone_needs_no_selection(save, rewrite):
    gru = nn.GRU(5, 8)
    REWRITES[rewrite](gru, "weight_hh_l0")
    save(gru).check(None)


@pytest.mark.parametrize(
    ("cause", "rewrite"),
    [
        ("a spectral norm", nn.utils.spectral_norm),
        ("a spectral norm", parametrizations.spectral_norm),
        (
            "a spectral norm",
            lambda *at: parametrizations.spectral_norm(parametrizations.weight_norm(*at), at[1]),
        ),
        ("an orthogonal parametrization", parametrizations.orthogonal),
        ("a parametrization", lambda *at: parametrize.register_parametrization(*at, nn.Tanh())),
    ],
)
@pytest.mark.parametrize(("owner", "name"), [("rnn", "weight_hh_l0"), ("fc", "weight")])
def test_another_parametrization_is_named_with_the_call_that_removes_it(
    save, cause, rewrite, owner, name
):
    network = lstm_and(fc=nn.Linear(8, 3))
    rewrite(getattr(network, owner), name)
    saved = save(network)
    refusal = saved.refusal()
    assert f'module "{owner}" has {cause}' in refusal and refusal == saved.refusal("rnn,fc")
    x = torch.randn(STEPS, BATCH, 5)
    wanted = network(x).detach()
    eval(
        re.search(r"torch\.nn\.utils\..*\)", refusal)[0],
        {"torch": torch, "module": getattr(network, owner)},
    )
    assert_close(network(x).detach(), wanted.numpy())
    save(network).check("rnn,fc", x)


def test_a_quantized_state_dict_is_named(save, tmp_path):
    saved = save(lstm_and(fc=nn.Linear(8, 3)))
    rnn("convert", saved.path, tmp_path / "int8", "--select", "rnn,fc", "--precision", "int8")
    floats = saved.network.state_dict()
    dynamic = torch.ao.quantization.quantize_dynamic(saved.network).state_dict()
    for tensors in (
        {key: value for key, value in dynamic.items() if torch.is_tensor(value)},
        floats | {"fc.weight": floats["fc.weight"].to(torch.int8)},
        floats | {"fc.weight_fake_quant.scale": torch.ones(1)},
    ):
        safetensors.torch.save_file(tensors, saved.path)
        for selection in None, "rnn,fc":
            assert re.search("is quantized.*--precision int8", saved.refusal(selection))


@pytest.mark.parametrize(
    ("named", "unused"),
    {
        "extra.weight": lambda: nn.Conv1d(5, 5, 3),
        "extra.in_proj_bias": lambda: nn.MultiheadAttention(8, 2),
        "extra.bias": lambda: nn.LayerNorm([STEPS, 8]),
        "extra.slope.weight": lambda: Chain(slope=nn.PReLU()),
        "extra.h0": lambda: Chain(h0=torch.randn(1, BATCH, 8)),
        "extra.query": lambda: Chain(query=torch.randn(8)),
    }.items(),
)
def test_what_is_left_over_is_named_and_nothing_is_suggested(save, named, unused):
    network = lstm_and(fc=nn.Linear(8, 3))
    network.extra = unused()
    saved = save(network)
    refusal = saved.refusal()
    assert f'"{named}"' in refusal and "left over" in refusal and "such as" not in refusal
    saved.check(re.search('of the rest: "([^"]*)"', refusal)[1])


def test_a_state_of_unknown_role_is_selected_as_the_refusal_says(save):
    saved = save(Chain(gru=nn.GRU(3, 6), memory=torch.randn(1, 1, 6), states={"gru": ["memory"]}))
    refusal = saved.refusal()
    assert "such as" not in refusal
    saved.check("gru" + re.search('is an initial state, add "([^"]*)"', refusal)[1])


@pytest.mark.parametrize(
    "members",
    [
        {"norm": nn.RMSNorm(8)},
        {"act": nn.PReLU(8)},
        {"bn": nn.BatchNorm1d(8, track_running_stats=False)},
    ],
)
def test_what_only_looks_like_a_layer_norm_is_not_suggested(save, members):
    refusal = save(lstm_and(**members)).refusal()
    assert "role of" in refusal and "such as" not in refusal


def test_a_layer_norm_without_a_bias_is_selected_as_the_refusal_says(save):
    saved = save(lstm_and(norm=layer_norm(8, bias=False)))
    saved.check(re.search('say so in a selection: "([^"]*)"', saved.refusal())[1])


def test_an_adapter_is_not_taken_for_a_layer(save):
    network = lstm_and(fc=nn.Linear(8, 8))
    network.fc.down, network.fc.up = nn.Linear(8, 2, bias=False), nn.Linear(2, 8, bias=False)
    saved = save(network)
    for selection in None, "rnn,fc":
        assert '"fc.down.weight" has no place in "fc"' in saved.refusal(selection)


def test_whatever_is_suggested_for_a_damaged_state_dict_loads(save):
    random.seed(0)
    suggested = 0
    for make in (SURE | AMBIGUOUS).values():
        saved = save(make())
        whole = {key: value.clone() for key, value in saved.network.state_dict().items()}
        for _ in range(12):
            tensors = dict(whole)
            key = random.choice(list(tensors))
            value = tensors.pop(key)
            name = random.choice([key, f"{key}_g", f"{key}.h0", f"x,{key}", f'"{key}', key[1:]])
            tensors[name] = random.choice([value, value[None], value.flatten()[1:]]).clone()
            safetensors.torch.save_file(tensors, saved.path)
            try:
                saved.load()
            except AssertionError as refusal:
                if found := re.search('such as "([^"]*)"', str(refusal)):
                    saved.load(found[1])
                    suggested += 1
    assert suggested > 20
