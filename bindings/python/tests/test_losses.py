import numpy as np
import pytest
import rnn_c
import torch
from support import GRADIENT_TOLERANCE, assert_close, create_session, uniform, wide
from torch.nn import functional

X, TARGET = uniform(6, 4, 3), np.abs(uniform(6, 4, 5, seed=1))
SHARES = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
WEIGHTS = torch.tensor(4 * SHARES)


def pinball(output, target):
    shares = torch.tensor(SHARES)
    return torch.maximum(shares * (target - output), (shares - 1) * (target - output)).mean()


def weighted_binary(output, target):
    return functional.binary_cross_entropy_with_logits(output, target, pos_weight=WEIGHTS)


def assert_same_loss(ours, output, theirs):
    output = wide(output)
    (right := theirs(output)).backward()
    assert_close(ours.value, right)
    assert_close(ours.gradient, output.grad, GRADIENT_TOLERANCE)


@pytest.mark.parametrize(
    ("kind", "settings", "theirs"),
    [
        (rnn_c.LossKind.MSE, {}, functional.mse_loss),
        ("l1", {"weights": 3}, lambda *pair: 3 * functional.l1_loss(*pair)),
        ("huber", {"parameters": 0.25}, lambda *pair: functional.huber_loss(*pair, delta=0.25)),
        ("quantile", {"parameters": SHARES}, pinball),
        ("binary_cross_entropy", {"weights": WEIGHTS}, weighted_binary),
    ],
)
def test_losses_equal_pytorchs(kind, settings, theirs):
    session = create_session(training=True)
    output = session.execute(X)
    ours = session.loss(kind, output, TARGET, **settings)
    assert_same_loss(ours, output, lambda output: theirs(output, wide(TARGET)))


@pytest.mark.parametrize(("weights", "smoothing"), [(WEIGHTS, 0), (None, 0.2), (WEIGHTS, 0.2)])
def test_a_cross_entropy_with_weights_or_smoothing_equals_pytorchs(weights, smoothing):
    session, labels = create_session(training=True), torch.arange(24) % 5
    output = session.execute(X)
    ours = session.cross_entropy(output, labels.view(6, 4), weights=weights, smoothing=smoothing)
    theirs = torch.nn.CrossEntropyLoss(weights, label_smoothing=smoothing)
    assert_same_loss(ours, output, lambda output: theirs(output.flatten(0, 1), labels))


def test_refusals():
    session = create_session(training=True)
    output = session.execute(X)
    with pytest.raises(ValueError, match="'hinge' is no Loss; expected one of mse, l1"):
        session.loss("hinge", output, TARGET)
    with pytest.raises(ValueError, match=r"weights has the shape \(5, 1\); expected \(5,\)"):
        session.loss("l1", output, TARGET, weights=SHARES[:, None])
    with pytest.raises(rnn_c.InvalidArgumentError, match="smoothing is 2"):
        session.cross_entropy(output, np.zeros((6, 4), int), smoothing=2)
