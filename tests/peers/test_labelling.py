"""CTC and CRF, against PyTorch, pytorch-crf and a search through all the sequences."""

import ctypes
import itertools
from collections import defaultdict

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from library import RNN, assert_close, call
from torchcrf import CRF


def head(scores, lengths, flags):
    steps, batch = scores.shape[:2][:: -1 if flags & RNN["BATCH_FIRST"] else 1]
    return steps, batch, scores.shape[2], scores, np.array(lengths, np.int32)


def padded(rows):
    labels = np.full((len(rows), max(map(len, rows))), -1, np.int32)
    for own, row in zip(labels, rows, strict=True):
        own[: len(row)] = row
    return labels


def ctc_loss(scores, lengths, blank, rows, flags=0):
    loss, alone, gradient = ctypes.c_double(), ctypes.c_double(), scores.copy()
    rest = blank, padded(rows)
    call("ctc_loss", *head(gradient, lengths, flags), *rest, gradient, ctypes.byref(loss), flags)
    call("ctc_loss", *head(scores, lengths, flags), *rest, None, 0, ctypes.byref(alone), flags)
    assert alone.value == loss.value
    return loss.value, gradient


def ctc_decode(scores, lengths, blank, width):
    labels = np.zeros(scores.shape[1::-1], np.int32)
    chances = np.zeros(scores.shape[1], np.float32)
    call("ctc_decode", *head(scores, lengths, 0), blank, width, labels, chances, 0)
    return [tuple(row[row >= 0]) for row in labels], chances


def torch_ctc(scores, lengths, blank, rows):
    wide = torch.from_numpy(scores).double().requires_grad_()
    labels = torch.from_numpy(padded(rows)).clamp(0)
    counts = [len(row) for row in rows]
    loss = F.ctc_loss(wide.log_softmax(2), labels, lengths, counts, blank, zero_infinity=True)
    loss.backward()
    return loss.item(), wide.grad.numpy()


def random_labels(random, count, classes, blank):
    return list(random.choice([each for each in range(classes) if each != blank], count))


@pytest.mark.parametrize(
    "steps, classes, most, spread",
    [(7, 2, 3, 1), (30, 5, 12, 3), (50, 37, 20, 40), (1500, 29, 400, 1), (40, 1030, 9, 5)],
)
def test_ctc_equals_pytorchs(steps, classes, most, spread):
    random = np.random.default_rng(steps)
    scores = (random.standard_normal((steps, 4, classes)) * spread).astype(np.float32)
    lengths, blank = [steps, steps - 1, steps, 1], steps % classes
    # As early in training, when the paths that reach the end are very unlikely at the start.
    scores[:, 0, blank] += 8
    rows = [random_labels(random, count, classes, blank) for count in (most, most // 2, 0, 1)]
    wanted, wanted_gradient = torch_ctc(scores, lengths, blank, rows)
    scores[-1, 1] = np.nan  # the padding
    loss, gradient = ctc_loss(scores, lengths, blank, rows)
    assert loss == pytest.approx(wanted, rel=2e-6)
    for row, own in enumerate(rows):
        scale = 4 * max(len(own), 1)
        assert_close(gradient[:, row] * scale, wanted_gradient[:, row] * scale)
    turned = ctc_loss(scores.swapaxes(0, 1).copy(), lengths, blank, rows, RNN["BATCH_FIRST"])
    assert turned[0] == loss
    np.testing.assert_array_equal(turned[1].swapaxes(0, 1), gradient)


def test_probabilities_give_the_loss_and_gradient_of_their_scores():
    torch.manual_seed(0)
    scores = (torch.randn(12, 2, 7) * 6).requires_grad_()
    shares, rows = scores.softmax(2), [[1, 1, 4], [6]]
    loss, gradient = ctc_loss(shares.detach().numpy(), [], 0, rows, RNN["PROBABILITIES"])
    shares.backward(torch.from_numpy(gradient))
    wanted, wanted_gradient = torch_ctc(scores.detach().numpy(), [12, 12], 0, rows)
    assert loss == pytest.approx(wanted, rel=2e-6)
    assert_close(scores.grad.numpy(), wanted_gradient)


@pytest.mark.parametrize("labels, steps", [([1, 2, 1, 2], 3), ([1, 1], 2), ([2], 0), ([3], 4)])
def test_an_impossible_target_is_infinite_and_leaves_the_other_rows(labels, steps):
    scores = np.random.default_rng(0).standard_normal((4, 2, 4)).astype(np.float32)
    _, wanted = torch_ctc(scores, [steps, 4], 0, [labels, [2, 1]])
    scores[:, 0, 3] = -np.inf
    loss, gradient = ctc_loss(scores, [steps, 4], 0, [labels, [2, 1]])
    assert loss == np.inf and not gradient[:, 0].any()
    assert_close(gradient[:, 1], wanted[:, 1])


def labels_of(path, blank):
    return tuple(label for label, _ in itertools.groupby(path) if label != blank)


@pytest.mark.parametrize("seed", range(25))
def test_ctc_equals_a_search_through_all_paths(seed):
    random = np.random.default_rng(seed)
    steps, classes = seed % 7, 2 + seed % 3
    blank = seed % classes
    scores = random.standard_normal((steps, 1, classes)).astype(np.float32)
    shares = torch.from_numpy(scores[:, 0]).double().softmax(1).numpy()
    paths = {
        path: np.prod(shares[range(steps), list(path)])
        for path in itertools.product(range(classes), repeat=steps)
    }
    chances = defaultdict(float)
    for path, chance in paths.items():
        chances[labels_of(path, blank)] += chance
    for labels, chance in chances.items():
        loss, _ = ctc_loss(scores, [], blank, [labels])
        assert loss * max(len(labels), 1) == pytest.approx(-np.log(chance), abs=1e-5)

    best_path, best = max(paths, key=paths.get), max(chances, key=chances.get)
    for width, labels, chance in (
        (0, labels_of(best_path, blank), paths[best_path]),
        (2000, best, chances[best]),
    ):
        found, log_chances = ctc_decode(scores, [], blank, width)
        assert found == [labels] and log_chances[0] == pytest.approx(np.log(chance), abs=1e-5)


def plain_prefix_search(shares, blank, width):
    beam = {(): (1.0, 0.0)}
    for step in shares:
        longer = defaultdict(lambda: np.zeros(2))
        for prefix, (closed, open_) in beam.items():
            longer[prefix] += (closed + open_) * step[blank], open_ * step[prefix[-1:] or 0]
            for label in set(range(len(step))) - {blank}:
                before = closed if prefix[-1:] == (label,) else closed + open_
                longer[*prefix, label][1] += before * step[label]
        beam = dict(sorted(longer.items(), key=lambda item: -item[1].sum())[:width])
    prefix, parts = next(iter(beam.items()))
    return prefix, np.log(sum(parts))


@pytest.mark.parametrize("classes, width", [(3, 1), (3, 3), (4, 8), (21, 2), (21, 9)])
def test_a_narrow_beam_keeps_what_a_plain_search_keeps(classes, width):
    scores = np.random.default_rng(width).standard_normal((40, 5, classes)).astype(np.float32)
    lengths = [40, 33, 20, 1, 0]
    found, chances = ctc_decode(scores, lengths, 1, width)
    for row, length in enumerate(lengths):
        shares = torch.from_numpy(scores[:length, row]).double().softmax(1).numpy()
        labels, chance = plain_prefix_search(shares, 1, width)
        assert found[row] == labels and chances[row] == pytest.approx(chance, abs=1e-4)


def crf_loss(scores, lengths, transitions, tags, flags=0):
    loss, gradient, of_transitions = ctypes.c_double(), scores.copy(), transitions + 1
    arrays = transitions, np.ascontiguousarray(tags, np.int32), gradient, of_transitions
    call("crf_loss", *head(gradient, lengths, flags), *arrays, ctypes.byref(loss), flags)
    return loss.value, gradient, of_transitions


def crf_decode(scores, lengths, transitions, flags=0):
    tags, chances = np.zeros(scores.shape[:2], np.int32), np.ones(len(lengths), np.float32)
    call("crf_decode", *head(scores, lengths, flags), transitions, tags, chances, flags)
    return tags, chances


@pytest.mark.parametrize("batch_first", [False, True])
@pytest.mark.parametrize(
    "steps, classes, spread", [(1, 1, 1), (9, 2, 1), (40, 17, 3), (25, 9, 900), (600, 5, 2)]
)
def test_crf_equals_pytorch_crfs(steps, classes, spread, batch_first):
    torch.manual_seed(steps)
    crf = CRF(classes, batch_first).double()
    parts = crf.transitions, crf.start_transitions, crf.end_transitions
    for part in parts:
        part.data = (torch.randn(part.shape) * spread).double()
    lengths = [steps, 1, (steps + 1) // 2]
    mask = torch.arange(steps)[:, None] < torch.tensor(lengths)
    mask = mask.T.contiguous() if batch_first else mask
    scores, tags = torch.randn(*mask.shape, classes) * spread, torch.randint(classes, mask.shape)
    wide = scores.double().requires_grad_()
    wanted = -crf(wide, tags, mask, "mean")
    wanted.backward()

    flags = RNN["BATCH_FIRST"] if batch_first else 0
    transitions = torch.vstack(parts).detach().float().numpy()
    given = scores.masked_fill(~mask[..., None], np.nan).numpy(), lengths, transitions
    loss, gradient, of_transitions = crf_loss(*given, tags.masked_fill(~mask, -7), flags)
    assert loss == pytest.approx(wanted.item(), rel=1e-9, abs=1e-9)
    assert_close(gradient, wide.grad.numpy())
    slopes = [torch.zeros_like(part) if part.grad is None else part.grad for part in parts]
    assert_close(of_transitions, torch.vstack(slopes).numpy())
    found, _ = crf_decode(*given, flags)
    rows = found if batch_first else found.T
    assert [list(row[row >= 0]) for row in rows] == crf.decode(wide, mask)


@pytest.mark.parametrize("seed", range(30))
def test_crf_equals_a_search_through_all_tags(seed):
    random = np.random.default_rng(seed)
    steps, classes = 1 + seed % 5, 2 + seed % 2
    scores = random.standard_normal((steps, 1, classes)).astype(np.float32)
    transitions = random.standard_normal((classes + 2, classes)).astype(np.float32)
    transitions[random.random(transitions.shape) < seed / 50] = -np.inf
    sums = {
        tags: scores[range(steps), 0, list(tags)].sum(dtype=float)
        + transitions[[classes, *tags[:-1], classes + 1], [*tags, tags[-1]]].sum(dtype=float)
        for tags in itertools.product(range(classes), repeat=steps)
    }
    total = np.logaddexp.reduce(list(sums.values()))
    for tags, own in sums.items():
        loss, gradient, of_transitions = crf_loss(scores, [], transitions, tags)
        assert loss == (np.inf if own == -np.inf else pytest.approx(total - own))
        assert np.isfinite(gradient).all() and np.isfinite(of_transitions).all()
        assert own != -np.inf or not (gradient.any() or of_transitions.any())
    found, chances = crf_decode(scores, [steps], transitions)
    best = max(sums, key=sums.get)
    assert tuple(found[:, 0]) == (best if total != -np.inf else (-1,) * steps)
    assert chances[0] == (
        pytest.approx(sums[best] - total, abs=1e-6) if total != -np.inf else total
    )
