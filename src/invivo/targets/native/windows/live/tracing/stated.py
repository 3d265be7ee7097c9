"""A prototype that the user has stated, in the sizes that its types have on Windows."""

import dataclasses
import re

from invivo.formats.cpp_types import PRIMITIVES, VOID, Body, Type, TypeKind
from invivo.formats.pdb.types import Prototype
from invivo.formats.signatures import Shape, Signature

_KINDS = {"bool": TypeKind.BOOL, "enum": TypeKind.ENUM, "float": TypeKind.FLOAT}
_AS_WIDE_AS_A_POINTER = re.compile(r"s?size_t|u?intptr_t|ptrdiff_t")


def from_signature(signature: Signature, size: int) -> tuple[Prototype, list[str], dict[str, str]]:
    """The prototype, the names of its parameters, and those that give a buffer's length."""
    parameters, names = signature.parameters, [each.name for each in signature.parameters]
    kinds = (
        VOID.pointer(size) if each.is_output else _type(each.shape, size) for each in parameters
    )
    result = _type(signature.result.shape, size) if signature.result else VOID
    lengths = {
        x.name: x.shape.length for x in parameters if x.shape.length in names and not x.is_output
    }
    return Prototype(result, tuple(kinds), is_variadic=signature.is_variadic), names, lengths


def _type(shape: Shape, size: int) -> Type:
    is_pointer = shape.slot and shape.slot.encoding == "pointer"
    if is_pointer or shape.kind in ("c_string", "buffer", "pointer"):
        target = PRIMITIVES["char"] if shape.kind == "c_string" else VOID
        if re.fullmatch(r"(?:const )?wchar_t ?\*", shape.type):
            target = PRIMITIVES["wchar_t"]
        return dataclasses.replace(target.pointer(size), name=shape.type)
    if (slot := shape.slot) is None:
        return Type(TypeKind.OPAQUE, shape.type, shape.size)
    words, width = shape.type.split(), slot.size
    if _AS_WIDE_AS_A_POINTER.fullmatch(words[-1]):
        width = size
    elif words.count("long") == 1 and slot.encoding == "integer":
        width = 4
    body = Body(constants=tuple(slot.constants.items()))
    kind = _KINDS.get(slot.encoding, TypeKind.INTEGER)
    return Type(kind, shape.type, width, slot.signed, load_body=lambda: body)
