"""Every contender: its program in contenders/, its settings, and the problems that it can run."""

import sys
from dataclasses import replace
from importlib.util import find_spec

from harness import ROOT, Command, Contender
from problems import Problem


def cpp(target: str, *installers: Command) -> Contender:
    builds = *installers, ("scripts/build", "release", f"bench_{target}")
    return Contender(target, (f"build/release/bench/bench_{target}",), builds)


def python(module: str, uses_binding: bool = False) -> Contender:
    command = sys.executable, f"bench/contenders/{module}.py"
    if not uses_binding:
        return Contender(module, command)
    builds = [("bindings/python/build",)]
    return Contender(module, ("env", "PYTHONPATH=build/python/site", *command), builds)


def configured(contender: Contender, name: str, **settings: object) -> Contender:
    variants = [{**variant, **settings} for variant in contender.variants]
    return replace(contender, name=name, variants=variants)


def infers_or_trains_common_cell(problem: Problem) -> bool:
    """The programs for oneDNN and CLBlast train only these two cells."""
    return problem.task == "inference" or problem.settings["cell"] in ("lstm", "lbr_gru")


ONE_THREAD_AND_ALL: list[dict[str, object]] = [{"threads": 1}, {}]
INSTALL_OPENCL = ("scripts/install-opencl",)

OURS = replace(cpp("ours"), name="librnn_c")
ONEDNN = replace(
    cpp("onednn"),
    name="oneDNN",
    variants=[each | {"layout": name} for each in ONE_THREAD_AND_ALL for name in ("any", "plain")],
    can_run=lambda problem: (ROOT / "build/peers/onednn").exists()
    and problem.task != "step"
    and infers_or_trains_common_cell(problem)
    and not {"embedding", "head"} & problem.arrays.keys(),
)
ONNX_RUNTIME = replace(
    python("onnx_runtime"),
    name="ONNX Runtime",
    variants=ONE_THREAD_AND_ALL,
    can_run=lambda problem: bool(find_spec("onnxruntime"))
    and problem.task == "inference"
    and problem.settings["cell"] != "augru",
)
PYTORCH = replace(
    python("pytorch"),
    name="PyTorch",
    variants=ONE_THREAD_AND_ALL,
    can_run=lambda problem: bool(find_spec("torch"))
    and problem.settings["cell"] in ("lstm", "lbr_gru", "vanilla"),
)
ON_CPU = [OURS, ONEDNN, ONNX_RUNTIME, PYTORCH]

STATIC = [
    replace(OURS, name=name, command=("env", f"RNN_MAX_ISA={cap}", *OURS.command))
    for name, cap in (("generated", "avx2"), ("static AVX2", "portable"), ("static SSE2", "sse41"))
]

ON_OPENCL = [
    configured(cpp("ours", INSTALL_OPENCL), "librnn_c", engine="opencl"),
    replace(cpp("clblast", INSTALL_OPENCL), name="CLBlast", can_run=infers_or_trains_common_cell),
]

# Ten under what two LSTM layers must keep, since these shapes are deeper or far longer.
DECIBELS = {"f32": None, "f16": 57, "bf16": 37, "int16": 60, "int8": 28}
INFERRING = replace(OURS, can_run=lambda problem: problem.task == "inference")
PRECISIONS = [
    configured(
        replace(INFERRING if "int" in name else OURS, decibels=decibels),
        name,
        precision=name,
        threads=1,
    )
    for name, decibels in DECIBELS.items()
]

# PyTorch takes far longer to start on CUDA than to run any shape.
ON_CUDA = replace(PYTORCH, variants=[{"device": "cuda"}], is_imported=True)
CUDNN = [
    replace(configured(ON_CUDA, "cuDNN", tf32="no"), decibels=DECIBELS["f16"]),
    replace(configured(ON_CUDA, "cuDNN with TF32", tf32="yes"), decibels=DECIBELS["bf16"]),
]

SWAPPED = replace(python("pytorch", uses_binding=True), can_run=PYTORCH.can_run)
DROP_IN = [
    configured(SWAPPED, "rnn_c.torch", input_gradient="no", drop_in="yes"),
    configured(PYTORCH, "torch.nn", input_gradient="no"),
]

ON_FILES = [
    configured(python("whole_model", uses_binding=True), "librnn_c", package="rnn_c"),
    *(
        configured(
            replace(python("whole_model"), variants=ONE_THREAD_AND_ALL), name, package=module
        )
        for name, module in (("ONNX Runtime", "onnxruntime"), ("OpenVINO", "openvino"))
        if find_spec(module)
    ),
]

BINDINGS = {
    language: Contender(language, ("bench/bindings/launch", language))
    for language in ("c", "cpp", "rust", "java", "csharp", "python")
}
