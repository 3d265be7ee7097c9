"""Sees a thread leave calls without returning: by an exception, a panic or a `longjmp`."""

import re

from invivo.engines.ptrace import long_jumps
from invivo.formats.x86_64 import Registers
from invivo.targets.native.events import Unwound
from invivo.targets.native.image import read_word
from invivo.targets.native.linux.control.traced_process import TracedProcess
from invivo.targets.native.symbols.gdb.modules import Loaded

PANICKED = "it panicked"

_THROWS, _CATCHES = b"__cxa_throw", b"__cxa_begin_catch"
_RAISES, _RECOVERS = b"_Unwind_RaiseException", b"__rust_panic_cleanup"
_JUMPS = [each.encode() for each in (*long_jumps.FUNCTIONS, "siglongjmp")]
# In the Itanium ABI, the type of an exception lies this far before its unwinder's header, and the
# object after that header.
_TYPE_BEFORE, _HEADER_SIZE = 80, 32
_OWN_TYPE = (b"\0++CCUNG", b"\0++CGNLC")
_RUST_HELPER = re.compile(r"std(?:\[\w+\])?::panicking::.*(?:cleanup|do_catch)")
_MAX_IN_FLIGHT = 256


class Unwinding:
    """`breakpoints` has the functions of the runtimes that tell of it."""

    def __init__(self, traced: TracedProcess) -> None:
        self.breakpoints: dict[int, bytes] = {}
        self._traced = traced
        self._found: dict[Loaded, dict[int, bytes]] = {}
        # The stack pointer at which each exception was thrown, since a thread can have many stacks.
        self._thrown_at: dict[int, int] = {}

    def throwers(self) -> set[int]:
        """A library that is linked with its own copy of the C++ runtime throws through that."""
        return {address for address, name in self._functions().items() if name == _THROWS}

    def follow(self, is_wanted: bool) -> None:
        found = self._functions() if is_wanted else {}
        self.breakpoints = {address: name for address, name in found.items() if name != _THROWS}

    async def at(self, registers: Registers) -> Unwound | None:
        """A thread is at one of the `breakpoints`, and is the one that gdb sees."""
        name, sp, argument = self.breakpoints[registers["rip"]], registers["rsp"], registers["rdi"]
        if name == _RAISES:
            self._thrown_at[argument] = sp
            if len(self._thrown_at) > _MAX_IN_FLIGHT:
                del self._thrown_at[next(iter(self._thrown_at))]
            return None
        if name in _JUMPS:
            target = long_jumps.target_sp(registers, self._traced.process.read)
            return Unwound(range(sp, target + 1), "it was left by longjmp") if target else None
        reason = PANICKED if name == _RECOVERS else await describe(self._traced, argument)
        # The handler has called this function, which pushed a return address.
        top = sp + 8
        if name == _RECOVERS:
            top = await self._sp_of_catcher()
        return Unwound(range(self._thrown_at.pop(argument, 0), top + 1), reason)

    def _functions(self) -> dict[int, bytes]:
        known, loaded = self._found, self._traced.reader.modules.loaded
        self._found = {each: known[each] if each in known else _find(each) for each in loaded}
        return {address: name for each in self._found.values() for address, name in each.items()}

    async def _sp_of_catcher(self) -> int:
        """Rust's handler calls through functions of its own."""
        frames = (await self._traced.reader.ask("position", limit=16))["frames"]
        physical = [(each["function"], sp) for each, sp, is_physical in frames if is_physical]
        outer = (sp for function, sp in physical[1:] if not _RUST_HELPER.search(function))
        return int(next(outer, physical[-1][1]))


def _find(module: Loaded) -> dict[int, bytes]:
    names = _THROWS, _RAISES, _CATCHES, _RECOVERS, *_JUMPS
    found = {module.address_of(name): name for name in names}
    if module.binary and module.binary.is_rust:
        # Rust mangles its names since 1.87.
        found[module.address_of(b"___rustc20_" + _RECOVERS, as_suffix=True)] = _RECOVERS
    return {address: name for address, name in found.items() if address}


async def describe(traced: TracedProcess, exception: int) -> str:
    """Say that something was thrown, given the unwinder's header of it."""
    read = traced.process.read
    kind = read(exception, 8)
    if kind in (b"MOZ\0RUST", b"TSUR\0ZOM"):
        return PANICKED
    if kind not in _OWN_TYPE:
        return "it threw an exception"
    type_info = read_word(read, exception - _TYPE_BEFORE)
    found = await traced.reader.ask(
        "thrown", type_info=type_info, thrown_object=exception + _HEADER_SIZE
    )
    return f"it threw {found['types'][0]}" + (f": {found['message']}" if found["message"] else "")
