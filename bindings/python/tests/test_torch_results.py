import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
import rnn_c.torch
import torch
from support import assert_close, create_session
from torch.autograd import forward_ad
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from torch.utils.checkpoint import checkpoint
from torch_support import assert_same_gradients, create_pair, flatten, loss_of

DEEP = {"num_layers": 2, "bidirectional": True}
MODULES = [
    ("LSTM", {}),
    ("LSTM", DEEP | {"proj_size": 2, "batch_first": True}),
    ("GRU", DEEP),
    ("GRU", {"bias": False, "batch_first": True}),
    ("RNN", {"num_layers": 3}),
    ("RNN", DEEP | {"nonlinearity": "relu"}),
]
X = torch.linspace(-40, 40, 72).sin().reshape(6, 4, 3)


@pytest.fixture(autouse=True)
def forbid_pytorchs_float32_operators(request, monkeypatch):
    """Passing a call on to torch.nn would pass every comparison."""
    if "traced" in request.node.name or "empty" in request.node.name:
        return
    check = torch.nn.RNNBase.check_input

    def check_input(module, input, batch_sizes):
        assert input.dtype == torch.float64
        check(module, input, batch_sizes)

    monkeypatch.setattr(torch.nn.RNNBase, "check_input", check_input)


@pytest.mark.parametrize("has_state", [False, True])
@pytest.mark.parametrize("form", ["batched", "unbatched", "packed", "sorted"])
@pytest.mark.parametrize(("kind", "options"), MODULES)
def test_results_and_gradients_equal_torch_nn(kind, options, form, has_state):
    ours, theirs = create_pair(kind, **options)
    x = X[:, 0] if form == "unbatched" else X.transpose(0, 1) if ours.batch_first else X
    states = [torch.randn(state.shape) for state in flatten(theirs(x.double()))[1:] if has_state]

    def run(module, dtype):
        leaves = [each.to(dtype, copy=True).requires_grad_() for each in (x, *states)]
        input, *hx = leaves
        if form in ("packed", "sorted"):
            lengths = [6, 3, 3, 1] if form == "sorted" else [3, 1, 6, 3]
            input = pack_padded_sequence(input, lengths, module.batch_first, form == "sorted")
        output, finals = module(input, None if not hx else tuple(hx) if kind == "LSTM" else hx[0])
        if form in ("packed", "sorted"):
            output = pad_packed_sequence(output)[0]
        return flatten((output, finals)), [*leaves, *module.parameters()]

    got, our_leaves = run(ours, torch.float32)
    right, their_leaves = run(theirs, torch.float64)
    with torch.no_grad():
        unrecorded, inferred = run(ours, torch.float32)[0], run(ours.eval(), torch.float32)[0]
    for results in got, unrecorded, inferred:
        for result, expected in zip(results, right, strict=True):
            assert_close(result, expected)
    loss_of(got).backward()
    loss_of(right).backward()
    assert_same_gradients(our_leaves, their_leaves)


@pytest.mark.parametrize("used", range(3))
def test_one_result_used_and_one_weight_frozen(used):
    pair = create_pair(num_layers=2)
    for module in pair:
        module.weight_hh_l0.requires_grad_(False)
        flatten(module(X.to(module.bias_ih_l0.dtype)))[used].sum().backward()
    assert_same_gradients(*(module.parameters() for module in pair))


def test_several_calls_before_backward_and_a_retained_graph():
    pair = create_pair()
    for module in pair:
        x = X.to(module.bias_ih_l0.dtype)
        first, state = module(x[:2])
        other = module(x[:, :1])[0]
        with torch.no_grad():
            module(x[:5, :3])
        second = module(x[2:], state)[0]
        loss_of([other]).backward()
        loss = loss_of([first, second.relu_() if module is pair[0] else second.relu()])
        loss.backward(retain_graph=True)
        loss.backward()
    assert_same_gradients(*(module.parameters() for module in pair))


def test_dropout_follows_the_mode_and_the_seed():
    ours, theirs = create_pair("GRU", num_layers=2, dropout=0.5)
    torch.manual_seed(1)
    first, second = ours(X)[0], ours(X)[0]
    torch.manual_seed(1)
    with torch.no_grad():
        assert torch.equal(ours(X)[0], first) and not torch.equal(first, second)
    assert_close(ours.eval()(X)[0], theirs.eval()(X.double())[0])
    ours.train().dropout = theirs.train().dropout = 1.0
    assert_close(ours(X)[0], theirs(X.double())[0])


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_and_a_second_backward_repeat_the_dropout(reentrant):
    module, x = create_pair(num_layers=2, dropout=0.5)[0], X.clone().requires_grad_()
    torch.manual_seed(1)
    loss = loss_of([module(x)[0]])
    first = torch.autograd.grad(loss, x, retain_graph=True)[0]
    assert torch.equal(torch.autograd.grad(loss, x)[0], first)
    torch.manual_seed(1)
    loss_of([checkpoint(lambda x: module(x)[0], x, use_reentrant=reentrant)]).backward()
    assert torch.equal(x.grad, first)


@pytest.mark.parametrize(("kind", "options"), MODULES)
def test_construction_is_torch_nns(kind, options):
    theirs = create_pair(kind, **options)[1]
    torch.manual_seed(0)
    ours = getattr(rnn_c.torch, kind)(3, 5, **options)
    assert repr(ours) == repr(theirs) and list(ours.state_dict()) == list(theirs.state_dict())
    assert_close(ours(X)[0], theirs(X.double())[0])


def test_swapping_keeps_parameters_and_leaves_subclasses():
    class Special(torch.nn.GRU):
        pass

    inner = torch.nn.ModuleList([torch.nn.RNN(2, 2), Special(2, 2), torch.nn.Linear(2, 2)])
    model = torch.nn.Sequential(torch.nn.LSTM(2, 2), inner, torch.nn.GRU(2, 2).double())
    advice = "1.1 is not swapped: Special is a subclass.*derive it from rnn_c.torch.GRU"
    with (
        pytest.warns(match=advice),
        pytest.raises(TypeError, match="2.weight_ih_l0 is torch.float64"),
    ):
        rnn_c.torch.swap_modules(model)
    assert type(model[0]) is torch.nn.LSTM
    before = [id(parameter) for parameter in model.float().parameters()]
    with pytest.warns(match=advice):
        assert rnn_c.torch.swap_modules(model) is model
    kinds = [type(module) for module in (model[0], *inner[:2], model[2])]
    expected = [rnn_c.torch.LSTM, rnn_c.torch.RNN, Special, rnn_c.torch.GRU]
    assert all(kind is right for kind, right in zip(kinds, expected, strict=True))
    assert [id(parameter) for parameter in model.parameters()] == before


def test_copies_pickles_and_exports():
    module = create_pair()[0]
    right = module(X)[0]
    for duplicate in copy.deepcopy(module), pickle.loads(pickle.dumps(module)):
        assert type(duplicate) is rnn_c.torch.LSTM and torch.equal(duplicate(X)[0], right)
    assert_close(create_session(module.to_model()).execute(X.numpy()), right)


@pytest.mark.parametrize("trains", [False, True])
def test_threads_share_a_module(trains):
    module = create_pair("GRU", 3, 64)[0].train(trains).requires_grad_(trains)

    def run(steps):
        output = module(X.repeat(steps, 1, 1))[0]
        return torch.autograd.grad(output.sum(), module.weight_hh_l0)[0] if trains else output

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(run, range(1, 30)))
    assert all(torch.equal(result, run(steps)) for steps, result in enumerate(results, 1))


def test_autocast_and_inference_mode():
    with torch.inference_mode(), torch.autocast("cpu"):
        ours, theirs = create_pair()
        output = ours(X.bfloat16())[0]
    with torch.inference_mode():
        assert_close(output, theirs(X.bfloat16().double())[0])


@pytest.mark.filterwarnings("ignore")
def test_a_traced_or_exported_module_is_not_a_constant():
    ours, theirs = create_pair()
    ours.eval().requires_grad_(False)
    for captured in torch.jit.trace(ours, X), torch.export.export(ours, (X,)).module():
        assert_close(captured(-X)[0], theirs(-X.double())[0])


@pytest.mark.filterwarnings("error::UserWarning")
def test_compiling_around_a_module():
    ours, theirs = create_pair()
    compiled = torch.compile(lambda x: ours(x.cos())[0], backend="eager")
    for x in X, 2 * X:
        assert_close(compiled(x), theirs(x.double().cos())[0])


def test_an_empty_batch():
    assert create_pair()[0](X[:, :0])[0].shape == (6, 0, 5)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((X.double(),), TypeError, "input is torch.float64 on cpu"),
        ((X.to("meta"),), TypeError, "input is torch.float32 on meta"),
        ((X[..., :2],), RuntimeError, "Expected 3, got 2"),
        ((X[None],), ValueError, "2D or 3D, got 4D"),
        ((X, torch.zeros(2, 1, 4, 5)), TypeError, "hx must be the pair"),
        ((X, (torch.zeros(1, 4, 5), torch.zeros(4, 1, 5))), RuntimeError, "Expected cell size"),
        ((X[0], (torch.zeros(1, 1, 5),) * 2), RuntimeError, "should also be 2-D"),
    ],
)
def test_refusals(arguments, error, message):
    with pytest.raises(error, match=message):
        create_pair()[0](*arguments)


def test_second_derivatives_are_refused():
    x = X.clone().requires_grad_()
    with pytest.raises(NotImplementedError, match="second derivatives"):
        torch.autograd.grad(create_pair()[0](x)[0].sum(), x, create_graph=True)


@pytest.mark.filterwarnings("ignore")
def test_forward_mode_derivatives_are_refused():
    module = create_pair()[0].eval().requires_grad_(False)
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="forward mode"):
        module(forward_ad.make_dual(X, X))
