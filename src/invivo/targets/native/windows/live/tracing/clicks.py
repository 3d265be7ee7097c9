"""What a trace of a program with windows adds: button clicks, and debug output in a call."""

import re
from collections.abc import Iterator

from invivo.core.values import Kind, Value
from invivo.engines.win32 import api
from invivo.formats.cpp_types import PRIMITIVES, VOID, Type
from invivo.formats.pdb.types import Prototype
from invivo.targets.api.tracing import Selector
from invivo.targets.native.symbols.pdb.modules import Modules
from invivo.targets.native.symbols.pdb.typed.objects import size_type
from invivo.targets.native.windows.conventions import locations
from invivo.targets.native.windows.live.tracing.functions import Traced, code_size

CLICK = Selector("button clicked", "")
DEBUG_OUTPUT = Selector("debug output", "", family="debug output")
_WM_COMMAND = 0x111
# Where nothing says how long an export is, this much holds its first instructions.
_PROLOGUE = 20


def companions(modules: Modules, size: int) -> Iterator[Traced]:
    """The functions to trace as well. A button tells its window of a click by SendMessage."""
    if not modules.named("user32"):
        return
    words = dict.fromkeys(("window", "message", "id", "button"), size_type(size))
    for suffix, character in (("A", "char"), ("W", "wchar_t")):
        yield from _exported(modules, ["user32"], f"SendMessage{suffix}", CLICK, words, size)
        text = {"text": PRIMITIVES[character].pointer(size)}
        libraries = ["kernelbase", "kernel32"]
        name = f"OutputDebugString{suffix}"
        yield from _exported(modules, libraries, name, DEBUG_OUTPUT, text, size)


def as_a_click(arguments: tuple[Value, ...]) -> tuple[Value, ...] | None:
    """The button of a click. It sends no message, which a stopped program would block."""
    _window, message, both, button = (int(x.text) if x.text.isdecimal() else 0 for x in arguments)
    if message & 0xFFFFFFFF != _WM_COMMAND or both >> 16 & 0xFFFF:
        return None
    if "button" not in _asked("GetClassNameW", button).lower():
        return None
    name = re.sub("&(.)", r"\1", _asked("InternalGetWindowText", button))
    return Value("name", kind=Kind.TEXT, text=name), Value("id", text=str(both & 0xFFFF))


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
            prototype = Prototype(VOID, tuple(parameters.values()))
            places, words = locations(prototype, size, is_msvc=True)
            length = code_size(module, address, size) or _PROLOGUE
            facts = prototype, list(parameters), places, words, length
            yield Traced(selector.label, address, module, selector, *facts)


def _asked(function: str, window: int) -> str:
    text = api.buffer(512)
    length = api.number(f"user32!{function}", window, text, 256)
    return text.raw[: 2 * length].decode("utf-16-le", "replace")
