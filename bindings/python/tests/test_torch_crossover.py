import pytest
import rnn_c.torch
import torch
from rnn_c.torch._crossover import is_faster_in_torch
from support import assert_close
from torch_support import assert_same_gradients, create_pair, flatten, loss_of


@pytest.mark.parametrize(
    ("kind", "width", "steps", "trains", "is_left_to_torch"),
    [
        ("GRU", 300, 1, False, True),
        ("GRU", 300, 2, False, False),
        ("GRU", 30, 1, False, False),
        ("LSTM", 300, 1, False, False),
        ("GRU", 30, 7, True, True),
        ("GRU", 30, 8, True, False),
        ("LSTM", 30, 63, True, True),
        ("LSTM", 30, 64, True, False),
    ],
)
def test_short_calls_are_left_to_torch_and_no_weight_goes_stale(
    monkeypatch, kind, width, steps, trains, is_left_to_torch
):
    monkeypatch.setattr(rnn_c.torch._modules, "is_faster_in_torch", is_faster_in_torch)
    ours, theirs = create_pair(kind, width, width, batch_first=True)
    checked, check = [], ours.check_input
    monkeypatch.setattr(ours, "check_input", lambda *given: checked.append(check(*given)))
    for length in 64, steps, 64:
        x = torch.randn(1, length, width)
        checked.clear()
        with torch.set_grad_enabled(trains):
            results = [flatten(ours.train(trains)(x)), flatten(theirs(x.double()))]
        assert bool(checked) == (is_left_to_torch and length == steps)
        for got, right in zip(*results, strict=True):
            assert_close(got, right)
        for each in results if trains else ():
            loss_of(each).backward()
        assert_same_gradients(ours.parameters(), theirs.parameters())
        for module in ours, theirs:
            module.weight_hh_l0.data.mul_(-1)
