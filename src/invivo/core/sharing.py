"""Opens files as POSIX does: in binary, and leaving other programs free to write or rename them."""

import os
import sys

# A sharing violation, a locked region, and a file that is mapped into memory.
_IN_USE = 32, 33, 1224


def is_in_use(error: OSError) -> bool:
    return getattr(error, "winerror", None) in _IN_USE


if sys.platform == "win32":
    import ctypes
    import msvcrt
    from ctypes.wintypes import DWORD, HANDLE, LPCWSTR, LPVOID

    _create_file = ctypes.WinDLL("kernel32", use_last_error=True).CreateFileW
    _create_file.argtypes = LPCWSTR, DWORD, DWORD, LPVOID, DWORD, DWORD, HANDLE
    _create_file.restype = HANDLE
    _READ, _WRITE, _APPEND_DATA, _READ_ATTRIBUTES = 1 << 31, 1 << 30, 0x4, 0x80
    _ACCESS = {os.O_RDONLY: _READ, os.O_WRONLY: _WRITE, os.O_RDWR: _READ | _WRITE}
    _SHARE_ALL = 7
    # OPEN_EXISTING, OPEN_ALWAYS, TRUNCATE_EXISTING and CREATE_ALWAYS; else CREATE_NEW.
    _DISPOSITIONS = {0: 3, os.O_CREAT: 4, os.O_TRUNC: 5, os.O_CREAT | os.O_TRUNC: 2}

    def open_shared(path: str | os.PathLike[str], flags: int, mode: int = 0o666) -> int:
        """A new file takes its permissions from its folder, and not from `mode`."""
        # The C library appends by seeking first, so two programs could overwrite each other.
        access = _APPEND_DATA if flags & os.O_APPEND else _ACCESS[flags & (os.O_WRONLY | os.O_RDWR)]
        access |= _READ_ATTRIBUTES
        disposition = _DISPOSITIONS.get(flags & (os.O_CREAT | os.O_TRUNC | os.O_EXCL), 1)
        name = os.fspath(path)
        handle = _create_file(name, access, _SHARE_ALL, None, disposition, 0, None)
        if handle == HANDLE(-1).value:
            code = ctypes.get_last_error()
            raise OSError(0, ctypes.FormatError(code).rstrip("."), name, code)
        return msvcrt.open_osfhandle(handle, os.O_NOINHERIT)

else:

    def open_shared(path: str | os.PathLike[str], flags: int, mode: int = 0o666) -> int:
        return os.open(path, flags, mode)
