"""Differentiates an ONNX file through its ports."""

import ctypes

import numpy as np
from library import RNN, _library, call, create
from ports import ENGINE, Ported, attempt, query


class Trained(Ported):
    def __init__(self, data, **options):
        super().__init__(data, training=1, **options)
        assert not self.is_chain
        self.weights = {}
        for index, name in enumerate(self.names("WEIGHT_PORT")):
            ask = "model_query_port", self.model, "WEIGHT_PORT", index
            shape = (ctypes.c_int64 * query(*ask, "PORT_RANK"))()
            call("model_get_port_shape", self.model, "WEIGHT_PORT", index, shape, len(shape))
            if not query(*ask, "PORT_IS_FROZEN"):
                self.weights[name] = tuple(shape)

    def backward(self, of_outputs, inputs):
        """The gradients of these inputs and of all the trained weights, by name."""
        found = {name: np.full(self.bound[name].shape, np.nan, np.float32) for name in inputs}
        found |= {name: np.full(shape, np.nan, np.float32) for name, shape in self.weights.items()}
        given = {name: np.array(each, np.float32, order="C") for name, each in of_outputs.items()}
        for side, arrays in ("OUTPUT", given), ("INPUT", found):
            for name, array in arrays.items():
                shape = (ctypes.c_int64 * array.ndim)(*array.shape)
                memory = ctypes.c_void_p(array.ctypes.data), array.size
                tensor = create("tensor_wrap", ENGINE, "TYPE_F32", shape, None, array.ndim, *memory)
                own = RNN["WEIGHT_PORT" if name in self.weights else f"{side}_PORT"]
                attempt("session_bind_gradient", self.session, own, name.encode(), tensor)
                _library.rnn_tensor_destroy(tensor)
        attempt("session_run_backward", self.session, None, 0)
        return found
