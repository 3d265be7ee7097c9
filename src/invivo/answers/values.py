"""The answers of `evaluate` and `read_memory`, and of `inspect` for one frame."""

from dataclasses import dataclass

from invivo.answers.formatting import (
    CONTAINERS,
    freed_mark,
    heading,
    inline,
    joined,
    label,
    optional,
)
from invivo.answers.frames import caveats, frame_line
from invivo.core.text import Page, clip, cost, count, render
from invivo.core.values import Kind, Status, Value
from invivo.targets.api.model import Reading

_WIDTH = 140
_UNLIMITED = 1 << 30
_CLOSING_LINE = 60
_ROW_BYTES = 16


@dataclass(frozen=True)
class Variables:
    """A frame's variables, from the `offset`th on."""

    reading: Reading
    offset: int = 0


@dataclass(frozen=True)
class MemoryBlock:
    """A read of `size` bytes. `hex` holds them up to the first unreadable one."""

    address: int
    size: int
    status: Status
    hex: str = ""


@render.register
def _(result: Reading, page: Page) -> None:
    _introduce(result, page)
    for position, value in enumerate(result.values):
        share = page.room // (len(result.values) - position)
        page.add(*_outermost(value, share))


@render.register
def _(result: Variables, page: Page) -> None:
    _introduce(result.reading, page)
    values = result.reading.values[result.offset :]
    page.add_each(
        values,
        lambda each: [f"  {each.name} = {inline(each, _WIDTH)}{_remark(each)}"],
        lambda shown: f"… {len(values) - shown} more variables: offset={result.offset + shown}",
    )
    if not values:
        page.add("  (no variables)")


@render.register
def _(result: MemoryBlock, page: Page) -> None:
    data = bytes.fromhex(result.hex)

    def row(start: int) -> list[str]:
        part = data[start : start + _ROW_BYTES]
        text = "".join(chr(each) if 32 <= each < 127 else "." for each in part)
        return [f"{result.address + start:#x}  {part.hex(' '):<{3 * _ROW_BYTES}} |{text}|"]

    def rest(shown: int) -> str:
        left = count(result.size - shown * _ROW_BYTES, "more byte")
        return f"… {left}: address={result.address + shown * _ROW_BYTES:#x}"

    if page.add_each(range(0, len(data), _ROW_BYTES), row, rest) and len(data) < result.size:
        missing = count(result.size - len(data), "byte")
        page.add(f"{result.address + len(data):#x}  <{result.status}: {missing}>")


def _introduce(reading: Reading, page: Page) -> None:
    notes = list(reading.notes)
    if reading.stopped_ms is not None:
        stopped = f"stopped {float(f'{reading.stopped_ms:.2g}'):g} ms"
        if reading.running:
            stopped += " for the stack; the rest was read while running"
        notes.insert(0, stopped)
    elif reading.running:
        notes.insert(0, "read while running")
    page.add_notes([*notes, *caveats([reading.frame] if reading.frame else [], values_shown=True)])
    if reading.frame:
        page.add(f"thread {reading.thread} {frame_line(reading.frame, page)}")


def _remark(value: Value) -> str:
    unset = value.uninitialised and value.status is Status.OK
    warning = "may not be initialised yet" if unset else ""
    return optional("   ({})", joined("; ", clip(value.type, 80), warning))


def _outermost(value: Value, room: int) -> list[str]:
    head, remark = f"{clip(value.name, 200)} = ", _remark(value)
    head, value = _through_pointers(head, value)
    room -= cost(head + remark) + _CLOSING_LINE
    if value.kind in (Kind.TEXT, Kind.BYTES) and value.status is Status.OK:
        return _text(head, value, remark, room)
    whole = inline(value, _UNLIMITED)
    if value.kind not in CONTAINERS or len(whole) <= _WIDTH or not value.children:
        return [head + whole + remark, *_rest(value, len(value.children))]
    lines, shown = _children(value, room)
    return [
        (head + freed_mark(value) + label(value)).rstrip() + remark,
        *lines,
        *_rest(value, shown),
    ]


def _through_pointers(head: str, value: Value) -> tuple[str, Value]:
    """Follow pointers, and variants such as `Some` that hold one large value."""
    while value.children:
        is_wrapper = value.total == 1 and value.children[0].name == "0"
        is_large_wrapper = is_wrapper and len(inline(value, _UNLIMITED)) > _WIDTH
        if value.kind is not Kind.POINTER and not is_large_wrapper:
            break
        head, value = f"{head}{freed_mark(value)}{value.text} → ", value.children[0]
    return head, value


def _text(head: str, value: Value, remark: str, room: int) -> list[str]:
    width = len(value.text)
    while width > 1 and cost(inline(value, width)) > room:
        width = width * 3 // 4
    lines = [head + inline(value, width) + remark]
    if width < len(value.text):
        lines.append("  … more: evaluate it alone, or with a lower `limit`")
    elif value.next_offset is not None:
        lines.append(f"  … more: offset={value.next_offset}")
    return lines


def _rest(value: Value, shown: int) -> list[str]:
    if value.kind not in CONTAINERS or (shown == len(value.children) and value.next_offset is None):
        return []
    end = value.offset + shown
    left = f"{value.total - end:,} " if value.total is not None else ""
    return [f"  … {left}more: offset={end}" if shown else f"  … {left}more: raise `depth`"]


def _children(value: Value, room: int) -> tuple[list[str], int]:
    """The lines for as many children as fit, and their number."""
    lines: list[str] = []
    small = value.kind is Kind.SEQUENCE and all(len(inline(x, 40)) < 24 for x in value.children)
    for shown, child in enumerate(value.children):
        if small and lines and len(lines[-1]) < _WIDTH - 24:
            added = f", {inline(child, 40)}"
            if (room := room - cost(added)) < 0:
                return lines, shown
            lines[-1] += added
            continue
        block = _block(child, "  ")
        if cost(*block) > max(room // 2, _WIDTH):
            block = [f"  {heading(child)}{inline(child, _WIDTH)}"]
        if (room := room - cost(*block)) < 0 and lines:
            return lines, shown
        lines += block
    return lines, len(value.children)


def _block(child: Value, indent: str) -> list[str]:
    head, value = _through_pointers(indent + heading(child), child)
    whole = inline(value, _UNLIMITED)
    has_structure = any(each.children or each.kind is Kind.TEXT for each in value.children)
    is_flat_list = value.kind is Kind.SEQUENCE and not has_structure
    if len(whole) <= _WIDTH or not value.children or is_flat_list:
        return [head + whole]
    lines = [line for each in value.children for line in _block(each, indent + "  ")]
    if value.next_offset is not None:
        lines.append(f"{indent}  …")
    return [(head + freed_mark(value) + label(value)).rstrip(), *lines]
