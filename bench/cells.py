"""`bench/run cells`: a cell of your own, the newer built-in ones, and graphs in training.

All take turns in this process, through the Python binding, on the threads that each chooses.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import rnn_c
import rnn_c.torch
import torch
from harness import Harness
from mambapy.mamba import MambaBlock, MambaConfig
from safetensors.torch import save
from streams import Call, microseconds, uniform
from torch import Tensor, nn

STEPS = 100
# A row's name, and what makes its calls. Ours comes first.
Row = tuple[str, Callable[[], dict[str, Call]]]


def check(got: Any, wanted: Any) -> None:
    np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-4 * max(1, float(np.abs(wanted).max())))


class NormalizedLSTM(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.ih, self.hh = (nn.Linear(size, 4 * size, bias=False) for _ in range(2))
        self.of_input, self.of_hidden, self.of_cell = map(nn.LayerNorm, (4 * size, 4 * size, size))

    def forward(self, x: Tensor, state: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        h, c = state
        i, f, g, o = (self.of_input(self.ih(x)) + self.of_hidden(self.hh(h))).chunk(4, 1)
        c = f.sigmoid() * c + i.sigmoid() * g.tanh()
        return o.sigmoid() * self.of_cell(c).tanh(), c


def in_a_loop(cell: Callable[..., Any], x: Tensor, state: Any) -> Tensor:
    outputs = []
    for step in x:
        state = cell(step, state)
        outputs.append(state[0])
    return torch.stack(outputs)


def as_call(forward: Callable[[], Tensor], module: nn.Module, trains: bool) -> Call:
    """Training includes the optimizer's step, at a rate that leaves the numbers alike."""
    optimizer = torch.optim.SGD(module.parameters(), 1e-6)

    def train() -> None:
        optimizer.zero_grad()
        forward().square().mean().backward()  # type: ignore[no-untyped-call]
        optimizer.step()

    return train if trains else torch.no_grad()(forward)


def lstm_as_scan(units: int, rows: int, trains: bool) -> dict[str, Call]:
    cell, x = nn.LSTMCell(units, units), uniform(STEPS, rows, units)
    zeros = torch.zeros(rows, units)
    graph = rnn_c.torch.trace_cell(cell, zeros, (zeros, zeros)).to_model(rows)
    scan, layer = (
        rnn_c.Session(rnn_c.Plan(model, training=trains))
        for model in (graph, rnn_c.Model.from_bytes(save(cell.state_dict())))
    )
    y = layer.execute(x)
    check(scan.run({"input": x})["output"], y)
    run = partial(scan.run, {"input": x}, out={"output": y})
    execute = partial(layer.execute, x, out=y)
    if not trains:
        return {"Scan": run, "built in": execute}
    return {
        "Scan": lambda: scan.run_backward(run()),
        "built in": lambda: layer.backward(execute()),
    }


def normalized_lstm(rows: int, trains: bool) -> dict[str, Call]:
    cell, x = NormalizedLSTM(256), torch.randn(STEPS, rows, 256)
    state = torch.zeros(rows, 256), torch.zeros(rows, 256)
    traced = rnn_c.torch.trace_cell(cell, x[0], state)
    with torch.no_grad():
        check(traced(x[:10], state)[0].numpy(), in_a_loop(cell, x[:10], state).numpy())
    torch.compiler.reset()
    forwards: dict[str, Callable[[], Tensor]] = {
        "traced": lambda: traced(x, state)[0],
        "Python loop": partial(in_a_loop, cell, x, state),
        "torch.compile": partial(in_a_loop, torch.compile(cell, dynamic=False), x, state),
    }
    return {name: as_call(forward, cell, trains) for name, forward in forwards.items()}


def mamba(steps: int) -> dict[str, Call]:
    config, x = MambaConfig(256, 1), uniform(1, steps, 256)
    block, given = MambaBlock(config), torch.from_numpy(x)
    session = rnn_c.Session(rnn_c.Plan(rnn_c.Model.from_bytes(save(block.state_dict()))))
    y = session.execute(x, batch_first=True)
    check(y, block(given).detach().numpy())
    ours = partial(session.execute, x, out=y, batch_first=True, continued=steps == 1)
    cache = torch.zeros(1, config.d_inner, config.d_state), torch.zeros(1, config.d_inner, 3)
    theirs = partial(block.step, given[0], cache) if steps == 1 else partial(block, given)
    return {"built in": ours, "mambapy": torch.no_grad()(theirs)}


def convolution_and_gru(rows: int, units: int) -> dict[str, Call]:
    """Ours is the graph of the same layers, whose gradient is derived."""
    layers = nn.ModuleList([nn.Conv1d(40, units, 5), nn.GRU(units, units, 2), nn.Linear(units, 10)])
    x = uniform(rows, 40, STEPS + 4)

    def theirs() -> Any:
        return layers[2](layers[1](layers[0](torch.from_numpy(x)).relu().permute(2, 0, 1))[0])

    weights = {name: each.numpy() for name, each in layers.state_dict().items()}
    model = rnn_c.Model.graph()
    model.add_input("x")
    for name in "0.weight", "0.bias":
        model.add_constant(name, weights[name])
    model.add_node("Conv", ["x", "0.weight", "0.bias"], "sums")
    model.add_node("Relu", "sums", "features")
    model.add_node("Transpose", "features", "steps", perm=[2, 0, 1])
    model.add_model(rnn_c.Model.from_bytes(save(layers.state_dict()), "1,2"), "rest", "steps", "y")
    model.add_output("y")
    plan = rnn_c.Plan(model, training=True)
    session, optimizer = rnn_c.Session(plan), rnn_c.Optimizer(plan, "sgd", learning_rate=1e-6)
    y = session.run({"x": x})["y"]
    check(y, theirs().detach().numpy())
    target = np.zeros_like(y)

    def ours() -> None:
        session.run({"x": x}, out={"y": y})
        session.run_backward({"y": session.mean_squared_error(y, target, out=y).gradient})
        optimizer.step(session)

    return {"graph": ours, "PyTorch": as_call(theirs, layers, trains=True)}


def drop_in_cell(kind: str, units: int, rows: int) -> dict[str, Call]:
    ours, theirs = (getattr(package, kind)(units, units) for package in (rnn_c.torch, nn))
    x = torch.randn(rows, units)
    state = (x, x) if kind == "LSTMCell" else x
    return {
        name: torch.no_grad()(partial(cell, x, state))
        for name, cell in {"drop-in": ours, "torch.nn": theirs}.items()
    }


def all_rows() -> Iterator[Row]:
    for task, trains in ("inference", False), ("training", True):
        for units, rows in (32, 1), (128, 1), (256, 1), (512, 1), (64, 32), (256, 32):
            yield f"LSTM {units} x {rows}, {task}", partial(lstm_as_scan, units, rows, trains)
        for rows in 1, 32:
            yield f"Normalized 256 x {rows}, {task}", partial(normalized_lstm, rows, trains)
    for steps in 1, 1000:
        yield f"Mamba 256, {steps} steps", partial(mamba, steps)
    for units, rows in (64, 8), (128, 32), (256, 32):
        yield (
            f"Convolution and GRU {units} x {rows}, training",
            partial(convolution_and_gru, rows, units),
        )
    for kind in "LSTMCell", "GRUCell", "RNNCell":
        for units, rows in (64, 1), (64, 64), (256, 8), (256, 64), (1024, 8), (1024, 64):
            yield f"{kind} {units} x {rows}", partial(drop_in_cell, kind, units, rows)


def race_cells(harness: Harness, only: Sequence[str]) -> Iterator[str]:
    yield "| Units x rows | Ours, µs | Against | µs | Theirs / ours |\n|---|--:|---|--:|--:|"
    for name, create in all_rows():
        if only and not name.startswith(tuple(only)):
            continue
        torch.manual_seed(0)
        calls = create()
        for call in 3 * [*calls.values()]:
            call()
        (_, ours), *others = microseconds(harness, calls).items()
        for other, theirs in others:
            yield f"| {name} | {ours:.0f} | {other} | {theirs:.0f} | {theirs / ours:.2f} |"
