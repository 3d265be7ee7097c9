"""Reads the build information that the linker puts in a Go program."""

import re
from contextlib import suppress
from typing import NamedTuple

from invivo.formats.sections import sections_of

SECTION = ".go.buildinfo"

_MAX_BYTES = 1 << 20
_VERSION = re.compile(rb"go1\.(\d{1,4})")
_TEST_PATH = re.compile(rb"path\t(\S+)\.test\n")


class GoBuild(NamedTuple):
    """How a Go program was built."""

    tested_package: str = ""  # The import path of a test binary's package.
    detects_races: bool = False
    minor: int = 0  # 26 for Go 1.26.


def build_of(program: str) -> GoBuild:
    with suppress(OSError), open(program, "rb") as file:
        if span := sections_of(program).get(SECTION):
            file.seek(span.offset)
            notes = file.read(min(span.size, _MAX_BYTES))
            test = _TEST_PATH.search(notes)
            package = test[1].decode(errors="replace") if test else ""
            version = _VERSION.search(notes[:64])
            minor = int(version[1]) if version else 0
            return GoBuild(package, b"\nbuild\t-race=true\n" in notes, minor)
    return GoBuild()
