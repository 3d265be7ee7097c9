"""Formats numbers and strings, with or without a natvis format specifier."""

import re

from invivo.core.slots import Slot
from invivo.core.values import Kind
from invivo.formats.cpp_types import PRIMITIVES, Type, TypeKind
from invivo.targets.native.symbols.pdb.typed import objects
from invivo.targets.native.symbols.pdb.typed.arithmetic import ADDRESSES
from invivo.targets.native.symbols.pdb.typed.objects import Object, Program, integer_of
from invivo.targets.native.symbols.pdb.typed.shapes import Shown, Text, built_in

_UNITS = {"s": "char", "s8": "char", "su": "wchar_t", "bstr": "wchar_t", "s32": "char32_t"}
_RADIXES = {"x": "0x{:0{}x}", "X": "0x{:0{}X}", "xb": "{:0{}x}", "Xb": "{:0{}X}", "hr": "0x{:0{}x}"}
_RADIXES |= {"h": _RADIXES["x"], "H": _RADIXES["X"], "hb": _RADIXES["xb"], "Hb": _RADIXES["Xb"]}
_COUNT = re.compile(r"\[(\d+)\]")


def view_named(specifier: str) -> str:
    return found[1] if (found := re.search(r"view\((\w*)\)", specifier)) else ""


def count_in(specifier: str) -> int | None:
    return int(found[1]) if (found := _COUNT.match(specifier)) else None


def style(specifier: str) -> str:
    """Return a specifier without the parts that say how much to show, or which object."""
    return re.sub(r"\[\d+\]|view\(\w*\)|n[adr]|nvo|[!\s]", "", specifier)


def is_quoted(specifier: str) -> bool:
    return style(specifier) not in (f"{each}b" for each in _UNITS)


def text_of(program: Program, shown: Shown) -> Text | None:
    item, count = shown.item, count_in(shown.specifier)
    if item.type.kind not in ADDRESSES:
        return None
    unit = _UNITS.get(style(shown.specifier)) or _UNITS.get(style(shown.specifier)[:-1])
    if unit and not (item.type.kind is TypeKind.POINTER and not integer_of(program, item)):
        type_, is_array = PRIMITIVES[unit], item.type.kind is TypeKind.ARRAY
        first = item._replace(type=type_) if is_array else Object(type_, integer_of(program, item))
        return Text(first, count, item.type.size // type_.size if is_array else None)
    if item.type.target.kind is not TypeKind.CHARACTER:
        return None
    text = built_in(program, item)
    if count == 0 and text is None:
        return Text(Object(item.type.target), 0)
    assert text is None or isinstance(text, Text)
    return Text(text.first, count) if text and count is not None else text


def format_scalar(program: Program, item: Object, specifier: str) -> tuple[Kind, str]:
    type_, number, chosen = item.type, objects.number_of(program, item), style(specifier)
    if isinstance(number, float):
        if chosen in ("e", "g"):
            return Kind.SCALAR, format(number, chosen)
        return Kind.SCALAR, slot_of(item).show("", objects.made(type_, number).data).text
    bits = number % (1 << 8 * type_.size)
    if chosen in _RADIXES:
        return Kind.SCALAR, _RADIXES[chosen].format(bits, 2 * type_.size)
    if chosen in ("b", "bb", "o"):
        digits = f"{bits:0{8 * type_.size}b}"
        return Kind.SCALAR, {"b": f"0b{digits}", "bb": digits, "o": f"0{bits:o}"}[chosen]
    is_character = type_.kind is TypeKind.CHARACTER and "signed" not in type_.name
    if chosen == "c" or (is_character and chosen != "d"):
        is_readable = 0 <= number < (128 if type_.size == 1 else 0xD800)
        return Kind.CHARACTER, f"{number} {chr(number)!r}" if is_readable else str(number)
    if type_.kind is TypeKind.ENUM and chosen != "d":
        return Kind.SCALAR, _enumerated(type_, number)
    if type_.kind is TypeKind.BOOL and chosen != "d" and number in (0, 1):
        return Kind.SCALAR, "true" if number else "false"
    return Kind.SCALAR, str(number)


def slot_of(item: Object) -> Slot:
    type_ = item.type
    encodings = {
        TypeKind.BOOL: "bool",
        TypeKind.ENUM: "enum",
        TypeKind.POINTER: "pointer",
        TypeKind.FLOAT: "float",
    }
    encoding = encodings.get(type_.kind, "integer" if type_.is_integral else "bytes")
    skipped, bit_offset = divmod(item.bit_offset, 8)
    scope = objects.plain_name(type_.name)
    constants = {f"{scope}::{name}": value for name, value in type_.body.constants}
    place = (item.address or 0) + skipped, type_.is_signed, constants, bit_offset, item.bit_size
    return Slot(type_.name, type_.size, encoding, *place)  # type: ignore[arg-type]


def _enumerated(type_: Type, number: int) -> str:
    constants = type_.body.constants
    if name := next((name for name, value in constants if value == number), None):
        return name
    are_flags = all(value & value - 1 == 0 for _, value in constants)
    flags = {value: name for name, value in constants if are_flags and value & number}
    return " | ".join(flags.values()) if flags and sum(flags) == number else str(number)
