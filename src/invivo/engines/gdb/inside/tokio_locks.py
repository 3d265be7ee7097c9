"""tokio's locks and their guards, as the data that they protect."""

from __future__ import annotations

import re
from contextlib import suppress

import gdb

from .forms import Wrapper, short_name
from .records import bare

NAME = re.compile(r"tokio::sync::(?:mutex|rwlock)::(?:\w+::)?\w*(?:Mutex|RwLock)\w*<")


def shape_of(value: gdb.Value) -> Wrapper | None:
    kind = bare(value)
    names = {each.name for each in kind.fields()}
    with suppress(gdb.error):
        if "c" in names:
            return Wrapper(short_name(kind), value["c"])
        if "data" in names:
            is_thin = bare(value["data"]).code == gdb.TYPE_CODE_PTR
            return Wrapper(short_name(kind), value["data"].dereference()) if is_thin else None
        if "lock" in names:
            is_reference = bare(value["lock"]).code == gdb.TYPE_CODE_PTR
            lock = value["lock"].dereference() if is_reference else value["lock"]
            return Wrapper(short_name(kind), lock)
    return None
