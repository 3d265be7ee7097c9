"""Saves a suspended process as a core file, with the binaries that a rebuild would replace."""

import os
import shutil
from pathlib import Path

from invivo.core.text import size
from invivo.engines.frida.shared import MEMORY_PATH
from invivo.engines.preload import run_memory
from invivo.formats.elfcore import MAX_REGIONS, Core, Region, write_core
from invivo.formats.linux import Mapping
from invivo.formats.x86_64 import PAGE
from invivo.targets.api.report import Dump
from invivo.targets.native.linux.core import SAVED_FILES
from invivo.targets.native.linux.process import LiveProcess
from invivo.targets.native.symbols.gdb.binaries import Binary
from invivo.targets.native.symbols.gdb.modules import VDSO, Modules


def write_dump(process: LiveProcess, modules: Modules, dump: Dump, max_bytes: int) -> None:
    detailed = process.detailed_mappings()
    regions = [
        Region(mapping, 0, _wanted(mapping, fields, modules)) for mapping, fields in detailed
    ]
    in_use = sum(
        _bytes(fields, "Rss", "Swap")
        for (_, fields), each in zip(detailed, regions, strict=True)
        if each.stored > PAGE
    )
    if in_use > max_bytes or len(regions) > MAX_REGIONS:
        limit = f"{size(max_bytes)} (limits.state_mb)"
        raise OSError(f"the process uses {size(in_use)}, and the limit is {limit}")
    suspended = process.suspended
    assert suspended is not None
    core = Core(
        pid=process.pid,
        name=suspended.threads[0].name,
        arguments=" ".join(process.command),
        signal=suspended.signal,
        auxv=process.auxv(),
        threads={
            x.id: process.program_registers(x.registers, process.read) for x in suspended.threads
        },
        files=process.mappings(files_only=True),
        regions=regions,
    )
    dump.folder.mkdir(0o700, exist_ok=True)
    with open(os.open(dump.image, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as stream:
        write_core(stream, core, process.read)
    for module in modules.loaded:
        if module.is_users and module.binary:
            saved = dump.folder / SAVED_FILES / module.path.lstrip("/")
            _save(module.binary, saved)
            if module.debug:
                link = module.binary.elf.debug_link
                name = os.path.basename(link[0]) if link else f"{saved.name}.debug"
                _save(module.debug, saved.with_name(name))


def _wanted(mapping: Mapping, fields: dict[str, str], modules: Modules) -> int:
    """How much to save: what no file has, and each binary's first page, as the kernel does."""
    whole = mapping.end - mapping.start
    if mapping.path == VDSO:
        return whole
    if mapping.path.startswith(f"/memfd:{run_memory.NAME}"):
        # It has the commands of other processes, and nothing of this program's.
        return 0
    if "r" not in mapping.permissions or {"dd", "io"} & set(fields.get("VmFlags", "").split()):
        return 0
    if mapping.path == MEMORY_PATH:
        return 0
    module = modules.at(mapping.start)
    if _bytes(fields, "Anonymous", "Swap") or (module is None and _bytes(fields, "Rss")):
        return whole
    if not mapping.inode:
        # Untouched memory is zeros, but reading a vast reservation of it would take long.
        return whole if whole <= 1 << 28 else 0
    return PAGE if mapping.offset == 0 else 0


def _bytes(fields: dict[str, str], *names: str) -> int:
    return sum(int(fields.get(name, "0").split()[0]) << 10 for name in names)


def _save(binary: Binary, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(binary.handle, path)
    # Source files are judged stale against this time.
    os.utime(path, ns=(binary.status.st_atime_ns, binary.status.st_mtime_ns))
