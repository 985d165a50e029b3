"""What every object that owns a C handle shares."""

from collections.abc import Callable
from typing import Any, ClassVar, Generic, Self, TypeVar, overload

Value = TypeVar("Value")


class Handle:
    """Frees its memory when it is collected or closed, or at the end of a `with` block."""

    # A capsule that destroys the C object, or False, which the glue refuses as closed. A running
    # call holds a reference to the capsule, so closing meanwhile is safe.
    _handle: Any = False
    # What to do in place of pickling or copying one.
    _instead_of_pickling: ClassVar[str]

    def close(self) -> None:
        """What was made from this object lives on, and a call on another thread finishes."""
        self._handle = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {'closed' if self._handle is False else self._summary()}>"

    def __getstate__(self) -> object:
        raise TypeError(
            f"cannot pickle or copy this {type(self).__name__}, which lives in the library's "
            f"memory; {self._instead_of_pickling}"
        )

    def _summary(self) -> str:
        raise NotImplementedError

    def _query(self, key: int) -> Any:
        raise NotImplementedError


class SharedHandle(Handle):
    """A copy is another reference to the same object, and stays open when this one is closed."""

    def __copy__(self) -> Self:
        duplicate = type(self).__new__(type(self))
        vars(duplicate).update(vars(self))
        return duplicate

    def __deepcopy__(self, memo: object) -> Self:
        return self.__copy__()


class Query(Generic[Value]):
    """A read-only attribute that asks the library."""

    def __init__(self, key: int, convert: Callable[[Any], Value]) -> None:
        self._key = key
        self._convert = convert

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: Handle, owner: type) -> Value: ...
    def __get__(self, instance: Handle | None, owner: type) -> Self | Value:
        return self if instance is None else self._convert(instance._query(self._key))

    def __set__(self, instance: Handle, value: Value) -> None:
        raise AttributeError(f"{type(instance).__name__}.{self._name} is read-only")
