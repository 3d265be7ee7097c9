"""Loads objects as `Value`s, within limits."""

import codecs
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

from invivo.core.text import clip, octets
from invivo.core.values import Kind, Limits, Status, Value
from invivo.formats.binary import DamagedError
from invivo.formats.cpp_types import TypeKind
from invivo.targets.native.symbols.pdb.typed import objects, records, specifiers
from invivo.targets.native.symbols.pdb.typed.arithmetic import ADDRESSES
from invivo.targets.native.symbols.pdb.typed.containers import wrapped_by
from invivo.targets.native.symbols.pdb.typed.objects import BadValueError, MisfitError, Object
from invivo.targets.native.symbols.pdb.typed.shapes import Items, Shown, Text, View, built_in, row
from invivo.targets.native.symbols.pdb.typed.viewing import Viewing

Fetch = Callable[[], Shown | View]

_LONGEST_TYPE = 200
_DEEPEST = 40
_STRINGS = {
    f"std::{inline}basic_string<{x},std::char_traits<{x}>,std::allocator<{x}> >": f"std::{short}"
    for inline in ("", "__cxx11::")
    for x, short in (("char", "string"), ("wchar_t", "wstring"))
}


def type_name(name: str) -> str:
    for long, short in _STRINGS.items():
        name = name.replace(long, short)
    return clip(name.replace("std::__cxx11::", "std::"), _LONGEST_TYPE)


class Loader:
    """Loads values until its budget of nodes is spent; deeper levels are then left out."""

    def __init__(self, viewing: Viewing, limits: Limits) -> None:
        self._viewing = viewing
        self._program = viewing.program
        self._limits = limits
        self._nodes = limits.nodes
        self._nesting = 0
        self._is_in_freed = False

    def load(self, name: str, fetch: Callable[[], Object]) -> Value:
        self._viewing.renew()
        return self._node(name, lambda: Shown(fetch()), self._limits.depth, is_outermost=True)

    def _node(self, name: str, fetch: Fetch, depth: int, is_outermost: bool = False) -> Value:
        self._nodes -= 1
        if self._nodes <= 0:
            depth = 0
        declared, was_in_freed, freed = "", self._is_in_freed, False
        try:
            if isinstance(found := fetch(), View):
                return replace(self._viewed(found, None, depth, is_outermost), name=name)
            declared = self._type_name(found.item.type.name)
            # The parts of a marked value are not marked again.
            freed = not was_in_freed and self._is_freed(found.item)
            self._is_in_freed |= freed
            value = self._content(found, depth, is_outermost)
            address = None
            if self._limits.with_addresses and not found.item.bit_size:
                address = found.item.address if value.address is None else value.address
            return replace(
                value, name=name, type=value.type or declared, address=address, freed=freed
            )
        except BadValueError as error:
            return Value(name, declared, error.status, note=error.note, freed=freed)
        except RecursionError:
            return Value(name, declared, Status.UNSUPPORTED, note="its rules nest too deep")
        except DamagedError as error:
            return Value(name, declared, Status.UNREADABLE, note=f"the PDB is {error}")
        finally:
            self._is_in_freed = was_in_freed

    def _is_freed(self, item: Object) -> bool:
        item = objects.unreferenced(self._program, item)
        return item.address is not None and self._program.is_freed(item.address, item.type.size)

    def _type_name(self, name: str) -> str:
        return name if self._limits.with_addresses else type_name(name)

    def _content(self, shown: Shown, depth: int, is_outermost: bool) -> Value:
        if self._nesting > _DEEPEST or self._nodes < -self._limits.nodes - self._limits.items:
            raise MisfitError("too deep or too large for one answer")
        self._nesting += 1
        try:
            item = objects.unreferenced(self._program, shown.item)
            value = self._unreferenced(item, shown.specifier, depth, is_outermost)
            is_new = item is not shown.item and value.address is None
            return replace(value, address=item.address) if is_new else value
        finally:
            self._nesting -= 1

    def _unreferenced(self, item: Object, specifier: str, depth: int, is_outermost: bool) -> Value:
        program, type_kind = self._program, item.type.kind
        if text := specifiers.text_of(program, Shown(item, specifier)):
            return self._text(text, is_outermost)
        if type_kind in ADDRESSES:
            count, style = specifiers.count_in(specifier), specifiers.style(specifier)
            if count is None and type_kind is TypeKind.POINTER:
                return self._pointer(item, specifier, depth, is_outermost)
            whole = built_in(program, item)
            count = whole.total if count is None and isinstance(whole, Items) else count
            return self._items(row(program, item, count or 0, style), "", depth, is_outermost)
        if type_kind is TypeKind.FUNCTION:
            return Value(kind=Kind.POINTER, text=self._code(item.address or 0))
        if type_kind in (TypeKind.OPAQUE, TypeKind.VOID):
            raise MisfitError(f"no PDB defines {item.type.name}")
        derived = item if "nd" in specifier else records.most_derived(program, item)
        view = None
        if "!" not in specifier:
            view = self._viewing.view(derived, specifiers.view_named(specifier))
        if view is None and type_kind is not TypeKind.RECORD:
            kind, formatted = specifiers.format_scalar(program, item, specifier)
            return Value(kind=kind, text=formatted)
        value = self._viewed(view or View(""), derived, depth, is_outermost)
        if derived is item:
            return replace(value, type="", address=None)
        label = value.text or clip(objects.plain_name(derived.type.name), 60)
        name = self._type_name(derived.type.name)
        return replace(value, text=label, type=name, address=derived.address)

    def _viewed(self, view: View, item: Object | None, depth: int, is_outermost: bool) -> Value:
        if view.text:
            return self._text(view.text, is_outermost)
        if view.pointer and not view.summary:
            return self._content(Shown(view.pointer), depth, is_outermost)
        if inner := wrapped_by(view):
            return self._content(inner, depth, is_outermost)
        summary = tuple(x for each in view.summary for x in self._parts(each))
        if view.items and not (view.fields and item):
            value = self._items(view.items, view.label, depth, is_outermost)
            return replace(value, summary=summary)
        if summary and not (is_outermost and depth):
            return Value(kind=Kind.RECORD, total=0, summary=summary)
        fields: list[tuple[str, Fetch]] = [(x, partial(_same, y)) for x, y in view.fields or ()]
        if view.items:
            fields.append(("[items]", partial(View, "", items=view.items)))
        elif view.fields is None and item and item.type.kind is TypeKind.RECORD:
            if item.address is not None and item.type.body.fields:
                objects.read_exactly(self._program, item.address, 1)
            found = records.members(item.type)
            fields = [(name, partial(self._member, item, path)) for name, path in found]
        start, most = self._page(is_outermost)
        chosen = fields[start : start + most] if depth else []
        # The items of a container are on its own level.
        children = [self._node(x, y, depth if x == "[items]" else depth - 1) for x, y in chosen]
        return _paged(Value(kind=Kind.RECORD, summary=summary), children, start, len(fields))

    def _member(self, item: Object, path: records.Path) -> Shown:
        return Shown(records.along(self._program, item, path))

    def _parts(self, piece: str | tuple[str, Shown]) -> Iterator[Value]:
        if isinstance(piece, str):
            yield Value(text=piece)
            return
        source, shown = piece
        value = self._node(source, partial(_same, shown), 1 if self._nesting < 4 else 0)
        if value.kind is Kind.POINTER and value.children and "na" in shown.specifier:
            value = replace(value.children[0], name=source)
        if value.kind is Kind.TEXT and specifiers.is_quoted(shown.specifier):
            yield from (Value(text='"'), value, Value(text='"'))
        else:
            yield value

    def _pointer(self, item: Object, specifier: str, depth: int, is_outermost: bool) -> Value:
        if not (address := objects.integer_of(self._program, item)):
            return Value(kind=Kind.NULL, text="nullptr")
        type_kind = objects.target_of(self._program, item.type).kind
        if type_kind is TypeKind.FUNCTION:
            return Value(kind=Kind.POINTER, text=self._code(address))
        children = []
        if depth and type_kind not in (TypeKind.VOID, TypeKind.OPAQUE):
            target = Shown(objects.followed(self._program, item), specifier)
            # Following a pointer is free, but a chain of them must end.
            below = depth - 1 if type_kind is TypeKind.POINTER else depth
            children.append(self._node("", partial(_same, target), below, is_outermost))
        return Value(kind=Kind.POINTER, text=hex(address), children=tuple(children))

    def _code(self, address: int) -> str:
        name = self._program.function_at(address)
        return f"{address:#x} <{clip(name, 100)}>" if name else hex(address)

    def _page(self, is_outermost: bool) -> tuple[int, int]:
        limits = self._limits
        return (limits.offset, limits.items) if is_outermost else (0, limits.nested_items)

    def _items(self, items: Items, label: str, depth: int, is_outermost: bool) -> Value:
        start, most = self._page(is_outermost)
        total = items.total
        # Without a total, one more entry shows whether the page is the last.
        wanted = most + 1 if total is None else most
        entries = list(islice(items.entries(start), wanted)) if depth else []
        if depth and total is None and len(entries) <= most and (entries or not start):
            total = start + len(entries)
        children = []
        for name, shown, key in entries[:most]:
            child = self._node(name, partial(_same, shown), depth - 1)
            known = key and self._node("", partial(Shown, key), 1)
            children.append(replace(child, key=known))
        kind = Kind.MAP if items.is_map else Kind.SEQUENCE
        return _paged(Value(kind=kind, text=label), children, start, total)

    def _text(self, text: Text, is_outermost: bool) -> Value:
        limits, unit = self._limits, text.first.type.size
        start, most = (limits.offset, limits.text) if is_outermost else (0, limits.nested_text)
        data, is_whole = text.read(self._program, start, most)
        decoder = codecs.getincrementaldecoder("utf-8" if unit == 1 else f"utf-{8 * unit}-le")()
        try:
            kind, content = Kind.TEXT, decoder.decode(data, final=is_whole or most < 4)
        except UnicodeError:
            kind = Kind.BYTES
        if kind is Kind.BYTES or text.is_binary:
            kind, content, used = Kind.BYTES, octets(data), len(data)
        else:
            # A character that the limit split belongs to the next page.
            used = len(data) - len(decoder.getstate()[0])
        after = None if is_whole else start + used // unit
        return Value(kind=kind, text=content, total=text.length, offset=start, next_offset=after)


def _same(shown: Shown | View) -> Shown | View:
    return shown


def _paged(value: Value, children: Sequence[Value], start: int, total: int | None) -> Value:
    end = start + len(children)
    after = end if total is None or end < total else None
    return replace(value, children=tuple(children), offset=start, total=total, next_offset=after)
