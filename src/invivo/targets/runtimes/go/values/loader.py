"""Makes values of Delve's variables."""

import codecs
import dataclasses
import re
import time
from collections.abc import Callable, Sequence

from invivo.core.text import octets
from invivo.core.values import Kind, Limits, Status, Value
from invivo.formats.go_literals import float_text
from invivo.formats.go_times import duration_text
from invivo.targets.runtimes.go.expressions.arithmetic import EvaluationError, Scalar
from invivo.targets.runtimes.go.values import library, locks
from invivo.targets.runtimes.go.values.scope import FrameScope
from invivo.targets.runtimes.go.values.variables import Shape, Variable, entries

_LONGEST_EXPANSION_S = 2
_BYTES = re.compile(r"\[\d*\]uint8")
_ATOMIC = re.compile(r"sync/atomic\.(?:U?[iI]nt\d+|Uintptr|Value)")


class Loader:
    """Loads one value. `is_rune` says whether the source declares a name as a rune or runes."""

    def __init__(self, scope: FrameScope, limits: Limits, is_rune: Callable[[str], bool]) -> None:
        self._scope = scope
        self._limits = limits
        self._is_rune = is_rune
        self._room = max(limits.nodes, limits.items)
        self._deadline = time.monotonic() + _LONGEST_EXPANSION_S

    async def load(self, variable: Variable, level: int = 0) -> Value:
        # Delve loads a whole container for each one that it lists.
        if time.monotonic() > self._deadline:
            self._room = 0
        try:
            value = variable.problem or await self._load(variable, level)
        except EvaluationError as error:
            value = Value(status=Status.UNREADABLE, note=str(error))
        note = value.note or variable.note
        return dataclasses.replace(value, name=variable.name, type=variable.type, note=note)

    def scalar(self, scalar: Scalar, level: int = 0) -> Value:
        value = scalar.value
        if value is None:
            return Value(kind=Kind.NULL, text="nil")
        if scalar.as_type or not isinstance(value, int):
            scalar = scalar.typed()
        own, value = scalar.default_type, scalar.value
        if isinstance(value, bytes):
            start, count = self._page_of_text(level)
            shown = _text(value[start : start + count], start, len(value))
            return dataclasses.replace(shown, type=own.name)
        text = float_text(value, own.bits) if isinstance(value, float) else str(value).lower()
        if own.name == "time.Duration":
            text = duration_text(value)
        return Value(type=own.name, text=text)

    async def _load(self, variable: Variable, level: int) -> Value:
        if variable.is_nil:
            return Value(kind=Kind.NULL, text="nil")
        if library.is_a_known_error(variable) and (error := await self._error(variable, level)):
            return error
        if text := await library.number_text(self._scope, variable):
            return Value(text=text)
        if text := await locks.state_text(self._scope, variable):
            return Value(text=text)
        match variable.shape:
            case Shape.NUMBER:
                return Value(text=self._number(variable, variable.name))
            case Shape.STRING:
                return await self._string(variable, variable.string[1], level)
            case Shape.POINTER | Shape.INTERFACE:
                return await self._content(variable, level)
            case Shape.STRUCT:
                return await self._struct(variable, level)
            case Shape.SLICE | Shape.ARRAY | Shape.MAP:
                return await self._collection(variable, level)
            case Shape.CHANNEL:
                queued, _, capacity = variable.text.rpartition(" ")[2].partition("/")
                return Value(text=f"{variable.label} ({queued} of {capacity} queued)")
        return Value(text=variable.text)

    def _number(self, variable: Variable, declared_as: str) -> str:
        digits = variable.number
        if variable.type == "time.Duration":
            return duration_text(int(digits))
        if variable.constant:
            return f"{variable.constant} ({digits})"
        is_rune = variable.type == "int32" and self._is_rune(declared_as)
        if is_rune and 0 <= int(digits) < 0x110000 and chr(int(digits)).isprintable():
            return f"{digits} {chr(int(digits))!r}"
        if len(digits) > 20 or digits.lstrip("-").startswith("0.0000"):
            # Delve never writes an exponent.
            return float_text(float(digits), 64)
        return digits

    async def _error(self, variable: Variable, level: int) -> Value | None:
        if (message := await library.error_text(self._scope, variable)) is None:
            return None
        text = dataclasses.replace(self.scalar(Scalar(message), level), name="0")
        return Value(kind=Kind.RECORD, text="error", children=(text,), total=1)

    async def _content(self, holder: Variable, level: int) -> Value:
        self._room -= 1
        if not (holder.reference or holder.content_path) or self._room < -self._limits.nodes:
            return Value(kind=Kind.POINTER, text=holder.label)
        content = await self._scope.content(holder)
        if holder.shape is Shape.INTERFACE and content.is_nil:
            # The interface itself is then not nil, which is a well-known trap.
            return Value(text=f"({content.label})(nil)")
        value = await self.load(dataclasses.replace(content, name=holder.name), level)
        has_a_name = content.shape in (Shape.NUMBER, Shape.STRING) and "." in content.type
        if holder.type.startswith("error(") and has_a_name and value.kind is not Kind.RECORD:
            inside = dataclasses.replace(value, name="0")
            return Value(kind=Kind.RECORD, text=content.label, children=(inside,), total=1)
        return value

    async def _string(self, variable: Variable, total: int, level: int) -> Value:
        start, count = self._page_of_text(level)
        data = await self._scope.bytes_of(variable, start, count)
        if not data and count and start < total:
            raise EvaluationError("Delve gives only the start of this string")
        return _text(data, start, total, is_binary=variable.shape is not Shape.STRING)

    async def _struct(self, variable: Variable, level: int) -> Value:
        label = "" if variable.type.startswith("struct {") else variable.label
        record = Value(kind=Kind.RECORD, text=label)
        if not variable.reference:
            return Value(text=f"{label} {'{}' if variable.text.endswith('{}') else '{…}'}".strip())
        start, count = self._page_of_items(level)
        is_simple = "{wall: " in variable.text.partition(", ext: ")[0][-60:]
        if not (count or is_simple or _ATOMIC.fullmatch(variable.type)):
            return dataclasses.replace(record, next_offset=0)
        listed = await self._scope.children(variable)
        fields = {each.name: each for each in listed}
        if list(fields) == library.TIME_FIELDS and fields["loc"].type == "*time.Location":
            return Value(text=await library.time_text(self._scope, fields))
        if _ATOMIC.fullmatch(variable.type) and "v" in fields:
            return await self.load(fields["v"], level)
        children = [await self.load(x, level + 1) for x in self._taken(listed[start:][:count])]
        return _paged(record, children, start, len(listed))

    async def _collection(self, variable: Variable, level: int) -> Value:
        total, is_map = variable.items, variable.shape is Shape.MAP
        if not is_map and await self._holds_bytes(variable):
            return await self._string(variable, total, level)
        is_evident = total < 10 and variable.type.startswith(("[", "map["))
        whole = Value(kind=Kind.MAP if is_map else Kind.SEQUENCE)
        whole = dataclasses.replace(whole, text="" if is_evident else variable.label)
        start, count = self._page_of_items(level)
        listed = self._taken(await self._scope.items(variable, start, count))
        children: list[Value] = []
        if is_map:
            for key, each in entries(listed)[:count]:
                child = await self.load(dataclasses.replace(each, name=""), level + 1)
                loaded_key = await self.load(dataclasses.replace(key, name=""), level + 1)
                name = f"[{start + len(children)}]"
                children.append(dataclasses.replace(child, name=name, key=loaded_key))
        elif variable.type.endswith("]int32") and self._is_rune(variable.name):
            texts = (self._number(each, variable.name) for each in listed)
            children = [Value(x.name, x.type, text=y) for x, y in zip(listed, texts, strict=True)]
        else:
            children = [await self.load(each, level + 1) for each in listed]
        return _paged(whole, children, start, total)

    async def _holds_bytes(self, sequence: Variable) -> bool:
        if sequence.type.startswith("[") or not sequence.has_extras:
            return bool(_BYTES.fullmatch(sequence.type))
        return any(each.type == "uint8" for each in await self._scope.items(sequence, 0, 1))

    def _taken(self, listed: list[Variable]) -> list[Variable]:
        self._room -= len(listed)
        return listed

    def _page_of_text(self, level: int) -> tuple[int, int]:
        limits = self._limits
        return (0, limits.nested_text) if level else (limits.offset, limits.text)

    def _page_of_items(self, level: int) -> tuple[int, int]:
        limits = self._limits
        if level >= limits.depth:
            return 0, 0
        if level:
            return 0, max(min(limits.nested_items, self._room), 0)
        return limits.offset, limits.items


def _paged(whole: Value, children: Sequence[Value], start: int, total: int) -> Value:
    end = start + len(children)
    after = end if end < total else None
    return dataclasses.replace(
        whole, children=tuple(children), total=total, offset=start, next_offset=after
    )


def _text(data: bytes, start: int, total: int, is_binary: bool = False) -> Value:
    """A page of a string. One that is not UTF-8 is shown as bytes."""
    kind, text, end = Kind.BYTES, octets(data), start + len(data)
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        if not is_binary:
            kind, text = Kind.TEXT, decoder.decode(data, final=end >= total or len(data) < 4)
            # A character that the limit split belongs to the next page.
            end -= len(decoder.getstate()[0])
    except UnicodeError:
        pass
    after = end if end < total else None
    return Value(kind=kind, text=text, total=total, offset=start, next_offset=after)
