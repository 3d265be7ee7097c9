"""Finds the natvis files that come with the engine."""

from pathlib import Path


def folders_for(binary: Path) -> list[Path]:
    return [x / "Extras/VisualStudioDebugging" for x in binary.parents if x.name == "Engine"]
