"""The base of the enumerations, which the build writes from rnn_c.h into _constants.py."""

from enum import IntEnum
from typing import Self

from . import _glue as glue
from ._errors import InvalidArgumentError


class Constant(IntEnum):
    """Wherever a member is taken, so is its name in lower case, such as "lstm"."""

    def __str__(self) -> str:
        return str(glue.rnn_constant_name(self))

    def __format__(self, specification: str) -> str:
        return format(str(self), specification)

    @classmethod
    def of(cls, value: "Self | str") -> Self:
        """The member itself, or the one with that name."""
        if isinstance(value, cls):
            return value
        if isinstance(value, str) and (member := cls.__members__.get(value.upper())) is not None:
            return member
        choices = ", ".join(name.lower() for name in cls.__members__)
        raise InvalidArgumentError(f"{value!r} is no {cls.__name__}; expected one of {choices}")
