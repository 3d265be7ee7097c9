"""Tells a trap that a program makes for a debugger from one that would kill it alone too."""

from contextlib import closing

from invivo.engines.proc_status import status_fields
from invivo.formats import linux
from invivo.formats.linux import SignalInfo
from invivo.targets.native.linux import procfs
from invivo.targets.native.symbols.gdb.binaries import open_each

# A program sees a debugger by a field of /proc/self/status, or by failing to trace itself.
_TRACER_FIELD = b"TracerPid"[:8]
_PTRACE = b"\0ptrace\0"


def is_for_a_debugger(pid: int, trap: SignalInfo) -> bool:
    """Whether the process itself made the trap, and has code that looks for a debugger."""
    own_pid = status_fields(pid).get("NSpid", str(pid)).split()[-1]
    if trap.sender not in (None, int(own_pid)):
        return False
    mappings = linux.parse_maps(procfs.read(pid, "maps"), files_only=True)
    code = (each.path for each in mappings if "x" in each.permissions)
    program = f"/proc/{pid}/exe"
    for path, binary in open_each([program, *(f"/proc/{pid}/root{each}" for each in code)]):
        with closing(binary):
            if binary.has_constant(_TRACER_FIELD) or (path == program and binary.mentions(_PTRACE)):
                return True
    return False
