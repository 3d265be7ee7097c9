"""Reads stacks and values through a debug adapter."""

import dataclasses
import time
from collections.abc import Sequence
from contextlib import suppress

from invivo.core.errors import Code, InvivoError
from invivo.core.values import Kind, Limits, Status, Value
from invivo.engines.channel import Message
from invivo.engines.dap.client import DapClient, RefusedError
from invivo.targets.api.model import Frame, Thread
from invivo.targets.common.source import Sources
from invivo.targets.runtimes.base.decoding import Decoder
from invivo.targets.runtimes.dap.dialect import Dialect

MAX_VARIABLES = 200
_LONGEST_EXPANSION_S = 2
_CONTAINERS = (Kind.RECORD, Kind.SEQUENCE)
_NOT_LOCALS = ("global", "register", "static", "module", "builtin")


class Reader:
    """Reads a suspended program. Its handles last until it resumes, so call `forget` then."""

    def __init__(self, client: DapClient, dialect: Dialect, decoder: Decoder) -> None:
        self._client = client
        self._dialect = dialect
        self._decoder = decoder
        self._frames: dict[tuple[int, int], Message] = {}

    def forget(self) -> None:
        self._frames.clear()

    async def threads(self) -> list[Message]:
        found: list[Message] = (await self._client.request("threads")).get("threads") or []
        return found

    async def thread(self, thread: Message, depth: int) -> Thread:
        number, name = thread["id"], self._dialect.thread_name(thread)
        try:
            found = await self._client.request(
                "stackTrace", threadId=number, startFrame=0, levels=depth + 1
            )
        except RefusedError as error:
            return Thread(number, name, partial=error.reason)
        listed, sources = found.get("stackFrames") or [], Sources()
        self._dialect.learn(listed)
        self._frames |= {(number, index): each for index, each in enumerate(listed)}
        frames = tuple(self.frame(x, index, sources) for index, x in enumerate(listed[:depth]))
        wait = self._dialect.wait_of(frames)
        return Thread(number, name, frames, wait=wait, goes_deeper=len(listed) > depth)

    def frame(self, data: Message, index: int, sources: Sources) -> Frame:
        file = (data.get("source") or {}).get("path") or ""
        # Delve's line is -1 for a frame that it does not know.
        name, line = data.get("name", ""), max(data.get("line") or 0, 0)
        frame = Frame(index, name, file, line, library=self._dialect.is_library(data))
        return self._decoder.with_source(frame, sources)

    def handle(self, thread: int, frame: Frame) -> int:
        return int(self._frames[thread, frame.index]["id"])

    def pc(self, thread: int, index: int = 0) -> str:
        return str(self._frames.get((thread, index), {}).get("instructionPointerReference", ""))

    async def with_variables(self, thread: Thread, most: int, limits: Limits) -> Thread:
        chosen, frames = thread.user_frames[:most], list(thread.frames)
        for position, frame in enumerate(frames):
            # An adapter refuses a frame that it cannot name, and the stack is still worth having.
            with suppress(RefusedError):
                if frame in chosen:
                    frames[position] = await self.filled(thread.id, frame, limits)
        return dataclasses.replace(thread, frames=tuple(frames))

    async def scopes(self, thread: int, frame: Frame) -> list[Message]:
        found = await self._client.request("scopes", frameId=self.handle(thread, frame))
        return list(found.get("scopes") or [])

    async def filled(self, thread: int, frame: Frame, limits: Limits) -> Frame:
        """The frame with its variables."""
        scopes = await self.scopes(thread, frame)
        listed = []
        for scope in scopes:
            if not scope.get("expensive") and not scope["name"].lower().startswith(_NOT_LOCALS):
                listed += _shown(await self.listing(scope["variablesReference"]))
        variables = tuple([await self.value(each, limits) for each in listed[:MAX_VARIABLES]])
        optimised = any("optimized" in each["name"] for each in scopes)
        return dataclasses.replace(frame, variables=variables, optimised=optimised)

    async def listing(self, reference: int, **window: object) -> list[Message]:
        found = await self._client.request("variables", variablesReference=reference, **window)
        return list(found.get("variables") or [])

    async def look_up(self, text: str, thread: int, frame: Frame) -> Message:
        expression = self._dialect.format(text)
        found = await self._client.request(
            "evaluate", expression=expression, frameId=self.handle(thread, frame), context="watch"
        )
        return {**found, "name": text, "value": found.get("result", "")}

    async def evaluate(
        self, texts: Sequence[str], thread: int, frame: Frame, limits: Limits
    ) -> tuple[Value, ...]:
        values = []
        for text in texts:
            try:
                values.append(await self.value(await self.look_up(text, thread, frame), limits))
            except RefusedError as error:
                note = error.reason.strip().partition("\n")[0][:200]
                values.append(Value(text, status=Status.UNREADABLE, note=note))
        return tuple(values)

    async def value(self, variable: Message, limits: Limits) -> Value:
        return await _Loader(self, self._dialect, limits).load(variable, 0)


class _Loader:
    def __init__(self, reader: Reader, dialect: Dialect, limits: Limits) -> None:
        self._reader = reader
        self._dialect = dialect
        self._limits = limits
        self._room = max(limits.nodes, limits.items)
        self._deadline = time.monotonic() + _LONGEST_EXPANSION_S

    async def load(self, variable: Message, level: int) -> Value:
        # An adapter can load a whole container for each one that it lists.
        if time.monotonic() > self._deadline:
            self._room = 0
        reference = variable.get("variablesReference")
        name, type_name = str(variable.get("name", "")), str(variable.get("type", ""))
        value = dataclasses.replace(self._dialect.summary(variable), name=name, type=type_name)
        if value.kind is Kind.TEXT:
            return self._part_of_text(value, level)
        if value.kind not in _CONTAINERS or not reference:
            return value
        try:
            return await self._with_children(value, variable, level)
        except RefusedError as error:
            return Value(value.name, value.type, Status.UNREADABLE, note=error.reason[:200])

    def _part_of_text(self, value: Value, level: int) -> Value:
        limits = self._limits
        start, most = (limits.offset, limits.text) if level == 0 else (0, limits.nested_text)
        text = value.text[start : start + most]
        end = start + len(text)
        next_offset = end if end < (value.total or 0) else None
        return dataclasses.replace(value, text=text, offset=start, next_offset=next_offset)

    async def _with_children(self, value: Value, variable: Message, level: int) -> Value:
        limits, reference = self._limits, variable["variablesReference"]
        start = limits.offset if level == 0 else 0
        count = limits.items if level == 0 else min(limits.nested_items, self._room)
        if level >= limits.depth or count <= 0:
            return dataclasses.replace(value, next_offset=None if value.total == 0 else 0)
        total = value.total
        if variable.get("indexedVariables") and total is not None:
            count = min(count, total - start)
            window = {"filter": "indexed", "start": start, "count": count}
            listed = await self._reader.listing(reference, **window) if count > 0 else []
            listed = _shown(listed)[:count]
        else:
            listed = _shown(await self._reader.listing(reference))
            total, listed = len(listed), listed[start : start + count]
        self._room -= len(listed)
        children = [await self.load(each, level + 1) for each in listed]
        end = start + len(children)
        value = dataclasses.replace(value, children=tuple(children), total=total, offset=start)
        return dataclasses.replace(value, next_offset=end if end < total else None)


def _shown(variables: list[Message]) -> list[Message]:
    """Leave out the groups that an adapter makes up, which have an empty type."""
    return [each for each in variables if each.get("type") != ""]


def require_known(values: Sequence[Value]) -> None:
    """Raise if every name is unknown. Adapters have no code for that, only their own words."""
    words = ("could not find symbol", "undeclared identifier", "not defined", "no symbol")
    if all(any(word in each.note.lower() for word in words) for each in values):
        what = "; ".join(dict.fromkeys(each.note for each in values))
        raise InvivoError(Code.NOT_FOUND, what, "`inspect` with `frame` lists the variables")
