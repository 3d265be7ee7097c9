"""Go's spelling of strings and numbers."""

import math
import re
import struct
from decimal import Decimal
from fractions import Fraction

_ESCAPE = re.compile(rb"\\(x[0-9a-fA-F]{2}|[0-3][0-7]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)", re.S)
_ESCAPED = dict(zip(b"abfnrtv\\'\"", b"\a\b\f\n\r\t\v\\'\"", strict=True))


def unquoted(content: str) -> bytes:
    """The bytes of what stands between the quotes of a string. Raises ValueError."""

    def unescape(found: re.Match[bytes]) -> bytes:
        escape = found[1]
        if len(escape) == 1:
            if escape[0] not in _ESCAPED:
                raise ValueError(found[0])
            return bytes([_ESCAPED[escape[0]]])
        if escape[:1] in b"uU":
            return chr(int(escape[1:], 16)).encode()
        return bytes([int(escape[1:], 16) if escape[:1] == b"x" else int(escape, 8)])

    return _ESCAPE.sub(unescape, content.encode())


def rounded(number: int | Fraction | float, bits: int) -> float:
    """The nearest float of that width."""
    try:
        wide = float(number)
        if bits == 64:
            return wide
        # Rounding twice could miss the nearest, unless the first rounding is to an odd number.
        if math.isfinite(wide) and wide != number and not struct.pack("<d", wide)[0] & 1:
            wide = math.nextafter(wide, math.inf if number > wide else -math.inf)
        return float(struct.unpack("<f", struct.pack("<f", wide))[0])
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def float_text(number: float, bits: int) -> str:
    """The fewest digits that give this float, with an exponent only if it is far from 1."""
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else f"{number:+}".replace("inf", "Inf")
    spellings = (f"{number:.{digits}e}" for digits in range(17))
    text = next(each for each in spellings if rounded(Fraction(each), bits) == number)
    return f"{Decimal(text):f}" if -4 <= int(text.partition("e")[2]) < 21 else text
