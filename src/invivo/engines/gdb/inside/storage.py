"""Where a value is stored and how it is encoded, so that the server can watch or change it."""

from __future__ import annotations

import gdb

from . import records, symbols
from .interpreter import Interpreter
from .problems import BadValueError, Json, UnknownNameError, describe
from .records import pointer_to
from .shapes import Wrapper, shape_of
from .values import type_name

_ENCODINGS = {
    gdb.TYPE_CODE_INT: "integer",
    gdb.TYPE_CODE_CHAR: "integer",
    gdb.TYPE_CODE_BOOL: "bool",
    gdb.TYPE_CODE_ENUM: "enum",
    gdb.TYPE_CODE_PTR: "pointer",
    gdb.TYPE_CODE_FLT: "float",
}


def locate(tree: Json, frame: int | None, modules: dict[str, str], aliases: dict[str, str]) -> Json:
    interpreter = Interpreter(frame, modules, aliases)
    try:
        value = interpreter.value(tree)
        if value.is_optimized_out:
            raise BadValueError("", "optimized_out")
        value = _unwrapped(value)
        bits = _bitfield(interpreter, tree)
        return {**encoding_of(value.type), **(bits or {"address": int(pointer_to(value))})}
    except UnknownNameError as problem:
        return {"unknown": problem.name, **describe(problem)}
    except (BadValueError, gdb.error) as problem:
        return describe(problem)


def returned_by(address: int) -> Json | None:
    """The encoding of a function's result, if the ABI returns it in one register."""
    function = symbols.function_at(address)
    if function is None or function.type is None:
        return None
    result = encoding_of(function.type.target())
    return result if result["encoding"] != "bytes" and 0 < result["size"] <= 8 else None


def _unwrapped(value: gdb.Value) -> gdb.Value:
    """Unwrap an atomic or a cell. Not a smart pointer, which also owns a count."""
    shape = shape_of(value)
    if isinstance(shape, Wrapper) and not shape.label and shape.inner is not None:
        return _unwrapped(shape.inner)
    return value


def encoding_of(declared: gdb.Type) -> Json:
    kind = declared.strip_typedefs()
    encoding = _ENCODINGS.get(kind.code, "bytes")
    if encoding == "float" and kind.sizeof not in (4, 8):
        encoding = "bytes"
    result: Json = {"type": type_name(declared), "size": kind.sizeof, "encoding": encoding}
    if encoding in ("integer", "enum"):
        result["signed"] = kind.is_signed
    if encoding == "enum":
        result["constants"] = {field.name: field.enumval for field in kind.fields()}
    return result


def _bitfield(interpreter: Interpreter, tree: Json) -> Json | None:
    """Locate a bitfield. gdb's values do not say that they are one, so look the member up."""
    owner = interpreter.owner_of_member(tree)
    if owner is None or (found := records.find_field(owner, tree["name"])) is None:
        return None
    record, field = found
    if not field.bitsize or field.bitpos is None:
        return None
    start, shift = divmod(field.bitpos, 8)
    address = int(pointer_to(record)) + start
    return {"address": address, "bit_offset": shift, "bit_size": field.bitsize}
