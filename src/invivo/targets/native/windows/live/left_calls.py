"""Sees a thread leave calls without returning: by an exception or a `longjmp`."""

from invivo.formats.windows import exceptions
from invivo.formats.windows.minidump import ThreadState
from invivo.targets.native.events import Thrown, Unwound
from invivo.targets.native.image import read_word
from invivo.targets.native.windows import faults
from invivo.targets.native.windows.live.exceptions import C_RUNTIME
from invivo.targets.native.windows.live.traced_process import TracedProcess

_BREAKPOINTS = "unwinding"
_UNWINDS = {8: "RtlUnwindEx", 4: "RtlUnwind"}
# On x86 these two do without the system's unwinder.
_CATCHES, _JUMPS = "__cxa_begin_catch", "longjmp"
_SP_IN_JMP_BUF = 16
_LONGJMP = 0x80000026
_BY_LONGJMP = "it was left by longjmp"


class LeftCalls:
    """Has breakpoints where the frame that goes on is known, and the frames below it are over."""

    def __init__(self, traced: TracedProcess) -> None:
        self.is_followed = False
        self._traced = traced
        self._functions: dict[int, str] = {}
        self._found_in: object = None
        self._last_thrown: dict[int, str] = {}

    def follow(self, is_wanted: bool) -> None:
        """It can block."""
        self.is_followed = is_wanted
        modules, size = self._traced.reader.modules, self._traced.image.pointer_size
        loaded = list(modules.all) if is_wanted else []
        if loaded == self._found_in:
            return
        wanted = [(x, _UNWINDS[size]) for x in loaded if x.is_called("ntdll")]
        if size == 4 and is_wanted:
            libraries = (x for x in loaded if x.name.startswith(("libstdc++", "libc++")))
            wanted += [(x, _CATCHES) for x in (*modules.searched(), *libraries)]
            wanted += [(x, _JUMPS) for x in loaded if C_RUNTIME.fullmatch(x.name)]
        self._functions = {at: name for x, name in wanted if (at := x.address_of(name))}
        self._found_in, self._traced.breakpoints[_BREAKPOINTS] = loaded, set(self._functions)

    def at(self, state: ThreadState, thrown: Thrown | None) -> Unwound | None:
        """What a stop of a thread says about its calls."""
        traced, registers = self._traced, state.registers
        if thrown and self.is_followed:
            self._last_thrown[state.id] = describe(thrown)
        if thrown or (name := self._functions.get(traced.arch.pc(registers))) is None:
            return None
        sp, read = traced.arch.sp(registers), traced.image.read
        reason = self._last_thrown.get(state.id, "it threw an exception")
        if name == _CATCHES:
            # The handler has called this function, which pushed a return address.
            return Unwound(range(sp + 4 + 1), reason)
        top = traced.argument(registers, 0)
        if name == _JUMPS:
            top, reason = (read_word(read, top + _SP_IN_JMP_BUF, 4) or 0) + 4, _BY_LONGJMP
        elif (code := read_word(read, traced.argument(registers, 2), 4)) in (None, _LONGJMP):
            reason = _BY_LONGJMP
        elif code and code >> 28 == 0xC and code in exceptions.NAMES:
            reason = f"it raised an exception: {faults.name_of(code)}"
        return Unwound(range(sp, top + 1), reason)


def describe(thrown: Thrown) -> str:
    what = f"it threw {next(iter(thrown.types), 'an exception')}"
    return f"{what}: {thrown.message}" if thrown.message else what
