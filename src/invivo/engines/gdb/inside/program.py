"""Loading a program and its libraries."""

from __future__ import annotations

import importlib
import os
import sys
from contextlib import suppress

import gdb

from . import names, tableless
from .console import READS_XML, console
from .problems import RefusedError

_SETTINGS = (
    "confirm off",
    "width 0",
    "height 0",
    "may-call-functions off",
    "may-write-memory off",
    "may-write-registers off",
    "may-insert-breakpoints off",
    "print entry-values no",
    # gdb would take the language from the current frame, which is often libc's C.
    "language c++",
    "charset UTF-8",
    "max-value-size 16777216",
    "print frame-arguments none",
    "print elements 4",
    "print max-depth 1",
    "disassembly-flavor intel",
    "remotetimeout 60",
    "sysroot /" if READS_XML else "sysroot /nonexistent",
    "osabi GNU/Linux",
    "architecture i386:x86-64",
    "dcache line-size 1024",
    "dcache size 16384",
    "mem inaccessible-by-default off",
)
_printer_folders: set[str] = set()


def read_ahead(library: str) -> None:
    """Index a library that most programs load, in an inferior of its own.

    gdb shares that index with the program that is opened later. For the C library, making it is
    most of the time that a crash takes to explain.
    """
    console("add-inferior")
    try:
        console("inferior 2")
        with suppress(gdb.error):
            console(f"file {library}")
    finally:
        console("inferior 1")


def open_program(path: str | None, debug_folders: list[str], stub: str | None) -> None:
    """`path` and `stub` are names under /proc, which need no quoting."""
    for setting in _SETTINGS:
        console(f"set {setting}")
    usual = str(gdb.parameter("debug-file-directory"))
    gdb.set_parameter("debug-file-directory", ":".join([usual, *debug_folders]))
    try:
        if path:
            console(f"file {path}")
    except gdb.error as error:
        what = f"gdb cannot read the program: {error}"
        raise RefusedError("bad_file", what, "Rebuild it, or try a newer gdb") from None
    if stub:
        # One request then fetches a whole line of memory, however many fields are read from it.
        console("mem 0 0 ro cache")
        console(f"target remote {stub}")


def load_libraries(
    biases: dict[str, int],
    debug_files: dict[str, str],
    runtime: list[str],
    without_tables: list[int],
    libstdcxx: str | None,
    rust: str | None,
) -> None:
    """Load the stub's libraries. `debug_files` has those that gdb may not find by itself."""
    if READS_XML:
        console("sharedlibrary")
    else:
        for path in biases.keys() - set(map(names.module_of, gdb.objfiles())):
            console(f"add-symbol-file {path} -o {biases[path]:#x}")
    objfiles = gdb.objfiles()
    # When gdb dislikes the list it goes by file names instead, and may read a rebuilt library.
    known = names.PROGRAM, "/proc/", "system-"
    if not all(names.module_of(each).startswith(known) for each in objfiles):
        what = f"gdb {gdb.VERSION} ignored invivo's list of libraries"
        raise RefusedError("engine_failed", what, "Please report this")
    served = {each.owner.filename for each in objfiles if each.owner}
    for objfile in objfiles:
        debug_file = debug_files.get(names.module_of(objfile))
        if debug_file and not objfile.owner and objfile.filename not in served:
            objfile.add_separate_debug_file(debug_file)
    if len(gdb.inferiors()) > 1:
        # Or a search for a function would find the one that was read ahead too.
        console("remove-inferiors 2")
    names.reset(runtime)
    tableless.reset(without_tables)
    if libstdcxx and _add_folder(libstdcxx):
        importlib.import_module("libstdcxx.v6.printers").register_libstdcxx_printers(None)
    if rust and _add_folder(rust):
        importlib.import_module("gdb_lookup").register_printers(gdb.current_progspace())


def _add_folder(folder: str) -> bool:
    if folder in _printer_folders:
        return False
    _printer_folders.add(folder)
    sys.path.insert(0, folder)
    return True


def sources() -> list[str]:
    """The source files that the debug information names, as far as they exist here."""
    listing = console("info sources")
    files = {name for line in listing.splitlines() for name in line.split(", ")}
    return sorted(name for name in files if name.startswith("/") and os.path.isfile(name))
