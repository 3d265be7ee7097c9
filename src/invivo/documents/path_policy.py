"""Which paths the document tools may read, and which they may change."""

import errno
import os
from pathlib import Path

from invivo.core.config import FILE_NAME
from invivo.core.errors import Code, InvivoError
from invivo.core.paths import below
from invivo.core.policy import Policy
from invivo.core.sharing import is_in_use
from invivo.core.text import printable

_WHEN_DENIED = (
    "Check its permissions, that it is not read-only, and that no program uses it or a file in it"
    if os.name == "nt"
    else "Check its owner and mode"
)


class PathPolicy:
    """Keeps paths in the workspace, away from the state folder and `invivo.toml`."""

    def __init__(self, policy: Policy, state_folder: Path) -> None:
        self._policy = policy
        self.root = Path(os.path.realpath(policy.workspace))
        self._state = Path(os.path.realpath(state_folder))
        self._private = "" if self.root.is_relative_to(self._state) else str(self._state)

    def is_private(self, real: str) -> bool:
        """Whether it is in the state folder, which may be in the workspace and has secrets."""
        return below(real, self._private) is not None

    def real(self, path: str) -> Path:
        real = self._policy.inside(path)
        if self.is_private(str(real)):
            what = f"{self.name(real)} is in invivo's state folder"
            raise InvivoError(Code.PERMISSION_DENIED, what, "Use another path")
        return real

    def entry(self, path: str) -> Path:
        """Like `real`, but a link at the end is not followed."""
        real = self.real(path)
        given = Path(os.path.expanduser(path))
        return real if given.name in ("", "..") else self.real(str(given.parent)) / given.name

    def allow_change(self, path: Path) -> None:
        """Raise if `path` must not be changed. It came from `entry`, perhaps long ago."""
        if self.real(str(path.parent)) != path.parent:
            what = f"{self.name(path.parent)} has become a link"
            raise InvivoError(Code.STALE, what, "Put the folder back first")
        config = self.root / FILE_NAME
        # Links can make any path a part of the way to the configuration.
        way = [config]
        while way[-1].is_symlink() and len(way) < 40:
            way.append(Path(os.path.normpath(way[-1].parent / os.readlink(way[-1]))))
        is_on_the_way = any(x.is_relative_to(path) for x in (*way, Path(os.path.realpath(config))))
        is_the_same = config.exists() and path.exists() and config.samefile(path)
        has_its_name = path.parent == self.root and path.name.lower() == FILE_NAME
        if is_on_the_way or is_the_same or has_its_name:
            what = f"no tool may change {FILE_NAME}, because it names commands to run"
            raise InvivoError(Code.PERMISSION_DENIED, what, "Ask the user to change it")
        if self._state.is_relative_to(path):
            what = f"{self.name(path)} holds invivo's state folder"
            raise InvivoError(Code.PERMISSION_DENIED, what, "Use another path")

    def name(self, path: object) -> str:
        return below(shown := printable(str(path)), printable(str(self.root))) or shown

    def failure(self, error: OSError, outcome: str = "") -> InvivoError:
        what = f"{error.strerror}{outcome}"
        if error.filename:
            what = f"{self.name(error.filename)}: {what}"
        if is_in_use(error):
            what = f"another program has {self.name(error.filename)} open{outcome}"
            return InvivoError(Code.BUSY, what, "Close it there, and call again")
        if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
            return InvivoError(Code.PERMISSION_DENIED, what, _WHEN_DENIED)
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO):
            return InvivoError(Code.STORAGE_FAILED, what, "Make room on that disk, and call again")
        return InvivoError(Code.BAD_FILE, what, "Check the path")
