"""What the text of a Java file says about locks: their names, and which are held at a line."""

import bisect
import functools
import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from invivo.targets.api.model import Frame
from invivo.targets.common.source import Sources
from invivo.targets.runtimes.jvm.blocking import On

# Of a method's or a block's head, and of a lock's expression.
_LONGEST = 400
_NOT_CODE = re.compile(
    r'//[^\n]*|/\*.*?(?:\*/|\Z)|""".*?(?:"""|\Z)|"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])\'', re.S
)
_BRACKETS = r"(?:\([^()]{0,80}\)|\[[^\[\]]{0,80}\])"
_VALUE = rf"(?<![\w.)\]])(\w+{_BRACKETS}?(?:\.\w+{_BRACKETS}?){{0,8}})"
_TAKES = re.compile(
    rf"(?<=[;{{}}])\s*(?:{_VALUE}\.lock(?:Interruptibly)?"
    rf"|(?:final\s+)?(?:\w+\s+)?\w+\s*=\s*{_VALUE}\.(read|write)Lock(?:Interruptibly)?)\(\)\s*;"
)
_RELEASES = re.compile(rf"{_VALUE}\.(?:unlock(Read|Write)?|tryUnlock\w+|tryConvert\w+)\(")
_VIEW = re.compile(r"(.+)\.(?:as)?([rR]ead|[wW]rite)Lock\(\)")
_SYNCHRONIZED = re.compile(rf"\bsynchronized\s*\(\s*{_VALUE}\s*\)")
_STATEMENT = re.compile(
    r"(?:\w+\s*:\s*)?"
    r"(?:$|(?:if|else|for|while|do|try|catch|finally|switch|case)\b|synchronized\s*\(|default\s*[-:])"
)
_TYPE = re.compile(r"(?<![\w.])(?:class|enum|interface|record)\s+\w+\s*(?:$|[(<]|\s\w)")
_SUBMITS = re.compile(
    rf"{_VALUE}\.(?:submit|invokeAll)\(|Async\((?=[^;]{{1,{_LONGEST}}}?,\s*([\w.]+)\s*\)\s*[.;])"
)
_NO_TYPES = ("return", "throw", "else", "new", "yield", "assert", "case", "instanceof")


class Lock(NamedTuple):
    """A lock as code names it. `base` has no `readLock()` or `writeLock()`, which `on` tells."""

    text: str
    base: str
    on: On
    # Something that the method has called may have released it.
    is_doubtful: bool = False


class JavaCode:
    """The code of one file, without comments and strings."""

    def __init__(self, file: str, lines: Sequence[str]) -> None:
        self._class = os.path.basename(file).removesuffix(".java")
        self._text = _NOT_CODE.sub(lambda x: re.sub(r"[^\n]", " ", x[0]), "\n".join(lines))
        self._lines = [0, *(each.end() for each in re.finditer("\n", self._text)), len(self._text)]
        # Each brace, and the innermost block that is open after it.
        self._braces: list[int] = []
        self._inside: list[int | None] = []
        self._ends: dict[int, int] = {}
        opened: list[int] = []
        for brace in re.finditer("[{}]", self._text):
            if brace[0] == "{":
                opened.append(brace.start())
            elif opened:
                self._ends[opened.pop()] = brace.start()
            self._braces.append(brace.start())
            self._inside.append(opened[-1] if opened else None)
        self._declarations = functools.cache(self._find_declarations)

    def lock(self, text: str, on: On = On.LOCK) -> Lock:
        """Resolve an expression, also a field such as `reading = table.readLock()`."""
        base = text.removeprefix("this.")
        if on is not On.MONITOR and base.isidentifier():
            given = set(re.findall(rf"\b{base}\s*=(?!=)\s*([^;,]{{1,{_LONGEST}}})", self._text))
            if len(given) == 1 and _VIEW.fullmatch(alias := given.pop().strip()):
                base = alias.removeprefix("this.")
        if view := _VIEW.fullmatch(base):
            return Lock(text, view[1], _side(view[2]))
        return Lock(text, base, on)

    def global_name(self, base: str) -> str:
        """`Class.field` if this names one object wherever it is used."""
        if re.fullmatch(r"[A-Z]\w*[a-z]\w*\.\w+", base):
            return base
        is_static = "static" in (self._field(base) or "").split()
        return f"{self._class}.{base}" if is_static else ""

    def is_a_field(self, base: str) -> bool:
        return self._field(base) is not None

    def held(self, frame: Frame) -> list[Lock]:
        """The locks that a frame's method has surely taken before its line, and not released."""
        if not (blocks := self._blocks(frame)):
            return []
        start, end = self._span(frame)
        monitors = (_SYNCHRONIZED.match(self._head(each)) for each in blocks)
        held = [self.lock(each[1], On.MONITOR) for each in monitors if each]
        for taken in _TAKES.finditer(self._text, blocks[-1], start):
            block = self._block_at(taken.end())
            if block not in blocks or self._head(block).startswith("switch"):
                continue
            lock = self.lock(taken[1]) if taken[1] else self.lock(taken[2], _side(taken[3]))
            # Without the type, `x = y.readLock();` can be a view of the lock as well as a stamp.
            is_a_view = not taken[1] and "StampedLock" not in self._text
            if not is_a_view and not self._releases(lock, taken.end(), end):
                is_here = self._releases(lock, end, self._ends.get(blocks[-1], end))
                is_elsewhere = not is_here and self._releases(lock, 0, len(self._text))
                held.append(lock._replace(is_doubtful=is_elsewhere))
        return held

    def may_have_released(self, frame: Frame, lock: Lock) -> bool:
        """Whether a frame's method unlocks something of that name before its line."""
        blocks = self._blocks(frame)
        return bool(blocks) and self._releases(lock, blocks[-1], self._span(frame)[0])

    def is_synchronized(self, frame: Frame) -> bool:
        blocks = self._blocks(frame)
        return bool(blocks) and "synchronized" in self._head(blocks[-1]).split()

    def method(self, frame: Frame) -> str:
        """The body of a frame's method, less the lambdas in it. Empty if it is not found."""
        if not (blocks := self._blocks(frame)):
            return ""
        at, end, parts = blocks[-1], self._ends.get(blocks[-1], len(self._text)), []
        while (arrow := self._text.find("->", at, end)) >= 0:
            parts.append(self._text[at:arrow])
            stop = re.compile("[{;]").search(self._text, arrow, end)
            at = self._ends.get(stop.start(), stop.start()) if stop else end
        return "".join([*parts, self._text[at:end]])

    def executor_of(self, task: Frame) -> str:
        """The executor to which the code gives this frame's lambda or method, if it is just one."""
        name, (start, end) = task.function.rpartition(".")[2], self._span(task)
        if not name.startswith("lambda$"):
            given, text = rf"\w+::{re.escape(name)}\b", self._text
        elif blocks := self._blocks(task):
            given, text = r"\(\)\s*->$", self._head(blocks[-1])
        else:
            given, text = r"\(\)\s*->", self._head(start) + self._text[start:end]
        return _only(re.findall(rf"{_VALUE}\.(?:submit|execute)\(\s*{given}", text))

    def submits_to(self, frame: Frame) -> set[str]:
        """The executors to which a frame's method has given tasks, up to the end of its line."""
        start, end = self._span(frame)
        blocks = self._blocks(frame)
        text = self._text[blocks[-1] : end] if blocks else self._text[start:end].partition("->")[2]
        # `orTimeout` and `completeOnTimeout` end the wait without the executor.
        if "Timeout(" in text:
            return set()
        return {direct or last for direct, last in _SUBMITS.findall(text)}

    def _field(self, name: str) -> str | None:
        """The start of a field's declaration, if nothing else in the file has that name."""
        found = self._declarations(name) if name.isidentifier() else []
        if len(found) != 1 or (block := self._block_at(found[0])) is None:
            return None
        head = self._head(found[0])
        is_a_parameter = head.count("(") > head.count(")")
        return head if _TYPE.search(self._head(block)) and not is_a_parameter else None

    def _releases(self, lock: Lock, start: int, end: int) -> bool:
        for found in _RELEASES.finditer(self._text, start, end):
            other = self.lock(found[1], _side(found[2]) if found[2] else On.LOCK)
            if other.base == lock.base and other.on in (lock.on, On.LOCK):
                return True
        return False

    def _blocks(self, frame: Frame) -> list[int]:
        """The blocks around a line, from the innermost to the body of the frame's own method."""
        start, end = self._span(frame)
        name, blocks = frame.function.rpartition(".")[2], []
        block = self._block_at(start)
        while block is not None:
            blocks.append(block)
            head = self._head(block)
            is_a_lambda = head.endswith("->") and not head.startswith(("case", "default"))
            if is_a_lambda or not _STATEMENT.match(head):
                # A lambda or a class can begin on the line, and then that is where the frame is.
                if name.startswith("lambda$"):
                    is_nested = "->" in self._head(start) + self._text[start:end]
                    return blocks if is_a_lambda and not is_nested else []
                is_its_own = name.startswith("<") or re.search(rf"\b{re.escape(name)}\s*\(", head)
                is_a_class = _TYPE.search(head)
                return blocks if is_its_own and not is_a_lambda and not is_a_class else []
            block = self._block_at(block)
        return []

    def _span(self, frame: Frame) -> tuple[int, int]:
        line = min(frame.line or 1, len(self._lines) - 1)
        return self._lines[line - 1], self._lines[line]

    def _block_at(self, position: int) -> int | None:
        index = bisect.bisect_left(self._braces, position)
        return self._inside[index - 1] if index else None

    def _head(self, position: int) -> str:
        """The text from the start of the statement up to here."""
        start, depth = position, 0
        for start in range(position - 1, max(position - _LONGEST, -1), -1):
            letter = self._text[start]
            depth += {")": 1, "(": -1}.get(letter, 0)
            if letter in ";{}" and depth <= 0:
                return self._text[start + 1 : position].strip()
        return self._text[start:position].strip()

    def _find_declarations(self, name: str) -> list[int]:
        after_a_type = rf"(?<![\w.])([\w.]+)(?:<[^;(){{}}]{{0,200}}>|\[\])*\s+{name}\s*[=;,):]"
        found = [x for x in re.finditer(after_a_type, self._text) if x[1] not in _NO_TYPES]
        # `static final Object left = new Object(), right = new Object();`
        later = re.finditer(rf",\s*{name}\s*=(?!=)", self._text)
        in_lambdas = re.finditer(rf"\b{name}\s*(?:,[\w\s,]{{0,80}})?\)?\s*->", self._text)
        return [each.start() for each in (*found, *later, *in_lambdas)]


class JavaFiles:
    """Reads each file once. Make one for each look."""

    def __init__(self) -> None:
        self._sources = Sources()
        self._read: dict[str, JavaCode] = {}

    def code_of(self, frame: Frame) -> JavaCode | None:
        """None unless the frame is of the user's Java, and its file is what was compiled."""
        if frame.library or frame.stale or not frame.source or not frame.file.endswith(".java"):
            return None
        if frame.file not in self._read:
            self._read[frame.file] = JavaCode(frame.file, self._sources.text(frame.file).lines)
        return self._read[frame.file]


def receiver(line: str, method: str) -> str:
    """The object on which a line calls a method, if it is just one."""
    return _only(re.findall(rf"{_VALUE}(?:\.{re.escape(method)}\(|::{re.escape(method)}\b)", line))


def monitor_of(line: str) -> str:
    """The object on which a line synchronises, if it is just one."""
    return _only(_SYNCHRONIZED.findall(line))


def _only(found: Sequence[str]) -> str:
    return found[0] if len(set(found)) == 1 else ""


def _side(word: str) -> On:
    return On.READ_LOCK if word.lower() == "read" else On.WRITE_LOCK
