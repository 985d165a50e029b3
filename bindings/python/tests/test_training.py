import numpy as np
import pytest
import rnn_c
import torch
from support import (
    GRADIENT_TOLERANCE,
    assert_close,
    create_model,
    create_session,
    places_of,
    reference_of,
    uniform,
    wide,
)

X, TARGET = uniform(6, 4, 3), uniform(6, 4, 5, seed=1)


@pytest.mark.parametrize("recompute", [False, True])
def test_gradients_equal_pytorchs(recompute):
    model = create_model(direction="bidirectional_concat", layers=2)
    session, module = create_session(model, training=True, recompute=recompute), reference_of(model)
    labels, cell_gradient = np.arange(24).reshape(6, 4) % 10, uniform(2, 4, 5)
    loss = session.cross_entropy(session.execute(X), labels)
    session.set_state(1, "final_cell_gradient", cell_gradient)
    assert np.array_equal(session.get_state(1, "final_cell_gradient"), cell_gradient)
    input_gradient = session.backward(loss.gradient, input_gradient=True)

    x, hidden = wide(X), wide(np.zeros((4, 4, 5)))
    output, (_, cell) = module(x, (hidden, hidden.detach()))
    right = torch.nn.functional.cross_entropy(output.flatten(0, 1), torch.tensor(labels).flatten())
    (right + (cell[2:] * wide(cell_gradient)).sum()).backward()
    assert_close(loss.value, right)
    assert_close(input_gradient, x.grad, GRADIENT_TOLERANCE)
    session.execute(X[:, :1], record=False)  # the states now have another batch than the gradients
    assert_close(
        session.get_state(0, "initial_hidden_gradient"), hidden.grad[:2], GRADIENT_TOLERANCE
    )
    for parameter, layer, role, side in places_of(module):
        got = session.get_gradient(layer, role, direction_index=side, convention="keras")
        assert_close(got.T, parameter.grad, GRADIENT_TOLERANCE)
    flat = torch.cat([parameter.grad.flatten() for parameter in module.parameters()])
    assert_close(session.get_flat_gradient(), flat, GRADIENT_TOLERANCE)


@pytest.mark.parametrize(
    ("kind", "settings", "theirs"),
    [
        ("sgd", {"momentum": 0.5}, lambda p: torch.optim.SGD(p, 0.1, 0.5, weight_decay=0.2)),
        (
            "adamw",
            {"beta1": 0.8, "beta2": 0.9, "epsilon": 1e-3},
            lambda p: torch.optim.AdamW(p, 0.1, (0.8, 0.9), 1e-3, 0.2),
        ),
    ],
)
def test_optimizers_equal_pytorchs_across_a_checkpoint(kind, settings, theirs):
    model = create_model()
    module, plan = reference_of(model), rnn_c.Plan(model, training=True)
    settings = settings | {"learning_rate": 0.1, "weight_decay": 0.2, "max_gradient_norm": 0.05}
    session, ours = rnn_c.Session(plan), rnn_c.Optimizer(plan, kind, **settings)
    theirs = theirs(module.parameters())
    for _ in range(3):
        output = session.execute(X)
        session.backward(session.mean_squared_error(output, TARGET, out=output).gradient)
        ours.step(session)
        theirs.zero_grad()
        torch.nn.functional.mse_loss(module(wide(X))[0], wide(TARGET)).backward()
        assert_close(ours.gradient_norm, torch.nn.utils.clip_grad_norm_(module.parameters(), 0.05))
        theirs.step()
        earlier, ours = ours, rnn_c.Optimizer(plan, kind, step_count=ours.step_count, **settings)
        ours.set_moments(earlier.get_moments())
    plan.get_weights(model)
    for parameter, layer, role, _ in places_of(module):
        assert_close(model.get_weights(layer, role), parameter, GRADIENT_TOLERANCE)
    assert ours.step_count == 3


def test_records_accumulate_on_any_session_until_the_weights_change():
    model = create_model()
    plan = rnn_c.Plan(model, training=True)
    first, second = rnn_c.Session(plan), rnn_c.Session(plan)
    first.execute(X)
    right_input = first.backward(TARGET, input_gradient=True)
    assert first.record_bytes > 0
    once, record = first.get_flat_gradient(), first.take_record()
    assert (record.steps, record.batch, first.record_bytes) == (6, 4, 0) and record.nbytes > 0

    second.set_flat_gradient(once)
    out = rnn_c.Tensor(X.shape)
    assert second.backward(TARGET, record=record, accumulate=True, out=out) is out
    assert np.array_equal(out.numpy(), right_input)
    assert_close(second.get_flat_gradient(), 2 * once, GRADIENT_TOLERANCE)
    assert second.backward(TARGET, record=record) is None
    bias = second.get_gradient(0, "hidden_bias", out=rnn_c.Tensor([20]))
    assert np.array_equal(bias.numpy(), once[-20:])
    plan.set_weights(model)
    with pytest.raises(rnn_c.InvalidStateError, match="weights have changed"):
        second.backward(TARGET, record=record)


def test_attention_gradient_equals_a_difference():
    session = create_session(create_model("lbr_augru"), training=True)
    attention, nudge = np.abs(uniform(6, 4)), 1e-2 * uniform(6, 4, seed=2)
    up, down = (session.execute(X, attention=attention + way) for way in (nudge, -nudge))
    session.execute(X, attention=attention)
    session.backward(TARGET)
    slope = np.vdot(session.get_attention_gradient(), 2 * nudge)
    assert slope == pytest.approx(np.vdot(up - down, TARGET), rel=1e-3)


def test_dropout_follows_its_seed():
    session, outputs = create_session(create_model(layers=2), training=True), []
    for seed in 1, 1, 2:
        session.set_dropout(0.5, seed)
        outputs.append(session.execute(X))
    assert np.array_equal(*outputs[:2]) and not np.array_equal(*outputs[1:])


def test_refusals():
    with pytest.raises(rnn_c.InvalidStateError, match="for inference; make it with training=True"):
        create_session().backward(TARGET)
    plan = rnn_c.Plan(create_model(), training=True)
    session = rnn_c.Session(plan)
    with pytest.raises(rnn_c.InvalidStateError, match="holds no record"):
        session.backward(TARGET)
    output = session.execute(X)
    with pytest.raises(ValueError, match=r"output_gradient has the shape \(4, 6, 5\)"):
        session.backward(TARGET.swapaxes(0, 1))
    with pytest.raises(ValueError, match=r"labels has the shape \(4, 6\)"):
        session.cross_entropy(output, np.zeros((4, 6), int))
    with pytest.raises(TypeError, match="lr is no setting; expected one of learning_rate"):
        rnn_c.Optimizer(plan, lr=0.1)
    with pytest.raises(rnn_c.InvalidArgumentError, match="(?i)momentum"):
        rnn_c.Optimizer(plan, "adamw", momentum=0.1)


def test_an_mgu_runs_and_trains():
    """With zero weights the gate is 1/2 and the candidate 0, so a step halves the state."""
    model = rnn_c.Model(1)
    model.add_recurrent("mgu", 1)
    model.set_weights(0, "input_weights", [[0], [0]])
    model.set_weights(0, "hidden_weights", [[0], [0]])
    session = create_session(model, training=True)
    session.set_state(0, "hidden", [[[4]]])
    assert session.execute([[[1]]], continued=True).item() == 2
    session.backward([[[1]]])
    assert session.get_flat_gradient().tolist() == [-1, 0.5, -4, 1]
