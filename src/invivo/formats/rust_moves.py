"""Whether a Rust variable still has its value, judged by the source up to some line.

A move leaves the old bytes in place, and debug information does not record it.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum

_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?\*/|r(\#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'|\w+|::|=>|[=!<>]=|\S""",
    re.DOTALL,
)
_CONSUMES = re.compile(r"into.*|unwrap.*|expect|forget|downgrade|map.*|and_then|ok.*|.*_owned")
_BORROWS = re.compile(r"clone|as_\w+|is_\w+|len|iter\w*|push\w*|get\w*|take|insert")
# The other macros, such as `println!` and `assert!`, borrow their arguments.
_MOVING_MACROS = {"vec", "select", "join", "try_join"}
_AFTER_A_PATTERN = "=>", "=", "in"
_OPENING, _CLOSING = "([{", ")]}"


class Ownership(IntEnum):
    """What the source says of a variable, from the best to the worst."""

    KEPT = 0
    UNSURE = 1  # It has been given to a method, or the source does not show it.
    MOVED = 2  # On some path, unless it is `Copy`.
    GONE = 3  # It has been passed to a function on every path, unless it is `Copy`.


@dataclass
class _Binding:
    depth: int
    ownership: Ownership = Ownership.KEPT


@dataclass
class _Bracket:
    is_a_call: bool = False
    only_borrows: bool = False
    passed: list[_Binding] = field(default_factory=list)
    # What a `move` closure or block that has begun here would capture, and what it has.
    outside: list[_Binding] = field(default_factory=list)
    captured: list[_Binding] = field(default_factory=list)
    # A `let` of the name that takes effect at this token, `;` or `{`.
    binds_at: str = ""


def ownership(code: str, name: str, member: str | None) -> list[Ownership]:
    """For each variable of this name that is in scope at the end of `code`, the first first.

    `code` begins with its function. With `member` it is about a part of the variable: a field,
    or "" for a part that has no name.
    """
    tokens = [x[0] for x in _TOKEN.finditer(code) if not x[0].startswith(("//", "/*"))]
    if name not in tokens:
        return [Ownership.UNSURE]
    tokens = ["", "", *tokens, "", ""]
    outer, brackets = _Binding(0), [_Bracket()]
    bindings, is_outer_used, pattern_end = [outer], False, 0
    for at, token in enumerate(tokens):
        here = brackets[-1]
        if token == "let":
            pattern_end = next((x for x in range(at, len(tokens)) if tokens[x] in ("=", ";")), at)
            if name in tokens[at:pattern_end]:
                here.binds_at = "{" if tokens[at - 1] in ("if", "while", "&") else ";"
        elif token == "move":
            here.outside = list(bindings)
        elif token == name and at > pattern_end and tokens[at - 1] not in (".", "::"):
            is_outer_used |= bindings[-1] is outer
            _note_use(tokens, at, member, bindings[-1], brackets)
        elif token and token in _OPENING:
            is_macro = tokens[at - 1] == "!" and tokens[at - 2] not in _MOVING_MACROS
            is_a_call = token == "(" and tokens[at - 1].isidentifier()
            brackets.append(_Bracket(is_a_call, is_macro and tokens[at - 2].isidentifier()))
        elif token == "=>":
            # The arms before this one were not taken.
            here.passed = []
        elif token == ";" or (token and token in _CLOSING):
            for each in here.captured:
                each.ownership = max(each.ownership, Ownership.MOVED)
            here.outside, here.captured = [], []
            if token != ";" and len(brackets) > 1:
                brackets.pop()
                is_a_pattern = _after_brackets(tokens, at) in _AFTER_A_PATTERN
                brackets[-1].passed += here.passed if here.is_a_call and not is_a_pattern else []
                bindings = [each for each in bindings if each.depth <= len(brackets)]
        if token and token == here.binds_at:
            here.binds_at = ""
            bindings.append(_Binding(len(brackets)))
    for each in (x for bracket in brackets for x in bracket.passed):
        each.ownership = Ownership.GONE
    return [each.ownership for each in bindings[0 if is_outer_used else 1 :]] or [Ownership.UNSURE]


def _note_use(
    tokens: Sequence[str], at: int, member: str | None, binding: _Binding, brackets: list[_Bracket]
) -> None:
    for each in brackets:
        if any(x is binding for x in each.outside):
            each.captured.append(binding)
    if brackets[-1].is_a_call and tokens[at - 1] in ("(", ",") and tokens[at + 1] in (",", ")"):
        brackets[-1].passed.append(binding)
    elif tokens[at + 1] == "=" and tokens[at - 1] in (";", "{", "}"):
        # It has a value again, at least on this path.
        for each in brackets:
            each.passed = [x for x in each.passed if x is not binding]
    if not brackets[-1].only_borrows:
        binding.ownership = max(binding.ownership, _effect(tokens, at, member))


def _after_brackets(tokens: Sequence[str], at: int) -> str:
    while tokens[at] and tokens[at] in _CLOSING:
        at += 1
    return tokens[at]


def _effect(tokens: Sequence[str], at: int, member: str | None) -> Ownership:
    path, end = [], at + 1
    while tokens[end] == "." and re.match(r"\w", tokens[end + 1]):
        path.append(tokens[end + 1])
        end += 2
    if path[:1] == ["await"]:
        return Ownership.MOVED
    method = path.pop() if path and tokens[end] in ("(", "::") else ""
    # A field of a guard is one of the data behind it.
    if path and (member is None or (member and path[0] != member)):
        return Ownership.KEPT
    if method and _CONSUMES.fullmatch(method):
        return Ownership.MOVED
    if method:
        is_safe = member is None or path or _BORROWS.fullmatch(method)
        return Ownership.KEPT if is_safe else Ownership.UNSURE
    is_declared = tokens[end] in (":", "|") or _after_brackets(tokens, end) in _AFTER_A_PATTERN
    is_borrowed = tokens[at - 1] in ("&", "mut", "*", "ref") or tokens[end] in ("[", "(", "::", "!")
    return Ownership.KEPT if is_declared or is_borrowed else Ownership.MOVED
