"""The loop statements around a frame's line, and what decides when each of them ends."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from invivo.core.errors import InvivoError
from invivo.engines import astgrep
from invivo.targets.api.model import Frame
from invivo.targets.common.loops.outline import Node, Role, is_brief, walk
from invivo.targets.common.loops.python_outline import PythonFile
from invivo.targets.common.loops.tree_outline import TreeFile
from invivo.targets.common.source import Sources

MAX_LINES = 100_000

_NEEDS_THE_EXTRA = f"naming the loop takes ast-grep. {astgrep.INSTALL}"


class Statement:
    """One loop of the source."""

    def __init__(self, node: Node, code: str) -> None:
        self.node = node
        self.lines = node.lines
        self._code = code

    @cached_property
    def condition(self) -> list[Node]:
        """The reads that decide whether it goes on. Without a condition, those of its exits."""
        items = [Node(Role.READ, each) for each in self.node.items if each != "_"]
        return _reads([*items, *self._deciding])

    @cached_property
    def inputs(self) -> list[Node]:
        """Other reads that can end it: those of its exits, and what its condition is set from."""
        return _reads([*self._exits, *(x for each in self._feeding for x in each.body)])

    @cached_property
    def others(self) -> list[Node]:
        """All that it reads and sets."""
        return _reads([*self.node.head, *self.node.body])

    @cached_property
    def has_hidden_state(self) -> bool:
        """Whether it can end for a reason that no variable shows, such as the time."""
        sources = (x for each in self._feeding for x in walk(each.body) if x.role is Role.CALL)
        # Without a condition, any call can end it by an exception or an exit.
        deciding = self._deciding or walk(self.node.body)
        has_calls = any(each.role is Role.CALL for each in deciding)
        return has_calls or bool(self.node.items) or any(not each.head for each in sources)

    @property
    def has_brief_items(self) -> bool:
        """Whether it goes over a collection, and can spend no time on an item."""
        slow = (x for x in walk(self.node.body) if x.role in (Role.CALL, Role.LOOP))
        is_counted = any(self.counters.values())
        return bool(self.node.items) and not is_counted and all(is_brief(x.text) for x in slow)

    @cached_property
    def assigned(self) -> Counter[str]:
        """How many places in it set each variable. `&name` lets any callee do that."""
        found = Counter(x.text for x in walk([self.node]) if x.role is Role.ASSIGN)
        return found + Counter(addresses_taken(self._code))

    @cached_property
    def counters(self) -> dict[str, int]:
        """The variables that every iteration changes, each with its direction or else 0."""
        found = dict.fromkeys(self.node.items, 0)
        for node in (*self.node.head, *self.node.body):
            if any(each.role is Role.CONTINUE for each in _outside_inner_loops([node])):
                break
            if node.step and node.text.isidentifier():
                found[node.text] = node.step
        return {name: step for name, step in found.items() if self.assigned[name] == 1}

    @cached_property
    def _exits(self) -> list[Node]:
        return list(_guards(self.node.body, can_break=True))

    @property
    def _deciding(self) -> Sequence[Node]:
        return self.node.head or (() if self.node.items else self._exits)

    @cached_property
    def _feeding(self) -> list[Node]:
        """What sets its condition anew. `n = read(…)` can give the same `n` while it gets on."""
        names = {each.text for each in walk(self.condition)}
        sets = (x for x in walk([self.node]) if x.role is Role.ASSIGN and x.text in names)
        return [x for x in sets if all(read.text != x.text for read in walk(x.body))]


class SourceLoops:
    """Finds the loops in the source files of one process. It caches, so make one for each call."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        # Why a file's loops are not known, if the user can do something about that.
        self.note = ""
        self._files: dict[str, PythonFile | TreeFile | None] = {}
        self._found: dict[tuple[str, int], list[Statement]] = {}

    def is_known(self, frame: Frame) -> bool:
        """Whether the frame's source is there, is what runs, and can be parsed."""
        if frame.stale or not frame.line or not self.sources.text(frame.file).line(frame.line):
            return False
        if frame.file not in self._files:
            self._files[frame.file] = self._parse(frame.file)
        return self._files[frame.file] is not None

    def around(self, frame: Frame) -> list[Statement]:
        """The loops of the frame's function that hold its line, the outermost first."""
        if not self.is_known(frame) or (parsed := self._files[frame.file]) is None:
            return []
        if (place := (frame.file, frame.line or 0)) not in self._found:
            lines = self.sources.text(frame.file).lines
            self._found[place] = []
            with suppress(RecursionError):
                self._found[place] = [
                    Statement(each, "\n".join(lines[each.lines.start - 1 : each.lines.stop - 1]))
                    for each in parsed.loops_around(place[1])
                ]
        return self._found[place]

    def _parse(self, file: str) -> PythonFile | TreeFile | None:
        lines = self.sources.text(file).lines
        if len(lines) > MAX_LINES:
            self.note = f"loops are not looked for in a file of over {MAX_LINES:,} lines"
            return None
        text, language = "\n".join(lines), astgrep.language_of(file)
        if language in ("python", None):
            # A script needs no suffix. One for a newer Python than ours is left to ast-grep.
            with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
                return PythonFile(text)
        try:
            return TreeFile(text, language) if language else None
        except InvivoError:
            self.note = _NEEDS_THE_EXTRA
            return None


def addresses_taken(code: str) -> list[str]:
    return re.findall(r"[(,=] *&(?:mut )?(\w+) *[),;]", code)


def _reads(nodes: Iterable[Node]) -> list[Node]:
    """The expressions in these nodes, each once and in the order of the source."""
    found: dict[str, Node] = {}
    for node in nodes:
        if node.role is Role.READ:
            found.setdefault(node.text, node)
            continue
        if node.role is Role.ASSIGN:
            found.setdefault(node.text, Node(Role.READ, node.text))
        found = found | {x.text: x for x in _reads([*node.head, *node.body]) if x.text not in found}
    return list(found.values())


def _guards(nodes: Iterable[Node], can_break: bool) -> Iterator[Node]:
    """The conditions under which these nodes leave their loop."""
    for node in nodes:
        if node.role in (Role.BRANCH, Role.SWITCH, Role.LOOP):
            is_ours = can_break and node.role is Role.BRANCH
            if _leaves(node.body, is_ours):
                yield from node.head
                yield from _guards(node.body, is_ours)


def _leaves(nodes: Iterable[Node], can_break: bool) -> bool:
    return any(
        each.role is Role.EXIT
        or (can_break and each.role is Role.BREAK)
        or _leaves(each.body, can_break and each.role not in (Role.SWITCH, Role.LOOP))
        for each in nodes
    )


def _outside_inner_loops(nodes: Iterable[Node]) -> Iterator[Node]:
    for node in nodes:
        yield node
        if node.role is not Role.LOOP:
            yield from _outside_inner_loops(node.body)
