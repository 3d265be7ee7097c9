"""Finds the objects of some classes among all that the collector knows.

No other thread may run while the list of them all exists. One that is building a tuple fails with
a `SystemError` if anything else refers to that tuple.
"""

from __future__ import annotations

import gc
import sys
from itertools import chain, compress, starmap
from typing import Any

from .objects import MISSING

# `hash` can run a metaclass's code, and `id` an audit hook.
_key = object.__hash__


def instances(*kinds: Any) -> list[Any]:
    """Those of subclasses too. A kind may be `MISSING`."""
    classes = [each for each in kinds if each is not MISSING]
    for each in classes:
        classes += type.__subclasses__(each)
    if not classes:
        return []
    wanted = set(map(_key, classes))
    if not getattr(sys, "_is_gil_enabled", lambda: True)():
        # This misses the objects of classes that are static in C, which do not refer to them.
        return [each for each in gc.get_referrers(*classes) if _key(type(each)) in wanted]
    # These iterators are lazy, and `list` runs no bytecode for them, so it keeps the GIL.
    everything: list[Any] = []
    filling = map(everything.extend, starmap(gc.get_objects, [()]))
    chosen = compress(everything, map(wanted.__contains__, map(_key, map(type, everything))))
    emptying = starmap(everything.clear, [()])
    return list(chain(filter(None, filling), chosen, filter(None, emptying)))
