"""Runs contenders on problems, checks their results, and prints their times as Markdown.

A contender is a program, so that each has a process and an OpenMP runtime to itself. It is called
as `COMMAND FOLDER SECONDS`. The folder holds `settings`, with a key and a value on each line, and
the arrays as .npy files. The program prints samples of a call's time in nanoseconds, one on a line,
for that many seconds. It then calls once more from the initial state, and writes each result as
bare f32 into FOLDER/results. contenders/contender.hpp and contenders/contender.py do all that.
One that has to refuse a problem prints only `inf`.
"""

import math
import os
import runpy
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO
from unittest.mock import patch

import numpy as np
from problems import Problem

ROOT = Path(__file__).resolve().parent.parent
CORES = len(os.sched_getaffinity(0))

Command = tuple[str, ...]  # run in ROOT
Settings = Mapping[str, object]
Figures = dict[str, float]  # by the title of a column


@dataclass(frozen=True)
class Contender:
    name: str
    command: Command
    builds: Sequence[Command] = ()
    variants: Sequence[Settings] = ({},)  # each is run, and the fastest counts
    can_run: Callable[[Problem], bool] = lambda problem: True
    decibels: int | None = None  # the signal over its error, if it is less exact than f32
    is_imported: bool = False  # a Python program that runs in this process, and so starts once


def best_peer(times: Figures) -> Figures:
    ours, *peers = times.values()
    return {"Best peer ÷ ours": min(filter(math.isfinite, peers), default=math.nan) / ours}


def each_peer(times: Figures) -> Figures:
    ours, *peers = times
    return {f"{peer} ÷ ours": times[peer] / times[ours] for peer in peers}


def gains(times: Figures) -> Figures:
    first, *others = times
    return {
        f"{first} ÷ {other}": times[first] / times[other]
        for other in others
        if math.isfinite(times[other])
    }


def number(figure: float, digits: int) -> str:
    return f"{figure:,.{digits}f}" if math.isfinite(figure) else "–"


def run_imported(arguments: Command, environment: Mapping[str, str], printed: IO[str]) -> None:
    program = ROOT / arguments[0]
    with (
        patch.multiple(sys, argv=list(arguments), path=[str(program.parent), *sys.path]),
        patch.dict(os.environ, environment),
        redirect_stdout(printed),
    ):
        runpy.run_path(str(program), run_name="__main__")


@dataclass
class Harness:
    rounds: int
    seconds: float
    threads: int  # a cap for everyone, or 0
    builds: bool
    report: list[str] = field(default_factory=list)
    _built: set[Command] = field(default_factory=set)

    def print(self, line: str) -> None:
        print(line, flush=True)
        self.report.append(line + "\n")

    def print_row(self, problem: Problem, figures: dict[str, str], is_first: bool) -> None:
        if is_first:
            self.print(f"| Shape | Sizes | Task | {' | '.join(figures)} |")
            self.print("|---|---|---|" + "--:|" * len(figures))
        cells = problem.name, problem.sizes, problem.task, *figures.values()
        self.print(f"| {' | '.join(cells)} |")

    def build(self, command: Command) -> None:
        if self.builds and command not in self._built:
            subprocess.run(command, cwd=ROOT, stdout=sys.stderr, check=True)
            self._built.add(command)

    def launch(self, contender: Contender, folder: Path, threads: object) -> str:
        """Gives what the program has printed."""
        for command in contender.builds:
            self.build(command)
        environment = os.environ | {"OMP_NUM_THREADS": str(threads or CORES)}
        command = *contender.command, str(folder), str(self.seconds)
        # Through a pipe, each sample would wake this process, and take a core from the contender.
        with tempfile.TemporaryFile("w+") as printed:
            if contender.is_imported:
                run_imported(command[1:], environment, printed)
            else:
                subprocess.run(command, cwd=ROOT, env=environment, stdout=printed, check=True)
            printed.seek(0)
            return printed.read()

    def run_checked(self, contender: Contender, problem: Problem, variant: Settings) -> str:
        settings = {"threads": self.threads, **variant}
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            problem.write(folder, settings)
            printed = self.launch(contender, folder, settings["threads"])
            if printed == "inf\n":  # the contender has refused the problem
                return printed
            results = {*problem.required_results, *os.listdir(folder / "results")}
            for result in sorted(results):
                values = np.fromfile(folder / "results" / result, np.float32)
                if not problem.is_right(result, values, contender.decibels):
                    sys.exit(f"{contender.name} has a wrong {result} on {problem.name}")
        return printed

    def time(self, problem: Problem, contenders: Sequence[Contender]) -> Figures:
        """Gives microseconds a call. Contenders take turns, so that drift reaches all alike."""
        best = {contender.name: math.inf for contender in contenders}
        for contender in [each for each in contenders if each.can_run(problem)] * self.rounds:
            for variant in contender.variants:
                samples = self.run_checked(contender, problem, variant).split()
                median = statistics.median(map(float, samples)) / 1000
                best[contender.name] = min(best[contender.name], median)
        return best

    def race(
        self,
        problems: Iterable[Problem],
        contenders: Sequence[Contender],
        compare: Callable[[Figures], Figures] = best_peer,
    ) -> dict[tuple[str, str], Figures]:
        """Prints a table of what the first contender can run. Gives the times by name and sizes."""
        table: dict[tuple[str, str], Figures] = {}
        ratios: list[Figures] = []
        for problem in filter(contenders[0].can_run, problems):
            table[problem.name, problem.sizes] = times = self.time(problem, contenders)
            ratios.append(compare(times))
            cells = {name: number(time, 1 if time >= 2 else 3) for name, time in times.items()}
            cells |= {name: number(ratio, 2) for name, ratio in ratios[-1].items()}
            self.print_row(problem, cells, is_first=len(ratios) == 1)
        if ratios:
            self.print("\nMicroseconds a call.")
            for name in ratios[0]:
                if column := [row[name] for row in ratios if math.isfinite(row[name])]:
                    mean = statistics.geometric_mean(column)
                    self.print(f"{name}: geometric mean {mean:.2f}×, worst {min(column):.2f}×.")
            self.print("")
        return table
