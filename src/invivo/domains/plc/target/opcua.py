"""A controller's variables as an OPC UA server shows them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

from asyncua import ua
from asyncua.client.ua_client import UaClient

from invivo.core.errors import Code, InvivoError
from invivo.core.values import Status
from invivo.domains.plc.target import values
from invivo.domains.plc.target.links import Sample, Variable, unknown
from invivo.domains.plc.target.session import Session
from invivo.domains.plc.target.values import Path, Step

_BATCH = 100
_MAX_NODES, _MAX_DEPTH = 100_000, 12
_KINDS = {
    "Boolean": "BOOL",
    "SByte": "SINT",
    "Byte": "USINT",
    "Int16": "INT",
    "UInt16": "UINT",
    "Int32": "DINT",
    "UInt32": "UDINT",
    "Int64": "LINT",
    "UInt64": "ULINT",
    "Float": "REAL",
    "Double": "LREAL",
    "String": "STRING",
    "DateTime": "DT",
}
_VARIANTS = {kind: ua.VariantType[name] for name, kind in _KINDS.items()}
# CODESYS has these between an application and its objects, and no program names them.
_PASSAGES = "resources", "globalvars", "programs"
_ELEMENT = re.compile(r".*\[(-?\d+(?:, ?-?\d+)*)\]")
# With these, a server can say that it has not finished, and go on.
_UNDECIDED = "BadTimeout", "BadCommunicationError", "BadNoCommunication"


@dataclass(frozen=True)
class _Node(Variable):
    """A variable with its node id. `index` picks one element of a value that is an array."""

    id: Any = None
    index: int | None = None


class OpcLink:
    """A `Link` over OPC UA. It caches the nodes that it has browsed."""

    def __init__(self, address: str, session: Session) -> None:
        self.address, self._session = address, session
        self._top = _Node(Path(()), is_group=True, id=ua.NodeId(ua.ObjectIds.ObjectsFolder))
        self._references: dict[Any, list[Any]] = {}
        self._members: dict[Variable, list[_Node]] = {}
        self._found: dict[Path, _Node] = {}

    async def connect(self) -> None:
        if not self._session.is_open:
            self._forget()
            await self._session.open()

    async def find(self, path: Path) -> Variable:
        """A path may start at any depth. The shallowest match counts, and must be the only one."""
        await self.connect()
        if path not in self._found:
            found = await self._search(path)
            if not found:
                # A download may have added it.
                self._forget()
                found = await self._search(path)
            if not found:
                raise unknown(path)
            if found[1:]:
                paths = " or ".join(str(each.path) for each in found[:4])
                raise InvivoError(Code.BAD_ARGUMENTS, f"{path} is ambiguous", f"Write {paths}")
            self._found[path] = found[0]
        return self._found[path]

    async def members(self, groups: Sequence[Variable] | None) -> Sequence[Variable]:
        await self.connect()
        return await self._below([self._top] if groups is None else list(map(_node, groups)))

    async def read(self, variables: Sequence[Variable]) -> list[Sample]:
        nodes = list(map(_node, variables))
        found = await self._attribute([each.id for each in nodes], ua.AttributeIds.Value)
        return list(map(_sample, nodes, found))

    async def write(self, variable: Variable, kind: str, literal: str) -> None:
        node, value = _node(variable), values.parse_literal(kind, literal)
        variant = ua.Variant(value if node.index is None else [value], _VARIANTS[kind])
        # Some controllers refuse a write that has a time or a status.
        content = ua.DataValue(variant, StatusCode=None)
        wanted = ua.WriteValue(node.id, ua.AttributeIds.Value, Value=content)
        wanted.IndexRange = None if node.index is None else str(node.index)
        parameters = ua.WriteParameters([wanted])
        (status,) = await self._session.request(lambda x: x.write(parameters), str(node.path))
        if status.name in _UNDECIDED:
            what = f"the controller answered the write of {node.path} with {status.name}"
            raise InvivoError(Code.OUTCOME_UNKNOWN, what, "`evaluate` shows what it holds now")
        if not status.is_good():
            what = f"the controller refused to write {node.path}: {status.name}"
            raise InvivoError(Code.PERMISSION_DENIED, what, "Check its access rights and range")

    async def close(self) -> None:
        await self._session.close()

    def _forget(self) -> None:
        self._references, self._members, self._found = {}, {}, {}

    async def _search(self, path: Path) -> list[_Node]:
        level = [self._top]
        for _ in range(_MAX_DEPTH):
            members = await self._below(level)
            starts = (each for each in members if _is_step(each, path.steps[0]))
            if found := [x for each in starts for x in await self._follow(each, path.steps[1:])]:
                return list({(each.id, each.index): each for each in found}.values())
            level = [x for x in members if x.is_group and not x.type.startswith("ARRAY")]
        return []

    async def _follow(self, start: _Node, steps: Sequence[Step]) -> list[_Node]:
        if not steps:
            return [start]
        if start.type.startswith("ARRAY") and not start.is_group:
            (step, *rest), path = steps, Path((*start.path.steps, steps[0]))
            if isinstance(step, tuple) and len(step) == 1 and step[0] >= 0 and not rest:
                return [_Node(path, start.type.rpartition(" ")[2], id=start.id, index=step[0])]
        members = (each for each in await self._below([start]) if _is_step(each, steps[0]))
        return [x for each in members for x in await self._follow(each, steps[1:])]

    async def _below(self, groups: Sequence[_Node]) -> list[_Node]:
        new = [each for each in groups if each not in self._members]
        await self._browse([each.id for each in new])
        passages = [x for each in new for x in self._references[each.id] if _is_passage(x)]
        await self._browse([each.NodeId for each in passages])
        below = {each: list(self._through(each.id)) for each in new}
        ids = [x.NodeId for x in chain(*below.values()) if x.NodeClass is ua.NodeClass.Variable]
        await self._browse(ids)
        types = dict(zip(ids, await self._types(ids), strict=True))
        for group, references in below.items():
            self._members[group] = [
                _Node(
                    Path((*group.path.steps, _step(each))),
                    types.get(each.NodeId, ""),
                    each.NodeId not in types or bool(self._references[each.NodeId]),
                    id=each.NodeId,
                )
                for each in references
            ]
        return [each for group in groups for each in self._members[group]]

    def _through(self, parent: Any) -> Iterator[Any]:
        for each in self._references[parent]:
            yield from self._references[each.NodeId] if _is_passage(each) else [each]

    async def _browse(self, ids: Sequence[Any]) -> None:
        new = [each for each in dict.fromkeys(ids) if each not in self._references]
        if len(self._references) + len(new) > _MAX_NODES:
            self._forget()
            what = f"that would browse over {_MAX_NODES:,} nodes"
            raise InvivoError(Code.TOO_LARGE, what, "Give the whole path of a variable")
        for start in range(0, len(new), _BATCH):
            batch = new[start : start + _BATCH]
            found = await self._session.request(partial(_browsed, batch))
            self._references |= zip(batch, found, strict=True)

    async def _types(self, ids: Sequence[Any]) -> list[str]:
        types = await self._attribute(ids, ua.AttributeIds.DataType)
        ranks = await self._attribute(ids, ua.AttributeIds.ValueRank)
        return [
            ("ARRAY OF " if (_content(rank) or -1) > 0 else "") + _type_name(_content(kind))
            for kind, rank in zip(types, ranks, strict=True)
        ]

    async def _attribute(self, ids: Sequence[Any], which: int) -> list[Any]:
        found: list[Any] = []
        for start in range(0, len(ids), _BATCH):
            batch = list(ids[start : start + _BATCH])
            read = partial(UaClient.read_attributes, nodeids=batch, attr=which)
            found += await self._session.request(read)
        return found


async def _browsed(ids: Sequence[Any], client: UaClient) -> list[list[Any]]:
    """For each node, the objects and variables in it, less the server's own and properties."""
    hierarchy = ua.NodeId(ua.ObjectIds.HierarchicalReferences)
    classes = ua.NodeClass.Object | ua.NodeClass.Variable
    forward, everything = ua.BrowseDirection.Forward, ua.BrowseResultMask.All
    asked = [ua.BrowseDescription(x, forward, hierarchy, True, classes, everything) for x in ids]
    lists: list[list[Any]] = []
    for result in await client.browse(ua.BrowseParameters(NodesToBrowse=asked)):
        references = list(result.References or ())
        while result.ContinuationPoint and len(references) < _MAX_NODES:
            rest = ua.BrowseNextParameters(False, [result.ContinuationPoint])
            (result,) = await client.browse_next(rest)
            references += result.References or ()
        if result.StatusCode.name == "BadNoContinuationPoints" and ids[1:]:
            (references,) = await _browsed([ids[len(lists)]], client)
        own = (x for x in references if x.NodeId.NamespaceIndex and not _is_property(x))
        lists.append(list({each.NodeId: each for each in own}.values()))
    return lists


def _is_property(reference: Any) -> bool:
    return bool(reference.ReferenceTypeId == ua.NodeId(ua.ObjectIds.HasProperty))


def _is_passage(reference: Any) -> bool:
    is_of_codesys = str(reference.NodeId.Identifier).startswith(("|appo|", "|plc|"))
    return is_of_codesys and reference.BrowseName.Name.lower() in _PASSAGES


def _step(reference: Any) -> Step:
    name = str(reference.BrowseName.Name).replace("`", "'") or "?"
    element = _ELEMENT.fullmatch(name)
    return tuple(map(int, element[1].split(","))) if element else name


def _is_step(node: _Node, step: Step) -> bool:
    own = node.path.steps[-1]
    if isinstance(own, str) and isinstance(step, str):
        return own.lower() == step.lower()
    return own == step


def _node(variable: Variable) -> _Node:
    assert isinstance(variable, _Node)
    return variable


def _content(found: Any) -> Any:
    return found.Value.Value if found.Value else None


def _type_name(type_id: Any) -> str:
    is_standard = type_id and not type_id.NamespaceIndex
    name: str = ua.ObjectIdNames.get(type_id.Identifier, "") if is_standard else ""
    return _KINDS.get(name, name)


def _sample(node: _Node, found: Any) -> Sample:
    if found.StatusCode and not found.StatusCode.is_good():
        return Sample(node.type, found.StatusCode.name, Status.UNREADABLE)
    variant, content = found.Value.VariantType.name if found.Value else "Null", _content(found)
    if (kind := _KINDS.get(variant)) is None:
        status = Status.UNREADABLE if variant == "Null" else Status.UNSUPPORTED
        return Sample(node.type, f"the server gives it as {variant}", status)
    if not isinstance(content, list):
        return Sample(kind, _literal(kind, content))
    while content and isinstance(content[0], list):
        content = list(chain(*content))
    if node.index is None:
        return Sample(kind, elements=[_literal(kind, each) for each in content])
    if node.index >= len(content):
        return Sample(kind, f"its elements count from 0 to {len(content) - 1}", Status.UNREADABLE)
    return Sample(kind, _literal(kind, content[node.index]))


def _literal(kind: str, content: Any) -> str:
    if kind == "STRING":
        content = (content or "").encode(errors="replace").decode()
    return values.format_literal(kind, content)
