"""Finds the frame pointer of a thread that was not stopped. Linux shows only its sp and its pc.

Until a function saves that register, it has the value that the innermost function with a frame
pointer gave it. That function's code says how far above its sp this is, and the stack must confirm
it.
"""

import math
from array import array
from itertools import pairwise
from typing import NamedTuple

from invivo.formats.binary import Read
from invivo.formats.frame_sizes import Size, frame_size
from invivo.formats.linux import mapping_at
from invivo.formats.x86_64 import Registers
from invivo.targets.native.image import read_word
from invivo.targets.native.symbols.gdb.call_graph import CallGraph, Reach
from invivo.targets.native.symbols.gdb.reader import Reader

_WORD = 8
_LARGEST_SEARCH = 16 << 20
_MAX_CANDIDATES = 64
_MAX_FRAMES = 512


class UnknownFramePointerError(Exception):
    """The frame pointer cannot be told for certain. The message says why."""


class _Frame(NamedTuple):
    pc: int
    # An address inside the function: that of a return address can be past its end.
    inside: int
    is_a_signal: bool


class FramePointers:
    """Recovers the frame pointers for the threads of one snapshot."""

    def __init__(self, reader: Reader, read: Read) -> None:
        self._reader = reader
        self._read = read
        self._name = reader.image.arch.frame_register
        self._code = CallGraph(reader)
        self._sizes: dict[int, Size | None] = {}
        self._confirmed: set[tuple[int, int]] = set()

    async def complete(self, registers: Registers) -> Registers:
        """Add the frame pointer, if the stack cannot be unwound without it."""
        self._reader.look_at(self._read, registers)
        if (
            stuck := await self._reader.ask("frame_needing_its_pointer", limit=_MAX_FRAMES)
        ) is None:
            return registers
        *place, sp = stuck
        frame = _Frame(*place)
        if frame.pc not in self._sizes:
            self._sizes[frame.pc] = frame_size(await self._code.listing(frame.inside), frame.pc)
        if (size := self._sizes[frame.pc]) is None:
            raise UnknownFramePointerError("the size of the last frame is not known")
        if size.least == size.most:
            registers = {**registers, self._name: sp + size.least}
            await self._confirm(frame, registers, sp)
            return registers
        return {**registers, self._name: await self._search(frame, registers, sp, size)}

    async def _confirm(self, frame: _Frame, registers: Registers, sp: int) -> None:
        return_address = read_word(self._read, registers[self._name] + _WORD) or 0
        # The threads of a pool share this pair.
        if (frame.pc, return_address) not in self._confirmed:
            is_a_caller = await self._code.reach(return_address, frame.inside)
            callers = (await self._chain(registers, sp, 2))[0][1:] if is_a_caller else []
            if not callers or callers[0].pc != return_address:
                raise UnknownFramePointerError("the stack shows no call of the last frame")
            self._confirmed.add((frame.pc, return_address))

    async def _search(self, frame: _Frame, registers: Registers, sp: int, size: Size) -> int:
        """Try each place. Frames that returned long ago can fit too, so only one may be left."""
        ambiguous = UnknownFramePointerError("the size of the last frame varies")
        candidates = await self._candidates(frame, sp, size)
        if len(candidates) > _MAX_CANDIDATES:
            raise ambiguous
        chains = {}
        for pointer in candidates:
            chain, is_whole = await self._chain({**registers, self._name: pointer}, sp, _MAX_FRAMES)
            if await self._is_possible(chain, is_whole):
                chains[pointer] = chain
        if len(chains) > 1:
            # The outermost frame calls the C library's start of a thread through a pointer too.
            chains = {
                pointer: x for pointer, x in chains.items() if x[2:] or not self._unwinds(x[1])
            }
        if len(chains) != 1:
            raise ambiguous
        pointer, chain = chains.popitem()
        # If the function is its own caller, that outer call may be the only one that is left.
        own = {each.address for each in await self._code.listing(frame.inside)}
        is_recursive = math.isinf(size.most) and any(each.pc in own for each in chain[1:])
        if is_recursive or not self._unwinds(chain[1]):
            raise ambiguous
        return pointer

    async def _candidates(self, frame: _Frame, sp: int, size: Size) -> list[int]:
        """Each address within `size` that has a return address of this function above it."""
        start, span = sp + size.least, size.most - size.least + 2 * _WORD
        if math.isinf(span):
            stack = mapping_at(self._reader.image.mappings(), sp)
            span = stack.end - start if stack else 0
        data = self._read(start, int(span)) if 0 < span <= _LARGEST_SEARCH else b""
        words = array("Q", data[_WORD : len(data) // _WORD * _WORD])
        code = filter(self._code.is_code, set(words))
        reaches = {each: await self._code.reach(each, frame.inside) for each in code}
        has_doubts = Reach.MAYBE in reaches.values()
        by_pointer = has_doubts and await self._code.may_be_called_by_pointer(frame.inside)
        least = Reach.MAYBE if by_pointer else Reach.BY_NAME
        fitting = {each for each, reach in reaches.items() if reach >= least}
        return [start + _WORD * at for at, word in enumerate(words) if word in fitting]

    async def _chain(self, registers: Registers, sp: int, limit: int) -> tuple[list[_Frame], bool]:
        """The frames from the one at `sp` on, and whether they end as a stack does."""
        self._reader.look_at(self._read, registers)
        frames, is_whole = await self._reader.ask("frames_from", sp=sp, limit=limit)
        return [_Frame(*each) for each in frames], is_whole

    async def _is_possible(self, chain: list[_Frame], is_whole: bool) -> bool:
        for callee, caller in pairwise(chain):
            if callee.is_a_signal:
                continue
            if not await self._code.reach(caller.pc, callee.inside):
                return False
            if not self._unwinds(caller):
                # Without unwind information, as in generated code, a true stack breaks here too.
                return True
        return is_whole and len(chain) > 1

    def _unwinds(self, frame: _Frame) -> bool:
        module = self._reader.modules.at(frame.inside)
        return frame.is_a_signal or bool(module and module.function_at(frame.inside))
