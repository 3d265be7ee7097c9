"""Which side of an `assert_eq!` in Rust source holds the expected value."""

import re

_CALL = re.compile(r"(?:\w+::)*(?:debug_)?assert_eq!\s*[(\[{]")
_TOKEN = re.compile(
    r'(?P<text>b?r(?P<hashes>#*)".*?"(?P=hashes)|b?"(?:\\.|[^"\\])*"'
    r"|b?'(?:\\[^']+|\\'|[^'\\])'|\d[\w.]*)"
    r"|(?P<comment>//[^\n]*|/\*.*?\*/)|\w+|\S",
    re.DOTALL,
)
_EXPECTED = re.compile(r"(?:^|_)(?:expected|expect|want|wanted)(?:_|$)", re.IGNORECASE)
_PARTS_OF_LITERALS = frozenset(
    {"true", "false", "vec", "from", "new", "into", "to_string", "to_owned", "to_vec"}
)
_LITERAL = '""'


def expects_left(source: str) -> bool:
    """Whether, in the call that `source` starts with, only the left side reads as the expected."""
    call = _CALL.match(source)
    arguments = _arguments(source[call.end() :]) if call else []
    return len(arguments) >= 2 and _certainty(arguments[0]) > _certainty(arguments[1])


def _arguments(source: str) -> list[list[str]]:
    arguments: list[list[str]] = [[]]
    depth = 0
    for found in _TOKEN.finditer(source):
        token = _LITERAL if found["text"] else found[0]
        if token in ("(", "[", "{"):
            depth += 1
        elif token in (")", "]", "}"):
            depth -= 1
        if depth < 0:
            return arguments
        if token == "," and depth == 0:
            arguments.append([])
        elif not found["comment"]:
            arguments[-1].append(token)
    return []


def _certainty(tokens: list[str]) -> int:
    """2 for a name such as `expected`, 1 for a literal such as `Some(3)`, and 0 for the rest."""
    words = [(at, each) for at, each in enumerate(tokens) if each.isidentifier()]
    if words and _EXPECTED.search(words[0][1]) and "(" not in tokens[words[0][0] + 1 :][:1]:
        return 2
    # Variants, types and constants start with a capital, and a colon follows a field or a module.
    is_literal = all(
        word[0].isupper() or word in _PARTS_OF_LITERALS or tokens[at + 1 : at + 2] == [":"]
        for at, word in words
    )
    return 1 if is_literal else 0
