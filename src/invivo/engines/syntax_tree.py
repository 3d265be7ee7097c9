"""A syntax tree from ast-grep, queried by character offset."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from invivo.engines.astgrep import parse, span_of

if TYPE_CHECKING:
    from ast_grep_py import SgNode

# The grammars name their nodes alike.
_LITERAL = re.compile("(?<!concatenated_)string|comment|heredoc|nowdoc|text_block|char")
_CODE_IN_A_LITERAL = re.compile("interpolation|substitution")
_STATEMENT = re.compile("statement|declaration|definition|block")
_LINE_END = re.compile(r"(?<!\\)(?<!\\\r)[\r\n]")
_NO_SPACE = re.compile(r"\S")


class Node:
    """A node, from `start` up to `stop`. Its children are read when they are first needed."""

    def __init__(self, node: "SgNode") -> None:
        self._node = node
        self.kind = node.kind()
        self.start, self.stop = span_of(node)

    @cached_property
    def children(self) -> "list[Node]":
        return list(map(Node, self._node.children()))

    @property
    def is_comment(self) -> bool:
        return self.kind.endswith("comment")

    @property
    def is_statement(self) -> bool:
        return _STATEMENT.search(self.kind) is not None

    def children_from(self, offset: int) -> "Iterator[Node]":
        """Yield the child that holds this offset, if any, and those after it."""
        first = bisect_right(self.children, offset, key=lambda child: child.stop)
        return (self.children[at] for at in range(first, len(self.children)))


class SyntaxTree:
    """The tree of one text. It also exists for text with syntax errors."""

    def __init__(self, text: str, language: str) -> None:
        self.text, self.language = text, language
        self._parsed = parse(text, language)
        self._root = Node(self._parsed)

    @cached_property
    def errors(self) -> list[int]:
        """Where text was skipped, or a token such as a closing bracket had to be made up."""
        found = *self._parsed.find_all(kind="ERROR"), *self._parsed.find_all(regex="^$")
        return sorted(span_of(each)[0] for each in found if each.parent())

    def path_to(self, start: int, stop: int) -> list[Node]:
        """List the nodes from the root to the smallest one that holds this range."""
        path = [self._root]
        while child := next(path[-1].children_from(start), None):
            if child.start > start or child.stop < stop:
                break
            path.append(child)
        return path

    def node_at(self, start: int, stop: int) -> Node | None:
        """Find the innermost node with exactly this range."""
        node = self.path_to(start, stop)[-1]
        return node if (node.start, node.stop) == (start, stop) else None

    def is_in_literal(self, start: int, stop: int) -> bool:
        """Whether these characters are in a string or a comment."""
        for node in reversed(self.path_to(start, stop)):
            if _CODE_IN_A_LITERAL.search(node.kind):
                return False
            if _LITERAL.search(node.kind):
                return True
        return False

    def breaks_a_line(self, start: int, stop: int) -> bool:
        """Whether a line ends there, while no bracket, string or comment is open."""
        for end in _LINE_END.finditer(self.text, start, stop):
            path = self.path_to(*end.span())
            is_open = any(x.kind in ("(", "[", "{") for node in path for x in node.children[:2])
            if not is_open and not self.is_in_literal(*end.span()):
                return True
        return False

    def comment_at(self, offset: int) -> Node | None:
        return next((x for x in self.path_to(offset, offset + 1) if x.is_comment), None)

    def comments_in(self, start: int, stop: int) -> list[Node]:
        found, waiting = [], [self.path_to(start, stop)[-1]]
        while waiting:
            node = waiting.pop()
            if node.is_comment:
                found.append(node)
                continue
            for child in node.children_from(start):
                if child.start >= stop:
                    break
                waiting.append(child)
        return sorted(found, key=lambda node: node.start)

    def next_code(self, offset: int) -> int:
        """The first character from there on that is no space and in no comment."""
        while found := _NO_SPACE.search(self.text, offset):
            if not (comment := self.comment_at(found.start())):
                return found.start()
            offset = comment.stop
        return len(self.text)

    def code_in(self, start: int, stop: int) -> tuple[int, int]:
        """The range without the spaces and comments at its ends."""
        start = min(self.next_code(start), stop)
        while stop > start:
            if self.text[stop - 1].isspace():
                stop -= 1
            elif comment := self.comment_at(stop - 1):
                stop = max(comment.start, start)
            else:
                break
        return start, stop
