"""The instructions at which a pass over a line begins.

The interpreter's own line events will not do. It announces a line again whenever it comes back to
it: to call what a statement of several lines calls, to leave a `with`, or in a comprehension.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from types import CodeType
from typing import NamedTuple

from . import instructions
from .instructions import Instruction

_LOOPS = ("FOR_ITER", "GET_ANEXT")
_STORES = ("STORE_FAST", "STORE_NAME", "STORE_DEREF", "STORE_GLOBAL", "UNPACK_")
_ALWAYS_JUMP = ("JUMP_FORWARD", "JUMP_ABSOLUTE", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT")
_ENDS = (*_ALWAYS_JUMP, "RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE")
_WORKING_JUMPS = ("FOR_ITER", "SETUP_")
_NO_CLEANUP = ("PUSH_EXC_INFO", "END_ASYNC_FOR", "CLEANUP_THROW")
# These tidy up after other instructions, and the interpreter can skip them or needs them as is.
_NEVER_FIRST = (
    "RESUME",
    "END_FOR",
    "END_SEND",
    "POP_ITER",
    "NOT_TAKEN",
    "CLEANUP_THROW",
    "TO_BOOL",
)


class Point(NamedTuple):
    """What reaching an instruction means, given the mark that the last point left on its frame."""

    is_a_pass: bool = True
    unless: str | None = None
    leaves: str = ""
    # The mark that it leaves where `unless` has applied.
    leaves_instead: str = ""


PASS = Point()
# Which instruction of the line comes first can depend on the path through its statement.
_BEFORE_THE_STATEMENT = Point(is_a_pass=False)
_IF_FIRST = Point(unless="passed", leaves="passed", leaves_instead="passed")
# The first turn of a loop is a part of the pass that entered it.
_ENTRY, _LATER_TURN = Point(unless="looped", leaves="passed"), Point(unless="passed")
_BACK_TO_THE_ENTRY = Point(is_a_pass=False, leaves="looped")


class Turn(NamedTuple):
    """Where a loop has taken its next item and stored it in `names`."""

    line: int | None
    offset: int
    names: frozenset[str]


class Bytecode:
    """The flow of control in one code object."""

    def __init__(self, code: CodeType) -> None:
        self.all = instructions.decode(code)
        self._handlers = instructions.handlers(code)
        self._index = {each.offset: at for at, each in enumerate(self.all)}
        # What tidies up after an exception can have any line, though it runs none.
        for at in {self._index[each.target] for each in self._handlers}:
            is_cleanup = self.all[at].name not in _NO_CLEANUP
            while is_cleanup:
                self.all[at] = self.all[at]._replace(line=None)
                is_cleanup, at = self.all[at].name not in _ENDS and at + 1 < len(self.all), at + 1

    def on_line(self, line: int) -> list[Instruction]:
        found = [x for x in self.all if x.line == line and x.name not in _NEVER_FIRST]
        # A jump can have the line of the code that it skips.
        return [x for x in found if x.target is None or x.name.startswith(_WORKING_JUMPS)] or found

    def passes(self, line: int, statement: range) -> dict[int, Point]:
        """The points of a line. `statement` has the lines among which one pass may go around."""
        own = {each.offset for each in self.on_line(line)}
        if not own:
            return {}
        inside = (x for x in self.all if x.line in statement and x.offset < min(own))
        # In a comprehension, a line that comes after the `for` is passed at each turn.
        loops = {each.offset for each in inside if each.name in _LOOPS}
        first, again, entries = set[int](), set[int](), set[int]()
        waiting, seen = [(0, False, False)], set()
        while waiting:
            at, has_passed, is_inside = state = waiting.pop()
            if state in seen:
                continue
            seen.add(state)
            each = self.all[at]
            if each.line and each.line not in statement:
                has_passed = is_inside = False
            elif each.line and each.name not in _NEVER_FIRST:
                if not is_inside or each.offset in loops:
                    entries.add(each.offset)
                    has_passed, is_inside = False, True
                if each.offset in own:
                    (again if has_passed else first).add(each.offset)
                    has_passed = True
            waiting += [(to, has_passed, is_inside) for to in self._next(at, has_passed, is_inside)]
        if not first & again:
            return dict.fromkeys(first, PASS)
        points = dict.fromkeys(entries, _BEFORE_THE_STATEMENT) | dict.fromkeys(first, _IF_FIRST)
        return points | {x: _LATER_TURN if x in again else _ENTRY for x in first & entries}

    def passes_of_a_loop(self, line: int, statement: range, turns: list[int]) -> dict[int, Point]:
        """A loop on one line is passed once for each turn, and once if it has none."""
        entries = dict.fromkeys(self.passes(line, statement), _ENTRY)
        if not entries.keys().isdisjoint(turns):
            return dict.fromkeys(turns, PASS)
        jumps = (x for x in self.all if x.line == line and x.name in _ALWAYS_JUMP)
        back = {x.offset: _BACK_TO_THE_ENTRY for x in jumps if x.target in entries}
        return entries | back | dict.fromkeys(turns, _LATER_TURN)

    def turns(self, lines: range) -> Iterator[Turn]:
        """Those of the `for` loops and comprehensions on these lines."""
        for at, each in enumerate(self.all):
            if each.name in _LOOPS and each.line in lines:
                rest = itertools.dropwhile(lambda x: not _stores(x), self.all[at:])
                names: set[str] = set()
                line, is_over = None, False
                for following in rest:
                    if is_over or not _stores(following):
                        yield Turn(line, following.offset, frozenset(names))
                        break
                    line, stored = following.line, following.argument
                    is_over = following.name == "STORE_FAST_LOAD_FAST"
                    if type(stored) is tuple:
                        names.update(stored[:1] if is_over else stored)
                    elif type(stored) is str:
                        names.add(stored)

    def body_of_while(self, line: int, column: int) -> list[int]:
        """Where the body begins, of a `while` that has it on the same line at this column."""
        own = self.on_line(line)
        if body := [x.offset for x in own if x.column is not None and x.column >= column]:
            return body[:1]
        jumps = [x for x in self.all if x.line == line and x.target is not None]
        return [x.target for x in jumps if x.target is not None and x.target <= x.offset][-1:]

    def _next(self, at: int, has_passed: bool, is_inside: bool) -> Iterator[int]:
        each = self.all[at]
        if each.name not in _ENDS and at + 1 < len(self.all):
            yield at + 1
        targets = [each.target]
        # What fails before the line leaves the statement, though its cleanup may have that line.
        if has_passed or not is_inside:
            targets += [x.target for x in self._handlers if x.start <= each.offset < x.end]
        yield from (self._index[x] for x in targets if x in self._index)


def _stores(instruction: Instruction) -> bool:
    return instruction.name.startswith(_STORES)
