"""Says whether this kind of desktop serves a process, without loading its libraries."""

import sys

from invivo.targets.api.surfaces import Surface


def surface_of(pid: int) -> Surface | None:
    if sys.platform == "win32":
        from invivo.ui.win32.surface import Desktop

        return Desktop(pid)
    return None
