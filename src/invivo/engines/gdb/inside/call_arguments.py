"""Converts the arguments of a call to its parameters' types, as bytes for the server to pass."""

from __future__ import annotations

import re
import struct
from typing import NamedTuple

import gdb

from . import access, instances, memory, names, returns, signatures, symbols
from .problems import BadValueError, Json
from .records import RECORDS, REFERENCES, bare, is_static, pointer_to
from .values import type_name

MAX_BYTES = 64 << 10

_EXACT, _PROMOTED, _CONVERTED, _FORCED = range(4)
_WHOLE = (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR, gdb.TYPE_CODE_BOOL, gdb.TYPE_CODE_ENUM)
_NUMBERS = (*_WHOLE, gdb.TYPE_CODE_FLT)
_VIEW = re.compile(r"std::(?:__1::)?basic_string_view<char,|&str$")
_STRING = re.compile(r"std::(__cxx11|__1)::basic_string<char,")
_POINTERS = ("_M_str", "__data_", "__data", "data_ptr")


class Callee(NamedTuple):
    """A function to call. The `arguments` beyond its `parameters` are passed as for `...`."""

    address: int
    result_type: gdb.Type
    parameters: list[gdb.Type]
    arguments: list[gdb.Value]
    is_indirect: bool = False


class Scratch:
    """Room on the thread's stack, which lasts until the expression has its value."""

    def __init__(self, top: int) -> None:
        self.bottom = self._top = top
        self.writes: list[tuple[int, str]] = []

    def take(self, size: int, alignment: int = 16) -> int:
        self.bottom = (self.bottom - size) & -max(alignment, 16)
        if self._top - self.bottom > MAX_BYTES:
            note = f"arguments and results may have {MAX_BYTES >> 10} KB in all"
            raise BadValueError(note, "unsupported")
        return self.bottom

    def hold(self, data: bytes, alignment: int = 16) -> int:
        self.writes.append((self.take(len(data), alignment), data.hex()))
        return self.bottom


def distance(value: gdb.Value, parameter: gdb.Type) -> int | None:
    """How much an argument must change to be passed. None if it cannot be."""
    kind, own = parameter.strip_typedefs(), bare(value)
    if kind.code in REFERENCES:
        target = kind.target().strip_typedefs()
        if value.address is not None and (steps := _derivation(own, target)) is not None:
            # An rvalue reference would let the function take what the program still uses.
            return steps if kind.code == gdb.TYPE_CODE_REF else None
        if target != target.const() and kind.code == gdb.TYPE_CODE_REF:
            return None
        if _is_text(value) and _STRING.match(target.name or ""):
            return _FORCED if kind.code == gdb.TYPE_CODE_REF else None
        return distance(value, target)
    if kind.code in RECORDS:
        if _is_text(value) and _VIEW.match(kind.name or ""):
            return _CONVERTED
        is_for_a_string = _is_text(value) and _STRING.match(kind.name or "")
        return _FORCED if is_for_a_string else _EXACT if _is_same(own, kind) else None
    if kind.code == gdb.TYPE_CODE_PTR:
        return _to_pointer(value, kind)
    if kind.code not in _NUMBERS or own.code not in _NUMBERS:
        return (
            _CONVERTED
            if kind.code == gdb.TYPE_CODE_BOOL and own.code == gdb.TYPE_CODE_PTR
            else None
        )
    if _is_same(own, kind):
        return _EXACT
    if _is_same(_promoted(own), kind):
        return _PROMOTED
    return _FORCED if kind.code == gdb.TYPE_CODE_ENUM else _CONVERTED


def _to_pointer(value: gdb.Value, kind: gdb.Type) -> int | None:
    own, target = bare(value), kind.target().strip_typedefs()
    if own.code in (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_ARRAY):
        pointed = own.target().strip_typedefs()
        if (steps := _derivation(pointed, target)) is not None:
            return steps
        is_untyped = gdb.TYPE_CODE_VOID in (pointed.code, target.code)
        return _CONVERTED if is_untyped or pointed.sizeof == target.sizeof == 1 else None
    if own.code == gdb.TYPE_CODE_FUNC:
        return _EXACT if target.code == gdb.TYPE_CODE_FUNC else None
    if _is_borrowed(value, target):
        return _CONVERTED
    # An address that the user has written out, or 0.
    return _FORCED if own.code == gdb.TYPE_CODE_INT and value.address is None else None


def _is_borrowed(value: gdb.Value, target: gdb.Type) -> bool:
    """To gdb, Rust's references are pointers."""
    return value.address is not None and _is_same(bare(value), target)


def _is_same(one: gdb.Type, other: gdb.Type) -> bool:
    return str(one.strip_typedefs().unqualified()) == str(other.strip_typedefs().unqualified())


def _derivation(kind: gdb.Type, base: gdb.Type) -> int | None:
    if _is_same(kind, base):
        return _EXACT
    bases = [x.type for x in kind.fields() if x.is_base_class] if kind.code in RECORDS else []
    found = (_derivation(each.strip_typedefs(), base) for each in bases if each is not None)
    steps = min((each for each in found if each is not None), default=None)
    return None if steps is None else steps + 1


def _promoted(kind: gdb.Type) -> gdb.Type:
    if kind.code == gdb.TYPE_CODE_FLT:
        return names.find_type("double") if kind.sizeof < 8 else kind
    if kind.code in _WHOLE and (kind.sizeof < 4 or (kind.code, kind.sizeof) == (_WHOLE[-1], 4)):
        return names.find_type("int")
    return kind.target().pointer() if kind.code == gdb.TYPE_CODE_ARRAY else kind


def _is_text(value: gdb.Value) -> bool:
    """Whether it is a literal."""
    return bare(value).code == gdb.TYPE_CODE_ARRAY and value.address is None


def encode(callee: Callee, scratch: Scratch) -> Json:
    """The plan of a call: its signature, each argument's bytes, and the memory to write first."""
    scratch.writes = []
    extra = [_promoted(bare(each)) for each in callee.arguments[len(callee.parameters) :]]
    kinds = [*callee.parameters, *extra]
    function = None if callee.is_indirect else symbols.function_at(callee.address)
    producer = (function.symtab.producer or "") if function and function.symtab else ""
    if function and instances.entry_of(function) == callee.address:
        _require_the_abi(callee.address, "rustc" in producer)
    parameters, arguments = [], []
    for value, kind in zip(callee.arguments, kinds):
        parameter = signatures.parameter_of("", kind, producer)
        is_copied = "rustc" in producer and (kind.code == gdb.TYPE_CODE_PTR or _is_plain_data(kind))
        if "unknown" in parameter["passing"] or (
            parameter["passing"] == ["reference"] and not is_copied
        ):
            note = f"a {type_name(kind)} cannot be passed by value: the ABI hides how it is copied"
            raise BadValueError(note, "unsupported")
        if "rustc" in producer and not is_copied:
            note = f"passing a {type_name(kind)} would move it out of the program's hands"
            raise BadValueError(note, "unsupported")
        data = _bytes(value, kind.strip_typedefs(), scratch)
        if parameter["passing"] == ["reference"]:
            data = _word(scratch.hold(data, kind.alignof))
        parameters.append(parameter)
        arguments.append(data.hex())
    kind, result = callee.result_type, None
    if kind.strip_typedefs().code != gdb.TYPE_CODE_VOID and kind.sizeof:
        result = signatures.parameter_of("result", kind, producer, callee.address)
    return {
        "address": callee.address,
        "is_indirect": callee.is_indirect,
        "signature": {"parameters": parameters, "result": result},
        "is_long_double": returns.is_long_double(kind),
        "arguments": arguments,
        "result_at": scratch.take(kind.sizeof, kind.alignof) if result else 0,
        "writes": scratch.writes,
        "sp": scratch.bottom,
    }


def _require_the_abi(entry: int, is_rust: bool) -> None:
    """An optimiser may change how a function is called, if it knows all of its callers."""
    signature = returns.signature_at(entry) or {"parameters": [], "result": None}
    stated = [each.get("stated") for each in signature["parameters"]]
    is_changed = ["unknown"] in stated or (signature["result"] or {}).get("stated")
    if is_changed or (is_rust and any(stated)):
        note = "the optimiser may have changed how it is called; build it with -O0"
        raise BadValueError(note, "unsupported")


def _is_plain_data(declared: gdb.Type) -> bool:
    """Whether a Rust value owns nothing, so that a copy of it does no harm."""
    kind = declared.strip_typedefs()
    if (kind.name or "").startswith("&") or kind.code in _NUMBERS:
        return True
    if kind.code == gdb.TYPE_CODE_ARRAY:
        return _is_plain_data(kind.target())
    if kind.code not in RECORDS:
        return False
    if (kind.name or "").startswith(("alloc::", "std::", "core::ptr::")):
        return False
    return all(_is_plain_data(x.type) for x in kind.fields() if x.type and not is_static(x))


def _bytes(value: gdb.Value, kind: gdb.Type, scratch: Scratch) -> bytes:
    """A number fills a whole word, since callers extend it."""
    if value.is_optimized_out:
        raise BadValueError("an argument is optimised out", "optimized_out")
    if kind.code in REFERENCES:
        return _word(_address(value, kind.target().strip_typedefs(), scratch))
    if kind.code == gdb.TYPE_CODE_PTR:
        return _word(_pointer(value, kind, scratch))
    if kind.code in RECORDS and _is_text(value):
        return _view(access.bytes_of(value), kind, scratch)
    if kind.code in (*RECORDS, gdb.TYPE_CODE_ARRAY):
        return memory.read(int(pointer_to(value)), kind.sizeof)
    if kind.code == gdb.TYPE_CODE_FLT:
        number = float(value.cast(kind))
        return struct.pack("<f" if kind.sizeof == 4 else "<d", number)
    whole = int(bool(value)) if kind.code == gdb.TYPE_CODE_BOOL else int(value.cast(kind))
    size = max(kind.sizeof, 8)
    return (whole % (1 << 8 * size)).to_bytes(size, "little")


def _pointer(value: gdb.Value, kind: gdb.Type, scratch: Scratch) -> int:
    own, target = bare(value), kind.target().strip_typedefs()
    if _is_text(value):
        return scratch.hold(access.bytes_of(value) + b"\0")
    if own.code == gdb.TYPE_CODE_PTR:
        is_derived = int(value) and _derivation(own.target().strip_typedefs(), target)
        return _address(value.dereference(), target, scratch) if is_derived else int(value)
    is_an_address = own.code == gdb.TYPE_CODE_INT and not _is_borrowed(value, target)
    return int(value if is_an_address else pointer_to(value))


def _address(value: gdb.Value, kind: gdb.Type, scratch: Scratch) -> int:
    """Of the object itself or of its base. Anything else gets a temporary."""
    steps = _derivation(bare(value), kind)
    if value.address is not None and steps is not None:
        return int(pointer_to(value.cast(kind) if steps else value))
    if not (_is_text(value) and (library := _STRING.match(kind.name or ""))):
        return scratch.hold(_bytes(value, kind, scratch))
    # A constant string never frees its text, so that can lie on the stack.
    text = access.bytes_of(value)
    start, size = scratch.hold(text + b"\0"), len(text)
    layout = (start, size, size, 0) if library[1] == "__cxx11" else (size + 16 | 1, size, start)
    return scratch.hold(b"".join(map(_word, layout)))


def _view(text: bytes, kind: gdb.Type, scratch: Scratch) -> bytes:
    start = scratch.hold(text + b"\0")
    fields = sorted((x for x in kind.fields() if not is_static(x)), key=lambda x: x.bitpos or 0)
    return b"".join(_word(start if each.name in _POINTERS else len(text)) for each in fields)


def _word(number: int) -> bytes:
    return (number % (1 << 64)).to_bytes(8, "little")
