"""Names a lock, a queue or another object as the user's code does."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from types import CodeType, FrameType
from typing import Any, NamedTuple

from . import frames, objects, values
from .stacks import locals_of

_MAX_FRAMES = 4
_MAX_DEPTH = 3
_MAX_ITEMS = 256
# Of one search below the variables of a frame or a module.
_MAX_VISITED = 2000
# With thousands of objects to name, the searches get smaller once they have visited so many.
_MAX_IN_ALL, _MAX_VISITED_LATER = 100_000, 16
_LONGEST_KEY = 40


class Name(NamedTuple):
    """`is_global` says that it means the same object in every function of its module."""

    text: str
    is_global: bool = False


class ObjectNames:
    """Serves one look, for which it remembers what it has found."""

    def __init__(self) -> None:
        self._room = _MAX_IN_ALL
        self._globals: dict[int, dict[int, str]] = {}
        # The objects are held, so that no other can have the id.
        self._found: dict[tuple[int, CodeType, int], tuple[object, Name]] = {}

    def name(self, item: object, stack: Sequence[FrameType]) -> Name:
        """A global's name, else the shortest path from a variable of the nearest user frame.

        `stack` has the innermost frame first. Without any path, the name is like "a Lock".
        """
        users = list(islice(filter(frames.is_users, stack), _MAX_FRAMES))
        if not users:
            return Name(unnamed(item))
        key = id(item), users[0].f_code, users[0].f_lasti
        if key not in self._found:
            self._found[key] = item, self._search(item, users)
        return self._found[key][1]

    def _search(self, item: object, users: list[FrameType]) -> Name:
        for frame in users:
            if name := self._globals_of(frame).get(id(item)):
                return Name(values.clean(name), is_global=True)
        for frame in users:
            used = frame.f_code.co_names
            own = locals_of(frame) if frames.is_function(frame) else {}
            shared = {x: y for x in used if (y := dict.get(frame.f_globals, x)) is not None}
            for variables in (own, shared):
                root, path = self._path_to(item, variables, used)
                if root:
                    value = variables[root]
                    aliases = (self._globals_of(each).get(id(value)) for each in users)
                    alias = root if variables is shared else next(filter(None, aliases), "")
                    return Name(values.clean((alias or root) + path), is_global=bool(alias))
        return Name(unnamed(item))

    def _path_to(
        self, item: object, variables: dict[str, Any], used: tuple[str, ...]
    ) -> tuple[str, str]:
        """A variable and the steps from it. The search is breadth first, so they are the fewest."""
        reached = [(name, "", value, 0) for name, value in variables.items()]
        most, seen = _MAX_VISITED if self._room > 0 else _MAX_VISITED_LATER, set()
        for root, path, value, depth in reached:
            self._room -= 1
            if value is item:
                return root, path
            if depth < _MAX_DEPTH and len(reached) < most and id(value) not in seen:
                seen.add(id(value))
                parts = islice(_parts(value, used), most - len(reached))
                reached += ((root, path + step, part, depth + 1) for step, part in parts)
        return "", ""

    def _globals_of(self, frame: FrameType) -> dict[int, str]:
        namespace = frame.f_globals
        if id(namespace) not in self._globals:
            pairs = reversed(list(dict.items(namespace)))
            self._globals[id(namespace)] = {id(y): x for x, y in pairs if type(x) is str}
        return self._globals[id(namespace)]


def unnamed(item: object) -> str:
    kind = objects.type_name(item).lstrip("_")
    return f"{'an' if kind[:1] in 'AEIOU' else 'a'} {kind}"


def _parts(value: Any, used: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
    """Its items or attributes. Of a module or a class, only those that the code mentions."""
    if objects.is_exactly(value, objects.SCALARS) or type(value) is objects.FUNCTION:
        return
    if objects.is_a(value, dict):
        for key, part in list(islice(dict.items(value), _MAX_ITEMS)):
            if (type(key) is str and len(key) <= _LONGEST_KEY) or _is_small_int(key):
                yield f"[{key!r}]", part
    elif objects.is_exactly(value, (list, tuple)):
        yield from ((f"[{at}]", part) for at, part in enumerate(value[:_MAX_ITEMS]))
    else:
        is_a_class = objects.is_a(value, type)
        own = {} if is_a_class else objects.fields(value)
        for name in used:
            part = own.get(name, objects.MISSING)
            if part is objects.MISSING:
                part = objects.class_attribute(value if is_a_class else type(value), name)
            if part is not objects.MISSING:
                yield f".{name}", part
        if not objects.is_a(value, objects.MODULE):
            yield from ((f".{x}", part) for x, part in own.items() if x not in used)


def _is_small_int(key: object) -> bool:
    return type(key) is int and key.bit_length() <= 64
