"""The result of looking a key up by the structure of a map or a set.

The program's own comparison or hash function is never run. The usual one is assumed, and the caller
checks what that finds. A miss counts only if the container is known to use the usual one.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Callable, NamedTuple, Optional, Union

import gdb

from . import numbers
from .cpp_nodes import Entry

# A number or an address, or the bytes of a string.
Key = Union[int, bytes]
ReadKey = Callable[[gdb.Value], Optional[Key]]


class Search(NamedTuple):
    """The entries that may have the key. If it `is_complete`, no other has."""

    candidates: Sequence[Entry] = ()
    is_complete: bool = False
    # The program may take different keys for the same, as when it ignores case.
    has_own_comparison: bool = False


def as_key_of(kind: gdb.Type, key: Key | None, is_text: bool) -> Key | None:
    """The key as a container with this type of key stores it, or None if it is of another kind."""
    if isinstance(key, int) and numbers.is_integral(kind):
        return numbers.wrapped(key, kind)
    is_pointer = kind.strip_typedefs().code == gdb.TYPE_CODE_PTR
    return key if (is_pointer if isinstance(key, int) else is_text) else None


def order(left: Key | None, right: Key) -> int:
    """Negative, zero or positive. A key that cannot be read counts as the smaller one."""
    if isinstance(left, int) and isinstance(right, int):
        return left - right
    if isinstance(left, bytes) and isinstance(right, bytes):
        return (left > right) - (left < right)
    return -1
