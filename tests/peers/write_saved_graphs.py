"""Writes those of the committed models of format 2 that are missing.
usage: write_saved_graphs.py FOLDER"""

import ctypes
import sys
from pathlib import Path

import numpy as np
from library import RNN, call, create
from onnx_files import Graph, load, uniform
from ports import ENGINE, Ported
from test_saved_graphs import carrying, chain, nested, results


def by_hand(precision):
    np.random.seed(4)
    model = create("model_create_graph")
    call("model_add_port", model, "INPUT_PORT", b"x", "TYPE_F32", (ctypes.c_int64 * 3)(-1, 2, 3), 3)
    call("model_add_port", model, "OUTPUT_PORT", b"y", "TYPE_F32", None, -1)
    for name, array in {b"kernel": uniform(4, 2, 2), b"matrix": uniform(4, 5)}.items():
        shape = (ctypes.c_int64 * array.ndim)(*array.shape)
        tensor = create("tensor_wrap", ENGINE, "TYPE_F32", shape, None, array.ndim, array)
        call("model_add_constant", model, name, tensor)
    call("model_add_node", model, b"Conv", b"x,kernel", b"wide", b"pads=[1,2], auto_pad=NOTSET")
    call("model_add_node", model, b"Transpose", b"wide", b"turned", b"perm=[0,2,1]")
    call("model_add_node", model, b"MatMul", b"turned,matrix", b"sums", None)
    call("model_add_node", model, b"Elu", b"sums", b"y", b"alpha=0.5")
    call("model_set_precision", model, precision)
    return model


def stream():
    model = by_hand("F32")
    call("model_set_step_axis", model, b"x", 0)
    return model


def scaling():
    np.random.seed(5)
    graph = Graph()
    x = graph.Add(graph.Mul(graph.input("x", ["T", "N", 3]), 1 + uniform(3)), uniform(3))
    return load(graph.model(graph.recurrent("GRU", graph.Tanh(x), 3, 4)[0]))


def main(folder):
    models = {
        "chain": carrying(chain()),
        "scaling": scaling(),
        "nested": carrying(nested()),
        "stream": stream(),
        "by_hand_int8": by_hand("INT8"),
        "by_hand_f16": by_hand("F16"),
    }
    # That of tests/models/fixed_run.h.
    x = (np.arange(12, dtype=np.float32) * 7 % 11 / 5 - 1).reshape(2, 2, 3)
    for name, model in models.items():
        if (path := folder / f"{name}.safetensors").exists():
            continue
        call("model_save", model, bytes(path))
        outputs = results(Ported(path.read_bytes(), max_isa=RNN["ISA_PORTABLE"]), x)[-1]
        text = " ".join(f"{value:.7g}" for array in outputs.values() for value in array.flat)
        call("model_set_metadata", model, b"output", text.encode())
        call("model_save", model, bytes(path))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
