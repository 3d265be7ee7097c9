"""Reading strings and bytes."""

from __future__ import annotations

import codecs

import gdb

from .problems import Json
from .shapes import Text

_STEP = 256
_ENCODINGS = {1: "utf-8", 2: "utf-16-le", 4: "utf-32-le"}


def read(text: Text, start: int, most: int) -> tuple[bytes, bool]:
    """Up to `most` units from `start` on, and whether the text ends there."""
    bound = text.length if text.length is not None else text.capacity
    end = start + most if bound is None else min(start + most, bound)
    if text.length is not None:
        return _units(text, start, end), end == bound
    # The search for the NUL starts at the beginning, so that no offset reads past it.
    data, position = bytearray(), 0
    while position <= end and position != bound:
        address = int(text.first.address or 0) + position * text.unit
        # Stay inside one page: the next may not be mapped.
        step = max((_STEP - address % _STEP) // text.unit, 1)
        stop = position + step if bound is None else min(position + step, bound)
        chunk = _units(text, position, stop)
        data += chunk
        for at in range(0, len(chunk), text.unit):
            if not any(chunk[at : at + text.unit]):
                length = position + at // text.unit
                return bytes(data[start * text.unit : min(length, end) * text.unit]), length <= end
        position += len(chunk) // text.unit
    return bytes(data[start * text.unit : end * text.unit]), end == bound


def _units(text: Text, start: int, end: int) -> bytes:
    if start >= end:
        return b""
    if text.first.address is None:
        units = (int(text.first[index]) % (1 << 8 * text.unit) for index in range(start, end))
        return b"".join(each.to_bytes(text.unit, "little") for each in units)
    address = int(text.first.address) + start * text.unit
    return bytes(gdb.selected_inferior().read_memory(address, (end - start) * text.unit))


def as_utf8(data: bytes, unit: int) -> bytes:
    return data if unit == 1 else data.decode(_ENCODINGS[unit], "replace").encode()


def load(text: Text, start: int, most: int) -> Json:
    data, ended = read(text, start, most)
    result: Json = {"kind": "text", "offset": start, "total": text.length}
    try:
        if text.binary:
            raise UnicodeError
        decoder = codecs.getincrementaldecoder(_ENCODINGS[text.unit])()
        result["text"] = decoder.decode(data, final=ended or most < 4)
        # A character that the limit split belongs to the next page.
        data = data[: len(data) - len(decoder.getstate()[0])]
    except UnicodeError:
        result.update(kind="bytes", text="".join(map(_escape, data)))
    if not ended:
        result["next_offset"] = start + len(data) // text.unit
    return result


def _escape(octet: int) -> str:
    return chr(octet) if 32 <= octet < 127 and octet not in b'\\"' else f"\\x{octet:02x}"
