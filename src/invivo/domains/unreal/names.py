"""Decodes an FName, which is an index into the blocks of the name pool and a number."""

from collections.abc import Callable
from dataclasses import dataclass, field

from invivo.domains.unreal.catalog import POINTER, Type
from invivo.domains.unreal.errors import CorruptError, UnknownLayoutError, check
from invivo.domains.unreal.program import Program, Struct

_BLOCKS = "GNameBlocksDebug"
_MAX_NAME = 1024
_ENCODINGS = {1: "latin-1", 2: "utf-16-le"}
# For debug information without FNameDebugVisualizer. A wrong one fails the check of each entry.
_USUAL_BITS = {"OffsetBits": 16, "BlockBits": 13}


@dataclass(frozen=True)
class _Pool:
    blocks: int
    stride: int
    offset_bits: int
    block_bits: int
    unpack: Callable[[bytes], tuple[int, ...]]
    entry: Type
    header: Type


@dataclass
class _Block:
    """A block of the name pool. `starts` has the offsets of its entries, up to `walked`."""

    data: bytes
    starts: set[int] = field(default_factory=set)
    walked: int = 0


class Names:
    """Reads names from the engine's name pool, and caches them."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._pool: _Pool | None = None
        self._blocks: dict[int, _Block] = {}
        self._texts: dict[tuple[int, int], str] = {}

    async def member(self, owner: Struct, name: str) -> str:
        return await self.of(owner.data[owner.type.offset(name) :])

    async def of(self, data: bytes) -> str:
        """The name whose FName begins `data`."""
        pool = await self._open()
        number, compared, *shown = pool.unpack(data)
        key = compared, shown[0] if shown else compared
        if key not in self._texts:
            self._texts[key] = await self._entry(pool, *key)
        return f"{self._texts[key]}_{number - 1}" if number else self._texts[key]

    async def _open(self) -> _Pool:
        if self._pool is None:
            program = self._program
            if (blocks := await program.pointer_in(_BLOCKS)) is None:
                raise UnknownLayoutError(f"no module with debug information has {_BLOCKS}")
            check(blocks, "the name pool is not set up yet")
            entry = await program.types.get("FNameEntry")
            header = await program.types.get(entry.member("Header").type)
            aligned = max(x.size for x in entry.members.values() if x.size <= POINTER)
            stride, offset_bits, block_bits = [
                await program.constant(f"FNameDebugVisualizer::{name}") or usual
                for name, usual in {"EntryStride": aligned, **_USUAL_BITS}.items()
            ]
            name = await program.types.get("FName")
            # An editor keeps each spelling of a name, which a game does not.
            shown = ["DisplayIndex"] if "DisplayIndex" in name.members else []
            unpack = name.unpacker("Number", "ComparisonIndex", *shown)
            self._pool = _Pool(blocks, stride, offset_bits, block_bits, unpack, entry, header)
        return self._pool

    async def _entry(self, pool: _Pool, compared: int, shown: int) -> str:
        wrong = f"the name pool has no entry {shown:#x}"
        index, slot = divmod(shown, 1 << pool.offset_bits)
        check(index < 1 << pool.block_bits, wrong)
        if index not in self._blocks:
            memory = self._program.memory
            address = await memory.number(pool.blocks + index * POINTER)
            size = pool.stride << pool.offset_bits
            self._blocks[index] = _Block(await memory.read_some(address, size))
        block, start = self._blocks[index], slot * pool.stride
        first = start + pool.entry.offset("AnsiName")
        length, unit = _measure(pool, block, start)
        check(0 < length <= _MAX_NAME and first + length * unit <= len(block.data), wrong)
        if "ComparisonId" in pool.entry.members:
            check(pool.entry.number(block.data[start:first], "ComparisonId") == compared, wrong)
        else:
            check(_begins_an_entry(pool, block, start), wrong)
        try:
            return block.data[first : first + length * unit].decode(_ENCODINGS[unit])
        except UnicodeDecodeError:
            raise CorruptError(wrong) from None


def _measure(pool: _Pool, block: _Block, start: int) -> tuple[int, int]:
    """An entry's length, and the size of its characters."""
    start += pool.entry.offset("Header")
    header = block.data[start : start + pool.header.size]
    return pool.header.number(header, "Len"), 1 + pool.header.number(header, "bIsWide")


def _begins_an_entry(pool: _Pool, block: _Block, start: int) -> bool:
    """Walks the block up to `start`: a game's entries have no id to check, but lie without gaps."""
    while block.walked <= start:
        length, unit = _measure(pool, block, block.walked)
        if not length:
            break
        block.starts.add(block.walked)
        size = pool.entry.offset("AnsiName") + length * unit
        block.walked += size + -size % pool.stride
    return start in block.starts
