"""Which files changed since a server was last told. Most servers leave watching to the client."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

MAX_ENTRIES = 200_000
CREATED, CHANGED, DELETED = 1, 2, 3

Stamps = dict[str, tuple[int, int, int]]

_SETTINGS = (".toml", ".mod", ".work", "compile_commands.json", "compile_flags.txt", ".clangd")
_NOT_SOURCE = {"node_modules", "target", "__pycache__", "site-packages", "CMakeFiles"}


def stamps(root: Path, suffixes: Collection[str]) -> tuple[Stamps, bool]:
    """Stamp the files, and say whether that is all. Unlike a notification, a scan is never late."""
    found: Stamps = {}
    wanted = *suffixes, *_SETTINGS
    folders = [str(root)]
    entries = 0
    while folders and entries < MAX_ENTRIES:
        with suppress(OSError), os.scandir(folders.pop()) as listing:
            for entry in listing:
                entries += 1
                if entry.is_dir(follow_symlinks=False):
                    if entry.name not in _NOT_SOURCE and not entry.name.startswith("."):
                        folders.append(entry.path)
                elif entry.name.endswith(wanted):
                    with suppress(OSError):
                        status = entry.stat()
                        # On Windows, ctime is when the file was created.
                        changed = status.st_mtime_ns if os.name == "nt" else status.st_ctime_ns
                        found[entry.path] = changed, status.st_size, status.st_ino
    return found, not folders


def differences(old: Stamps, new: Stamps) -> dict[Path, int]:
    changed = (path for path, stamp in new.items() if old.get(path) != stamp)
    kinds = {Path(path): CHANGED if path in old else CREATED for path in changed}
    return kinds | {Path(path): DELETED for path in old.keys() - new.keys()}
