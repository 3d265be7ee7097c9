"""What a part of an expression comes to, and the conversions between those forms."""

import dataclasses
from dataclasses import dataclass
from typing import TypeAlias

from invivo.core.values import Status, Value
from invivo.formats.go_literals import rounded
from invivo.targets.runtimes.go.expressions import for_delve
from invivo.targets.runtimes.go.expressions.arithmetic import EvaluationError, Scalar
from invivo.targets.runtimes.go.values.scope import FrameScope
from invivo.targets.runtimes.go.values.variables import Shape, Variable

# Of a string that is an operand.
MAX_STRING = 1 << 16
BASIC_SHAPES = Shape.NUMBER, Shape.BOOLEAN, Shape.STRING


class MissingValueError(EvaluationError):
    """An operand has no value. `value` has the status that says why."""

    def __init__(self, value: Value) -> None:
        super().__init__(value.note or "it is optimised out")
        self.value = value


@dataclass(frozen=True)
class Path:
    """An expression that Delve has not been asked for yet. With `calls`, it runs code."""

    text: str
    calls: bool = False


@dataclass(frozen=True)
class Group:
    """Several results, or a struct that is not in memory."""

    type: str
    members: "tuple[tuple[str, Operand], ...]"

    def member(self, name: str) -> "Operand":
        for position, (own_name, operand) in enumerate(self.members):
            if name in (own_name, str(position)):
                return operand
        names = ", ".join(each for each, _ in self.members)
        raise EvaluationError(f"it has no {name}, only {names}" if names else "it has no result")


Resolved: TypeAlias = Scalar | Variable | Group
# A `Value` is one that is missing.
Operand: TypeAlias = Resolved | Path | Value


def results(members: list[tuple[str, Operand]]) -> Operand:
    """What a function returned. Delve calls a result without a name `~r0`."""
    if len(members) == 1:
        return members[0][1]
    named = ((str(at) if x.startswith("~") else x, y) for at, (x, y) in enumerate(members))
    return Group("", tuple(named))


def path_of(operand: Operand) -> str:
    """An expression for it that Delve takes."""
    if isinstance(operand, Value):
        raise MissingValueError(operand)
    if isinstance(operand, Scalar):
        return for_delve.literal(operand)
    if isinstance(operand, Path):
        return operand.text
    if isinstance(operand, Variable) and (operand.path or operand.shape in BASIC_SHAPES):
        return operand.path or operand.number or operand.text
    raise EvaluationError("Delve has no name for this result; use its fields")


async def scalar_of(scope: FrameScope, operand: Resolved) -> Scalar:
    if isinstance(operand, Scalar):
        return operand
    if isinstance(operand, Group) or operand.shape not in BASIC_SHAPES:
        raise EvaluationError(f"{operand.type or 'a list of results'} is no number, string or bool")
    own = await scope.basic_type(operand)
    if operand.shape is Shape.STRING:
        return Scalar(await whole_bytes(scope, operand), own)
    if operand.shape is Shape.BOOLEAN:
        return Scalar(operand.text == "true", own)
    if own.is_integer:
        return Scalar(int(operand.number), own)
    return Scalar(rounded(float(operand.number), own.bits), own)


async def whole_bytes(scope: FrameScope, variable: Variable) -> bytes:
    size = length_of(variable)
    data = await scope.bytes_of(variable, 0, size) if size <= MAX_STRING else b""
    if len(data) < size:
        raise EvaluationError(f"a string of {size:,} bytes is too long for this")
    return data


def length_of(variable: Variable) -> int:
    return variable.string[1] if variable.shape is Shape.STRING else variable.items


def readable(variable: Variable) -> Variable:
    if problem := variable.problem:
        raise MissingValueError(problem)
    return variable


def unreadable(error: EvaluationError, name: str) -> Value:
    if isinstance(error, MissingValueError):
        return dataclasses.replace(error.value, name=name)
    return Value(name, status=Status.UNREADABLE, note=str(error))
