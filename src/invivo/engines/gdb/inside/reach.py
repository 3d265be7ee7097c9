"""The objects that a frame's variables lead to, and the names that the user has for them."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import gdb

from . import frames, memory, records, scope, symbols
from .problems import BadValueError
from .records import RECORDS, REFERENCES, bare

# gdb's errors are all of the first kind, as is that for a missing argument of a template.
UNREADABLE = (RuntimeError, BadValueError, OverflowError)
GUARD = re.compile(
    r".*::(?:\w*(?:Mutex|RwLock|ReentrantLock)\w*Guard\w*|lock_guard|(?:scoped|unique|shared)_lock)$"
)

_MAX_VALUES = 600
_MAX_POINTERS = 4
_MAX_ELEMENTS = 16
# The members of these types are no part of a name: `Arc<Mutex<T>>` is called what its variable is.
_LIBRARY_TYPE = re.compile(
    r"(?:const |volatile )*(?:(?:std|core|alloc|__gnu_cxx|boost|lock_api|parking_lot\w*|once_cell"
    r"|lazy_static|crossbeam\w*)::|&)"
)
_OPAQUE = re.compile(r"(?:pthread_\w+|sem|mtx|cnd)_t$")
_POINTERS = (gdb.TYPE_CODE_PTR, *REFERENCES)
_COMPOUND = (*RECORDS, *_POINTERS, gdb.TYPE_CODE_ARRAY)


class Reached(NamedTuple):
    """A value, the expression for it, and what goes between that and the name of a member."""

    value: gdb.Value
    path: str
    dot: str = "."
    pointers: int = 0

    def member(self, name: str, value: gdb.Value) -> Reached:
        if not name or _is_of_a_library(self.value.type):
            return self._replace(value=value)
        return Reached(value, f"{self.path}{self.dot}{name}", ".", self.pointers)

    def element(self, index: int, value: gdb.Value) -> Reached:
        return Reached(value, f"{self.path}[{index}]", ".", self.pointers)


def template_of(kind: gdb.Type) -> str:
    """A type's name without its arguments. Rust's tuples and references have none."""
    name = (kind.strip_typedefs().unqualified().name or "").partition("<")[0]
    return "" if name.startswith(("(", "[", "&", "*")) else name


def variables(index: int, with_internal: bool = False) -> Iterator[Reached]:
    for name, variable in scope.visible(frames.frame_at(index)).items():
        with suppress(*UNREADABLE):
            if not variable.uninitialised and (with_internal or not variable.is_internal):
                yield Reached(variable.value(), name)


def walk(
    starts: Iterable[Reached], pointers: int = _MAX_POINTERS, stop_at: re.Pattern[str] | None = None
) -> Iterator[Reached]:
    """These values and their parts, the nearest first, through at most so many pointers."""
    waiting, seen = deque(starts), set()
    for _ in range(_MAX_VALUES):
        if not waiting:
            return
        each = waiting.popleft()
        yield each
        with suppress(*UNREADABLE):
            kind = bare(each.value)
            if kind.code not in _POINTERS:
                if not (stop_at and stop_at.match(template_of(kind))):
                    waiting.extend(x for x in _parts(each) if bare(x.value).code in _COMPOUND)
            elif (
                each.pointers < pointers
                and kind.target().strip_typedefs().code != gdb.TYPE_CODE_VOID
            ):
                target = each.value.referenced_value()
                key = int(records.pointer_to(target)), str(target.type)
                if key[0] and key not in seen:
                    seen.add(key)
                    dot = "->" if kind.code == gdb.TYPE_CODE_PTR else each.dot
                    waiting.append(Reached(target, each.path, dot, each.pointers + 1))


def name_object(
    address: int, indexes: list[int], by_guards: bool = False, avoided: str = "$^"
) -> tuple[str, bool]:
    """Name what is at an address, and say whether it is a global. The name can be empty.

    No name leads through a type that matches `avoided`.
    """
    name, offset = symbols.linker_symbol(address)
    if name:
        with suppress(*UNREADABLE):
            if variable := symbols.variable_at(name, address - offset):
                return _path_in(Reached(variable.value(), name), address) or name, True
    # A guard leads to its lock too, but any other variable is the better name.
    patterns = [f"{GUARD.pattern}|{avoided}", *([avoided] if by_guards and not name else [])]
    for stop_at in map(re.compile, patterns):
        for index in indexes:
            for each in walk(variables(index), 0 if name else _MAX_POINTERS, stop_at):
                with suppress(*UNREADABLE):
                    if path := _path_in(each, address):
                        is_rust = frames.frame_at(index).language() == "rust"
                        return path.replace("->", ".") if is_rust else path, bool(name)
    return f"{name}+{offset}" if name and offset else name, bool(name)


def find_object(pattern: str, index: int) -> int | None:
    """The address of the nearest object whose type has such a name."""
    for each in walk(variables(index, with_internal=True)):
        with suppress(*UNREADABLE):
            if bare(each.value).code in RECORDS and re.fullmatch(
                pattern, template_of(each.value.type)
            ):
                return int(records.pointer_to(each.value))
    return None


def _is_of_a_library(kind: gdb.Type) -> bool:
    while kind.code == gdb.TYPE_CODE_TYPEDEF and not _OPAQUE.match(kind.name or ""):
        kind = kind.target()
    return kind.code == gdb.TYPE_CODE_TYPEDEF or bool(_LIBRARY_TYPE.match(kind.name or ""))


def _parts(whole: Reached) -> Iterator[Reached]:
    value = whole.value
    if elements := _elements(value):
        first, count = elements
        for index in range(min(count, _MAX_ELEMENTS)):
            yield whole.element(index, (first + index).dereference())
    elif bare(value).code == gdb.TYPE_CODE_STRUCT:
        if variant := records.variant(value):
            whole = whole._replace(value=variant[1])
        for name, member in records.members(whole.value):
            yield whole.member(name, member)


def _elements(value: gdb.Value) -> tuple[gdb.Value, int] | None:
    """A pointer to the first element of an array, a vector or a slice, and their number."""
    kind, template = bare(value), template_of(value.type)
    if kind.code == gdb.TYPE_CODE_ARRAY and kind.target().sizeof:
        first = records.pointer_to(value).cast(kind.target().pointer())
        return first, kind.sizeof // kind.target().sizeof
    if re.fullmatch(r"std::(?:__\w+::)?vector", template):
        start, end = (memory.word(int(records.pointer_to(value)) + at) for at in (0, 8))
        element = kind.template_argument(0)
        return gdb.Value(start).cast(element.pointer()), (end - start) // max(element.sizeof, 1)
    if template == "alloc::vec::Vec":
        pointers = (x.value for x in walk([Reached(value["buf"], "")], 0))
        for data in (x for x in pointers if bare(x).code == gdb.TYPE_CODE_PTR):
            return data.cast(kind.template_argument(0).pointer()), int(value["len"])
    if kind.code == gdb.TYPE_CODE_STRUCT and records.declares(kind, "data_ptr"):
        return value["data_ptr"], int(value["length"])
    return None


def _path_in(whole: Reached, address: int) -> str:
    """The path to the innermost part at `address` that has a name of the user's."""
    value = whole.value
    if (elements := _elements(value)) and (size := elements[0].type.target().sizeof):
        index = (address - int(elements[0])) // size
        if 0 <= index < elements[1]:
            return _path_in(whole.element(index, (elements[0] + index).dereference()), address)
    if value.address is None or not 0 <= address - int(value.address) < value.type.sizeof:
        return ""
    if bare(value).code == gdb.TYPE_CODE_STRUCT and not _OPAQUE.match(value.type.name or ""):
        with suppress(*UNREADABLE):
            for part in _parts(whole):
                start = part.value.address
                if start is not None and 0 <= address - int(start) < part.value.type.sizeof:
                    return _path_in(part, address) or whole.path
    return whole.path
