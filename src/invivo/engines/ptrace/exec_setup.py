"""Changes to a process that has just executed a program, before any of that program runs."""

import itertools
import os
import signal
import struct
from collections.abc import Iterator, Sequence

from invivo.engines.ptrace import kernel, signals
from invivo.engines.ptrace.patches import memory_of

_SYSCALL = b"\x0f\x05"
EXECVE, PRCTL, PR_SET_PTRACER = 59, 157, 0x59616D61
_EXEC_STOP = signal.SIGTRAP | kernel.EVENT_EXEC << 8
_STEPPED = signal.SIGTRAP, _EXEC_STOP
_CHUNK = 512


def amend(pid: int, command: Sequence[str], environment: Sequence[str]) -> None:
    """Give it other arguments and variables. /proc goes on showing those that it was started with.

    The new vectors go below the kernel's, and the stack pointer is moved last, so a failure
    leaves the process as it was.
    """
    top = kernel.register(pid, "rsp")
    with memory_of(pid) as memory:
        words = _words(memory, top + 8)
        old = [*iter(words.__next__, 0), *iter(words.__next__, 0)]
        auxiliary = itertools.takewhile(lambda pair: pair[0], zip(words, words, strict=False))
        tail = [*itertools.chain.from_iterable(auxiliary), 0, 0]
        # Programs that set their title expect the kernel's strings where it put them.
        addresses = dict(zip(_strings(pid), old, strict=False))
        vector = [len(command)]
        for group in (command, environment):
            for text in map(os.fsencode, group):
                if text not in addresses:
                    top -= len(text) + 1
                    os.pwrite(memory, text + b"\0", top)
                    addresses[text] = top
                vector.append(addresses[text])
            vector.append(0)
        vector += tail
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
    kernel.swap_signal_mask(pid, mask)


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
    kernel.swap_signal_mask(pid, mask)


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
