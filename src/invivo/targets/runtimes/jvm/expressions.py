"""Java's expressions, where they differ from C's."""

import re

from invivo.core.expressions.lexer import Token, syntax_error
from invivo.core.expressions.nodes import Constant, Node
from invivo.core.expressions.parser import Expression, Parser

_DIGITS = r"\d[\d_]*"
_TOKEN = re.compile(
    rf"""
      (?P<operator>>>>(?!=))
    | (?P<real>
        (?:{_DIGITS}\.(?!\.)(?:{_DIGITS})?|(?<![\w)\].])\.{_DIGITS}|{_DIGITS}(?=[eEfFdD]))
        (?:[eE][+-]?\d+)?[fFdD]?(?!\w))
    | (?P<integer>2_?147_?483_?648(?![\w.]))
    | (?P<character>'(?:[^'\\\x00-\x7f]|\\u[0-9a-fA-F]{{4}})')
    """,
    re.VERBOSE,
)


def _java_token(source: str, column: int) -> Token | None:
    if (found := _TOKEN.match(source, column)) is None:
        return None
    kind, text, constant = found.lastgroup or "", found[0], None
    if kind == "real":
        number = float(text.rstrip("fFdD").replace("_", ""))
        constant = Constant(number, "float" if text[-1] in "fF" else "double")
    elif kind == "integer":
        # After a minus it is the least `int`. Java allows it nowhere else.
        before = source[:column].rstrip()
        if not before.endswith("-") or re.search(r"[\w)\]'\"]\s*-$", _without_cast(before)):
            return None
        constant = Constant(1 << 31, "int")
    elif kind == "character":
        code = int(text[3:-1], 16) if text[1] == "\\" else ord(text[1])
        if code > 0xFFFF:
            raise syntax_error(source, column, "more than one `char`", "Write it as a string")
        constant = Constant(code, "char")
    return Token(kind, text, column, constant)


def _without_cast(before: str) -> str:
    return re.sub(r"\((?:byte|short|char|int|long|float|double)\)\s*-$", "(-", before)


class _JavaParser(Parser):
    precedence = Parser.precedence | {
        ">>>": Parser.precedence[">>"],
        "instanceof": Parser.precedence["<"],
    }
    built_in_types = Parser.built_in_types | {"byte", "boolean"}
    own_token = staticmethod(_java_token)


def parse_java(source: str, may_call: bool = False) -> Node:
    """Every call becomes a `Call`, since `a.equals(b)` is not `a == b`, nor `m.get(k)` `m[k]`."""
    source = Expression(source).text
    if not may_call:
        # This refuses the calls that cannot be answered from memory.
        _JavaParser(source).whole()
    return _JavaParser(source, may_call=True).whole()
