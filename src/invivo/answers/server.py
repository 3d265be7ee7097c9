"""The answers of `status`, `processes`, `attach` and `detach`."""

import time
from dataclasses import dataclass, field

from invivo.answers.formatting import command_line, joined, optional
from invivo.core.journal import ChangeSummary
from invivo.core.redaction import COMMAND_LINE
from invivo.core.text import Page, clip, count, render
from invivo.targets.api.model import Engine, Module, TargetInfo
from invivo.targets.api.report import Outcome
from invivo.targets.common.processes import ProcessEntry


@dataclass(frozen=True)
class ReportSummary:
    """A stored report, as `status` lists it."""

    id: str
    outcome: Outcome
    summary: str
    started: float
    command: tuple[str, ...] = field(metadata=COMMAND_LINE)


@dataclass(frozen=True)
class ServerStatus:
    """The result of `status`."""

    version: str
    engines: tuple[Engine, ...]
    policy: tuple[str, ...]
    state_folder: str
    targets: tuple[TargetInfo, ...]
    reports: tuple[ReportSummary, ...]
    changes: tuple[ChangeSummary, ...]
    notes: tuple[str, ...] = ()
    monitor: str = ""


@dataclass(frozen=True)
class ProcessList:
    """The first of the `total` processes that match."""

    processes: tuple[ProcessEntry, ...]
    total: int


@dataclass(frozen=True)
class Attached:
    """The result of `attach`. `program` is the target's main module."""

    target: TargetInfo
    program: Module | None = None


@dataclass(frozen=True)
class Detached:
    """The result of `detach`."""

    target: TargetInfo


@render.register
def _(result: ServerStatus, page: Page) -> None:
    page.add_notes(result.notes)
    page.add(f"invivo {result.version}", "engines:", *map(_engine, result.engines))
    page.add(f"policy: {command_line(result.policy, 400)}", f"state: {result.state_folder}")
    page.add(optional("monitor, for the user: {}", result.monitor))
    page.add("open targets:" if result.targets else "open targets: none")
    page.add(*(f"  {_target(each)}" for each in result.targets))
    page.add("recent reports:" if result.reports else "recent reports: none")
    for report in result.reports:
        when = time.strftime("%m-%d %H:%M", time.localtime(report.started))
        command = command_line(report.command, 60)
        page.add(f"  {report.id} {when} {command}   {report.outcome}: {clip(report.summary, 100)}")
    if result.changes:
        page.add("recent changes:")
        page.add(*(f"  {x.id} {x.target} {clip(x.label, 80)}   {x.state}" for x in result.changes))


@render.register
def _(result: ProcessList, page: Page) -> None:
    def lines(entry: ProcessEntry) -> list[str]:
        controller = optional("   [controlled by {}]", entry.controller)
        command = command_line(entry.command, 140)
        return [f"  {entry.pid} {entry.runtime} {entry.user} {command}{controller}"]

    def rest(shown: int) -> str:
        return f"… {result.total - shown} more: narrow them with `name`"

    page.add(f"{count(result.total, 'process', 'processes')} (pid, runtime, user, command)")
    if page.add_each(result.processes, lines, rest) and len(result.processes) < result.total:
        page.add(rest(len(result.processes)))


@render.register
def _(result: Attached, page: Page) -> None:
    page.add(f"attached: {_target(result.target)}")
    page.add_notes(filter(None, [result.target.note]))
    if program := result.program:
        page.add(
            program.note or f"debug information of {page.path(program.path)}: {program.debug_info}"
        )


@render.register
def _(result: Detached, page: Page) -> None:
    page.add(f"detached: {_target(result.target)}")
    page.add_notes(filter(None, [result.target.note]))


def _engine(engine: Engine) -> str:
    if engine.version is None:
        return f"  {engine.name}: missing, for {engine.needed_for}. {engine.remedy}"
    return "  " + joined(" ", f"{engine.name}:", engine.version, engine.path)


def _target(target: TargetInfo) -> str:
    name = optional(' as "{}"', target.name)
    command = optional(": {}", command_line(target.command, 100))
    return f"{target.kind} {target.address}{name}, {target.runtime}, {target.state}{command}"
