"""Stacks as lines."""

import os
import re
from collections.abc import Iterable, Iterator

from invivo.answers.formatting import inline, optional
from invivo.core.text import Page, clip, count
from invivo.core.values import Kind, Status, Value
from invivo.diagnose.folding import Recursion, fold
from invivo.targets.api.model import Frame, Thread

_VALUES_WIDTH = 200
_LONGEST_NAME = 100
_LONGEST_CALLEE = 80
_INTERNAL_PREFIX = r"^_+(?:(?:GI|interceptor|libc)_+)+|^invivo_|^__+(?=pthread|[a-z]+$)"


def function_name(frame: Frame) -> str:
    name = frame.function
    if frame.file.endswith(".go"):
        # The file already tells the folders of its package.
        name = re.sub(r"^[\w.~%/-]*/", "", name)
    # Template arguments go first, from the inside out.
    while len(name) > _LONGEST_NAME and (short := re.sub(r"(?<=\w)<[^<>]*>", "‹›", name)) != name:
        name = short
    return clip(name.replace("‹›", "<…>"), _LONGEST_NAME)


def place(frame: Frame, page: Page) -> str:
    name = function_name(frame)
    if frame.file:
        file = os.path.basename(frame.file) if frame.library else page.path(frame.file)
        return f"{file}:{frame.line}" + optional(" in {}", name)
    name = name or (hex(frame.address) if frame.address is not None else "?")
    return name if not frame.module or name.startswith(frame.module) else f"{name} ({frame.module})"


def frame_line(frame: Frame, page: Page) -> str:
    return f"#{frame.index} {place(frame, page)}" + optional("   {}", clip(frame.source, 120))


def recursion_line(recursion: Recursion) -> str:
    period, first, last, may_go_on = recursion
    what = "this frame repeats" if period == 1 else f"these {period} frames repeat"
    if may_go_on:
        return f"(recursion: {what} to #{last} at least)"
    return f"(recursion: {what} to #{last}, {count(last - first + 1, 'frame')} in all)"


def user_stack(
    thread: Thread, page: Page, most: int, with_values: int, shown: set[Value] | None = None
) -> list[str]:
    """The user's frames, the first `with_values` of them with their variables."""
    frames = thread.user_frames
    shown = set() if shown is None else shown
    items = fold(frames, thread.goes_deeper and thread.frames[-1] in frames[-1:])
    more = thread.goes_deeper or len(items) > most + 1
    lines = []
    if called := called_into(thread):
        lines.append(f"  (inside {called})")
    for position, item in enumerate(items[:most] if more else items):
        if isinstance(item, Recursion):
            lines.append(f"  {recursion_line(item)}")
            continue
        lines.append(f"  {frame_line(item, page)}")
        if position < with_values and (values := values_line(item, shown)):
            lines.append(f"      {values}")
    if more:
        lines.append(f"  (more frames: `inspect` with thread={thread.id})")
    elif thread.partial:
        lines.append(f"  (partial stack: {thread.partial})")
    return lines


def called_into(thread: Thread) -> str:
    """The library function that the user's innermost frame called."""
    first = next((each for each in thread.frames if not each.library), None)
    inner = [each for each in thread.frames if first and each.index < first.index]
    if not inner:
        return ""
    name = re.sub(_INTERNAL_PREFIX, "", function_name(inner[-1]))
    if len(name) > _LONGEST_CALLEE:
        name = re.sub(r"(?<=\w)<.*", "<…>", name)
    return name or inner[-1].module or "unknown code"


def caveats(frames: Iterable[Frame], values_shown: bool) -> Iterator[str]:
    for frame in frames:
        name = os.path.basename(frame.file)
        if frame.stale:
            yield f"source and binary differ: {name} changed after the build; lines may have moved"
        if guess := frame.guessed_encoding:
            yield f"{guess} is a guess for {name}; `encoding` in invivo.toml corrects it"
        if frame.ran_handler and values_shown and frame.variables:
            function = function_name(frame)
            yield f"{function} ran a handler after the exception; its values are those after that"
        if frame.optimised and values_shown and not frame.library:
            flag = "-gcflags='-N -l'" if name.endswith(".go") else "-O0"
            yield f"optimised code: values can be missing or out of date; {flag} shows them all"


def values_line(frame: Frame, shown: set[Value] | None = None, only_named: bool = False) -> str:
    """The frame's variables on one line. It skips containers in `shown`, and adds its own there.

    With `only_named`, it has just those that the frame's line of source mentions.
    """
    words = re.findall(r"\w+", frame.source)

    def is_set(value: Value) -> bool:
        # `int a = 1; f(a);` has set it, though the line is not over.
        used_again = value.status is Status.OK and words.count(value.name) > 1
        return not value.uninitialised or used_again

    values = [each for each in frame.variables or () if is_set(each) and each not in (shown or ())]
    values = [each for each in values if each.name in words or not only_named]
    values.sort(key=lambda x: (x.name not in (*words, "this", "self"), x.status is not Status.OK))
    parts: list[str] = []
    room = _VALUES_WIDTH
    for position, value in enumerate(values):
        if room < len(value.name) + 12:
            return "   ".join([*parts, f"(+{len(values) - position} more)"])
        share = min(max(room // min(len(values) - position, 3), 50), 110)
        parts.append(f"{value.name} = {clip(inline(value, share), share + 40)}")
        room -= len(parts[-1]) + 3
        if shown is not None and value.children and value.kind is not Kind.POINTER:
            shown.add(value)
    return "   ".join(parts)
