"""The functions of Windows that are used here, with their types."""

import ctypes
import sys
from ctypes import c_int, c_size_t, c_ssize_t, c_uint32, c_void_p
from typing import Any

if sys.platform == "win32":
    _Library, _function_type, last_error = ctypes.WinDLL, ctypes.WINFUNCTYPE, ctypes.get_last_error
    set_last_error = ctypes.set_last_error
else:
    # For the type checker: only Windows imports this module.
    _Library, _function_type, last_error = ctypes.CDLL, ctypes.CFUNCTYPE, ctypes.get_errno
    set_last_error = ctypes.set_errno

Visitor = _function_type(c_int, c_void_p, c_ssize_t)
ACCESS_DENIED = 5

# The result, then the arguments: an int, an unsigned, a pointer or handle, or a size.
_LETTERS: dict[str, Any] = {"i": c_int, "u": c_uint32, "p": c_void_p, "z": c_size_t}


def _library(name: str, **signatures: str) -> Any:
    library = _Library(name, use_last_error=True)
    for function_name, signature in signatures.items():
        function = getattr(library, function_name)
        function.restype, *arguments = (_LETTERS[x] for x in signature.replace(":", ""))
        function.argtypes = arguments
    return library


user32 = _library(
    "user32",
    AttachThreadInput="i:uui",
    EnumChildWindows="i:ppz",
    EnumWindows="i:pz",
    GetAncestor="p:pu",
    GetClassNameW="i:ppi",
    GetDlgCtrlID="i:p",
    GetGUIThreadInfo="i:up",
    GetMenu="p:p",
    GetMenuInfo="i:pp",
    GetMenuItemCount="i:p",
    GetMenuItemInfoW="i:puip",
    GetWindow="p:pu",
    GetWindowDC="p:p",
    GetWindowDpiAwarenessContext="p:p",
    GetWindowLongW="u:pi",
    GetWindowRect="i:pp",
    GetWindowThreadProcessId="u:pp",
    InternalGetWindowText="i:ppi",
    IsIconic="i:p",
    IsWindowEnabled="i:p",
    IsWindowVisible="i:p",
    PostMessageW="i:puzp",
    ReleaseDC="i:pp",
    SendMessageTimeoutW="z:puzpuup",
    SetFocus="p:p",
    SetThreadDpiAwarenessContext="p:p",
)
gdi32 = _library(
    "gdi32",
    BitBlt="i:piiiipiiu",
    CreateCompatibleDC="p:p",
    CreateDIBSection="p:ppuppu",
    DeleteDC="i:p",
    DeleteObject="i:p",
    GdiFlush="i:",
    SelectObject="p:pp",
)
kernel32 = _library(
    "kernel32",
    CloseHandle="i:p",
    GetCurrentThreadId="u:",
    IsWow64Process="i:pp",
    OpenProcess="p:uiu",
    ReadProcessMemory="i:pppzp",
    VirtualAllocEx="p:ppzuu",
    VirtualFreeEx="i:ppzu",
    WriteProcessMemory="i:pppzp",
)
