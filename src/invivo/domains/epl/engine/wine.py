"""Elsewhere than on Windows, the tools of 易语言 run under Wine."""

import os
from pathlib import Path


def windows_path(path: Path) -> str:
    """Wine's drive Z: is the root."""
    return str(path) if os.name == "nt" else "Z:" + str(path).replace("/", "\\")
