"""Which locks a C or C++ function holds at a line, by the calls and the guards before it."""

import re
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from invivo.formats.c_statements import MAX_LINES, Statement, arguments_at, function_body

_OBJECT = r"(?:\(\*\w+\)|\w+)(?:(?:\.|->|::)\w+|\[[^][]*\])*"
_CALL = re.compile(rf"(?:(?P<object>{_OBJECT})(?P<access>\.|->))?\b(?P<function>\w+)\s*\(")
_GUARD = re.compile(
    r"\b(?P<type>lock_guard|(?:scoped|unique|shared)_lock)\s*(?:<[^;]*?>)?\s*(?P<name>\w+)\s*[({]"
)
_LOCKS = re.compile(
    r"(?i)(?:^|_|mutex|spin|rd|wr|read|write|try|timed)lock(?:_shared)?$"
    r"|(?:mutex|lock)_?(?:enter|acquire)$"
)
_UNLOCKS = re.compile(r"(?i)unlock|release|(?:mutex|lock)_?(?:leave|exit)$")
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

    @property
    def name(self) -> str:
        return self.guard or self.expression


class Locking(NamedTuple):
    """What a function has locked, and what it has released for a wait or for its caller."""

    held: list[Held]
    released: list[str]


class _Helper(NamedTuple):
    parameters: list[str]
    locking: Locking


# By the name of the guard, or else by the expression.
_State = dict[str, tuple[Held, ...]]


def locking_at(lines: Sequence[str], start: int, line: int) -> Locking:
    """`start` is the line that declares the function. The calls on `line` have not returned."""
    return _Reader(lines, line, function_body(lines, start, line)).locking()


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
    name = re.sub(r"^&\((.*)\)$|^&", r"\1", found[0]) if len(found) == 1 else ""
    return name if re.fullmatch(_OBJECT, name) else ""


class _Reader:
    """Follows the statements of one function up to a line."""

    def __init__(
        self, lines: Sequence[str], line: int, body: list[Statement], follows_calls: bool = True
    ) -> None:
        self._body = body
        self._helpers: dict[str, _Helper | None] = {}
        self._follows_calls = follows_calls
        calls = (call for each in _texts(body) for call in _calls(each))
        self._unlocked = {subject for name, subject, _ in calls if _UNLOCKS.search(name)}
        self._lines = lines
        self._line = line
        self._released: dict[str, None] = {}
        # The state at each `break` and `continue` of the innermost loop or `switch`.
        self._exits: list[_State] = []

    def locking(self) -> Locking:
        state = self._run(self._body, {})
        return Locking([each for group in state.values() for each in group], list(self._released))

    def _run(self, statements: Sequence[Statement], entry: _State) -> _State:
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
        released, outer_exits = dict(self._released), self._exits
        has_exits = statement.text.startswith("switch") or _LOOP.match(statement.text)
        self._exits = [] if has_exits else outer_exits
        inner = self._run(statement.body, state)
        if has_exits:
            inner, self._exits = reduce(_merged, self._exits, inner), outer_exits
        inner = {key: x for key, x in inner.items() if key in state or not x[0].guard}
        if statement.text in _ALWAYS_RUNS:
            return inner
        if not has_exits and statement.body and _JUMP.match(statement.body[-1].text):
            self._released = released
            return state
        _forget_assigned(statement.text, inner)
        return _merged(state, inner)

    def _enter(self, statement: Statement, state: _State) -> _State:
        self._apply(statement.text, state)
        if _LOOP.match(statement.text):
            # An earlier round may have run the whole body.
            reader = _Reader(self._lines, statement.last + 1, self._body, self._follows_calls)
            whole = reader._pass(statement, dict(state))
            state = _merged(state, {key: x for key, x in whole.items() if key in state})
        return self._run(statement.body or (), state)

    def _stand_in(self, statement: Statement, state: _State) -> None:
        """Any part of a statement on the line itself may have run."""
        for text in _texts([statement]):
            for function, subject, arguments in _calls(text):
                if _CONDITION_WAIT.search(function):
                    position = 0 if function.startswith("wait") else 1
                    for each in arguments[position : position + 1]:
                        locks = [x.expression for x in state.pop(each, ())] or [each]
                        self._released |= dict.fromkeys(locks)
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
            is_known = function.startswith("pthread_") or not self._helper(function)
            if is_known and _UNLOCKS.search(function) and subject:
                if state.pop(subject, None) is None:
                    self._released[subject] = None
            elif is_known and _LOCKS.search(function) and subject:
                is_sure = not _MAY_FAIL.search(function) and not re.search(r"&&|\|\||\?", text)
                state[subject] = (Held(subject, bool(_SHARES.search(function)), is_sure),)
                self._released.pop(subject, None)
            elif not _CONDITION_WAIT.search(function):
                self._call(function, arguments, state)

    def _call(self, function: str, arguments: list[str], state: _State) -> None:
        """A function of this file may return with another lock held, or with one less."""
        helper = self._helper(function)
        given = dict(zip(helper.parameters, arguments, strict=False)) if helper else {}
        released = [_substituted(x, given) for x in helper.locking.released] if helper else []
        for each in released:
            if state.pop(each, None) is None:
                self._released[each] = None
        may_unlock = _UNLOCKS.search(function) and not released
        for key, locks in state.items():
            # What is never unlocked here may be unlocked by the function that it is given to.
            owner = re.split(r"\.|->|\[", key.lstrip("&*"))[0]
            is_given = owner in (x.lstrip("&*") for x in arguments) and key not in self._unlocked
            if may_unlock or key in arguments or (is_given and helper is None):
                state[key] = _doubted(locks)
        if helper and len(helper.parameters) == len(arguments):
            for lock in (x for x in helper.locking.held if not x.guard):
                key = _substituted(lock.expression, given)
                is_sure = lock.is_sure and not _MAY_FAIL.search(function)
                state[key] = (Held(key, lock.is_shared, is_sure),)
                self._released.pop(key, None)

    def _helper(self, function: str) -> _Helper | None:
        if self._follows_calls and function not in self._helpers:
            self._helpers[function] = _helper(self._lines, function)
        return self._helpers.get(function)


def _helper(lines: Sequence[str], function: str) -> _Helper | None:
    """What a function does to locks, if this file defines it, and only once."""
    definition = re.compile(rf"\w[^=(]*\b{function}\s*\((?P<parameters>[^;()]*)\)[^;]*?(?:\{{.*)?$")
    found = [
        (n, x)
        for n, text in enumerate(lines, 1)
        if function in text and (x := definition.match(text))
    ]
    if len(found) != 1:
        return None
    start, head = found[0]
    body = function_body(lines, start, start)
    reader = _Reader(lines, start + MAX_LINES, body, follows_calls=False)
    locking = reader.locking()
    if any(re.match(r"return\b", text) for text in _texts(body[:-1])):
        # It has other ways out, and may hold less on those.
        locking = locking._replace(held=list(_doubted(tuple(locking.held))))
    return _Helper(re.findall(r"(\w+)\s*(?:,|$)", head["parameters"].replace("void", "")), locking)


def _substituted(expression: str, given: dict[str, str]) -> str:
    """A helper's expression, with its parameters replaced by the arguments of a call."""
    if expression in given:
        return given[expression]

    def argument(name: re.Match[str]) -> str:
        text = given.get(name[0], name[0])
        return text if re.fullmatch(_OBJECT, text) else f"({text})"

    text = re.sub(r"(?<![.>\w])\w+", argument, expression)
    return re.sub(rf"\(&({_OBJECT})\)->", r"\1.", text)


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
