"""Writes small valid files, from which scripts/fuzz starts. usage: make_fuzz_seeds.py FOLDER"""

import random
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import safetensors.torch
import torch
from causal_graphs import CausalGraph
from library import CHECKOUT, rnn
from onnx import numpy_helper
from test_onnx_conformance import CASES, arrays
from test_onnx_graphs import CHAINS, NO_CHAINS, REFUSED, start
from test_random_graphs import RandomGraph
from torch_networks import RESULTS, Network

TABLES = [
    "1,2\n3,4\n",
    "\ufeffa;b\r\n1,5;-2e3\r\nnan;inf\r\n",
    'Title\n\n"a"\t"b"\n"1"\t2\n',
    "# note\n1 2 3\n4 5\n",
]


def write_if_small(path, content):
    if len(content) < 6000:
        path.write_bytes(content)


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
    for index, (build, _) in enumerate([*CHAINS.values(), *NO_CHAINS.values(), *REFUSED.values()]):
        graph, x = start()
        (root / f"onnx/glue_{index}").write_bytes(graph.model(build(graph, x)).SerializeToString())
    for seed in range(150):
        graph = RandomGraph(seed)
        write_if_small(root / f"onnx/random_{seed}", graph.model([graph.result]))
    for seed in range(400):
        graph = CausalGraph(seed, [None, "look_"][seed % 2])
        write_if_small(root / f"onnx/causal_{seed}", graph.model())
    # With their later inputs as constants, which the fuzzer can change.
    for folder in CASES:
        model = onnx.load(folder / "model.onnx")
        for name, array in list(arrays(folder, "input", model.graph.input).items())[1:]:
            model.graph.initializer.append(numpy_helper.from_array(array, name))
        write_if_small(root / f"onnx/{folder.name}", model.SerializeToString())
    shutil.copytree(CHECKOUT / "tests/models/format-2", root / "safetensors", dirs_exist_ok=True)
    for index, kind in enumerate(["<f4", ">f8", "<f2", "<i8", "u1", ">i2"]):
        array = np.arange(12).reshape(2, 3, 2).astype(kind)
        np.save(root / f"npy/{index}", array.T if index % 2 else array)
    for index, table in enumerate(TABLES):
        (root / f"csv/{index}").write_bytes(table.encode())
    for index, dates in enumerate(
        (
            "01/11/23 01/12/23",
            "2023-10-28T23:00Z 2023-10-29T02:00+02:00",
            "202401 202402",
            "2020-W53 2021Q1",
        )
    ):
        lines = (f"{date},1\n" for date in dates.split())
        (root / f"csv/dates_{index}").write_text("date,b\n" + "".join(lines))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
