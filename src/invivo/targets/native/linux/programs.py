"""Describes a process as a `Program`."""

import os
import time
from contextlib import closing, suppress

from invivo.targets.api.platform import Program
from invivo.targets.native.linux import procfs
from invivo.targets.native.symbols.gdb.binaries import open_each


def program_of(pid: int, lineage: tuple[int, ...] = ()) -> Program:
    variables = (os.fsdecode(each).partition("=") for each in procfs.words(pid, "environ"))
    sections: frozenset[str] = frozenset()
    for _path, binary in open_each([f"/proc/{pid}/exe"]):
        with closing(binary):
            sections = frozenset(binary.elf.sections)
    folder = "/"
    with suppress(OSError):
        folder = os.readlink(f"/proc/{pid}/cwd")
    since_boot = (procfs.start_time(pid) or 0) / os.sysconf("SC_CLK_TCK")
    return Program(
        pid,
        procfs.executable(pid),
        tuple(map(os.fsdecode, procfs.words(pid, "cmdline"))),
        folder,
        {name: value for name, _, value in variables if name},
        time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + since_boot,
        sections,
        lineage,
    )
