"""Tells the program of a plain run that it has no debugger, so that it acts as it does alone.

The flag in its PEB stays set, since the system reads it to decide who gets an unhandled exception.
"""

from contextlib import closing, suppress

from invivo.engines.win32.process import Thread
from invivo.formats.windows.minidump import LoadedModule, ThreadState
from invivo.targets.native.windows.live.traced_process import TracedProcess

# xor eax, eax; ret
_RETURN_FALSE = b"\x31\xc0\xc3"
_BREAKPOINT = "remote debugger"


def hide_in(traced: TracedProcess, loaded: LoadedModule) -> None:
    """The functions of the same names in kernel32 jump to those in kernelbase."""
    module = traced.reader.modules.at(loaded.start)
    if module is None or module.name.lower() != "kernelbase.dll":
        return
    if address := module.address_of("IsDebuggerPresent"):
        traced.stubs[address] = _RETURN_FALSE
    # It can also ask about other processes, so its argument has to be seen.
    if address := module.address_of("CheckRemoteDebuggerPresent"):
        traced.breakpoints[_BREAKPOINT] = {address}


def answer(traced: TracedProcess, state: ThreadState) -> None:
    """If the stopped thread is asking whether its own process is debugged, return no for it."""
    registers, size = state.registers, traced.image.pointer_size
    if traced.arch.pc(registers) not in traced.breakpoints.get(_BREAKPOINT, ()):
        return
    process, result = (traced.argument(registers, each) for each in range(2))
    if process != (1 << 8 * size) - 1:
        return
    top = traced.arch.sp(registers)
    caller = int.from_bytes(traced.image.read(top, size), "little")
    # With a bad pointer, the function itself is left to fail.
    with suppress(OSError), closing(Thread(traced.image.process, state.id)) as thread:
        traced.image.process.write(result, bytes(4))
        # On x86, the callee removes its two arguments.
        thread.change(rip=caller, rsp=top + (8 if size == 8 else 12), rax=1)
