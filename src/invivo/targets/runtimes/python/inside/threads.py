"""The system's threads in this process.

The program's own `threading` cannot list them: it lacks those that C code started, and once it is
patched, it lists greenlets, under numbers that are not those of `sys._current_frames`.
"""

from __future__ import annotations

import functools
import os
import sys
import weakref
from typing import Any

from . import objects
from .unpatched import thread

# The agent's own.
hidden: set[int] = set()


class Thread:
    """Stands for a thread of the program's. Its `native_id` is None while that is not known."""

    def __init__(self, ident: int, native_id: int | None = None) -> None:
        self.ident = ident
        # It is set once the thread has run code of the agent's.
        self.own_native_id = native_id
        self.on_end: object = None

    @property
    def native_id(self) -> int | None:
        if self.own_native_id:
            return self.own_native_id
        if sys.platform == "linux" and self.ident == _oldest():
            return os.getpid()
        return self.ident if sys.platform == "win32" else self._fields().get("_native_id")

    @property
    def name(self) -> str:
        return str(self._fields().get("_name", "MainThread" if self.ident == _oldest() else ""))

    @property
    def is_main(self) -> bool:
        return self.ident == _oldest()

    @property
    def is_a_debuggers(self) -> bool:
        """The program may run a debugpy of its own."""
        return self.ident in hidden or bool(self._fields().get("is_pydev_daemon_thread"))

    def _fields(self) -> dict[str, Any]:
        """Those of the program's own `Thread` for it, if there is one."""
        found = getattr(sys.modules.get("threading"), "_active", {}).get(self.ident)
        return {} if found is None else objects.fields(found)


class _Lifetime:
    """An object that only one thread's local storage holds, so it is freed as the thread ends."""


_table: dict[int, Thread] = {}
_own = thread._local()
_main: int | None = None


def current() -> Thread:
    ident = thread.get_ident()
    found = _table.get(ident) or _table.setdefault(ident, Thread(ident))
    if not found.own_native_id:
        found.own_native_id = thread.get_native_id()
        # The next thread may get the same ident. This callback runs no code that could be traced.
        _own.lifetime = _Lifetime()
        found.on_end = weakref.ref(_own.lifetime, functools.partial(_table.pop, ident))
    return found


def known(native_ids: dict[int, int] | None = None) -> list[Thread]:
    """The program's threads that are in Python code and have an id, the oldest first.

    `native_ids` are those that the server has read, by ident. In a container, the program's differ.
    """
    idents = list(sys._current_frames())
    for ident, each in list(_table.items()):
        if ident not in idents and not each.own_native_id:
            _table.pop(ident, None)
    found = (_table.get(each) or _table.setdefault(each, Thread(each)) for each in idents[::-1])
    if native_ids:
        found = (Thread(x.ident, native_ids.get(x.ident, x.native_id)) for x in list(found))
    return [each for each in found if each.native_id and not each.is_a_debuggers]


def is_main() -> bool:
    return thread.get_ident() == _oldest()


def set_main() -> None:
    """This thread is the main one: the program has yet to start, or it has just forked."""
    global _main
    _main = thread.get_ident()
    vars(_own).clear()
    _table.clear()
    hidden.clear()


def _oldest() -> int:
    global _main
    if _main is None:
        idents = list(sys._current_frames())
        ident = getattr(getattr(sys.modules.get("threading"), "_main_thread", None), "_ident", 0)
        # The interpreter lists its oldest thread last.
        _main = ident if ident in idents else idents[-1]
    return _main
