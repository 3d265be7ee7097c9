"""The answers of the `ui` toolset."""

from dataclasses import dataclass, field

from invivo.answers.control import Progressed
from invivo.answers.events import event_gist
from invivo.answers.formatting import inline, joined, optional
from invivo.core.events import Event, EventKind
from invivo.core.pictures import Picture
from invivo.core.redaction import TARGET_TEXT
from invivo.core.text import Page, clip, count, render
from invivo.core.values import Kind, Value
from invivo.targets.api.model import Reading
from invivo.ui.driver import Altered, Delivered, Snapshot
from invivo.ui.outline import Control

_WIDTH, _MAX_OPTIONS, _DEEPEST_INDENT = 160, 12, 12
_MAX_EVENTS, _MAX_GONE = 8, 5


@dataclass(frozen=True)
class Browsed:
    """The result of `browser`. `events` are the page's during the call; `result` is a script's."""

    target: str
    done: str
    url: str = field(default="", metadata=TARGET_TEXT)
    title: str = field(default="", metadata=TARGET_TEXT)
    status: int | None = None
    result: Value | None = None
    events: tuple[Event, ...] = ()
    notes: tuple[str, ...] = ()


@render.register
def _(result: Snapshot, page: Page) -> None:
    controls = result.controls[result.offset :]
    page.add_notes(result.notes)
    page.add(f"{result.target}: {count(len(result.controls), 'element')} (ref, role, name)")
    page.add_slice(controls, _indented, result.offset, len(controls))


@render.register
def _(result: Delivered, page: Page) -> None:
    page.add_notes(result.notes)
    page.add(f"delivered: {result.gesture} to {_head(result.control)}")
    report = result.ended and result.ended.report
    _add_events(page, tuple(x for x in result.events if not report or x.kind is EventKind.CALL))
    if result.stop:
        page.add("then the program stopped, and its windows wait until it continues:")
        render(Progressed("stopped", result.stop), page)
    elif report:
        render(report, page)
    elif result.ended:
        page.add(f"then the program {result.ended.how}")
    elif not result.changes:
        page.add("nothing that is shown has changed")
    gone = [each for each in result.changes if each.after is None]
    listed = [*(each for each in result.changes if each.after), *gone[:_MAX_GONE]]
    is_all = page.add_each(
        listed, _change, lambda shown: f"… {len(result.changes) - shown} more: `ui_snapshot`"
    )
    if is_all and len(gone) > _MAX_GONE:
        page.add(f"  and {len(gone) - _MAX_GONE} more went")


@render.register
def _(result: Browsed, page: Page) -> None:
    page.add_notes(result.notes)
    if result.result:
        render(Reading((result.result,)), page)
    else:
        title = f" {_quoted(result.title)}" if result.title else ""
        line = f"{result.done}: target {result.target}{title} {clip(result.url, 200)}".rstrip()
        page.add(line + optional("   status {}", result.status))
    _add_events(page, result.events)


@render.register
def _(result: Picture, page: Page) -> None:
    page.add_notes(result.notes)
    page.add(f"a picture of {result.title}, {result.width}×{result.height}")


def _add_events(page: Page, events: tuple[Event, ...]) -> None:
    """Add the first few events. Faults take precedence over the others."""
    first = sorted(events, key=lambda each: each.kind is not EventKind.FAULT)[:_MAX_EVENTS]
    page.add(*(f"  {clip(event_gist(x, 80), 400)}" for x in sorted(first, key=lambda x: x.number)))
    if len(events) > len(first):
        page.add(f"  … {len(events) - len(first):,} more in `events`")


def _change(change: Altered) -> list[str]:
    before, after = change.before, change.after
    if before and after:
        parts = zip(_parts(before), _parts(after), strict=True)
        was = " ".join(old or "[]" for old, new in parts if old != new)
        return [f"  changed: {_line(after)}   (was {was})"]
    if after:
        return [f"  appeared: {_line(after)}"]
    return [f"  went: {_head(before)}"] if before else []


def _head(control: Control) -> str:
    return joined(" ", control.ref, control.role, _parts(control)[0])


def _indented(control: Control) -> list[str]:
    return [" " * min(control.depth, _DEEPEST_INDENT) + _line(control)]


def _line(control: Control) -> str:
    return joined(" ", control.ref, control.role, *_parts(control))


def _parts(control: Control) -> tuple[str, str, str, str]:
    options = [inline(each, 40) for each in control.options[:_MAX_OPTIONS]]
    if len(control.options) > _MAX_OPTIONS:
        options.append(f"… {len(control.options) - _MAX_OPTIONS} more")
    return (
        _quoted(control.name) if control.name else "",
        f"= {inline(control.value, _WIDTH)}" if control.value else "",
        optional("[{}]", ", ".join(control.states)),
        optional("of {}", ", ".join(options)),
    )


def _quoted(text: str) -> str:
    return inline(Value(kind=Kind.TEXT, text=text), _WIDTH)
