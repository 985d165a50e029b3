"""The program behind bench/run. A benchmark chooses problems, and the contenders to race on them."""

import math
import re
import subprocess
import sys
import tempfile
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import arm_counts
import chart
from harness import CORES, ROOT, Harness, each_peer, gains
from models import find_files, model_problem, read_models
from problems import Problem, Shape, read_shapes, shape_problem
from roster import BINDINGS, CUDNN, DROP_IN, ON_CPU, ON_FILES, ON_OPENCL, PRECISIONS, STATIC, cpp

SHAPES = ROOT / "bench/shapes.tsv"
MODELS = ROOT / "bench/models.tsv"
BENCHMARKS: dict[str, Callable[[Harness, Namespace], None]] = {}
Change = Callable[[Shape], Shape]


def benchmark(function: Callable[[Harness, Namespace], None]) -> None:
    """Its name becomes a command of bench/run, and its docstring that command's help."""
    BENCHMARKS[function.__name__.replace("_", "-")] = function


def problems(
    options: Namespace, mode: str, task: str, change: Change = replace
) -> Iterator[Problem]:
    for shape in options.shapes:
        if shape.mode == mode and options.task in (None, task):
            yield shape_problem(change(shape), task)


def device_problems(options: Namespace, change: Change = Shape.bare) -> Iterator[Problem]:
    yield from problems(options, "infer", "inference", change)
    yield from problems(options, "train", "gradients", change)


@benchmark
def inference(harness: Harness, options: Namespace) -> None:
    """bare layers, against the peers that scripts/install-peers has installed"""
    harness.race(problems(options, "infer", "inference"), ON_CPU)


@benchmark
def models(harness: Harness, options: Namespace) -> None:
    """the files of models.tsv against ONNX Runtime and OpenVINO; also draws speed.svg"""
    rows = read_models(options.models)
    found = list(find_files(rows, options.model))
    if not found:
        sources = "".join(f"\n  {row['file']:24}{row['from']}" for row in rows)
        sys.exit(f"fetch some of these, and give the files or their folders to --model:{sources}")

    def race(task: str, files: list[tuple[dict[str, str], Path]]) -> chart.Table:
        wanted = files if options.task in (None, task) else []
        return harness.race((model_problem(row, path, task) for row, path in wanted), ON_FILES)

    table = race("inference", [each for each in found if each[0]["carried"]])
    table |= race("inference", [each for each in found if not each[0]["carried"]])
    race("first_result", found)
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[:1]
    machine = ", ".join([*processor, f"{harness.threads or CORES} cores"])
    title = f"How many times faster librnn_c is: whole models in f32, {machine}"
    if table:
        (options.output / "speed.svg").write_text(chart.draw(title, table), "utf-8")


@benchmark
def static(harness: Harness, options: Namespace) -> None:
    """the static kernels against generated AVX2 code, on the shapes of inference"""
    harness.race(problems(options, "infer", "inference"), STATIC, each_peer)


@benchmark
def arm(harness: Harness, options: Namespace) -> None:
    """instructions on AArch64 against ONNX Runtime's: a tiny LSTM, and the frames of --model"""
    frames = [row for row in read_models(options.models) if row["carried"]]
    arm_counts.count(harness, find_files(frames, options.model))


@benchmark
def primitives(harness: Harness, options: Namespace) -> None:
    """convolutions and matrix products, as models of their own, against oneDNN's"""
    harness.print(harness.launch(cpp("primitives"), Path(str(harness.rounds)), harness.threads))


@benchmark
def training(harness: Harness, options: Namespace) -> None:
    """against those peers: forward and backward, and then a whole step with AdamW"""
    for task in "gradients", "step":
        harness.race(problems(options, "train", task), ON_CPU)


@benchmark
def precisions(harness: Harness, options: Namespace) -> None:
    """each narrow type against our own f32, on one thread"""
    harness.race(problems(options, "infer", "inference"), PRECISIONS, gains)
    harness.race(problems(options, "train", "step"), PRECISIONS, gains)


@benchmark
def scenarios(harness: Harness, options: Namespace) -> None:
    """latency, fixed costs, threads on a busy machine, and recomputing"""
    with tempfile.TemporaryDirectory() as folder:
        for shape in read_shapes(SHAPES):
            if shape.mode == "scenario":
                problem = shape_problem(shape.bare(), "gradients")
                for layer in range(shape.layers):  # so that silence lets a state decay to zero
                    problem.arrays[f"bias{layer}"].fill(0)
                problem.write(Path(folder, shape.name), {"rounds": harness.rounds})
        harness.print(harness.launch(cpp("scenarios"), Path(folder), harness.threads))


@benchmark
def drop_in(harness: Harness, options: Namespace) -> None:
    """rnn_c.torch against torch.nn, on the recurrent layers alone"""
    for mode, task in ("infer", "inference"), ("infer", "step"), ("train", "step"):
        harness.race(problems(options, mode, task, Shape.bare), DROP_IN)


@benchmark
def cells(harness: Harness, options: Namespace) -> None:
    """your own cell and the newer ones: against built-in layers, PyTorch and their references"""
    harness.build(("bindings/python/build",))
    sys.path.insert(0, str(ROOT / "build/python/site"))
    for line in import_module("cells").race_cells(harness, options.only):
        harness.print(line)


@benchmark
def generating(harness: Harness, options: Namespace) -> None:
    """what a generated token costs beside the bare step"""
    harness.build(("scripts/build", "release", "bench_generating"))
    command = ROOT / "build/release/bench/bench_generating", harness.threads, harness.seconds
    harness.print(subprocess.check_output(list(map(str, command)), text=True).rstrip())


@benchmark
def labelling(harness: Harness, options: Namespace) -> None:
    """CTC against PyTorch's, and the CRF against pytorch-crf"""
    harness.build(("bindings/python/build",))
    sys.path.insert(0, str(ROOT / "build/python/site"))
    for line in import_module("labelling").race_labelling(harness):
        harness.print(line)


@benchmark
def forecasting(harness: Harness, options: Namespace) -> None:
    """rnn train on public series against the same network in PyTorch, with a seed for each round"""
    harness.build(("scripts/build", "release", "rnn"))
    for line in import_module("forecasting").race_forecasts(harness.rounds):
        harness.print(line)


@benchmark
def streams(harness: Harness, options: Namespace) -> None:
    """a stack of dilated convolutions in blocks; with --model, DeepFilterNet's against tract"""
    harness.build(("scripts/build", "release", "rnn_c"))
    races = import_module("streams")  # it reads the C header, which the kit for a GPU lacks
    for line in races.race_blocks(harness):
        harness.print(line)
    for path in options.model:
        for line in races.race_tract(harness, path):
            harness.print(line)


@benchmark
def bindings(harness: Harness, options: Namespace) -> None:
    """the smallest streaming call from C, and from each of --languages"""
    contenders = [BINDINGS[each] for each in dict.fromkeys(["c", *options.languages])]
    # Each program builds this model through its own binding, and writes no result.
    problem = Problem("smallest", "lstm 1→1, T=1, N=1", "inference", {}, {}, (), lambda *_: False)
    harness.race([problem], contenders, lambda times: {})


@benchmark
def opencl(harness: Harness, options: Namespace) -> None:
    """the OpenCL engine against a baseline on CLBlast, and cuDNN if PyTorch has CUDA"""
    has_cuda = find_spec("torch") and import_module("torch").cuda.is_available()
    harness.race(device_problems(options), ON_OPENCL + CUDNN if has_cuda else ON_OPENCL, each_peer)


@benchmark
def loads(harness: Harness, options: Namespace) -> None:
    """the launches and the global loads of opencl's contenders, counted in Oclgrind"""

    def shrink(shape: Shape) -> Shape:
        """Oclgrind is slow. It gets a hundredth of a step's work, for one compute unit."""
        steps, batch = min(shape.steps, 4), math.ceil(shape.batch / 2)
        inputs, hidden = math.ceil(shape.inputs / 8), math.ceil(shape.hidden / 8)
        return replace(shape.bare(), steps=steps, batch=batch, inputs=inputs, hidden=hidden)

    oclgrind = "env", "OCLGRIND_PLUGINS=build/release/libload_counter.so", "scripts/on-oclgrind"
    build_plugin = "scripts/build", "release", "load_counter"
    for index, problem in enumerate(device_problems(options, shrink)):
        cells = {}
        for each in ON_OPENCL:
            counted = replace(
                each, command=oclgrind + each.command, builds=[*each.builds, build_plugin]
            )
            printed = harness.run_checked(counted, problem, {**each.variants[0], "count": "yes"})
            launches = re.findall(r"launch (\d+) (\d+)", printed.split("counted call")[1])
            count, size = (sum(map(int, column)) for column in zip(*launches, strict=True))
            cells[f"{each.name}: launches"] = str(len(launches))
            cells[f"{each.name}: thousand loads"] = f"{count / 1000:,.0f}"
            cells[f"{each.name}: kB loaded"] = f"{size / 1000:,.0f}"
        harness.print_row(problem, cells, is_first=index == 0)


# Small differences need more rounds, beside a shared machine's drift. A device's calls are slow.
ROUNDS = {"precisions": 9, "opencl": 1}
SECONDS = {"bindings": 2.0}  # Java and C# compile while they run


def parse_options() -> Namespace:
    summaries = "".join(f"\n  {name:12}{each.__doc__}" for name, each in BENCHMARKS.items())
    parser = ArgumentParser(
        "bench/run",
        description="Builds and runs a benchmark. Run nothing else meanwhile.",
        epilog="benchmarks:" + summaries,
        formatter_class=RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("benchmark", nargs="?", choices=BENCHMARKS, default="inference", metavar="BENCHMARK")
    add("--shapes", type=Path, default=SHAPES, metavar="TABLE", help="in place of bench/shapes.tsv")
    add("--only", nargs="+", default=[], metavar="SHAPE", help="run only these shapes")
    add("--task", help="run only the rows with this task, such as gradients or step")
    add("--threads", type=int, default=0, help="a cap for everyone")
    add("--rounds", type=int, help="the turns that each contender gets")
    add("--seconds", type=float, help="the length of a turn")
    add(
        "--model",
        type=Path,
        nargs="+",
        default=[],
        help="models: files or folders; streams: enc.onnx",
    )
    add("--models", type=Path, default=MODELS, metavar="TABLE", help="in place of bench/models.tsv")
    add("--languages", nargs="+", choices=BINDINGS, default=BINDINGS, help="bindings: which")
    add("--output", type=Path, default=ROOT / "build/bench", help="the folder for BENCHMARK.md")
    add("--no-build", action="store_true", help="use the programs as they are")
    options = parser.parse_args()
    if options.rounds is None:
        options.rounds = ROUNDS.get(options.benchmark, 3)
    if options.seconds is None:
        options.seconds = SECONDS.get(options.benchmark, 0.25)
    if options.rounds < 1 or not 0 < options.seconds < math.inf:
        parser.error("--rounds and --seconds must be positive")
    try:
        table = read_shapes(options.shapes)
    except (OSError, KeyError, ValueError) as error:
        parser.error(f"{options.shapes} is no table like bench/shapes.tsv: {error!r}")
    names = dict.fromkeys(shape.name for shape in table if shape.mode != "scenario")
    if options.benchmark != "cells" and not names.keys() >= set(options.only):
        parser.error(f"the shapes are {', '.join(names)}")
    options.shapes = [shape for shape in table if shape.name in (options.only or names)]
    return options


def main() -> None:
    options = parse_options()
    harness = Harness(options.rounds, options.seconds, options.threads, not options.no_build)
    options.output.mkdir(parents=True, exist_ok=True)
    try:
        BENCHMARKS[options.benchmark](harness, options)
    except subprocess.CalledProcessError as error:
        sys.exit(f"{' '.join(error.cmd)} failed with status {error.returncode}")
    if not harness.report:
        sys.exit(f"{options.benchmark} has no row with those shapes and that task")
    (options.output / f"{options.benchmark}.md").write_text("".join(harness.report), "utf-8")


if __name__ == "__main__":
    main()
