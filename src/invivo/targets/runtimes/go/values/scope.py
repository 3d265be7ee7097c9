"""Asks Delve for the variables of one frame."""

import dataclasses
import re
from collections.abc import Awaitable, Callable, Sequence

from invivo.engines.dap.client import DapClient, RefusedError
from invivo.targets.runtimes.go.expressions.arithmetic import (
    BASIC_TYPES,
    BasicType,
    EvaluationError,
)
from invivo.targets.runtimes.go.values.variables import LONG_STRING, Shape, Variable

# What is left of it in a number's type tells the type's width.
_MARK = 0x0102030405060708
# The size of `runtime.zeroVal`.
_ZEROES = 1024
_OF_A_VARIABLE = re.compile(r"(?!runtime\.)[^\W\d][\w.]*")
_HAS_A_ZERO = re.compile(r'\b(?:0|0x0|nil|false|unreadable)\b|""')


class FrameScope:
    """A frame of a suspended program. `known_types` is kept for the whole session.

    `dropped` gives the parts of its variables that are optimised out. Delve shows them as zero.
    """

    def __init__(
        self,
        client: DapClient,
        frame: int,
        known_types: dict[str, BasicType],
        dropped: Callable[[], Awaitable[frozenset[str]]],
    ) -> None:
        self._client = client
        self._frame = frame
        self._known_types = known_types
        self.dropped = dropped

    async def checked(self, variable: Variable) -> Variable:
        """The variable, or a stand-in if it is a part that is optimised out."""
        path = re.sub(r"[()]", "", variable.path)
        is_whole = (
            variable.shape in (Shape.NUMBER, Shape.BOOLEAN, Shape.POINTER) and "." not in path
        )
        if is_whole or not (_OF_A_VARIABLE.fullmatch(path) and _HAS_A_ZERO.search(variable.text)):
            return variable
        dropped = await self.dropped()
        if any(f"{path}.".startswith(f"{each}.") for each in dropped):
            return Variable(variable.name, variable.type, "(unreadable optimized out)")
        if f"cap({path})" in dropped:
            return dataclasses.replace(variable, text=variable.text.replace("cap: 0", "cap: -1", 1))
        return variable

    async def look_up(self, path: str) -> Variable:
        found = await self._look_up(path)
        if await self.has_mended([found]):
            found = await self._look_up(path)
        return await self.checked(found)

    async def has_mended(self, found: Sequence[Variable]) -> bool:
        """Delve fails on an interface in registers until it has read one from memory."""
        is_broken = any(each.problem and "loading module data" in each.text for each in found)
        return is_broken and await self.exists("runtime.memoryError")

    async def _look_up(self, path: str) -> Variable:
        request = {"expression": path, "frameId": self._frame, "context": "variables"}
        try:
            found = await self._client.request("evaluate", **request)
        except RefusedError as error:
            reason = error.reason.removeprefix("Unable to evaluate expression: ").strip()
            raise EvaluationError(reason.partition("\n")[0][:200]) from None
        return dataclasses.replace(Variable.of(found), path=path)

    async def exists(self, path: str) -> bool:
        try:
            await self._look_up(path)
        except EvaluationError:
            return False
        return True

    async def integer(self, path: str) -> int:
        return integer_of(await self.look_up(path))

    async def assign(self, path: str, number: int) -> None:
        """Delve sets only a child of a variable, and what a pointer points to is one."""
        pointer = await self.look_up(f"&({path})")
        request = {"variablesReference": pointer.reference, "name": "", "value": str(number)}
        try:
            await self._client.request("setVariable", **request)
        except RefusedError as error:
            raise EvaluationError(error.reason[:200]) from None

    async def children(self, parent: Variable, **window: object) -> list[Variable]:
        if not parent.reference:
            return []
        request = {"variablesReference": parent.reference, **window}
        try:
            found = await self._client.request("variables", **request)
        except RefusedError as error:
            raise EvaluationError(error.reason[:200]) from None
        return [await self.checked(Variable.of(each)) for each in found.get("variables") or ()]

    async def items(self, parent: Variable, start: int, count: int) -> list[Variable]:
        if (count := min(count, parent.items - start)) <= 0:
            return []
        return await self.children(parent, filter="indexed", start=start, count=count)

    async def content(self, holder: Variable) -> Variable:
        """What a pointer points to, or what an interface holds."""
        if holder.content_path:
            return await self.look_up(holder.content_path)
        if not (children := await self.children(holder)):
            raise EvaluationError(
                "nil pointer dereference" if holder.is_nil else "it is unreadable"
            )
        return children[0]

    async def fields(self, record: Variable) -> dict[str, Variable]:
        """Those of a struct, which may be behind pointers and interfaces."""
        while record.shape in (Shape.POINTER, Shape.INTERFACE):
            record = await self.content(record)
        return {each.name: each for each in await self.children(record)}

    async def bytes_of(self, sequence: Variable, start: int, count: int) -> bytes:
        """Part of a string or of bytes. It is shorter if Delve cannot be asked for the rest."""
        if sequence.shape is not Shape.STRING:
            return bytes(map(integer_of, await self.items(sequence, start, count)))
        loaded, total = sequence.string
        data, end = loaded[start : start + count], min(start + count, total)
        while sequence.path and (at := start + len(data)) < end:
            part = await self.look_up(f"({sequence.path})[{at}:{min(end, at + LONG_STRING)}]")
            if part.shape is not Shape.STRING or not part.string[0]:
                break
            data += part.string[0]
        return data

    async def memory(self, address: int, size: int) -> bytes:
        return await self.bytes_of(await self.look_up(f"*(*[{size}]uint8)({address})"), 0, size)

    async def size_of(self, type_name: str) -> int:
        return await self.integer(f'uintptr(&(*(*"[2]{type_name}")(8))[1])') - 8

    async def zero(self, type_name: str) -> Variable:
        if await self.size_of(type_name) > _ZEROES:
            raise EvaluationError(f"the zero value of {type_name} is too large")
        return await self.look_up(f'*(*"{type_name}")(uintptr(&runtime.zeroVal))')

    async def basic_type(self, variable: Variable) -> BasicType:
        """The underlying type of a number, string or boolean, which Delve does not name."""
        name = variable.type
        if known := BASIC_TYPES.get(name.removeprefix("go.shape.")) or self._known_types.get(name):
            return known
        if variable.shape is not Shape.NUMBER:
            return BasicType(name, "string" if variable.shape is Shape.STRING else "bool")
        # A C type such as `unsigned int` has no name that Delve would take.
        has_a_path = variable.path and variable.number[-1].isdigit()
        zero = f"({variable.path})*0" if has_a_path else f'("{name}")(0)'
        marked = await self.integer(f"{zero} + {_MARK}")
        kind = "uint" if variable.is_unsigned else "int"
        widths = {_MARK % (1 << bits): bits for bits in (8, 16, 32, 64)}
        if marked in widths:
            found = BasicType(name, kind, widths[marked])
        else:
            found = BasicType(name, "float", 64 if float(marked) == float(_MARK) else 32)
        self._known_types[name] = found
        return found


def integer_of(variable: Variable) -> int:
    if not variable.number.removeprefix("-").isdecimal():
        raise EvaluationError(f"{variable.name or variable.path} cannot be read as an integer")
    return int(variable.number)
