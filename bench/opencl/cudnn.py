"""Times PyTorch's cuDNN in f32, on the lines of list-shapes that it can run.

The figure to beat is the one with TF32, which PyTorch uses by default. The one without it has our
precision.
"""

import sys
import time
from statistics import median

import torch

MODULES: dict[str, type[torch.nn.RNNBase]] = {
    "vanilla": torch.nn.RNN,
    "lstm": torch.nn.LSTM,
    "lbr_gru": torch.nn.GRU,
}


def microseconds(mode: str, cell: str, sizes: list[int], device: torch.device) -> float:
    layers, directions, steps, batch, inputs, hidden = sizes
    trains = mode == "train"
    arguments = {"num_layers": layers, "bidirectional": directions == 2, "device": device}
    module = MODULES[cell](inputs, hidden, **arguments).train(trains)  # type: ignore[arg-type]
    x = torch.randn(steps, batch, inputs, device=device, requires_grad=trains)
    output_gradient = torch.randn(steps, batch, directions * hidden, device=device)
    samples = []
    for _ in range(25):
        start = time.perf_counter()
        with torch.set_grad_enabled(trains):
            y = module(x)[0]
            if trains:
                torch.autograd.grad(y, [x, *module.parameters()], output_gradient)
        torch.get_device_module(device).synchronize()
        samples.append(time.perf_counter() - start)
    return 1e6 * median(samples)


def main(device: str = "cuda") -> None:
    print(f"PyTorch {torch.__version__} on {device}, in microseconds a call.\n")
    print("| Shape | With TF32, the default | Without TF32 |\n|---|--:|--:|")
    for name, mode, cell, *sizes in map(str.split, sys.stdin):
        if cell not in MODULES:
            continue
        taken = []
        for allows_tf32 in (True, False):
            torch.backends.cudnn.allow_tf32 = allows_tf32
            taken.append(microseconds(mode, cell, [*map(int, sizes)], torch.device(device)))
        print(f"| {name} | {taken[0]:.1f} | {taken[1]:.1f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
