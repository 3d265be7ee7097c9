"""Objects as invivo's values, within limits, and without running any of their code."""

from __future__ import annotations

from . import containers, objects
from .objects import RefusedError, is_a, loaded, type_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    Value = dict[str, Any]

_LONGEST_NUMBER_BITS = 4096
_LONGEST_LABEL = 200
_METHOD = type(RefusedError("").__init__)  # type: ignore[misc]
_SUSPENDED = {"generator": "gi_", "coroutine": "cr_", "async_generator": "ag_"}
_OF_A_TEST_CASE = (
    *("_testMethodName", "_testMethodDoc", "_outcome", "_cleanups", "_subtest"),
    "_type_equality_funcs",
)


class Limits:
    """How much of a value is rendered. It has the fields of the server's `Limits`."""

    def __init__(self, offset: int = 0, **bounds: int) -> None:
        self.offset, self.depth, self.nodes = offset, bounds["depth"], bounds["nodes"]
        self.items, self.nested_items = bounds["items"], bounds["nested_items"]
        self.text, self.nested_text = bounds["text"], bounds["nested_text"]


def render(name: str, item: object, limits: Limits) -> Value:
    # A trace renders thousands a second.
    if type(item) is int and item.bit_length() <= 64 and name.isascii():
        return {"name": name, "type": "int", "text": str(item)}
    return _Renderer(limits).value(name, item, 0)


def error_value(error: RefusedError) -> Value:
    return {"name": "", "status": error.status, "note": clean(error.note)}


def clean(text: str) -> str:
    """Escape lone surrogates, which no JSON reader takes."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


class _Renderer:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._room = max(limits.nodes, limits.items)
        self._open: set[int] = set()

    def value(self, name: str, item: Any, level: int) -> Value:
        head = {"name": clean(name), "type": type_name(item)}
        if id(item) in self._open:
            return {**head, "text": f"<the {type_name(item)} above>"}
        self._open.add(id(item))
        try:
            return {**head, **self._content(item, level)}
        except Exception as error:
            return {**head, "status": "unreadable", "note": f"reading it gave {type_name(error)}"}
        finally:
            self._open.discard(id(item))

    def _content(self, item: Any, level: int) -> Value:
        if item is None:
            return {"kind": "null", "text": "None"}
        if is_a(item, loaded("enum", "Enum")):
            fields = objects.fields(item)
            return {"text": f"{type_name(item)}.{fields.get('_name_') or fields.get('_value_')}"}
        for base in (str, bytes, bytearray):
            if is_a(item, base):
                return self._text(base, item, level)
        if (text := _plain_text(item)) is not None:
            return {"text": clean(text[:_LONGEST_LABEL])}
        if objects.is_value_type(item):
            is_text = objects.module_name(type(item)).startswith(("pathlib", "re"))
            return self._text(str, str(item), level) if is_text else {"text": _value_text(item)}
        if is_a(item, loaded("numpy", "ndarray")):
            return self._array(loaded("numpy", "asarray")(item), level)
        if objects.is_exactly(item, (loaded("pandas", "DataFrame"), loaded("pandas", "Series"))):
            return self._table(item, level)
        names = objects.class_attribute(type(item), "_fields")
        if is_a(item, tuple) and type(names) is tuple and objects.is_plain(names):
            return self._record(item, dict(zip(names, tuple.__iter__(item), strict=False)), level)
        if containers.base_of(item):
            return self._container(item, level)
        return self._record(item, _fields(item), level)

    def _window(self, level: int, total: int) -> tuple[int, int]:
        """Where the children that are loaded start, and how many they are."""
        limits = self._limits
        start = min(limits.offset, total) if level == 0 else 0
        most = limits.items if level == 0 else min(limits.nested_items, self._room)
        count = max(min(most, total - start), 0) if level < limits.depth else 0
        self._room -= count
        return start, count

    def _whole(
        self, kind: str, label: str, start: int, total: int, parts: Iterable[Value]
    ) -> Value:
        children = list(parts)
        end = start + len(children)
        return {
            "kind": kind,
            "text": label,
            "children": children,
            "total": total,
            "offset": start,
            "next_offset": end if end < total else None,
        }

    def _text(self, base: Any, item: Any, level: int) -> Value:
        limits, total = self._limits, base.__len__(item)
        start, most = (limits.offset, limits.text) if level == 0 else (0, limits.nested_text)
        part = base.__getitem__(item, slice(start, start + most))
        text = clean(part) if base is str else _escaped(bytes(part))
        return {
            "kind": "text" if base is str else "bytes",
            "text": text,
            "total": total,
            "offset": start,
            "next_offset": start + most if start + most < total else None,
        }

    def _container(self, item: Any, level: int) -> Value:
        total = containers.size(item)
        start, count = self._window(level, total)
        parts = containers.window(item, start, count)
        is_evident = objects.is_exactly(item, (list, dict)) and count == total < 10
        label = "" if is_evident else type_name(item)
        if not containers.is_mapping(item):
            return self._sequence(label, start, total, parts, level)
        pairs = (
            {**self.value(f"[{at}]", part, level + 1), "key": self.value("", key, level + 1)}
            for at, (key, part) in enumerate(parts, start)
        )
        return self._whole("map", label, start, total, pairs)

    def _sequence(self, label: str, start: int, total: int, parts: list[Any], level: int) -> Value:
        children = (self.value(f"[{at}]", part, level + 1) for at, part in enumerate(parts, start))
        return self._whole("sequence", label, start, total, children)

    def _record(self, item: Any, fields: dict[str, Any], level: int) -> Value:
        if not fields:
            return {"text": f"<{type_name(item)}>"}
        start, count = self._window(level, len(fields))
        chosen = list(fields.items())[start : start + count]
        children = (self.value(name, part, level + 1) for name, part in chosen)
        return self._whole("record", type_name(item), start, len(fields), children)

    def _array(self, array: Any, level: int) -> Value:
        if array.ndim == 0:
            return self._content(array.item(), level)
        start, count = self._window(level, len(array))
        rows = array[start : start + count]
        parts = rows.tolist() if array.ndim == 1 else list(rows)
        shape = " " + "×".join(map(str, array.shape)) if array.ndim > 1 else ""
        return self._sequence(f"ndarray {array.dtype.name}{shape}", start, len(array), parts, level)

    def _table(self, table: Any, level: int) -> Value:
        """Only pandas' own code runs, and only on the rows that are shown."""
        if table.ndim == 1:
            start, count = self._window(level, len(table))
            parts = table.iloc[start : start + count].tolist()
            return self._sequence(f"Series {table.dtype.name}", start, len(table), parts, level)
        rows, columns = table.shape
        start, count = self._window(level, columns)
        children = (
            self.value(_column_name(table.columns[at], at), table.iloc[:, at], level + 1)
            for at in range(start, start + count)
        )
        return self._whole("record", f"DataFrame {rows}×{columns}", start, columns, children)


def _column_name(label: object, position: int) -> str:
    return str(label) if objects.is_plain(label) else f"column {position}"


def _escaped(content: bytes) -> str:
    # The quote in front decides which quote `repr` escapes.
    return repr(b'"' + content)[3:-1].replace("\\'", "'").replace('"', '\\"')


def _value_text(item: Any) -> str:
    is_lock = objects.module_name(type(item)) == "_thread"
    return repr(item).partition(" object ")[0] + ">" if is_lock else str(item)[:_LONGEST_LABEL]


def _plain_text(item: Any) -> str | None:
    if is_a(item, int) and int.bit_length(item) > _LONGEST_NUMBER_BITS:
        return f"<an int of {int.bit_length(item)} bits>"
    for base in (bool, int, float, complex, range, type(...), type(NotImplemented)):
        if is_a(item, base):
            return str(base.__repr__(item))
    if is_a(item, type):
        return f"<class {objects.class_name(item)}>"
    if is_a(item, objects.MODULE):
        return f"<module {dict.get(objects.own_dict(item) or {}, '__name__')}>"
    function = item.__func__ if type(item) is _METHOD else item
    if objects.is_exactly(function, (objects.FUNCTION, type(len))):
        is_built_in = type(function) is type(len)
        return f"<function {function.__name__ if is_built_in else function.__qualname__}>"
    if objects.module_name(type(item)) == "builtins" and type_name(item) in _SUSPENDED:
        frame = getattr(item, _SUSPENDED[type_name(item)] + "frame")
        state = f"at line {frame.f_lineno}" if frame else "finished"
        return f"<{type_name(item)} {item.__qualname__}, {state}>"
    return None


def _fields(item: Any) -> dict[str, Any]:
    fields = objects.fields(item)
    if is_a(item, BaseException):
        fields = {"args": vars(BaseException)["args"].__get__(item), **fields}
    # What frameworks keep about an object says less than its own fields.
    return dict(sorted(fields.items(), key=lambda each: _is_a_frameworks(each[0])))


def is_bare_test_case(item: object) -> bool:
    """A `unittest.TestCase` on which its tests have set nothing."""
    is_a_case = is_a(item, loaded("unittest.case", "TestCase"))
    return is_a_case and all(map(_is_a_frameworks, objects.fields(item)))


def _is_a_frameworks(field: str) -> bool:
    return field.startswith("__") or field in _OF_A_TEST_CASE
