"""Splits an expression into tokens, and rejects those that could only change a target."""

import re
from collections.abc import Callable
from typing import NamedTuple

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions.nodes import Constant
from invivo.core.text import clip

# In a probe on a function, the name of what the call returned.
RESULT = "$return"

_TOKEN = re.compile(
    r"""
      (?P<space>[ \t]+)
    | (?P<scope>(?:\w[\w.]*|`[^`\x00-\x1f]+`)!(?=[^\W\d]|::|`))
    | (?P<typed>(?<![\w)\]]\.)(?:
        (?:0x[0-9a-fA-F_]+|0o[0-7_]+|0b[01_]+|\d[\d_]*)[iu](?:8|16|32|64|128|size)
        | \d[\d_]*(?:\.\d[\d_]*)?(?:[eE][+-]?\d+)?f(?:32|64)
      )(?!\w)|b'(?:[ -&(-\[\]-~]|\\x\w\w|\\.)')
    | (?P<float>(?<![\w)\]]\.)(?:\d+\.(?!\.)\d*(?:[eE][+-]?\d+)?|\d+[eE][+-]?\d+)[fF]?(?!\w))
    | (?P<integer>(?:0[xX][0-9a-fA-F_]+|0[bB][01_]+|0o[0-7_]+|\d[\d_]*)[uUlL]{0,3}(?!\w))
    | (?P<name>[^\W\d][\w$]*|\$return(?![\w$]))
    | (?P<quoted>`[^`'"\\\x00-\x1f]+`)
    | (?P<string>"(?:[^"\\\x00-\x1f]|\\.)*")
    | (?P<character>'(?:[^'\\\x00-\x1f]|\\.)+')
    | (?P<change>\+\+|--|<<=|>>=|[-+*/%&|^]=|=(?!=))
    | (?P<operator>->|::|\.\.|<<|>>|<=|>=|==|!=|&&|\|\||[-+*/%&|^~!<>?:.,()\[\]])
    """,
    re.VERBOSE,
)
_STRING_OR_RESULT = re.compile(r"""(["'])(?:(?!\1)[^\\]|\\.)*\1|((?<![\w$])\$return(?![\w$]))""")
_RULE_VARIABLE = re.compile(r"(?P<name>\$\w+)")
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|.)")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "0": "\0", "\\": "\\", '"': '"', "'": "'"}
_INTEGER_BITS = {"int": 31, "unsigned int": 32, "long long": 63, "unsigned long long": 64}


class Token(NamedTuple):
    """A token and its column. A literal has its `constant`, and may spell out a `rust_type`."""

    kind: str
    text: str
    column: int
    constant: Constant | None = None
    rust_type: str = ""


# The token at a column of the source, where a language reads it differently from C.
OwnToken = Callable[[str, int], Token | None]


class RefusedExpressionError(InvivoError):
    """One expression cannot be evaluated at all. Others that came with it still can."""

    def __init__(self, source: str, code: Code, what: str, next_step: str) -> None:
        super().__init__(code, what, next_step)
        self.source = source


def too_large(source: str, what: str) -> InvivoError:
    return RefusedExpressionError(source, Code.TOO_LARGE, f"an expression {what}", "Split it")


def syntax_error(
    source: str, column: int, problem: str, next_step: str = "Correct it"
) -> InvivoError:
    what = f"{problem} at column {column + 1} of `{clip(source, 120)}`"
    return RefusedExpressionError(source, Code.BAD_ARGUMENTS, what, next_step)


def uses_result(source: str) -> bool:
    """Whether an expression of any language has `$return` outside its strings."""
    return RESULT in source and any(each[2] for each in _STRING_OR_RESULT.finditer(source))


def tokenize(source: str, is_rule: bool = False, own_token: OwnToken | None = None) -> list[Token]:
    tokens = []
    column = 0
    while column < len(source):
        if own_token and (token := own_token(source, column)):
            tokens.append(token)
            column += len(token.text)
            continue
        match = _TOKEN.match(source, column)
        if match is None and is_rule:
            match = _RULE_VARIABLE.match(source, column)
        if match is None or match.lastgroup is None:
            raise _stray(source, column)
        if match.lastgroup == "change":
            problem = f"`{match[0]}` would change the target"
            raise syntax_error(source, column, problem, "Expressions only read")
        if match.lastgroup != "space":
            try:
                literal = _literal(match.lastgroup, match[0])
            except ValueError:
                raise syntax_error(source, column, f"bad {match.lastgroup} literal") from None
            tokens.append(Token(match.lastgroup, match[0], column, *literal))
        column = match.end()
    return [*tokens, Token("end", "", len(source))]


def _stray(source: str, column: int) -> InvivoError:
    character = source[column]
    if character in "\r\n;":
        return syntax_error(source, column, "a second line", "Give each expression as its own item")
    if character in "\"'`":
        return syntax_error(source, column, "a quote that is not closed", "Close it")
    if character == "$":
        problem = "a debugger variable or function"
        return syntax_error(source, column, problem, "Name a program's value")
    if character == "@":
        return syntax_error(source, column, "`@`", "Write `pointer[0..count]` for an array")
    return syntax_error(source, column, f"unexpected {character!a}")


def _literal(kind: str, text: str) -> tuple[Constant | None, str]:
    if kind != "typed":
        return _constant(kind, text), ""
    if text.startswith("b'"):
        return _constant("character", text[1:]), "u8"
    digits, suffix, _end = re.split(r"([iuf](?:\d+|size))$", text)
    if suffix.startswith("f"):
        return Constant(float(digits.replace("_", "")), "double"), suffix
    # A leading zero does not make it octal in Rust.
    return _integer(re.sub(r"^0+(?=\d)", "", digits.lower())), suffix


def _constant(kind: str, text: str) -> Constant | None:
    if kind == "integer":
        return _integer(text.lower())
    if kind == "float":
        return Constant(float(text.rstrip("fF")), "float" if text[-1] in "fF" else "double")
    if kind in ("string", "character"):
        content = _ESCAPE.sub(_unescape, text[1:-1])
        content.encode()  # Refuses a lone surrogate.
        if kind == "character" and len(content) == 1:
            return Constant(ord(content), "char" if content.isascii() or "\\x" in text else "int")
        return Constant(content, "string")
    return None


def _unescape(match: re.Match[str]) -> str:
    if len(match[1]) > 1:
        return chr(int(match[1][1:], 16))
    if match[1] not in _ESCAPED:
        raise ValueError(match[0])
    return _ESCAPED[match[1]]


def _integer(text: str) -> Constant:
    digits = text.rstrip("ul").replace("_", "")
    suffix = text[len(text.rstrip("ul")) :]
    decimal = not digits.startswith("0")
    value = int(digits, 8 if digits.isdecimal() and not decimal else 0)
    for name, bits in _INTEGER_BITS.items():
        unsigned = name.startswith("unsigned")
        if ("u" in suffix and not unsigned) or ("l" in suffix and bits <= 32):
            continue
        # As in C, a decimal number stays signed for as long as it can.
        if decimal and bits == 32 and "u" not in suffix:
            continue
        if value < 1 << bits:
            return Constant(value, name, _short_long(value, suffix, decimal))
    raise ValueError(text)


def _short_long(value: int, suffix: str, is_decimal: bool) -> str:
    if suffix.count("l") != 1 or value >= 1 << 32:
        return ""
    if "u" not in suffix and value < 1 << 31:
        return "long"
    return "unsigned long" if "u" in suffix or not is_decimal else ""
