"""Finds objects and worlds in one pass over the object array."""

import dataclasses
import fnmatch
import re
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

from invivo.core.errors import Code, InvivoError
from invivo.core.text import count
from invivo.core.values import Limits, Status, Value
from invivo.domains.unreal import access
from invivo.domains.unreal.decoder import Decoder
from invivo.domains.unreal.errors import BadValueError, UnknownLayoutError, UnknownNameError
from invivo.domains.unreal.loading import Loader
from invivo.domains.unreal.nodes import Null, ValueNode
from invivo.domains.unreal.objects import Header
from invivo.domains.unreal.program import MARKER_TYPE, open_program
from invivo.domains.unreal.results import FoundObject, FoundObjects, World, Worlds
from invivo.targets.api.protocols import Scope, Target
from invivo.targets.common.wildcards import has_wildcards

MAX_WORLDS = 20

_MAX_CLASSES = 8
_FACTS = (
    "WorldType",
    "TimeSeconds",
    "Levels",
    "PersistentLevel->Actors",
    "AuthorityGameMode",
    "OwningGameInstance",
    "NetDriver",
)


class Query(NamedTuple):
    """The filters of `ue_objects`."""

    class_name: str = ""
    name: str = ""
    with_defaults: bool = False


async def find_objects(target: Target, query: Query, offset: int, limit: int) -> FoundObjects:
    async with _decoding(target) as decoder:
        return (await _search(decoder, target, query, offset, limit))[0]


async def find_worlds(target: Target, offset: int) -> Worlds:
    async with _decoding(target) as decoder:
        found, addresses = await _search(decoder, target, Query("UWorld"), offset, MAX_WORLDS)
        current = await decoder.program.pointer_in("GWorld")
        worlds = []
        for each, address in zip(found.objects, addresses, strict=True):
            marks = (*each.marks, "GWorld") if address == current else each.marks
            facts = [await _fact(decoder, address, path) for path in _FACTS if not each.problem]
            worlds.append(World(dataclasses.replace(each, marks=marks), tuple(filter(None, facts))))
        return Worlds(tuple(worlds), found.total, offset, found.notes)


@asynccontextmanager
async def _decoding(target: Target) -> AsyncIterator[Decoder]:
    if (program := await open_program(target, Scope(may_pause=False))) is None:
        what = f"{target.info().address} has no debug information for Unreal's {MARKER_TYPE}"
        next_step = "Give an Unreal editor or game; `symbols` says which modules have theirs"
        raise InvivoError(Code.UNSUPPORTED, what, next_step)
    try:
        yield Decoder(program)
    except BadValueError as problem:
        next_step = (
            "Read it with `evaluate` and `symbols`"
            if problem.status is Status.UNSUPPORTED
            else "If the engine is starting or ending, try again; otherwise its memory is damaged"
        )
        what = f"the objects cannot be listed: {problem.note}"
        raise InvivoError(Code.UNSUPPORTED, what, next_step) from None


async def _search(
    decoder: Decoder, target: Target, query: Query, offset: int, limit: int
) -> tuple[FoundObjects, list[int]]:
    selector = _ClassFilter(decoder, query)
    page: list[Header] = []
    matches: Counter[str] = Counter()
    searched = 0
    async for headers, invalid in decoder.objects.scan():
        searched += len(headers) + invalid
        selector.invalid += invalid
        wanted, before = await selector.select(headers), matches.total()
        page += wanted[max(offset - before, 0) : max(offset + limit - before, 0)]
        matches.update(selector.classes[each.of_class] for each in wanted)
    notes = ["read while running"] if target.info().state == "running" else []
    if selector.invalid:
        notes.append(f"left out: {count(selector.invalid, 'object')} not valid, or just changing")
    if query.class_name and not selector.classes:
        notes.append("no object has such a class; try `*` around a part of its name")
    found = tuple([await _describe(decoder, each) for each in page])
    counts = tuple(matches.most_common(_MAX_CLASSES)), selector.defaults
    result = FoundObjects(found, matches.total(), offset, searched, *counts, tuple(notes))
    return result, [each.address for each in page]


class _ClassFilter:
    """Selects the objects that match a query. `classes` has the matching classes seen so far."""

    def __init__(self, decoder: Decoder, query: Query) -> None:
        self._decoder = decoder
        self._query = query
        self._has_class = _matcher(query.class_name or "*", "")
        self._has_name = _matcher(query.name, "*")
        self._seen: set[int] = set()
        self._broken: set[int] = set()
        self.classes: dict[int, str] = {}
        self.invalid = self.defaults = 0

    async def select(self, headers: list[Header]) -> list[Header]:
        for address in {each.of_class for each in headers} - self._seen:
            await self._classify(address)
        self.invalid += sum(each.of_class in self._broken for each in headers)
        wanted = [each for each in headers if each.of_class in self.classes]
        if self._query.name:
            wanted = [each for each in wanted if await self._is_named(each)]
        mask = 0 if self._query.with_defaults else (await self._decoder.objects.masks())["default"]
        self.defaults += sum(bool(each.flags & mask) for each in wanted)
        return [each for each in wanted if not each.flags & mask]

    async def _classify(self, address: int) -> None:
        self._seen.add(address)
        try:
            names = [each.name for each in await self._decoder.reflection.class_chain(address)]
        except UnknownLayoutError:
            raise
        except BadValueError:
            self._broken.add(address)
            return
        actors = names.index("Actor") + 1 if "Actor" in names else 0
        in_cpp = [f"A{x}" for x in names[:actors]] + [f"U{x}" for x in names[actors:]]
        in_the_editor = [each.removesuffix("_C") for each in names]
        if any(map(self._has_class, names + in_cpp + in_the_editor)):
            self.classes[address] = names[0]

    async def _is_named(self, header: Header) -> bool:
        try:
            return bool(self._has_name(await self._decoder.names.of(header.name)))
        except UnknownLayoutError:
            raise
        except BadValueError:
            self.invalid += 1
            return False


def _matcher(pattern: str, around_a_word: str) -> Callable[[str], object]:
    pattern = pattern if has_wildcards(pattern) else f"{around_a_word}{pattern}{around_a_word}"
    return re.compile(fnmatch.translate(pattern.replace("[", "[[]")), re.IGNORECASE).match


async def _describe(decoder: Decoder, header: Header) -> FoundObject:
    class_chain = await decoder.reflection.class_chain(header.of_class)
    native = "UObjectBase"
    with suppress(BadValueError):
        native = (await decoder.reflection.native_class(class_chain)).name
    found = FoundObject(f"({native}*){header.address:#x}", class_chain[0].name)
    try:
        path = await decoder.objects.path(header.address)
        marks = await decoder.objects.marks(header)
    except BadValueError as problem:
        return dataclasses.replace(found, problem=problem.note)
    return dataclasses.replace(found, path=path, marks=marks)


async def _fact(decoder: Decoder, world: int, path: str) -> Value | None:
    """Reads a member path of a world. None if this world or this engine version lacks it."""
    node: ValueNode = decoder.properties.object_at(world)
    try:
        for name in path.split("->"):
            member = await access.member_of(decoder, node, name)
            if member is None or isinstance(await decoder.shape_of(member), Null):
                return None
            node = member
    except UnknownNameError:
        return None
    except BadValueError as problem:
        return problem.as_value(path)
    return await Loader(decoder, Limits(depth=0)).load(path, node)
