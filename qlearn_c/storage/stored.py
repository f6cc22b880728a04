"""What results, studies and agents share: saving, loading, copying and pickling."""

from __future__ import annotations

from typing import Any, ClassVar, Generic, Protocol, TypeVar

from .._support import checks
from .._support.files import PathLike
from .._support.guard import Guard
from . import archive, format1
from .archive import Arrays, Header


class State(Protocol):
    def copy(self) -> Any: ...


S = TypeVar("S", bound=State)
Self = TypeVar("Self", bound="Stored[Any]")

_KINDS: dict[str, type[Stored[Any]]] = {}


class Stored(Generic[S]):
    """The public face of a state that can be written to a file. A pickle holds the same."""

    kind: ClassVar[str]
    codec: ClassVar[Any]
    """Has `pack(state)`, which gives a header and arrays, and `unpack(header, arrays)`."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "kind" in vars(cls):
            _KINDS.setdefault(cls.kind, cls)

    @classmethod
    def of(cls: type[Self], state: object) -> Self:
        """For the library's own use."""
        stored = object.__new__(cls)
        stored._adopt(state)
        return stored

    def _adopt(self, state: S) -> None:
        self._state, self._guard = state, Guard()

    @property
    def internals(self) -> S:
        """For the library's own use: it may change in any release."""
        return self._state

    def save(self, path: PathLike) -> None:
        """Writes one `.npz` file, atomically, which `ql.load` reads and can resume."""
        with self._guard.reading():
            try:
                archive.write(path, self.kind, *self.codec.pack(self._state))
            except OSError as error:
                vars(error).update(result=self, reason=error.strerror)
                error.strerror = f"{error.strerror} (the {self.kind} is this error's .result)"
                raise

    def __copy__(self: Self) -> Self:
        """A copy that trains apart from this one."""
        with self._guard.reading():
            return self.of(self._state.copy())

    def __deepcopy__(self: Self, memo: object) -> Self:
        return self.__copy__()

    def __reduce__(self) -> tuple[object, ...]:
        with self._guard.reading():
            header, arrays = self.codec.pack(self._state.copy())
        return _restore, (type(self), archive.as_written(header), arrays)


def _restore(kind: type[Self], header: Header, arrays: Arrays) -> Self:
    return kind.of(kind.codec.unpack(header, arrays))


def load(path: PathLike) -> Any:
    """Reads a saved result, prediction, study or agent, or a checkpoint. It executes nothing."""
    with archive.reading(path) as (header, arrays):
        if checks.integer("its format", header["format"], 1) == 1:
            header, arrays = format1.migrate(header, arrays)
        kind = checks.one_of("kind", archive.field(header, "kind"), _KINDS)
        return _restore(_KINDS[kind], header, arrays)
