"""Reads the exception table of a code object, which there is from Python 3.11 on."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType


def rows(code: CodeType) -> list[tuple[int, int, int, int]]:
    """Each range's start, end and handler, in bytes, and its depth with the flag for `lasti`."""
    numbers, number = [], 0
    # A number takes 6 bits a byte, and 64 means that more follow.
    for byte in getattr(code, "co_exceptiontable", b""):
        number = number << 6 | byte & 63
        if not byte & 64:
            numbers.append(number)
            number = 0
    found = (numbers[at : at + 4] for at in range(0, len(numbers), 4))
    return [(2 * x, 2 * (x + size), 2 * target, stack) for x, size, target, stack in found]
