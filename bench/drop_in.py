"""Races rnn_c.torch against torch.nn, in inference and in a whole training step.

A step is zero_grad, forward, backward and fused AdamW. After the timing, our output and gradients
are checked against torch.nn in float64. Only the recurrent layers of a shape are run.
"""

import argparse
import copy
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import torch
from rnn_c.torch import swap_modules
from shapes import INFERENCE_TABLE, Shape, read_table
from torch import Tensor, nn

MODULES: dict[str, Callable[..., nn.Module]] = {
    "lstm": nn.LSTM,
    "lbr_gru": nn.GRU,
    "vanilla": nn.RNN,
}
ROUNDS, ROUND_SECONDS = 3, 0.1


class Contender:
    def __init__(self, module: nn.Module, trains: bool, input: Tensor, gradient: Tensor) -> None:
        self.module, self.trains = module.train(trains), trains
        self.input, self.gradient = input, gradient
        # Large enough a rate to change the weights, as real training does, but not their scale.
        self.optimizer = torch.optim.AdamW(module.parameters(), lr=1e-5, fused=True)

    def infer(self) -> Tensor:
        output: Tensor = self.module(self.input)[0]
        return output

    def differentiate(self) -> Tensor:
        self.optimizer.zero_grad()
        output = self.infer()
        torch.autograd.backward(output, self.gradient)
        return output

    def step(self) -> None:
        self.differentiate()
        self.optimizer.step()

    def results(self) -> list[Tensor]:
        if not self.trains:
            return [self.infer()]
        output = self.differentiate().detach()
        return [output, *(each.grad for each in self.module.parameters() if each.grad is not None)]

    def check(self, name: str, original: nn.Module) -> None:
        exact = copy.deepcopy(original).double()
        exact.load_state_dict(self.module.state_dict())
        right = Contender(exact, self.trains, self.input.double(), self.gradient.double()).results()
        for index, (got, expected) in enumerate(zip(self.results(), right, strict=True)):
            allowed = (5e-5 if index else 2e-5) * max(1, expected.abs().max().item())
            if not (error := (got - expected).abs().max().item()) <= allowed:
                raise SystemExit(f"{name}: result {index} is off by {error}, over {allowed}")

    def median_seconds(self) -> float:
        call = self.step if self.trains else self.infer
        samples: list[float] = []
        end = time.perf_counter() + ROUND_SECONDS
        while len(samples) < 3 or time.perf_counter() < end:
            start = time.perf_counter()
            call()
            samples.append(time.perf_counter() - start)
        return statistics.median(samples)


def race(shape: Shape) -> tuple[float, float]:
    """Our seconds and torch.nn's. It gets the best of one thread and all; we get the default."""
    trains = shape.task == "step"
    torch.manual_seed(1)
    torch.set_grad_enabled(trains)
    module = MODULES[shape.cell](
        shape.inputs, shape.hidden, shape.layers, bidirectional=shape.directions == 2
    )
    input = torch.rand(shape.steps, shape.batch, shape.inputs) - 0.5
    gradient = torch.rand(shape.steps, shape.batch, shape.directions * shape.hidden) - 0.5
    ours = Contender(swap_modules(copy.deepcopy(module)), trains, input, gradient)
    theirs = Contender(module, trains, input, gradient)

    threads = torch.get_num_threads()
    our_times, their_times = [], []
    for _ in range(ROUNDS):
        our_times.append(ours.median_seconds())
        their_times.append(theirs.median_seconds())
    torch.set_num_threads(1)
    their_times.append(theirs.median_seconds())
    torch.set_num_threads(threads)
    ours.check(f"{shape.name}, rnn_c.torch", module)
    return min(our_times), min(their_times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="?", type=Path, default=INFERENCE_TABLE)
    parser.add_argument("--task", choices=["inference", "step"], help="both by default")
    arguments = parser.parse_args()
    shapes = list(read_table(arguments.shapes, "inference", "step"))

    for task in [arguments.task] if arguments.task else ["inference", "step"]:
        print(f"\n| Shape, µs for {task} | rnn_c.torch | torch.nn | Ratio |\n|---|--:|--:|--:|")
        ratios = []
        for shape in (each for each in shapes if each.task == task):
            if shape.cell not in MODULES:
                print(f"| {shape.name} | – | no {shape.cell} | – |")
                continue
            ours, theirs = race(shape)
            ratios.append(theirs / ours)
            times = f"{ours * 1e6:,.1f} | {theirs * 1e6:,.1f}"
            print(f"| {shape.name} | {times} | {ratios[-1]:.2f} |", flush=True)
        if ratios:
            print(
                f"\nGeometric mean {statistics.geometric_mean(ratios):.2f}×, worst {min(ratios):.2f}×."
            )


if __name__ == "__main__":
    main()
