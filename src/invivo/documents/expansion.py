"""Fills a replacement with what a pattern has captured."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from invivo.documents.display import Range, without_surrogates
from invivo.documents.splicing import Span, with_spans
from invivo.engines.astgrep import Match
from invivo.engines.syntax_tree import Node, SyntaxTree

_INDENT = re.compile(r"[ \t]*")
_LINE_END = re.compile(r"\r\n?|\n")
_REST_IS_BLANK = re.compile(r"[ \t]*(?:[\r\n]|$)")
_OPENING, _CLOSING = ("(", "[", "{"), (")", "]", "}")


class Variable(NamedTuple):
    """A metavariable of the replacement. `is_many` is for `$$$NAME`."""

    name: str
    is_many: bool


class Replacement(NamedTuple):
    """The text for one match. Each of `operands` was one syntax node, and must stay one."""

    text: str
    operands: Sequence[Range]

    def in_brackets(self, ranges: Sequence[Range]) -> "tuple[Replacement, list[Range]]":
        """Bracket those sorted, disjoint ranges. Also return where they are then."""
        brackets = [at for each in ranges for at in each]

        def moved(part: Range) -> Range:
            shift = bisect_right(brackets, part[0])
            return part[0] + shift, part[1] + shift

        text = with_spans(self.text, (Span(a, b, f"({self.text[a:b]})") for a, b in ranges))
        others = [moved(each) for each in self.operands if each not in ranges]
        return Replacement(text, others), list(map(moved, ranges))


class Template:
    """A replacement in one language. `texts` stand before, between and after its variables."""

    def __init__(self, texts: Sequence[str], variables: Sequence[Variable], language: str) -> None:
        self.variables, self.language = variables, language
        # With a plain name for each variable, the language's parser shows the strings.
        tree = SyntaxTree(without_surrogates("_v".join(texts)), language)
        self.has_several_lines = tree.breaks_a_line(0, len(tree.text.rstrip()))
        self.lines: list[list[str]] = []
        self.is_code: list[bool] = []
        at = 0
        for text in texts:
            self.lines.append(list(_split_outside_literals(text, tree, at)))
            at += len(text)
            is_glued = re.fullmatch(r"\W?_v\W?", tree.text[max(at - 1, 0) : at + 3]) is None
            self.is_code.append(not is_glued and not tree.is_in_literal(at, at + 2))
            at += 2


class Expansion:
    """Builds the replacement of one match. Code is indented for its new place, which in Python
    is its meaning. Strings and comments keep their text."""

    def __init__(self, text: str, tree: SyntaxTree, match: Match, template: Template) -> None:
        self._text = text
        self._tree = tree
        self._match = match
        self._template = template
        self._base = self._indent = _indent_at(text, match.start)
        self._pieces: list[str] = []
        self._length = 0
        self._operands: list[Range] = []
        # The line end and indentation that a comment needs before more code may follow.
        self._after_comment = ""

    def build(self, pattern: str) -> Replacement:
        template = self._template
        comments = self._loose_comments(pattern)
        self._add_lines(template.lines[0])
        for at, variable in enumerate(template.variables):
            following = list(template.lines[at + 1])
            own = comments.pop(variable.name, []) if template.is_code[at] else []
            self._add_capture(variable, following, own, template.is_code[at])
            self._add_lines(following)
        # A pattern without its `;` matches it too, and the statement still needs it.
        needs_it = self._text[self._match.stop - 1] == ";" and not pattern.rstrip().endswith(";")
        if needs_it and self._last_piece().rstrip()[-1:] not in ("", ";"):
            self._add_code(";")
        for comment in (each for some in comments.values() for each in some):
            self._add_comment(comment)
        if not _REST_IS_BLANK.match(self._text, self._match.stop):
            self._add(self._after_comment)
        return Replacement("".join(self._pieces), self._operands)

    def _add_capture(
        self, variable: Variable, following: list[str], comments: list[Node], is_code: bool
    ) -> None:
        """Add a capture. It may take text from `following`, to put it before a comment."""
        start, stop = self._match.captures[variable.name]
        if start == stop:
            self._drop_a_comma(following)
            return
        for comment in (x for x in comments if x.stop <= start and not self._ends_its_line(x)):
            self._add_code(self._text[comment.start : comment.stop] + " ")
        node, code_stop = self._tree.node_at(start, stop), self._tree.code_in(start, stop)[1]
        last_comment = self._tree.comment_at(stop - 1)
        if variable.is_many and is_code:
            if self._text[code_stop - 1] == ",":
                following[0] = following[0].removeprefix(",")
            start, stop = self._with_its_lines(start, stop, following[0])
        self._add(self._end_comment())
        begin = self._length
        self._add(self._indented(start, stop))
        is_operand = node and (node.start, node.stop) == (start, stop) and not node.is_statement
        if is_operand and is_code and not last_comment:
            self._operands.append((begin, self._length))
        if last_comment and last_comment.stop == stop and self._ends_its_line(last_comment):
            self._after_comment = "\n" + self._indent
        for comment in (x for x in comments if x.stop > start or self._ends_its_line(x)):
            if self._ends_its_line(comment) and following[1:]:
                rest = following[0].rstrip("\r\n")
                following[0] = following[0][len(rest) :]
                self._add_code(rest)
            elif self._ends_its_line(comment) and not self._after_comment:
                self._add_comma_before(comment, stop, following)
            self._add_comment(comment)

    def _loose_comments(self, pattern: str) -> dict[str, list[Node]]:
        """The comments between captures, by the variable that each goes with."""
        match, used = self._match, {each.name for each in self._template.variables}
        captures = sorted((x, name) for name, x in match.captures.items() if x[0] < x[1])
        found: dict[str, list[Node]] = {}
        done, before = match.start, ""
        for at, ((start, stop), name) in enumerate([*captures, ((match.stop, match.stop), "")]):
            for comment in self._tree.comments_in(done, start) if done < start else ():
                if self._text[comment.start : comment.stop].strip() in pattern:
                    continue
                is_label = name in used and not self._text[comment.stop : start].strip(" ")
                after = next((x for _, x in captures[at:] if x in used), "")
                found.setdefault(name if is_label else before or after, []).append(comment)
            done, before = max(done, stop), name if name in used else before
        return found

    def _with_its_lines(self, start: int, stop: int, following: str) -> Range:
        """A list that has lines of its own between brackets keeps them between new brackets."""
        before = self._text[self._match.start : start].rstrip()
        after = self._text[stop : self._match.stop].lstrip()
        if not (before.endswith(_OPENING) and after.startswith(_CLOSING)):
            return start, stop
        first, last = self._match.start + len(before), self._match.stop - len(after)
        if self._last_piece().endswith(_OPENING) and _LINE_END.search(self._text, first, start):
            start = first
        if following.startswith(_CLOSING) and _LINE_END.search(self._text, stop, last):
            stop = last
        return start, stop

    def _indented(self, start: int, stop: int) -> str:
        old = _indent_at(self._text, start)
        if old == self._indent:
            return self._text[start:stop]
        first, *others = _split_outside_literals(self._text[start:stop], self._tree, start)
        return first + "".join(
            self._indent + line[len(old) :] if line.startswith(old) and line.strip("\r\n") else line
            for line in others
        )

    def _drop_a_comma(self, following: list[str]) -> None:
        """Drop the comma that would separate an empty list from its neighbour."""
        if self._last_piece().rstrip(" ").endswith(","):
            kept = (last := self._pieces.pop()).rstrip(" ")[:-1]
            self._length -= len(last)
            self._add(kept)
        elif following[0].startswith(","):
            following[0] = following[0][1:].lstrip(" ")

    def _add_comma_before(self, comment: Node, stop: int, following: list[str]) -> None:
        had_comma = self._text[stop : comment.start].strip() == ","
        if following[0].startswith(",") or (had_comma and following[0].startswith(_CLOSING)):
            following[0] = following[0].removeprefix(",")
            self._add(",")

    def _add_comment(self, comment: Node) -> None:
        self._add_code(" ")
        self._add(self._text[comment.start : comment.stop].rstrip("\r\n"))
        if self._ends_its_line(comment):
            below = self._tree.next_code(comment.stop)
            self._after_comment = "\n" + _indent_at(self._text, below)

    def _add_lines(self, lines: Sequence[str]) -> None:
        if _LINE_END.match(lines[0]):
            self._after_comment = ""
        self._add_code(lines[0])
        for line in lines[1:]:
            self._indent = self._base + _indent_at(line, 0)
            self._add(line if _LINE_END.match(line) else self._base + line)

    def _add_code(self, text: str) -> None:
        if text and self._after_comment:
            text = self._end_comment() + text.lstrip(" ")
        self._add(text)

    def _end_comment(self) -> str:
        ending, self._after_comment = self._after_comment, ""
        return ending

    def _add(self, text: str) -> None:
        if text:
            self._pieces.append(text)
            self._length += len(text)

    def _last_piece(self) -> str:
        return self._pieces[-1] if self._pieces else ""

    def _ends_its_line(self, comment: Node) -> bool:
        return not self._text.startswith(("/*", "--[[", "<!--"), comment.start)


def _split_outside_literals(text: str, tree: SyntaxTree, offset: int) -> Iterator[str]:
    """Split into lines with their ends. A multi-line string or comment counts as one.

    The text is at `offset` in the tree's. After a last line end comes an empty line.
    """
    done = 0
    for end in _LINE_END.finditer(text):
        if not tree.is_in_literal(offset + end.start(), offset + end.end() + 1):
            yield text[done : end.end()]
            done = end.end()
    yield text[done:]


def _indent_at(text: str, at: int) -> str:
    start = text.rfind("\n", 0, at) + 1
    found = _INDENT.match(text, max(text.rfind("\r", start, at) + 1, start))
    return found[0] if found else ""
