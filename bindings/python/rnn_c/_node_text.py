"""A node's names and attributes as the texts that rnn_model_add_node takes."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ._errors import InvalidArgumentError


def names_text(argument: str, names: str | Iterable[str | None]) -> str:
    listed = [names] if isinstance(names, str) else ["" if name is None else name for name in names]
    for name in listed:
        if not isinstance(name, str):
            raise TypeError(f"{argument} holds a {type(name).__name__}; expected names")
        if "," in name or name != name.strip():
            raise InvalidArgumentError(
                f"{argument} holds {name!r}; expected a name without commas or blanks around it"
            )
    return ",".join(listed)


def attributes_text(attributes: Mapping[str, ArrayLike | Sequence[str]]) -> str:
    return ", ".join(f"{name}=[{values_text(name, value)}]" for name, value in attributes.items())


def values_text(name: str, value: ArrayLike | Sequence[str]) -> str:
    array = np.asarray(value)
    if array.ndim > 1 or array.dtype.kind not in "biufU":
        raise TypeError(f"{name} is {value!r}; expected a number, a text, or a list of either")
    items = [str(int(item) if isinstance(item, bool) else item) for item in array.ravel().tolist()]
    text = ",".join(items)
    if "]" in text or not name.isidentifier():
        raise InvalidArgumentError(f"no operator has the attribute {name!r} with {value!r}")
    return text
