"""Trains the demo's model on CMUdict with the rnn program, and prints its held-out accuracy.

Python only prepares the arrays and counts the right words. scripts/train-demo runs this.
"""

import subprocess
import zlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from alignment import Phonemes, align, learn_score, read_dictionary

CHECKOUT = Path(__file__).resolve().parents[1]
WORK = CHECKOUT / "build/demo"
ALPHABET = "abcdefghijklmnopqrstuvwxyz'"
CREDIT = "Trained on the CMU Pronouncing Dictionary, (C) 1993-2015 Carnegie Mellon University."
LEAST_LABEL_COUNT = 20
LAYERS = "embedding:32 bi-lstm:72 bi-lstm:72"
RECIPE = (
    "--loss cross_entropy --epochs 40 --batch 128 --learning-rate 0.008 --cosine "
    "--warmup-share 0.1 --weight-decay 0.05 --max-gradient-norm 1 --dropout 0.2"
)


def rnn(words: str, *others: str | Path) -> None:
    subprocess.run([CHECKOUT / "build/release/rnn", *words.split(), *others], cwd=WORK, check=True)


def is_held_out(word: str) -> bool:
    return zlib.crc32(word.encode()) % 10 == 0


def save_padded(name: str, rows: list[list[int]]) -> None:
    longest = max(map(len, rows))
    np.save(WORK / name, np.array([row + [-1] * (longest - len(row)) for row in rows], np.int8))


def save_words(words: Sequence[str]) -> None:
    save_padded("letters.npy", [[ALPHABET.index(letter) for letter in word] for word in words])
    np.save(WORK / "lengths.npy", [len(word) for word in words])


def fit(dictionary: dict[str, list[Phonemes]]) -> list[Phonemes]:
    """Leaves the model in the file `trained`, and returns its labels."""
    taught = {word: ways[0] for word, ways in dictionary.items() if not is_held_out(word)}
    held_out = {word: ways[0] for word, ways in dictionary.items() if is_held_out(word)}
    score = learn_score(taught)
    training, validation = align(taught, score), align(held_out, score)
    counts = Counter(label for word_labels in training.values() for label in word_labels)
    labels = sorted(label for label, count in counts.items() if count >= LEAST_LABEL_COUNT)
    examples = {
        word: [labels.index(label) for label in word_labels]
        for word, word_labels in (training | validation).items()
        if all(label in labels for label in word_labels)
    }
    save_words(list(examples))
    save_padded("labels.npy", list(examples.values()))

    rnn(
        f"create untrained --overwrite --vocabulary-size {len(ALPHABET)} {LAYERS} dense:{len(labels)}"
    )
    rnn(
        f"train untrained letters.npy labels.npy --lengths lengths.npy -o trained {RECIPE} "
        f"--overwrite --validation-examples {sum(map(is_held_out, examples))}"
    )
    return labels


def measure(dictionary: dict[str, list[Phonemes]], labels: list[Phonemes]) -> str:
    words = list(filter(is_held_out, dictionary))
    save_words(words)
    rnn("run trained letters.npy --lengths lengths.npy --batch-first --argmax -o chosen.npy")
    right = sum(
        tuple(sound for label in chosen[: len(word)] for sound in labels[label]) in dictionary[word]
        for word, chosen in zip(words, np.load(WORK / "chosen.npy"), strict=True)
    )
    return f"{right / len(words):.1%} of {len(words)} held-out words exactly right"


def main() -> None:
    dictionary = read_dictionary()
    labels = fit(dictionary)
    metadata = {
        "alphabet": ALPHABET,
        "labels": ",".join(" ".join(label) for label in labels),
        "accuracy": measure(dictionary, labels),
        "credit": CREDIT,
    }
    print(metadata["accuracy"])
    entries = (f"--metadata={key}={text}" for key, text in metadata.items())
    rnn("convert trained --overwrite", CHECKOUT / "demo/pronounce.safetensors", *entries)


if __name__ == "__main__":
    main()
