"""The variables of suspended Rust futures, and where a thread's stack has futures and guards.

The server finds the tasks and their states. It names a state by its type, and a variable by the
number of its field.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import gdb

from . import frames, memory, scope
from .coroutines import NOT_KEPT
from .evaluate import values_of
from .interpreter import Interpreter
from .problems import BadValueError, Json, UnknownNameError
from .records import bare, pointer_to
from .trait_objects import types_named
from .values import Loader

_MAX_VARIABLES = 500
_PINNED = re.compile(r"core::pin::Pin<&mut ")
_OF_ANOTHER_CRATE = re.compile(r"(?<![\w:])(?!std::|core::|alloc::)\w+::")


class _State:
    """The state of one future."""

    def __init__(self, frame: Json) -> None:
        self._frame = frame
        self.names: dict[str, int | None] = frame["variables"]
        with gdb.with_parameter("language", "rust"):
            kinds = (each for each in types_named(frame["type"]) if each.sizeof == frame["size"])
            self._type = next(kinds, None)

    def value(self, name: str) -> gdb.Value:
        frame, number = self._frame, self.names[name]
        if number is None:
            raise BadValueError("it has been moved or dropped", "optimized_out")
        if self._type is None:
            raise BadValueError("gdb does not find the type of this future", "unsupported")
        offset, size = frame["tag"]
        if memory.word(frame["address"] + offset, size) != frame["state"]:
            raise BadValueError("the task has gone on to another await")
        field = self._type.fields()[number]
        assert field.type is not None
        value = memory.object_at(frame["address"] + (field.bitpos or 0) // 8, field.type)
        # A block that borrows a variable has a reference to it.
        return value.dereference() if (field.name or "").startswith("_ref__") else value


class _InState(Interpreter):
    """Evaluates with the variables of a future's state, and the globals."""

    language = "rust"

    def __init__(self, state: _State, modules: dict[str, str], aliases: dict[str, str]) -> None:
        super().__init__(None, modules, aliases)
        self._state = state

    def _is_kept(self, node: Json) -> bool:
        return node["node"] == "Name" and not node["scope"] and node["name"] in self._state.names

    def value(self, node: Json) -> gdb.Value:
        if self._is_kept(node):
            return self._noted(self._state.value(node["name"]))
        try:
            return super().value(node)
        except UnknownNameError as error:
            if node["node"] != "Name":
                raise
            raise UnknownNameError(error.name, f"{error.note}, or it is {NOT_KEPT}") from None

    def _operand(self, node: Json) -> gdb.Value:
        return self._stand_in(self.value(node)) if self._is_kept(node) else super()._operand(node)


def variables(frames: list[Json], limits: Json) -> list[list[Json]]:
    found = []
    for state in map(_State, frames):
        loader = Loader(limits)
        names = [x for x, field in state.names.items() if field is not None][:_MAX_VARIABLES]
        found.append([loader.load(each, partial(state.value, each)) for each in names])
    return found


def evaluate(
    expressions: list[tuple[str, Json]],
    frame: Json,
    limits: Json,
    modules: dict[str, str],
    aliases: dict[str, str],
) -> list[Json]:
    return values_of(_InState(_State(frame), modules, aliases), expressions, limits)


def stack_variables(indexes: list[int]) -> list[tuple[object, ...]]:
    """The variables of these frames that can have something of another crate in them."""
    found: list[tuple[object, ...]] = []
    for frame in map(frames.frame_at, indexes):
        function, position = frame.function(), frame.find_sal()
        if function is None or position.symtab is None:
            continue
        place = position.symtab.fullname(), function.line, position.line
        for name, variable in scope.visible(frame).items():
            with suppress(BadValueError, gdb.error):
                value = variable.value()
                kind, address = bare(value), pointer_to(value)
                is_record = kind.code == gdb.TYPE_CODE_STRUCT
                if is_record and _OF_ANOTHER_CRATE.search(kind.name or ""):
                    found.append((name, kind.name, int(address), frame.pc(), place))
    return found


def blocked_on(indexes: list[int]) -> Json | None:
    """The future that these frames of a `block_on` run, or else what it takes to search for it.

    `pin!` moves a future, so only a `Pin` tells where it is now.
    """
    own = list(map(frames.frame_at, indexes))
    found: Json = {"address": 0, "waker": 0}
    for frame, symbol in ((each, x) for each in own for x in _symbols(each)):
        kind = symbol.type
        if symbol.name in ("f", "future") and kind is not None:
            pointer = kind.fields()[0].type if _PINNED.match(kind.name or "") else None
            is_pinned = pointer is not None and pointer.code == gdb.TYPE_CODE_PTR
            future = pointer.target() if pointer is not None and is_pinned else kind
            found = {"type": future.name, "pc": frame.pc(), **found}
            with suppress(gdb.error):
                if is_pinned and (address := int(symbol.value(frame)[kind.fields()[0]])):
                    found.update(type=future.name, pc=frame.pc(), address=address)
                    break
        elif symbol.name in ("cx", "waker") and not found["waker"]:
            with suppress(gdb.error):
                value = symbol.value(frame)
                while not (bare(value).name or "").endswith("::RawWaker"):
                    is_pointer = bare(value).code == gdb.TYPE_CODE_PTR
                    value = value.dereference() if is_pointer else value["waker"]
                found["waker"] = int(value["data"])
    outermost = caller = own[-1]
    while _top(caller) == _top(outermost) and (older := caller.older()):
        caller = older
    return {**found, "stack": (_top(own[0]), _top(caller))} if "type" in found else None


def _symbols(frame: gdb.Frame) -> Iterator[gdb.Symbol]:
    """Also those that are shadowed, the innermost first."""
    block = scope.block_of(frame)
    while block is not None and not (block.is_static or block.is_global):
        yield from block
        block = None if block.function else block.superblock


def _top(frame: gdb.Frame) -> int:
    return int(frame.read_register("rsp"))
