"""Decodes CodeView's type records."""

import dataclasses
import re
import struct
from collections.abc import Callable, Iterator
from enum import IntEnum
from functools import partial
from typing import NamedTuple

from invivo.formats.binary import DamagedError, text_at, unpack
from invivo.formats.cpp_types import PRIMITIVES, Body, Field, Type, TypeKind, VirtualPlace
from invivo.formats.pdb.records import Records, numeric


class Leaf(IntEnum):
    """The kind of a type record or of a member record."""

    MODIFIER = 0x1001
    POINTER = 0x1002
    PROCEDURE = 0x1008
    METHOD = 0x1009
    BITFIELD = 0x1205
    BASE = 0x1400
    VIRTUAL_BASE = 0x1401
    INDIRECT_BASE = 0x1402
    MORE_FIELDS = 0x1404
    VTABLE = 0x1409
    FRIEND = 0x140A
    ENUMERATOR = 0x1502
    ARRAY = 0x1503
    ENUM = 0x1507
    MEMBER = 0x150D
    STATIC_MEMBER = 0x150E
    OVERLOADS = 0x150F
    NESTED = 0x1510
    ONE_METHOD = 0x1511


# Each with its keyword, and the layout of its properties and field list up to its size.
_TAGS = {
    0x1504: ("class", "2xHI8x"),
    0x1505: ("struct", "2xHI8x"),
    0x1519: ("struct", "2xHI8x"),
    0x1506: ("union", "2xHI"),
    0x1608: ("class", "II10x"),
    0x1609: ("struct", "II10x"),
    0x160A: ("union", "II2x"),
    Leaf.ENUM: ("enum", "2xH4xI"),
}
_FORWARD, _SCOPED, _HAS_UNIQUE = 0x80, 0x100, 0x200
_WITHOUT_NUMBERS = Leaf.VTABLE, Leaf.FRIEND, Leaf.STATIC_MEMBER, Leaf.OVERLOADS, Leaf.NESTED
_SIMPLE = {
    "void": (0x03,),
    "bool": (0x30,),
    "char": (0x70,),
    "signed char": (0x10, 0x68),
    "unsigned char": (0x20, 0x69),
    "wchar_t": (0x71,),
    "char8_t": (0x7C,),
    "char16_t": (0x7A,),
    "char32_t": (0x7B,),
    "short": (0x11, 0x72),
    "unsigned short": (0x21, 0x73),
    "int": (0x74,),
    "unsigned int": (0x75,),
    "long": (0x12, 0x08),
    "unsigned long": (0x22,),
    "long long": (0x13, 0x76),
    "unsigned long long": (0x23, 0x77),
    "__int128": (0x14, 0x78),
    "unsigned __int128": (0x24, 0x79),
    "float": (0x40,),
    "double": (0x41,),
}
_BY_NUMBER = {number: PRIMITIVES[name] for name, all_ in _SIMPLE.items() for number in all_}
_CONVENTIONS = {0x04: "fastcall", 0x0B: "thiscall", 0x18: "vectorcall"}
# By a pointer's mode. The others are pointers to members.
_POINTER_KINDS = {0: TypeKind.POINTER, 1: TypeKind.REFERENCE, 4: TypeKind.REFERENCE}
# Kinds of method. One that is new in its class comes with its slot in the vtable.
_VIRTUAL, _WITH_A_SLOT = (1, 4, 5, 6), (4, 6)
_DEEPEST, _MAX_LISTS = 60, 1000


class Prototype(NamedTuple):
    """A function's type. If it has `this`, that is the first parameter."""

    result: Type
    parameters: tuple[Type, ...]
    has_this: bool = False
    is_variadic: bool = False
    convention: str = ""  # Empty if x86 passes all arguments on the stack.
    returns_a_class: bool = False
    this_offset: int = 0  # Of the base whose address a virtual method gets in place of `this`.


class _Tag(NamedTuple):
    keyword: str
    properties: int
    fields: int
    size: int
    name: str
    unique: str


class Types:
    """The types of a PDB, each decoded when it is first needed."""

    def __init__(self, records: Records) -> None:
        self._records = records
        self._known: dict[int, Type] = {}

    def get(self, number: int, depth: int = 0) -> Type:
        if number not in self._known:
            if depth > _DEEPEST:
                raise DamagedError("damaged: a type contains itself")
            self._known[number] = self._make(number, depth + 1)
        return self._known[number]

    def named(self, name: str) -> Type | None:
        """Find a definition by name. Spaces in template arguments do not matter."""
        bare = name.replace(" ", "")
        usual = name.replace(", ", ",").replace(">>", "> >").replace(">>", "> >")
        usual = re.sub(r"(?<=[\w>])(?=[*&])|(?<=\w const)(?=[,>])", " ", usual)
        found = self._definition(self._records.hashed_like(usual), lambda tag: tag.name == usual)
        if found is None and "<" in name:
            candidates = self._records.containing(name.partition("<")[0].encode() + b"<")
            found = self._definition(candidates, lambda tag: tag.name.replace(" ", "") == bare)
        return found

    def uniquely_named(self, unique: str) -> Type | None:
        candidates = self._records.containing(unique.encode() + b"\0")
        return self._definition(candidates, lambda tag: tag.unique == unique)

    def signature(self, number: int) -> Prototype | None:
        kind, data = self._records.get(number) if number >= 0x1000 else (0, b"")
        if kind not in (Leaf.PROCEDURE, Leaf.METHOD):
            return None
        result, this, convention, facts = unpack("I4xIBB" if kind == Leaf.METHOD else "I0sBB", data)
        listed = self._parameters(kind, data)
        parameters = tuple(map(self.get, filter(None, (this, *listed))))
        result, convention = self.get(result), _CONVENTIONS.get(convention, "")
        is_variadic, returns_a_class = 0 in listed, bool(facts & 1)
        this_offset = unpack("i", data, 20)[0] if kind == Leaf.METHOD else 0
        traits = is_variadic, convention, returns_a_class, this_offset
        return Prototype(result, parameters, bool(this), *traits)

    def names_with(self, part: str) -> list[str]:
        tags = map(self._tag, self._records.containing(part.encode()))
        return sorted({tag.name for tag in tags if tag and not tag.properties & _FORWARD})

    def name_of(self, number: int, depth: int = 0) -> str:
        """Return a type's name, without looking for its definition."""
        tag = self._tag(number)
        if tag is None and number >= 0x1000 and depth < _DEEPEST:
            kind, data = self._records.get(number)
            if kind == Leaf.MODIFIER:
                inner, flags = unpack("IH", data)
                return _qualified(self.name_of(inner, depth + 1), flags)
        return tag.name if tag else self.get(number, depth).name

    def _definition(self, numbers: Iterator[int], fits: Callable[[_Tag], bool]) -> Type | None:
        for number in numbers:
            if (tag := self._tag(number)) and not tag.properties & _FORWARD and fits(tag):
                return self.get(number)
        return None

    def _tag(self, number: int) -> _Tag | None:
        kind, data = self._records.get(number) if number >= 0x1000 else (0, b"")
        if kind not in _TAGS:
            return None
        keyword, layout = _TAGS[kind]
        properties, fields = unpack(layout, data)
        size, at = 0, struct.calcsize("<" + layout)
        if kind != Leaf.ENUM:
            size, at = numeric(data, at)
        name, at = text_at(data, at)
        unique = text_at(data, at)[0] if properties & _HAS_UNIQUE else ""
        return _Tag(keyword, properties, fields, max(size, 0), name, unique)

    def _make(self, number: int, depth: int) -> Type:
        if number < 0x1000:
            mode, simple = divmod(number, 0x100)
            base = _BY_NUMBER.get(simple) or Type(TypeKind.OPAQUE, f"type {simple:#x}")
            return base.pointer(8 if mode == 6 else 4) if mode else base
        if tag := self._tag(number):
            return self._tagged(number, tag, depth)
        kind, data = self._records.get(number)
        inner = unpack("I", data)[0]
        match kind:
            case Leaf.MODIFIER | Leaf.BITFIELD:
                plain = self.get(inner, depth)
                flags = unpack("H", data, 4)[0]
                name = _qualified(plain.name, flags) if kind == Leaf.MODIFIER else plain.name
                return dataclasses.replace(plain, name=name)
            case Leaf.POINTER:
                (facts,) = unpack("I", data, 4)
                mode = facts >> 5 & 7
                size = 8 if facts & 31 == 12 else 4
                # Only a pointer to a member has another size, whatever clang writes.
                if mode in (2, 3):
                    size = facts >> 13 & 63 or size
                type_kind = _POINTER_KINDS.get(mode, TypeKind.OPAQUE)
                name = _pointer_name(self.name_of(inner, depth), {1: "&", 4: "&&"}.get(mode, "*"))
                return Type(type_kind, name, size, load_target=partial(self.get, inner))
            case Leaf.ARRAY:
                element, size = self.get(inner, depth), max(numeric(data, 8)[0], 0)
                separator = "[" if element.kind is TypeKind.ARRAY else "\0"
                head, bracket, rest = element.name.partition(separator)
                name = f"{head}[{size // element.size if element.size else ''}]{bracket}{rest}"
                return Type(TypeKind.ARRAY, name, size, load_target=lambda: element)
            case Leaf.PROCEDURE | Leaf.METHOD:
                arguments = self._parameters(kind, data)
                names = ", ".join(self.name_of(x, depth) if x else "..." for x in arguments)
                return Type(TypeKind.FUNCTION, f"{self.name_of(inner, depth)} ({names})"[:2000])
        return Type(TypeKind.OPAQUE, f"type {number:#x}")

    def _parameters(self, kind: int, data: bytes) -> tuple[int, ...]:
        listed = self._records.get(unpack("I", data, 8 if kind == Leaf.PROCEDURE else 16)[0])[1]
        return unpack(f"{min(unpack('I', listed)[0], 64)}I", listed, 4)

    def _tagged(self, number: int, tag: _Tag, depth: int) -> Type:
        if tag.properties & _FORWARD:
            key = tag.unique if tag.properties & _SCOPED and tag.unique else tag.name

            def is_it(other: _Tag) -> bool:
                return other.name == tag.name and (other.unique == tag.unique or not tag.unique)

            found = self._definition(self._records.hashed_like(key), is_it)
            # Types without a name are hashed by their content.
            if found is None and tag.unique and "unnamed" in tag.name:
                found = self.uniquely_named(tag.unique)
            if found:
                return found
            if tag.keyword != "enum":
                return Type(TypeKind.OPAQUE, tag.name, keyword=tag.keyword, unique=tag.unique)
        made = Type(TypeKind.RECORD, tag.name, tag.size, keyword=tag.keyword, unique=tag.unique)
        if tag.keyword == "enum":
            under = self.get(unpack("I", self._records.get(number)[1], 4)[0], depth)
            made.kind, made.size, made.is_signed = TypeKind.ENUM, under.size, under.is_signed
        made.load_body = partial(self._body, tag.fields, made)
        return made

    def _body(self, listing: int, owner: Type) -> Body:
        fields, constants, nested, has_vtable = [], [], [], False
        methods, virtual_methods, has_private_fields = set(), set(), False
        for kind, facts, number, name, first, second in self._members(listing):
            if kind == Leaf.MEMBER:
                has_private_fields |= facts & 3 in (1, 2)
                is_bits = number >= 0x1000 and self._records.get(number)[0] == Leaf.BITFIELD
                size, offset = unpack("BB", self._records.get(number)[1], 4) if is_bits else (0, 0)
                fields.append(Field(name, self.get(number), first, offset, size))
            elif kind in (Leaf.BASE, Leaf.VIRTUAL_BASE, Leaf.INDIRECT_BASE):
                base, virtual = self.get(number), VirtualPlace(first, second)
                how = (first, 0, 0, True) if kind == Leaf.BASE else (0, 0, 0, True, virtual)
                made = Field(base.name, base, *how)
                fields.append(made._replace(is_indirect=kind == Leaf.INDIRECT_BASE))
            elif kind == Leaf.ENUMERATOR:
                # Compilers write the bits, in whatever width and sign is shortest.
                constants.append((name, wrapped(first, 8 * owner.size, owner.is_signed)))
            elif kind == Leaf.NESTED:
                nested.append((name, partial(self.get, number)))
            elif kind == Leaf.VTABLE:
                has_vtable = True
            elif kind in (Leaf.ONE_METHOD, Leaf.OVERLOADS):
                methods.add(name)
                overloads = [facts] if kind == Leaf.ONE_METHOD else self._overloads(number)
                if any(each >> 2 & 7 in _VIRTUAL for each in overloads):
                    virtual_methods.add(name)
        traits = has_vtable, frozenset(methods), frozenset(virtual_methods), has_private_fields
        return Body(tuple(fields), tuple(constants), tuple(nested), *traits)

    def _overloads(self, listing: int) -> Iterator[int]:
        """Yield the attributes of each method in a list."""
        data, at = self._records.get(listing)[1], 0
        while at + 8 <= len(data):
            yield (facts := unpack("H", data, at)[0])
            at += 12 if facts >> 2 & 7 in _WITH_A_SLOT else 8

    def _members(self, listing: int) -> Iterator[tuple[int, int, int, str, int, int]]:
        """Yield the kind, attributes, type and name of each member, and up to two numbers."""
        seen: set[int] = set()
        while listing and listing not in seen and len(seen) < _MAX_LISTS:
            seen.add(listing)
            data, at, listing = self._records.get(listing)[1], 0, 0
            while at < len(data):
                if data[at] >= 0xF0:
                    at += 1
                    continue
                kind, facts = unpack("HH", data, at)
                number = 0 if kind == Leaf.ENUMERATOR else unpack("I", data, at + 4)[0]
                at += 4 if kind == Leaf.ENUMERATOR else 8
                name, first, second = "", 0, 0
                if kind in (Leaf.VIRTUAL_BASE, Leaf.INDIRECT_BASE):
                    first, at = numeric(data, at + 4)
                    second, at = numeric(data, at)
                elif kind in (Leaf.BASE, Leaf.MEMBER, Leaf.ENUMERATOR):
                    first, at = numeric(data, at)
                elif kind == Leaf.ONE_METHOD:
                    if facts >> 2 & 7 in _WITH_A_SLOT:
                        at += 4
                elif kind == Leaf.MORE_FIELDS:
                    listing = number
                elif kind not in _WITHOUT_NUMBERS:
                    raise DamagedError(f"damaged: a member is of no known kind ({kind:#x})")
                if kind >= Leaf.ENUMERATOR:
                    name, at = text_at(data, at)
                yield kind, facts, number, name, first, second


def wrapped(number: int, bits: int, is_signed: bool) -> int:
    number &= (1 << bits) - 1
    return number - (1 << bits) if is_signed and bits and number >> bits - 1 else number


def _qualified(name: str, flags: int) -> str:
    return ("", "const ", "volatile ", "const volatile ")[flags & 3] + name


def _pointer_name(target: str, sign: str) -> str:
    if target.endswith(")") and " (" in target and "(*" not in target.partition(")")[0]:
        return target.replace(" (", f" ({sign})(", 1)
    return target + sign if target.endswith("*") else f"{target} {sign}"
