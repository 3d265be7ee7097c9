"""Finds a key in a map by its hash, since Delve compares it with every key in turn.

This follows the Swiss tables of Go 1.24 and later: a directory of tables, each of which has groups
of eight slots and a byte of the hash for each slot.
"""

from dataclasses import dataclass

from invivo.formats import go_hashes
from invivo.targets.runtimes.go.expressions.arithmetic import BasicType, EvaluationError
from invivo.targets.runtimes.go.values.scope import FrameScope, integer_of
from invivo.targets.runtimes.go.values.variables import Shape, Variable

_SLOTS = 8
_EMPTY = 0x80
_TAG_BITS = 7


class NotHashedError(Exception):
    """The map is not laid out or hashed as expected, so only Delve can search it."""


@dataclass(frozen=True)
class HashedMap:
    """A map whose keys are integers or strings."""

    scope: FrameScope
    key_type: BasicType
    value_type: str
    header: str
    fields: dict[str, Variable]
    random_keys: bytes

    @classmethod
    async def open(
        cls, scope: FrameScope, path: str, key_type: BasicType, value_type: str
    ) -> "HashedMap":
        header = f'(**(**"map<{key_type.name},{value_type}>")(uintptr(&({path}))))'
        try:
            fields = await scope.fields(await scope.look_up(header))
            keys = await scope.look_up("runtime.aeskeysched")
            random_keys = await scope.bytes_of(keys, 0, go_hashes.KEY_BYTES)
        except EvaluationError as error:
            raise NotHashedError from error
        if not {"seed", "dirPtr", "dirLen", "globalDepth"} <= fields.keys():
            raise NotHashedError
        return cls(scope, key_type, value_type, header, fields, random_keys)

    async def find(self, key: int | bytes, resident: int | bytes) -> Variable | None:
        """`resident` is a key that the map has. Finding it shows that the hash is the program's."""
        try:
            if found := await self._value_of(key):
                return found
            if await self._value_of(resident):
                return None
        except EvaluationError as error:
            raise NotHashedError from error
        raise NotHashedError

    async def _value_of(self, key: int | bytes) -> Variable | None:
        scope, hashed = self.scope, self._hash(key)
        position = hashed >> 64 - integer_of(self.fields["globalDepth"])
        table_type = f"table<{self.key_type.name},{self.value_type}>"
        directory = f"uintptr({self.header}.dirPtr)"
        groups = f'(**(**"{table_type}")({directory} + {8 * position})).groups'
        mask = await scope.integer(f"{groups}.lengthMask")
        group_type = f"noalg.map.group[{self.key_type.name}]{self.value_type}"
        index = hashed >> _TAG_BITS
        for step in range(mask + 1):
            index = (index + step) & mask
            group = f'(*(*"[{mask + 1}]{group_type}")(uintptr({groups}.data)))[{index}]'
            tags = (await scope.integer(f"{group}.ctrl")).to_bytes(_SLOTS, "little")
            for at, tag in enumerate(tags):
                slot = f"{group}.slots[{at}]"
                if tag == hashed % (1 << _TAG_BITS) and await self._has_key(slot, key):
                    value = await scope.look_up(f"{slot}.elem")
                    # A large value is kept outside its slot.
                    is_outside = value.type == f"*{self.value_type}"
                    return await scope.look_up(f"*{slot}.elem") if is_outside else value
            if _EMPTY in tags:
                break
        return None

    async def _has_key(self, slot: str, key: int | bytes) -> bool:
        found = await self.scope.look_up(f"{slot}.key")
        if isinstance(key, int):
            return integer_of(found) == key
        is_alike = found.shape is Shape.STRING and found.string[1] == len(key)
        return is_alike and await self.scope.bytes_of(found, 0, len(key)) == key

    def _hash(self, key: int | bytes) -> int:
        seed = integer_of(self.fields["seed"])
        if isinstance(key, bytes):
            return go_hashes.of_bytes(key, seed, self.random_keys)
        bits = self.key_type.bits
        data = (key % (1 << bits)).to_bytes(bits // 8, "little")
        hash_of = go_hashes.of_word if bits >= 32 else go_hashes.of_bytes
        return hash_of(data, seed, self.random_keys)
