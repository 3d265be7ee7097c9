"""Subscripts, slices and lengths."""

import dataclasses
import re
from contextlib import suppress

from invivo.core.values import Status, Value
from invivo.targets.runtimes.go.expressions import arithmetic, for_delve, operands
from invivo.targets.runtimes.go.expressions.arithmetic import BASIC_TYPES, EvaluationError, Scalar
from invivo.targets.runtimes.go.expressions.maps import HashedMap, NotHashedError
from invivo.targets.runtimes.go.expressions.operands import (
    BASIC_SHAPES,
    Group,
    MissingValueError,
    Operand,
    Resolved,
    path_of,
)
from invivo.targets.runtimes.go.values.scope import FrameScope
from invivo.targets.runtimes.go.values.variables import Shape, Variable, entries, static_type

# Delve compares about 150,000 keys in a second, and nothing can interrupt it.
MAX_SCANNED = 2_000_000
# In a smaller map, its search is quicker than the requests that a hash takes.
HASHED_FROM = 500
# Of a map that a function returned, which Delve can only list.
_MAX_LISTED = 1000
_SEQUENCES = Shape.STRING, Shape.SLICE, Shape.ARRAY


class Elements:
    """Reads the parts of strings, slices, arrays and maps."""

    def __init__(self, scope: FrameScope) -> None:
        self._scope = scope

    async def size(self, operand: Resolved, builtin: str) -> int:
        """`builtin` is `len` or `cap`."""
        operand = await self._through_a_pointer(operand)
        if isinstance(operand, Variable):
            if operand.is_nil and operand.shape is not Shape.POINTER:
                return 0
            if operand.shape is Shape.CHANNEL:
                return int(operand.text.rpartition(" ")[2].split("/")[builtin == "cap"])
            if builtin == "cap" and operand.shape in (Shape.SLICE, Shape.ARRAY):
                if operand.capacity < 0:
                    raise MissingValueError(Value(status=Status.OPTIMIZED_OUT))
                return operand.capacity
            if builtin == "len" and operand.shape in (*_SEQUENCES, Shape.MAP):
                return operands.length_of(operand)
        elif builtin == "len" and isinstance(operand, Scalar) and isinstance(operand.value, bytes):
            return len(operand.value)
        raise EvaluationError(f"it has no {builtin}")

    async def at(self, container: Resolved, key: Resolved) -> Operand:
        container = await self._through_a_pointer(container)
        if isinstance(container, Variable) and container.shape is Shape.MAP:
            return await self._value_in(container, key)
        index = arithmetic.integer(await operands.scalar_of(self._scope, key))
        if isinstance(container, Group):
            return container.member(str(index))
        if isinstance(container, Variable) and container.shape is Shape.POINTER:
            # Delve allows it for a pointer of C's.
            return operands.Path(f"{for_delve.parenthesised(path_of(container))}[{index}]")
        if not 0 <= index < (length := await self.size(container, "len")):
            raise EvaluationError(f"index out of range [{index}] with length {length}")
        if isinstance(container, Scalar):
            return Scalar(container.value[index], BASIC_TYPES["byte"])
        if container.shape is not Shape.STRING:
            return (await self._scope.items(container, index, 1))[0]
        if not (data := await self._scope.bytes_of(container, index, 1)):
            raise EvaluationError("Delve gives only the start of this string")
        return Scalar(data[0], BASIC_TYPES["byte"])

    async def sliced(self, whole: Resolved, low: int | None, high: int | None) -> Operand:
        whole = await self._through_a_pointer(whole)
        if isinstance(whole, Variable) and whole.shape is Shape.POINTER and high is not None:
            return operands.Path(f"{for_delve.parenthesised(path_of(whole))}[{low or 0}:{high}]")
        if isinstance(whole, Group) or (isinstance(whole, Variable) and whole.shape is Shape.MAP):
            raise EvaluationError("it cannot be sliced")
        low, high = low or 0, await self.size(whole, "len") if high is None else high
        is_a_string = isinstance(whole, Scalar) or whole.shape is Shape.STRING
        has_a_capacity = isinstance(whole, Variable) and not is_a_string and whole.capacity >= 0
        most = await self.size(whole, "cap" if has_a_capacity else "len")
        if not 0 <= low <= high <= most:
            raise EvaluationError(f"slice bounds out of range [{low}:{high}] with capacity {most}")
        if isinstance(whole, Scalar):
            return whole._replace(value=whole.value[low:high])
        if is_a_string and high <= len(whole.string[0]):
            return Scalar(whole.string[0][low:high], await self._scope.basic_type(whole))
        if whole.is_nil or (whole.shape is Shape.SLICE and most == 0):
            return whole
        if not whole.path:
            raise EvaluationError("Delve cannot slice this result; use its items")
        part = await self._scope.look_up(f"{for_delve.parenthesised(whole.path)}[{low}:{high}]")
        # Delve does not know the capacity of a slice of an array.
        text = re.sub(r"cap: -?\d+", f"cap: {most - low}", part.text, count=1)
        return part if is_a_string else dataclasses.replace(part, text=text)

    async def _through_a_pointer(self, operand: Resolved) -> Resolved:
        if isinstance(operand, Variable) and operand.shape is Shape.POINTER and operand.reference:
            content = await self._scope.content(operand)
            if content.shape in (*_SEQUENCES, Shape.MAP):
                return content
        return operand

    async def _value_in(self, table: Variable, key: Resolved) -> Operand:
        """As in Go, a key that is absent gives the zero value."""
        if not (first := entries(await self._scope.items(table, 0, 1))):
            return await self._absent(_value_type(table.type))
        resident, value_type = first[0][0], static_type(first[0][1].type)
        if resident.shape in BASIC_SHAPES:
            key_type = await self._scope.basic_type(resident)
            wanted = (await operands.scalar_of(self._scope, key)).typed(key_type)
            if wanted.default_type.kind != key_type.kind and not key_type.is_integer:
                raise EvaluationError(f"the map's keys are of type {resident.label}")
            key = wanted
            if table.path and table.items >= HASHED_FROM and key_type.kind != "float":
                with suppress(NotHashedError, EvaluationError):
                    known = await operands.scalar_of(self._scope, resident)
                    hashed = await HashedMap.open(self._scope, table.path, key_type, value_type)
                    found = await hashed.find(wanted.value, known.value)
                    return found or await self._absent(value_type)
        return await self._searched(table, key) or await self._absent(value_type)

    async def _searched(self, table: Variable, key: Resolved) -> Variable | None:
        if table.items > (MAX_SCANNED if table.path else _MAX_LISTED):
            raise EvaluationError(f"Delve would have to compare {table.items:,} keys to find it")
        is_a_float = isinstance(key, Scalar) and isinstance(key.value, float)
        if table.path and not is_a_float:
            try:
                subscript = f"{for_delve.parenthesised(table.path)}[{path_of(key)}]"
                return await self._scope.look_up(subscript)
            except EvaluationError as error:
                if str(error) != "key not found":
                    raise
                return None
        wanted = await operands.scalar_of(self._scope, key)
        for each, value in entries(await self._scope.items(table, 0, _MAX_LISTED)):
            if (await operands.scalar_of(self._scope, each)).value == wanted.value:
                return value
        if table.items > _MAX_LISTED:
            raise EvaluationError(f"it is not among the first {_MAX_LISTED:,} keys")
        return None

    async def _absent(self, value_type: str) -> Variable:
        try:
            zero = await self._scope.zero(value_type)
        except EvaluationError:
            raise EvaluationError("key not found") from None
        return dataclasses.replace(zero, note="the key is absent, so this is the zero value")


def _value_type(map_type: str) -> str:
    """The `V` of `map[K]V`. A named type does not tell it."""
    depth = 0
    for at, character in enumerate(map_type if map_type.startswith("map[") else ""):
        depth += {"[": 1, "]": -1}.get(character, 0)
        if character == "]" and depth == 0:
            return map_type[at + 1 :]
    raise EvaluationError("key not found")
