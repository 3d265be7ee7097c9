"""One process under the supervisor: what is inserted in it, and whether it runs.

A process is stopped by suspending its threads, and never by leaving one of our exceptions pending.
So it can be detached from at any moment, and the other processes run on.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from invivo.engines.win32.process import EVERYTHING, Process, Thread
from invivo.engines.win32.throws import Throws

Message = dict[str, Any]

INT3 = b"\xcc"
_TRAP_AND_RETURN = INT3 + b"\xc3"
_TRAP_FLAG = 0x100
_LENGTH_CODES = {1: 0, 2: 1, 4: 3, 8: 2}


class Debuggee:
    """A debugged process. `stops_at` has the kinds of first-chance exception to report."""

    def __init__(self, pid: int) -> None:
        self.process = Process(pid, EVERYTHING)
        self.threads: dict[int, Thread] = {}
        self.throws = Throws(self.process)
        self.system_code: list[range] = []
        self.frida_code = range(0)
        # Where each thread began, if that is known.
        self.thread_starts: dict[int, int] = {}
        self.is_suspended = False
        self.stops_at: set[str] = set()
        # Once it has been under control, it may trap because of that until it is let go.
        self.goes_on_after_traps = False
        # What happened while it was suspended already.
        self.pending_events: list[Message] = []
        self.originals: dict[int, bytes] = {}
        self._inserted: dict[int, bytes] = {}
        self._wanted: dict[int, bytes] = {}
        # A thread's trap can arrive after its breakpoint has been taken out.
        self._ever_trapped: set[int] = set()
        self._watches: list[tuple[int, int]] = []
        self._was_watched = False
        self._suspended: set[int] = set()
        self._parked: set[int] = set()
        self._stepping: set[int] = set()
        self._alone: int | None = None
        self._walk: tuple[int, range] | None = None
        self._stopped_at: dict[int, int] = {}

    def add_thread(self, tid: int) -> None:
        with suppress(OSError):
            self.threads[tid] = thread = Thread(self.process, tid)
            if self.is_suspended or self._alone is not None:
                self._suspend([tid])
            if self._watches:
                thread.change(**self._debug_registers())

    def remove_thread(self, tid: int) -> None:
        for each in (self._suspended, self._stepping, self._parked):
            each.discard(tid)
        self.thread_starts.pop(tid, None)
        self.throws.forget_thread(tid)
        if thread := self.threads.pop(tid, None):
            thread.close()
        if tid == self._alone:
            self._rejoin()

    def suspend(self) -> bool:
        """Returns whether it was running."""
        was_running, self.is_suspended = not self.is_suspended, True
        self._suspend(list(self.threads))
        return was_running

    def resume(self, walk: Sequence[int] | None = None, parked: Sequence[int] = ()) -> None:
        """`walk` is a thread, and the code that it is to single-step out of."""
        self.is_suspended, self._parked = False, set(parked)
        if walk or self._alone is None:
            self._walk = (walk[0], range(*walk[1:])) if walk else None
        self._go_on()

    def park(self, parked: Sequence[int]) -> None:
        self._parked = set(parked)
        if not self.is_suspended:
            self._go_on()

    def configure(self, patches: Mapping[int, bytes], watches: Sequence[Sequence[int]]) -> None:
        self._wanted = dict(patches)
        lifted = self._stopped_at.get(self._alone or 0)
        self._insert({x: y for x, y in self._wanted.items() if x != lifted})
        if (wanted := [(address, size) for address, size in watches]) != self._watches:
            self._watches, self._was_watched = wanted, True
            for thread in self.threads.values():
                with suppress(OSError):
                    thread.change(**self._debug_registers())

    @contextmanager
    def only_for_a_call(self, tid: int, breakpoints: Collection[int]) -> Iterator[None]:
        """Have these breakpoints in place of all others, and no watchpoints in the thread."""
        before, thread = dict(self._inserted), self.threads[tid]
        self._insert(
            {x: y for x, y in before.items() if y != INT3} | dict.fromkeys(breakpoints, INT3)
        )
        if self._watches:
            thread.change(dr7=0)
        try:
            yield
        finally:
            self._insert(before)
            if self._watches:
                thread.change(**self._debug_registers())

    def resume_alone(self, tid: int) -> None:
        """Let one thread of the suspended process run, until the next `suspend`."""
        self._resume([tid])

    def forget(self, span: range) -> None:
        """A library was unloaded, and its patches with it."""
        for table in (self._inserted, self._wanted, self.originals):
            for address in [each for each in table if each in span]:
                del table[address]

    def on_breakpoint(self, tid: int, address: int) -> Message | bool:
        """The event to report, or else whether it was ours."""
        is_gone = address not in self._inserted and self.process.read(address, 1) != INT3
        if self._inserted.get(address) != INT3 and not (is_gone and address in self._ever_trapped):
            return self._is_a_break_in(tid, address)
        self.threads[tid].change(rip=address)
        # It will come again once the process runs.
        if is_gone or self.is_suspended or self._alone not in (None, tid):
            return True
        return self._stop(tid, address)

    def on_single_step(self, tid: int) -> Message | bool:
        was_stepping, thread = tid in self._stepping, self.threads[tid]
        self._stepping.discard(tid)
        registers = thread.registers()
        is_watch = self._was_watched and (registers["dr6"] & 15 or not was_stepping)
        if not (was_stepping or is_watch):
            return False
        if is_watch:
            thread.change(**self._debug_registers())
        if registers["flags"] & _TRAP_FLAG:
            thread.change(flags=registers["flags"] & ~_TRAP_FLAG)
        is_walking = has_arrived = False
        if self._walk and self._walk[0] == tid:
            is_walking, pc = True, registers["rip"]
            has_arrived = pc not in self._walk[1] or self._inserted.get(pc) == INT3
        is_reported = has_arrived or bool(is_watch and self._watches)
        if tid == self._alone:
            self._rejoin(may_run=not is_reported)
        elif is_walking and not is_reported and not self.is_suspended:
            self._step(tid)
        return self._stop(tid, registers["rip"]) if is_reported else True

    def pass_over_trap(self, tid: int, address: int) -> Message:
        """Make a thread go on after the program's own breakpoint instruction."""
        self.threads[tid].change(rip=address + 1)
        return {"event": "trap", "tid": tid}

    def on_foreign_exception(self, tid: int) -> None:
        """Its handler must not inherit a step."""
        if tid in self._stepping:
            self._stepping.remove(tid)
            self._clear_trap_flag(tid)
        if self._walk and self._walk[0] == tid:
            self._walk = None
        if tid == self._alone:
            self._rejoin()

    def clear(self) -> None:
        """Take everything out. It stays suspended, for the traps that are under way."""
        self.suspend()
        self._walk, self.stops_at, self._parked = None, set(), set()
        self.configure({}, [])
        self._alone = None
        for tid in self._stepping:
            self._clear_trap_flag(tid)

    def release(self) -> None:
        self.is_suspended = False
        self._resume(list(self._suspended))

    def has_a_trap_under_way(self) -> bool:
        """On a busy machine, a thread can take long from a breakpoint to its event."""
        # Asking also waits until each thread has really stopped.
        places = [each.registers().get("rip", 0) for each in self.threads.values()]
        return any({each, each - 1} & self._ever_trapped for each in places)

    def close(self) -> None:
        for thread in self.threads.values():
            thread.close()
        self.process.close()

    def _is_a_break_in(self, tid: int, address: int) -> bool:
        """The loader and an attach break in from ntdll, where `DebugBreak` can also end up."""
        if not self._is_system_code(address):
            return False
        if self.process.read(address, len(_TRAP_AND_RETURN)) != _TRAP_AND_RETURN:
            return True
        top = self.threads[tid].registers().get("rsp", 0)
        caller = int.from_bytes(self.process.read(top, self.process.pointer_size), "little")
        # The 64-bit loader of a 32-bit program has a stack of its own.
        return self._is_system_code(caller) or address >> 8 * self.process.pointer_size != 0

    def _is_system_code(self, address: int) -> bool:
        return any(address in each for each in self.system_code)

    def _stop(self, tid: int, address: int) -> Message:
        self._stopped_at[tid] = address
        return {"event": "stop", "tid": tid}

    def _go_on(self) -> None:
        """A thread on a breakpoint first steps over it alone, so that no other can miss it."""
        while self._alone is None and (waiting := self._stopped_at.keys() - self._parked):
            tid = waiting.pop()
            address = self._stopped_at[tid]
            if self._inserted.get(address) == INT3 and tid in self.threads:
                self._suspend([each for each in self.threads if each != tid])
                self._insert({x: y for x, y in self._wanted.items() if x != address})
                self._alone = tid
                self._step(tid)
            else:
                del self._stopped_at[tid]
        if self._alone is not None:
            self._resume([self._alone])
            return
        if self._walk and self._walk[0] not in self._stepping:
            self._step(self._walk[0])
        self._resume([each for each in self._suspended if each not in self._parked])

    def _rejoin(self, may_run: bool = True) -> None:
        self._stopped_at.pop(self._alone or 0, None)
        self._alone = None
        self._insert(self._wanted)
        if may_run and not self.is_suspended:
            self._go_on()

    def _step(self, tid: int) -> None:
        with suppress(OSError, KeyError):
            thread = self.threads[tid]
            thread.change(flags=thread.registers()["flags"] | _TRAP_FLAG)
            self._stepping.add(tid)

    def _clear_trap_flag(self, tid: int) -> None:
        with suppress(OSError, KeyError):
            thread = self.threads[tid]
            thread.change(flags=thread.registers()["flags"] & ~_TRAP_FLAG)

    def _insert(self, wanted: Mapping[int, bytes]) -> None:
        for address in [x for x, y in self._inserted.items() if wanted.get(x) != y]:
            with suppress(OSError):
                patch = self._inserted[address]
                if self.process.read(address, len(patch)) == patch:
                    self.process.write(address, self.originals[address])
            del self._inserted[address], self.originals[address]
        for address in wanted.keys() - self._inserted.keys():
            patch = wanted[address]
            original = self.process.read(address, len(patch))
            with suppress(OSError):
                if len(original) == len(patch) and original != patch:
                    self.process.write(address, patch)
                    self.originals[address], self._inserted[address] = original, patch
                    self._ever_trapped.add(address)

    def _debug_registers(self) -> dict[str, int]:
        registers = dict.fromkeys(("dr0", "dr1", "dr2", "dr3", "dr7"), 0)
        for number, (address, size) in enumerate(self._watches):
            registers[f"dr{number}"] = address
            registers["dr7"] |= 1 << 2 * number | (1 | _LENGTH_CODES[size] << 2) << 16 + 4 * number
        return registers

    def _suspend(self, tids: Sequence[int]) -> None:
        asked = [x for x in tids if x not in self._suspended and self.threads[x].suspend()]
        self._suspended.update(asked)

    def _resume(self, tids: Sequence[int]) -> None:
        for tid in self._suspended.intersection(tids):
            self._suspended.remove(tid)
            self.threads[tid].resume()
