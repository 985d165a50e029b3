"""torch.nn on a shape. Its settings can choose CUDA, or swap in the modules of rnn_c.torch."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from contender import Array, Problem, in_gate_order
from torch import Tensor, nn

# Each order of gates is its own inverse, so it also turns gradients back.
MODULES: dict[str, tuple[Callable[..., nn.Module], list[int]]] = {
    "lstm": (nn.LSTM, [0, 1, 2, 3]),
    "lbr_gru": (nn.GRU, [1, 0, 2]),
    "vanilla": (nn.RNN, [0]),
}
ROLES = {"weight_ih": "input_weights", "weight_hh": "hidden_weights", "bias_ih": "bias"}


class Network:
    def __init__(self, problem: Problem) -> None:
        settings, self.arrays = problem.settings, problem.arrays
        self.trains, self.device = settings["task"] != "inference", settings.get("device", "cpu")
        kind, self.order = MODULES[settings["cell"]]
        inputs, hidden, layers = (int(settings[size]) for size in ("inputs", "hidden", "layers"))
        module = kind(inputs, hidden, layers, bidirectional=settings["directions"] == "2")
        self.module = module.to(self.device).train(self.trains)
        if "drop_in" in settings:
            from rnn_c.torch import swap_modules

            self.module = swap_modules(self.module)
        self.set_weights()
        self.tensors = {k: torch.from_numpy(v).to(self.device) for k, v in self.arrays.items()}
        self.input = self.tensors["input"]
        if self.trains and self.input.is_floating_point():
            self.input.requires_grad = settings.get("input_gradient") != "no"
        state = self.tensors["state"].repeat(layers, 1, 1)
        self.state = None if not state.any() else (state, state) if kind is nn.LSTM else state
        # The weights change, as in real training, but too slowly to change their scale.
        self.optimizer = None
        if settings["task"] == "step":
            self.optimizer = torch.optim.AdamW(self.module.parameters(), lr=1e-5, fused=True)

    def weights(self) -> Iterator[tuple[str, int, Tensor]]:
        """Each parameter with its array's name, which is empty for a hidden bias, and direction."""
        for name, parameter in self.module.named_parameters():
            role, layer = name.removesuffix("_reverse").split("_l")
            array = ROLES[role] + layer if role in ROLES else ""
            yield array, int(name.endswith("_reverse")), parameter

    def set_weights(self) -> None:
        for name, direction, parameter in self.weights():
            values = in_gate_order(self.arrays[name], self.order)[direction] if name else 0
            parameter.detach().copy_(torch.as_tensor(values))

    def call(self) -> Tensor:
        x, tensors = self.input, self.tensors
        if "embedding" in tensors:
            x = torch.embedding(tensors["embedding"], x)
        y: Tensor = self.module(x, self.state)[0]
        if "head" in tensors:
            y = y @ tensors["head"]
        if self.trains:
            self.input.grad = None
            self.module.zero_grad()
            torch.autograd.backward(y, tensors["output_gradient"])
        if self.optimizer:
            self.optimizer.step()
        if self.device == "cuda":
            torch.cuda.synchronize()
        return y

    def results(self) -> dict[str, list[Array]]:
        self.set_weights()
        results = {"output": [self.call().numpy(force=True)]}
        if self.input.grad is not None:
            results["input_gradient"] = [self.input.grad.numpy(force=True)]
        for name, _, parameter in self.weights():
            if name and parameter.grad is not None:
                gates = np.split(parameter.grad.numpy(force=True), len(self.order))
                gradient = np.concatenate([gates[gate] for gate in self.order]).T
                results.setdefault(f"{name}_gradient", []).append(gradient)
        return results


def main(problem: Problem) -> None:
    torch.set_num_threads(problem.threads)
    torch.backends.cudnn.allow_tf32 = problem.settings.get("tf32") != "no"
    network = Network(problem)
    torch.set_grad_enabled(network.trains)
    problem.print_samples(network.call)
    problem.write_results(network.results())


if __name__ == "__main__":
    main(Problem())
