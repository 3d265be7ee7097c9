"""Finds the code in a match that its pattern does not have.

ast-grep lets `if ($C) { $$$B }` match a statement with an `else`, and `function $F() {}` one that
is `async`. A replacement would drop that code without a word.
"""

import itertools
import re
from collections import Counter
from difflib import SequenceMatcher

from invivo.documents.display import Range
from invivo.engines.astgrep import METAVARIABLE, Match
from invivo.engines.syntax_tree import SyntaxTree

_TOKEN = re.compile(r"\w+|[^\s,;'\"]")
_NEXT_LINE = re.compile(r"[ \t]*[\r\n]\s*")
_UNNAMED = re.compile(r"(\$\$\$|\$\$?)(?:_[A-Z0-9_]*|(?<=\$\$\$)(?![A-Z]))")


def with_all_named(pattern: str) -> str:
    """Gives `$_` and `$$$` names, since only a named variable says where it matched."""
    numbers = itertools.count()
    return _UNNAMED.sub(lambda found: f"{found[1]}UNNAMED{next(numbers)}", pattern)


def with_exact_captures(match: Match, tree: SyntaxTree) -> Match:
    """Trim the captures: a body's can include its head's comment, and in Python its `else`."""
    captures = {name: _exact(part, tree) for name, part in match.captures.items()}
    return match._replace(captures=captures)


def has_leftover(match: Match, pattern: str, tree: SyntaxTree) -> bool:
    """Whether it has a token that neither the pattern nor a capture has.

    Commas, semicolons and the kind of quotes do not count.
    """
    pieces = METAVARIABLE.split(pattern)
    uses = Counter(pieces[2::3])
    # Only one place is known for a variable that stands twice, so its text is compared.
    single = {x: part for x, part in match.captures.items() if uses[x] == 1 and part[0] < part[1]}
    expected = _TOKEN.findall(pieces[0])
    for name, text in zip(pieces[2::3], pieces[3::3], strict=True):
        expected += [f"${name}"] if name in single else _tokens(tree, *match.captures[name])
        expected += _TOKEN.findall(text)
    found, done = [], match.start
    for (start, stop), name in sorted((part, name) for name, part in single.items()):
        found += [*_tokens(tree, done, start), f"${name}"]
        done = stop
    found += _tokens(tree, done, match.stop)
    if found == expected:
        return False
    steps = SequenceMatcher(None, expected, found, autojunk=False).get_opcodes()
    return any(step in ("insert", "replace") for step, *_ in steps)


def _exact(part: Range, tree: SyntaxTree) -> Range:
    (start, stop), text = part, tree.text
    if start == stop:
        return part
    if comment := tree.comment_at(start):
        follows_a_head = text[text.rfind("\n", 0, start) + 1 : start].rstrip().endswith((":", "{"))
        below = _NEXT_LINE.match(text, comment.stop)
        if follows_a_head and below and below.end() < stop:
            start = below.end()
    if tree.language == "python" and (code := tree.next_code(start)) < stop:
        first = next(tree.path_to(code, stop)[-1].children_from(code), None)
        if first and first.kind == "block":
            stop = min(first.stop, stop)
    return start, stop


def _tokens(tree: SyntaxTree, start: int, stop: int) -> list[str]:
    tokens = []
    for comment in tree.comments_in(start, stop) if start < stop else ():
        tokens += _TOKEN.findall(tree.text, start, comment.start)
        start = comment.stop
    return tokens + _TOKEN.findall(tree.text, start, stop)
