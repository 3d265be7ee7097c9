"""The rules of path names, which on Windows ignore case and can mean more than a file."""

import os
import re
from pathlib import PurePath, PureWindowsPath

from invivo.core.errors import Code, InvivoError

_DEVICE = re.compile(r"(?i)(con|conin\$|conout\$|prn|aux|nul|(com|lpt)[1-9¹²³]) *(\..*)?")
_FORBIDDEN = re.compile(r'[\x00-\x1f<>"|?*]')


def below(file: str, folder: str) -> str | None:
    """The path of `file` in `folder`, or None. It uses `/`, which JSON need not escape."""
    start = os.path.join(folder, "")
    if not folder or os.path.normcase((file + os.sep)[: len(start)]) != os.path.normcase(start):
        return None
    return file[len(start) :].replace(os.sep, "/")


def as_on_disk(path: PurePath) -> str:
    """The last name of an existing path, in the case that it has on disk."""
    if os.name != "nt":
        return path.name
    names, wanted = os.listdir(path.parent), os.path.normcase(path.name)
    alike = [path.name] if path.name in names else [x for x in names if x.lower() == wanted]
    # What is left is a short name, such as PROGRA~1.
    return alike[0] if alike else os.path.basename(os.path.realpath(path))


def check_windows_path(path: str) -> None:
    """Refuse what Windows would take for something other than the file of that name."""
    parsed = PureWindowsPath(path)
    if parsed.drive.startswith(("\\\\?", "\\\\.")):
        raise _bad_path(path, "is in the namespace of devices")
    if parsed.drive and not parsed.root and not parsed.drive.startswith("\\"):
        raise _bad_path(path, "depends on the current folder of its drive")
    for name in parsed.parts[1:] if parsed.anchor else parsed.parts:
        if ":" in name:
            raise _bad_path(path, "names an alternate data stream")
        if _DEVICE.fullmatch(name):
            raise _bad_path(path, "names a device")
        if name != ".." and name.endswith((".", " ")):
            raise _bad_path(path, "has a name that ends in a dot or space, which Windows drops")
        if _FORBIDDEN.search(name):
            raise _bad_path(path, "has a character that Windows does not allow in a name")


def _bad_path(path: str, reason: str) -> InvivoError:
    what = f"{path.encode(errors='backslashreplace').decode()} {reason}"
    return InvivoError(Code.BAD_ARGUMENTS, what, "Give a plain path, such as src/main.c")
