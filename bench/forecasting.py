"""`bench/run forecasting`: from a CSV to a forecast, with `rnn` and with a script for PyTorch.

Both train an LSTM of 32 units with the defaults of `rnn train`. The series are those of statsmodels.
As a program, this file is that script: forecasting.py CSV COLUMN WINDOW SEED.
"""

import copy
import csv
import math
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path

RNN = Path(__file__).parents[1] / "build/release/rnn"
HORIZON = 14
# A file of statsmodels, a column and a window.
SERIES = (
    ("sunspots", "SUNACTIVITY", 30),
    ("nile", "volume", 10),
    ("macrodata", "unemp", 12),
    ("elec_equip", "STS.M.I7.W.TOVT.NS0016.4.000", 24),
    ("elnino", "temperature", 24),
)


def path_of(name: str, folder: Path) -> Path:
    path = Path(str(distribution("statsmodels").locate_file(f"statsmodels/datasets/{name}")))
    if name != "elnino":
        return path / f"{name}.csv"
    # That one has a line for each year, and a column for each month.
    years = list(csv.reader((path / "elnino.csv").read_text().splitlines()))[1:]
    months = (f"{row[0]}-{at:02},{row[at]}" for row in years for at in range(1, 13))
    (folder / "elnino.csv").write_text("\n".join(["month,temperature", *months]))
    return folder / "elnino.csv"


def run(*command: object) -> str:
    return subprocess.check_output(list(map(str, command)), text=True, stderr=subprocess.DEVNULL)


def with_rnn(path: Path, column: str, window: int, seed: int, folder: Path) -> list[float]:
    """The held-out error, that of repeating the last value, and the seconds."""
    start, fitted, settings = folder / "start", folder / "fitted", ("--seed", seed, "--overwrite")
    before = time.perf_counter()
    run(RNN, "create", start, "--input-size", 1, "lstm:32", "dense:1", *settings)
    printed = run(
        RNN, "train", start, path, "--columns", column, "--window", window, "-o", fitted, *settings
    )
    run(RNN, "forecast", fitted, path, "--horizon", HORIZON)
    return [*map(float, re.findall(r"RMSE ([^,]+)", printed)), time.perf_counter() - before]


def with_pytorch(path: Path, column: str, window: int, seed: int) -> list[float]:
    """The held-out error, and the seconds after importing PyTorch and in all."""
    before = time.perf_counter()
    printed = run(sys.executable, __file__, path, column, window, seed)
    return [*map(float, printed.split()), time.perf_counter() - before]


def race_forecasts(seeds: int) -> Iterator[str]:
    yield (
        "| Series | Held-out RMSE | PyTorch's | Repeating | Ours, s | PyTorch / ours "
        "| Without its import |\n|---|--:|--:|--:|--:|--:|--:|"
    )
    with tempfile.TemporaryDirectory() as name:
        for series, column, window in SERIES:
            given = path_of(series, Path(name)), column, window
            runs = [
                with_rnn(*given, seed, Path(name)) + with_pytorch(*given, seed)
                for seed in range(seeds)
            ]
            ours, repeating, seconds, theirs, working, whole = map(
                statistics.mean, zip(*runs, strict=True)
            )
            yield (
                f"| {series} | {ours:.3g} | {theirs:.3g} | {repeating:.3g} | {seconds:.2f} "
                f"| {whole / seconds:.0f} | {working / seconds:.1f} |"
            )


def train_in_pytorch(path: str, column: str, window: int, seed: int) -> None:
    import torch

    torch.optim.AdamW([torch.zeros(1)])  # which imports as much again
    before = time.perf_counter()
    torch.manual_seed(seed)
    with Path(path).open() as file:
        values = torch.tensor([float(row[column]) for row in csv.DictReader(file)])
    held_out = math.ceil((len(values) - window) / 10)
    deviation, mean = torch.std_mean(values[:-held_out], correction=0)
    examples = ((values - mean) / deviation).unfold(0, window + 1, 1)[..., None]
    lstm, head = torch.nn.LSTM(1, 32, batch_first=True), torch.nn.Linear(32, 1)
    both = torch.nn.ModuleList([lstm, head])
    optimizer = torch.optim.AdamW(both.parameters(), 3e-3)

    def loss_of(batch: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.mse_loss(head(lstm(batch[:, :-1])[0][:, -1]), batch[:, -1])

    best = math.inf, 0, both.state_dict()
    for epoch in range(200):
        for batch in torch.split(examples[torch.randperm(len(examples) - held_out)], 32):
            optimizer.zero_grad()
            loss_of(batch).backward()  # type: ignore[no-untyped-call]
            optimizer.step()
        with torch.no_grad():
            loss = loss_of(examples[-held_out:]).item()
        if loss < best[0]:
            best = loss, epoch, copy.deepcopy(both.state_dict())
        if epoch - best[1] >= 20:
            break
    both.load_state_dict(best[2])
    last = examples[-1:, 1:]
    with torch.no_grad():
        for _ in range(HORIZON):
            last = torch.cat([last[:, 1:], head(lstm(last)[0][:, -1:])], 1)
    print(math.sqrt(best[0]) * deviation.item(), time.perf_counter() - before)


if __name__ == "__main__":
    train_in_pytorch(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
