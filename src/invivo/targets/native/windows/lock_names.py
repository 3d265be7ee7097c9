"""The names that a thread's own code has for a lock, a condition variable or a handle."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from invivo.core.errors import InvivoError
from invivo.core.expressions import Expression
from invivo.formats.cpp_types import TypeKind
from invivo.targets.native.symbols.pdb.search import variable_at
from invivo.targets.native.symbols.pdb.stacks import StackFrame, Unwinder
from invivo.targets.native.symbols.pdb.typed import records
from invivo.targets.native.symbols.pdb.typed.objects import (
    BadValueError,
    Object,
    followed,
    integer_of,
)

_FRAMES = 4
_PATH = re.compile(r"(?<![\w.>])[A-Za-z_][\w:]*(?:(?:\.|->)[A-Za-z_]\w*\b(?!\()|\[\w+\])*")
_MOST_PATHS = 16


class LockNames:
    """`frames` are those of the user's code in one thread, the innermost first."""

    def __init__(self, unwinder: Unwinder, frames: Sequence[StackFrame]) -> None:
        self._unwinder = unwinder
        self._frames = frames[:_FRAMES]

    def at(self, address: int, size: int) -> str:
        """A global's name, or else a path from a variable. Empty if there is none."""
        if found := variable_at(self._unwinder.modules, address):
            return found[0] + _path_to(found[1], address, size)
        for frame in self._frames:
            for name, fetch in self._unwinder.interpreter(frame).variables.items():
                with suppress(BadValueError):
                    item = fetch()
                    is_pointer = item.type.kind is TypeKind.POINTER
                    if is_pointer or item.type.kind is TypeKind.REFERENCE:
                        item = followed(self._unwinder.program, item)
                    if item.address and 0 <= address - item.address < item.type.size:
                        path = _path_to(item, address, size)
                        return name + (path.replace(".", "->", 1) if is_pointer else path)
        return ""

    def of_handle(self, handle: int) -> str:
        def has_it(item: Object) -> bool:
            is_a_pointer = item.type.kind is TypeKind.POINTER
            return is_a_pointer and integer_of(self._unwinder.program, item) == handle

        return next(self._in_the_line(has_it), "")

    def of_type(self, pattern: re.Pattern[str]) -> str:
        """The one thing of such a type that the waiting line mentions."""

        def fits(item: Object) -> bool:
            is_indirect = item.type.kind in (TypeKind.POINTER, TypeKind.REFERENCE)
            return bool(pattern.search((item.type.target if is_indirect else item.type).name))

        found = list(self._in_the_line(fits))
        return found[0] if len(found) == 1 else ""

    def _in_the_line(self, is_meant: Callable[[Object], bool]) -> Iterator[str]:
        for frame in self._frames[:1]:
            interpreter, line = self._unwinder.interpreter(frame), self._unwinder.describe(frame)
            for path in [*dict.fromkeys(_PATH.findall(line.source))][:_MOST_PATHS]:
                with suppress(BadValueError, InvivoError):
                    if is_meant(interpreter.value(Expression(path).tree)):
                        yield path


def _path_to(item: Object, address: int, size: int) -> str:
    """The path of fields to the outermost object that is nothing but the lock."""
    return records.path_to(item.type, address - (item.address or 0), lambda x: x.size <= size)
