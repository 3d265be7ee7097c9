"""Digests a failing test's source, to tell a rewritten test from a fixed program."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name

from invivo.diagnose.verify.project_files import C_SUFFIXES, TYPESCRIPT_SUFFIXES, is_test_file
from invivo.targets.api.model import TestResult
from invivo.targets.common.baseline import Declaration, digest_of
from invivo.targets.common.source import Sources

# Past this many tests, any change to the file counts as a change to the test.
MAX_DECLARATIONS = 300
_MAX_LINES = 3000
_MAX_LINES_ABOVE = 500
_LONGEST_CONSTANT_HEAD = 200

_LEXERS = {
    **dict.fromkeys(C_SUFFIXES, "cpp"),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs", *TYPESCRIPT_SUFFIXES), "typescript"),
    ".py": "python",
    ".go": "go",
    ".rs": "rust",
    ".java": "java",
    ".kt": "kotlin",
    ".groovy": "groovy",
    ".scala": "scala",
    ".cmake": "cmake",
    "CMakeLists.txt": "cmake",
}
# In these languages a test is a call, which need not end in a brace or a semicolon.
_CALLS = ("typescript", "cmake")
_ATTRIBUTES = ("@", "#[")
_CLOSERS = (")", "]", "})", "`")
_COMMENTS = ("//", "/*", "*", "# ")
_DOC_COMMENTS = ("///", "//!")
_ASSIGNMENT = re.compile(r"(\w+)(?:\[\w*\])?\s*(?::[^=:(][^=(]*)?=(?![=>])")
_MAKES_A_FUNCTION = re.compile(r"=>|\b(?:lambda|function|func|require|import)\b")
_DEFINITION = re.compile(
    r"\s*(?:(?:async|pub|export) )*(?:def|func|fn|function) (\w+)"
    r"|\s*(?:(?:const|let|var) )?(\w+) = (?:async )?(?:lambda|function|\([^()]*\) =>|\w+ =>)"
    r"|\s*(?!return|new|throw|else)(?:[\w:<>\[\]*&]+ +){1,6}[*&]?(\w+)\([^;]*\{$"
    r"|\s*(beforeEach|beforeAll)\("
)
# Runners call these by themselves.
_SET_UPS = ("setUp", "SetUp", "setUpClass", "setup_method", "beforeEach", "beforeAll")
_MAX_HELPERS = 20


class _Statement(NamedTuple):
    """A statement without comments and spacing: all its code, one line of it, and its names."""

    code: str
    line: str
    names: set[str]


class _Test(NamedTuple):
    """The code of the line that declares it, and the digests that a `Declaration` has."""

    opening: str
    text: str
    helpers: tuple[str, ...] = ()
    defined: str = ""


class TestSources:
    """Reads the source of the tests that ran in `folder`. It caches, so make one for each call."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._sources = Sources()
        self._files: dict[str, _File] = {}
        self._read: dict[tuple[str, int], _Test] = {}

    def declaration(self, test: TestResult) -> Declaration | None:
        file = self._file(test.file)
        if not file.language or not 0 < (test.line or 0) <= len(file.lines):
            return None
        at = (test.line or 0) - 1
        if (test.file, at) not in self._read and len(self._read) >= MAX_DECLARATIONS:
            return None
        opening, text, helpers, defined = self._at(test.file, at)
        place = test.file, digest_of(opening), len(opening)
        return Declaration(*place, text, *self._check_of(test), helpers, defined)

    def is_unchanged(self, before: Declaration, now: TestResult) -> bool:
        if before.check and before.check not in self._file(before.check_file).line_digests:
            return False
        return any(each.text == before.text for each in self._candidates(before, now))

    def has_its_helpers(self, before: Declaration, now: TestResult) -> bool:
        """Whether the test's helpers are unchanged.

        A new function is a change, as it can replace an imported one. A new `setUp` is another
        test's.
        """
        return any(
            each.defined == before.defined and set(before.helpers) <= set(each.helpers)
            for each in self._candidates(before, now)
        )

    def _candidates(self, before: Declaration, now: TestResult) -> list[_Test]:
        if now.file and now.line and now.line <= len(self._file(now.file).lines):
            return [self._at(now.file, now.line - 1)]
        places = self._file(before.file).lines_that_start(before.opening, before.opening_length)
        return [self._at(before.file, at) for at in places]

    def _file(self, path: str) -> "_File":
        if path not in self._files:
            lines = self._sources.text(path).lines
            self._files[path] = _File(path, lines, is_test_file(path, self._folder))
        return self._files[path]

    def _at(self, path: str, at: int) -> _Test:
        if (path, at) not in self._read:
            self._read[path, at] = self._files[path].test_at(at)
        return self._read[path, at]

    def _check_of(self, test: TestResult) -> tuple[str, str]:
        """The file and digest of a helper's failed assertion, which is part of the test too."""
        own = [each for each in test.frames if not each.library]
        if len(own) < 2 or not is_test_file(own[0].file, self._folder):
            return "", ""
        line = _squeezed(self._sources.text(own[0].file).line(own[0].line or 0))
        is_a_check = re.search(r"(?i)assert|expect|require|check", line)
        return (own[0].file, digest_of(line)) if is_a_check else ("", "")


class _File:
    def __init__(self, path: str, lines: Sequence[str], has_only_tests: bool) -> None:
        name = os.path.basename(path)
        self.language = _LEXERS.get(name) or _LEXERS.get(os.path.splitext(name)[1], "")
        self.lines = lines
        self._is_python = self.language == "python"
        self._has_only_tests = has_only_tests
        self._starts: dict[int, dict[str, list[int]]] = {}
        self._helpers: dict[int, str] = {}

    @cached_property
    def line_digests(self) -> set[str]:
        return {digest_of(_squeezed(each)) for each in self.lines}

    def lines_that_start(self, digest: str, length: int) -> list[int]:
        if length not in self._starts:
            self._starts[length] = defaultdict(list)
            for at, line in enumerate(self.lines):
                self._starts[length][digest_of(_squeezed(line)[:length])].append(at)
        return self._starts[length][digest]

    def test_at(self, at: int) -> _Test:
        if self.lines[at].lstrip().startswith(_DOC_COMMENTS):
            return _Test(_squeezed(self.lines[at]), digest_of(self._example_at(at)))
        test = self._statement(self._first_line(at), at)
        constants = [x for name in sorted(test.names) for x in self._constants(name, at)]
        own = (name for name, places in self._definitions.items() if at in places)
        defined = sorted(test.names.intersection(self._definitions).difference(own))
        places = (x for name in (*defined, *_SET_UPS) for x in self._definitions.get(name, ()))
        return _Test(
            test.line,
            digest_of("\n".join([test.code, *constants])),
            tuple(map(self._helper_at, islice(places, _MAX_HELPERS))),
            digest_of(" ".join(defined)),
        )

    def _helper_at(self, at: int) -> str:
        if at not in self._helpers:
            self._helpers[at] = digest_of(self._statement(self._first_line(at), at).code)
        return self._helpers[at]

    @cached_property
    def _definitions(self) -> dict[str, list[int]]:
        """The lines on which functions begin, by their names."""
        found = defaultdict(list)
        for at, line in enumerate(self.lines):
            if match := _DEFINITION.match(line[:_LONGEST_CONSTANT_HEAD]):
                found[match[match.lastindex or 0]].append(at)
        return dict(found)

    def _example_at(self, at: int) -> str:
        """The Rust doctest at this line, which is a block of code in a comment."""
        block = []
        for line in self.lines[at : at + _MAX_LINES]:
            block.append(_squeezed(line))
            if len(block) > 1 and ("```" in line or not block[-1].startswith(_DOC_COMMENTS)):
                break
        return "\n".join(block)

    def _first_line(self, at: int) -> int:
        """The test's first line, counting the decorators, attributes and tables of cases above."""
        first, depth = at, _indentation(self.lines[at])
        for above in range(at - 1, max(at - _MAX_LINES_ABOVE, -1), -1):
            text, indentation = self.lines[above].strip(), _indentation(self.lines[above])
            if not text or indentation > depth or text.startswith((*_COMMENTS, *_CLOSERS)):
                continue
            is_an_attribute = text.startswith(_ATTRIBUTES) and not text.endswith(("}", ";"))
            is_continued = self.lines[first].lstrip().startswith(_CLOSERS)
            if indentation < depth or not (is_an_attribute or is_continued):
                break
            first = above
        return first

    def _constants(self, name: str, at: int) -> Iterator[str]:
        """The assignments to `name` beside a test, which can hold expected values or cases."""
        depth = _indentation(self.lines[at])
        for place in self._assignments.get(name, ()):
            indentation = _indentation(self.lines[place])
            is_beside = indentation == depth or (indentation < depth and self._has_only_tests)
            if is_beside and place != at and not _MAKES_A_FUNCTION.search(self.lines[place]):
                yield self._statement(place, place, is_assignment=True).code

    @cached_property
    def _assignments(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for at, line in enumerate(self.lines):
            head = line[:_LONGEST_CONSTANT_HEAD].partition("(")[0]
            if "=" in head and (match := _ASSIGNMENT.search(head)):
                found[match[1]].append(at)
        return found

    def _statement(self, first: int, named: int, is_assignment: bool = False) -> _Statement:
        """Lex from line `first` to the end of the statement that line `named` begins."""
        text = "\n".join(self.lines[first : first + _MAX_LINES]) + "\n"
        base = _indentation(self.lines[first])
        # A Go example has its expected output in a comment.
        keeps_comments = self.lines[named].startswith("func Example")
        code: list[str] = []
        opening, names, depth = "", set(), 0
        at, last_at, can_end = first, -1, False
        for _offset, token_type, token in self._lexer.get_tokens_unprocessed(text):
            kind = str(token_type).removeprefix("Token.")
            start, at = at, at + token.count("\n")
            is_a_string = kind.startswith("Literal.String") and not kind.endswith("Doc")
            is_a_comment = kind.startswith("Comment") and "Preproc" not in kind
            if (is_a_comment and not keeps_comments) or not (token.strip() or is_a_string):
                continue
            if start > last_at and depth <= 0:
                # This token begins a line, outside any bracket or string.
                indentation = _indentation(self.lines[start])
                if start > named and can_end and (indentation <= base or not self._is_python):
                    break
                if self._is_python:
                    code.append(f"\n{indentation - base} ")
                    can_end = not token.lstrip().startswith("@")
            if start > last_at and token.startswith((")", "]", "}")) and code[-1:] == [","]:
                # Formatters add and remove such commas, and semicolons in JavaScript.
                code.pop()
            last_at = at if is_a_string else start
            if token != ";" or self.language != "typescript":
                code.append(token.replace("'", '"') if is_a_string else _squeezed(token))
            if start == named:
                opening += _squeezed(token.partition("\n")[0])
            if kind.startswith("Name"):
                names.add(token)
            elif kind.startswith(("Punctuation", "Operator")):
                depth += sum(map(token.count, "([{")) - sum(map(token.count, ")]}"))
            if not self._is_python:
                is_a_call = token.endswith(")") and self.language in _CALLS
                can_end = is_assignment or is_a_call or token.endswith(("}", ";"))
        return _Statement("".join(code), opening, names)

    @cached_property
    def _lexer(self) -> Lexer:
        return get_lexer_by_name(self.language)


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip())


def _squeezed(text: str) -> str:
    return "".join(text.split()).replace("'", '"')
