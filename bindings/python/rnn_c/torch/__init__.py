"""Drop-in replacements for torch.nn's LSTM, GRU and RNN, in float32 on the CPU."""

from ._modules import GRU, LSTM, RNN
from ._swap import swap_modules

__all__ = ["GRU", "LSTM", "RNN", "swap_modules"]
