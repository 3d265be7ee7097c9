"""Markup that a live stop and a report both show: values, frames and source."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence

from invivo.answers.formatting import CONTAINERS, inline, label
from invivo.answers.frames import function_name
from invivo.answers.loops import loop_lines
from invivo.core.policy import Policy
from invivo.core.text import Page, clip, printable
from invivo.core.values import Kind, Status, Value
from invivo.frontends.monitor.markup import Tag, tag
from invivo.targets.api.model import Frame, Thread

_WIDTH = 100


def values(items: Iterable[Value], is_live: bool = False) -> Tag:
    """A list of values. With `is_live`, the page can ask for what was not read, by expression."""
    rows = [value(each, each.name, each.name if is_live else None) for each in items]
    return tag("div.values", rows or tag("p.quiet", "No variables"))


def value(item: Value, title: str, expression: str | None) -> Tag:
    is_plain = item.kind is Kind.TEXT and len(item.text) <= _WIDTH and item.next_offset is None
    kind = item.kind if item.status is Status.OK else "absent"
    row = (
        tag("span.name", title),
        tag(f"span.content.{kind}", inline(item, _WIDTH)),
        tag("span.type", clip(item.type, 80)),
        tag("span.badge.warn", "may not be initialised yet") if item.uninitialised else None,
    )
    below = [] if is_plain else inside(item, expression)
    if not below:
        return tag("div.value", row)
    return tag("details.value", tag("summary", row), tag("div.values", below))


def inside(item: Value, expression: str | None) -> list[Tag]:
    if item.status is not Status.OK:
        return []
    if item.kind is Kind.POINTER and item.children and item.children[0].kind in CONTAINERS:
        return inside(item.children[0], expression)
    if item.kind in (Kind.TEXT, Kind.BYTES):
        rows = [tag("pre.text", item.text)]
    elif item.kind is Kind.POINTER:
        rows = [value(x, "*", expression and f"(*{expression})") for x in item.children]
    else:
        numbered = enumerate(item.children, item.offset)
        rows = [value(x, *_named(item, x, at, expression)) for at, x in numbered]
    is_unread = not rows and item.total != 0 and item.kind in (*CONTAINERS, Kind.POINTER)
    if item.next_offset is None and not is_unread:
        return rows
    if expression is None:
        remark = tag("p.quiet", f"More of {label(item) or 'it'} was not recorded")
        return [*rows, remark] if rows else []
    more = {"data_expression": expression, "data_offset": item.next_offset or 0}
    return [*rows, tag("button.more", "Show more", type="button", **more)]


def _named(parent: Value, child: Value, at: int, path: str | None) -> tuple[str, str | None]:
    if key := child.key:
        literal = json.dumps(key.text, ensure_ascii=False) if key.kind is Kind.TEXT else key.text
        return inline(key, 40), path and f"{path}[{literal}]"
    if parent.kind is Kind.SEQUENCE:
        return f"[{at}]", path and f"{path}[{at}]"
    is_member = child.name.isidentifier() or child.name.isdecimal()
    return child.name, f"{path}.{child.name}" if path and is_member else None


def frame_title(frame: Frame, policy: Policy) -> Sequence[Tag]:
    where = frame.module
    if frame.file:
        where = f"{short(frame.file, policy)}:{frame.line}"
    return (
        tag("span.index", f"#{frame.index}"),
        tag("span.function", clip(function_name(frame), 200)),
        tag("span.place", where, title=frame.file or None),
    )


def short(file: str, policy: Policy) -> str:
    workspace = printable(os.path.join(policy.workspace, ""))
    return file.removeprefix(workspace) if file.startswith(workspace) else os.path.basename(file)


def source(frame: Frame, around: dict[int, str]) -> Tag:
    """A frame's source. `around` has the masked lines around its own, if there are any."""
    line = frame.line or 0
    lines = around or ({line: frame.source} if frame.source else {})
    rows = [
        tag("div.line.current" if n == line else "div.line", tag("span.number", str(n)), text)
        for n, text in lines.items()
    ]
    remark = "The lines around it are not available" if lines else "No source"
    remark = "The file has changed since" if frame.stale else remark
    return tag("div.source", rows, None if around else tag("p.quiet", remark), tabindex=0)


def loop(group: Sequence[Thread], policy: Policy) -> Tag | None:
    """Where a busy thread loops, in the words of the answer."""
    lines = loop_lines(group, Page(0, str(policy.workspace)))
    return tag("pre.text", "\n".join(each[2:] for each in lines)) if lines else None


def facts(by_name: Mapping[str, str]) -> Tag:
    return tag("dl.facts", (tag("div", tag("dt", x), tag("dd", y)) for x, y in by_name.items()))


def notes(texts: Iterable[str]) -> list[Tag]:
    return [tag("p.note", each) for each in dict.fromkeys(texts)]


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, this leaves the names in it as they are."""
    return text[:1].upper() + text[1:]
