"""Evaluates invivo's expression trees. gdb's own parser never sees an expression."""

from __future__ import annotations

import operator
from contextlib import nullcontext, suppress
from typing import Any, Callable

import gdb

from . import names, records, scope, texts
from .problems import BadValueError, Json, UnknownNameError, time_limit
from .records import RECORDS, REFERENCES, bare, pointer_to
from .shapes import Items, Text, Wrapper, shape_of
from .values import type_name

_LONGEST_COMPARED = 1 << 20
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": operator.mod,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
}
_SIGNS: dict[str, Callable[[Any], gdb.Value]] = {
    "-": operator.neg,
    "+": operator.pos,
    "~": operator.invert,
}
_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Interpreter:
    """`modules` maps a `scope!` to a module; `aliases` a short name to its qualified one."""

    def __init__(
        self, frame: gdb.Frame | None, modules: dict[str, str], aliases: dict[str, str]
    ) -> None:
        self._frame = frame
        self._block = scope.block_of(frame) if frame else None
        self.locals = scope.visible(frame) if frame else {}
        self._modules = modules
        self._aliases = aliases

    def value(self, node: Json) -> gdb.Value:
        result: gdb.Value = getattr(self, f"_{node['node'].lower()}")(node)
        return result.referenced_value() if bare(result).code in REFERENCES else result

    def scalar(self, node: Json) -> gdb.Value:
        return _scalar(self.value(node))

    def owner_of_member(self, node: Json) -> gdb.Value | None:
        """The record that this expression names a member of, if it does."""
        if node["node"] == "Member":
            return _find_member(self.value(node["operand"]), node["name"])[0]
        if node["node"] == "Name" and node["name"] not in self.locals and "this" in self.locals:
            with suppress(UnknownNameError):
                return _find_member(self.locals["this"].value(), node["name"])[0]
        return None

    def _constant(self, node: Json) -> gdb.Value:
        if node["type"] == "string":
            data = node["value"].encode() + b"\0"
            return gdb.Value(data, names.find_type("char").array(max(len(data) - 1, 0)))
        if node["type"] == "null":
            return gdb.Value(0).cast(names.find_type("void").pointer())
        return gdb.Value(node["value"]).cast(names.find_type(node["type"]))

    def _name(self, node: Json) -> gdb.Value:
        name: str = node["name"]
        within = node["scope"]
        if not within and (local := self._local(name)) is not None:
            return local
        name = self._aliases.get(name, name).removeprefix("::")
        module = self._modules.get(within, "")
        symbol = names.find_global(name, module, "" if module else within)
        if symbol is not None:
            return names.value_of(symbol, self._frame)
        if not within and names.linker_address(name) is not None:
            note = f"`{name}` has no debug information; give it a type, as in *(int*)&{name}"
            raise BadValueError(note, "unsupported")
        raise UnknownNameError(name, f"no symbol `{name}`" + (f" in {within}" if within else ""))

    def _local(self, name: str) -> gdb.Value | None:
        if name in self.locals:
            return self.locals[name].value()
        if self._block is None or self._frame is None or name.startswith("::"):
            return None
        symbol, of_this = gdb.lookup_symbol(name, self._block)
        if of_this and "this" in self.locals:
            return _member(self.locals["this"].value(), name)
        here = self._frame.find_sal().symtab
        if symbol is None or symbol.addr_class == gdb.SYMBOL_LOC_TYPEDEF or here is None:
            return None
        same_unit = symbol.symtab.static_block().start == here.static_block().start
        return names.value_of(symbol, self._frame) if same_unit else None

    def _member(self, node: Json) -> gdb.Value:
        return _member(self.value(node["operand"]), node["name"])

    def _index(self, node: Json) -> gdb.Value:
        return _item(self.value(node["operand"]), self.value(node["key"]))

    def _range(self, node: Json) -> gdb.Value:
        whole = self.value(node["operand"])
        start, end = int(self.scalar(node["start"])), int(self.scalar(node["end"]))
        if end <= start:
            raise BadValueError("the range is empty", "unsupported")
        first, last = (_item(whole, gdb.Value(index)) for index in (start, end - 1))
        size = first.type.sizeof * (end - 1 - start)
        if int(pointer_to(last)) - int(pointer_to(first)) != size:
            raise BadValueError("these items are not contiguous; use `offset`", "unsupported")
        return pointer_to(first).cast(first.type.array(end - start - 1).pointer()).dereference()

    def _unary(self, node: Json) -> gdb.Value:
        sign, operand = node["operator"], node["operand"]
        if sign == "&":
            return self._address(operand)
        if sign == "*":
            inner = _inside(self.value(operand))
            if inner is None:
                raise BadValueError("only a pointer can be dereferenced", "unsupported")
            return inner
        value = self.scalar(operand)
        if sign == "!":
            return _boolean(not value)
        return _SIGNS[sign](value)

    def _address(self, node: Json) -> gdb.Value:
        try:
            value = self.value(node)
        except BadValueError as problem:
            untyped = node["node"] == "Name" and problem.status == "unsupported"
            if not untyped or (address := names.linker_address(node["name"])) is None:
                raise
            return gdb.Value(address).cast(names.find_type("void").pointer())
        return pointer_to(value)

    def _binary(self, node: Json) -> gdb.Value:
        sign = node["operator"]
        if sign in ("&&", "||"):
            left_is_true = bool(self.scalar(node["left"]))
            decided = left_is_true == (sign == "||")
            return _boolean(left_is_true if decided else bool(self.scalar(node["right"])))
        left, right = self.value(node["left"]), self.value(node["right"])
        if sign not in _COMPARISONS:
            result: gdb.Value = _ARITHMETIC[sign](_scalar(left), _scalar(right))
            return result
        if bare(left).code == bare(right).code == gdb.TYPE_CODE_PTR:
            return _boolean(_COMPARISONS[sign](int(left), int(right)))
        return _boolean(_compare(_COMPARISONS[sign], left, right))

    def _conditional(self, node: Json) -> gdb.Value:
        return self.value(node["then" if self.scalar(node["condition"]) else "otherwise"])

    def _type(self, node: Json) -> gdb.Type:
        name = self._aliases.get(node["name"], node["name"])
        return names.resolve_type({**node, "name": name}, self._block)

    def _cast(self, node: Json) -> gdb.Value:
        kind = self._type(node["type"])
        if node["type"]["reference"]:
            return self._address(node["operand"]).cast(kind.pointer()).dereference()
        value = self.value(node["operand"])
        return (value if kind.strip_typedefs().code in RECORDS else _scalar(value)).cast(kind)

    def _sizeof(self, node: Json) -> gdb.Value:
        operand = node["operand"]
        if operand["node"] == "TypeName":
            return _size(self._type(operand).sizeof)
        try:
            return _size(self.value(operand).type.sizeof)
        except UnknownNameError:
            if operand["node"] != "Name":
                raise
            return _size(self._type({"name": operand["name"], "pointers": 0}).sizeof)

    def _query(self, node: Json) -> gdb.Value:
        name = node["name"]
        subject, *others = (self.value(each) for each in node["arguments"])
        if name == "get":
            shape = shape_of(subject)
            if isinstance(shape, Wrapper) and shape.inner is not None:
                return shape.inner
            raise BadValueError("get() needs a smart pointer or a cell", "unsupported")
        if name == "at":
            return _item(subject, others[0])
        if name == "contains":
            return _boolean(_contains(subject, others[0]))
        if name == "strcmp":
            left, right = _bytes(subject), _bytes(others[0])
            return gdb.Value((left > right) - (left < right))
        if name == "strlen":
            return _size(len(_bytes(subject).partition(b"\0")[0]))
        if name in ("front", "back", "c_str"):
            item = _item(subject, gdb.Value(_length(subject) - 1 if name == "back" else 0))
            return pointer_to(item) if name == "c_str" else item
        return _size(_length(subject)) if name == "size" else _boolean(_length(subject) == 0)


def _boolean(truth: bool) -> gdb.Value:
    return gdb.Value(int(truth)).cast(names.find_type("bool"))


def _size(number: int) -> gdb.Value:
    return gdb.Value(number).cast(names.find_type("unsigned long"))


def _scalar(value: gdb.Value) -> gdb.Value:
    """What takes part in arithmetic: the number in an atomic, the pointer in a smart pointer."""
    kind = bare(value)
    if kind.code == gdb.TYPE_CODE_ARRAY and value.address is not None:
        return pointer_to(value[0])
    if kind.code not in (*RECORDS, gdb.TYPE_CODE_ARRAY):
        return value
    shape = shape_of(value)
    if isinstance(shape, Wrapper) and shape.inner is not None:
        return _scalar(shape.inner)
    raise BadValueError(f"{type_name(value.type)} is not a number or a pointer", "unsupported")


def _inside(value: gdb.Value) -> gdb.Value | None:
    """What a pointer, smart pointer or wrapper holds."""
    kind = bare(value)
    if kind.code in REFERENCES:
        return value.referenced_value()
    if kind.code == gdb.TYPE_CODE_PTR:
        return value.dereference()
    if kind.code == gdb.TYPE_CODE_ARRAY:
        return value[0]
    shape = shape_of(value)
    if not isinstance(shape, Wrapper):
        return None
    if shape.inner is None:
        raise BadValueError(f"the {shape.label} is empty")
    points = shape.label.endswith("_ptr") or (
        not shape.label and bare(shape.inner).code == gdb.TYPE_CODE_PTR
    )
    return shape.inner.dereference() if points else shape.inner


def _member(value: gdb.Value, name: str) -> gdb.Value:
    return _find_member(value, name)[1]


def _find_member(value: gdb.Value, name: str) -> tuple[gdb.Value, gdb.Value]:
    """The record and its member.

    `.` and `->` are one: both look through pointers and wrappers until the name is found.
    """
    known: list[str] = []
    current: gdb.Value | None = value
    for _level in range(16):
        if current is None:
            break
        value = current
        if active := records.variant(value):
            if name == active[0]:
                return value, active[1]
            value = active[1]
        if bare(value).code in RECORDS:
            if (found := _own_member(value, name)) is not None:
                return value, found
            known = [each for each, _value in records.members(records.most_derived(value))]
            if active and known == ["0"]:
                current = value["__0"]
                continue
        current = _inside(value)
    listing = f"; it has {', '.join(known[:16])}{', …' * (len(known) > 16)}" if known else ""
    raise UnknownNameError("", f"{type_name(value.type)} has no member `{name}`{listing}")


def _own_member(value: gdb.Value, name: str) -> gdb.Value | None:
    owner, _, name = name.rpartition("::")
    if owner:
        value = value.cast(names.find_type(owner))
    for candidate in (value, records.most_derived(value)):
        try:
            member = candidate[f"__{name}" if name.isdigit() else name]
        except gdb.MemoryError:
            raise
        except gdb.error as error:
            if "ambiguous" in str(error):
                raise
            continue
        if bare(member).code not in (gdb.TYPE_CODE_METHOD, gdb.TYPE_CODE_FUNC):
            return member
    return None


def _collection(value: gdb.Value) -> Text | Items | None:
    """The string or container that `value` is, or that it refers to."""
    current: gdb.Value | None = value
    for _level in range(16):
        if current is None:
            break
        shape = shape_of(current)
        if isinstance(shape, (Text, Items)):
            return shape
        current = _inside(current) if shape or _is_reference(current) else None
    return None


def _is_reference(value: gdb.Value) -> bool:
    """A Rust reference or box, or a pointer to a container: no one indexes those as arrays."""
    kind = bare(value)
    if kind.code != gdb.TYPE_CODE_PTR:
        return kind.code in REFERENCES
    if (kind.name or "").startswith(("&", "alloc::boxed::Box")):
        return True
    return (
        kind.target().strip_typedefs().code in RECORDS and shape_of(value.dereference()) is not None
    )


def _required(value: gdb.Value) -> Text | Items:
    found = _collection(value)
    if found is None:
        raise BadValueError(f"{type_name(value.type)} is not a known container", "unsupported")
    return found


def _item(value: gdb.Value, key: gdb.Value) -> gdb.Value:
    kind = bare(value)
    is_array = kind.code == gdb.TYPE_CODE_ARRAY
    if is_array or (kind.code == gdb.TYPE_CODE_PTR and not _is_reference(value)):
        index = int(_scalar(key))
        length = kind.sizeof // max(kind.target().sizeof, 1) if is_array else 0
        # Old C declares a trailing array of any length with one element.
        if length > 1:
            _check_index(index, length)
            return value[index]
        return (_scalar(value) + index).dereference()
    shape = _required(value)
    if isinstance(shape, Text):
        index = int(_scalar(key))
        _check_index(index, _length(value))
        in_array = bare(shape.first).code == gdb.TYPE_CODE_ARRAY
        return (shape.first if in_array else pointer_to(shape.first))[index]
    with nullcontext() if shape.indexed else time_limit():
        if shape.kind == "map":
            matches = (item for each, item in shape.start_at(0) if _compare(operator.eq, each, key))
            found = next(matches, None)
        else:
            index = int(_scalar(key))
            _check_index(index, shape.total)
            found = next((item for _key, item in shape.start_at(index)), None)
    if found is None:
        raise BadValueError("there is no such entry")
    return found


def _check_index(index: int, length: int | None) -> None:
    if index < 0 or (length is not None and index >= length):
        raise BadValueError(f"index {index} is out of range: the length is {length}")


def _length(value: gdb.Value) -> int:
    shape = _required(value)
    if isinstance(shape, Text):
        return shape.length if shape.length is not None else len(_bytes(value)) // shape.unit
    if shape.total is not None:
        return shape.total
    with time_limit():
        return sum(1 for _each in shape.start_at(0))


def _contains(value: gdb.Value, wanted: gdb.Value) -> bool:
    shape = _required(value)
    if isinstance(shape, Text):
        return _bytes(wanted) in _bytes(value)
    with time_limit():
        candidates = (item if key is None else key for key, item in shape.start_at(0))
        return any(_compare(operator.eq, each, wanted) for each in candidates)


def _bytes(value: gdb.Value) -> bytes:
    shape = _collection(value)
    if not isinstance(shape, Text):
        raise BadValueError(f"{type_name(value.type)} is not a string", "unsupported")
    if value.address is None and bare(value).code == gdb.TYPE_CODE_ARRAY:
        shape = shape._replace(capacity=bare(value).sizeof // shape.unit)
    data, ended = texts.read(shape, 0, _LONGEST_COMPARED)
    if not ended:
        raise BadValueError("the string is longer than 1 MiB", "unsupported")
    return data


def _compare(compare: Callable[[Any, Any], bool], left: gdb.Value, right: gdb.Value) -> bool:
    """Two strings compare by content."""
    if isinstance(_collection(left), Text) and isinstance(_collection(right), Text):
        return compare(_bytes(left), _bytes(right))
    return compare(_scalar(left), _scalar(right))
