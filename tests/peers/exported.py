"""Exports a model with `rnn export-c`, compiles the C with a small driver, and runs that.

RNN_TEST_TARGET says where: on the `host`, the default; there but `sanitized`; or on a `cortex-m7`
under QEMU."""

import os
import re
import subprocess
from dataclasses import dataclass

import numpy as np
from library import BUILD, CHECKOUT

TARGET = os.environ.get("RNN_TEST_TARGET", "host")
IS_EMULATED = TARGET == "cortex-m7"
SOURCES = CHECKOUT / "tests/exporter"
STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wdouble-promotion", "-Wshadow", "-Werror"]
COMPILER = {
    "host": ["cc", "-O1"],
    "sanitized": ["cc", "-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"],
    "cortex-m7": ["arm-none-eabi-gcc", "-O2", "-mcpu=cortex-m7", "-mfpu=fpv5-sp-d16"]
    + ["-mfloat-abi=hard", "-fstack-usage"],
}[TARGET]
BOARD_LINKING = ["--specs=rdimon.specs", "-Wl,--section-start=.vectors=0"]
BOARD_LINKING += [SOURCES / "cortex_m.c.in"]
BOARD = ["qemu-system-arm", "-M", "mps2-an500", "-nic", "none", "-display", "none", "-monitor"]
BOARD += ["none", "-serial", "none", "-semihosting", "-kernel"]
BOARD_BYTES = 4 << 20
STATUSES = ["OK", "BAD_INDEX", "BAD_LENGTH", "DIVISION_BY_ZERO", "FLUSHED"]
RESET, RUN, FLUSH = range(3)
DECLARED = re.compile(
    r'/\* "(.*?)",\s+(\w+)\s+\[([\d,\s]*)\].*?\*/\n#define MODEL_(\w+)_COUNT', re.DOTALL
)


class TooLarge(Exception):
    """For the emulated board."""


@dataclass
class Parameter:
    port: str
    c_type: str
    shape: tuple
    name: str

    @property
    def dtype(self):
        return np.dtype("float32" if self.c_type == "float" else self.c_type.removesuffix("_t"))

    @property
    def count(self):
        return int(np.prod(self.shape))


def tool(*command, folder=None):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Exported:
    """`model` is a path, or a file's bytes."""

    def __init__(self, folder, model, *flags):
        self.folder = folder
        if isinstance(model, bytes):
            (folder / "given.onnx").write_bytes(model)
            model = "given.onnx"
        self.report = self.tool(BUILD / "rnn", "export-c", model, *flags, "-omodel", "--overwrite")
        self.constant_bytes, self.code_bytes, self.ram_bytes, self.state_bytes = map(
            int, re.findall(r"\d+", self.report.split("\nflash:")[1])[:4]
        )
        self.header = (folder / "model.h").read_text()
        parameters = [
            Parameter(port, c_type, tuple(map(int, re.findall(r"\d+", shape))), name.lower())
            for port, c_type, shape, name in DECLARED.findall(self.header)
        ]
        self.inputs = [each for each in parameters if each.name.startswith("in_")]
        self.outputs = [each for each in parameters if each.name.startswith("out_")]
        self.can_flush = "model_flush(" in self.header
        array_bytes = sum(each.count * each.dtype.itemsize for each in parameters)
        if IS_EMULATED and self.constant_bytes + self.ram_bytes + array_bytes > BOARD_BYTES * 0.9:
            raise TooLarge
        (folder / "ports.h").write_text(self.ports_header())
        self.tool(*COMPILER, *STRICT, "-c", "model.c")
        linking = BOARD_LINKING if IS_EMULATED else []
        self.tool(*COMPILER, "-I.", "model.o", "-xc", SOURCES / "driver.c.in", *linking, "-lm")

    def tool(self, *command):
        return tool(*command, folder=self.folder)

    def arguments_of(self, function):
        declarations = re.search(rf"model_{function}\((.*?)\);", self.header, re.DOTALL)[1]
        return ", ".join(re.findall(r"\*(\w+)", declarations)).lower()

    def ports_header(self):
        lines = [
            f"#define {side}(X) " + " ".join(f"X({p.c_type}, {p.name}, {p.count})" for p in ports)
            for side, ports in [("INPUTS", self.inputs), ("OUTPUTS", self.outputs)]
        ]
        flush = f"model_flush({self.arguments_of('flush')})" if self.can_flush else "-1"
        lines += [f"#define RUN model_run({self.arguments_of('run')})", f"#define FLUSH {flush}"]
        lines += [f"#define STATE_BYTES {self.state_bytes}", f"#define RAM_BYTES {self.ram_bytes}"]
        return "\n".join(lines) + "\n"

    def perform(self, calls):
        """Each call is RESET, RUN or FLUSH, with the inputs. Gives its status and its outputs."""
        with open(self.folder / "calls.bin", "wb") as file:
            for kind, inputs in calls:
                file.write(bytes([kind]))
                for each in self.inputs if kind != RESET else []:
                    assert np.shape(inputs[each.port]) == each.shape
                    file.write(np.asarray(inputs[each.port]).astype(each.dtype).tobytes())
        self.tool(*([*BOARD, "a.out"] if IS_EMULATED else ["./a.out"]))
        results = []
        with open(self.folder / "results.bin", "rb") as file:
            while status := file.read(1):
                outputs = {
                    each.port: np.fromfile(file, each.dtype, each.count).reshape(each.shape)
                    for each in self.outputs
                }
                results.append((STATUSES[status[0]], outputs))
        assert len(results) == sum(kind != RESET for kind, _ in calls)
        return results

    def run(self, frames, flushes=0):
        """The outputs of each frame, and then of each flush. All is done twice, around a reset."""
        calls = [(RESET, None)] + [(RUN, each) for each in frames] + [(FLUSH, frames[-1])] * flushes
        statuses, outputs = zip(*self.perform(calls * 2), strict=True)
        assert set(statuses) == {"OK"}
        first, second = outputs[: len(outputs) // 2], outputs[len(outputs) // 2 :]
        np.testing.assert_equal(first, second)
        return list(first)


def assert_near(got, wanted, tolerance=2e-5, largest=None):
    """Relative to the largest finite number, as the library's own promise is."""
    assert got.shape == wanted.shape
    if wanted.dtype.kind != "f":
        np.testing.assert_array_equal(got, wanted)
        return
    largest = largest or np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
    np.testing.assert_allclose(got, wanted, 0, tolerance * float(largest))


def shape_flags(inputs):
    return [f"--shape={name}={','.join(map(str, x.shape))}" for name, x in inputs.items()]
