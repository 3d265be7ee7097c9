"""Gives a program the variables that a runtime wants it to start with.

Only a process itself may change its environment. So at the entry point, when its libraries are
ready and none of its own code has run, its first thread takes a detour that sets them.
"""

from contextlib import closing

from invivo.engines.win32 import injection
from invivo.engines.win32.process import Thread
from invivo.formats.windows import stubs
from invivo.formats.windows.minidump import ThreadState
from invivo.targets.api.platform import ExecOverride
from invivo.targets.native.windows.live.traced_process import TracedProcess

# A shared C runtime has a copy of the variables by then. A static one has yet to make it.
_SETTERS = (
    ("ucrtbased", "_wputenv_s"),
    ("ucrtbase", "_wputenv_s"),
    ("kernelbase", "SetEnvironmentVariableW"),
)
_BREAKPOINT = "environment"


class Environments:
    """The variables that each new process is still to be given."""

    def __init__(self) -> None:
        self._changes: dict[TracedProcess, dict[str, str]] = {}

    def amend(self, traced: TracedProcess, override: ExecOverride | None) -> None:
        """Plan the variables of a new process. Its command cannot be changed here."""
        program, before = traced.reader.modules.all[0], traced.image.program.env
        if override and program.pe:
            self._changes[traced] = {x: y for x, y in override.env.items() if before.get(x) != y}
            traced.breakpoints[_BREAKPOINT] = {program.start + program.pe.entry}

    def is_at_entry(self, traced: TracedProcess, address: int) -> bool:
        return address in traced.breakpoints.get(_BREAKPOINT, ())

    def divert(self, traced: TracedProcess, state: ThreadState) -> None:
        """The thread sets the variables, and then comes to the entry point again."""
        entry = traced.arch.pc(state.registers)
        del traced.breakpoints[_BREAKPOINT]
        changes = self._changes.pop(traced)
        process, setter = traced.image.process, _setter(traced)
        start = injection.place(
            process,
            stubs.size_for(*changes, *changes.values()),
            lambda at: stubs.setting_variables(process.pointer_size, at, setter, changes, entry),
        )
        with closing(Thread(process, state.id)) as thread:
            thread.change(rip=start)

    def forget(self, traced: TracedProcess) -> None:
        self._changes.pop(traced, None)


def _setter(traced: TracedProcess) -> int:
    for library, function in _SETTERS:
        for module in traced.reader.modules.named(library):
            if address := module.address_of(function):
                return address
    raise OSError("it has no function that sets a variable")
