"""Frida in one process that a supervisor traces: injecting it, and placing its hooks."""

import asyncio
import os
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress

from invivo.core.calls import CallStats
from invivo.core.errors import InvivoError
from invivo.core.tasks import uninterrupted
from invivo.engines.frida import client
from invivo.engines.frida.client import Frida
from invivo.engines.frida.shared import FUNCTIONS, MEMORY_PATH, Record, TraceBuffer
from invivo.formats import linux
from invivo.targets.native.linux import procfs, traps
from invivo.targets.native.linux.control.traced_process import TracedProcess
from invivo.targets.native.linux.tracing.functions import Function
from invivo.targets.native.linux.tracing.trapping import Finished

_ATTEMPTS = 200
_AGENT = "frida-agent"
_C_LIBRARIES = ("libc.", "libc-", "ld-musl")
# The longest jump that Frida writes.
_FRIDAS_JUMP = 16


class UnhookableError(Exception):
    """Frida cannot be injected into a process. The message says why."""


class Hooks:
    """Frida's hooks in one process. They change only while the program's threads are suspended."""

    def __init__(self, frida: Frida, buffer: TraceBuffer) -> None:
        self._frida = frida
        self.buffer = buffer
        self._numbered: list[Function] = []
        # Overloads and clones share a name, and so the first one's number.
        self._rows: dict[str, int] = {}
        self._numbers: dict[Function, int] = {}
        # How many bytes each hook displaces.
        self.placed: dict[int, int] = {}
        self.refused: dict[Function, str] = {}
        self._wanted: dict[int, Function] = {}
        self._is_abandoned = False

    @property
    def is_alive(self) -> bool:
        return self._frida.is_alive and not self._is_abandoned

    def abandon(self) -> None:
        """Stop using the hooks: after a failed request, it is not known which there are."""
        self.buffer.deactivate()
        self._is_abandoned = True

    async def place(self, functions: Iterable[Function]) -> None:
        """Hook exactly these."""
        wanted = {x.address: x for x in functions if x not in self.refused and self._define(x)}
        if wanted == self._wanted:
            return
        described = {address: (x.size, x.room, self._numbers[x]) for address, x in wanted.items()}
        answers = await self._frida.place(described)
        self.placed = {address: x for address, x in answers.items() if isinstance(x, int)}
        self.refused |= {wanted[address]: x for address, x in answers.items() if isinstance(x, str)}
        self._wanted = {address: wanted[address] for address in self.placed}

    def record_only(self, functions: Iterable[Function]) -> None:
        """Make the recorder skip all other functions, since a fork keeps the hooks that it got."""
        callers = {(x.module.path, x.address): x.callers for x in functions}
        for number, x in enumerate(self._numbered):
            self.buffer.set_callers(number, callers.get((x.module.path, x.address), range(0)))

    def named(self, records: Iterable[Record | None]) -> Iterator[Finished | None]:
        for record in records:
            is_sound = record and record.function < len(self._numbered) and record.how < 3
            yield (self._numbered[record.function], record) if record and is_sound else None

    def innermost(self, tid: int) -> Finished | None:
        return next(self.named(self.buffer.open_calls(tid)), None)

    def stats(self) -> Iterator[tuple[Function, CallStats]]:
        traced = ((n, each) for n, each in enumerate(self._numbered) if each.selector)
        return ((each, self.buffer.stats(n)) for n, each in traced)

    async def close(self) -> None:
        """Unload Frida. That goes through the loader, so the process must be running or gone."""
        await self._frida.close()

    def _define(self, function: Function) -> bool:
        if function not in self._numbers and len(self._numbered) == FUNCTIONS:
            self.refused[function] = f"this trace has had {FUNCTIONS} hooks"
        elif function not in self._numbers:
            number = len(self._numbered)
            family = zlib.crc32(function.family.encode())
            self._numbers[function] = number
            row = self._rows.setdefault(function.name, number)
            self.buffer.define(number, function.plan, function.role, family, row)
            self.buffer.set_callers(number, function.callers)
            self._numbered.append(function)
        return function in self._numbers


def is_removable(function: Function) -> bool:
    return not function.module.is_program and not function.module.name.startswith(("libc.", "ld-"))


def obstacle(traced: TracedProcess) -> str:
    """What rules Frida out for this process, at any time."""
    modules, pid = traced.reader.modules, traced.pid
    try:
        client.find()
    except InvivoError as error:
        return f"{error.what}. {error.next_step}"
    program, status = modules.program, procfs.status_fields(pid)
    if not any(each.name.startswith(("ld-", "ld.")) for each in modules.loaded):
        return "the program is linked statically"
    if program and program.binary and traps.features_of(program.binary, b"").sanitized:
        return "the program has a sanitizer"
    if "shstk" in status.get("x86_Thread_features", ""):
        return "the program has a shadow stack"
    unwinders = (x for x in modules.loaded if x.name.startswith("libunwind.so.8"))
    if any(each.address_of(b"_Unwind_RaiseException") for each in unwinders):
        return "its exceptions go through libunwind"
    if len(status.get("NSpid", "").split()) > 1:
        return "the process has another pid namespace"
    if any(each.path == MEMORY_PATH for each in traced.process.mappings(files_only=True)):
        return "it has the Frida of another trace, or of the process that it was forked from"
    return ""


async def inject(traced: TracedProcess, is_ours: bool, is_suspended: bool) -> Hooks:
    """Lend the process to Frida. If it `is_suspended` it stays so; otherwise it runs on."""
    try:
        frida = await Frida.start("parent" if is_ours else "guardian")
    except InvivoError as error:
        raise UnhookableError(f"Frida did not start: {error.what}") from None
    try:
        return Hooks(frida, await uninterrupted(_attach(traced, frida, is_suspended)))
    except BaseException:
        await uninterrupted(frida.close())
        raise


async def _attach(traced: TracedProcess, frida: Frida, is_suspended: bool) -> TraceBuffer:
    supervisor, pid = traced.supervisor, traced.pid
    await _lend(traced, is_suspended)
    own: Collection[int] = ()
    try:
        buffer = await frida.attach(pid, _before_frida(traced))
        own = await frida.own_threads(procfs.threads(pid))
        agent = [x for x in traced.process.mappings(files_only=True) if _AGENT in x.path]
        buffer.ignore(own, range(agent[0].start, agent[-1].end) if agent else range(0))
        return buffer
    except InvivoError as error:
        # It can leave only while its threads run.
        await frida.close()
        raise UnhookableError(f"Frida could not attach: {error.what}") from None
    finally:
        with suppress(OSError):
            await supervisor.reclaim(pid)
        await supervisor.set_free(pid, own)
        traced.process.hide_threads(own)
        with suppress(InvivoError):
            traced.reader.update_modules()
        if not is_suspended:
            await supervisor.resume(pid)


def _before_frida(traced: TracedProcess) -> dict[str, tuple[int, bytes]]:
    """The C library's own functions. A program can have others of the same names."""
    libraries = (x for x in traced.reader.modules.loaded if x.name.startswith(_C_LIBRARIES))
    return {
        name: (address, module.stored(address, _FRIDAS_JUMP))
        for module in libraries
        for name in client.HOOKED_BY_FRIDA
        if (address := module.address_of(name.encode()))
    }


async def _lend(traced: TracedProcess, is_suspended: bool) -> None:
    supervisor, pid, modules = traced.supervisor, traced.pid, traced.reader.modules
    entry = linux.parse_auxv(modules.auxv)[linux.AT_ENTRY]
    safe: Sequence[tuple[int, int]] = [
        (each.start, each.end)
        for each in modules.loaded
        if not each.is_runtime and not each.address_of(b"malloc")
    ]
    for _attempt in range(1 if is_suspended else _ATTEMPTS):
        if not is_suspended and not await supervisor.suspend(pid):
            break
        if await supervisor.lend(pid, entry, [*safe, (entry, entry + 1)], os.getpid()):
            return
        if not is_suspended:
            await supervisor.resume(pid)
            await asyncio.sleep(0.001)
    if not is_suspended and procfs.state(pid) in "TtZ":
        raise UnhookableError("the process is stopped by a signal, or has no main thread")
    raise UnhookableError("its main thread came to no place where Frida can borrow it safely")
