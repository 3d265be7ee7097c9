"""Probes as Delve's breakpoints."""

import asyncio
import dataclasses
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from invivo.core.errors import Code, InvivoError
from invivo.core.values import Kind, Status, Value
from invivo.engines.dap.client import DapClient
from invivo.targets.api.control import IN_A_HIT, Hit, Probe
from invivo.targets.api.model import Frame, Thread
from invivo.targets.runtimes.dap.breakpoints import BreakpointSites, Inserted, Sharing, Site
from invivo.targets.runtimes.dap.dialect import Dialect
from invivo.targets.runtimes.go import source
from invivo.targets.runtimes.go.expressions import for_delve, syntax
from invivo.targets.runtimes.go.expressions.arithmetic import EvaluationError
from invivo.targets.runtimes.go.expressions.elements import HASHED_FROM
from invivo.targets.runtimes.go.probes import names
from invivo.targets.runtimes.go.reader import DelveReader
from invivo.targets.runtimes.go.values.scope import FrameScope
from invivo.targets.runtimes.go.values.variables import Shape

PANIC = "runtime.gopanic"

_EXISTS = re.compile(r"Breakpoint exists at (.+):(\d+) at ")


class DelveSites(BreakpointSites):
    """Also has `own` breakpoints, which serve invivo itself: their conditions, by function."""

    # One level would show a slice of structs as a list of type names.
    _limits = dataclasses.replace(IN_A_HIT, depth=2)
    _reader: DelveReader

    def __init__(
        self, client: DapClient, dialect: Dialect, reader: DelveReader, folder: str
    ) -> None:
        super().__init__(client, dialect, reader, folder)
        self._own: dict[str, Site] = {}
        self._own_conditions: dict[str, str] = {}
        # The conditions that have been seen to use nothing that is optimised out.
        self._sound: set[Probe] = set()
        self._only: str | None = None
        # For each probe on a line, the functions in which it has had all of its names.
        self._served: dict[int, set[str]] = {}

    async def set_own(self, conditions: Mapping[str, str]) -> None:
        """Add or change them, or remove those whose condition is `false`."""
        merged = {**self._own_conditions, **conditions}
        self._own_conditions = {name: x for name, x in merged.items() if x != "false"}
        self._own = {x: self._own.get(x) or Site(function=x) for x in self._own_conditions}
        await self._set_functions()

    async def mute_all_but(self, own: str | None) -> None:
        """With None, none is muted. To remove a breakpoint and add it again could repeat a hit."""
        self._only = own
        await self._set_functions()

    def is_own(self, function: str, breakpoint_ids: Sequence[int]) -> bool:
        return function in self._own and self._own[function].answer.get("id") in breakpoint_ids

    def _is_on_the_line_of_a_site(self, frame: Frame) -> bool:
        sites = [*self._own.values(), *(site for _probe, site in self._sites())]
        return any(_place_of(each) == (frame.file, frame.line) for each in sites)

    async def _prepare(self, number: int, probe: Probe) -> Inserted:
        if probe.changes:
            return await super()._prepare(number, probe)
        if probe.throws and probe.throws not in ("*", "panic"):
            raise InvivoError(
                Code.UNSUPPORTED, f"Go has no exception {probe.throws}", "Use `panic`"
            )
        if probe.throws:
            functions = [PANIC]
        elif probe.file_and_line:
            # Delve takes this as the name of a function, and finds the file itself.
            functions = ["{}:{}".format(*probe.file_and_line)]
        else:
            functions = await asyncio.to_thread(names.declared, probe.where, self._tree)
        return Inserted(number, probe, [Site(function=each) for each in functions])

    def _other_names(self, site: Site) -> Iterable[str]:
        error = site.answer.get("message", "")
        if taken := _EXISTS.search(error):
            # Two names lead to one instruction, so they have to share its breakpoint.
            for _probe, other in self._sites():
                if other.is_bound and _place_of(other) == (taken[1], int(taken[2])):
                    return [other.function]
        return names.after_a_refusal(site.function, error, _is_a_librarys)

    def _functions(self) -> dict[object, Sharing]:
        functions = super()._functions()
        for name, site in self._own.items():
            functions.setdefault(name, []).append((Probe(), site))
        return functions

    def _condition(self, sharing: Sharing) -> str:
        probe, site = sharing[-1]
        if self._only and site.function != self._only:
            return "false"
        if len(sharing) > 1 or probe.throws:
            return ""
        if not probe.where:
            return self._own_conditions[site.function]
        return for_delve.condition(syntax.parse(probe.when)) if probe in self._sound else ""

    async def _on_reached(
        self, inserted: Inserted, thread: Thread, thrown: tuple[str, str] | None
    ) -> Hit | None:
        probe, top = inserted.probe, thread.frames[0]
        await self._leave_when_to_delve(probe, thread.id, top)
        if probe.throws:
            (raised,) = await self._reader.evaluate(["e"], thread.id, top, IN_A_HIT)
            thrown = "panic", _message(raised)
        elif probe.file_and_line and not await self._is_for(inserted, thread):
            return None
        return await super()._on_reached(inserted, thread, thrown)

    async def _leave_when_to_delve(self, probe: Probe, thread: int, frame: Frame) -> None:
        """Delve takes a part that is optimised out for zero, so the first hit is decided here."""
        if not probe.when or probe.throws or probe in self._sound:
            return
        nodes, scope = (
            list(syntax.walk(syntax.parse(probe.when))),
            self._reader.scope(thread, frame),
        )
        names = {each.name for each in nodes if isinstance(each, syntax.Name)}
        for each in nodes:
            if isinstance(each, syntax.Index) and await _is_a_large_map(scope, each.operand):
                return
        # A plain number has no parts, and DWARF takes a moment to read.
        if "." in probe.when or not all([await _is_a_number(scope, each) for each in names]):
            dropped = await scope.dropped()
            if any(each.partition(".")[0] in names for each in dropped):
                return
        self._sound.add(probe)
        await self._set_functions()

    async def _is_for(self, inserted: Inserted, thread: Thread) -> bool:
        """A line with a closure has code in two functions, and each has its own variables."""
        probe, top = inserted.probe, thread.frames[0]
        inside = source.closure_names(top.source)
        is_nested = any(
            (x.file, x.line) == (top.file, top.line) and _is_written_in(top.function, x.function)
            for x in thread.frames
        )
        if not (inside or is_nested):
            return True
        trees = [syntax.parse(each) for each in (probe.when, *probe.show) if each]
        used = {x.name for each in trees for x in syntax.walk(each) if isinstance(x, syntax.Name)}
        missing = await self._unknown(used, trees, thread.id, top)
        served = self._served.setdefault(inserted.number, set())
        if not missing:
            served.add(top.function)
        elif missing & inside or served - {top.function}:
            return False
        if not is_nested or used & source.closure_parameters(top.source):
            return True
        # The closure runs as part of a pass over the line, which has had its hit if it could.
        outer = next(x for x in thread.frames if _is_written_in(top.function, x.function))
        return bool(await self._unknown(used, trees, thread.id, outer))

    async def _unknown(
        self, used: set[str], trees: list[syntax.Node], thread: int, frame: Frame
    ) -> set[str]:
        scope = self._reader.scope(thread, frame)
        unknown = {each for each in used if not await scope.exists(each)}
        for node in (x for each in trees for x in syntax.walk(each)):
            # The name of a package has no value by itself.
            match node:
                case syntax.Selector(syntax.Name(name), member) if name in unknown:
                    if await scope.exists(f"{name}.{member}"):
                        unknown.remove(name)
        return unknown


def _place_of(site: Site) -> tuple[str | None, int | None]:
    return (site.answer.get("source") or {}).get("path"), site.answer.get("line")


async def _is_a_number(scope: FrameScope, name: str) -> bool:
    with suppress(EvaluationError):
        return (await scope.look_up(name)).shape is Shape.NUMBER
    return False


async def _is_a_large_map(scope: FrameScope, node: syntax.Node) -> bool:
    """Delve would go through its keys at each hit."""
    with suppress(EvaluationError):
        found = await scope.look_up(for_delve.text_of(node))
        return found.shape is Shape.MAP and found.items >= HASHED_FROM
    return False


def _is_written_in(inner: str, outer: str) -> bool:
    return inner.startswith((f"{outer}.", f"{outer}-range"))


def _is_a_librarys(file: str) -> bool:
    root = file.rpartition("/src/")[0]
    return "/pkg/mod/" in file or "/vendor/" in file or os.path.isdir(f"{root}/src/runtime")


def _message(raised: Value) -> str:
    while raised.total == 1 and raised.children:
        raised = raised.children[0]
    return raised.text if raised.status is Status.OK and raised.kind is not Kind.NULL else ""
