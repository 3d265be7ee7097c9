"""Says whether this kind of desktop serves a process, without loading its libraries."""

import sys

from invivo.core.errors import Code, InvivoError
from invivo.targets.api.surfaces import INSTALL, Surface


def surface_of(pid: int) -> Surface | None:
    if sys.platform != "linux":
        return None
    try:
        from invivo.ui.atspi.surface import Desktop
    except ImportError as error:
        raise InvivoError(Code.ENGINE_MISSING, f"windows need {error.name}", INSTALL) from None
    return Desktop(pid)
