"""Takes a screenshot of a program's windows from the X server, even while it is stopped."""

import re
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from typing import Any

from PIL import Image
from Xlib import X, error
from Xlib.display import Display

from invivo.core.errors import Code, InvivoError
from invivo.ui.collage import Placed, collage

# A window manager puts frames around a program's window.
_DEEPEST_FRAME = 3


def screenshot(display_name: str, pids: Collection[int]) -> bytes:
    """A PNG of only the windows of `pids`, each at its place."""
    if not re.fullmatch(r":\d+(\.\d+)?", display_name):
        what = "the program is not on a local X display"
        next_step = "Under Wayland, start it with GDK_BACKEND=x11 or QT_QPA_PLATFORM=xcb"
        raise InvivoError(Code.UNSUPPORTED, what, next_step)
    try:
        with closing(Display(display_name)) as display:
            root = display.screen().root
            windows = _windows(root, display.intern_atom("_NET_WM_PID"), pids, 0)
            parts = [part for each in windows if (part := _copy_of(root, each))]
    except (error.DisplayError, error.ConnectionClosedError, OSError) as failure:
        what = f"display {display_name} cannot be used: {failure}"
        raise InvivoError(Code.PERMISSION_DENIED, what, "Give invivo its XAUTHORITY") from None
    return collage(parts)


def _windows(parent: Any, pid_atom: int, pids: Collection[int], depth: int) -> Iterator[Any]:
    """The visible windows of `pids`, from the bottom of the stack to its top."""
    for window in parent.query_tree().children:
        # Any window can be closed at any moment.
        with suppress(error.XError):
            if window.get_attributes().map_state != X.IsViewable:
                continue
            owner = window.get_full_property(pid_atom, X.AnyPropertyType)
            if owner and owner.value and owner.value[0] in pids:
                yield window
            elif not owner and depth < _DEEPEST_FRAME:
                yield from _windows(window, pid_atom, pids, depth + 1)


def _copy_of(root: Any, window: Any) -> Placed | None:
    """Copy the part of a window that is on the screen. X refuses to copy the rest."""
    with suppress(error.XError):
        screen, size = root.get_geometry(), window.get_geometry()
        at = root.translate_coords(window, 0, 0)
        left, top = max(at.x, 0), max(at.y, 0)
        width = min(at.x + size.width, screen.width) - left
        height = min(at.y + size.height, screen.height) - top
        if size.depth in (24, 32) and width > 1 and height > 1:
            raw = window.get_image(left - at.x, top - at.y, width, height, X.ZPixmap, 0xFFFFFFFF)
            return left, top, Image.frombytes("RGB", (width, height), raw.data, "raw", "BGRX")
    return None
