"""Gives a program the variables that a guest wants it to start with.

Only a process itself may change its environment. So at the entry point, when its libraries are
ready and none of its own code has run, its first thread takes a detour that sets them.
"""

from contextlib import closing

from invivo.engines.win32 import injection
from invivo.engines.win32.process import Thread
from invivo.formats.windows import stubs
from invivo.formats.windows.minidump import ThreadState
from invivo.targets.api.platform import ExecOverride
from invivo.targets.native.windows.live.member import Debuggee

# A shared C runtime has a copy of the variables by then. A static one has yet to make it.
_SETTERS = (
    ("ucrtbased", "_wputenv_s"),
    ("ucrtbase", "_wputenv_s"),
    ("kernelbase", "SetEnvironmentVariableW"),
)
_BREAKPOINT = "environment"


class Environments:
    def __init__(self) -> None:
        self._changes: dict[Debuggee, dict[str, str]] = {}

    def amend(self, member: Debuggee, override: ExecOverride | None) -> None:
        """At its birth. A command cannot be changed here."""
        program, before = member.reader.modules.all[0], member.image.program.env
        if override and program.pe:
            self._changes[member] = {x: y for x, y in override.env.items() if before.get(x) != y}
            member.breakpoints[_BREAKPOINT] = {program.start + program.pe.entry}

    def divert(self, member: Debuggee, state: ThreadState) -> bool:
        """Returns whether the stop was for this. The thread comes to the entry point again."""
        if (entry := state.registers["rip"]) not in member.breakpoints.get(_BREAKPOINT, ()):
            return False
        del member.breakpoints[_BREAKPOINT]
        changes, process, setter = self._changes.pop(member), member.image.process, _setter(member)
        start = injection.place(
            process,
            stubs.size_for(*changes, *changes.values()),
            lambda at: stubs.setting_variables(process.pointer_size, at, setter, changes, entry),
        )
        with closing(Thread(process, state.id)) as thread:
            thread.change(rip=start)
        return True

    def forget(self, member: Debuggee) -> None:
        self._changes.pop(member, None)


def _setter(member: Debuggee) -> int:
    for library, function in _SETTERS:
        for module in member.reader.modules.named(library):
            if address := module.address_of(function):
                return address
    raise OSError("it has no function that sets a variable")
