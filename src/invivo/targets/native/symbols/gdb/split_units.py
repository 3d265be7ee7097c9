"""Checks the `.dwo` files of a module that was built with `-gsplit-dwarf`, before gdb reads it."""

import asyncio
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from invivo.core.text import count, printable
from invivo.formats import split_dwarf
from invivo.formats.elf import BadElfError
from invivo.targets.native.symbols.gdb.binaries import Binary
from invivo.targets.native.symbols.gdb.modules import Loaded

_MOST_NAMED = 3


async def check(modules: Iterable[Loaded], gdb_version: str) -> None:
    """Let gdb get past the units whose files are not there, and set each module's `lost_units`."""
    for each in modules:
        if each.lost_units is None and (file := each.debug or each.binary):
            # Most binaries lack this section, and need no thread to find that out.
            is_candidate = ".debug_addr" in file.elf.sections
            work = partial(_check, each, file, gdb_version)
            each.lost_units = await asyncio.to_thread(work) if is_candidate else ""


def _check(module: Loaded, file: Binary, gdb_version: str) -> str:
    with suppress(BadElfError, OSError):
        note = _prepare(file, module.path, gdb_version) if file.may_be_split else ""
        if note and module.binary and module.debug:
            # Or gdb would find the debug file beside it, and not take the copy of that.
            module.binary.give_gdb_a_copy(lambda copy: None)
        return note
    return ""


def _prepare(binary: Binary, path: str, gdb_version: str) -> str:
    with open(binary.handle, "rb") as stream:
        units = split_dwarf.skeletons(stream)
    home, package = os.path.dirname(path), f"{path}.dwp"
    version, packed = split_dwarf.package_index(package)
    crashes_gdb = version >= 5 and re.match(r"\D*13\.", gdb_version)
    if {each.id for each in units} <= packed and not crashes_gdb:
        return ""
    paths = {each: os.path.normpath(os.path.join(home, each.path)) for each in units}
    lost = [path for each, path in paths.items() if not split_dwarf.has_unit(path, each.id)]
    # gdb would take a package of another build instead of the files, but finds none for a copy.
    if lost or os.path.exists(package):
        binary.give_gdb_a_copy(partial(split_dwarf.make_skeletons_plain, units=units))
    if lost and crashes_gdb:
        return (
            f"{printable(package)} needs a newer gdb than 13: its code has lines but no variables"
        )
    return _note(lost) if lost else ""


def _note(paths: list[str]) -> str:
    names = [
        f"{printable(each)} is {'of another build' if os.path.exists(each) else 'missing'}"
        for each in paths[:_MOST_NAMED]
    ]
    if len(paths) > _MOST_NAMED:
        names.append(f"so are {count(len(paths) - _MOST_NAMED, 'more file')}")
    its = "its" if len(paths) == 1 else "their"
    return f"{', '.join(names)}: {its} code has lines but no variables; build it again"
