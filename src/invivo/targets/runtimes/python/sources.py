"""The files of Python frames."""

import os
import re

from invivo.targets.runtimes.base.decoding import Decoder

_LIBRARY = re.compile(r"^<(?!string>|stdin>)|/(?:site|dist)-packages/|/lib(?:64)?/python3\.\d+t?/")
_OURS = os.path.normcase(os.path.dirname(__file__) + os.sep)
_DEBUGGER = os.path.normcase("/_vendored/pydevd/")
# The clock of file times is coarser than that of a process's start.
_MARGIN_S = 0.02


def is_library(file: str) -> bool:
    if os.name == "nt":
        file = file.lower().replace("\\", "/")
        # The standard library has no version in its path, and a console script is in its program.
        folders = (file[: each.end()] for each in re.finditer("/lib/", file))
        if file.endswith(".exe/__main__.py") or any(os.path.isfile(f"{x}os.py") for x in folders):
            return True
    marker = os.path.join(os.path.dirname(file), "..", "pyvenv.cfg")
    return bool(_LIBRARY.search(file)) or ("/bin/" in file and os.path.exists(marker))


def is_machinery(file: str) -> bool:
    file = os.path.normcase(file)
    return file.startswith(_OURS) or _DEBUGGER in file


def decoder(started: float) -> Decoder:
    """A decoder for which a file is stale if it changed after the process started."""
    return Decoder(lambda frame: (frame, started + _MARGIN_S))
