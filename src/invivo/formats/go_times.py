"""Go's `time.Time` and `time.Duration`, in the words of their `String` methods."""

import datetime
import io
import struct
import zoneinfo
from typing import NamedTuple

_HAS_MONOTONIC = 1 << 63
_NANOSECOND_BITS = 30
_SECOND = 10**9
# Seconds from the year 1, where Go counts from, to 1885 and to 1970.
_YEAR_1885, _YEAR_1970 = 59_453_308_800, 62_135_596_800
# The calendar repeats after 400 years.
_CYCLE_S = 146_097 * 86_400


class Zone(NamedTuple):
    """The name of a time zone at some moment, and its seconds east of UTC."""

    name: str
    offset: int


UTC = Zone("UTC", 0)


def unix_seconds(wall: int, ext: int) -> int:
    """`wall` and `ext` are the fields of a `time.Time`."""
    if wall & _HAS_MONOTONIC:
        return _YEAR_1885 + ((wall - _HAS_MONOTONIC) >> _NANOSECOND_BITS) - _YEAR_1970
    return ext - _YEAR_1970


def time_text(wall: int, ext: int, zone: Zone) -> str:
    cycles, seconds = divmod(unix_seconds(wall, ext) + _YEAR_1970 + zone.offset, _CYCLE_S)
    moment = datetime.datetime.min + datetime.timedelta(seconds=seconds)
    fraction = _decimal(wall % (1 << _NANOSECOND_BITS), _SECOND).removeprefix("0")
    hours, minutes = divmod(abs(zone.offset) // 60, 60)
    offset = f"{'-' if zone.offset < 0 else '+'}{hours:02}{minutes:02}"
    year = moment.year + 400 * cycles
    text = f"{year:04}-{moment:%m-%d %H:%M:%S}{fraction} {offset} {zone.name or offset}"
    if not wall & _HAS_MONOTONIC:
        return text
    return f"{text} m={'-' if ext < 0 else '+'}{abs(ext) // _SECOND}.{abs(ext) % _SECOND:09}"


def duration_text(nanoseconds: int) -> str:
    sign, size = "-" if nanoseconds < 0 else "", abs(nanoseconds)
    for unit, name in ((1, "ns"), (10**3, "µs"), (10**6, "ms")):
        if 0 < size < unit * 1000:
            return f"{sign}{_decimal(size, unit)}{name}"
    minutes, rest = divmod(size, 60 * _SECOND)
    text = f"{_decimal(rest, _SECOND)}s"
    if minutes:
        text = f"{minutes % 60}m{text}"
    return f"{sign}{minutes // 60}h{text}" if minutes >= 60 else sign + text


def zone_by_rule(rule: bytes, seconds: int) -> Zone | None:
    """The zone at a Unix time by a rule such as `CET-1CEST,M3.5.0,M10.5.0/3`."""
    # zoneinfo reads a rule only as the end of a zone file, so this is an empty one.
    part = b"TZif2" + bytes(15) + struct.pack(">6I", 0, 0, 0, 0, 1, 1) + bytes(7)
    try:
        zone = zoneinfo.ZoneInfo.from_file(io.BytesIO(part * 2 + b"\n" + rule + b"\n"))
        moment = datetime.datetime.fromtimestamp(seconds, zone)
    except (ValueError, OverflowError, OSError):
        return None
    offset = moment.utcoffset() or datetime.timedelta()
    return Zone(moment.tzname() or "", int(offset.total_seconds()))


def _decimal(number: int, unit: int) -> str:
    whole, rest = divmod(number, unit)
    return f"{whole}.{rest:0{len(str(unit)) - 1}}".rstrip("0").removesuffix(".")
