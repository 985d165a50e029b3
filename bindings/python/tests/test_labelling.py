from itertools import product

import numpy as np
import pytest
import rnn_c
import torch
from support import GRADIENT_TOLERANCE, assert_close, uniform, wide

SCORES, TRANSITIONS, LENGTHS = 2 * uniform(4, 2, 3), uniform(5, 3, seed=1), [4, 2]


def laid_out(array, batch_first):
    return array.swapaxes(0, 1) if batch_first else array


@pytest.mark.parametrize("batch_first", [False, True])
@pytest.mark.parametrize("labels", [[[0, 0], []], np.array([[0, 0], [-1, -1]])])
def test_the_ctc_loss_equals_pytorchs(labels, batch_first):
    scores = wide(SCORES)
    right = torch.nn.functional.ctc_loss(
        scores.log_softmax(2), torch.tensor([0, 0]), LENGTHS, [2, 0], blank=2
    )
    right.backward()
    ours = laid_out(SCORES, batch_first).copy()
    loss, gradient = rnn_c.ctc_loss(ours, labels, LENGTHS, 2, batch_first, out=ours)
    assert gradient is ours
    assert_close(loss, right)
    assert_close(laid_out(gradient, batch_first), scores.grad, GRADIENT_TOLERANCE)


def test_the_likeliest_labels_need_not_be_those_of_the_likeliest_path():
    chances = [[[0.6, 0.4]], [[0.6, 0.4]]]
    for width, labels, chance in (0, [], 0.36), (2, [1], 0.64):
        (best,) = rnn_c.ctc_decode(
            chances, beam_width=width, probabilities=True, log_probabilities=True
        )
        assert best.tokens.tolist() == labels
        assert_close(best.log_probability, np.log(chance))
    paths = np.eye(3)[[[1, 1, 0, 1], [2, 1, 2, 2]]]
    rows = rnn_c.ctc_decode(paths, LENGTHS, batch_first=True)
    assert [row.tolist() for row in rows] == [[1, 1], [2, 1]]


def log_probabilities_of(scores, transitions):
    """Of every sequence of tags, for one row."""
    paths = list(product(range(3), repeat=len(scores)))
    sums = [
        scores[range(len(path)), path].sum()
        + transitions[(3, *path[:-1]), path].sum()
        + transitions[4, path[-1]]
        for path in paths
    ]
    return dict(zip(paths, torch.stack(sums).log_softmax(0), strict=True))


@pytest.mark.parametrize("batch_first", [False, True])
def test_a_crf_equals_a_sum_over_all_the_sequences(batch_first):
    scores, transitions = wide(SCORES), wide(TRANSITIONS)
    rows = [log_probabilities_of(scores[: LENGTHS[row], row], transitions) for row in range(2)]
    right = -(rows[0][2, 0, 1, 1] + rows[1][1, 2]) / 2
    right.backward()
    ours = laid_out(SCORES, batch_first)
    tags = laid_out(np.array([[2, 1], [0, 2], [1, -1], [1, -1]]), batch_first)
    loss = rnn_c.crf_loss(ours, TRANSITIONS, tags, LENGTHS, batch_first)
    assert_close(loss.value, right)
    assert_close(laid_out(loss.gradient, batch_first), scores.grad, GRADIENT_TOLERANCE)
    assert_close(loss.transition_gradient, transitions.grad, GRADIENT_TOLERANCE)

    plain = rnn_c.crf_decode(ours, TRANSITIONS, LENGTHS, batch_first)
    scored = rnn_c.crf_decode(ours, TRANSITIONS, LENGTHS, batch_first, log_probabilities=True)
    for row, found, best in zip(rows, plain, scored, strict=True):
        assert tuple(found) == tuple(best.tokens) == max(row, key=row.get)
        assert_close(best.log_probability, max(row.values()))


def test_an_empty_batch_has_no_loss_and_no_rows():
    assert rnn_c.ctc_loss(SCORES[:, :0], []).value == 0
    assert rnn_c.crf_decode(SCORES[:, :0], TRANSITIONS) == []


def test_refusals():
    with pytest.raises(ValueError, match=r"scores has the shape \(2, 3\); expected \(steps, batch"):
        rnn_c.ctc_decode(SCORES[0])
    with pytest.raises(ValueError, match=r"labels has the shape \(1, 2\); expected \(2, most"):
        rnn_c.ctc_loss(SCORES, [[1, 2]])
    with pytest.raises(ValueError, match="labels is flat"):
        rnn_c.ctc_loss(SCORES, [1, 2])
    with pytest.raises(TypeError, match="labels has the dtype float64"):
        rnn_c.ctc_loss(SCORES, [[1.5], []])
    with pytest.raises(rnn_c.InvalidArgumentError, match="label 0 of row 1 is 0.*the blank"):
        rnn_c.ctc_loss(SCORES, [[1, 2], [0]])
    with pytest.raises(ValueError, match=r"transitions has the shape \(3, 5\)"):
        rnn_c.crf_decode(SCORES, TRANSITIONS.T)
    with pytest.raises(ValueError, match=r"tags has the shape \(2, 4\)"):
        rnn_c.crf_loss(SCORES, TRANSITIONS, np.zeros((2, 4), int))
