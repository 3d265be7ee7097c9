"""The lines of a text, and how they end."""

import io
from collections import Counter

LINE_END_NAMES = {"\n": "LF", "\r\n": "CRLF", "\r": "CR"}
_NO_LINE_ENDS = "\v\f\x1c\x1d\x1e\x85\u2028\u2029"


def split_lines(text: str) -> list[str]:
    """Split into lines with their ends. Unlike `str.splitlines`, a form feed ends no line."""
    if any(each in text for each in _NO_LINE_ENDS):
        return io.StringIO(text, newline="").readlines()
    return text.splitlines(keepends=True)


def body(line: str) -> str:
    return line.rstrip("\r\n")


def line_end(line: str) -> str:
    return line[len(body(line)) :]


def line_ends(text: str) -> Counter[str]:
    if "\r" not in text:
        return +Counter({"\n": text.count("\n")})
    both = text.count("\r\n")
    return +Counter({"\n": text.count("\n") - both, "\r\n": both, "\r": text.count("\r") - both})
