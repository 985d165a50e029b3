"""Random PyTorch modules in the shapes that people write, and their export to ONNX."""

import random

import torch
from onnx_files import assert_stack_matches, in_onnx_runtime, load
from torch import nn

ACTIVATIONS = [
    nn.Identity,
    nn.ReLU,
    nn.Tanh,
    nn.Sigmoid,
    nn.ELU,
    nn.Hardsigmoid,
    lambda: nn.LeakyReLU(0.2),
    lambda: nn.Softmax(-1),
    lambda: nn.LogSoftmax(-1),
]
RESULTS = ["every_step", "last_step", "final_state", "both_ends", "summed", "states", "packed"]
KINDS = (nn.LSTM, nn.GRU, nn.RNN)
VOCABULARY = 23


class Pointwise(nn.Module):
    """A convolution with kernel 1, then a batch normalisation, each across the channels."""

    def __init__(self, inputs, outputs, batch_first):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv1d(inputs, outputs, 1), nn.BatchNorm1d(outputs))
        self.layers[1].running_mean.normal_()
        self.layers[1].running_var.uniform_(0.5, 2)
        self.there, self.back = ((0, 2, 1), (0, 2, 1)) if batch_first else ((1, 2, 0), (2, 0, 1))

    def forward(self, x):
        return self.layers(x.permute(self.there)).permute(self.back)


class Standardize(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.register_buffer("mean", torch.randn(width))
        self.register_buffer("deviation", 0.5 + torch.rand(width))

    def forward(self, x):
        return (x - self.mean) / self.deviation


def layer_norm(width):
    layer = nn.LayerNorm(width, random.choice([1e-5, 1e-3]), random.random() < 0.8)
    for parameter in layer.parameters():
        nn.init.uniform_(parameter, -1, 1)
    return layer


class Network(nn.Module):
    def __init__(self, result, sizes=(4, 7, 16, 40, 64), kinds=KINDS):
        super().__init__()
        self.result = result
        self.batch_first = random.random() < 0.5
        self.width = width = random.choice(sizes)
        front = random.choice(["none", "embedding", "dense", "pointwise", "standardize", "norm"])
        self.takes_tokens = front == "embedding"
        self.front = {
            "none": nn.Identity,
            "embedding": lambda: nn.Embedding(VOCABULARY, width),
            "dense": lambda: nn.Sequential(nn.Linear(width, width), random.choice(ACTIVATIONS)()),
            "pointwise": lambda: Pointwise(width, width, self.batch_first),
            "standardize": lambda: Standardize(width),
            "norm": lambda: layer_norm(width),
        }[front]()
        self.hidden = hidden = random.choice(sizes)
        self.sides = 2 if result in ("both_ends", "summed") else random.randint(1, 2)
        kind = random.choice(kinds)
        self.recurrent = kind(
            width,
            hidden,
            random.randint(1, 3),
            bias=random.random() < 0.8,
            batch_first=self.batch_first,
            bidirectional=self.sides == 2,
        )
        width = hidden * (1 if result == "summed" else self.sides)
        self.head = nn.Sequential(
            layer_norm(width) if random.random() < 0.5 else nn.Dropout(),
            nn.Linear(width, random.randint(2, 9), random.random() < 0.8),
            random.choice(ACTIVATIONS)(),
        )
        self.eval()

    def example(self, steps, batch):
        """The arguments of forward, by name."""
        sizes = (batch, steps) if self.batch_first else (steps, batch)
        x = (
            torch.randint(VOCABULARY, sizes)
            if self.takes_tokens
            else torch.randn(*sizes, self.width)
        )
        if self.result == "packed":
            return {"x": x, "lengths": torch.linspace(steps, 1, batch).long()}
        if self.result != "states":
            return {"x": x}
        shape = (self.recurrent.num_layers * self.sides, batch, self.hidden)
        names = ["h", "c"] if isinstance(self.recurrent, nn.LSTM) else ["h"]
        return {"x": x} | {name: torch.randn(shape) for name in names}

    def forward(self, x, first=None, second=None):
        x = self.front(x)
        if self.result == "states":
            y, state = self.recurrent(x, first if second is None else (first, second))
            return self.head(y), state
        if self.result == "packed":
            x = nn.utils.rnn.pack_padded_sequence(x, first, self.batch_first)
        y, state = self.recurrent(x)
        if self.result == "packed":
            y = nn.utils.rnn.pad_packed_sequence(y, self.batch_first)[0]
        h = state[0] if isinstance(state, tuple) else state
        if self.result == "final_state":
            return self.head(h[-1] if self.sides == 1 else torch.cat([h[-2], h[-1]], 1))
        if self.result == "summed":
            return self.head(y[..., : self.hidden] + y[..., self.hidden :])
        if self.result in ("every_step", "packed"):
            return self.head(y)
        first, last = (y[:, 0], y[:, -1]) if self.batch_first else (y[0], y[-1])
        if self.result == "both_ends":
            return self.head(torch.cat([last[:, : self.hidden], first[:, self.hidden :]], 1))
        return self.head(last)

    def export(self, path, steps, batch, opset, dynamo=False, free=()):
        """`free` names the axes that stay dynamic: "steps", "batch", or both."""
        example = self.example(steps, batch)
        order = ["batch", "steps"] if self.batch_first else ["steps", "batch"]
        meanings = {"x": order, "lengths": ["batch"], "h": [None, "batch"], "c": [None, "batch"]}
        axes = {
            name: {axis: each for axis, each in enumerate(meanings[name]) if each in free}
            for name in example
        }
        torch.onnx.export(
            self,
            tuple(example.values()),
            path,
            input_names=list(example),
            opset_version=opset,
            dynamo=dynamo,
            verbose=False,
            **({"dynamic_shapes": tuple(axes.values())} if dynamo else {"dynamic_axes": axes}),
        )


def check_export(seed, path, opsets, dynamo):
    """Exports a random network, and compares the file's two readings."""
    random.seed(seed)
    torch.manual_seed(seed)
    # The new exporter takes neither packed sequences nor dynamic steps, and unrolls an nn.RNN.
    results = RESULTS[:-1] if dynamo else RESULTS
    result = results[seed % len(results)]
    # It also gives an LSTM's states an axis too many, on which a head then fails.
    newer_kinds = [nn.GRU] if result == "final_state" else [nn.LSTM, nn.GRU]
    network = Network(result, kinds=newer_kinds if dynamo else KINDS)
    free = random.choice([[], ["batch"]] + ([] if dynamo else [["steps"], ["batch", "steps"]]))
    steps, batch = random.choice([2, 4, 7]), random.choice([2, 4] if dynamo and free else [1, 2, 4])
    network.export(path, steps, batch, random.choice(opsets), dynamo, free)

    example = network.example(steps + 3 * ("steps" in free), batch + 3 * ("batch" in free))
    feeds = {name: tensor.numpy() for name, tensor in example.items()}
    assert_stack_matches(load(path), feeds, in_onnx_runtime(path, feeds))
