import warnings
from typing import TypeVar

from torch import nn
from torch.nn.utils import parametrize

from ._cells import DropInCell, GRUCell, LSTMCell, RNNCell
from ._modules import GRU, LSTM, RNN, DropIn
from ._stack import check_tensor

Module = TypeVar("Module", bound=nn.Module)

REPLACEMENTS: dict[type, type[nn.Module]] = {
    ours._original: ours for ours in (LSTM, GRU, RNN, LSTMCell, GRUCell, RNNCell)
}


def swap_modules(model: Module) -> Module:
    """Turns each `torch.nn` LSTM, GRU and RNN, and each of their cells, into ours, in place.

    Parameters, parametrizations and hooks stay the same objects, so an optimizer that exists goes
    on working. A subclass may compute something else, so it is left alone, with a warning.
    """
    found = []
    for name, module in model.named_modules():
        if isinstance(module, DropIn | DropInCell) or not isinstance(module, tuple(REPLACEMENTS)):
            continue
        if obstacle := obstacle_to_swapping(module):
            warnings.warn(f"{name or 'the model'} is not swapped: {obstacle}", stacklevel=2)
            continue
        # A cell leaves to torch.nn what we do not take.
        for parameter_name, parameter in (
            module.named_parameters(prefix=name) if isinstance(module, nn.RNNBase) else ()
        ):
            check_tensor(parameter_name, parameter)
        found.append(module)
    for module in found:
        module.__class__ = replacement_for(module)
        vars(module)["__module__"] = nn.RNNBase.__module__  # as `StandIn._become_leaf` explains
    return model


def obstacle_to_swapping(module: nn.Module) -> str | None:
    kind = parametrize.type_before_parametrizations(module)
    if kind not in REPLACEMENTS:
        base = next(each for each in REPLACEMENTS if issubclass(kind, each)).__name__
        return (
            f"{kind.__name__} is a subclass of torch.nn.{base}, and may compute something else; "
            f"derive it from rnn_c.torch.{base} instead"
        )
    if "forward" in vars(module):
        return "its forward has been replaced; call swap_modules before that is done"
    return None


def replacement_for(module: nn.Module) -> type[nn.Module]:
    ours = REPLACEMENTS[parametrize.type_before_parametrizations(module)]
    if not parametrize.is_parametrized(module):
        return ours
    # PyTorch made this module a subclass with a property for each computed weight. Copies of the
    # module share that class, so ours is a new one.
    members = {key: value for key, value in vars(type(module)).items() if key != "__deepcopy__"}
    return type(type(module).__name__, (ours,), members)
