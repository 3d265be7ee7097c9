"""Evaluates an expression tree by reading memory."""

import re
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Protocol

from invivo.core.expressions import nodes
from invivo.formats.cpp_types import PRIMITIVES, VOID, Type, TypeKind
from invivo.targets.native.symbols.pdb.typed import arithmetic, containers, objects, records
from invivo.targets.native.symbols.pdb.typed.objects import Object, UnknownNameError, made

LONGEST_WALK_S = 2
_WORDS = {"signed", "unsigned", "char", "short", "int", "long", "__int64"}
_SIZED = {"8": "char", "16": "short", "32": "int", "64": "long long"}
_DERIVED = re.compile(r"(.*?)\s*(?:(\*|&&?)|\[(\d+)\]|\b(?:const|volatile))")


class Context(containers.Viewer, Protocol):
    """What an interpreter needs of one call. Evaluation fails once it is past the `deadline`."""

    deadline: float

    def intrinsic(self, call: nodes.Intrinsic, caller: "Interpreter") -> Object: ...


@dataclass
class Interpreter:
    """Evaluates in one scope: `variables`, then `this`, then outwards from the `function`."""

    context: Context
    variables: Mapping[str, Callable[[], Object]] = field(default_factory=dict)
    this: Object | None = None
    function: str = ""
    arguments: Sequence[str] = ()  # What `$T1` and the like stand for.
    rule: object = None  # The natvis rule that it belongs to.
    is_for_a_type: bool = False  # As in `sizeof`, where no operand is read.
    call: "Callable[[nodes.Call, Interpreter], Object] | None" = None  # Runs the target's code.

    @property
    def program(self) -> objects.Program:
        return self.context.program

    def value(self, node: nodes.Node) -> Object:
        if time.monotonic() > self.context.deadline:
            raise objects.BadValueError(f"gave up after {LONGEST_WALK_S} s: corrupt, or too long")
        return objects.unreferenced(self.program, self._value(node))

    def scalar(self, node: nodes.Node) -> Object:
        return self._operand(self.value(node))

    def _operand(self, item: Object) -> Object:
        item = containers.as_scalar(self.context, item)
        return arithmetic.sample_of(item) if self.is_for_a_type else item

    def holds(self, node: nodes.Node) -> bool:
        return bool(objects.number_of(self.program, self.scalar(node)))

    def integer(self, node: nodes.Node) -> int:
        return objects.integer_of(self.program, self.scalar(node))

    def type_named(self, name: str) -> Type:
        name = re.sub(r"\$T(\d+)", self._argument, name).strip()
        name = objects.plain_name(name).removeprefix("::")
        if derived := _DERIVED.fullmatch(name):
            inner, size = self.type_named(derived[1]), self.program.pointer_size
            if derived[3]:
                return inner.array(int(derived[3]))
            return inner.pointer(size) if derived[2] else inner
        found = primitive(name, self.program.pointer_size)
        if found := found or self._nested(name) or self._declared(name):
            return found
        raise UnknownNameError(f"no type `{name}`")

    def _value(self, node: nodes.Node) -> Object:
        context, program = self.context, self.program
        match node:
            case nodes.Constant(str(text), _):
                data = text.encode() + b"\0"
                return Object(PRIMITIVES["char"].array(len(data)), None, data)
            case nodes.Constant(int(number) | float(number), name, on_windows):
                name = on_windows or name
                return made(VOID.pointer(program.pointer_size) if name == "null" else name, number)
            case nodes.Name(name, module):
                return self._named(name, module)
            case nodes.MemberAccess(operand, name):
                return containers.member_of(context, self.value(operand), name)
            case nodes.Index(operand, key):
                return containers.item_of(context, self.value(operand), self.value(key))
            case nodes.Range(operand, start, end):
                span = self.integer(start), self.integer(end)
                return containers.range_of(context, self.value(operand), *span)
            case nodes.Unary("&", operand):
                return objects.pointer_to(program, self.value(operand))
            case nodes.Unary("*", operand):
                return containers.inside(context, self.value(operand))
            case nodes.Unary(sign, operand):
                return arithmetic.unary(program, sign, self.scalar(operand))
            case nodes.Binary():
                return self._binary(node.operator, node.left, node.right)
            case nodes.Conditional(condition, then, otherwise):
                is_true = self.holds(condition)
                return self._chosen(*((then, otherwise) if is_true else (otherwise, then)))
            case nodes.Cast(name, operand):
                return self._cast(name, self.value(operand))
            case nodes.SizeOf(operand):
                return made(objects.size_type(program.pointer_size), self._size(operand))
            case nodes.Query(name, arguments):
                return containers.answer(context, name, *map(self.value, arguments))
            case nodes.Call():
                return self._called(node)
        assert isinstance(node, nodes.Intrinsic)
        return context.intrinsic(node, self)

    def _called(self, node: nodes.Call) -> Object:
        # An operand that has a call in it must not be evaluated twice.
        operands = nodes.walk((node.receiver, *node.arguments))
        has_calls = any(isinstance(x, nodes.Call) and x.listed is None for x in operands)
        if node.listed and (has_calls or self.call is None):
            return self.value(node.listed)
        with suppress(objects.MisfitError):
            if node.listed:
                return self.value(node.listed)
        if self.call is None or self.is_for_a_type:
            raise objects.MisfitError(f"`{node.name}` cannot be called here")
        return self.call(node, self)

    def _chosen(self, node: nodes.Node, other: nodes.Node) -> Object:
        chosen = self.value(node)
        if chosen.type.kind is TypeKind.RECORD:
            return chosen
        try:
            unread = replace(self, is_for_a_type=True).value(other)
        except objects.BadValueError:
            # Such as an item that the container does not have.
            return chosen
        if self.is_for_a_type:
            chosen = arithmetic.sample_of(chosen)
        return arithmetic.balanced(self.program, chosen, unread)

    def _binary(self, sign: str, first: nodes.Node, second: nodes.Node) -> Object:
        if self.is_for_a_type and sign in arithmetic.COMPARISONS:
            return made("bool", True)
        if sign == "&&":
            return made("bool", self.holds(first) and self.holds(second))
        if sign == "||":
            return made("bool", self.holds(first) or self.holds(second))
        left = self.value(first)
        # The PDB has no index of enumerators, but the other side of a comparison names their type.
        right = _enumerator(left.type, second) or self.value(second)
        if sign == ",":
            return right
        if sign in arithmetic.COMPARISONS:
            return made("bool", containers.compare(self.context, sign, left, right))
        return arithmetic.binary(self.program, sign, self._operand(left), self._operand(right))

    def _type(self, name: nodes.TypeName) -> Type:
        return self.type_named(name.name + "*" * name.pointers)

    def _cast(self, name: nodes.TypeName, item: Object) -> Object:
        type_ = self._type(name)
        if name.reference:
            return arithmetic.reinterpreted(self.program, item, type_)
        if type_.kind not in (TypeKind.RECORD, TypeKind.VOID):
            item = self._operand(item)
        return arithmetic.converted(self.program, item, type_)

    def _size(self, operand: nodes.Node | nodes.TypeName) -> int:
        if isinstance(operand, nodes.TypeName):
            return self._type(operand).size
        try:
            return replace(self, is_for_a_type=True).value(operand).type.size
        except UnknownNameError:
            if not isinstance(operand, nodes.Name):
                raise
            return self.type_named(_in_module(operand.scope, operand.name)).size

    def _named(self, name: str, module: str) -> Object:
        name = re.sub(r"\$T(\d+)", self._argument, name)
        if re.fullmatch(r"-?\d+", name):
            return made("long long", int(name))
        if not module and (local := self._local(name)):
            return local
        for each in [name] if module else self.qualified(name):
            if found := self.program.find_global(each, module):
                return found
        owner, _, last = name.rpartition("::")
        with suppress(UnknownNameError):
            type_ = self.type_named(_in_module(module, owner)) if owner else None
            if constant := type_ and _constant_in(type_, last):
                return constant
        if module:
            raise UnknownNameError(f"no symbol `{name}` in {module}")
        others = [] if self.rule else self.program.completions(name)
        if len(others) == 1 and (found := self.program.find_global(others[0])):
            return found
        rest = f", but {', '.join(others[:6])}" if others else ""
        raise UnknownNameError(f"no symbol `{name}`{rest}")

    def _local(self, name: str) -> Object | None:
        if name in self.variables:
            return self.variables[name]()
        if (this := self.own_object()) is None:
            return None
        if name == "this":
            return objects.pointer_to(self.program, this)
        constants = (_constant_in(each, name) for each in self._classes())
        return records.member(self.program, this, name) or next(filter(None, constants), None)

    def own_object(self) -> Object | None:
        if self.this is None and "this" in self.variables:
            with suppress(objects.BadValueError):
                return containers.inside(self.context, self.variables["this"]())
        return self.this

    def _classes(self) -> list[Type]:
        if (this := self.own_object()) is None or this.type.kind is not TypeKind.RECORD:
            return []
        return [this.type, *(x[-1].type for x in records.paths(this.type) if x[-1].is_base)]

    def qualified(self, name: str) -> list[str]:
        """What a name can stand for in this scope, the nearest first."""
        if name.startswith("::"):
            return [name[2:]]
        scopes = [objects.plain_name(each.name) for each in self._classes()]
        outer = self.function or next(iter(scopes), "")
        scopes += [outer[: each.start()] for each in re.finditer("::", outer)][::-1]
        return [*(f"{x}::{name}" for x in scopes if x.count("<") == x.count(">")), name]

    def _nested(self, name: str) -> Type | None:
        found = (load for x in self._classes() for own, load in x.body.nested if own == name)
        return load() if (load := next(found, None)) else None

    def _declared(self, name: str) -> Type | None:
        names = [name] if "!" in name or "<" in name else self.qualified(name)
        if found := next(filter(None, map(self.program.find_type, names)), None):
            return found
        owner, _, last = name.rpartition("::")
        if owner and ">" not in last:
            with suppress(UnknownNameError):
                outer = Object(self.type_named(owner), 0)
                return Interpreter(self.context, this=outer)._nested(last)
        return None

    def _argument(self, found: re.Match[str]) -> str:
        if not 0 < int(found[1]) <= len(self.arguments):
            raise UnknownNameError(f"the type has no {found[0]}")
        return self.arguments[int(found[1]) - 1]


def primitive(name: str, pointer_size: int) -> Type | None:
    if name in ("size_t", "uintptr_t", "intptr_t", "ptrdiff_t"):
        return objects.size_type(pointer_size, is_signed=name.startswith(("i", "p")))
    if sized := re.fullmatch(r"(u?)int(8|16|32|64)_t", name):
        if sized[1]:
            return PRIMITIVES[f"unsigned {_SIZED[sized[2]]}"]
        return PRIMITIVES["signed char" if sized[2] == "8" else _SIZED[sized[2]]]
    if not (words := name.split()) or not _WORDS.issuperset(words):
        return PRIMITIVES.get(name)
    longs = 2 if "__int64" in words else words.count("long")
    stem = next((x for x in ("char", "short") if x in words), " ".join(["long"] * longs) or "int")
    if "unsigned" in words:
        return PRIMITIVES.get(f"unsigned {stem}")
    return PRIMITIVES.get("signed char" if stem == "char" and "signed" in words else stem)


def _in_module(module: str, name: str) -> str:
    return f"{module}!{name}" if module else name


def _enumerator(type_: Type, node: nodes.Node) -> Object | None:
    if type_.kind is TypeKind.ENUM and isinstance(node, nodes.Name):
        return _constant_in(type_, node.name)
    return None


def _constant_in(type_: Type, name: str) -> Object | None:
    """Find a constant of an enum, or of an enum that is declared in a class."""
    for each in (type_, *(load() for _name, load in type_.body.nested)):
        if each.kind is TypeKind.ENUM and name in (constants := dict(each.body.constants)):
            return made(each, constants[name])
    return None
