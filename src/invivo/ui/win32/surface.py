"""The user interface of a Windows process and its children."""

import asyncio
import concurrent.futures
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

import psutil

from invivo.core.errors import Code, InvivoError
from invivo.core.pictures import Picture
from invivo.targets.api.surfaces import INSTALL, Element, Gesture, UiTree
from invivo.ui.win32.tree import TreeReader
from invivo.ui.win32.widget import Budget, Delivery, Widget
from invivo.ui.win32.window import GoneError, UnansweredError, denied

T = TypeVar("T")

_HANDLING_S, _ASK_AGAIN_S = 1, 0.05


class Desktop:
    """The `Surface` of a Windows process, through window messages."""

    def __init__(self, pid: int) -> None:
        self._pid = pid

    async def read_tree(self) -> UiTree:
        while True:
            budget = Budget()
            try:
                return await _in_thread(partial(self._read_tree, budget))
            except UnansweredError:
                await asyncio.sleep(_ASK_AGAIN_S)
            finally:
                budget.is_cancelled.set()

    async def act(self, element: Element, gesture: Gesture, value: str | None) -> None:
        assert isinstance(element, Widget)
        delivery = await _in_thread(partial(_plan, element, gesture, value))
        sending = _in_thread(partial(_deliver, delivery))
        try:
            while not (await asyncio.wait([sending], timeout=_HANDLING_S))[0]:
                # A handler that shows a modal dialog returns only when that is closed.
                with suppress(GoneError):
                    if await _in_thread(element.window.answers):
                        return
            sending.result()
        finally:
            sending.cancel()

    async def picture(self) -> Picture:
        try:
            from invivo.ui.win32.pictures import screenshot
        except ImportError as error:
            what = f"a picture needs {error.name}"
            raise InvivoError(Code.ENGINE_MISSING, what, INSTALL) from None
        png = await _in_thread(lambda: screenshot(set(self._start_times())))
        return Picture.of(f"process {self._pid}", png)

    def _read_tree(self, budget: Budget) -> UiTree:
        return TreeReader(self._start_times(), budget).read()

    def _start_times(self) -> dict[int, float]:
        """The start time of the process and of each of its children, by pid."""
        try:
            process = psutil.Process(self._pid)
            started = {self._pid: process.create_time()}
            children = process.children(recursive=True)
        except psutil.AccessDenied:
            raise denied(self._pid) from None
        except psutil.NoSuchProcess:
            what = f"process {self._pid} has ended"
            raise InvivoError(Code.NOT_FOUND, what, "Start it again") from None
        for child in children:
            with suppress(psutil.Error):
                started[child.pid] = child.create_time()
        return started


def _plan(widget: Widget, gesture: Gesture, value: str | None) -> Delivery:
    try:
        if widget.window.exists:
            return widget.plans[gesture](value or "")
    except UnansweredError:
        what = f"the program has stopped answering, so the {gesture} was not sent"
        raise InvivoError(Code.BUSY, what, "`inspect` shows where it is") from None
    except GoneError:
        pass
    what = f"the {widget.role} is gone, so nothing was sent"
    raise InvivoError(Code.STALE, what, "Take a `ui_snapshot`")


def _deliver(delivery: Delivery) -> None:
    # A window that closes, or a program that ends, may be this very action's doing.
    with suppress(GoneError, UnansweredError):
        delivery()


def _in_thread(work: Callable[[], T]) -> "asyncio.Future[T]":
    """Run in a new daemon thread, so that a frozen program blocks no other work, nor our exit."""
    outcome: concurrent.futures.Future[T] = concurrent.futures.Future()

    def run() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(work())
            except Exception as error:
                outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(outcome)
