"""Adds to each thread's stack what it waits for, and who could end that."""

import re
from collections.abc import Sequence
from dataclasses import replace

from invivo.core.text import printable
from invivo.formats.windows.handles import KernelObject
from invivo.formats.windows.minidump import ThreadState
from invivo.targets.api.model import Thread, Wait, WaitKind
from invivo.targets.native.symbols.pdb.stacks import StackFrame, Unwinder
from invivo.targets.native.windows.lock_names import LockNames
from invivo.targets.native.windows.locks import Lock, Locks
from invivo.targets.native.windows.system_calls import SystemCall, name_of_call

Unwound = tuple[Thread, list[StackFrame]]

_ENTERING = re.compile(r"Rtl(?:Enter|pWaitFor|pWaitOn)CriticalSection")
_ACQUIRING = re.compile(r"(?:Rtl)?AcquireSRWLock")
_IN_A_STD_MUTEX = re.compile(r"_Mtx_lock|mtx_do_lock|_Cnd_\w*wait|std::_Mutex_base::lock")
_AWAITING_A_CONDITION = re.compile(r"(?:Rtl)?SleepConditionVariable|_Cnd_\w*wait")
_CONDITION_TYPES = re.compile(r"CONDITION_VARIABLE|condition_variable|\b_?[Cc]nd_t\b")
_MAINS = re.compile(r"w?(?:main|WinMain)(?:CRTStartup)?")
_WORDS = {"Mutant": "mutex", "Event": "event", "Semaphore": "semaphore"}


def unwind_thread(unwinder: Unwinder, state: ThreadState, depth: int) -> Unwound:
    """Unwind one thread, with what it waits for."""
    return unwind_threads(unwinder, [state], depth)[0]


def unwind_threads(unwinder: Unwinder, states: Sequence[ThreadState], depth: int) -> list[Unwound]:
    """Unwind several, so that a lock also has the name that its owner knows it by."""
    stacks = {each.id: _Stack(unwinder, *unwinder.thread(each, depth)) for each in states}
    unwound = []
    for stack in stacks.values():
        wait, lock = stack.wait(), stack.lock
        if wait and lock and lock.owner in stacks:
            held_as = stacks[lock.owner].names.at(lock.address, lock.size)
            wait = replace(wait, held_as="" if held_as == wait.what else held_as)
        unwound.append((replace(stack.thread, wait=wait, is_main=stack.is_main), stack.frames))
    return unwound


def awaited_objects(unwinder: Unwinder) -> dict[int, KernelObject]:
    """By handle, what all the threads wait for."""
    handles = []
    for state in unwinder.snapshot.threads:
        thread, frames = unwinder.thread(state, 1)
        handles += SystemCall(name_of_call(thread), unwinder, frames).handles
    return {x: found for x in set(handles) if (found := unwinder.snapshot.object_of(x))}


class _Stack:
    """One thread. `wait` also sets `lock`, if it finds one."""

    def __init__(self, unwinder: Unwinder, thread: Thread, frames: list[StackFrame]) -> None:
        self.thread, self.frames = thread, frames
        self.lock: Lock | None = None
        own = [frames[at] for at, each in enumerate(thread.frames) if not each.library]
        self.names = LockNames(unwinder, own)
        self._unwinder = unwinder
        self._call = SystemCall(name_of_call(thread), unwinder, frames)
        count = frames.index(own[0]) if own else len(thread.frames)
        self._inside = thread.frames[:count]

    @property
    def is_main(self) -> bool:
        if self._unwinder.snapshot.main_thread:
            return self.thread.id == self._unwinder.snapshot.main_thread
        if any(_MAINS.fullmatch(each.function) for each in self.thread.frames):
            return True
        program = next(iter(self._unwinder.modules.all), None)
        entry = program and program.pe and program.function_name(program.start + program.pe.entry)
        return bool(entry) and any(each.function == entry for each in self.thread.frames)

    def wait(self) -> Wait | None:
        call = self._call
        if not call.name:
            return None
        if call.name == "WaitForWorkViaWorkerFactory":
            return Wait(WaitKind.IDLE, "")
        if locks := self._locks_below(_ENTERING):
            return self._for_a_lock(locks.critical_section(), "critical section")
        if locks := self._locks_below(_ACQUIRING):
            if self._is_in_a_std_mutex():
                return self._for_a_lock(locks.std_mutex(call.argument(0)), "std::mutex")
            name = self.names.of_type(re.compile("SRWLOCK|shared_mutex"))
            return Wait(WaitKind.LOCK, name or "an SRW lock")
        timed = bool(call.has_timeout)
        if any(_AWAITING_A_CONDITION.match(each.function) for each in self._inside):
            name = self.names.of_type(_CONDITION_TYPES)
            what = f"condition {name}" if name else "a condition variable"
            return Wait(WaitKind.EVENT, what, has_timeout=timed)
        return replace(self._for_objects() or Wait(WaitKind.OTHER, call.name), has_timeout=timed)

    def _locks_below(self, function: re.Pattern[str]) -> Locks | None:
        found = [at for at, each in enumerate(self._inside) if function.match(each.function)]
        return (
            Locks(self._unwinder, self.thread.id, self.frames[: found[-1] + 1]) if found else None
        )

    def _is_in_a_std_mutex(self) -> bool:
        # Without its PDB, the function that `_Mtx_lock` jumps to has no name.
        frames = self.thread.frames[: len(self._inside) + 1]
        is_in_the_dll = any(each.module.lower().startswith("msvcp1") for each in frames)
        return is_in_the_dll or any(_IN_A_STD_MUTEX.match(each.function) for each in frames)

    def _for_a_lock(self, lock: Lock | None, kind: str) -> Wait:
        if lock is None:
            return Wait(WaitKind.LOCK, f"a {kind}")
        self.lock = lock
        name = self.names.at(lock.address, lock.size) or f"the {kind} at {lock.address:#x}"
        return Wait(WaitKind.LOCK, name, lock.owner)

    def _for_objects(self) -> Wait | None:
        call, own_pid = self._call, self._unwinder.image.pid
        objects = {
            x: self._unwinder.snapshot.object_of(x) or KernelObject("") for x in call.handles
        }
        # If one has ended, it can only be waiting for all.
        needs_all = call.needs_all or any(each.has_ended for each in objects.values())
        objects = {handle: each for handle, each in objects.items() if not each.has_ended}
        owned = [each for each in objects.values() if each.pid]
        threads = [each.tid for each in owned if each.tid and each.pid == own_pid]
        processes = tuple(each.pid for each in owned if each.pid != own_pid)
        if len(objects) == 1 and (named := self._for_one(*next(iter(objects.items())))):
            wait = named
        elif threads or processes:
            is_a_join = all(each.type == "Thread" for each in objects.values())
            wait = Wait(WaitKind.THREAD if is_a_join else WaitKind.OTHER, call.name)
            if all(each.type == "Process" for each in objects.values()):
                wait = Wait(WaitKind.CHILD, call.name)
        else:
            return None
        could_end = call.has_timeout is None or call.may_be_interrupted
        is_open = could_end or (len(owned) < len(objects) and not needs_all)
        any_one = len(objects) > 1 and not needs_all
        wait = replace(wait, processes=processes, any_one=any_one, is_open=is_open)
        return wait.with_owners(dict.fromkeys(threads))

    def _for_one(self, handle: int, found: KernelObject) -> Wait | None:
        if (word := _WORDS.get(found.type)) is None:
            return None
        name = self.names.of_handle(handle) or printable(found.name.rpartition("\\")[2])
        if found.type == "Mutant":
            return Wait(WaitKind.LOCK, name or "a mutex")
        return Wait(WaitKind.EVENT, f"{word} {name}") if name else None
