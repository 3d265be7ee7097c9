"""Formats a value, a command or output as lines, and joins the optional parts of a line."""

import re
from collections.abc import Sequence

from invivo.core.text import clip, cost, escape
from invivo.core.values import Kind, Status, Value
from invivo.targets.api.report import Line

CONTAINERS = (Kind.RECORD, Kind.SEQUENCE, Kind.MAP)
_SHORTEST = 12


def optional(template: str, value: object) -> str:
    """The template with `value` in place of its `{}`, or "" if the value is empty or zero."""
    return template.format(value) if value else ""


def joined(separator: str, *parts: str | None) -> str:
    """Join the parts that are not empty."""
    return separator.join(filter(None, parts))


def inline(value: Value, width: int) -> str:
    """The value in about `width` characters. What is left out shows as `…`."""
    return freed_mark(value) + _content(value, width - len(freed_mark(value)))


def freed_mark(value: Value) -> str:
    return "<freed> " if value.freed else ""


def _content(value: Value, width: int) -> str:
    if value.status is not Status.OK:
        return f"<{value.status}: {value.note}>" if value.note else f"<{value.status}>"
    if value.kind in (Kind.TEXT, Kind.BYTES):
        return _quoted(value, max(width, _SHORTEST))
    if value.kind is Kind.POINTER and value.children:
        return f"{value.text} → {inline(value.children[0], width - len(value.text) - 3)}"
    if value.kind not in CONTAINERS:
        return value.text
    if value.kind is Kind.RECORD and value.total == 0 and label(value):
        return clip(label(value), max(width, _SHORTEST)) if value.summary else value.text
    is_tuple = bool(value.children) and all(each.name.isdigit() for each in value.children)
    head, brackets = optional("{} ", label(value)), "{}"
    if is_tuple:
        head, brackets = label(value), "()"
    elif value.kind is Kind.SEQUENCE:
        brackets = "[]"
    parts = _parts(value.children, width - len(head) - 2, named=brackets == "{}")
    if len(parts) < len(value.children) or value.next_offset is not None:
        parts.append("…")
    if value.offset:
        parts.insert(0, "…")
    return f"{head}{brackets[0]}{', '.join(parts)}{brackets[1]}"


def label(value: Value) -> str:
    """A container's kind and size, as in `vector(3)`."""
    if value.summary:
        return "".join(map(_part_of_a_summary, value.summary))
    if value.kind is Kind.RECORD or value.total is None:
        return value.text
    whole = not value.text and len(value.children) == value.total and value.total < 10
    return "" if whole else f"{value.text or 'array'}({value.total})"


def heading(child: Value) -> str:
    return f"{inline(child.key, 60)}: " if child.key else f"{child.name} = "


def command_line(command: Sequence[str], width: int = 160) -> str:
    words = (each if re.fullmatch(r"[^\s'\"]+", each) else f"'{each}'" for each in command)
    return clip(" ".join(words), width)


def last_lines(lines: Sequence[Line], room: int) -> Sequence[Line]:
    start = len(lines)
    while start and (room := room - cost(output_line(lines[start - 1]))) >= 0:
        start -= 1
    return lines[min(start, len(lines) - 1) :]


def output_line(line: Line) -> str:
    text = clip(line.text.expandtabs(4), 300)
    if line.stream == "gap":
        return f"  ({text})"
    return f"  debug | {text}" if line.stream == "debug" else f"  | {text}"


def _part_of_a_summary(part: Value) -> str:
    """A string gets no quotes here: the summary's rule adds them if it wants them."""
    if part.kind is Kind.TEXT and part.status is Status.OK:
        return escape(part.text) + ("" if part.next_offset is None else "…")
    return inline(part, 80)


def _parts(children: Sequence[Value], room: int, named: bool) -> list[str]:
    parts: list[str] = []
    for position, child in enumerate(children):
        head = heading(child) if named else ""
        # No child may take all the room from those after it.
        share = room if position == len(children) - 1 else max(room * 2 // 3, _SHORTEST)
        part = head + inline(child, share - len(head))
        if len(part) > room and (parts or room < _SHORTEST):
            break
        parts.append(part)
        room -= len(part) + 2
    return parts


def _quoted(value: Value, width: int) -> str:
    shown = value.text[:width]
    cut = len(shown) < len(value.text) or value.next_offset is not None
    if value.kind is Kind.TEXT:
        shown = escape(shown.replace("\\", "\\\\").replace('"', '\\"'))
    else:
        shown = re.sub(r"\\(?:x\w?)?$", "", shown)
    length = f" (length {value.total:,})" if (cut or value.offset) and value.total else ""
    literal = f'b"{shown}"' if value.kind is Kind.BYTES else f'"{shown}"'
    return f"{'…' if value.offset else ''}{literal}{'…' if cut else ''}{length}"
