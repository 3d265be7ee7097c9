"""Which locks a function holds at an instruction, worked out from its control flow.

A `Lock` records no owner. One counts as held only if every path to the instruction takes it, and
none releases it or gives its name to another object.
"""

from __future__ import annotations

import sys
from bisect import bisect_right
from functools import cached_property
from types import CodeType
from typing import NamedTuple

from . import instructions
from .call_sites import Expression, Site, names_in, sites_of

_TAKES = ("acquire", "__enter__")
_RETURNS = ("RETURN_VALUE", "RETURN_CONST")
_ENDS = (*_RETURNS, "RAISE_VARARGS", "RERAISE")
_STORES = ("STORE_FAST", "STORE_NAME", "STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR")


class Held(NamedTuple):
    """A lock that a function has taken, with a `with` or with a call of `method`."""

    lock: Expression
    method: str
    is_with: bool
    # The same function releases it. Otherwise that may be another thread's job.
    is_released: bool


class Flow:
    """The control flow of one code object. An instruction is known by its index."""

    def __init__(self, code: CodeType) -> None:
        self._code = code
        self._instructions = instructions.decode(code)
        self._offsets = [each.offset for each in self._instructions]
        self.sites = sites_of(code, self._instructions)
        self._held: dict[Site, set[int]] = {}
        self._held_at: dict[int, list[Held]] = {}
        self._ahead: dict[int, list[Site]] = {}

    def index_at(self, offset: int) -> int:
        index = max(bisect_right(self._offsets, offset) - 1, 0)
        # In 3.11, this one makes the call itself once it is specialised.
        return index + 1 if self._instructions[index].name == "PRECALL" else index

    def sites_ahead(self, start: int) -> list[Site]:
        """The sites that the function can still get to."""
        if start not in self._ahead:
            order, seen = [start], {start}
            for index in order:
                new = {*self._successors(index), *self._handler_of(index)} - seen
                seen |= new
                order += new
            self._ahead[start] = [self.sites[x] for x in order[1:] if x in self.sites]
        return self._ahead[start]

    def held_at(self, index: int) -> list[Held]:
        if index not in self._held_at:
            self._held_at[index] = self._find_held(index)
        return self._held_at[index]

    def _find_held(self, index: int) -> list[Held]:
        around = [self.sites[each] for each in self._withs_around(index)]
        bare = (Site(x.callee) for x in self.sites.values() if x.method in _TAKES and not x.is_with)
        released = {x.receiver for x in self.sites.values() if x.method == "release"}
        return [
            Held(x.receiver, x.method, x.is_with, x.is_with or x.receiver in released)
            for x in (*around, *dict.fromkeys(bare))
            if index in self._where_held(x)
        ]

    def held_for_the_caller(self, is_generator: bool) -> list[Held]:
        """Those that it holds at every `return`, or at every `yield`."""
        names = ("YIELD_VALUE",) if is_generator else _RETURNS
        ends = [self.held_at(at) for at, x in enumerate(self._instructions) if x.name in names]
        return [x for x in ends[0] if all(x in each for each in ends)] if ends else []

    @cached_property
    def released_first(self) -> list[Expression]:
        """The locks that it releases before it takes them, so someone else has taken them."""
        first: dict[Expression, str] = {}
        for each in self.sites.values():
            if each.method in (*_TAKES, "release"):
                first.setdefault(each.receiver, each.method)
        return [lock for lock, method in first.items() if method == "release"]

    def _where_held(self, taking: Site) -> set[int]:
        if taking not in self._held:
            names = names_in(taking.receiver)
            order, seen = [(0, False)], {(0, False)}
            for index, is_held in order:
                new = {(each, is_held) for each in self._handler_of(index)}
                new.update(self._after(index, is_held, taking, names))
                order += new - seen
                seen |= new
            self._held[taking] = {x for x, _is_held in seen if (x, False) not in seen}
        return self._held[taking]

    def _after(
        self, index: int, is_held: bool, taking: Site, names: set[str]
    ) -> list[tuple[int, bool]]:
        """The next instructions, each with whether the lock is held there."""
        instruction, site = self._instructions[index], self.sites.get(index)
        if site and (site.callee, site.is_with) == (taking.callee, taking.is_with):
            if (site.arguments or site.keywords) and (branches := self._branches_on(index)):
                return [(branches[0], True), (branches[1], is_held)]
            always_takes = {*site.arguments, *dict(site.keywords).values()} <= {("constant", True)}
            is_held = is_held or (always_takes and not site.argument(1, "timeout"))
        elif site and site.callee == ("attribute", taking.receiver, "release"):
            is_held = False
        elif instruction.name.startswith(_STORES):
            stored = instruction.argument
            if instruction.name == "STORE_FAST_LOAD_FAST":
                stored = stored[0]
            is_held = is_held and names.isdisjoint(stored if type(stored) is tuple else [stored])
        return [(each, is_held) for each in self._successors(index)]

    def _branches_on(self, call: int) -> tuple[int, int] | None:
        """Where it goes on if the call's result is true and if it is false, if that is tested."""
        index = call + 1
        first, second = (*self._instructions[index : index + 2], self._instructions[-1])[:2]
        if first.name == "STORE_FAST_LOAD_FAST" and len(set(first.argument)) == 1:
            index += 1
        elif first.name.startswith("STORE_") and second.name.startswith("LOAD_"):
            index += 2 if first.argument == second.argument else 0
        if self._instructions[index].name == "TO_BOOL":
            index += 1
        test = self._instructions[index]
        if test.target is None or not test.name.endswith(("_IF_TRUE", "_IF_FALSE")):
            return None
        target = self.index_at(test.target)
        return (target, index + 1) if test.name.endswith("TRUE") else (index + 1, target)

    def _successors(self, index: int) -> list[int]:
        """Those without an exception."""
        each = self._instructions[index]
        always_jumps = each.name.startswith("JUMP_") and "_IF_" not in each.name
        goes_on = not (always_jumps or each.name in _ENDS or index + 1 == len(self._offsets))
        found = [index + 1] if goes_on else []
        if each.target is not None and not each.name.startswith("SETUP_"):
            found.append(self.index_at(each.target))
        return found

    def _handler_of(self, index: int) -> list[int]:
        return [self._handlers[index]] if index in self._handlers else []

    @cached_property
    def _handlers(self) -> dict[int, int]:
        """The innermost exception handler of each instruction that has one."""
        if sys.version_info < (3, 11):
            return self._handlers_of_blocks()
        rows = instructions.handlers(self._code)
        return {
            index: self.index_at(row.target)
            for row in rows
            for index in range(bisect_right(self._offsets, row.start - 1), self._index_after(row))
        }

    def _index_after(self, row: instructions.Handler) -> int:
        return bisect_right(self._offsets, row.end - 1)

    def _handlers_of_blocks(self) -> dict[int, int]:
        """Before 3.11, instructions push and pop them."""
        blocks: dict[int, tuple[int, ...]] = {}
        waiting: list[tuple[int, tuple[int, ...]]] = [(0, ())]
        while waiting:
            index, stack = waiting.pop()
            if index not in blocks:
                blocks[index], each = stack, self._instructions[index]
                if each.name.startswith("SETUP_") and each.target is not None:
                    waiting.append((self.index_at(each.target), stack))
                    stack += (self.index_at(each.target),)
                elif each.name == "POP_BLOCK":
                    stack = stack[:-1]
                waiting += ((x, stack) for x in self._successors(index))
        return {index: stack[-1] for index, stack in blocks.items() if stack}

    def _withs_around(self, index: int) -> list[int]:
        found: list[int] = []
        # A handler is itself covered by the next one out.
        for _level in range(len(self._handlers)):
            if index not in self._handlers:
                break
            index = self._handlers[index]
            found += [self._withs[index]] if index in self._withs else []
        return found

    @cached_property
    def _withs(self) -> dict[int, int]:
        """The site of each `with`, by the handler that calls its `__exit__`."""
        starts = (index for index, each in self.sites.items() if each.is_with)
        return {self._handlers[x + 1]: x for x in starts if x + 1 in self._handlers}
