"""Finds the changes of an attribute or a global.

Its value is compared around whatever may write it: an assignment that its object's class tells of,
and the instructions that can go round the class.
"""

from __future__ import annotations

import builtins
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import pairwise
from types import CodeType, FrameType
from typing import Any, Protocol

from . import frames, instructions, objects, setters, values, watched
from .instructions import Instruction
from .objects import MISSING, RefusedError, RequestError
from .probe import Data, Probe, names_in
from .unpatched import thread
from .watched import Attribute

Action = Callable[[FrameType], None]

_ON_ATTRIBUTES = ("STORE_ATTR", "DELETE_ATTR")
_ON_GLOBALS = ("STORE_GLOBAL", "DELETE_GLOBAL", "STORE_NAME", "DELETE_NAME")
# In code that has one of these names, any call or change of an item may be the write.
_ROUND_A_CLASS = frozenset({"__setattr__", "__delattr__", "__dict__", "vars"})
_BY_NAME = frozenset({"setattr", "delattr"})
_MAY_WRITE = ("CALL", "STORE_SUBSCR", "DELETE_SUBSCR", "IMPORT_STAR", "INPLACE_OR")
_LETS_GO = ("CALL", "YIELD", "STORE_")
# How long a thread waits for another's write to be compared. One that raised never is.
_WRITING_S = 0.2


class Owner(Protocol):
    """What a watch needs from the probes."""

    def report(self, probe: Probe, hit: Data) -> None: ...

    def note(self, text: str) -> None: ...

    def on_watch_begun(self) -> None: ...

    def in_the_program(self, frame: FrameType | None, action: Action) -> None: ...


class Watch:
    """The watch of one probe, which may have yet to begin."""

    def __init__(self, probe: Probe, owner: Owner) -> None:
        self._tree = probe.data["changes"]
        watched.check(self._tree)
        self._probe, self._owner = probe, owner
        self.attribute: Attribute | None = None
        # The variable with which the expression starts, if it is the object itself.
        self.alias = ""
        # Those of the attribute, and of the property that stands for it.
        self.names: set[str] = set()
        self._waiting_for = "its place has not been reached" if probe.has_where else ""
        self._is_gone = self._has_missed = False
        self._value: Any = MISSING
        self._undo: Callable[[], None] | None = None
        self._lock = thread.allocate_lock()
        self._writer: int | None = None
        # How deep each thread is in assignments that the class has told of.
        self._assigning: dict[int, int] = {}

    def begin(self, frame: FrameType | None) -> None:
        """Follow what the expression names in this frame, if it names something yet."""
        try:
            owner, name = watched.find(self._tree, frame)
        except RefusedError as error:
            self._waiting_for = values.clean(error.note)
            return
        self.follow(owner, name, self._tree.get("value", {}).get("id", ""))

    def begin_in_the_program(self, frame: FrameType | None) -> None:
        if self.attribute is not None:
            return
        try:
            self.begin(frame)
        except RequestError as error:
            self._waiting_for = f"{error.data['what']}. {error.data['next_step']}"
        if self.attribute is not None:
            self._owner.on_watch_begun()

    def follow(self, owner: Any, name: str, alias: str) -> None:
        attribute = Attribute(owner, name, self._on_end)
        self._value, self.alias, self.attribute = attribute.read(), alias, attribute
        self.names = {name, self._tree.get("attr", name)}
        if attribute.has_an_open_class:
            self._undo = setters.observe(owner, self)

    def close(self) -> None:
        undo, self._undo, self._value = self._undo, None, MISSING
        if undo:
            undo()

    def placement(self) -> Data:
        if (attribute := self.attribute) is None:
            hint = "" if self._probe.has_where else " yet; a local needs `where`"
            return {"pending": self._probe.pending or f"{self._waiting_for}{hint}"}
        if self._is_gone:
            return {"watching": f"`{attribute.name}` of an object that is gone"}
        owner = attribute.owner()
        if attribute.is_a_global:
            of = f"module {attribute.namespace.get('__name__')}"
        elif attribute.is_of_a_class:
            of = f"class {objects.class_name(owner)}"
        else:
            of = f"one {objects.type_name(owner)}"
        unset = ", which is not set" if self._value is MISSING else ""
        missed = "; a change by C code or through an alias was missed" if self._has_missed else ""
        return {"watching": values.clean(f"`{attribute.name}` of {of}{unset}{missed}")}

    def points(self, code: CodeType, module: dict[str, Any]) -> Iterator[tuple[int, Action]]:
        """The instructions of this code before which the watch has something to do."""
        if self.attribute is None:
            if not (self._probe.has_where or frames.is_library(code.co_filename)):
                yield from self._points_to_begin(code)
            return
        name, direct, indirect = self.attribute.name, {*_ON_ATTRIBUTES}, _ROUND_A_CLASS
        is_told = self._undo is not None and not self.attribute.is_inherited
        if not is_told:
            indirect |= _BY_NAME
        if self.attribute.is_a_global and module is self.attribute.namespace:
            direct, indirect = {*direct, *_ON_GLOBALS}, indirect | {"globals", "exec", "locals"}
        goes_round = not indirect.isdisjoint(code.co_names) or _has_an_alias(code, module)
        if self._is_gone or not (goes_round or name in code.co_names):
            return
        steps = instructions.decode(code)
        for at, (each, following) in enumerate(pairwise(steps)):
            if each.name in direct and each.argument == name:
                if (first := _start_of_update(steps, at)) is each and is_told:
                    continue
                yield first.offset, self._before_write
            elif goes_round and each.name.startswith(_MAY_WRITE):
                yield each.offset, partial(self._compare, None)
            else:
                continue
            yield following.offset, partial(self._compare, each.line or code.co_firstlineno)

    def check_at_exit(self) -> None:
        attribute = self.attribute
        if attribute and not self._is_gone and not _is_the_same(self._value, attribute.read()):
            self._note_missed("the exit")

    # As a `setters.Observer`

    def before_assignment(self, frame: FrameType | None) -> None:
        ident = thread.get_ident()
        if ident not in self._assigning:
            self._owner.in_the_program(frame, self._before_write)
        self._assigning[ident] = self._assigning.get(ident, 0) + 1

    def after_assignment(self, frame: FrameType | None) -> None:
        ident = thread.get_ident()
        if depth := self._assigning.pop(ident, 1) - 1:
            self._assigning[ident] = depth
        else:
            self._owner.in_the_program(frame, partial(self._compare, 0))

    # Private

    def _points_to_begin(self, code: CodeType) -> Iterator[tuple[int, Action]]:
        """The expression may name something once one of its parts was assigned."""
        parts, tree = set(names_in(self._tree)), self._tree
        while "value" in tree and type(tree["value"]) is dict:
            parts.add(tree.get("attr", ""))
            tree = tree["value"]
        if not parts.isdisjoint(code.co_names):
            steps = instructions.decode(code)
            for each, following in pairwise(steps):
                if each.name in (*_ON_ATTRIBUTES, *_ON_GLOBALS) and each.argument in parts:
                    yield following.offset, lambda _frame: self.begin_in_the_program(None)

    def _on_end(self) -> None:
        self._is_gone = True
        self.close()

    def _before_write(self, frame: FrameType) -> None:
        """Other threads wait until this write was compared, or they would take it for theirs."""
        self._compare(None, frame, keeps_lock=True)

    def _compare(self, line: int | None, frame: FrameType, keeps_lock: bool = False) -> None:
        """`line` is the one that has just written, 0 for the frame's own, and None if none has."""
        ident, attribute = thread.get_ident(), self.attribute
        if attribute is None or self._is_gone or ident in self._assigning:
            return
        if self._writer != ident:
            self._lock.acquire(timeout=_WRITING_S)
            self._writer = ident
        before, after = self._value, attribute.read()
        self._value = after
        if not keeps_lock and self._writer == ident:
            self._writer = None
            with suppress(RuntimeError):
                self._lock.release()
        if _is_the_same(before, after):
            return
        if line is not None:
            self._report(before, after, frame, line)
            return
        place = frames.describe(frame, 0)
        self._note_missed(f"{os.path.basename(place['file'])}:{place['line']}")

    def _note_missed(self, before: str) -> None:
        self._has_missed = True
        self._owner.note(
            f"probe {self._probe.data['id']} missed a change before {before}, "
            "which C code or an alias of a `__dict__` has made"
        )

    def _report(self, before: Any, after: Any, writer: FrameType, line: int) -> None:
        assert self.attribute is not None
        probe = self._probe
        frame = next(filter(frames.is_users, frames.stack_from(writer)), writer)
        # The writer may know the object by another name, or by none.
        names = {self.alias: self.attribute.owner()} if self.alias else {}
        if self._tree["node"] == "Name":
            names[self._tree["id"]] = RefusedError("it is not set") if after is MISSING else after
        holds, problem = (True, "") if probe.has_where else probe.condition(frame, names)
        number, acts = probe.decide(holds, problem)
        if acts:
            hit = probe.hit(number, problem, frame, line if frame is writer else None)
            change = {"before": self._rendered(before), "after": self._rendered(after)}
            self._owner.report(probe, hit | change | {"values": probe.shown(frame, names)})

    def _rendered(self, value: Any) -> Data:
        if value is MISSING:
            return values.error_value(RefusedError("not set"))
        return values.render("", value, self._probe.limits)


def _start_of_update(steps: list[Instruction], at: int) -> Instruction:
    """Where `x += 1` reads `x`, or else the write itself.

    With no call in it, no other thread comes between the two, and none must while it is watched.
    """
    first = write = steps[at]
    for each in reversed(steps[:at]):
        if each.line != write.line or each.target is not None or each.name.startswith(_LETS_GO):
            break
        if each.name.startswith("LOAD_") and each.argument == write.argument:
            first = each
    return first


def _is_the_same(before: Any, after: Any) -> bool:
    is_a_scalar = type(before) is type(after) and objects.is_exactly(after, objects.SCALARS)
    return before is after or (is_a_scalar and before == after)


def _has_an_alias(code: CodeType, module: dict[str, Any]) -> bool:
    """Whether the code uses a global that is `setattr` or the like, under another name."""
    writers = (builtins.setattr, builtins.delattr, vars(object)["__setattr__"])
    found = (dict.get(module, each) for each in code.co_names)
    return any(each is writer for each in found if each is not None for writer in writers)
