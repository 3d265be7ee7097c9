"""How a line is shown, and how the placeholders in it are read again.

A placeholder is a mask, the marker of a cut, or an escape. Text of the file that looks like one
has its first character escaped, so what is shown has exactly one meaning.
"""

import re
from collections.abc import Callable, Sequence

from invivo.core.redaction import MASK
from invivo.core.text import UNSAFE, cost
from invivo.documents import anchors

# Characters from `start` up to `stop`.
Range = tuple[int, int]
# Gives a hidden part of the line an id, or "" if it cannot be recorded.
Namer = Callable[[Range], str]

PREVIEW_PREFIX = "    →"
# No line holds NUL, CR or LF, so those have no escape.
_ESCAPE = r"⟦(?:U\+(?!000[0AD])(?P<code>[0-9A-F]{4})|0x(?P<byte>[89A-F][0-9A-F]))⟧"
_ID = "[A-Za-z0-9]{0,16}"
PLACEHOLDER = re.compile(
    rf"<redacted(?::(?P<mask>{_ID}))?>"
    rf"|… \(\+[0-9]{{1,9}} characters: column=[0-9]{{1,9}}(?: #(?P<tail>{_ID}))?\)"
    rf"|\(\+[0-9]{{1,9}} characters #(?P<head>{_ID})\) …"
    rf"|{_ESCAPE}"
)
LINE_PREFIX = re.compile(
    rf"(?:{anchors.PATTERN.pattern}|{anchors.NO_ANCHOR}|{PREVIEW_PREFIX}){anchors.SEPARATOR}"
)
_TO_ESCAPE = re.compile(rf"(?!\t){UNSAFE.pattern}|\ufeff|(?={PLACEHOLDER.pattern}).")
_STRAY_BYTES = range(0xDC80, 0xDD00)
_SURROGATE = re.compile("[\ud800-\udfff]")
_BYTES_A_CHARACTER = 6


def show_line(line: str, secrets: Sequence[Range], start: int, width: int, name: Namer) -> str:
    """Format `width` characters from column `start`. A mask is as wide for any secret."""
    first = min(_offset_of(start, secrets), len(line))
    while True:
        last = min(_offset_of(start + width, secrets), len(line))
        text = _masked(line, (first, last), secrets, name)
        # Many escapes would not fit in an answer.
        if width <= 1 or cost(text) <= _BYTES_A_CHARACTER * width + len(MASK):
            break
        width //= 2
    if first:
        hidden = name((0, first))
        text = f"(+{_column_of(first, secrets)} characters #{hidden}) …{text}"
    if last < len(line):
        column = _column_of(last, secrets)
        text += _cut(_column_of(len(line), secrets) - column, column, name((last, len(line))))
    return text


def window(text: str, start: int, width: int) -> str:
    """Format a part of a line that cannot be edited."""
    stop = start + width
    rest = _cut(len(text) - stop, stop, "") if stop < len(text) else ""
    return ("…" if start else "") + text[start:stop] + rest


def without_id(hidden: Range) -> str:
    """The namer for lines that are in no file, as in a preview."""
    return ""


def escape_of(character: str) -> str:
    code = ord(character)
    return f"⟦0x{code & 0xFF:02X}⟧" if code in _STRAY_BYTES else f"⟦U+{code:04X}⟧"


def character_of(placeholder: re.Match[str]) -> str:
    """What an escape stands for, or "" if the placeholder is none."""
    if placeholder["byte"]:
        return bytes.fromhex(placeholder["byte"]).decode("ascii", "surrogateescape")
    return chr(int(placeholder["code"], 16)) if placeholder["code"] else ""


def without_surrogates(text: str) -> str:
    """Stray bytes become U+FFFD, which JSON and parsers can take and which is as long."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def _masked(line: str, part: Range, secrets: Sequence[Range], name: Namer) -> str:
    pieces, (at, last) = [], part
    for start, stop in secrets:
        if at <= start < last:
            hidden = name((start, stop))
            pieces += [_escaped(line[at:start]), f"<redacted:{hidden}>" if hidden else MASK]
            at = stop
    return "".join(pieces) + _escaped(line[at:last])


def _escaped(text: str) -> str:
    text = _TO_ESCAPE.sub(lambda found: escape_of(found[0]), text)
    if LINE_PREFIX.match(text):
        return text.replace(anchors.SEPARATOR, escape_of(anchors.SEPARATOR), 1)
    return text


def _cut(rest: int, column: int, hidden: str) -> str:
    named = f" #{hidden}" if hidden else ""
    return f"… (+{rest} characters: column={column + 1}{named})"


def _offset_of(column: int, secrets: Sequence[Range]) -> int:
    """Where a column is in the true line. One inside a mask is the end of its secret."""
    offset = column
    for start, stop in secrets:
        if offset <= start:
            break
        offset = max(offset + stop - start - len(MASK), stop)
    return offset


def _column_of(offset: int, secrets: Sequence[Range]) -> int:
    return offset - sum(stop - start - len(MASK) for start, stop in secrets if stop <= offset)
