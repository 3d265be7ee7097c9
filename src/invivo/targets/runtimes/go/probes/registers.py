"""A function's results in the registers of x86-64, where Go's calling convention puts them.

Optimised code has no debug information for its results.
"""

import dataclasses
from collections.abc import Sequence
from contextlib import suppress

from invivo.formats.go_literals import rounded
from invivo.targets.runtimes.go.expressions import arithmetic
from invivo.targets.runtimes.go.expressions.arithmetic import (
    BASIC_TYPES,
    EvaluationError,
    Scalar,
)
from invivo.targets.runtimes.go.expressions.operands import Group, Operand, Path
from invivo.targets.runtimes.go.values.scope import FrameScope
from invivo.targets.runtimes.go.values.variables import Shape, Variable, static_type

_INTEGERS = "RAX", "RBX", "RCX", "RDI", "RSI", "R8", "R9", "R10", "R11"
_FLOATS = 15
# In a runtime type's flags: its name is stored with a `*` in front.
_EXTRA_STAR = 2
_LONGEST_STRING = 4096


async def results(scope: FrameScope, listed: Sequence[Variable]) -> list[Operand]:
    """The results up to the first that is not in registers. The frame must be at a `RET`."""
    registers, found = _Registers(scope), []
    with suppress(EvaluationError):
        for each in listed:
            found.append(await registers.take(each.type))
    return found


class _Registers:
    def __init__(self, scope: FrameScope) -> None:
        self._scope = scope
        self._integers = list(_INTEGERS)
        self._floats = list(range(_FLOATS))

    async def take(self, type_name: str) -> Operand:
        scope, name = self._scope, static_type(type_name)
        zero = await scope.zero(name)
        if zero.shape in (Shape.NUMBER, Shape.BOOLEAN, Shape.STRING):
            return await self._basic(zero)
        if zero.shape is Shape.POINTER:
            return Path(f'(*"{name[1:]}")({await self._word()})')
        if zero.shape is Shape.STRUCT:
            fields = await scope.children(zero)
            return Group(name, tuple([(x.name, await self.take(x.type)) for x in fields]))
        if zero.shape is Shape.SLICE and name.startswith("[]"):
            base, length, capacity = [await self._word() for _ in range(3)]
            if not base:
                return zero
            part = await scope.look_up(f'(*(*"[{capacity}]{name[2:]}")({base}))[:{length}]')
            text = part.text.replace("cap: -1", f"cap: {capacity}", 1)
            return dataclasses.replace(part, text=text)
        if name in ("error", "interface {}") or await self._is_an_interface(zero):
            return await self._interface(zero, type_name)
        raise EvaluationError("invivo cannot put this type together")

    async def _word(self) -> int:
        if not self._integers:
            raise EvaluationError("it is on the stack")
        return await self._scope.integer(self._integers.pop(0))

    async def _basic(self, zero: Variable) -> Operand:
        scope, own = self._scope, await self._scope.basic_type(zero)
        if own.kind == "float":
            if not self._floats:
                raise EvaluationError("it is on the stack")
            found = await scope.look_up(f"XMM{self._floats.pop(0)}.float{own.bits}[0]")
            return Scalar(rounded(float(found.number), own.bits), own)
        word = await self._word()
        if own.kind == "bool":
            return Scalar(bool(word & 0xFF), own)
        if own.kind == "string":
            if (size := await self._word()) > _LONGEST_STRING:
                return Path(f"(*(*[{size}]uint8)({word}))[:]")
            return Scalar(await scope.memory(word, size) if size else b"", own)
        number = arithmetic.converted(Scalar(word, BASIC_TYPES["uint64"]), own)
        # Delve knows the names of a type's constants.
        return Path(f'("{own.name}")({number.value})') if "." in own.name else number

    async def _is_an_interface(self, zero: Variable) -> bool:
        try:
            await self._scope.look_up(f"({zero.path}).(data)")
        except EvaluationError as error:
            return "interface conversion" in str(error)
        return False

    async def _interface(self, zero: Variable, type_name: str) -> Variable:
        table, data = await self._word(), await self._word()
        if not table:
            return zero
        # Delve has named the type unless the code is optimised.
        concrete = type_name[len(zero.type) + 1 : -1] or await self._name_of_type(zero, table)
        is_a_pointer = concrete.startswith("*")
        path = f'(*"{concrete[1:]}")({data})' if is_a_pointer else f'*(*"{concrete}")({data})'
        content = await self._scope.look_up(path if "/" in concrete else path.replace('"', ""))
        # Anything else of one word that is a pointer is not pointed to, but in the word itself.
        is_boxed = content.shape in (Shape.NUMBER, Shape.BOOLEAN, Shape.STRING, Shape.SLICE)
        if not (is_a_pointer or is_boxed or await self._scope.size_of(content.type) != 8):
            raise EvaluationError("invivo cannot tell where its value is")
        return Variable("", f"{zero.type}({content.type})", "", content_path=content.path)

    async def _name_of_type(self, zero: Variable, table: int) -> str:
        scope = self._scope
        is_empty = zero.type == "interface {}"
        address = table if is_empty else await scope.integer(f"*(*uintptr)({table + 8})")
        described = f'(*"internal/abi.Type")({address})'
        at = await scope.integer(f"runtime.firstmoduledata.types + uintptr({described}.Str)")
        # A byte of flags, and the length.
        if not 0 < (size := (await scope.memory(at, 2))[1]) < 0x80:
            raise EvaluationError("the name of its type is too long")
        name = (await scope.memory(at + 2, size)).decode(errors="replace")
        return name[1:] if await scope.integer(f"{described}.TFlag") & _EXTRA_STAR else name
