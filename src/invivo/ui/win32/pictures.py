"""Takes a screenshot of a program's windows, even while the program is stopped."""

import ctypes
import struct
from contextlib import ExitStack
from ctypes import byref, c_void_p

from PIL import Image

from invivo.ui.collage import Placed, collage
from invivo.ui.win32.api import gdi32, user32
from invivo.ui.win32.window import Window, top_windows

LARGEST_SIDE = 8192
_SRCCOPY = 0xCC0020


def screenshot(pids: set[int]) -> bytes:
    shown = (each for each in top_windows(pids) if not user32.IsIconic(each.handle))
    return collage([part for each in shown if (part := _copy_of(each))])


def _copy_of(window: Window) -> Placed | None:
    """Copy a window with BitBlt. PrintWindow would wait without limit for the program to draw."""
    with ExitStack() as stack:
        # Without the window's DPI awareness, Windows would scale the sizes but not the pixels.
        scale = user32.GetWindowDpiAwarenessContext(window.handle)
        previous = user32.SetThreadDpiAwarenessContext(scale)
        stack.callback(user32.SetThreadDpiAwarenessContext, previous)
        edges, pixels = (ctypes.c_int32 * 4)(), c_void_p()
        user32.GetWindowRect(window.handle, edges)
        left, top, right, bottom = edges
        width, height = min(right - left, LARGEST_SIDE), min(bottom - top, LARGEST_SIDE)
        if min(width, height) < 2 or not (source := user32.GetWindowDC(window.handle)):
            return None
        stack.callback(user32.ReleaseDC, window.handle, source)
        # A negative height puts the top row first.
        header = struct.pack("<IiiHH24x", 40, width, -height, 1, 32)
        if not (bitmap := gdi32.CreateDIBSection(source, header, 0, byref(pixels), None, 0)):
            return None
        stack.callback(gdi32.DeleteObject, bitmap)
        stack.callback(gdi32.DeleteDC, canvas := gdi32.CreateCompatibleDC(source))
        gdi32.SelectObject(canvas, bitmap)
        if not gdi32.BitBlt(canvas, 0, 0, width, height, source, 0, 0, _SRCCOPY):
            return None
        gdi32.GdiFlush()
        data = ctypes.string_at(pixels, 4 * width * height)
        return left, top, Image.frombytes("RGB", (width, height), data, "raw", "BGRX")
