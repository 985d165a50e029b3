"""Writes small valid files, from which scripts/fuzz starts. usage: make_fuzz_seeds.py FOLDER"""

import random
import sys
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from library import rnn
from test_onnx_graphs import LOADED, REFUSED, start
from torch_networks import RESULTS, Network

TABLES = [
    "1,2\n3,4\n",
    "\ufeffa;b\r\n1,5;-2e3\r\nnan;inf\r\n",
    'Title\n\n"a"\t"b"\n"1"\t2\n',
    "# note\n1 2 3\n4 5\n",
]


def main(root):
    for name in ("onnx", "safetensors", "npy", "csv"):
        (root / name).mkdir(parents=True, exist_ok=True)
    for seed in range(28):
        random.seed(seed)
        torch.manual_seed(seed)
        network = Network(RESULTS[seed % len(RESULTS)], sizes=[2])
        path = root / f"onnx/torch_{seed}"
        network.export(path, 3, 2, [9, 11, 13, 17][seed % 4], free=["batch", "steps"][: seed % 3])
        safetensors.torch.save_file(network.state_dict(), root / f"safetensors/torch_{seed}")
        precision = ["f32", "bf16", "int8"][seed % 3]
        rnn("convert", path, root / f"safetensors/saved_{seed}", "--precision", precision)
    for index, (build, _) in enumerate([*LOADED.values(), *REFUSED.values()]):
        graph, x = start()
        (root / f"onnx/glue_{index}").write_bytes(graph.model(build(graph, x)).SerializeToString())
    for index, kind in enumerate(["<f4", ">f8", "<f2", "<i8", "u1", ">i2"]):
        array = np.arange(12).reshape(2, 3, 2).astype(kind)
        np.save(root / f"npy/{index}", array.T if index % 2 else array)
    for index, table in enumerate(TABLES):
        (root / f"csv/{index}").write_bytes(table.encode())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
