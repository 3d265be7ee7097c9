"""Finds the registers of each caller of a thread."""

import itertools
from collections.abc import Iterator
from functools import cache

from invivo.formats.binary import DamagedError, Read
from invivo.formats.pdb.database import FrameRule
from invivo.formats.windows import unwind_x64, unwind_x86, wrapper_frames, wrappers
from invivo.formats.windows.registers import Registers
from invivo.targets.native.arch import Arch
from invivo.targets.native.symbols.pdb.frame_variables import PhysicalFrame
from invivo.targets.native.symbols.pdb.modules import Module, Modules

MAX_FRAMES = 200_000
# The instructions at which a function without a rule has no frame: `ret`, the trap before one,
# and a prologue's first.
_FRAMELESS = b"\xc2", b"\xc3", b"\xcc\xc3", b"\x55", b"\x8b\xff\x55", b"\xff\x25"
_NO_FRAME = FrameRule(0, 0, 0, "")
_FRIDA = "frida"
# How many frames of the system's a call of the recorder can take.
_BELOW_THE_RECORDER = 8
_THREAD_STARTS = "BaseThreadInitThunk", "RtlUserThreadStart"


class StackWalk:
    """Unwinds x64 code by its unwind information, and x86 code by its PDB or its prologues."""

    def __init__(self, modules: Modules, read: Read, arch: Arch, top: Registers) -> None:
        self._modules, self._read, self._top = modules, read, top
        self._size = arch.pointer_size
        self._parameters = 0
        self._rule_at = cache(self._x86_rule)
        self._follows_a_call = cache(self._is_after_a_call)
        self.problem = ""

    def __iter__(self) -> Iterator[PhysicalFrame]:
        registers, is_top = self._outside_a_hook(), True
        for _depth in range(MAX_FRAMES):
            pc = registers["rip"]
            inside = pc if is_top else pc - 1
            frame = PhysicalFrame(registers, pc, inside, self._modules.at(inside))
            try:
                registers, is_top, start = self._caller(frame, is_top)
                base = registers["rsp"]
                registers = self._past_a_wrapper(registers)
                if registers["rip"] and registers["rsp"] <= frame.registers["rsp"]:
                    raise DamagedError("the stack is damaged")
            except DamagedError as error:
                name = frame.module.function_name(inside) if frame.module else ""
                self.problem = "" if name in _THREAD_STARTS else str(error)
                yield frame
                return
            yield frame._replace(base=base, start=start)
            if not registers["rip"]:
                return
        self.problem = f"it has more than {MAX_FRAMES:,} frames"

    def _outside_a_hook(self) -> Registers:
        """Where the program is, if the thread is in a trace's code or in what that has called."""
        now, is_top = self._top, True
        if not any(each.name.startswith(_FRIDA) for each in self._modules.all):
            return now
        for _depth in range(_BELOW_THE_RECORDER):
            inside = now["rip"] if is_top else now["rip"] - 1
            if (module := self._modules.at(inside)) is None:
                own = wrapper_frames.in_a_wrapper(now, self._size, self._read) if is_top else None
                return (
                    own or wrapper_frames.in_the_recorder(now, self._size, self._read) or self._top
                )
            if module.is_users and not module.name.startswith(_FRIDA):
                break
            try:
                now, is_top, _ = self._caller(
                    PhysicalFrame(now, now["rip"], inside, module), is_top
                )
            except DamagedError:
                break
            finally:
                self._parameters = 0
        return self._top

    def _caller(self, frame: PhysicalFrame, is_top: bool) -> tuple[Registers, bool, int | None]:
        module, now = frame.module, frame.registers
        # A call through a bad pointer has made no frame, unlike code that was made at run time.
        is_astray = module is None and is_top and not self._read(frame.inside, 1)
        may_be_generated = self._size == 4 and module is None and self._read(frame.inside, 1)
        if module is None and not (is_astray or may_be_generated):
            raise DamagedError(f"the code at {frame.inside:#x} is in no module")
        if self._size == 4:
            return self._x86_caller(frame, is_top, is_astray)
        if module and module.pe is None:
            remedy = "put this build of it beside the dump, or in debug_dirs"
            raise DamagedError(f"only {module.name} itself says what called it; {remedy}")
        if module is None or module.pe is None:
            return *unwind_x64.caller(None, 0, now, self._word, is_top), None
        if is_top or module.pe.function_entry(frame.inside - module.start):
            offset = frame.pc - module.start
            return *unwind_x64.caller(module.pe, offset, now, self._word, is_top), None
        start = _public_start(module, frame.inside)
        prologue = self._read(start, 32) if start else b""
        found = unwind_x64.caller_by_prologue(prologue, now, self._word)
        if not self._follows_a_call(found["rip"]):
            raise DamagedError("a function has no unwind information")
        return found, False, None

    def _x86_caller(
        self, frame: PhysicalFrame, is_top: bool, is_astray: bool
    ) -> tuple[Registers, bool, int | None]:
        now = frame.registers
        rule, entry = self._rule_at(frame.module, frame.inside, is_top)
        if is_top and (is_astray or self._read(frame.inside, 3).startswith(_FRAMELESS)):
            rule = rule or _NO_FRAME
        if rule is None and not now.get("rbp"):
            return {"rip": 0, "rsp": now["rsp"] + 4}, False, None
        tries = itertools.count()

        def returns_from_it(address: int) -> bool:
            """A stack is full of old return addresses, so one that is not where a prologue says
            it is counts only if its call is to this very function."""
            if entry is None or not next(tries):
                return self._follows_a_call(address)
            distance = (entry - address) % 2**32
            return self._read(address - 5, 5) == b"\xe8" + distance.to_bytes(4, "little")

        found, start = unwind_x86.caller(rule, now, self._word, self._parameters, returns_from_it)
        if rule is None and found["rip"] and not self._follows_a_call(found["rip"]):
            raise DamagedError("a function without a PDB keeps no frame pointer")
        if rule is None:
            found["rsp"] = self._before_aligning(now["rbp"], found["rip"]) or found["rsp"]
        self._parameters = rule.parameters if rule else 0
        return found, False, start

    def _before_aligning(self, frame: int, returns_to: int) -> int | None:
        """Find the true stack pointer, which GCC saves in a frame that it has aligned."""
        saved = (int.from_bytes(self._read(frame - 4 * n, 4), "little") for n in range(1, 6))
        wanted = returns_to.to_bytes(4, "little")
        nearby = (each for each in saved if 8 < each - frame < 80)
        return next((each for each in nearby if self._read(each - 4, 4) == wanted), None)

    def _x86_rule(
        self, module: Module | None, inside: int, is_top: bool
    ) -> tuple[FrameRule | None, int | None]:
        """Find the PDB's rule, or else make one from the prologue and return the start too."""
        if module is None or (pdb := module.pdb) is None:
            return None, None
        if rule := pdb.frame_rule(offset := inside - module.start):
            return rule, None
        if (start := _public_start(module, inside)) is None or pdb.function_at(offset):
            return None, None
        code = self._read(start, min(inside - start, 48))
        return unwind_x86.rule_from_prologue(code) if code or is_top else None, start

    def _past_a_wrapper(self, now: Registers) -> Registers:
        """Skip the frame of a trace's wrapper, which is no part of the program."""
        if not self._is_in_a_wrapper(now["rip"]) or "rbp" not in now:
            return now
        saved, address = self._word(now["rbp"]), self._word(now["rbp"] + self._size)
        return {**now, "rbp": saved, "rip": address, "rsp": now["rbp"] + 2 * self._size}

    def _is_in_a_wrapper(self, address: int) -> bool:
        return not self._modules.at(address) and self._read(address, 7) == wrappers.MARK

    def _is_after_a_call(self, address: int) -> bool:
        if self._is_in_a_wrapper(address):
            return True
        code = self._read(address - 7, 7)
        if len(code) < 7:
            return self._modules.at(address) is not None
        is_indirect = any(code[at] == 0xFF and code[at + 1] >> 3 & 7 == 2 for at in (0, 1, 3, 4, 5))
        return self._modules.at(address) is not None and (code[2] == 0xE8 or is_indirect)

    def _word(self, address: int) -> int:
        if len(data := self._read(address, self._size)) < self._size:
            raise DamagedError(f"the stack has no memory at {address:#x}")
        return int.from_bytes(data, "little")


def _public_start(module: Module, address: int) -> int | None:
    public = module.pdb.public_of(address - module.start) if module.pdb else None
    return module.start + public.value if public and public.value else None
