"""What only the source tells about a suspended function: names, and which variables were moved."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from invivo.formats.rust_moves import Ownership, ownership
from invivo.formats.rust_types import Field, Type
from invivo.targets.api.model import Frame
from invivo.targets.common.source import Sources
from invivo.targets.native.linux.tokio.futures import Suspension

_LONGEST_FUNCTION = 2000
_LINES_OF_A_STATEMENT = 6
_RECEIVER = r"(?<![\w.)\]])((?:\w+::)*[A-Za-z_]\w*(?:\.\w+|\[[^\[\]]*\]|\([^()]*\))*?)"
_COPIES = r"(?:\.(?:clone|as_ref|as_mut|unwrap)\(\))*"
_LOCKS = r"(?:blocking_|try_)?(?:lock|read|write|acquire)\w*"
_OWNING = re.compile(r"alloc::(?!alloc::)|&mut |(?:std|tokio)::sync::.*(?:Guard|Permit)$")
_OF_MACROS = {"futures", "futures_init", "disabled", "output", "rotator", "skip_next_time"}


class Place(NamedTuple):
    """A function that begins at the line `first`, and has come to `line`."""

    file: str
    first: int
    line: int


class Variable(NamedTuple):
    """A variable in the state of a future. It is the `position`th of `namesakes`."""

    name: str
    field: Field
    position: int
    namesakes: int


def place_of(frame: Suspension) -> Place:
    start = frame.future.start or frame.state
    first = start.line if start.file == frame.state.file else frame.state.line
    return Place(frame.state.file, first, frame.state.line)


def function_of(future: str) -> str:
    """`app::serve` for `app::serve::{async_fn_env#0}`. A block keeps its number, as in gdb."""
    return future.removesuffix("::{async_fn_env#0}").replace("_env#", "#")


def kept_variables(frame: Suspension) -> list[Variable]:
    """The locals and captures of a future. An async function has moved its arguments to locals."""
    fields = frame.state.type.fields
    if "{async_fn_env#" in frame.future.short_name and frame.state.type.short_name != "Unresumed":
        fields = fields[: len(fields) - len(_arguments(frame))]
    names = [each.name for each in fields]
    return [
        Variable(each.name, each, names[:at].count(each.name), names.count(each.name))
        for at, each in enumerate(fields)
    ]


def _arguments(frame: Suspension) -> list[Field]:
    return start.type.fields if (start := frame.future.start) else []


class Source:
    """The source files of one module, for one look. One that is newer than the module is unused."""

    def __init__(self, roots: Sequence[str], module: str, built: float) -> None:
        self._sources = Sources(roots)
        self._module = module
        self._built = built
        self._ownership: dict[tuple[Place, str, str | None], list[Ownership]] = {}
        self._names: dict[tuple[str, int, str], str] = {}

    def frame(self, index: int, suspension: Suspension) -> Frame:
        function, (_type, file, line) = function_of(suspension.future.template), suspension.state
        frame = Frame(index, function, file, line or None, self._module)
        if suspension.is_library:
            return replace(frame, library=True)
        if self._sources.changed_since(file, self._built):
            return replace(frame, stale=True)
        return self._sources.with_line(frame)

    def ownership(self, place: Place, variable: Variable, member: str | None) -> Ownership:
        key = place, variable.name, member
        if key not in self._ownership:
            self._ownership[key] = ownership(self._code(place), variable.name, member)
        found = self._ownership[key]
        if len(found) == variable.namesakes:
            return found[variable.position]
        return min(max(found), Ownership.MOVED)

    def shown_variables(self, frame: Suspension) -> dict[str, Field | None]:
        """What a user would call the variables of a frame. One that was moved has None."""
        place, shown = place_of(frame), dict[str, Field | None]()
        code = self._code(place)
        signature = self._text(place.file, place.first - 12, place.first)
        for each in _arguments(frame) if code and "{async_fn_env#" in frame.future.name else ():
            # The argument itself is still there, and right if nothing could change it.
            is_copied = each.type.name.startswith("&") or not each.type.is_record
            is_copied &= not each.type.name.startswith(("&mut ", "alloc::"))
            changes = rf"\bmut {each.name}\b|\b(?:let|for)\b[^=;]*\b{each.name}\b[^=;]*(?:=| in )"
            if is_copied and not re.search(changes, f"{signature}\n{code}"):
                shown[each.name] = each
        for variable in kept_variables(frame):
            name = variable.name.removeprefix("_ref__")
            if name not in _OF_MACROS or re.search(rf"\blet (?:mut )?{name}\b", code):
                is_gone = self.ownership(place, variable, None) is Ownership.GONE
                shown[name] = (
                    None if is_gone and _is_owning(variable.field.type) else variable.field
                )
        return {name: each for name, each in shown.items() if not name.startswith("__")}

    def statement(self, file: str, line: int) -> str:
        """The statement that ends at this line, or the macro that begins there, on one line."""
        lines, first = self._lines(file), line
        if not 0 < line <= len(lines):
            return ""
        while first > max(line - _LINES_OF_A_STATEMENT, 1) and re.match(
            r"\s*[.)]", lines[first - 1]
        ):
            first -= 1
        return _on_one_line(self._text(file, first, self._end_of_macro(file, line)))

    def receiver(self, file: str, line: int, use: str) -> str:
        """The expression before `use`, such as `.lock(`, if the statement has only one."""
        if (file, line, use) not in self._names:
            statement = self.statement(file, line)
            found = set(re.findall(rf"{_RECEIVER}{_COPIES}{use}", statement))
            self._names[file, line, use] = found.pop() if len(found) == 1 else ""
        return self._names[file, line, use]

    def lock_of(self, place: Place, guard: str) -> str:
        """The expression that a guard was taken from."""
        pattern = rf"\b{re.escape(guard)}\b[^=;]*= *{_RECEIVER}{_COPIES}\.{_LOCKS}\("
        found = set(re.findall(pattern, _on_one_line(self._code(place))))
        return found.pop() if len(found) == 1 else ""

    def _code(self, place: Place) -> str:
        is_whole = 0 <= place.line - place.first < _LONGEST_FUNCTION
        last = self._end_of_macro(place.file, place.line)
        return self._text(place.file, place.first, last) if is_whole else ""

    def _end_of_macro(self, file: str, line: int) -> int:
        """The await of a `select!` is at its first line, but comes after all its futures."""
        text = self._text(file, line, line)
        if not re.search(r"(?:select|join)! *[{(]\s*(?://.*)?$", text):
            return line
        closing = re.sub(r"\S.*", "", text) + "[)}]"
        rest = enumerate(self._lines(file)[line : line + _LONGEST_FUNCTION], line + 1)
        return next((at for at, each in rest if re.match(closing, each)), line)

    def _text(self, file: str, first: int, last: int) -> str:
        return "\n".join(self._lines(file)[max(first, 1) - 1 : last])

    def _lines(self, file: str) -> Sequence[str]:
        is_stale = self._sources.changed_since(file, self._built)
        return () if is_stale else self._sources.text(file).lines


def _is_owning(kind: Type) -> bool:
    """Whether it is certainly not `Copy`, which debug information does not record."""
    variants = kind.enum.variants.values() if kind.enum else ()
    parts = (each.type for each in (*kind.fields, *variants))
    return bool(_OWNING.match(kind.template)) or any(map(_is_owning, parts))


def _on_one_line(code: str) -> str:
    return re.sub(r"\s*\n\s*(\.?)", lambda x: x[1] or " ", re.sub(r"//.*", "", code))
