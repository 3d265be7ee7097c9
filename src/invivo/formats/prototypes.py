"""A signature from a C prototype, for a function that has no debug information.

Two forms say what C cannot: `char data[size]` is a buffer whose length is another parameter or
`result`, and `_Out_` before a pointer has what it points to read when the call returns.
"""

import re
from dataclasses import replace
from typing import Any

from pycparser import CParser, c_ast
from pycparser.c_parser import ParseError

from invivo.core.errors import Code, InvivoError
from invivo.core.slots import Slot
from invivo.core.text import clip
from invivo.formats.signatures import RESULT, Parameter, Shape, Signature, StructField

_DEEPEST = 32
_SIZES = {"char": 1, "_Bool": 1, "short": 2, "float": 4, "long": 8, "double": 8, "void": 0}
_COMMON_NAMES = {
    "_Bool": "bool",
    "unsigned long": "size_t uintptr_t uint64_t",
    "long": "ssize_t intptr_t ptrdiff_t off_t time_t int64_t",
    "unsigned": "uint32_t socklen_t mode_t",
    "int": "int32_t pid_t",
    "unsigned short": "uint16_t",
    "short": "int16_t",
    "unsigned char": "uint8_t",
    "signed char": "int8_t",
}
_PRELUDE = "".join(f"typedef {c} {x};" for c, names in _COMMON_NAMES.items() for x in names.split())
# A name of unknown type can still be pointed to.
_POINTED_TO = re.compile(r"(?<!struct )(?<!enum )(?<![\w\[])([A-Za-z_]\w*)(?: +const)? *\*")
_UNNAMED = re.compile(r"[^(]*?(?:\*|\b(?:void|int|char|long|double|float|\w+_t|bool))\s*(?=\()")
_KEYWORDS = {*_SIZES, "int", "signed", "unsigned", "const", "volatile", "restrict"}
_PLAIN_NUMBER = re.compile(r"0|[1-9]\d{0,8}|0x[\da-fA-F]{1,8}")
_EXAMPLE = "Write it as in C: `int parse(const char *text, size_t length)`"


def parse_prototype(text: str, declarations: str = "") -> tuple[str, Signature]:
    """The function's name, which may be left out, and its signature.

    `declarations`, or the text before the prototype, can define structs, enums and types.
    """
    whole = f"{declarations}{text.strip().removesuffix(';')};".replace("_Out_", "volatile")
    head, _, tail = whole[:-1].rpartition(";")
    semicolon = ";" if head else ""
    if unnamed := _UNNAMED.match(tail):
        whole = f"{head}{semicolon}{unnamed[0]} _ {tail[unnamed.end() :]};"
    defined = {*_KEYWORDS, *re.findall(r"(\w+) *;", _PRELUDE + head + ";")}
    unknown = sorted(set(_POINTED_TO.findall(whole)) - defined)
    stand_ins = "".join(f"typedef struct {each} {each};" for each in unknown)
    try:
        *before, last = CParser().parse(_PRELUDE + stand_ins + whole).ext
        if not isinstance(getattr(last, "type", None), c_ast.FuncDecl):
            raise ValueError("it declares no function")
        return "" if unnamed else last.name, _Types(before).signature(last.type)
    except (ParseError, ValueError, RecursionError, AssertionError) as error:
        reason = str(error) if type(error) is ValueError else "a type is unknown, or it is not C"
        what = f"`{clip(text, 80)}` cannot be read as a prototype: {reason}"
        raise InvivoError(Code.BAD_ARGUMENTS, what, _EXAMPLE) from None


class _Types:
    def __init__(self, declarations: list[Any]) -> None:
        self._named: dict[str, Any] = {}
        for each in declarations:
            if isinstance(each, c_ast.Typedef):
                self._named.setdefault(each.name, each.type)
            inner = getattr(each, "type", None)
            inner = inner.type if isinstance(inner, c_ast.TypeDecl) else inner
            has_a_body = getattr(inner, "decls", None) or getattr(inner, "values", None)
            if has_a_body and (tag := getattr(inner, "name", None)):
                self._named[f"tag {tag}"] = inner

    def signature(self, function: Any) -> Signature:
        declared = function.args.params if function.args else []
        fixed = [each for each in declared if not isinstance(each, c_ast.EllipsisParam)]
        if any(isinstance(each, c_ast.ID) for each in fixed):
            raise ValueError("a parameter's type is unknown")
        parameters = [
            self._parameter(each.name or f"arg{at}", each.type, "volatile" in each.quals)
            for at, each in enumerate(fixed)
        ]
        parameters = [each for each in parameters if each.shape.type != "void"]
        result = self._parameter(RESULT, function.type, is_output=False)
        lengths = {x.name for x in (*parameters, result) if x.shape.kind == "scalar"}
        for each in parameters:
            if each.shape.length not in ("", *lengths):
                raise ValueError(f"`{each.shape.length}` is no number among its parameters")
        marked = [replace(x, is_output=True) if x.shape.length == RESULT else x for x in parameters]
        has_result = result.shape.type != "void"
        return Signature(tuple(marked), result if has_result else None, fixed != declared)

    def _parameter(self, name: str, node: Any, is_output: bool) -> Parameter:
        if isinstance(node, c_ast.ArrayDecl) and isinstance(node.dim, c_ast.ID):
            if (element := self._shape(node.type, 1)).size > 1:
                raise ValueError(f"the buffer `{name}` must be of bytes")
            shape = Shape("buffer", f"{element.type} *", 8, length=node.dim.name)
        elif isinstance(node, c_ast.ArrayDecl | c_ast.FuncDecl):
            shape = _address("void *")
        else:
            shape = self._shape(node, 0)
        if shape.kind in ("record", "opaque", "characters") and shape.type != "void":
            return Parameter(name, shape, ("unknown",))
        is_float = shape.slot is not None and shape.slot.encoding == "float"
        return Parameter(name, shape, ("float" if is_float else "integer",), is_output=is_output)

    def _shape(self, node: Any, pointers: int, name: str = "", depth: int = 0) -> Shape:
        """Describe a type that is behind `pointers` pointers. Only the first is followed."""
        if depth > _DEEPEST:
            raise ValueError("a type contains itself")
        if isinstance(node, c_ast.TypeDecl):
            return self._shape(node.type, pointers, name, depth + 1)
        if isinstance(node, c_ast.PtrDecl):
            return self._pointer(node.type, pointers, depth + 1)
        if isinstance(node, c_ast.ArrayDecl):
            element = self._shape(node.type, pointers, "", depth + 1)
            kind: Any = "characters" if element.type == "char" else "opaque"
            size = element.size * _number(node.dim)
            return Shape(kind, f"{element.type} []", size, target=element)
        if isinstance(node, c_ast.IdentifierType):
            written = " ".join(node.names)
            if written in self._named:
                return self._shape(self._named[written], pointers, name or written, depth + 1)
            return _primitive(node.names, name or written)
        if not isinstance(node, c_ast.Enum | c_ast.Struct):
            raise ValueError("unions and functions can only be pointed to")
        name, node = name or node.name or "", self._named.get(f"tag {node.name}", node)
        if isinstance(node, c_ast.Enum):
            constants, number = {}, -1
            for each in node.values.enumerators if node.values else ():
                number = constants[each.name] = _number(each.value) if each.value else number + 1
            return Shape("scalar", name, 4, Slot(name, 4, "enum", 0, True, constants))
        return self._record(node, pointers, name, depth + 1)

    def _pointer(self, pointee: Any, pointers: int, depth: int) -> Shape:
        inner = getattr(pointee, "type", None)
        names = getattr(inner, "names", None)
        if isinstance(pointee, c_ast.TypeDecl) and names == ["char"]:
            return Shape("c_string", "char *", 8)
        if pointers or isinstance(pointee, c_ast.FuncDecl) or isinstance(inner, c_ast.Union):
            return _address("void *")
        target = self._shape(pointee, 1, "", depth)
        if target.kind == "opaque" or target.size == 1:
            return _address(f"{target.type} *")
        return Shape("pointer", f"{target.type} *", 8, target=target)

    def _record(self, node: Any, pointers: int, name: str, depth: int) -> Shape:
        members, offset = [], 0
        for each in node.decls or ():
            shape = self._shape(each.type, max(pointers, 1), "", depth)
            if getattr(each, "bitsize", None) or not shape.size:
                raise ValueError(f"the size of `{each.name}` is not known")
            offset += -offset % _alignment(shape)
            members.append(StructField(each.name or "", offset, shape))
            offset += shape.size
        record = Shape("record" if members else "opaque", name, offset, members=tuple(members))
        return replace(record, size=offset + -offset % _alignment(record))


def _primitive(words: list[str], name: str) -> Shape:
    if "__int128" in words or "_Complex" in words or {"long", "double"} <= set(words):
        return Shape("opaque", name, 16)
    size = next((_SIZES[each] for each in _SIZES if each in words), 4)
    if not size:
        return Shape("opaque", "void", 0)
    encoding: Any = "bool" if "_Bool" in words else "integer"
    encoding = "float" if {"float", "double"} & set(words) else encoding
    signed = encoding == "integer" and "unsigned" not in words
    return Shape("scalar", name, size, Slot(name, size, encoding, signed=signed))


def _address(name: str) -> Shape:
    return Shape("scalar", name, 8, Slot(name, 8, "pointer"))


def _alignment(shape: Shape) -> int:
    if shape.kind in ("characters", "opaque") and shape.target:
        return _alignment(shape.target)
    return max((_alignment(each.shape) for each in shape.members), default=shape.size or 1)


def _number(node: Any) -> int:
    if isinstance(node, c_ast.UnaryOp) and node.op == "-":
        return -_number(node.expr)
    if isinstance(node, c_ast.Constant) and _PLAIN_NUMBER.fullmatch(node.value):
        return int(node.value, 0)
    raise ValueError("a size or a constant is not a plain number")
