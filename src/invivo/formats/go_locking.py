"""Works out from a Go function's source which mutexes it has locked at each of its lines."""

import re
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

from invivo.formats.go_statements import (
    Function,
    Item,
    body_of,
    operand_before,
    statements_of,
    text_of,
)

# Of one function. Loops are followed until nothing changes, which nesting makes costly.
MAX_STEPS = 50_000

_VERBS = "Lock", "RLock", "TryLock", "TryRLock", "Unlock", "RUnlock"
_ASSIGNS = re.compile(r"[-+*/%&|^:]?=|<<=|>>=|&\^=|\+\+|--")
_NEVER_RETURNS = re.compile(r"panic\(|os\.Exit\(|(?:log|t|b)\.(?:Fatal|Panic)\w*\(")


class Held(Enum):
    """What a function has done to a mutex."""

    NOT = auto()
    LOCKED = auto()
    READ_LOCKED = auto()
    # It has unlocked one that a caller locked, or whose unlocking it has also deferred.
    RELEASED = auto()


class Fact(NamedTuple):
    """A mutex on one path through a function. `deferred_at` is the line of its `defer`."""

    held: Held = Held.NOT
    deferred_at: int = 0

    @property
    def is_locked(self) -> bool:
        return self.held in (Held.LOCKED, Held.READ_LOCKED)


# For each mutex, by its expression, what can be true of it. None where no path leads.
State: TypeAlias = Mapping[str, frozenset[Fact]]
_UNTOUCHED = frozenset([Fact()])


class Operation(NamedTuple):
    """A use of a mutex's method. If it is not `is_called`, the method is passed on as a value."""

    mutex: str
    verb: str
    is_called: bool


class _Jumps(NamedTuple):
    breaks: list[State]
    continues: list[State] | None  # None in a `switch` or a `select`.
    entered: State


class Locking:
    """The states of one function.

    `given_up` has the mutexes that it unlocks without having locked them, or has another goroutine
    unlock. `leaks` has the lines at which it leaves one locked that it unlocks elsewhere.
    """

    def __init__(self, function: Function) -> None:
        self.given_up: set[str] = set()
        self.leaks: dict[str, int] = {}
        self._states: dict[int, State] = {}
        self._before_locking: dict[tuple[int, str], State] = {}
        self._jumps: list[_Jumps] = []
        self._steps = 0
        self._has_goto = False
        operations = list(_operations(function.body.items))
        self._locked = {each.mutex for each in operations if each.verb.endswith("Lock")}
        self._unlocked = {each.mutex for each in operations if each.verb.endswith("Unlock")}
        self.given_up |= self._unlocked - self._locked
        if (end := self._block(function.body, {})) is not None:
            self._record(end, function.body.last_line, function.body.last_line)
            self._leave(end, function.body.last_line)

    def at(self, line: int, blocked_on: str = "") -> State:
        """On a line with several statements, the mutex whose Lock is blocked tells which it is."""
        state = self._before_locking.get((line, blocked_on), self._states.get(line, {}))
        is_unsure = self._has_goto or self._steps > MAX_STEPS
        return {x: facts | _UNTOUCHED for x, facts in state.items()} if is_unsure else state

    def _block(self, block: Item, state: State | None) -> State | None:
        for statement in statements_of(block):
            state = self._statement(statement, state)
        return state

    def _statement(self, items: Sequence[Item], state: State | None) -> State | None:
        self._steps += 1
        if state is None or not items or self._steps > MAX_STEPS:
            return state
        first = items[0].text
        if items[-1].text == "{":
            if first == "if":
                return self._if(items, state)
            if first == "for":
                return self._for(items, state)
            if first in ("switch", "select"):
                return self._switch(items, state)
            if len(items) == 1:
                return self._block(items[0], state)
        state = self._simple(items, state)
        self._has_goto |= first == "goto"
        if first == "return":
            self._leave(state, items[0].line)
        elif first in ("break", "continue"):
            self._jump(items, state)
        elif not _NEVER_RETURNS.match("".join(each.text for each in items[:4])):
            return state
        return None

    def _if(self, items: Sequence[Item], state: State) -> State | None:
        end = next((at for at, x in enumerate(items) if x.text == "else"), len(items))
        header = items[: end - 1]
        if_true = if_false = self._simple(header, state)
        for each in _operations(header):
            tried, condition = f"{each.mutex}.{each.verb}()", text_of(header[1:])
            if each.verb.startswith("Try") and condition in (tried, f"!{tried}"):
                if_true = self._apply(each._replace(verb=each.verb[3:]), state)
                if_true, if_false = (if_true, state) if condition == tried else (state, if_true)
        return _joined(
            self._block(items[end - 1], if_true), self._statement(items[end + 1 :], if_false)
        )

    def _for(self, items: Sequence[Item], state: State) -> State | None:
        while True:
            tested = self._simple(items[:-1], state)
            jumps = _Jumps([], [], tested)
            self._jumps.append(jumps)
            end = self._block(items[-1], tested)
            self._jumps.pop()
            again = _joined(state, end, *jumps.continues or ())
            if again is None or again == state:
                return _joined(tested if len(items) > 2 else None, *jumps.breaks)
            state = again

    def _switch(self, items: Sequence[Item], state: State) -> State | None:
        state = self._simple(items[:-1], state)
        jumps = _Jumps([], None, state)
        self._jumps.append(jumps)
        ends: list[State | None] = []
        current: State | None = None
        is_complete, previous = items[0].text == "select", ""
        for statement in statements_of(items[-1]):
            if statement[0].text in ("case", "default"):
                is_complete |= statement[0].text == "default"
                ends.append(None if previous == "fallthrough" else current)
                current = _joined(state, current if previous == "fallthrough" else None)
            current, previous = self._statement(statement, current), statement[0].text
        self._jumps.pop()
        return _joined(None if is_complete else state, current, *ends, *jumps.breaks)

    def _jump(self, items: Sequence[Item], state: State) -> None:
        """With a label, it counts for every statement that it could mean."""
        for jumps in reversed(self._jumps):
            if items[0].text == "break":
                jumps.breaks.append(state)
            elif jumps.continues is None:
                continue
            else:
                jumps.continues.append(state)
                taken = {x: facts for x, facts in state.items() if not _is_kept(jumps.entered, x)}
                self._note_leaks(taken, items[0].line)
            if len(items) == 1:
                return

    def _simple(self, items: Sequence[Item], state: State) -> State:
        lines = items[0].line, items[-1].last_line
        self._record(state, *lines)
        if items[0].text == "defer":
            return self._defer(items, state)
        for each in _operations(items):
            if items[0].text == "go" or not each.is_called:
                if each.verb.endswith("Unlock"):
                    self.given_up.add(each.mutex)
                continue
            if each.verb in ("Lock", "RLock"):
                key = lines[0], each.mutex
                self._before_locking[key] = _joined(self._before_locking.get(key), state) or {}
            state = self._apply(each, state)
            # A goroutine that is at this line may be past the call.
            if each.verb.endswith("Unlock"):
                self._record(state, *lines)
        for changed in _assigned(items) if state else ():
            # The expression now means another mutex.
            uses = re.compile(rf"(?<![\w.]){re.escape(changed)}(?!\w)").search
            state = {x: facts for x, facts in state.items() if not uses(x)}
        return state

    def _defer(self, items: Sequence[Item], state: State) -> State:
        body = body_of(items, 1) if len(items) > 1 else None
        operations = list(_operations(items if body is None else items[body].items))
        relocked = {each.mutex for each in operations if each.verb.endswith("Lock")}
        for mutex in {each.mutex for each in operations} - relocked:
            facts = state.get(mutex, _UNTOUCHED)
            if mutex not in self._locked:
                self.given_up.add(mutex)
            elif not any(each.is_locked for each in facts):
                facts = frozenset([Fact(Held.RELEASED)])
            state = {**state, mutex: frozenset(Fact(x.held, items[0].line) for x in facts)}
        return state

    def _apply(self, operation: Operation, state: State) -> State:
        before, verb = state.get(operation.mutex, _UNTOUCHED), operation.verb

        def after(fact: Fact) -> Held:
            if verb.endswith("Unlock"):
                return Held.NOT if fact.is_locked and not fact.deferred_at else Held.RELEASED
            return Held.READ_LOCKED if verb.endswith("RLock") else Held.LOCKED

        facts = frozenset(Fact(after(each), each.deferred_at) for each in before)
        return {**state, operation.mutex: facts | before if verb.startswith("Try") else facts}

    def _record(self, state: State, first: int, last: int) -> None:
        for line in range(first, last + 1):
            self._states[line] = _joined(self._states.get(line), state) or {}

    def _leave(self, state: State, line: int) -> None:
        self.given_up.update(x for x, facts in state.items() if Fact(Held.RELEASED) in facts)
        self._note_leaks(state, line)

    def _note_leaks(self, state: State, line: int) -> None:
        for mutex in self._unlocked:
            if _is_kept(state, mutex):
                self.leaks.setdefault(mutex, line)


def _is_kept(state: State, mutex: str) -> bool:
    return all(x.is_locked and not x.deferred_at for x in state.get(mutex, _UNTOUCHED))


def _joined(*states: State | None) -> State | None:
    reached = [each for each in states if each is not None]
    if len(reached) < 2:
        return reached[0] if reached else None
    mutexes = {mutex for each in reached for mutex in each}
    return {x: frozenset().union(*(each.get(x, _UNTOUCHED) for each in reached)) for x in mutexes}


def _operations(items: Sequence[Item]) -> Iterator[Operation]:
    """Those of this function, and not of the literals in it."""
    skipped = None
    for at, item in enumerate(items):
        skipped = body_of(items, at) or skipped
        if item.items and at != skipped:
            yield from _operations(item.items)
        elif item.text in _VERBS and at > 1 and items[at - 1].text == ".":
            after = items[at + 1] if at + 1 < len(items) else Item("", 0, 0)
            if not after.items and (mutex := text_of(operand_before(items, at - 1))):
                yield Operation(mutex, item.text, after.text == "(")


def _assigned(items: Sequence[Item]) -> Iterator[str]:
    for at, item in enumerate(items):
        end = at if _ASSIGNS.fullmatch(item.text) else 0
        while end > 0 and (target := operand_before(items, end)):
            yield text_of(target)
            end -= len(target) + 1
            if end < 0 or items[end].text != ",":
                break
