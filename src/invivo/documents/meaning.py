"""Parses a rewritten text again, to see that it means what the replacement says."""

import ast
import re
import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate

from invivo.documents.display import Range, without_surrogates
from invivo.documents.expansion import Replacement, Template
from invivo.documents.splicing import Span
from invivo.engines.astgrep import Match
from invivo.engines.syntax_tree import Node, SyntaxTree

_WITHOUT_OPERATORS = "bash", "css", "html", "json", "yaml"
_PLAIN_NAME = re.compile(r"[^\W\d][\w.:]*")
_KEYWORD = re.compile(r"(?:not|lambda|yield|await)\b")
# What may stand before and after an operand that starts with such a word.
_OPENS, _CLOSES = r"^|[(\[{,:]|(?<![=!<>])=|\breturn", r"[)\]},#\r\n]|$"
_AROUND_OTHERS = re.compile(f"(?:{_OPENS})$"), re.compile(f" *(?:{_CLOSES})")
_AROUND_NOT = (
    re.compile(rf"(?:{_OPENS}|\b(?:and|or|not|if|elif|else|while|assert))$"),
    re.compile(rf" *(?:{_CLOSES}|:|(?:and|or|if|else|for)\b)"),
)
_JAVASCRIPT = "javascript", "typescript", "tsx"
_LIKE_A_STATEMENT = re.compile(r"\{|(?:function|class)\b")
_GROUP = re.compile("parenthesized|^tuple|token_tree")
_LIST = re.compile("comma|sequence")


class MeaningError(ValueError):
    """A replacement would change the meaning of the match at `offset` in the old text.

    Its message completes "the replacement …".
    """

    def __init__(self, what: str, offset: int) -> None:
        super().__init__(what)
        self.offset = offset


class _Rewritten:
    """A text with its matches replaced. `starts` says where each replacement is in it."""

    def __init__(
        self, old: str, matches: Sequence[Match], replacements: Sequence[Replacement], language: str
    ) -> None:
        self.replacements, self._language = replacements, language
        pieces, done = [], 0
        for match, replacement in zip(matches, replacements, strict=True):
            pieces += [old[done : match.start], replacement.text]
            done = match.stop
        self.starts = list(accumulate(map(len, pieces)))[::2]
        self.tree = SyntaxTree(without_surrogates("".join(pieces) + old[done:]), language)

    def node_at(self, index: int, part: Range) -> Node | None:
        return self.tree.node_at(self.starts[index] + part[0], self.starts[index] + part[1])

    def is_operand(self, index: int, part: Range) -> bool:
        node = self.node_at(index, part)
        if node is None or node.is_statement:
            return False
        # For these, the grammars accept more than the languages do.
        text = self.tree.text
        if self._language == "python" and (word := _KEYWORD.match(text, node.start)):
            before, after = _AROUND_NOT if word[0] == "not" else _AROUND_OTHERS
            line = text[text.rfind("\n", 0, node.start) + 1 : node.start].rstrip()
            return bool(before.search(line[-8:]) and after.match(text, node.stop))
        if self._language in _JAVASCRIPT and _LIKE_A_STATEMENT.match(text, node.start):
            path = self.tree.path_to(node.start, node.stop)
            first = [x for x in path if x.start == node.start]
            parent = _kinds(path[: -len(first)])[-1:]
            is_body = text[node.start] == "{" and parent == ["arrow_function"]
            return not is_body and "expression_statement" not in _kinds(first)
        return True

    def is_group(self, index: int, inner: Range) -> bool:
        node = self.node_at(index, (inner[0] - 1, inner[1] + 1))
        return node is not None and _GROUP.search(node.kind) is not None

    def has_error_in(self, index: int, part: Range) -> bool:
        start, stop = (self.starts[index] + each for each in part)
        return bisect_left(self.tree.errors, start) < bisect_right(self.tree.errors, stop)

    def code_of(self, index: int) -> Range:
        """The replacement without the comments at its ends."""
        offset = self.starts[index]
        start, stop = self.tree.code_in(offset, offset + len(self.replacements[index].text))
        return start - offset, stop - offset


class MeaningKeeper:
    """Adds brackets where precedence would change, and refuses what brackets cannot mend."""

    def __init__(self, tree: SyntaxTree, matches: Sequence[Match], template: Template) -> None:
        self._old = tree
        self._matches = matches
        self._template = template
        self._language = template.language

    def spans(self, replacements: Sequence[Replacement]) -> list[Span]:
        new = self._rewritten(replacements)
        if self._language not in _WITHOUT_OPERATORS:
            # A pair of brackets can change how its neighbours are read.
            while (
                better := self._with_brackets(new, self._loose_operands, self._check_operand)
            ) != new:
                new = better
            new = self._with_brackets(new, self._loose_whole, _is_one_expression)
        self._check_syntax(new)
        if self._language not in _WITHOUT_OPERATORS:
            for index in range(len(replacements)):
                self._check_surroundings(new, index)
        pairs = zip(self._matches, new.replacements, strict=True)
        return [Span(match.start, match.stop, each.text) for match, each in pairs]

    def _rewritten(self, replacements: Sequence[Replacement]) -> _Rewritten:
        return _Rewritten(self._old.text, self._matches, replacements, self._language)

    def _with_brackets(
        self,
        new: _Rewritten,
        loose: Callable[[_Rewritten, int], list[Range]],
        did_help: Callable[[_Rewritten, int, Range], bool],
    ) -> _Rewritten:
        """Tries brackets around the `loose` parts, and keeps them where they `did_help`."""
        wanted = [loose(new, index) for index in range(len(new.replacements))]
        if not any(wanted):
            return new
        tried = [x.in_brackets(parts) for x, parts in zip(new.replacements, wanted, strict=True)]
        trial = self._rewritten([replacement for replacement, _ in tried])
        kept = [
            each if all(did_help(trial, index, part) for part in parts) else new.replacements[index]
            for index, (each, parts) in enumerate(tried)
        ]
        return trial if kept == trial.replacements else self._rewritten(kept)

    def _loose_operands(self, new: _Rewritten, index: int) -> list[Range]:
        text, operands = new.replacements[index]
        return [
            (start, stop)
            for start, stop in operands
            if not _PLAIN_NAME.fullmatch(text, start, stop)
            # A member's name is no operand.
            and not text.endswith((".", "::", "->"), 0, start)
            and not _is_an_item(text, start, stop)
            and not new.is_operand(index, (start, stop))
            and not self._is_in_an_error(index)
        ]

    def _check_operand(self, trial: _Rewritten, index: int, part: Range) -> bool:
        if not trial.is_group(index, part):
            what = "would take apart what was captured, even with brackets around it"
            raise MeaningError(what, self._matches[index].start)
        return True

    def _loose_whole(self, new: _Rewritten, index: int) -> list[Range]:
        match = self._matches[index]
        old, (start, stop) = self._old.node_at(match.start, match.stop), new.code_of(index)
        if old is None or old.is_statement or start == stop:
            return []
        if _PLAIN_NAME.fullmatch(new.replacements[index].text, start, stop):
            return []
        offset = new.starts[index]
        if self._template.has_several_lines and self._around(match)[1] is not None:
            return []
        # The grammar lets Python go on in the next line without brackets, and Python does not.
        if self._language == "python" and new.tree.breaks_a_line(offset + start, offset + stop):
            return [(start, stop)]
        return [] if new.is_operand(index, (start, stop)) else [(start, stop)]

    def _check_syntax(self, new: _Rewritten) -> None:
        before, after = self._old.errors, new.tree.errors
        offset = None
        if len(after) > len(before):
            # Up to the first match, both texts have the same offsets.
            offset = next((x for x in after if x >= new.starts[0]), after[-1])
        elif self._language == "python":
            offset = _python_error(new.tree.text)
            if offset is not None and _python_error(self._old.text) is not None:
                offset = None
        if offset is not None:
            index = max(bisect_right(new.starts, offset) - 1, 0)
            raise MeaningError("would leave code that does not parse", self._matches[index].start)

    def _check_surroundings(self, new: _Rewritten, index: int) -> None:
        """Check that several statements all stay under the old one's `if`, and that what follows
        does not join them, as an `else` or the statement after a deleted one could."""
        match, offset = self._matches[index], new.starts[index]
        path, statement = self._around(match)
        if self._is_in_an_error(index):
            return
        start, stop = (offset + each for each in new.code_of(index))
        is_one_node = start < stop and new.tree.node_at(start, stop) is not None
        is_right = True
        if start < stop and not is_one_node:
            ends = (_kinds(new.tree.path_to(at, at + 1)) for at in (start, stop - 1))
            is_right = all(kinds[: len(path)] == _kinds(path) for kinds in ends)
        following = self._old.next_code(statement.stop if statement else match.stop)
        is_last = index + 1 == len(self._matches)
        if following < (len(self._old.text) if is_last else self._matches[index + 1].start):
            moved = following - match.stop + offset + len(new.replacements[index].text)
            was = _kinds(self._old.path_to(following, following + 1))
            is_same = is_one_node or was == _kinds(new.tree.path_to(moved, moved + 1))
            is_right = is_right and is_same and not new.tree.comment_at(moved)
        if not is_right:
            raise MeaningError("would change how the code around it is grouped", match.start)

    def _around(self, match: Match) -> tuple[list[Node], Node | None]:
        """The nodes around a match, and the statement that is made of it alone, if any."""
        path, stop, statement = self._old.path_to(match.start, match.stop), match.stop, None
        while path[1:] and path[-1].start == match.start:
            if path[-1].stop != stop and path[-1].kind != "expression_statement":
                break
            node = path.pop()
            stop, statement = node.stop, node if node.is_statement else statement
        return path, statement

    def _is_in_an_error(self, index: int) -> bool:
        """Whether the match is in a parse error, as among macros, where grouping is unknown."""
        match = self._matches[index]
        return "ERROR" in _kinds(self._old.path_to(match.start, match.stop))


def _is_one_expression(trial: _Rewritten, index: int, part: Range) -> bool:
    """Whether it is one expression. Brackets are wrong around statements or arguments."""
    node = trial.node_at(index, part)
    is_single = node is not None and not node.is_statement and not _LIST.search(node.kind)
    return is_single and trial.is_group(index, part) and not trial.has_error_in(index, part)


def _is_an_item(text: str, start: int, stop: int) -> bool:
    """Whether it stands alone in a list, and has no comma that could split it."""
    before, after = text[:start].rstrip()[-1:], text[stop:].lstrip()[:1]
    outside_brackets = re.sub(r"\([^()]*\)", "", text[start:stop])
    return {before} <= {*"([,"} and {after} <= {*")],"} and "," not in outside_brackets


def _python_error(text: str) -> int | None:
    """The offset of a syntax error. The grammar accepts much that Python does not."""
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(text)
    except SyntaxError as error:
        return sum(map(len, text.splitlines(keepends=True)[: error.lineno or 0]))
    except (RecursionError, MemoryError):
        return 0
    return None


def _kinds(path: Sequence[Node]) -> list[str]:
    return [node.kind for node in path]
