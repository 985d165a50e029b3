"""torch.nn's recurrent modules, and your own cells, in float32 on the CPU."""

from ._cells import GRUCell, LSTMCell, RNNCell
from ._modules import GRU, LSTM, RNN
from ._swap import swap_modules
from ._traced import TracedCell, trace_cell

__all__ = [
    "GRU",
    "LSTM",
    "RNN",
    "GRUCell",
    "LSTMCell",
    "RNNCell",
    "TracedCell",
    "swap_modules",
    "trace_cell",
]
