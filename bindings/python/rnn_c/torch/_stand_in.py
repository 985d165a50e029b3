"""What lets PyTorch's tools treat a drop-in module as they do the one that it replaces."""

import copy
from abc import ABCMeta
from typing import Any, NoReturn, Self

from torch import Tensor, nn
from torch.nn.utils import parametrize


class EqualsOriginal(ABCMeta):
    """A class that names its `_original` finds that class's entry in a dict or a set.

    `quantize_dynamic` looks modules up by their exact class, and passes over the others in silence.
    This derives from ABCMeta so that a user's subclass may also be abstract.
    """

    # ABCMeta's own two remember classes in sets, and so would take the original for ours.
    __instancecheck__ = type.__instancecheck__  # type: ignore[assignment]
    __subclasscheck__ = type.__subclasscheck__  # type: ignore[assignment]

    def __eq__(cls, other: object) -> bool:
        return cls is other or other is vars(cls).get("_original", cls)

    def __hash__(cls) -> int:
        return type.__hash__(vars(cls).get("_original", cls))


class StandIn(nn.RNNBase, metaclass=EqualsOriginal):
    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        module = super().__new__(cls)
        module._become_leaf()
        return module

    def _become_leaf(self) -> None:
        """torch.fx traces into a module unless the instance says that it comes from torch.nn."""
        vars(self)["__module__"] = nn.RNNBase.__module__

    def __prepare_scriptable__(self) -> NoReturn:
        raise NotImplementedError(
            "torch.jit.script cannot compile a module of rnn_c.torch; script one of torch.nn with "
            "the same state_dict, or use torch.jit.trace or torch.export"
        )

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # A parametrized module refuses to give its state, so as not to be pickled.
        is_parametrized = parametrize.is_parametrized(self)
        state = vars(self) if is_parametrized else self.__getstate__()  # type: ignore[no-untyped-call]
        # Weight norm and pruning leave results of autograd here, which deepcopy refuses. The
        # copy's next call computes its own.
        for weight in self._flat_weights:
            if isinstance(weight, Tensor) and not weight.is_leaf:
                memo[id(weight)] = weight.detach().clone()
        duplicate = memo[id(self)] = type(self).__new__(type(self))
        duplicate.__setstate__(copy.deepcopy(state, memo))  # type: ignore[no-untyped-call]
        return duplicate
