"""Variables of IEC 61131-3 for every kind of controller: their paths, and their literals."""

import math
import re
import struct
from datetime import UTC, datetime
from fractions import Fraction
from typing import NamedTuple

from invivo.core.errors import Code, InvivoError
from invivo.core.text import clip

# A TIME or TOD counts milliseconds, and an LTIME nanoseconds.
Scalar = bool | int | float | str | datetime
# A name, a bit's number, or the subscripts of an element.
Step = str | int | tuple[int, ...]

_SIGNED = {"SINT": 8, "INT": 16, "DINT": 32, "LINT": 64}
_UNSIGNED = {"USINT": 8, "UINT": 16, "UDINT": 32, "ULINT": 64}
_BIT_STRINGS = {"BYTE": 8, "WORD": 16, "DWORD": 32, "LWORD": 64}
_RANGES = {
    **{name: range(-1 << bits - 1, 1 << bits - 1) for name, bits in _SIGNED.items()},
    **{name: range(1 << bits) for name, bits in (_UNSIGNED | _BIT_STRINGS).items()},
    "TIME": range(1 << 32),
    "LTIME": range(1 << 64),
    "TOD": range(86_400_000),
}
_ALIASES = {
    "T": "TIME",
    "LT": "LTIME",
    "D": "DATE",
    "DATE_AND_TIME": "DT",
    "TIME_OF_DAY": "TOD",
    "BIT": "BOOL",
}
_EXAMPLES = {
    "BOOL": "TRUE or FALSE",
    "REAL": "a number such as 1.5",
    "LREAL": "a number such as 1.5",
    "STRING": "text in quotes, such as 'idle'",
    "WSTRING": 'text in quotes, such as "idle"',
    "TIME": "a duration such as T#1s500ms",
    "LTIME": "a duration such as LTIME#1s500us",
    "TOD": "a time such as TOD#12:30:00",
    "DATE": "a date such as D#2025-01-31",
    "DT": "a moment such as DT#2025-01-31-12:30:00",
}
TYPES = frozenset(_RANGES) | frozenset(_EXAMPLES)

_NANOSECONDS = {"d": 86400 * 10**9, "h": 3600 * 10**9, "m": 60 * 10**9, "s": 10**9}
_NANOSECONDS |= {"ms": 10**6, "us": 1000, "ns": 1}
_TICK = {"TIME": 10**6, "LTIME": 1}
_ESCAPES = {"$": "$", "'": "'", '"': '"', "N": "\n", "L": "\n", "R": "\r", "T": "\t", "P": "\f"}
_NAME = r"[^\W\d]\w*"
_INDEX = r"\s*-?\d{1,18}\s*"
_STEP = re.compile(rf"\.(?:({_NAME})|`([^`]+)`|(\d\d?)(?!\w))|\[({_INDEX}(?:,{_INDEX})*)\]")


class Path(NamedTuple):
    """A variable's path, such as `PLC_PRG.axes[1].speed`."""

    steps: tuple[Step, ...]

    def __str__(self) -> str:
        return "".join(map(format_step, self.steps)).removeprefix(".")


def format_step(step: Step) -> str:
    if isinstance(step, tuple):
        return f"[{','.join(map(str, step))}]"
    return f".{step}" if isinstance(step, int) or re.fullmatch(_NAME, step) else f".`{step}`"


def parse_path(text: str) -> Path:
    """Parses a variable's path. There are no operators, so nothing can be called or assigned."""
    steps: list[Step] = []
    source, at = f".{text.strip()}", 0
    while step := _STEP.match(source, at):
        name, quoted, bit, subscripts = step.groups()
        at = step.end()
        steps.append(name or quoted or (int(bit) if bit else _subscripts(subscripts)))
    if at < len(source) or not isinstance(steps[0], str):
        what = f"`{clip(text, 120)}` is not the path of a variable, from column {max(at, 1)} on"
        next_step = "A controller takes no operators. Write it like PLC_PRG.axes[1].speed"
        raise InvivoError(Code.BAD_ARGUMENTS, what, next_step)
    return Path(tuple(steps))


def elementary(type_name: str) -> str | None:
    """The usual name of a type that has literals."""
    name = re.sub(r"\s*[(\[].*", "", type_name).upper()
    name = _ALIASES.get(name, name)
    return name if name in TYPES else None


def type_of(literal: str) -> str | None:
    """The type that a literal names by itself, as `INT#4`, `TRUE` and `'a'` do."""
    if literal.upper() in ("TRUE", "FALSE"):
        return "BOOL"
    quoted = {"'": "STRING", '"': "WSTRING"}.get(literal[:1])
    return quoted or (elementary(literal.partition("#")[0]) if "#" in literal else None)


def parse_literal(kind: str, text: str) -> Scalar:
    """A value of exactly this elementary type. Nothing is rounded but a real, and nothing cut."""
    body = text.strip()
    named, mark, rest = body.partition("#")
    if mark and elementary(named) == kind:
        body = rest
    try:
        value = _parse(kind, body)
        if isinstance(value, int) and kind in _RANGES and value not in _RANGES[kind]:
            raise ValueError(text)
    except (ValueError, OverflowError):
        limits = _RANGES.get(kind, range(1))
        wanted = _EXAMPLES.get(kind, f"a whole number from {limits[0]} to {limits[-1]}")
        what = f"`{clip(text, 80)}` is no value of the type {kind}, so nothing was written"
        raise InvivoError(Code.BAD_ARGUMENTS, what, f"Give {wanted}") from None
    return value


def format_literal(kind: str, value: Scalar) -> str:
    """The canonical literal of a value, which `parse_literal` reads back."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return _shortest(value) if kind == "REAL" else repr(value)
    if isinstance(value, str):
        return _quote(value, '"' if kind == "WSTRING" else "'")
    if isinstance(value, datetime):
        day, _, time = value.replace(tzinfo=None).isoformat().partition("T")
        return f"D#{day}" if kind == "DATE" else f"DT#{day}-{time}"
    if kind in _TICK:
        return f"{'T' if kind == 'TIME' else kind}#{_duration(value * _TICK[kind])}"
    if kind == "TOD":
        seconds, rest = divmod(value, 1000)
        clock = f"TOD#{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        return f"{clock}.{rest:03}" if rest else clock
    return f"16#{value:0{_BIT_STRINGS[kind] // 4}X}" if kind in _BIT_STRINGS else str(value)


def _subscripts(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split(",")))


def _parse(kind: str, text: str) -> Scalar:
    if kind in ("STRING", "WSTRING"):
        return _unquote(text, digits=4 if kind == "WSTRING" else 2)
    if not text.isascii():
        raise ValueError(text)
    if kind == "BOOL":
        return ("FALSE", "TRUE", "0", "1").index(text.upper()) % 2 == 1
    if kind in ("REAL", "LREAL"):
        if math.isinf(number := float(text)) and "inf" not in text.lower():
            raise ValueError(text)
        return _single(number) if kind == "REAL" else number
    if kind in _TICK:
        return _whole(_nanoseconds(text.lower().replace("_", "")) / _TICK[kind])
    if kind == "TOD":
        moment = _moment(text, "%H:%M:%S")
        seconds = moment.hour * 3600 + moment.minute * 60 + moment.second
        return seconds * 1000 + _whole(Fraction(moment.microsecond, 1000))
    if kind in ("DATE", "DT"):
        return _moment(text, "%Y-%m-%d-%H:%M:%S" if kind == "DT" else "%Y-%m-%d")
    if based := re.fullmatch(r"(2|8|16)#(\w+)", text):
        return int(based[2], int(based[1]))
    return int(text, 16 if text.lower().startswith("0x") else 10)


def _moment(text: str, form: str) -> datetime:
    if "." in text and "%S" in form:
        form += ".%f"
    return datetime.strptime(text, form).replace(tzinfo=UTC)


def _whole(number: Fraction) -> int:
    if number.denominator != 1:
        raise ValueError(number)
    return int(number)


def _nanoseconds(text: str) -> Fraction:
    part = r"(\d{1,20}(?:\.\d{1,20})?)(ms|us|ns|[dhms])"
    if not re.fullmatch(f"(?:{part})+", text):
        raise ValueError(text)
    parts = (Fraction(amount) * _NANOSECONDS[unit] for amount, unit in re.findall(part, text))
    return sum(parts, Fraction())


def _duration(nanoseconds: int) -> str:
    text = "-" if nanoseconds < 0 else ""
    rest = abs(nanoseconds)
    for unit, size in _NANOSECONDS.items():
        amount, rest = divmod(rest, size)
        if amount:
            text += f"{amount}{unit}"
    return text or "0ms"


def _single(number: float) -> float:
    return float(struct.unpack("<f", struct.pack("<f", number))[0])


def _shortest(number: float) -> str:
    largest = 3.4028235e38
    spellings = (float(f"{number:.{digits}g}") for digits in range(1, 10))
    return repr(next((x for x in spellings if abs(x) <= largest and _single(x) == number), number))


def _quote(text: str, quote: str) -> str:
    def escaped(match: re.Match[str]) -> str:
        width = 4 if quote == '"' else 2
        return f"${match[0]}" if match[0] in "$'\"" else f"${ord(match[0]):0{width}X}"

    return quote + re.sub(rf"[${quote}\x00-\x1f]", escaped, text) + quote


def _unquote(text: str, digits: int) -> str:
    def unescaped(match: re.Match[str]) -> str:
        return chr(int(match[1], 16)) if len(match[1]) > 1 else _ESCAPES[match[1].upper()]

    escape = rf"\$([0-9a-fA-F]{{{digits}}}|[$'\"NLRTPnlrtp])"
    quote = text[:1]
    pattern = f"{quote}(?:[^${quote}]|{escape})*{quote}"
    if quote not in ("'", '"') or not re.fullmatch(pattern, text):
        raise ValueError(text)
    content = re.sub(escape, unescaped, text[1:-1])
    content.encode()  # Refuses a lone surrogate.
    return content
