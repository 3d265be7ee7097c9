"""Turns the exceptions, aborts and exit code of one process into failures."""

import dataclasses
import re

from invivo.formats.windows import exceptions
from invivo.formats.windows.minidump import LoadedModule, Raised, ThreadState
from invivo.targets.api.model import Failure, FailureKind
from invivo.targets.api.run_result import Severity
from invivo.targets.native.events import Exited, Faulted
from invivo.targets.native.windows import faults
from invivo.targets.native.windows.live.binaries import never_loaded
from invivo.targets.native.windows.live.traced_process import TracedProcess

C_RUNTIME = re.compile(r"(?:msvcrt|msvcr\d+|ucrtbase)d?\.dll", re.IGNORECASE)
_SIGABRT = 22


class FaultDecoder:
    """Windows shows an exception twice: before the handlers, and again if none takes it."""

    def __init__(self, traced: TracedProcess) -> None:
        self._traced = traced
        self._raise_functions: set[int] = set()
        self._last: Raised | None = None
        self._codes: set[int] = set()

    def catch_aborts_in(self, loaded: LoadedModule) -> None:
        """`abort` raises no exception in most C runtimes, so it needs a breakpoint."""
        module = self._traced.reader.modules.at(loaded.start)
        if module and C_RUNTIME.fullmatch(module.name):
            abort, raising = module.address_of("abort"), module.address_of("raise")
            aborts = self._traced.breakpoints.setdefault("aborts", set())
            aborts.update(filter(None, (abort, raising)))
            self._raise_functions.add(raising or 0)

    def abort_at(self, state: ThreadState) -> Raised | None:
        """What stands for an exception, if the stopped thread is about to abort."""
        traced, address = self._traced, self._traced.arch.pc(state.registers)
        if address not in traced.breakpoints.get("aborts", ()):
            return None
        is_raise = address in self._raise_functions
        if is_raise and traced.argument(state.registers, 0) & 0xFF != _SIGABRT:
            return None
        return Raised(state.id, exceptions.ABORT, address, ())

    def faulted(self, raised: Raised, state: ThreadState, is_fatal: bool) -> Faulted:
        sp = self._traced.arch.sp(state.registers)
        if self._last and _overflows_again(self._last, raised, sp):
            raised, is_fatal = self._last, True
        self._last = raised
        self._codes.add(raised.code)
        program, name = self._traced.image.program, faults.name_of(raised.code)
        return Faulted(
            program.pid,
            raised.thread,
            program.lineage,
            Severity.FATAL if is_fatal else Severity.SURVIVED,
            Failure(FailureKind.SIGNAL, name, name, pid=program.pid),
            key=raised,
            fatal_code=raised.code,
            may_be_caught=raised.code == exceptions.ABORT,
        )

    def exited(self, event: Exited) -> Exited:
        """An exit with an exception's code is a failure too, as when the loader gives up."""
        code = event.code
        if code and code in self._codes:
            event = dataclasses.replace(event, signal=f"exception {code:#010x}")
        if code >> 28 != 0xC or code not in exceptions.NAMES:
            return event
        summary = name = faults.name_of(code)
        if code == exceptions.DLL_NOT_FOUND and (missing := never_loaded(self._traced.ever_loaded)):
            summary += f" (imported and not loaded: {', '.join(missing[:5])})"
        failure = Failure(FailureKind.SIGNAL, summary, name, pid=event.pid)
        return dataclasses.replace(event, failure=failure)


def _overflows_again(earlier: Raised, raised: Raised, sp: int) -> bool:
    """After a stack overflow, the thread has faulted at the very end of its stack."""
    if earlier[:2] != (raised.thread, exceptions.STACK_OVERFLOW) or not raised.parameters[1:]:
        return False
    return raised != earlier and abs(sp - raised.parameters[1]) < 1 << 16
