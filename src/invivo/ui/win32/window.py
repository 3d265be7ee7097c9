"""A window of another program, and the messages to it. Controls are windows too."""

import ctypes
import re
from collections.abc import Callable
from ctypes import byref, c_size_t, c_uint32, c_void_p
from dataclasses import dataclass
from typing import Self

from invivo.core.errors import Code, InvivoError
from invivo.core.text import clip
from invivo.targets.api.surfaces import LONGEST_TEXT
from invivo.ui.win32 import api
from invivo.ui.win32.api import kernel32, user32

DIALOG_CLASS = "#32770"
WM_NULL, WM_GETTEXT, WM_NEXTDLGCTL, WM_COMMAND = 0x0, 0xD, 0x28, 0x111
_GWL_STYLE, _GA_PARENT, _GA_ROOT, _GW_OWNER = -16, 1, 2, 4
_SMTO_ERRORONEXIT = 0x20
_PING_MS, _READING_MS = 500, 2000
# No call waits longer for an action.
_ACTING_MS = 600_000


class UnansweredError(Exception):
    """A message timed out. The program may still be working on it."""


class GoneError(Exception):
    """The window was destroyed."""


class _ThreadInfo(ctypes.Structure):
    _fields_ = (
        ("size", c_uint32),
        ("flags", c_uint32),
        ("active", c_void_p),
        ("focus", c_void_p),
        ("others", c_void_p * 4),
        ("caret", c_uint32 * 4),
    )


@dataclass(frozen=True)
class Window:
    """A window's identity. Windows reuses a handle in the end, but the other fields then differ."""

    handle: int
    pid: int
    thread: int
    kind: str
    parent: int
    control_id: int

    @classmethod
    def of(cls, handle: int) -> Self:
        pid, kind = c_uint32(), ctypes.create_unicode_buffer(257)
        thread = user32.GetWindowThreadProcessId(handle, byref(pid))
        user32.GetClassNameW(handle, kind, len(kind))
        parent = user32.GetAncestor(handle, _GA_PARENT) or 0
        is_child = user32.GetAncestor(handle, _GA_ROOT) != handle
        control_id = user32.GetDlgCtrlID(handle) if is_child else 0
        return cls(handle, pid.value, thread, kind.value, parent, control_id)

    @property
    def exists(self) -> bool:
        return Window.of(self.handle) == self

    @property
    def style(self) -> int:
        return int(user32.GetWindowLongW(self.handle, _GWL_STYLE))

    @property
    def is_enabled(self) -> bool:
        return bool(user32.IsWindowEnabled(self.handle))

    @property
    def is_modal(self) -> bool:
        owner = user32.GetWindow(self.handle, _GW_OWNER)
        return bool(owner) and self.is_enabled and not user32.IsWindowEnabled(owner)

    @property
    def has_focus(self) -> bool:
        info = _ThreadInfo(ctypes.sizeof(_ThreadInfo))
        return bool(user32.GetGUIThreadInfo(self.thread, byref(info)) and info.focus == self.handle)

    @property
    def caption(self) -> str:
        """The caption as Windows stores it, so the program is not asked."""
        buffer = ctypes.create_unicode_buffer(LONGEST_TEXT + 2)
        user32.InternalGetWindowText(self.handle, buffer, len(buffer))
        return text_of(bytes(buffer))

    def text(self) -> str:
        buffer = ctypes.create_unicode_buffer(2 * LONGEST_TEXT + 2)
        self.ask(WM_GETTEXT, len(buffer), buffer)
        return text_of(bytes(buffer))

    def descendants(self) -> list["Window"]:
        """The visible descendants, with siblings in tab order."""
        return _visible(lambda visit: user32.EnumChildWindows(self.handle, visit, 0))

    def answers(self) -> bool:
        try:
            self._send_within(WM_NULL, 0, None, _PING_MS)
        except UnansweredError:
            return False
        return True

    def ask(self, message: int, word: int = 0, data: object = None) -> int:
        """Send a query whose answer is an int."""
        return ctypes.c_int32(self._send_within(message, word, data, _READING_MS)).value

    def ask_pointer(self, message: int, word: int = 0, data: object = None) -> int:
        return self._send_within(message, word, data, _READING_MS)

    def send(self, message: int, word: int = 0, data: object = None) -> None:
        """Send an action, and wait as long as the program's handler takes."""
        self._send_within(message, word, data, _ACTING_MS)

    def post(self, message: int, word: int = 0, number: int = 0) -> None:
        if not user32.PostMessageW(self.handle, message, word, number):
            raise self._failure()

    def notify_parent(self, code: int) -> None:
        """Send the notification that a control sends by itself only after a user's change."""
        Window.of(self.parent).post(WM_COMMAND, code << 16 | self.control_id & 0xFFFF, self.handle)

    def focus_in_dialog(self) -> bool:
        """Take the focus if in a dialog, which activates it and moves its default button."""
        root = Window.of(user32.GetAncestor(self.handle, _GA_ROOT) or 0)
        if root.kind == DIALOG_CLASS:
            root.post(WM_NEXTDLGCTL, self.handle, True)
        return root.kind == DIALOG_CLASS

    def focus(self) -> None:
        """Take the focus. Outside a dialog no message can, so this shares the program's input."""
        if self.focus_in_dialog():
            return
        own = kernel32.GetCurrentThreadId()
        if not user32.AttachThreadInput(own, self.thread, True):
            raise self._failure()
        try:
            user32.SetFocus(self.handle)
        finally:
            user32.AttachThreadInput(own, self.thread, False)

    def _send_within(self, message: int, word: int, data: object, milliseconds: int) -> int:
        result = c_size_t()
        api.set_last_error(0)
        waiting = _SMTO_ERRORONEXIT, milliseconds, byref(result)
        if not user32.SendMessageTimeoutW(self.handle, message, word, data, *waiting):
            raise self._failure()
        return result.value

    def _failure(self) -> Exception:
        if api.last_error() == api.ACCESS_DENIED:
            return denied(self.pid)
        return UnansweredError() if self.exists else GoneError()


def top_windows(pids: set[int]) -> list[Window]:
    """The visible top-level windows of `pids`, from the bottom of the stack to its top."""
    windows = _visible(lambda visit: user32.EnumWindows(visit, 0))
    return [each for each in reversed(windows) if each.pid in pids]


def denied(pid: int) -> InvivoError:
    what = f"process {pid} has more rights than invivo, or is another user's"
    return InvivoError(Code.PERMISSION_DENIED, what, "Run invivo as that user or administrator")


def text_of(data: bytes) -> str:
    text = data.decode("utf-16-le", "replace").partition("\0")[0]
    return clip(text.replace("\r\n", "\n"), LONGEST_TEXT)


def without_mnemonic(label: str) -> str:
    """Remove a label's access key. `&&` is one ampersand, and Chinese writes `打开(&O)`."""
    return re.sub(r"\(&\w\)|&(.?)", r"\1", label)


def _visible(enumerate_with: Callable[[object], object]) -> list[Window]:
    handles: list[int] = []

    def visit(handle: int, _: int) -> bool:
        handles.append(handle)
        return True

    enumerate_with(api.Visitor(visit))
    return [Window.of(each) for each in handles if user32.IsWindowVisible(each)]
