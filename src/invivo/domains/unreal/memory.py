"""Reads target memory in few, large requests, since a request costs far more than its bytes."""

from bisect import bisect_right
from collections.abc import Iterable

from invivo.domains.unreal.catalog import POINTER
from invivo.domains.unreal.errors import BadValueError
from invivo.targets.api.protocols import Memory

_BLOCK = 64 << 10
_MAX_BLOCKS = 1024
_MAX_SPAN = 4 << 20
_MAX_GAP = 256 << 10
_END = 1 << 63


class BulkMemory:
    """Target memory, cached in blocks for the length of one call."""

    def __init__(self, target: Memory) -> None:
        self._target = target
        self._blocks: dict[int, bytes] = {}

    async def read_some(self, address: int, size: int) -> bytes:
        return await self._target.read(address, size) if 0 < address < _END - size else b""

    async def read(self, address: int, size: int) -> bytes:
        start = address % _BLOCK
        data = b""
        if start + size <= _BLOCK:
            data = (await self._block(address - start))[start : start + size]
        if len(data) < size:
            # The block may begin in a gap, as it often does in a dump.
            data = await self.read_some(address, size)
        if len(data) < size:
            raise BadValueError(f"no memory at {address + len(data):#x}")
        return data

    async def number(self, address: int, size: int = POINTER, signed: bool = False) -> int:
        return int.from_bytes(await self.read(address, size), "little", signed=signed)

    async def gather(self, addresses: Iterable[int], size: int) -> dict[int, bytes]:
        """The bytes at each of many addresses, without those that cannot be read."""
        found: dict[int, bytes] = {}
        ordered, first = sorted(addresses), 0
        while first < len(ordered):
            start, last = ordered[first], first
            limit = bisect_right(ordered, start + _MAX_SPAN) - 1
            while last < limit and ordered[last + 1] - ordered[last] <= _MAX_GAP:
                last += 1
            data = await self.read_some(start, ordered[last] + size - start)
            end = bisect_right(ordered, start + len(data) - size, first)
            found |= {x: data[x - start : x - start + size] for x in ordered[first:end]}
            first = max(end, first + 1)
        return found

    async def _block(self, address: int) -> bytes:
        if address not in self._blocks:
            if len(self._blocks) >= _MAX_BLOCKS:
                self._blocks.clear()
            self._blocks[address] = await self.read_some(address, _BLOCK)
        return self._blocks[address]
