"""Members, items, lengths and text, as `inside/access.py` and `shapes.py` find them in values."""

from __future__ import annotations

from typing import NamedTuple

import gdb

from .. import forms, libcxx, shapes
from ..access import is_array_pointer
from ..records import RECORDS, REFERENCES, has_variants, is_static
from .operands import (
    UNDECIDED,
    Code,
    NotCompiledError,
    Operand,
    computed,
    constant,
    is_integer,
    is_little_endian,
    is_signed,
    known,
    number,
    plus,
    require,
    shifted,
    wrap,
)
from .variables import Model, global_address

_MAX_LEVELS = 16


class Span(NamedTuple):
    """Items that follow each other in memory. `code` gives the first address and their number."""

    code: Code
    item: gdb.Type
    is_text: bool


class CString(NamedTuple):
    """A string that ends at a NUL. `code` gives its bytes."""

    code: Code


class Wrapper(NamedTuple):
    """A smart pointer, an atomic or a cell. `*` follows `inner` if it `points`."""

    inner: Operand
    points: bool


class Access:
    """Reaches into operands. What the types alone do not settle is not compiled."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def as_scalar(self, value: Operand) -> Operand:
        kind = value.bare
        if kind.code == gdb.TYPE_CODE_ARRAY:
            return computed(kind.target().pointer(), known(value.address))
        if kind.code not in RECORDS:
            return value
        shape = self._shape_of(value)
        if not isinstance(shape, Wrapper):
            raise NotCompiledError
        return self.as_scalar(shape.inner)

    def inside(self, value: Operand) -> Operand:
        kind = value.bare
        if kind.code in (gdb.TYPE_CODE_PTR, *REFERENCES):
            return _target_of(value)
        if kind.code == gdb.TYPE_CODE_ARRAY:
            require(kind.sizeof and not kind.dynamic)
            return value.part(0, kind.target())
        shape = self._shape_of(value)
        if not isinstance(shape, Wrapper):
            raise NotCompiledError
        return _target_of(shape.inner) if shape.points else shape.inner

    def member_of(self, value: Operand, name: str) -> Operand:
        require("::" not in name)
        for _level in range(_MAX_LEVELS):
            if value.bare.code in RECORDS:
                found = self._members_named(value, f"__{name}" if name.isdigit() else name)
                if found:
                    require(len(found) == 1)
                    return found[0]
            value = self.inside(value)
        raise NotCompiledError

    def _members_named(self, record: Operand, name: str) -> list[Operand]:
        """Its own members of this name, or else those of its bases."""
        fields = _fields(record.bare)
        own, inherited = [], []
        for field in fields:
            kind = _type_of(field)
            if field.name == name and not field.is_base_class:
                own.append(self._member(record, field))
            elif field.is_base_class and field.bitpos is None:
                # Only the object knows where a virtual base is.
                inherited += self._members_named(Operand(kind, UNDECIDED), name)
            elif field.is_base_class:
                inherited += self._members_named(self._member(record, field), name)
            elif not field.name and kind.strip_typedefs().code in RECORDS:
                own += self._members_named(self._member(record, field), name)
        return own or inherited

    def _member(self, record: Operand, field: gdb.Field) -> Operand:
        kind = _type_of(field)
        if is_static(field):
            value = self._model.placeholder(record.bare)[field]
            # The way to the record can fail, though the member is not in it.
            way = record.address or number(0)
            if value.address is None:
                return Operand(kind, number=["after", way, constant(value).content()])
            return Operand(kind, ["after", way, global_address(self._model, value)])
        if field.bitpos is None:
            raise NotCompiledError
        start, shift = divmod(field.bitpos, 8)
        if not field.bitsize:
            return record.part(start, kind)
        require(is_integer(kind.strip_typedefs()) and is_little_endian(kind.strip_typedefs()))
        bits = shifted(record.integer(start, (shift + field.bitsize + 7) // 8), shift)
        content = wrap(bits, field.bitsize, is_signed(kind.strip_typedefs()))
        return Operand(kind, number=content, bit_size=field.bitsize)

    def subscript(self, value: Operand, key: Operand) -> Operand:
        if is_array_pointer(value.bare) and is_integer(key.bare):
            offset = ["*", key.content(), number(forms.size_of(value.bare.target()))]
            return Operand(value.bare.target(), wrap(["+", value.content(), offset], 64))
        return self.item_of(value, key)

    def item_of(self, value: Operand, key: Operand) -> Operand:
        kind, key = value.bare, self.as_scalar(key)
        require(is_integer(key.bare))
        is_array = kind.code == gdb.TYPE_CODE_ARRAY
        if is_array or (kind.code == gdb.TYPE_CODE_PTR and not self._is_reference(value)):
            item, index = kind.target(), key.content()
            require(item.sizeof and item.strip_typedefs().code != gdb.TYPE_CODE_VOID)
            if is_array and (length := _length(kind)) > 1:
                if index[0] == "number" and 0 <= index[1] < length:
                    return value.part(index[1] * item.sizeof, item)
                index = ["below", index, number(length)]
            offset = ["*", index, number(item.sizeof)]
            return Operand(item, wrap(["+", self.as_scalar(value).content(), offset], 64))
        return self.item_at(value, key.content())

    def item_at(self, value: Operand, index: Code, from_end: bool = False) -> Operand:
        span = self.collection(value)
        if not isinstance(span, Span):
            raise NotCompiledError
        return Operand(span.item, ["item", span.code, index, span.item.sizeof, from_end])

    def length_of(self, value: Operand) -> Code:
        shape = self.collection(value)
        if shape is None:
            raise NotCompiledError
        return ["length" if isinstance(shape, Span) else "size", shape.code]

    def bytes_of(self, value: Operand) -> Code:
        shape = self.collection(value)
        if isinstance(shape, CString):
            return shape.code
        if shape is None or not shape.is_text or shape.item.sizeof != 1:
            raise NotCompiledError
        return ["content", shape.code]

    def is_text(self, value: Operand) -> bool:
        shape = self.collection(value)
        return isinstance(shape, CString) or (shape is not None and shape.is_text)

    def held_by(self, value: Operand) -> Operand:
        shape = self._shape_of(value)
        if not isinstance(shape, Wrapper):
            raise NotCompiledError
        return shape.inner

    def collection(self, value: Operand) -> Span | CString | None:
        """The string or container that `value` is, or that it refers to."""
        for _level in range(_MAX_LEVELS):
            shape = self._shape_of(value)
            if isinstance(shape, (Span, CString)):
                return shape
            if shape is None and not self._is_reference(value):
                return None
            value = self.inside(value)
        raise NotCompiledError

    def _is_reference(self, value: Operand) -> bool:
        kind = value.bare
        if kind.code != gdb.TYPE_CODE_PTR:
            return kind.code in REFERENCES
        if (kind.name or "").startswith(("&", "alloc::boxed::Box")):
            return True
        is_record = kind.target().strip_typedefs().code in RECORDS
        return is_record and self._shape_of(_target_of(value)) is not None

    def _shape_of(self, value: Operand) -> Span | CString | Wrapper | None:
        kind = value.bare
        if value.literal is not None:
            return CString(["text", value.literal.partition(b"\0")[0].hex()])
        if kind.code == gdb.TYPE_CODE_PTR and shapes.points_to_text(kind):
            require(kind.target().sizeof == 1)
            return CString(["c_string", value.content(), None])
        if kind.code == gdb.TYPE_CODE_ARRAY:
            return _array(value)
        if kind.code not in RECORDS:
            return None
        if libcxx.NAME.match(kind.name or ""):
            return self._of_libcxx(value)
        return self._known(value) or self._printed(value)

    def _known(self, value: Operand) -> Span | Wrapper | None:
        name = value.bare.name or ""
        fields = [each for each in _fields(value.bare) if not is_static(each)]
        if shapes.TRANSPARENT.match(name):
            require(fields)
            inner = self._member(value, fields[-1])
            return Wrapper(inner, inner.bare.code == gdb.TYPE_CODE_PTR)
        if string := shapes.STRING.match(name):
            require(value.address)
            first, length = value.integer(0, 8), value.integer(8, 8)
            return _span(first, length, gdb.lookup_type(string[1]), is_text=True)
        if name.startswith("std::vector<") and not name.startswith("std::vector<bool,"):
            data = self.member_of(value, "_M_impl")
            ends = [self.member_of(data, x) for x in ("_M_start", "_M_finish", "_M_end_of_storage")]
            require(ends[0].bare.code == gdb.TYPE_CODE_PTR)
            item = ends[0].bare.target()
            code = ["vector", *(each.content() for each in ends), item.sizeof]
            return Span(code, item, forms.has_byte_items(item.strip_typedefs()))
        if [each.name for each in fields] == ["data_ptr", "length"]:
            pointer, count = (self._member(value, each) for each in fields)
            require(pointer.bare.code == gdb.TYPE_CODE_PTR and is_integer(count.bare))
            is_text = shapes.is_text_slice(name)
            item = gdb.lookup_type("unsigned char") if is_text else pointer.bare.target()
            return _span(pointer.content(), count.content(), item, is_text)
        if name == "alloc::string::String":
            return self._rust_vector(self.member_of(value, "vec"), is_text=True)
        if name.startswith("alloc::vec::Vec<"):
            return self._rust_vector(value, is_text=False)
        return None

    def _of_libcxx(self, value: Operand) -> Span | Wrapper | None:
        label, placeholder = shapes.short_name(value.bare), self._model.placeholder(value.bare)

        def member(*names: str) -> Operand:
            found = libcxx.member(placeholder, *names)
            return value.part(self._model.explain(found)[1], found.type)

        if label == "basic_string":
            unit = libcxx.unit_of(value.bare)
            require(unit.sizeof == 1 and not libcxx.has_data_first(value.bare.name or ""))
            head = value.integer(0, 1)
            is_long, inline = ["&", head, number(1)], plus(known(value.address), 1)
            short = ["below", shifted(head, 1), number(libcxx.STRING_SIZE)]
            long = ["below", value.integer(8, 8), plus(value.integer(0, 8), 1)]
            first = ["?", is_long, value.integer(16, 8), inline]
            return _span(first, ["?", is_long, long, short], unit, is_text=True)
        if label == "vector" and not libcxx.is_of_bits(value.bare):
            ends = [member(*each) for each in libcxx.VECTOR_ENDS]
            item = ends[0].bare.target()
            require(item.sizeof)
            code = ["vector", *(each.content() for each in ends), item.sizeof]
            return Span(code, item, forms.has_byte_items(item.strip_typedefs()))
        if label == "unique_ptr":
            return Wrapper(member("__ptr_"), True)
        require(not libcxx.is_known(value.bare))
        return None

    def _rust_vector(self, value: Operand, is_text: bool) -> Span:
        pointer = self.member_of(value, "buf")
        while pointer.bare.code != gdb.TYPE_CODE_PTR:
            fields = _fields(pointer.bare)
            pointer = self._member(pointer, next((x for x in fields if x.name == "ptr"), fields[0]))
        item = value.bare.template_argument(0)
        return _span(pointer.content(), self.member_of(value, "len").content(), item, is_text)

    def _printed(self, value: Operand) -> Span | Wrapper | None:
        """A smart pointer's pretty-printer is asked where a placeholder has its content."""
        kind, placeholder = value.bare, self._model.placeholder(value.bare)
        if gdb.default_visualizer(placeholder) is None:
            return None
        label = shapes.short_name(kind)
        if label == "basic_string_view":
            first, length = (self.member_of(value, each) for each in ("_M_str", "_M_len"))
            return _span(first.content(), length.content(), first.bare.target(), is_text=True)
        require(label in ("unique_ptr", "shared_ptr", "Rc", "Arc", "RefCell"))
        shape = shapes.shape_of(placeholder)
        if not isinstance(shape, shapes.Wrapper) or shape.inner is None:
            raise NotCompiledError
        register, offset, loads = self._model.explain(shape.inner)
        require(register == "rax" and not shape.inner.type.dynamic)
        if label in ("Rc", "Arc"):
            require(loads == 1 and kind.sizeof == 8)
            return Wrapper(Operand(shape.inner.type, plus(value.integer(0, 8), offset)), False)
        require(not loads)
        inner = value.part(offset, shape.inner.type)
        if label == "shared_ptr":
            counts = self.member_of(self.member_of(value, "_M_refcount"), "_M_pi")
            uses = self.member_of(counts, "_M_use_count").content()
            is_alive = ["||", ["!", counts.content()], uses]
            inner = Operand(inner.type, ["?", is_alive, known(inner.address), UNDECIDED])
        return Wrapper(inner, label.endswith("_ptr"))


def _fields(kind: gdb.Type) -> list[gdb.Field]:
    fields = kind.fields()
    require(not has_variants(fields))
    return fields


def _type_of(field: gdb.Field) -> gdb.Type:
    if field.type is None:
        raise NotCompiledError
    return field.type


def _target_of(pointer: Operand) -> Operand:
    kind = pointer.bare
    require(kind.code in (gdb.TYPE_CODE_PTR, *REFERENCES))
    require(kind.target().strip_typedefs().code not in (gdb.TYPE_CODE_VOID, gdb.TYPE_CODE_FUNC))
    address = pointer.content() if kind.code == gdb.TYPE_CODE_PTR else pointer.integer(0, 8)
    return Operand(kind.target(), address)


def _length(array: gdb.Type) -> int:
    # The length of a C array can be a variable, and Fortran counts from 1.
    require(array.sizeof is not None and not array.fields()[0].type.dynamic)  # type: ignore[union-attr]
    require(array.range()[0] == 0 and array.target().sizeof)
    return array.sizeof // array.target().sizeof


def _array(value: Operand) -> Span | CString:
    item, length, address = value.bare.target(), _length(value.bare), known(value.address)
    if forms.is_character(item.strip_typedefs()):
        require(item.sizeof == 1)
        return CString(["c_string", address, length if length > 1 else None])
    return Span(["array", address, length], item, forms.is_octet(item.strip_typedefs()))


def _span(first: Code, length: Code, item: gdb.Type, is_text: bool) -> Span:
    is_text = is_text or forms.has_byte_items(item.strip_typedefs())
    return Span(["span", first, length, item.sizeof], item, is_text)
