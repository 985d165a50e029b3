"""Swapped modules under PyTorch's own tools, and under changes between calls."""

import abc
import copy
import pickle

import pytest
import rnn_c.torch
import torch
from support import assert_close, create_session, uniform
from torch import nn
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn.utils import parametrizations, parametrize, prune
from torch_support import assert_same_gradients, create_pair, loss_of

X = torch.from_numpy(uniform(6, 4, 3))
COMPUTED_WEIGHTS = {
    "weight norm": lambda module: parametrizations.weight_norm(module, "weight_hh_l0"),
    "weight norm by a hook": lambda module: nn.utils.weight_norm(module, "weight_hh_l0"),
    "pruning": lambda module: prune.l1_unstructured(module, "weight_hh_l0", 0.5),
}
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")


class Network(nn.Module):
    def __init__(self, recurrent):
        super().__init__()
        self.recurrent = recurrent

    def forward(self, x):
        return self.recurrent(x)[0].relu()


@pytest.mark.parametrize("batch_first", [False, True])
def test_to_model_keeps_the_layout(batch_first, tmp_path):
    ours, theirs = create_pair("GRU", batch_first=batch_first)
    ours.to_model().save(tmp_path / "model")
    session = create_session(rnn_c.Model.load(tmp_path / "model"))
    assert_close(session.execute(X.numpy()), theirs(X.double())[0])


@pytest.mark.parametrize("method", COMPUTED_WEIGHTS)
@pytest.mark.parametrize("swaps_first", [False, True])
def test_computed_weights_are_swapped_trained_copied_and_exported(method, swaps_first):
    ours, theirs = create_pair()
    if not swaps_first:
        ours = copy.deepcopy(theirs).float()
    for module in ours, theirs:
        COMPUTED_WEIGHTS[method](module)
    assert isinstance(rnn_c.torch.swap_modules(ours), rnn_c.torch.LSTM)
    for module, x in (ours, X), (theirs, X.double()):
        loss_of([module(x)[0]]).backward()
        torch.optim.SGD(module.parameters(), 0.1).step()
    assert_same_gradients(ours.parameters(), theirs.parameters())

    right, duplicate = theirs(X.double())[0], copy.deepcopy(ours)
    assert_close(create_session(ours.to_model()).execute(X.numpy()), right)
    for parameter in ours.parameters():
        parameter.data += 1
    assert isinstance(duplicate, rnn_c.torch.LSTM)
    assert_close(duplicate(X)[0], right)
    duplicate.zero_grad()
    duplicate(X)[0].sum().backward()
    assert all(parameter.grad is not None for parameter in duplicate.parameters())


def test_a_parametrization_is_removed_after_a_swap_that_left_its_copy_alone():
    module = parametrizations.weight_norm(nn.GRU(3, 5), "weight_hh_l0")
    other = copy.deepcopy(module)
    parametrize.remove_parametrizations(rnn_c.torch.swap_modules(module), "weight_hh_l0")
    assert type(module) is rnn_c.torch.GRU and not isinstance(other, rnn_c.torch.GRU)
    assert_close(module(X)[0], other(X)[0])


def test_a_subclass_follows_the_advice_of_its_warning():
    class Doubling(rnn_c.torch.GRU, abc.ABC):
        def forward(self, x):
            return super().forward(2 * x)

    ours, theirs = Doubling(3, 5), nn.GRU(3, 5)
    ours.load_state_dict(theirs.state_dict())
    assert_close(ours(X)[0], theirs(2 * X)[0])
    assert Doubling != nn.GRU and not isinstance(theirs, rnn_c.torch.GRU)


def test_a_replaced_forward_is_reported():
    module = nn.GRU(3, 5)
    module.forward = module.forward
    with pytest.warns(UserWarning, match="the model is not swapped: its forward has been replaced"):
        rnn_c.torch.swap_modules(module)


@pytest.mark.parametrize("chosen", [None, {nn.LSTM, nn.GRU}, {"recurrent"}])
@pytest.mark.parametrize("kind", ["LSTM", "GRU"])
def test_quantize_dynamic_does_what_it_does_to_torch_nn(kind, chosen):
    networks = [Network(module.float()) for module in create_pair(kind)]
    networks[0](X)
    ours, theirs = (torch.ao.quantization.quantize_dynamic(each, chosen) for each in networks)
    assert type(ours.recurrent) is type(theirs.recurrent)
    assert torch.equal(ours(X), theirs(X))


def test_torch_fx_keeps_the_module_whole():
    built = rnn_c.torch.GRU(3, 5)
    for module in create_pair()[0], built, pickle.loads(pickle.dumps(built)):
        traced = torch.fx.symbolic_trace(Network(module))
        assert traced.code == torch.fx.symbolic_trace(Network(nn.GRU(3, 5))).code
        assert traced.recurrent is module and torch.equal(traced(X), module(X)[0].relu())


def test_make_fx_does_not_take_the_result_for_a_constant():
    network = Network(create_pair("GRU")[0].eval().requires_grad_(False))
    assert_close(make_fx(network)(X)(-X), network(-X))


def test_scripting_names_its_obstacle():
    with pytest.raises(NotImplementedError, match="cannot compile a module of rnn_c.torch"):
        torch.jit.script(Network(create_pair()[0]))


def shrink(module):
    module.hidden_size = 2
    for name, weights in list(module.named_parameters()):
        kept = weights.data[:6, :2] if name == "weight_hh_l0" else weights.data[:6]
        setattr(module, name, nn.Parameter(kept.clone()))


def replace_one_flat_weight(module):
    module._flat_weights[1] = 2 * module.weight_hh_l0


def drop_the_biases(module):
    module.bias, module._flat_weights = False, module._flat_weights[:2]


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("GRU", shrink),
        ("GRU", replace_one_flat_weight),
        ("GRU", drop_the_biases),
        ("GRU", lambda module: setattr(module, "batch_first", True)),
        ("RNN", lambda module: setattr(module, "mode", "RNN_RELU")),
    ],
)
def test_a_setting_changed_between_calls_is_followed(kind, change):
    ours, theirs = create_pair(kind)
    ours(X)
    change(ours)
    change(theirs)
    got, right = ours(X)[0], theirs(X.double())[0]
    assert_close(got, right)
    loss_of([got]).backward()
    loss_of([right]).backward()
    assert_same_gradients(ours.parameters(), theirs.parameters())


@pytest.mark.parametrize(
    ("name", "value"), [("hidden_size", 4), ("num_layers", 2), ("bidirectional", True)]
)
def test_a_setting_that_the_weights_do_not_fit_is_named(name, value):
    module = create_pair("GRU")[0]
    module(X)
    setattr(module, name, value)
    with pytest.raises(RuntimeError, match=f"{name}={value}"):
        module(X)
