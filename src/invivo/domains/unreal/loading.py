"""Turns value nodes into `Value`s, within the call's limits."""

import dataclasses
from collections.abc import Sequence

from invivo.core.values import Kind, Limits, Status, Value
from invivo.domains.unreal import nodes
from invivo.domains.unreal.decoder import Decoder
from invivo.domains.unreal.errors import BadValueError
from invivo.domains.unreal.nodes import Typed, ValueNode


class Loader:
    """Loads one value, until its budget of nodes is spent; deeper levels are then left out."""

    def __init__(self, decoder: Decoder, limits: Limits) -> None:
        self._decoder = decoder
        self._limits = limits
        self._nodes = limits.nodes
        self.has_decoded = False
        self.has_failed = False

    async def load(self, name: str, node: ValueNode) -> Value:
        return (await self._all([(name, node)], self._limits.depth, outermost=True))[0]

    async def refine(self, value: Value) -> Value:
        """A value from the target, with Unreal's types in it decoded."""
        return await self._refine(value, self._limits.depth, outermost=True)

    async def _refine(self, value: Value, depth: int, outermost: bool) -> Value:
        try:
            is_there = value.status is not Status.OPTIMIZED_OUT and not value.uninitialised
            node = nodes.typed(nodes.integer(0), value)
            shape = await self._decoder.shape_of(node) if is_there else node
        except BadValueError as problem:
            failure = self._failure(problem, value.name, value.type)
            return dataclasses.replace(failure, key=value.key)
        key = value.key and await self._refine(value.key, 1, False)
        if shape is not node:
            (decoded,) = await self._all([(value.name, shape)], depth, outermost)
            return dataclasses.replace(decoded, type=value.type, key=key)
        self._nodes -= 1
        if value.kind is not Kind.POINTER:
            depth, outermost = depth - 1, False
        children = [await self._refine(each, depth, outermost) for each in value.children]
        return dataclasses.replace(value, key=key, children=tuple(children), address=None)

    async def _all(
        self, named_nodes: Sequence[tuple[str, ValueNode]], depth: int, outermost: bool = False
    ) -> list[Value]:
        """Loads several nodes. Those that are not Unreal's go to the target in one request."""
        values: dict[int, Value] = {}
        foreign: dict[int, Typed] = {}
        for position, (name, node) in enumerate(named_nodes):
            type_name = node.type if isinstance(node, Typed | nodes.Lazy) else ""
            try:
                shape = await self._decoder.shape_of(node)
                if isinstance(shape, Typed):
                    foreign[position] = shape
                    continue
                content = await self._content(shape, depth if self._nodes > 0 else 0, outermost)
                values[position] = dataclasses.replace(content, name=name, type=type_name)
            except BadValueError as problem:
                values[position] = self._failure(problem, name, type_name)
        if foreign:
            limits = self._for_the_target(depth, outermost, len(foreign))
            found = await self._decoder.program.ask([x.tree for x in foreign.values()], limits)
            for position, value in zip(foreign, found, strict=True):
                named = dataclasses.replace(value, name=named_nodes[position][0])
                values[position] = await self._refine(named, limits.depth, outermost)
        return [values[position] for position in range(len(named_nodes))]

    def _for_the_target(self, depth: int, outermost: bool, sharers: int) -> Limits:
        start, items = self._page(outermost)
        limits = self._limits
        depth = max(depth, 0) if self._nodes > 0 else 0
        text = limits.text if outermost else limits.nested_text
        share = max(self._nodes // sharers, limits.nested_items)
        return Limits(depth, start, items, text, nodes=share, with_addresses=True)

    def _failure(self, problem: BadValueError, name: str, type_name: str) -> Value:
        self.has_failed = True
        return problem.as_value(name, type_name)

    async def _content(self, shape: nodes.Shape, depth: int, outermost: bool) -> Value:
        self._nodes -= 1
        self.has_decoded = True
        match shape:
            case nodes.Number():
                return Value(text=shape.text)
            case nodes.Null():
                return Value(kind=Kind.NULL, text=shape.text)
            case nodes.Text():
                return self._text(shape.text, outermost)
            case nodes.Pointer():
                # Objects are large and all point to each other, so here a pointer is a level.
                below = depth if outermost else depth - 1
                target = await self._all([("", shape.target)], below, outermost)
                return Value(kind=Kind.POINTER, text=hex(shape.address), children=tuple(target))
            case nodes.Record():
                return await self._record(shape, depth, outermost)
            case nodes.Items():
                return await self._items(shape, depth, outermost)

    def _page(self, outermost: bool) -> tuple[int, int]:
        limits = self._limits
        return (limits.offset, limits.items) if outermost else (0, limits.nested_items)

    def _text(self, text: str, outermost: bool) -> Value:
        limits = self._limits
        start, limit = (limits.offset, limits.text) if outermost else (0, limits.nested_text)
        shown = text[start : start + limit]
        return _paged(Value(kind=Kind.TEXT, text=shown), start, len(shown), len(text))

    async def _record(self, record: nodes.Record, depth: int, outermost: bool) -> Value:
        members = list(record.members)
        if outermost:
            members[record.always : record.always] = record.details
        start, limit = self._page(outermost)
        end = start + limit if depth > 0 else min(start + limit, record.always)
        children = tuple(await self._all(members[start:end], depth - 1))
        value = Value(kind=Kind.RECORD, text=record.label, children=children)
        return _paged(value, start, len(children), len(members))

    async def _items(self, items: nodes.Items, depth: int, outermost: bool) -> Value:
        start, limit = self._page(outermost)
        indexes = range(start, min(start + limit, items.total) if depth > 0 else 0)
        entries = [items.entry(each) for each in indexes]
        named = [(f"[{n}]", each.value) for n, each in zip(indexes, entries, strict=True)]
        children = await self._all(named, depth - 1)
        if items.is_map:
            keys = await self._all([("", each.key) for each in entries if each.key], 1)
            children = [dataclasses.replace(x, key=y) for x, y in zip(children, keys, strict=True)]
        kind = Kind.MAP if items.is_map else Kind.SEQUENCE
        value = Value(kind=kind, text=items.label, children=tuple(children))
        return _paged(value, start, len(children), items.total)


def _paged(value: Value, start: int, shown: int, total: int) -> Value:
    more = start + shown if start + shown < total else None
    return dataclasses.replace(value, offset=start, total=total, next_offset=more)
