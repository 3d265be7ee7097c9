"""Where functions begin and end, from the unwind information that even a stripped file keeps."""

import re
import struct
from collections.abc import Iterator

_HEADER = struct.Struct("<II")
_RANGE = struct.Struct("<iI")
_EXTENDED_LENGTH = 0xFFFFFFFF
# A common entry whose functions have relative 32-bit addresses (0x1b), as compilers write it:
# the version, the augmentation, four numbers, and the data for each letter of the augmentation.
_NUMBERS = rb"(?:[\x80-\xff]*[\x00-\x7f]){4}"
_USUAL = re.compile(
    rb"[\x01\x03]z(?:RS?\0%b|PLR\0%b[\x03\x1b\x9b].{5})\x1b" % (_NUMBERS, _NUMBERS), re.DOTALL
)


def function_ranges(section: bytes, address: int) -> Iterator[range]:
    """The functions of an `.eh_frame` that is loaded at `address`, up to any damage."""
    usual = set()
    at = 0
    while at + _HEADER.size + _RANGE.size <= len(section):
        length, back_to_common = _HEADER.unpack_from(section, at)
        if length in (0, _EXTENDED_LENGTH):
            return
        body = at + _HEADER.size
        if not back_to_common:
            if _USUAL.match(section, body):
                usual.add(at)
        elif at + 4 - back_to_common in usual:
            distance, size = _RANGE.unpack_from(section, body)
            start = address + body + distance
            yield range(start, start + size)
        at += 4 + length
