"""Trains the demo's spelling-to-pronunciation model on CMUdict and prints its held-out accuracy.

usage: build/peers/python/bin/python demo/train.py demo/pronounce.safetensors
"""

import random
import sys
import zlib
from collections import Counter, defaultdict

import torch
from alignment import Phonemes, align, read_dictionary
from safetensors.torch import save_file

ALPHABET = "abcdefghijklmnopqrstuvwxyz'"
CREDIT = "Trained on the CMU Pronouncing Dictionary, (C) 1993-2015 Carnegie Mellon University."
EPOCHS = 24
BATCH = 128
LEAST_LABEL_COUNT = 20

Example = tuple[list[int], list[int]]


class Pronouncer(torch.nn.Module):
    def __init__(self, label_count: int) -> None:
        super().__init__()
        self.embed = torch.nn.Embedding(len(ALPHABET), 32)
        self.lstm = torch.nn.LSTM(32, 72, 2, bidirectional=True, batch_first=True, dropout=0.2)
        self.head = torch.nn.Linear(2 * 72, label_count)

    def forward(self, letters: torch.Tensor) -> torch.Tensor:
        scores: torch.Tensor = self.head(self.lstm(self.embed(letters))[0])
        return scores


def is_held_out(word: str) -> bool:
    return zlib.crc32(word.encode()) % 10 == 0


def token_ids(word: str) -> list[int]:
    return [ALPHABET.index(letter) for letter in word]


def shuffled_batches(examples: list[Example]) -> list[torch.Tensor]:
    """Each is [words, 2, letters] with words of one length, so that nothing is padded."""
    by_length: dict[int, list[Example]] = defaultdict(list)
    for example in random.sample(examples, len(examples)):
        by_length[len(example[0])].append(example)
    batches = [
        batch for group in by_length.values() for batch in torch.split(torch.tensor(group), BATCH)
    ]
    return random.sample(batches, len(batches))


def fit(model: Pronouncer, examples: list[Example]) -> None:
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    steps = EPOCHS * len(shuffled_batches(examples))
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, steps, pct_start=0.1)
    for epoch in range(EPOCHS):
        losses = []
        for batch in shuffled_batches(examples):
            scores = model(batch[:, 0]).transpose(1, 2)
            loss = torch.nn.functional.cross_entropy(scores, batch[:, 1], reduction="sum") / BATCH
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            torch.nn.utils.clip_grad_norm_(model.parameters(), 5.0)
            optimiser.step()
            schedule.step()
            losses.append(loss.item())
        print(f"epoch {epoch + 1}: loss per word {sum(losses) / len(losses):.3f}", flush=True)


@torch.no_grad()
def pronounce(model: Pronouncer, labels: list[Phonemes], word: str) -> Phonemes:
    chosen = model(torch.tensor([token_ids(word)]))[0].argmax(dim=1).tolist()
    return tuple(phoneme for label in chosen for phoneme in labels[label])


def main(output_path: str) -> None:
    random.seed(1)
    torch.manual_seed(1)
    torch.set_num_threads(1)

    dictionary = read_dictionary()
    aligned = align({word: ways[0] for word, ways in dictionary.items() if not is_held_out(word)})
    counts = Counter(label for word_labels in aligned.values() for label in word_labels)
    labels = sorted(label for label, count in counts.items() if count >= LEAST_LABEL_COUNT)
    label_ids = {label: index for index, label in enumerate(labels)}
    examples = [
        (token_ids(word), [label_ids[label] for label in word_labels])
        for word, word_labels in aligned.items()
        if all(label in label_ids for label in word_labels)
    ]
    print(f"{len(examples)} training words, {len(labels)} labels", flush=True)

    model = Pronouncer(len(labels))
    fit(model, examples)
    model.eval()

    held_out = [word for word in dictionary if is_held_out(word)]
    right = sum(pronounce(model, labels, word) in dictionary[word] for word in held_out)
    accuracy = f"{right / len(held_out):.1%} of {len(held_out)} held-out words exactly right"
    print(accuracy)
    metadata = {
        "alphabet": ALPHABET,
        "labels": ",".join(" ".join(label) for label in labels),
        "accuracy": accuracy,
        "credit": CREDIT,
    }
    save_file(model.state_dict(), output_path, metadata)


if __name__ == "__main__":
    main(sys.argv[1])
