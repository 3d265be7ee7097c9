"""What a trace follows besides, in a program with windows: buttons, and debug output in a call."""

import re
from collections.abc import Iterator

from invivo.core.values import Kind, Value
from invivo.engines.win32 import api
from invivo.formats.cpp_types import PRIMITIVES, VOID, Type
from invivo.formats.pdb.types import Prototype
from invivo.targets.api.tracing import Selector
from invivo.targets.native.symbols.pdb.modules import Modules
from invivo.targets.native.symbols.pdb.typed.interpreter import size_type
from invivo.targets.native.windows.conventions import locations
from invivo.targets.native.windows.live.tracing.functions import Traced, described

CLICK = Selector("button clicked", "")
DEBUG_OUTPUT = Selector("debug output", "", family="debug output")
_WM_COMMAND = 0x111
# Where nothing says how long an export is, this much holds its first instructions.
_PROLOGUE = 20


def companions(modules: Modules, size: int) -> Iterator[Traced]:
    """A button tells its window by SendMessage, whoever has pressed it."""
    if not modules.named("user32"):
        return
    words = dict.fromkeys(("window", "message", "id", "button"), size_type(size))
    for suffix, character in (("A", "char"), ("W", "wchar_t")):
        yield from _exported(modules, ["user32"], f"SendMessage{suffix}", CLICK, words, size)
        text = {"text": PRIMITIVES[character].pointer(size)}
        libraries = ["kernelbase", "kernel32"]
        yield from _exported(
            modules, libraries, f"OutputDebugString{suffix}", DEBUG_OUTPUT, text, size
        )


def as_a_click(arguments: tuple[Value, ...]) -> tuple[Value, ...] | None:
    """Neither question sends a message, so a stopped program cannot block them."""
    _window, message, both, button = (int(x.text) if x.text.isdecimal() else 0 for x in arguments)
    if message & 0xFFFFFFFF != _WM_COMMAND or both >> 16 & 0xFFFF:
        return None
    if "button" not in _asked("GetClassNameW", button).lower():
        return None
    name = Value(
        "name", kind=Kind.TEXT, text=re.sub("&(.)", r"\1", _asked("InternalGetWindowText", button))
    )
    return name, Value("id", text=str(both & 0xFFFF))


def _exported(
    modules: Modules,
    libraries: list[str],
    name: str,
    selector: Selector,
    parameters: dict[str, Type],
    size: int,
) -> Iterator[Traced]:
    for module in (each for library in libraries for each in modules.named(library)):
        if address := module.address_of(name):
            traced = described(Traced(selector.label, address, module, selector), None, size)
            traced.prototype, traced.names = (
                Prototype(VOID, tuple(parameters.values())),
                list(parameters),
            )
            traced.locations, traced.stack_words = locations(traced.prototype, size, True)
            traced.size = traced.size or _PROLOGUE
            yield traced


def _asked(function: str, window: int) -> str:
    text = api.buffer(512)
    length = api.number(f"user32!{function}", window, text, 256)
    return text.raw[: 2 * length].decode("utf-16-le", "replace")
