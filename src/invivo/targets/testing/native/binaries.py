"""Which test framework a program's file has in it, and whether its arguments go to that alone."""

import mmap
import os
import re
import struct
from enum import Enum
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from invivo.formats import elf
from invivo.formats.elf import Elf
from invivo.formats.elf_main import MainFunction
from invivo.targets.api.platform import Program

NO_BREAKS = "--dt-no-breaks"

_MAX_REMEMBERED = 4096
# Compilers and interpreters are here. Searching them would slow every build.
_SYSTEM_FOLDERS = ("/usr/bin/", "/usr/sbin/", "/usr/lib/", "/usr/libexec/gcc/", "/bin/", "/sbin/")
_MAX_CONSTANTS_BYTES = 64 << 20
_MAX_SOURCES = 4096
_SOURCE_SUFFIX = re.compile(rb"\.(?:cpp|cc|cxx|C|cu|h|hpp)\0")
_MAX_MAIN_BYTES = 4096
# Enough for the frameworks' own `main`, and too little for one that reads options.
_MAX_STRIPPED_MAIN_BYTES = 320
# What a `main` that reads no arguments may call: the framework, the compiler's support, and C++
# functions without parameters.
_READS_NO_ARGUMENTS = re.compile(
    rb"_ZNK?(?:7doctest|5Catch)|_Z(?:nw|dl|da)|_Z.*v(?:\.\w+)*$|_ZN.*D[012]Ev|main\b"
    rb"|_Unwind_|__(?:cxa|stack_chk|clang|[atm]san|ubsan|gcov|llvm|cyg)_|mem(?:set|cpy)$"
)
_STARTS_THE_FRAMEWORK = re.compile(rb"_ZN(?:7doctest7Context3run|5Catch7Session\d+run)")
# With these, `main` chooses doctest's reporters or their stream by itself.
_CHOOSES_OUTPUT = re.compile(rb"_ZN7doctest7Context(?:7setCout|12clearFilters)")


class Framework(Enum):
    """A test framework for C or C++."""

    GOOGLETEST = "GoogleTest"
    CATCH2 = "Catch2"
    CATCH2_V2 = "Catch2 v2"
    DOCTEST = "doctest"


# A symbol or library that a program imports, and a text that it has if the framework is linked in.
_MARKS = {
    Framework.GOOGLETEST: ((b"libgtest", b"libgmock", b"_ZN7testing4Test"), b"stream_result_to"),
    Framework.CATCH2_V2: ((), b"--list-test-names-only"),
    Framework.CATCH2: ((b"libCatch2",), b"--allow-running-no-tests"),
    Framework.DOCTEST: ((b"_ZN7doctest7Context3run",), b"no-skipped-summary"),
}


class TestBinary(NamedTuple):
    """A binary's framework. `takes_flags` if only that reads the arguments, so more are safe."""

    framework: Framework | None = None
    takes_flags: bool = False


def examine(program: Program) -> TestBinary:
    """Find which framework a program has. Each file is searched only once."""
    if ".rodata" not in program.sections or program.path.startswith(_SYSTEM_FOLDERS):
        return TestBinary()
    try:
        status = os.stat(program.path)
        return _examine(program.path, (status.st_ino, status.st_size, status.st_mtime_ns))
    except (OSError, ValueError, struct.error):
        return TestBinary()


def has_text(program: Program, text: bytes) -> bool:
    """Whether a text is anywhere in the program's file."""
    try:
        with open(program.path, "rb") as file, _mapped(file.fileno()) as content:
            return content.find(text) >= 0
    except (OSError, ValueError):
        return False


def named_sources(program: Program) -> list[str]:
    """The C++ files whose `__FILE__` is in the program, as it is for each that declares a test."""
    try:
        with open(program.path, "rb") as file:
            offset, size = elf.parse_elf(file).sections.get(".rodata", (0, 0))
            file.seek(offset)
            data = file.read(min(size, _MAX_CONSTANTS_BYTES))
    except (OSError, ValueError):
        return []
    ends = islice(_SOURCE_SUFFIX.finditer(data), _MAX_SOURCES)
    names = (data[data.rfind(b"\0", 0, each.start()) + 1 : each.end() - 1] for each in ends)
    return [os.fsdecode(each) for each in names]


@lru_cache(_MAX_REMEMBERED)
def _examine(path: str, _version: tuple[int, ...]) -> TestBinary:
    with open(path, "rb") as file, _mapped(file.fileno()) as content:
        layout = elf.parse_elf(file)
        for framework, (imports, text) in _MARKS.items():
            is_imported = any(elf.contains(content, layout, ".dynstr", x) for x in imports)
            if is_imported or elf.contains(content, layout, ".rodata", text):
                # GoogleTest is configured through variables.
                needs_flags = framework in (Framework.CATCH2, Framework.DOCTEST)
                return TestBinary(framework, needs_flags and _takes_flags(path, content, layout))
    return TestBinary()


def _takes_flags(path: str, content: mmap.mmap, layout: Elf) -> bool:
    main = MainFunction(content, layout)
    if not main.code:
        return elf.contains(content, layout, ".dynstr", b"libCatch2Main")
    if ".symtab" not in layout.sections:
        is_named_so = "test" in os.path.basename(path).lower()
        return is_named_so and len(main.code) <= _MAX_STRIPPED_MAIN_BYTES
    if len(main.code) > _MAX_MAIN_BYTES:
        return False
    callees = main.callees()
    return (
        any(map(_STARTS_THE_FRAMEWORK.match, callees))
        and all(map(_READS_NO_ARGUMENTS.match, callees))
        and not any(map(_CHOOSES_OUTPUT.match, callees))
    )


def _mapped(descriptor: int) -> mmap.mmap:
    return mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ)
