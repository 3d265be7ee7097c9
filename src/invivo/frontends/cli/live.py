"""`invivo trace` and `invivo watch`: a view that is redrawn on a terminal, and lines elsewhere."""

import asyncio
import json
import signal
import sys
import time
from collections import deque
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from invivo.answers import traces
from invivo.answers.events import change_line, event_line
from invivo.answers.formatting import inline
from invivo.core.calls import Call
from invivo.core.dispatcher import Answer, Dispatcher
from invivo.core.events import EventKind
from invivo.core.policy import Policy
from invivo.core.text import escape
from invivo.frontends.cli import terminal
from invivo.frontends.signals import ENDING
from invivo.tools.session import open_session

if TYPE_CHECKING:
    from rich.console import RenderableType

_REDRAW_S = 0.25
_KEPT_CALLS = 200
_ROWS = 8

Show = Callable[["RenderableType"], None]


class _CallFailedError(Exception):
    def __init__(self, answer: Answer) -> None:
        self.answer = answer


class _Viewer:
    def __init__(self, dispatcher: Dispatcher[Any], as_json: bool, given: dict[str, Any]) -> None:
        self._dispatcher = dispatcher
        self._as_json = as_json
        self._given = given
        self._is_live = sys.stdout.isatty() and not as_json

    async def trace(self, seconds: float | None) -> None:
        given = self._given
        # A bad path is refused now, and not once the calls have been gathered.
        began = await self._call("trace", **given)
        export = given.pop("export")
        self._show_answer(began, is_aside=True)
        await _until_interrupted(self._follow_calls(began.result), seconds)
        ended = await self._call("trace", target=given["target"], functions=[], export=export)
        self._show_answer(ended)

    async def watch(self, seconds: float | None) -> None:
        if self._given.pop("control"):
            target = {name: self._given[name] for name in ("target", "runtime")}
            await self._call("attach", control=True, **target)
        first = await self._call("watch", **self._given)
        await _until_interrupted(self._follow_values(first), seconds)

    async def _follow_calls(self, traced: Any) -> None:
        calls: deque[Call] = deque(maxlen=_KEPT_CALLS)
        target, cursor = traced.target, traced.cursor
        drawn = 0.0
        with self._screen(is_transient=True) as show:
            while True:
                query = {"cursor": cursor, "wait_s": _REDRAW_S, "limit": 1000}
                page = await self._call("events", target=target, **query)
                events, cursor = page.result.events, page.result.cursor
                calls.extend(each.call for each in events if each.call)
                if not show and (events or page.result.history_lost):
                    lines = list(map(event_line, events))
                    if page.result.history_lost:
                        lines.insert(0, "history_lost: older events are gone")
                    self._print(page, lines)
                if any(each.kind is EventKind.EXIT for each in events):
                    return
                if show and time.monotonic() - drawn > _REDRAW_S:
                    figures = await self._dispatcher.call("trace", self._given)
                    traced, drawn = figures.result or traced, time.monotonic()
                    show(_call_view(traced, list(calls)))

    async def _follow_values(self, answer: Any) -> None:
        changes: dict[str, tuple[int, float]] = {}
        with self._screen(is_transient=False) as show:
            while True:
                watched = answer.result
                for each in watched.changes or ():
                    names = (x.name for x in watched.values if x.name in each.after.name)
                    name = max(names, key=len, default="")
                    changes[name] = changes.get(name, (0,))[0] + 1, each.time
                if show:
                    show(_value_view(watched, changes))
                elif watched.changes is None:
                    self._print(answer, [f"{x.name} = {inline(x, 200)}" for x in watched.values])
                elif watched.changes:
                    self._print(answer, list(map(change_line, watched.changes)))
                # Each call takes a sample of its own, so a value that always changes would spin.
                await asyncio.sleep(0 if watched.more else _REDRAW_S / 2)
                answer = await self._call("watch", **self._given, cursor=watched.cursor, wait_s=1)

    async def _call(self, tool: str, **arguments: Any) -> Any:
        answer = await self._dispatcher.call(tool, arguments)
        if answer.error:
            raise _CallFailedError(answer)
        return answer

    def _show_answer(self, answer: Answer, is_aside: bool = False) -> None:
        if self._as_json:
            self._print(answer, [])
        elif not is_aside:
            terminal.show(answer.text)
        elif not self._is_live:
            skipped = "calls come", "exported"
            lines = (each for each in answer.text.splitlines() if not each.startswith(skipped))
            print(*lines, sep="\n", file=sys.stderr, flush=True)

    def _print(self, answer: Answer, lines: list[str]) -> None:
        lines = [json.dumps(answer.envelope())] if self._as_json else lines
        print(*map(escape, lines), sep="\n", flush=True)

    @contextmanager
    def _screen(self, is_transient: bool) -> Iterator[Show | None]:
        if not self._is_live:
            yield None
            return
        from rich.live import Live

        with Live(auto_refresh=False, transient=is_transient) as live:
            yield lambda view: live.update(view, refresh=True)


def follow(
    policy: Policy, tool: str, given: dict[str, Any], seconds: float | None, as_json: bool
) -> None:
    async def run() -> None:
        async with open_session(policy) as dispatcher:
            viewer = _Viewer(dispatcher, as_json, given)
            await (viewer.trace if tool == "trace" else viewer.watch)(seconds)

    try:
        asyncio.run(run())
    except _CallFailedError as failed:
        answer = failed.answer
        terminal.present(answer.text, answer.envelope() if as_json else None, is_error=True)


async def _until_interrupted(work: Coroutine[Any, Any, None], seconds: float | None) -> None:
    """Run `work` until it ends, the time is up or Ctrl-C, after which the totals still print."""
    task, loop = asyncio.create_task(work), asyncio.get_running_loop()
    numbers = signal.SIGINT, *ENDING
    before = [signal.signal(x, lambda *_: loop.call_soon_threadsafe(task.cancel)) for x in numbers]
    try:
        await asyncio.wait([task], timeout=seconds)
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)


def _call_view(traced: traces.Traced, calls: list[Call]) -> "RenderableType":
    from rich import get_console

    summary = traced.trace
    head = [f"tracing {traced.target}: {traces.totals(summary)}   (Ctrl-C ends it)"]
    head += traces.table(summary, _ROWS)
    head += [f"note: {x}" for x in traces.trace_notes(summary)]
    head.append("")
    room = max(get_console().height - len(head) - 2, 3)
    calls = calls[-room:]
    while len(tree := traces.tree(calls, 60)) > room:
        del calls[0]
    lines = [*head, *tree]
    return terminal.styled("\n".join(map(escape, lines)), is_cropped=True)


def _value_view(watched: Any, changes: dict[str, tuple[int, float]]) -> "RenderableType":
    from rich import box
    from rich.table import Table
    from rich.text import Text

    state = "running" if watched.running else "stopped"
    table = Table(box=box.SIMPLE_HEAD, caption=f"{state}; Ctrl-C ends it", caption_justify="left")
    for title in ("expression", "value", "changes", "last change"):
        table.add_column(title, justify="right" if "change" in title else "left", overflow="fold")
    for value in watched.values:
        count, last = changes.get(value.name, (0, 0))
        age = time.time() - last
        shown = Text(escape(inline(value, 200)), "bold yellow" if age < 1 else "")
        last_change = f"{age:.0f} s ago" if count else ""
        table.add_row(Text(escape(value.name)), shown, str(count), last_change)
    return table
