"""A program that runs a debugpy of its own, through which the agent may have come in."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any


def has_a_client() -> bool:
    debugger = _debugger()
    return debugger is not None and bool(debugger.is_attached())


def take_its_stops(hold: Callable[[FrameType], None]) -> Callable[[], None]:
    """Have `hold` serve where the program stops itself. Returns what undoes that."""
    if (debugger := _debugger()) is None:
        return lambda: None
    proceed = debugger.do_wait_suspend
    lifecycle = sys.modules["_pydevd_bundle.pydevd_thread_lifecycle"]
    info_of = sys.modules["_pydevd_bundle.pydevd_additional_thread_info"].set_additional_thread_info

    def wait(thread: Any, frame: FrameType, *rest: Any, **more: Any) -> None:
        try:
            hold(frame)
        finally:
            lifecycle.internal_run_thread(thread, info_of)
        proceed(thread, frame, *rest, **more)

    # Or it would suspend the other threads too, and each would be a stop.
    debugger.multi_threads_single_notification = False
    debugger.do_wait_suspend = wait
    return lambda: vars(debugger).pop("do_wait_suspend", None)


def _debugger() -> Any:
    return sys.modules["pydevd"].get_global_debugger() if "pydevd" in sys.modules else None
