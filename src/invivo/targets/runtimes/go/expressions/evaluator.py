"""Evaluates an expression in one frame."""

import dataclasses
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress

from invivo.core.expressions import RESULT
from invivo.core.values import Value
from invivo.targets.runtimes.go.expressions import arithmetic, for_delve, operands, syntax
from invivo.targets.runtimes.go.expressions.arithmetic import (
    BASIC_TYPES,
    EvaluationError,
    Scalar,
)
from invivo.targets.runtimes.go.expressions.elements import Elements
from invivo.targets.runtimes.go.expressions.operands import (
    BASIC_SHAPES,
    Group,
    MissingValueError,
    Operand,
    Path,
    Resolved,
    path_of,
)
from invivo.targets.runtimes.go.expressions.syntax import Node
from invivo.targets.runtimes.go.values import library
from invivo.targets.runtimes.go.values.scope import FrameScope, integer_of
from invivo.targets.runtimes.go.values.variables import Shape, Variable, short_type


class Evaluator:
    """`known` has the values of some nodes already, and `call` runs the program's code."""

    def __init__(
        self,
        scope: FrameScope,
        known: Mapping[Node, Operand] | None = None,
        call: Callable[[str], Awaitable[Operand]] | None = None,
    ) -> None:
        self._scope = scope
        self._known = known or {}
        self._call = call
        self._elements = Elements(scope)

    async def value(self, node: Node) -> Resolved:
        return await self.resolved(await self._operand(node))

    async def resolved(self, operand: Operand) -> Resolved:
        if isinstance(operand, Path) and operand.calls and self._call:
            operand = await self._call(operand.text)
        if isinstance(operand, Path):
            operand = await self._scope.look_up(operand.text)
        if isinstance(operand, Value):
            raise MissingValueError(operand)
        return operands.readable(operand) if isinstance(operand, Variable) else operand

    async def scalar(self, node: Node) -> Scalar:
        return await self._scalar_of(await self.value(node))

    async def holds(self, node: Node) -> bool:
        value = (await self.scalar(node)).value
        if not isinstance(value, bool):
            raise EvaluationError("it is not a bool")
        return value

    async def _operand(self, node: Node) -> Operand:
        if not isinstance(node, syntax.Literal) and node in self._known:
            return self._known[node]
        match node:
            case syntax.Literal(value):
                return value
            case syntax.Name(name) if name == RESULT:
                raise EvaluationError(f"{RESULT} is known only to a probe on a function")
            case syntax.Name(name):
                return Path(name)
            case syntax.Selector(operand, name):
                return await self._field(await self._operand(operand), name)
            case syntax.Assertion(operand, type_name):
                return await self._asserted(await self.value(operand), type_name)
            case syntax.Index(operand, key):
                container = await self._concrete(await self.value(operand))
                return await self._elements.at(container, await self.value(key))
            case syntax.Slice(operand, low, high):
                whole = await self._concrete(await self.value(operand))
                bounds = [x and arithmetic.integer(await self.scalar(x)) for x in (low, high)]
                return await self._elements.sliced(whole, *bounds)
            case syntax.Unary("*" | "&" as operator, operand):
                return await self._indirect(operator, await self._operand(operand))
            case syntax.Unary(operator, operand):
                return arithmetic.unary(operator, await self.scalar(operand))
            case syntax.Binary("&&", left, right):
                return Scalar(await self.holds(left) and await self.holds(right))
            case syntax.Binary("||", left, right):
                return Scalar(await self.holds(left) or await self.holds(right))
            case syntax.Binary():
                return await self._binary(node)
            case syntax.Builtin(name, operand):
                return await self._builtin(name, await self._concrete(await self.value(operand)))
        return await self._called(node)

    async def _called(self, node: syntax.Call) -> Operand:
        """Delve makes nested calls itself. Other arguments are computed here."""
        function = await self._operand(node.function)
        if isinstance(function, Path) and not (function.calls or node.arguments):
            receiver, _, method = function.text.rpartition(".")
            if method in ("Error", "String") and await self._scope.exists(receiver):
                found = await self._scope.look_up(receiver)
                if (text := await library.method_result(self._scope, found, method)) is not None:
                    return Scalar(text, BASIC_TYPES["string"])
        arguments = [path_of(await self._operand(each)) for each in node.arguments]
        return Path(f"{path_of(function)}({', '.join(arguments)})", calls=True)

    async def _field(self, owner: Operand, name: str) -> Operand:
        if isinstance(owner, Path) and not name.isdecimal():
            return dataclasses.replace(owner, text=f"{owner.text}.{name}")
        owner = await self.resolved(owner)
        if isinstance(owner, Group):
            return owner.member(name)
        # A string is the path of a package.
        if isinstance(owner, Scalar) or owner.path:
            return Path(f"{for_delve.parenthesised(path_of(owner))}.{name}")
        if field := (await self._scope.fields(owner)).get(name):
            return field
        raise EvaluationError(f"{owner.label} has no field {name}")

    async def _asserted(self, holder: Resolved, type_name: str) -> Operand:
        if not isinstance(holder, Variable) or holder.shape is not Shape.INTERFACE:
            raise EvaluationError("it is nil, or not an interface")
        content = await self._scope.content(holder)
        wanted = short_type(type_name.replace('"', ""))
        wanted = BASIC_TYPES[wanted].name if wanted in BASIC_TYPES else wanted
        package = content.label.lstrip("*[]").partition(".")[0]
        if wanted not in (content.label, content.label.replace(f"{package}.", "", 1), "data"):
            raise EvaluationError(f"it holds {content.label}, not {wanted}")
        return content

    async def _indirect(self, operator: str, operand: Operand) -> Operand:
        if operator == "*" and isinstance(operand, Variable) and operand.shape is Shape.POINTER:
            return await self._scope.content(operand)
        calls = isinstance(operand, Path) and operand.calls
        return Path(f"({operator}{for_delve.parenthesised(path_of(operand))})", calls)

    async def _binary(self, node: syntax.Binary) -> Scalar:
        left, right = await self.value(node.left), await self.value(node.right)
        if node.operator in ("==", "!="):
            is_equal = await self._equal_by_identity(left, right)
            if is_equal is not None:
                return Scalar(is_equal == (node.operator == "=="))
        x, y = await self._scalar_of(left), await self._scalar_of(right)
        return arithmetic.binary(node.operator, x, y)

    async def _scalar_of(self, operand: Resolved) -> Scalar:
        scalar = await operands.scalar_of(self._scope, await self._concrete(operand))
        # Delve gives the program's untyped constants the type `int`. They have no address.
        if isinstance(operand, Variable) and operand.type == "int":
            is_a_name = operand.path.replace(".", "", 1).isidentifier()
            if is_a_name and not await self._scope.exists(f"&{operand.path}"):
                return Scalar(scalar.value)
        return scalar

    async def _equal_by_identity(self, left: Resolved, right: Resolved) -> bool | None:
        """Compare what is not two numbers, strings or booleans. For those it returns None."""
        if Scalar(None) in (left, right):
            other = right if left == Scalar(None) else left
            if isinstance(other, Variable) and other.shape not in BASIC_SHAPES:
                return other.is_nil
            raise EvaluationError("only a pointer, slice, map, channel or interface can be nil")
        x, y = await self._concrete(left), await self._concrete(right)
        if x is not left or y is not right:
            # What two interfaces hold is equal only if it has one type.
            names = {z.default_type.name if isinstance(z, Scalar) else z.type for z in (x, y)}
            if len(names) > 1:
                return False
        if all(isinstance(z, Scalar) or _is_a_string(z) for z in (x, y)):
            # This way, a string may be too long to be read.
            sizes = {len(z.value) for z in (x, y) if isinstance(z, Scalar) and _is_a_string(z)}
            if len(sizes | {z.string[1] for z in (x, y) if isinstance(z, Variable)}) > 1:
                return False
        are_nil = [isinstance(each, Variable) and each.is_nil for each in (x, y)]
        if any(are_nil):
            return all(are_nil)
        if not (isinstance(x, Variable) and isinstance(y, Variable)) or x.shape in BASIC_SHAPES:
            return None
        # Delve has two spellings of some types of pointers, and would not compare them.
        form = "uintptr({})" if x.shape is y.shape is Shape.POINTER else "({})"
        sides = (form.format(path_of(each)) for each in (x, y))
        return (await self._scope.look_up(" == ".join(sides))).text == "true"

    async def _builtin(self, name: str, operand: Resolved) -> Operand:
        if name in ("len", "cap"):
            return Scalar(await self._elements.size(operand, name), BASIC_TYPES["int"])
        if name not in BASIC_TYPES:
            return Path(f"({name})({path_of(operand)})")
        wanted = BASIC_TYPES[name]
        if isinstance(operand, Variable) and operand.shape in (Shape.SLICE, Shape.ARRAY):
            if name == "string":
                return Scalar(await self._string_of(operand), wanted)
        elif isinstance(operand, Variable) and operand.shape not in BASIC_SHAPES:
            return Path(f"{name}({path_of(operand)})")
        return arithmetic.converted(await operands.scalar_of(self._scope, operand), wanted)

    async def _string_of(self, sequence: Variable) -> bytes:
        first = await self._scope.items(sequence, 0, 1)
        if not first or first[0].type == "uint8":
            return await operands.whole_bytes(self._scope, sequence)
        if first[0].type != "int32" or sequence.items > operands.MAX_STRING:
            raise EvaluationError(f"cannot convert {sequence.label} to string")
        codes = map(integer_of, await self._scope.items(sequence, 0, sequence.items))
        string = BASIC_TYPES["string"]
        return b"".join(arithmetic.converted(Scalar(each), string).value for each in codes)

    async def _concrete(self, operand: Resolved) -> Resolved:
        """What an interface holds stands for it."""
        if isinstance(operand, Variable) and operand.shape is Shape.INTERFACE:
            with suppress(EvaluationError):
                return await self._scope.content(operand)
        return operand


def _is_a_string(operand: Resolved) -> bool:
    if isinstance(operand, Scalar):
        return isinstance(operand.value, bytes)
    return isinstance(operand, Variable) and operand.shape is Shape.STRING
