"""Delve's variables. DAP gives only their text, from which their shape has to be read."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any

from invivo.core.values import Status, Value
from invivo.formats.go_literals import unquoted

# Delve loads this much of a string, and `LONG_STRING` of one that is evaluated by itself.
_SHORT_STRING, LONG_STRING = 512, 4096
_CUT = re.compile(rb"(.*)\.\.\.\+(\d+) more", re.DOTALL)
_NUMBER = re.compile(r"(?:([\w|.]+) \()?(-?\d[\d.]*|[+-]Inf|NaN)(?(1)\))( = 0x[0-9a-f]+)?")
_SLICE = re.compile(r" len: (\d+), cap: (-?\d+), (nil$)?")
_TYPE_ARGUMENTS = re.compile(r"(?<=[^ ])\[[^\[\]]*\]")
_NOT_KEPT = "optimized out", "could not find loclist", "empty OP stack", "invalid instruction"


class Shape(Enum):
    """The kind of a value's underlying type. `OTHER` includes a nil whose kind is not evident."""

    NUMBER = auto()
    BOOLEAN = auto()
    STRING = auto()
    POINTER = auto()
    INTERFACE = auto()
    SLICE = auto()
    ARRAY = auto()
    MAP = auto()
    STRUCT = auto()
    CHANNEL = auto()
    OTHER = auto()


_BY_PREFIX = {
    "*": Shape.POINTER,
    "[]": Shape.SLICE,
    "[": Shape.ARRAY,
    "map[": Shape.MAP,
    "struct {": Shape.STRUCT,
    "chan ": Shape.CHANNEL,
    "chan<- ": Shape.CHANNEL,
    "<-chan ": Shape.CHANNEL,
    "func(": Shape.OTHER,
}


@dataclass(frozen=True)
class Variable:
    """One variable. `path` is an expression that Delve evaluates to it, if there is one."""

    name: str
    type: str
    text: str
    path: str = ""
    reference: int = 0
    items: int = 0
    has_extras: bool = False  # Delve lists a map's length, and the text of bytes and runes.
    note: str = ""
    content_path: str = ""  # The path of what an interface holds, if it has none of its own.

    @classmethod
    def of(cls, found: Mapping[str, Any]) -> "Variable":
        return cls(
            found.get("name", ""),
            found.get("type", ""),
            found.get("value", found.get("result", "")),
            found.get("evaluateName", ""),
            found.get("variablesReference", 0),
            found.get("indexedVariables", 0),
            bool(found.get("namedVariables")),
        )

    @property
    def label(self) -> str:
        return short_type(self.type)

    @property
    def problem(self) -> Value | None:
        if not self.text.startswith(("(unreadable ", "unreadable <", "(unknown ")):
            return None
        if any(each in self.text for each in _NOT_KEPT):
            return Value(status=Status.OPTIMIZED_OUT)
        reason = self.text.removeprefix("(unreadable ").removesuffix(")")
        return Value(status=Status.UNREADABLE, note=reason[:120])

    @cached_property
    def shape(self) -> Shape:
        text = self.text
        for prefix, shape in _BY_PREFIX.items():
            if self.type.startswith(prefix):
                return shape
        if text.startswith('"'):
            return Shape.STRING
        if text in ("true", "false"):
            return Shape.BOOLEAN
        if _NUMBER.fullmatch(text):
            return Shape.NUMBER
        if self.type.endswith(")"):
            return Shape.INTERFACE
        return Shape.POINTER if text.startswith("*") else self._shape_of_a_named_type()

    @property
    def is_nil(self) -> bool:
        if self.reference or self.shape in (Shape.STRING, Shape.INTERFACE):
            return False
        return self.text == "nil" or self.text.endswith((" nil", "(nil)", "Pointer(0x0)"))

    @property
    def number(self) -> str:
        """Its digits, without the constant's name and the hexadecimal form that Delve adds."""
        return self._number_part(2)

    @property
    def constant(self) -> str:
        return self._number_part(1)

    @property
    def is_unsigned(self) -> bool:
        return bool(self._number_part(3))

    @cached_property
    def string(self) -> tuple[bytes, int]:
        """The start of a string, and its whole length."""
        data = unquoted(self.text[1:-1])
        cut = _CUT.fullmatch(data)
        if cut and len(cut[1]) >= _SHORT_STRING:
            return cut[1], len(cut[1]) + int(cut[2])
        return data, len(data)

    @property
    def capacity(self) -> int:
        found = _SLICE.search(self.text) if self.shape is Shape.SLICE else None
        return int(found[2]) if found else self.items

    def _number_part(self, group: int) -> str:
        found = _NUMBER.fullmatch(self.text)
        return (found and found[group]) or ""

    def _shape_of_a_named_type(self) -> Shape:
        text = self.text
        while (shorter := _TYPE_ARGUMENTS.sub("", text)) != text:
            text = shorter
        rest = text[len(text.split(" ", 1)[0]) :]
        if _SLICE.match(rest):
            return Shape.SLICE
        if rest.startswith(" ["):
            has_keys = self.has_extras and not re.match(r" \[[\w |().-]+[,\]]", rest)
            return Shape.MAP if has_keys or not self.items else Shape.ARRAY
        if rest.startswith(" {") and not self.type.startswith("interface {"):
            return Shape.STRUCT
        if re.fullmatch(r" \d+/\d+", rest):
            return Shape.CHANNEL
        return Shape.STRUCT if self.type == "time.Time" else Shape.OTHER


def short_type(name: str) -> str:
    """A type without the folders of its packages, and without the fields of a struct."""
    name = re.sub(r"struct \{ .*\}", "struct {…}", name)
    return re.sub(r"[\w.~-]+/", "", name).replace("go.shape.", "")


def static_type(name: str) -> str:
    """The type of a variable without the `(T)` in which Delve says what an interface holds."""
    if Variable("", name, "").shape is not Shape.INTERFACE:
        return name
    depth = 0
    for at in range(len(name) - 1, 0, -1):
        depth += {")": 1, "(": -1}.get(name[at], 0)
        if depth == 0:
            return name[:at]
    return name


def entries(listed: list[Variable]) -> list[tuple[Variable, Variable]]:
    """The keys and values of a map. Delve lists both as one unless each has children."""
    pairs, rest = [], iter(listed)
    for each in rest:
        if each.name.startswith("[key "):
            pairs.append((each, next(rest, each)))
            continue
        key_type, _, value_type = each.type.partition(": ")
        key, value = Variable("", key_type, each.name), Variable("", value_type, each.text)
        children = each.reference, each.items, each.has_extras
        is_plain = key.shape in (Shape.NUMBER, Shape.BOOLEAN, Shape.STRING) or key.is_nil
        if is_plain or each.name.endswith((" {}", " []")):
            pairs.append((key, Variable("", value_type, each.text, each.path, *children)))
        else:
            pairs.append((Variable("", key_type, each.name, "", *children), value))
    return pairs
