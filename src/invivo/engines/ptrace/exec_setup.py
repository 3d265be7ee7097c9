"""Changes to a process that has just executed a program, before any of that program runs."""

import itertools
import os
import signal
import struct
from collections.abc import Iterator, Sequence

from invivo.engines.proc_status import status_fields
from invivo.engines.ptrace import kernel, signals
from invivo.engines.ptrace.patches import memory_of

_SYSCALL = b"\x0f\x05"
EXECVE, PRCTL, PR_SET_PTRACER = 59, 157, 0x59616D61
_CLONE, _FORK, _CLONE_VM = 56, 57, 0x100
_EXEC_STOP = signal.SIGTRAP | kernel.EVENT_EXEC << 8
_STEPPED = signal.SIGTRAP, _EXEC_STOP
_CHUNK = 512


def amend(pid: int, command: Sequence[str], environment: Sequence[str]) -> None:
    """Give it other arguments and variables. /proc goes on showing those that it had."""
    with memory_of(pid) as memory:
        arguments, variables, _auxiliary = _vectors(pid, memory)
        # Programs that set their title expect the kernel's strings where it put them.
        known = dict(zip(_strings(pid), (*arguments, *variables), strict=False))
        words = (list(map(os.fsencode, group)) for group in (command, environment))
        _set_vectors(pid, memory, *([known.get(x, x) for x in group] for group in words))


def add_variables(pid: int, added: Sequence[str], in_place_of: int) -> None:
    """Add variables at the end, in the place of so many of the last ones."""
    with memory_of(pid) as memory:
        arguments, variables, _auxiliary = _vectors(pid, memory)
        kept = variables[: len(variables) - in_place_of]
        _set_vectors(pid, memory, arguments, [*kept, *map(os.fsencode, added)])


def _vectors(pid: int, memory: int) -> tuple[list[int], list[int], list[int]]:
    """The addresses of the arguments and of the variables, and the auxiliary vector."""
    words = _words(memory, kernel.register(pid, "rsp") + 8)
    arguments, variables = list(iter(words.__next__, 0)), list(iter(words.__next__, 0))
    pairs = itertools.takewhile(lambda pair: pair[0], zip(words, words, strict=False))
    return arguments, variables, [*itertools.chain.from_iterable(pairs), 0, 0]


def _set_vectors(
    pid: int, memory: int, arguments: Sequence[int | bytes], variables: Sequence[int | bytes]
) -> None:
    """Each item is a new string, or the address of one that is there.

    The new vectors go below the old ones, and the stack pointer is moved last, so a failure
    leaves the process as it was.
    """
    top, vector = kernel.register(pid, "rsp"), [len(arguments)]
    for group in (arguments, variables):
        for each in group:
            if isinstance(each, bytes):
                top -= len(each) + 1
                os.pwrite(memory, each + b"\0", top)
            vector.append(top if isinstance(each, bytes) else each)
        vector.append(0)
    vector += _vectors(pid, memory)[2]
    top = (top - 8 * len(vector)) & ~15
    os.pwrite(memory, struct.pack(f"<{len(vector)}Q", *vector), top)
    kernel.set_register(pid, "rsp", top)


def admit_tracers(pid: int, ancestor: int) -> None:
    """Under Yama, let the engines that descend from `ancestor` read it, though it is not theirs."""
    mask = kernel.swap_signal_mask(pid, signals.ALL_BUT_FAULTS)
    # The first step only returns from execve.
    _step(pid)
    state, start = kernel.save(pid), kernel.register(pid, "rip")
    with memory_of(pid) as memory:
        original = os.pread(memory, len(_SYSCALL), start)
        os.pwrite(memory, _SYSCALL, start)
        for name, value in {"rax": PRCTL, "rdi": PR_SET_PTRACER, "rsi": ancestor}.items():
            kernel.set_register(pid, name, value)
        _step(pid)
        os.pwrite(memory, original, start)
    kernel.restore(pid, state)
    kernel.set_signal_mask(pid, mask)


def admit_tracers_to_fork(pid: int, ancestor: int) -> None:
    """The same for a new process at its first stop, since a fork does not inherit it."""
    number, flags = kernel.register(pid, "orig_rax"), kernel.register(pid, "rdi")
    # A child of vfork is about to execute a program, and a sandbox could kill for the call.
    is_a_fork = number == _FORK or (number == _CLONE and not flags & _CLONE_VM)
    filters = {status_fields(each).get("Seccomp_filters") for each in (pid, os.getpid())}
    if not is_a_fork or len(filters) > 1:
        return
    mask, state = kernel.swap_signal_mask(pid, signals.ALL_BUT_FAULTS), kernel.save(pid)
    try:
        # It uses the instruction that has made the fork.
        again = kernel.register(pid, "rip") - len(_SYSCALL)
        call = {"rip": again, "rax": PRCTL, "rdi": PR_SET_PTRACER, "rsi": ancestor}
        for name, value in call.items():
            kernel.set_register(pid, name, value)
        _step(pid)
    finally:
        kernel.restore(pid, state)
        kernel.set_signal_mask(pid, mask)


def replace(pid: int, command: Sequence[str], environment: Sequence[str]) -> None:
    """Have it execute `command[0]` instead. It is then at the start of that program.

    If that cannot be executed, the process is left as it was.
    """
    mask = kernel.swap_signal_mask(pid, signals.ALL_BUT_FAULTS)
    # The first step only returns from execve.
    _step(pid)
    state, start = kernel.save(pid), kernel.register(pid, "rip")
    amend(pid, command, environment)
    arguments = kernel.register(pid, "rsp") + 8
    with memory_of(pid) as memory:
        original = os.pread(memory, len(_SYSCALL), start)
        os.pwrite(memory, _SYSCALL, start)
        path, variables = next(_words(memory, arguments)), arguments + 8 * (len(command) + 1)
        for name, value in {"rax": EXECVE, "rdi": path, "rsi": arguments, "rdx": variables}.items():
            kernel.set_register(pid, name, value)
        if _step(pid) != _EXEC_STOP:
            os.pwrite(memory, original, start)
            kernel.restore(pid, state)
    kernel.set_signal_mask(pid, mask)


def _step(pid: int) -> int:
    kernel.step(pid)
    # Without reaping: if it is killed meanwhile, the tracer must still hear of that.
    seen = os.waitid(os.P_PID, pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT | kernel.WAIT_ALL)
    if not (seen and seen.si_code == os.CLD_TRAPPED and seen.si_status in _STEPPED):
        raise ProcessLookupError
    os.waitpid(pid, kernel.WAIT_ALL)
    return seen.si_status


def _words(memory: int, address: int) -> Iterator[int]:
    while chunk := os.pread(memory, _CHUNK, address):
        yield from memoryview(chunk[: len(chunk) & ~7]).cast("Q")
        address += len(chunk)


def _strings(pid: int) -> Iterator[bytes]:
    for name in ("cmdline", "environ"):
        with open(f"/proc/{pid}/{name}", "rb") as file:
            yield from file.read().split(b"\0")[:-1]
