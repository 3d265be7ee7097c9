"""The debug events of some processes. Windows lets only one thread wait and answer."""

import struct
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from invivo.engines.win32 import api
from invivo.engines.win32.debuggee import Debuggee, Message
from invivo.formats.binary import DamagedError
from invivo.formats.windows.exceptions import CPP_EXCEPTION
from invivo.formats.windows.pe import Pe

EXCEPTION, _THREAD, _PROCESS, _THREAD_END, _PROCESS_END, _LOAD, _UNLOAD, _TEXT = range(1, 9)
HANDLED, NOT_HANDLED = 0x10002, 0x80010001
BREAKPOINTS, _SINGLE_STEPS = (0x80000003, 0x4000001F), (0x80000004, 0x4000001E)
# Closing a bad handle raises this only under a debugger.
_INVALID_HANDLE = 0xC0000008
_ERROR = 0xC
_SETTLING_MS, _MAX_TURNS, _MAX_EVENTS = 30, 20, 1000


class Debugger:
    """Answers each debug event, and sends those that matter to the server through `emit`."""

    def __init__(self, emit: Callable[[Message], None]) -> None:
        self.emit = emit
        self.debuggees: dict[int, Debuggee] = {}
        # Those that have had the break-in of the loader or of an attach.
        self.settled: set[int] = set()
        self._modules: dict[tuple[int, int], range] = {}
        # The threads whose last exception waits for its answer.
        self._dying: dict[int, int] = {}
        self._leaving: set[int] = set()
        newer = "WaitForDebugEventEx"
        self._wait = newer if api.exists(newer) else "WaitForDebugEvent"

    def next_event(self, milliseconds: int) -> bytes | None:
        event = api.buffer(176)
        return event.raw if api.number(self._wait, event, milliseconds) else None

    def handle(self, event: bytes) -> None:
        kind, pid, tid = struct.unpack_from("<III", event)
        answer: int | None = NOT_HANDLED if kind == EXCEPTION else HANDLED
        try:
            if kind == _PROCESS:
                self.debuggees[pid] = Debuggee(pid)
            if kind == EXCEPTION:
                answer = self._on_exception(self.debuggees[pid], tid, event)
            else:
                self._on_change(self.debuggees[pid], kind, tid, event)
        except (OSError, KeyError):
            # It was killed meanwhile, and its end is on the way.
            pass
        if answer is None:
            self._dying[pid] = tid
        else:
            api.number("ContinueDebugEvent", pid, tid, answer)

    def exception_in(self, event: bytes) -> tuple[list[Any], bool]:
        """Its thread, code, address and parameters, and whether this is its first chance."""
        fields = struct.unpack_from("<4xII4xI12xQI4x15QI", event)
        pid, tid, code, address, count, *parameters, is_first = fields
        mask = (1 << 8 * self.debuggees[pid].process.pointer_size) - 1
        # A 32-bit program also has breakpoints in its 64-bit loader.
        address = address if code in BREAKPOINTS and address >> 63 == 0 else address & mask
        return [tid, code, address, [each & mask for each in parameters[:count]]], bool(is_first)

    def is_dying(self, pid: int) -> bool:
        return pid in self._dying

    def resume(self, pid: int, walk: list[int] | None, parked: list[int]) -> None:
        debuggee = self.debuggees[pid]
        if debuggee.pending_events:
            self.emit(debuggee.pending_events.pop(0))
            return
        debuggee.resume(walk, parked)
        self._let_die(pid)

    def release(self, pid: int) -> None:
        """Traps that are under way are answered first, or they would end the process."""
        debuggee = self.debuggees[pid]
        self._leaving.add(pid)
        debuggee.clear()
        self._let_die(pid)
        for _turn in range(_MAX_TURNS):
            self._answer_all()
            if not debuggee.has_a_trap_under_way():
                break
            debuggee.release()
            time.sleep(_SETTLING_MS / 1000)
            debuggee.suspend()
        # It stays suspended until the end, because Wine calls every exception handled that is left.
        self._answer_all()
        api.number("DebugActiveProcessStop", pid)
        debuggee.release()
        if self.debuggees.pop(pid, None):
            debuggee.close()

    def _answer_all(self) -> None:
        for _event in range(_MAX_EVENTS):
            if (event := self.next_event(_SETTLING_MS)) is None:
                return
            self.handle(event)

    def _let_die(self, pid: int) -> None:
        if tid := self._dying.pop(pid, None):
            api.number("ContinueDebugEvent", pid, tid, NOT_HANDLED)

    def _on_change(self, debuggee: Debuggee, kind: int, tid: int, event: bytes) -> None:
        pid = debuggee.process.pid
        if kind in (_THREAD, _PROCESS):
            debuggee.add_thread(tid)
        if kind == _THREAD:
            (debuggee.thread_starts[tid],) = struct.unpack_from("<Q", event, 32)
        if kind in (_PROCESS, _LOAD):
            file, start = struct.unpack_from("<Q16xQ" if kind == _PROCESS else "<QQ", event, 16)
            if module := self._module(debuggee, file, start):
                name = "birth" if kind == _PROCESS else "load"
                self._report(debuggee, {"event": name, "tid": tid, "module": module})
        elif kind == _UNLOAD:
            (start,) = struct.unpack_from("<Q", event, 16)
            debuggee.forget(self._modules.pop((pid, start), range(0)))
            self._report(debuggee, {"event": "unload", "tid": tid, "start": start})
        elif kind == _THREAD_END:
            debuggee.remove_thread(tid)
            if self._has_only_fridas_threads(debuggee):
                # Alone, it would have ended with this thread.
                (code,) = struct.unpack_from("<I", event, 16)
                api.number("TerminateProcess", debuggee.process.handle, code)
        elif kind == _PROCESS_END:
            self.debuggees.pop(pid).close()
            self.emit({"event": "exit", "pid": pid, "code": struct.unpack_from("<I", event, 16)[0]})
        elif kind == _TEXT:
            address, is_wide, length = struct.unpack_from("<QHH", event, 16)
            data = debuggee.process.read(address, 2 * length if is_wide else length)
            text = data.decode("utf-16-le", "replace") if is_wide else _ansi(data)
            line = text.partition("\0")[0].removesuffix("\n") + "\n"
            as_sent = line.encode().decode("latin-1")
            self.emit({"event": "output", "stream": "debug", "data": as_sent})

    def _has_only_fridas_threads(self, debuggee: Debuggee) -> bool:
        """They begin in its library, but for the one that loaded that, which is in no module."""
        if not (frida := debuggee.frida_code):
            return False
        others = [x for (pid, _), x in self._modules.items() if pid == debuggee.process.pid]
        starts = [debuggee.thread_starts.get(tid, 0) for tid in debuggee.threads]
        rest = [each for each in starts if each not in frida]
        return len(rest) <= 1 and all(x and not any(x in y for y in others) for x in rest)

    def _module(self, debuggee: Debuggee, file: int, start: int) -> list[object] | None:
        name = api.buffer(1 << 16)
        length = api.number("GetFinalPathNameByHandleW", file, name, 1 << 15, 0) if file else 0
        api.close(file)
        length = length or api.number(
            "K32GetMappedFileNameW", debuggee.process.handle, start, name, 1 << 15
        )
        path = name.raw[: 2 * length].decode("utf-16-le", "replace").rstrip("\0")
        path = path.replace("\\\\?\\UNC", "\\").removeprefix("\\\\?\\")
        with suppress(DamagedError):
            pe = Pe(lambda at, size: debuggee.process.read(start + at, size))
            span = self._modules[debuggee.process.pid, start] = range(start, start + pe.size)
            if path.lower().endswith("\\ntdll.dll"):
                debuggee.system_code.append(span)
            if path.lower().endswith("\\frida-agent.dll"):
                debuggee.frida_code = span
            is_own = pe.pointer_size == debuggee.process.pointer_size or not pe.is_library
            return [path, start, pe.size, pe.timestamp] if is_own else None
        return None

    def _on_exception(self, debuggee: Debuggee, tid: int, event: bytes) -> int | None:
        raised, is_first = self.exception_in(event)
        pid, (_tid, code, address, _parameters) = debuggee.process.pid, raised
        found: Message | bool = False
        if is_first and code in BREAKPOINTS:
            self.settled.add(pid)
            found = debuggee.on_breakpoint(tid, address)
        elif is_first and code in _SINGLE_STEPS:
            found = debuggee.on_single_step(tid)
        elif code in BREAKPOINTS and debuggee.goes_on_after_traps:
            # No handler of the program's has taken it.
            found = debuggee.pass_over_trap(tid, address)
        if isinstance(found, dict):
            self._report(debuggee, found)
        if found or (is_first and code == _INVALID_HANDLE):
            return HANDLED
        debuggee.on_foreign_exception(tid)
        if is_first and pid not in self._leaving:
            debuggee.throws.note(debuggee.threads[tid], raised)
        kind = "throw" if code == CPP_EXCEPTION else "fault" if code >> 28 == _ERROR else ""
        if pid in self._leaving or (is_first and kind not in debuggee.stops_at):
            return NOT_HANDLED
        # Once it is answered, the thread's registers are those of the dispatcher.
        message = {"event": kind if is_first else "crash", "tid": tid, "raised": raised}
        self._report(debuggee, {**message, "registers": debuggee.threads[tid].registers()})
        return NOT_HANDLED if is_first else None

    def _report(self, debuggee: Debuggee, message: Message) -> None:
        message["pid"] = pid = debuggee.process.pid
        if pid in self._leaving:
            return
        if debuggee.suspend():
            self.emit(message)
        else:
            debuggee.pending_events.append(message)


def _ansi(data: bytes) -> str:
    with suppress(UnicodeDecodeError):
        return data.decode()
    return data.decode("mbcs", "replace")
