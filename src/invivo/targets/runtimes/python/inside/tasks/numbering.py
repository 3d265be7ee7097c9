"""Gives tasks short ids, which they keep from one look to the next."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Container
from typing import Any

# By `id`. The references have no callback, so no code of the agent's runs when a task ends.
_known: dict[int, tuple[weakref.ref[Any], int]] = {}
_numbers = itertools.count(1)


def number_of(task: object, of_threads: Container[int]) -> int:
    reference, number = _known.get(id(task), (None, 0))
    while reference is None or reference() is not task or number in of_threads:
        reference, number = _known[id(task)] = weakref.ref(task), next(_numbers)
    return number


def forget_the_ended() -> None:
    for key, (reference, _number) in list(_known.items()):
        if reference() is None:
            _known.pop(key, None)
