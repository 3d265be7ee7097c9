"""Which locks a C or C++ function holds at a line, by the calls and the guards before it."""

import re
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from invivo.formats.c_statements import Statement, arguments_at, function_body

_OBJECT = r"(?:\(\*\w+\)|\w+)(?:(?:\.|->|::)\w+|\[[^][]*\])*"
_CALL = re.compile(rf"(?:(?P<object>{_OBJECT})(?P<access>\.|->))?\b(?P<function>\w+)\s*\(")
_GUARD = re.compile(
    r"\b(?P<type>lock_guard|(?:scoped|unique|shared)_lock)\s*(?:<[^;]*?>)?\s*(?P<name>\w+)\s*[({]"
)
_LOCKS = re.compile(r"(?i)(?:^|_|mutex|spin|rd|wr|read|write|try|timed)lock(?:_shared)?$")
_UNLOCKS = re.compile(r"(?i)unlock|release")
_SHARES = re.compile(r"(?i)rdlock|read_?lock|shared")
_MAY_FAIL = re.compile(r"(?i)try|timed")
_CONDITION_WAIT = re.compile(r"co?nd_\w*wait$|^wait(?:_for|_until)?$")
_ASSIGNED = re.compile(rf"({_OBJECT})\s*(?:[-+*/%^|&]?=(?!=)|\+\+|--)|(?:\+\+|--)({_OBJECT})")
_JUMP = re.compile(r"(?:return|goto|break|continue|throw|_?exit|abort|pthread_exit)\b")
_LOOP = re.compile(r"(?:for|while|do)\b|(?!if|switch|catch)\w+\s*\(")
_ALWAYS_RUNS = ("", "do", "try")


class Held(NamedTuple):
    """A lock as the source names it. It is not `is_sure` if some way to the line lacks it."""

    expression: str
    is_shared: bool = False
    is_sure: bool = True
    guard: str = ""  # The variable that holds it.


class Locking(NamedTuple):
    """What a function has locked, and what it has released for a wait or for its caller."""

    held: list[Held]
    released: list[str]


# By the name of the guard, or else by the expression.
_State = dict[str, tuple[Held, ...]]


def locking_at(lines: Sequence[str], start: int, line: int) -> Locking:
    """`start` is the line that declares the function. The calls on `line` have not returned."""
    reader = _Reader(lines, line)
    state = reader.run(function_body(lines, start, line), {})
    return Locking([each for group in state.values() for each in group], list(reader.released))


def awaited_in(source: str) -> str:
    """The lock or the condition that a line waits for, in C, C++ or Rust."""
    found = []
    if guard := _GUARD.search(source):
        found = arguments_at(source, guard.end())
    for call in _CALL.finditer(source):
        name = call["function"]
        if call["object"] and re.fullmatch(r"(?:lock|wait|recv)\w*|read|write|acquire|get", name):
            found.append(call["object"])
        elif _LOCKS.search(name) or re.search(r"_(?:timed|clock)?wait$|_once$", name):
            found += arguments_at(source, call.end())[:1]
    name = found[0].removeprefix("&") if len(found) == 1 else ""
    return name if re.fullmatch(_OBJECT, name) else ""


class _Reader:
    """Follows the statements of one function up to a line."""

    def __init__(self, lines: Sequence[str], line: int) -> None:
        self._lines = lines
        self._line = line
        self.released: dict[str, None] = {}
        # The state at each `break` and `continue` of the innermost loop or `switch`.
        self._exits: list[_State] = []

    def run(self, statements: Sequence[Statement], entry: _State) -> _State:
        state, has_jumped = dict(entry), False
        for each in statements:
            if each.first > self._line:
                break
            if each.is_label:
                # A `case` is reached from the head of its `switch`, and a label from anywhere.
                if each.text.startswith(("case", "default")):
                    state = dict(entry) if has_jumped else _merged(state, entry)
                else:
                    state = _merged(state, {})
            elif each.last < self._line:
                state = self._pass(each, state)
            elif each.body is not None and each.text_last < self._line:
                return self._enter(each, state)
            else:
                self._stand_in(each, state)
            has_jumped = bool(_JUMP.match(each.text))
            if each.text in ("break", "continue"):
                self._exits.append(dict(state))
        return state

    def _pass(self, statement: Statement, state: _State) -> _State:
        self._apply(statement.text, state)
        if statement.body is None:
            return state
        released, outer_exits = dict(self.released), self._exits
        has_exits = statement.text.startswith("switch") or _LOOP.match(statement.text)
        self._exits = [] if has_exits else outer_exits
        inner = self.run(statement.body, state)
        if has_exits:
            inner, self._exits = reduce(_merged, self._exits, inner), outer_exits
        inner = {key: x for key, x in inner.items() if key in state or not x[0].guard}
        if statement.text in _ALWAYS_RUNS:
            return inner
        if not has_exits and statement.body and _JUMP.match(statement.body[-1].text):
            self.released = released
            return state
        _forget_assigned(statement.text, inner)
        return _merged(state, inner)

    def _enter(self, statement: Statement, state: _State) -> _State:
        self._apply(statement.text, state)
        if _LOOP.match(statement.text):
            # An earlier round may have run the whole body.
            whole = _Reader(self._lines, statement.last + 1)._pass(statement, dict(state))
            state = _merged(state, {key: x for key, x in whole.items() if key in state})
        return self.run(statement.body or (), state)

    def _stand_in(self, statement: Statement, state: _State) -> None:
        """Any part of a statement on the line itself may have run."""
        for text in _texts([statement]):
            for function, subject, arguments in _calls(text):
                if _CONDITION_WAIT.search(function):
                    position = 0 if function.startswith("wait") else 1
                    for each in arguments[position : position + 1]:
                        locks = [x.expression for x in state.pop(each, ())] or [each]
                        self.released |= dict.fromkeys(locks)
                elif _UNLOCKS.search(function) and subject in state:
                    state[subject] = _doubted(state[subject])

    def _apply(self, text: str, state: _State) -> None:
        _forget_assigned(text, state)
        if guard := _GUARD.search(text):
            arguments = arguments_at(text, guard.end())
            locks = [each for each in arguments if not each.endswith("adopt_lock")]
            if locks and (len(locks) == 1 or guard["type"] == "scoped_lock"):
                name, is_shared = guard["name"], guard["type"] == "shared_lock"
                state[name] = tuple(Held(each, is_shared, guard=name) for each in locks)
            return
        for function, subject, arguments in _calls(text):
            if _UNLOCKS.search(function) and subject:
                if state.pop(subject, None) is None:
                    self.released[subject] = None
            elif _LOCKS.search(function) and subject:
                is_sure = not _MAY_FAIL.search(function) and not re.search(r"&&|\|\||\?", text)
                state[subject] = (Held(subject, bool(_SHARES.search(function)), is_sure),)
                self.released.pop(subject, None)
            elif state and not _CONDITION_WAIT.search(function):
                may_unlock = _UNLOCKS.search(function) or self._ends_unlocked(function)
                for key in state:
                    if may_unlock or (state[key][0].guard and key in arguments):
                        state[key] = _doubted(state[key])

    def _ends_unlocked(self, function: str) -> bool:
        """Whether a function of this file unlocks more than it locks."""
        definition = re.compile(rf"\w.*\b{function}\s*\([^;]*(?:\{{.*)?$")
        for number, text in enumerate(self._lines, 1):
            if function in text and definition.match(text):
                body = function_body(self._lines, number, number)
                calls = [call for each in _texts(body) for call in _calls(each)]
                locked = {subject for name, subject, _ in calls if _LOCKS.search(name)}
                return any(_UNLOCKS.search(name) and x not in locked for name, x, _ in calls)
        return False


def _calls(text: str) -> Iterator[tuple[str, str, list[str]]]:
    """The name of each function that is called, what it acts on, and its arguments."""
    for call in _CALL.finditer(text):
        arguments = arguments_at(text, call.end())
        subject = call["object"] or next(iter(arguments), "")
        yield call["function"], f"*{subject}" if call["access"] == "->" else subject, arguments


def _texts(statements: Sequence[Statement]) -> Iterator[str]:
    for each in statements:
        yield each.text
        yield from _texts(each.body or ())


def _forget_assigned(text: str, state: _State) -> None:
    """After `node = node->next`, `node->lock` is another lock."""
    for assigned in _ASSIGNED.finditer(text):
        name = re.compile(rf"(?<![\w.>]){re.escape(assigned[1] or assigned[2])}(?!\w)")
        for key in [key for key, x in state.items() if any(name.search(y.expression) for y in x)]:
            del state[key]


def _merged(one: _State, other: _State) -> _State:
    both = one | other
    return {key: x if one.get(key) == other.get(key) else _doubted(x) for key, x in both.items()}


def _doubted(locks: tuple[Held, ...]) -> tuple[Held, ...]:
    return tuple(each._replace(is_sure=False) for each in locks)
