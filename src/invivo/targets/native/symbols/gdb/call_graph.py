"""Which function a return address can belong to, judged by the call before it."""

import bisect
import re
from enum import IntEnum
from functools import cached_property

from invivo.formats import call_sites
from invivo.formats.frame_sizes import Instruction
from invivo.targets.native.image import read_word
from invivo.targets.native.symbols.gdb.reader import Reader

_MAX_TAIL_CALLS = 32
_LARGEST_FUNCTION = 1 << 20


class Reach(IntEnum):
    """How surely a call leads to a function."""

    NEVER = 0
    # The call, or a tail call after it, goes through a pointer.
    MAYBE = 1
    BY_NAME = 2


class CallGraph:
    """The program's code, read as far as one call of a tool needs it."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._read = reader.image.read
        self._listings: dict[int, list[Instruction]] = {}
        self._reaches: dict[tuple[int, int], Reach] = {}
        self._has_pointers: dict[int, bool] = {}

    @cached_property
    def _bounds_of_code(self) -> list[int]:
        code = (each for each in self._reader.image.mappings() if "x" in each.permissions)
        return [bound for each in code for bound in (each.start, each.end)]

    def is_code(self, address: int) -> bool:
        return bisect.bisect(self._bounds_of_code, address) % 2 == 1

    async def listing(self, address: int) -> list[Instruction]:
        """The function that holds an address, from its entry on. It is empty if none is known."""
        if address not in self._listings:
            module = self._reader.modules.at(address)
            span = module and module.function_at(address)
            lines = []
            if module and len(span or ()) < _LARGEST_FUNCTION:
                bounds = span and (span.start, span.stop)
                lines = await self._reader.ask("listing", address=address, bounds=bounds)
            self._listings[address] = [Instruction.parse(*each) for each in lines]
        return self._listings[address]

    async def reach(self, return_address: int, pc: int) -> Reach:
        """Whether the call before `return_address` leads to the function that holds `pc`."""
        if (key := (return_address, pc)) not in self._reaches:
            self._reaches[key] = await self._reach(return_address, pc)
        return self._reaches[key]

    async def may_be_called_by_pointer(self, pc: int) -> bool:
        """False if the module that holds the function only ever calls it by name."""
        if pc not in self._has_pointers:
            self._has_pointers[pc] = self._is_referred_to(await self.listing(pc), pc)
        return self._has_pointers[pc]

    async def _reach(self, return_address: int, pc: int) -> Reach:
        if not self.is_code(return_address - 1):
            return Reach.NEVER
        size = call_sites.LONGEST_CALL
        calls = call_sites.calls_before(self._read(return_address - size, size), return_address)
        callees = [self._linked(each.slot) if each.slot else each.target for each in calls]
        named = [each for each in callees if each and self.is_code(each)]
        if not named:
            code = self._read(return_address, call_sites.LONGEST_STUB)
            is_open = None in callees or call_sites.is_a_trampoline(code)
            return Reach.MAYBE if is_open else Reach.NEVER
        if not (function := await self.listing(pc)):
            return Reach.MAYBE
        return await self._through_tail_calls(named[0], {each.address for each in function})

    async def _through_tail_calls(self, callee: int, function: set[int]) -> Reach:
        reach, entries = Reach.NEVER, [callee]
        for entry in entries:
            if entry in function:
                return Reach.BY_NAME
            if len(entries) > _MAX_TAIL_CALLS:
                return Reach.BY_NAME if function.intersection(entries) else Reach.MAYBE
            for target in await self._jumps_out_of(entry):
                if target is None:
                    reach = Reach.MAYBE
                elif target not in entries:
                    entries.append(target)
        return reach

    async def _jumps_out_of(self, entry: int) -> list[int | None]:
        """Where a function can go on without a call. None stands for anywhere."""
        if slot := call_sites.slot_of_stub(self._read(entry, call_sites.LONGEST_STUB), entry):
            return [self._linked(slot)]
        listing = await self.listing(entry)
        own = {each.address for each in listing}
        jumps = [each.target for each in listing if each.is_a_jump and each.target not in own]
        return jumps if listing else [None]

    def _linked(self, slot: int) -> int | None:
        """What the loader put into a slot. Any other pointer may have changed since the call."""
        module = self._reader.modules.at(slot)
        is_linked = module and any(slot in module.section(x) for x in (".got", ".got.plt"))
        return read_word(self._read, slot) if is_linked else None

    def _is_referred_to(self, listing: list[Instruction], pc: int) -> bool:
        module = self._reader.modules.at(pc)
        if not listing or module is None or (binary := module.binary) is None:
            return True
        if (function := module.function_at(listing[0].address)) is None:
            return True
        # Tables of pointers, relocations and exported symbols all hold the address itself.
        # Code that is not relocated can also have it as an operand of 32 bits.
        size, alignment = (8, 8) if module.bias or function.start >> 32 else (4, 1)
        absolute = re.escape((function.start - module.bias).to_bytes(size, "little"))
        for load in binary.elf.loads:
            data, start = binary.read(load.offset, load.file_size), module.bias + load.address
            if any((start + x.start()) % alignment == 0 for x in re.finditer(absolute, data)):
                return True
            if self.is_code(start) and call_sites.may_refer_to(data, start, function):
                return True
        return False
