"""The system's threads in this process, as the agent's copy of `threading` lists them.

The program's own `threading` cannot serve: once it is patched, it lists greenlets, under numbers
that are not those of `sys._current_frames`.
"""

from __future__ import annotations

import functools
import os
import sys
import weakref
from typing import Any

from . import objects
from .unpatched import thread, threading


class ProgramThread(threading.Thread):
    """Stands for a thread of the program's. Its `native_id` is None while that is not known."""

    def __init__(self, ident: int) -> None:
        # pydevd ends once it finds only daemons.
        super().__init__(name="unnamed", daemon=False)
        self._ident = ident
        # It is set once the thread has run code of the agent's.
        self.own_native_id: int | None = None
        self.on_end: object = None

    @property
    def native_id(self) -> int | None:
        if self.own_native_id:
            return self.own_native_id
        is_main = sys.platform == "linux" and self._is_main_among_greenlets()
        return os.getpid() if is_main else self._fields().get("_native_id")

    @property
    def name(self) -> str:  # type: ignore[override]
        return str(self._fields().get("_name", ""))

    def _fields(self) -> dict[str, Any]:
        """Those of the program's own `Thread` for it, if there is one."""
        if (theirs := sys.modules.get("threading")) is None:
            return {}
        found = theirs._active.get(self._ident)
        if found is None and self._is_main_among_greenlets():
            found = theirs._main_thread
        return {} if found is None else objects.fields(found)

    def _is_main_among_greenlets(self) -> bool:
        main = getattr(sys.modules.get("threading"), "_main_thread", None)
        if main is None or "greenlet" not in sys.modules:
            return False
        # The interpreter lists its oldest thread last.
        idents = list(sys._current_frames())
        return bool(self._ident == (main._ident if main._ident in idents else idents[-1]))


class _Table(dict[int, threading.Thread]):
    """It is `threading._active`, where pydevd expects to find each thread that runs."""

    def get(self, ident: int, default: Any = None) -> Any:
        return current() if ident == thread.get_ident() else super().get(ident, default)

    def __contains__(self, ident: object) -> bool:
        # Or pydevd would add an entry for a thread that has just ended.
        return True


class _Lifetime:
    """An object that only one thread's local storage holds, so it is freed as the thread ends."""


_table = _Table()
_own = thread._local()


def current() -> threading.Thread:
    ident = thread.get_ident()
    found = dict.get(_table, ident) or _table.setdefault(ident, ProgramThread(ident))
    if isinstance(found, ProgramThread) and not found.own_native_id:
        found.own_native_id = thread.get_native_id()
        # The next thread may get the same ident. This callback runs no code that could be traced.
        _own.lifetime = _Lifetime()
        found.on_end = weakref.ref(_own.lifetime, functools.partial(_table.pop, ident))
    return found


def running() -> list[threading.Thread]:
    """All threads that are in Python code, the oldest first."""
    known, idents = list(_table.items()), sys._current_frames().keys()
    for ident, each in known:
        if ident not in idents and isinstance(each, ProgramThread) and not each.own_native_id:
            _table.pop(ident, None)
    return [
        dict.get(_table, ident) or _table.setdefault(ident, ProgramThread(ident))
        for ident in reversed(idents)
    ]


def after_fork() -> None:
    """Keep only the thread that forked, which has another id now."""
    survivor = current()
    _table.clear()
    _table[thread.get_ident()] = survivor
    if isinstance(survivor, ProgramThread):
        # From 3.13 on, a fork marks it as ended. pydevd keeps the object, so it begins again.
        ProgramThread.__init__(survivor, thread.get_ident())
        current()
    vars(threading)["_active_limbo_lock"] = threading.RLock()


vars(threading).update(
    _active=_table,
    current_thread=current,
    enumerate=running,
    main_thread=lambda: running()[0],
    # It is the program's new threads that pydevd means to trace.
    settrace=lambda function: __import__("threading").settrace(function),
)
