"""The losses and what backward makes of their gradients, against PyTorch's on the scores."""

import ctypes

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from library import assert_close, call, create
from ports import ENGINE

LENGTHS = np.array([5, 2, 0], np.int32)
VALID = torch.arange(5)[:, None] < torch.from_numpy(LENGTHS)
WEIGHTS = torch.tensor([0.5, 2, 0, 7])
LEVELS = torch.tensor([0.1, 0.5, 0.9, 1])


def ours(scores, ending, lowered, loss_of):
    """Of a model that passes the scores to its last activation. Returns their gradient too."""
    model, options = create("model_create", 4), create("options_create")
    if lowered:  # a cell that is trained as a graph is, and here changes nothing
        call("model_add_recurrent", model, "CELL_CAUSAL_CONVOLUTION", 4, 0, "FORWARD")
        call("model_set_layer_option", model, 0, -1, "LAYER_TAPS", 2.0)
        call("model_set_weights", model, 0, 0, "INPUT_WEIGHTS", "PYTORCH", np.zeros(32, "f"))
        call("model_add_residual", model, 1)
    call("model_add_dense", model, 4, ending)
    call("model_set_weights", model, 2 * lowered, 0, "INPUT_WEIGHTS", "ONNX", np.eye(4, dtype="f"))
    if ending == "SOFTMAX" or lowered:  # which must not hide that these are probabilities
        call("model_add_activation", model, "IDENTITY")
    call("options_set", options, "OPTION_TRAINING", 1)
    session = create("session_create", create("plan_create", ENGINE, model, options))
    call("session_set_lengths", session, LENGTHS)
    output, gradient, loss = np.empty_like(scores), np.empty_like(scores), ctypes.c_double()
    call("execute", session, 5, 3, scores, output, "USE_LENGTHS")
    loss_of(session, output, ctypes.byref(loss))
    call("backward", session, output, gradient, 0)
    return loss.value, gradient


def compare(ending, spread, loss_of, reference, lowered=False):
    scores = torch.randn(5, 3, 4, generator=torch.manual_seed(3)) * spread
    wide = scores.double().requires_grad_()
    wanted = reference(wide[VALID])
    wanted.backward()
    loss, gradient = ours(scores.numpy(), ending, lowered, loss_of)
    assert loss == pytest.approx(wanted.item(), rel=2e-6)
    assert_close(gradient, wide.grad.numpy(), 2e-6)


def target_loss(kind, target, parameters=(), weights=()):
    lists = [np.array(np.asarray(each), np.float32) for each in (parameters, weights)]
    return lambda session, output, loss: call(
        "loss", session, f"LOSS_{kind}", output, target.numpy(), *lists, output, loss
    )


def pinball(output, target, level):
    return torch.maximum(level * (target - output), (level - 1) * (target - output))


@pytest.mark.parametrize("weights", [(), [3], WEIGHTS])
@pytest.mark.parametrize(
    "kind, parameters, reference",
    [
        ("MSE", (), lambda x, y: F.mse_loss(x, y, reduction="none")),
        ("L1", (), lambda x, y: F.l1_loss(x, y, reduction="none")),
        ("HUBER", (), lambda x, y: F.huber_loss(x, y, "none")),
        ("HUBER", [0.25], lambda x, y: F.huber_loss(x, y, "none", 0.25)),
        ("QUANTILE", (), lambda x, y: pinball(x, y, 0.5)),
        ("QUANTILE", LEVELS, lambda x, y: pinball(x, y, LEVELS)),
    ],
)
def test_losses_of_numbers(kind, parameters, reference, weights):
    target = torch.randn(5, 3, 4, generator=torch.manual_seed(4))
    scale = torch.as_tensor(weights) if len(weights) else 1
    compare(
        "IDENTITY",
        1,
        target_loss(kind, target, parameters, weights),
        lambda x: (reference(x, target[VALID].double()) * scale).mean(),
    )


@pytest.mark.parametrize("spread", [1, 15, 200])  # the last saturates every sigmoid
@pytest.mark.parametrize("ending, lowered", [("IDENTITY", 0), ("SIGMOID", 0), ("SIGMOID", 1)])
@pytest.mark.parametrize("smoothing, weights", [(0, None), (0.2, WEIGHTS)])
def test_binary_cross_entropy(smoothing, weights, ending, lowered, spread):
    target = (torch.rand(5, 3, 4, generator=torch.manual_seed(5)) * 3 - 1).clamp(0, 1)
    smoothed = target[VALID].double() * (1 - smoothing) + smoothing / 2
    compare(
        ending,
        spread,
        target_loss(
            "BINARY_CROSS_ENTROPY", target, [smoothing], () if weights is None else weights
        ),
        lambda x: F.binary_cross_entropy_with_logits(x, smoothed, pos_weight=weights),
        lowered,
    )


@pytest.mark.parametrize("spread", [1, 200])
@pytest.mark.parametrize("ending", ["IDENTITY", "SOFTMAX", "LOG_SOFTMAX"])
@pytest.mark.parametrize("smoothing, weights", [(0.0, WEIGHTS), (0.1, None), (0.3, WEIGHTS)])
def test_cross_entropy_with_weights_and_smoothing(smoothing, weights, ending, spread):
    labels = torch.randint(-1, 4, (5, 3), generator=torch.manual_seed(6))
    given = labels.int().numpy(), np.zeros(0, "f") if weights is None else weights.numpy()
    wide = None if weights is None else weights.double()
    compare(
        ending,
        spread,
        lambda session, output, loss: call(
            "weighted_cross_entropy", session, output, *given, smoothing, output, loss
        ),
        lambda x: F.cross_entropy(
            x, labels[VALID], wide, ignore_index=-1, label_smoothing=smoothing
        ),
    )
