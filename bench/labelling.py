"""`bench/run labelling`: CTC and CRF, through the Python binding. PyTorch has all the threads."""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
import rnn_c
import torch
from harness import Harness
from streams import Call, microseconds
from torch.nn.functional import ctc_loss
from torchcrf import CRF

# A task, our call and theirs.
Pair = tuple[str, Call, Call]


def ctc_pairs(steps: int, rows: int, classes: int, count: int) -> Iterator[Pair]:
    scores = torch.randn(steps, rows, classes, requires_grad=True)
    labels = torch.randint(1, classes, (rows, count))
    lengths = torch.full((rows,), steps), torch.full((rows,), count)
    ours = partial(rnn_c.ctc_loss, scores.detach().numpy(), labels.int().numpy())

    def theirs() -> float:
        loss = ctc_loss(scores.log_softmax(2), labels, lengths[0], lengths[1])
        torch.autograd.grad(loss, scores)
        return loss.item()

    def take_best_paths() -> None:
        for path in scores.argmax(2).T:
            merged = path.unique_consecutive()
            merged[merged != 0].tolist()

    np.testing.assert_allclose(ours()[0], theirs(), rtol=1e-4)
    yield "CTC loss and gradient", ours, theirs
    yield "CTC greedy", partial(rnn_c.ctc_decode, scores.detach().numpy()), take_best_paths


def crf_pairs(steps: int, rows: int, classes: int) -> Iterator[Pair]:
    crf, scores = CRF(classes), torch.randn(steps, rows, classes, requires_grad=True)
    tags = torch.randint(classes, (steps, rows))
    parts = crf.transitions, crf.start_transitions, crf.end_transitions
    given = scores.detach().numpy(), torch.vstack(parts).detach().numpy()
    ours = partial(rnn_c.crf_loss, *given, tags.int().numpy())

    def theirs() -> float:
        loss = -crf(scores, tags, reduction="mean")
        torch.autograd.grad(loss, (scores, *parts))
        return float(loss.item())

    np.testing.assert_allclose(ours()[0], theirs(), rtol=1e-4)
    yield "CRF loss and gradients", ours, theirs
    yield "Viterbi", partial(rnn_c.crf_decode, *given), torch.no_grad()(partial(crf.decode, scores))


def race_labelling(harness: Harness) -> Iterator[str]:
    warnings.filterwarnings("ignore", module="torchcrf")
    torch.manual_seed(0)
    yield "| Steps x rows x classes | Task | Ours, µs | Theirs / ours |\n|---|---|--:|--:|"
    ctc = (30, 1, 11, 5), (100, 32, 80, 25), (400, 8, 29, 120), (50, 16, 5000, 10)
    crf = (20, 1, 9), (40, 32, 9), (40, 32, 50), (30, 16, 400)
    for sizes in *ctc, *crf:
        for task, ours, theirs in ctc_pairs(*sizes) if len(sizes) == 4 else crf_pairs(*sizes):
            own, other = microseconds(harness, {"ours": ours, "theirs": theirs}).values()
            yield f"| {' x '.join(map(str, sizes[:3]))} | {task} | {own:.0f} | {other / own:.1f} |"
