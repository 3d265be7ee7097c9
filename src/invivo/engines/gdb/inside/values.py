"""gdb's values as the JSON form of `invivo.core.values.Value`, within limits."""

from __future__ import annotations

import math
import re
import struct
from contextlib import nullcontext
from itertools import islice
from typing import Any, Callable

import gdb

from . import records, texts
from .forms import is_only_declared
from .problems import UNKNOWN_REGISTER, BadValueError, Json, describe, time_limit
from .records import RECORDS, REFERENCES, bare
from .shapes import Items, Text, Wrapper, shape_of, short_name

_LONGEST_TYPE = 200
_STRING = "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"
_VERSION = re.compile(r"std::__(?:cxx11|ndk1|Cr|\d)::")
_NOT_FOLLOWED = (gdb.TYPE_CODE_VOID, gdb.TYPE_CODE_FUNC, gdb.TYPE_CODE_METHOD)


def whole_type_name(kind: gdb.Type | None) -> str:
    """Name a type so that gdb finds it again. In a template's arguments, `std::string` fails."""
    return "std::string" if (name := str(kind)) == _STRING else name


def type_name(kind: gdb.Type | None) -> str:
    name = _VERSION.sub("std::", str(kind)).replace(_VERSION.sub("std::", _STRING), "std::string")
    return name if len(name) <= _LONGEST_TYPE else name[: _LONGEST_TYPE - 1] + "…"


class Loader:
    """Loads values until its budget of nodes is spent; deeper levels are then left out."""

    def __init__(self, limits: Json) -> None:
        self._limits = limits
        self._nodes: int = limits["nodes"]
        # The addresses that the current node's content came from, by way of a pointer.
        self._read_from: list[int] = []

    def load(self, name: str, fetch: Callable[[], gdb.Value]) -> Json:
        return self._node(name, fetch, self._limits["depth"], outermost=True)

    def _node(
        self, name: str, fetch: Callable[[], gdb.Value], depth: int, outermost: bool = False
    ) -> Json:
        self._nodes -= 1
        node: Json = {"name": name}
        outer, self._read_from = self._read_from, []
        try:
            value = fetch()
            node.update(self._identity(value))
            node.update(self._content(value, depth if self._nodes > 0 else 0, outermost))
        except Exception as error:  # A pretty-printer can raise anything on garbage.
            node.update(describe(error))
        if self._limits.get("with_read_from") and (self._read_from or outermost):
            node["read_from"] = self._read_from
        self._read_from = outer
        return node

    def _noted(self, value: gdb.Value) -> gdb.Value:
        self._read_from += records.addresses_of(value)
        return value

    def _identity(self, value: gdb.Value) -> Json:
        if not self._limits.get("with_addresses"):
            return {"type": type_name(value.type)}
        # gdb gives the address of what a reference refers to, and none for a register.
        address = None if value.address is None else int(value.address)
        return {"type": whole_type_name(value.type), "address": address}

    def _content(self, value: gdb.Value, depth: int, outermost: bool) -> Json:
        kind = bare(value)
        if kind.code not in (*RECORDS, gdb.TYPE_CODE_ARRAY) and value.is_optimized_out:
            raise BadValueError("", "optimized_out")
        if kind.code in REFERENCES:
            return self._content(self._noted(value.referenced_value()), depth, outermost)
        if active := records.variant(value):
            # A variant is part of its enum, not a level below it.
            return {**self._record(active[1], max(depth, 1), outermost), "text": active[0]}
        shape = shape_of(value)
        if isinstance(shape, Text):
            limits = self._limits
            span = (limits["offset"], limits["text"]) if outermost else (0, limits["nested_text"])
            if shape.length != 0:
                self._noted(shape.first)
            return texts.load(shape, *span)
        if isinstance(shape, Items):
            return self._items(shape, depth, outermost)
        if isinstance(shape, Wrapper):
            if shape.inner is None:
                return {"kind": "null", "text": f"empty {shape.label}"}
            content = self._content(self._noted(shape.inner), depth, outermost)
            return self._with_type(content, shape.inner) if shape.hides_type else content
        if kind.code in RECORDS:
            whole = records.most_derived(value)
            derived = {"text": short_name(bare(whole)), **self._identity(whole)}
            record = self._record(whole, depth, outermost)
            return record if whole is value else {**record, **derived}
        if kind.code == gdb.TYPE_CODE_PTR:
            return self._pointer(value, depth, outermost)
        return _scalar(value, kind)

    def _with_type(self, content: Json, value: gdb.Value) -> Json:
        """Name the type of a record, or the enum of a variant."""
        named = {**content, **self._identity(value)}
        if content.get("kind") == "record":
            parts = short_name(bare(value)), content.get("text")
            named["text"] = "::".join(filter(None, parts))
        return named

    def _pointer(self, value: gdb.Value, depth: int, outermost: bool) -> Json:
        address = int(value)
        if address == 0 and not records.is_synthetic(value):
            return {"kind": "null", "text": "nullptr"}
        target = bare(value).target().strip_typedefs()
        if target.code == gdb.TYPE_CODE_FUNC:
            return {"kind": "pointer", "text": value.format_string(raw=True)}
        node: Json = {"kind": "pointer", "text": hex(address) if address else "(no address)"}
        opaque = target.code in RECORDS and not target.fields() and not is_only_declared(target)
        if depth and target.code not in _NOT_FOLLOWED and not opaque:
            # Following a pointer is free, but a chain of them must end.
            below = depth - 1 if target.code == gdb.TYPE_CODE_PTR else depth
            followed = self._node("", lambda: self._noted(value.dereference()), below, outermost)
            node["children"] = [followed]
        return node

    def _page(self, outermost: bool) -> tuple[int, int]:
        limits = self._limits
        return (limits["offset"], limits["items"]) if outermost else (0, limits["nested_items"])

    def _record(self, value: gdb.Value, depth: int, outermost: bool) -> Json:
        members = records.members(value)
        start, most = self._page(outermost)
        shown = members[start : start + most] if depth else []
        children = [self._node(name, _given(member), depth - 1) for name, member in shown]
        statuses = {child.get("status") for child in children}
        if statuses == {"optimized_out"} and len(children) == len(members):
            raise BadValueError("", "optimized_out")
        if statuses == {"unreadable"} and children[0].get("note", "").startswith("no memory"):
            raise BadValueError(children[0]["note"])
        return _paged({"kind": "record"}, children, start, len(members))

    def _items(self, items: Items, depth: int, outermost: bool) -> Json:
        start, most = self._page(outermost)
        node: Json = {"kind": items.kind, "text": items.label}
        pairs: list[tuple[Any, gdb.Value]] = []
        total = items.total
        if depth:
            with nullcontext() if items.indexed else time_limit():
                pairs = list(islice(items.start_at(start), most + 1))
            if not items.indexed and _repeats([value for _key, value in pairs]):
                raise BadValueError("its links lead in a circle: changing, or corrupt")
            if len(pairs) <= most and (pairs or not start):
                if total not in (None, start + len(pairs)):
                    raise BadValueError("its size and its content disagree: changing, or corrupt")
                total = start + len(pairs)
        if pairs:
            self._noted(pairs[0][1])
        children = []
        for index, (key, value) in enumerate(pairs[:most], start):
            child = self._node(f"[{index}]", _given(value), depth - 1)
            if key is not None:
                child["key"] = self._node("", _given(key), 1)
            children.append(child)
        return _paged(node, children, start, total)


def _repeats(items: list[gdb.Value]) -> bool:
    """Whether an address repeats. Empty items, and those that a printer made up, do not count."""
    places = [(int(x.address), x.type.sizeof) for x in items if x.address and x.type.sizeof]
    return len(set(places)) < len(places)


def _given(value: gdb.Value) -> Callable[[], gdb.Value]:
    return lambda: value


def _paged(node: Json, children: list[Json], start: int, total: int | None) -> Json:
    end = start + len(children)
    more = {"next_offset": end} if total is None or end < total else {}
    return {**node, "children": children, "offset": start, "total": total, **more}


def _scalar(value: gdb.Value, kind: gdb.Type) -> Json:
    if kind.code == gdb.TYPE_CODE_FLT and kind.sizeof <= 8:
        return {"text": _shortest(float(value), kind.sizeof)}
    if kind.code in (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR) and kind.sizeof <= 8:
        number = int(value)
        if "char" not in (kind.name or "") or "signed" in (kind.name or ""):
            return {"text": str(number)}
        readable = 0 <= number < (128 if kind.sizeof == 1 else 0xD800)
        text = f"{number} {chr(number)!r}" if readable else str(number)
        return {"kind": "character", "text": text}
    if kind.code != gdb.TYPE_CODE_FUNC:
        # Formatting would turn a failed read into text.
        value.fetch_lazy()
    text = value.format_string(raw=True)
    if "<unavailable>" in text:
        raise BadValueError(UNKNOWN_REGISTER)
    return {"text": text}


def _shortest(number: float, size: int) -> str:
    """The fewest digits that give the same number back."""
    if size == 4 and math.isfinite(number):
        stored = struct.pack("f", number)
        for digits in range(1, 10):
            rounded = float(f"{number:.{digits}g}")
            if abs(rounded) < 3.4028235e38 and struct.pack("f", rounded) == stored:
                return repr(rounded)
    return repr(number)
