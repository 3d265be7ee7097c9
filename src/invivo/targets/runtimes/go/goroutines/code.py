"""What the source says about the calls on a stack."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from invivo.formats import go_operands
from invivo.formats.go_locking import Locking, State
from invivo.formats.go_operands import Use, last_name
from invivo.formats.go_statements import Function, Item, functions_in, items_of, text_of
from invivo.formats.go_tables import Call
from invivo.targets.runtimes.go.goroutines.snapshot import Stack

# Of one function, and of one package.
MAX_LINES = 5000
MAX_FILES = 500

_PRIMITIVES = re.compile(r"(?:runtime|sync|internal/\w+|golang\.org/x/sync/errgroup)\.")
_WRAPPER = re.compile(r"\.(?:go|defer)wrap\d+$|-fm$")
_LOOP_BODY = re.compile(r"-range\d+")
_DECLARATION = re.compile(r"func\b|var\b")
_MUTEXES = re.compile(r"(\w+(?:, \w+)*)\s+(?::?= )?(?:[*&]|new\()?sync\.(?:RW)?Mutex\b")
_LIKE_A_MUTEX = re.compile(r"(?i)mu|mtx|lock")
_HEAD_OF_A_LOOP = re.compile(r"\s*for \{")
_RANGE = re.compile(r"\s*for .*\brange ")


class Mention(NamedTuple):
    """A mutex as a function names it. `of_type` is set if that begins with its receiver."""

    expression: str
    of_type: str = ""
    is_a_parameter: bool = False


class Leak(NamedTuple):
    """A line at which a function leaves a mutex locked."""

    mutex: Mention
    file: str
    line: int


class Package(NamedTuple):
    """The unpaired uses of mutexes in the files of one folder."""

    given_up: list[Mention]
    leaks: list[Leak]
    declared: set[str]  # The names of the variables and fields that are plain mutexes.

    def may_be_one(self, found: Mention, wanted: Mention) -> bool:
        """Whether two mentions can be of the same mutex."""
        is_an_alias = found.expression.isidentifier() and found.expression not in self.declared
        if found.is_a_parameter or (is_an_alias and not found.of_type):
            return True
        if found.of_type and wanted.of_type:
            paths = [each.expression.partition(".")[2] for each in (found, wanted)]
            if found.of_type == wanted.of_type or "." not in "".join(paths):
                return (found.of_type, paths[0]) == (wanted.of_type, paths[1])
        names = {last_name(each.expression) for each in (found, wanted)}
        # A struct that embeds its mutex can have any name.
        return len(names) == 1 or names.isdisjoint(self.declared)


class Code:
    """Parses each function once. `lines_of` has none for a file that is missing or has changed."""

    def __init__(self, lines_of: Callable[[str], Sequence[str]]) -> None:
        self._lines_of = cache(lines_of)
        self._function = cache(self._find_function)
        self._locking = cache(self._read_locking)
        self.statement = cache(self._read_statement)
        self.uses = cache(self._read_uses)
        self.package = cache(self._read_package)
        self._declared = cache(self._read_declared)

    def has_source(self, call: Call) -> bool:
        return bool(self._lines_of(call.file))

    def mutexes_at(self, call: Call, blocked_on: str) -> State:
        locking = self._locking(call)
        return locking.at(call.line, blocked_on) if locking else {}

    def mention(self, call: Call, mutex: str) -> Mention:
        function = self._function(call)
        return _mention(function, mutex) if function else Mention(mutex)

    def name_of(self, call: Call, mutex: str) -> str:
        """`c.Lock()` of a struct that embeds its mutex locks `c's mutex`."""
        is_plain = not mutex.isidentifier() or _LIKE_A_MUTEX.search(mutex)
        if is_plain or mutex in self._declared(os.path.dirname(call.file)):
            return mutex
        return f"{mutex}'s mutex"

    def receiver(self, call: Call, *methods: str) -> str:
        """What one of these methods is called on at this line. Empty unless that is clear."""
        statement = self.statement(call.file, call.line)
        found = {x for each in methods for x in go_operands.receivers_of(statement, each)}
        return found.pop() if len(found) == 1 else ""

    def first_word(self, closure: Call) -> str:
        """Of a function's body. If it is a variable from outside, a closure has that first."""
        function = self._function(closure)
        items = function.body.items if function else ()
        return next((each.text for each in items if each.text not in ("\n", "if")), "")

    def is_head_of_a_loop(self, call: Call) -> bool:
        lines = self._lines_of(call.file)[max(call.line - 2, 0) : call.line]
        return len(lines) == 2 and bool(_HEAD_OF_A_LOOP.match(lines[0]) or _RANGE.match(lines[1]))

    def _read_statement(self, file: str, line: int) -> list[Item]:
        lines = self._lines_of(file)[line - 1 : line + MAX_LINES] if line > 0 else ()
        # Only the cases of a `select` matter beyond the line itself.
        is_long = lines and lines[0].strip().startswith("select")
        return items_of("\n".join(lines if is_long else lines[:1]), line, only_one=True)

    def _read_uses(self, call: Call) -> frozenset[Use]:
        """Those of the call's whole function, each by its last name."""
        function = None if is_primitive(call) else self._function(call)
        uses = go_operands.uses_in(function.body.items) if function else ()
        return frozenset(Use(each.verb, last_name(each.operand)) for each in uses)

    def _read_locking(self, call: Call) -> Locking | None:
        function = None if call.function.startswith("runtime.") else self._function(call)
        return Locking(function) if function else None

    def _find_function(self, call: Call) -> Function | None:
        lines = self._lines_of(call.file)
        if _WRAPPER.search(call.function) or not 0 < call.start_line <= len(lines):
            return None
        starts = (at for at in reversed(range(call.start_line)) if _DECLARATION.match(lines[at]))
        around = [x for x in _functions_at(lines, next(starts, 0)) if _has_line(x, call.line)]
        if _LOOP_BODY.search(call.function):
            return around[-1] if around else None
        own = [each for each in around if each.line == call.start_line]
        return own[0] if len(own) == 1 else None

    def _read_package(self, folder: str) -> Package:
        package = Package([], [], self._declared(folder))
        for file in _files_in(folder):
            for function in _functions_that_unlock(self._lines_of(file)):
                locking = Locking(function)
                package.given_up.extend(_mention(function, each) for each in locking.given_up)
                leaks = locking.leaks.items()
                package.leaks.extend(Leak(_mention(function, x), file, line) for x, line in leaks)
        return package

    def _read_declared(self, folder: str) -> set[str]:
        lines = (x for file in _files_in(folder) for x in self._lines_of(file) if "Mutex" in x)
        declarations = filter(None, map(_MUTEXES.search, lines))
        return {name for each in declarations for name in each[1].split(", ")}


def is_primitive(call: Call) -> bool:
    """Whether the call is part of a lock, a channel or the like, and not a use of one."""
    return bool(_PRIMITIVES.match(call.function)) or call.file == "<autogenerated>"


def waiting_call(stack: Stack) -> Call:
    """The innermost call that asked to wait."""
    return next((each for each in stack.calls if not is_primitive(each)), stack.calls[-1])


def _files_in(folder: str) -> list[str]:
    with suppress(OSError):
        names = sorted(each for each in os.listdir(folder) if each.endswith(".go"))
        return [os.path.join(folder, each) for each in names[:MAX_FILES]]
    return []


def _functions_at(lines: Sequence[str], index: int) -> Iterator[Function]:
    text = "\n".join(lines[index : index + MAX_LINES])
    return functions_in(items_of(text, index + 1, only_one=True))


def _functions_that_unlock(lines: Sequence[str]) -> Iterator[Function]:
    """A deferred literal is left out, since it is part of the function around it."""
    start = None
    for at, line in enumerate(lines):
        if _DECLARATION.match(line):
            start = at
        if start is not None and "Unlock" in line:
            yield from (each for each in _functions_at(lines, start) if not each.is_deferred)
            start = None


def _has_line(function: Function, line: int) -> bool:
    return function.line <= line <= function.body.last_line


def _mention(function: Function, mutex: str) -> Mention:
    header = function.header
    is_a_method = len(header) > 2 and header[0].text == "(" and header[2].text == "("
    if is_a_method:
        names = [each.text for each in header[0].items if each.text.isidentifier()]
        if len(names) == 2 and re.match(rf"{re.escape(names[0])}\b", mutex):
            return Mention(mutex, names[1])
    lists = [each for each in header if each.text == "("][is_a_method:]
    parameters = lists[0].items if lists else []
    is_listed = any(each.text == mutex for each in parameters)
    is_a_mutex = bool(re.search(r"Mutex|Locker", text_of(parameters)))
    return Mention(mutex, is_a_parameter=is_listed and is_a_mutex)
