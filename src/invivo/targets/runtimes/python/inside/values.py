"""Objects as invivo's values, within limits, and without running any of their code."""

from __future__ import annotations

from . import async_labels, containers, labels, objects
from .objects import Lazy, RefusedError, is_a, loaded, type_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    Value = dict[str, Any]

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
        # Those that have turned out to be shown by their fields.
        self._plain_classes: set[int] = set()

    def value(self, name: str, item: Any, level: int) -> Value:
        kind = type(item)
        # Snapshots and traces render these by the thousand.
        if kind is float or kind is bool or (kind is int and item.bit_length() <= 64):
            return {"name": clean(name), "type": kind.__name__, "text": repr(item)}
        if kind is str:
            return {"name": clean(name), "type": "str", **self._text(str, item, level)}
        head = {"name": clean(name), "type": item.kind if kind is Lazy else type_name(item)}
        if id(item) in self._open:
            return {**head, "text": f"<the {type_name(item)} above>"}
        self._open.add(id(item))
        try:
            return {**head, **self._content(item, level)}
        except Exception as error:
            if is_from_a_signal(error):
                raise
            return {**head, "status": "unreadable", "note": f"reading it gave {type_name(error)}"}
        finally:
            self._open.discard(id(item))

    def _content(self, item: Any, level: int) -> Value:
        kind = type(item)
        if item is None:
            return {"kind": "null", "text": "None"}
        if kind is list or kind is dict or kind is tuple or kind is set:
            return self._container(item, level)
        if id(kind) in self._plain_classes:
            return self._record(item, _fields(item), level)
        if kind is Lazy:
            return self._lazy(item, level)
        if not is_a(item, loaded("enum", "Enum")):
            for base in (str, bytes, bytearray):
                if is_a(item, base):
                    return self._text(base, item, level)
        if objects.module_name(kind).startswith(("pathlib", "re")) and objects.is_value_type(item):
            return self._text(str, str(item), level)
        longest = max(labels.LONGEST, self._limits.nested_text if level else self._limits.text)
        if (text := labels.text_of(item, longest)) is not None:
            return {"text": clean(text)}
        return self._by_parts(item, level)

    def _by_parts(self, item: Any, level: int) -> Value:
        if prefix := _suspended_prefix(item):
            return self._suspended(item, prefix, level)
        if is_a(item, array := loaded("numpy", "ndarray")) and "_mask" not in objects.fields(item):
            return self._array(array.view(item, array), level)
        if objects.is_exactly(item, (loaded("pandas", "DataFrame"), loaded("pandas", "Series"))):
            return self._table(item, level)
        if queue := async_labels.queued_in(item):
            return {**self._container(queue[1], level), "text": queue[0]}
        names = objects.class_attribute(type(item), "_fields")
        if is_a(item, tuple) and type(names) is tuple and objects.is_plain(names):
            return self._record(item, dict(zip(names, tuple.__iter__(item), strict=False)), level)
        if containers.base_of(item):
            return self._container(item, level)
        if not objects.is_exactly(item, (objects.METHOD, slice, containers.PROXY)):
            self._plain_classes.add(id(type(item)))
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
        # The arguments of an exception are its message, so they are loaded wherever it is.
        same_level = "args" if is_a(item, BaseException) and level else ""
        children = (
            self.value(x, part, level if x == same_level else level + 1) for x, part in chosen
        )
        return self._whole("record", type_name(item), start, len(fields), children)

    def _suspended(self, item: Any, prefix: str, level: int) -> Value:
        """A generator or a coroutine, with its locals. Those of one that runs are on a stack."""
        frame = getattr(item, f"{prefix}frame")
        state = f"at line {frame.f_lineno}" if frame else "finished"
        label = clean(f"<{type_name(item)} {item.__qualname__}, {state}>")
        is_suspended = frame is not None and not getattr(item, f"{prefix}running")
        own = objects.copy_of_locals(frame) if is_suspended else None
        fields = {name: each for name, each in (own or {}).items() if name.isidentifier()}
        return {**self._record(item, fields, level), "text": label}

    def _lazy(self, item: Lazy, level: int) -> Value:
        if level:
            return {"text": f"<{item.kind}>"}
        items = list(item.items)
        start, count = self._window(level, len(items))
        return self._sequence(item.kind, start, len(items), items[start : start + count], level)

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


def _suspended_prefix(item: object) -> str | None:
    """How the attributes of a generator or a coroutine begin."""
    is_built_in = objects.module_name(type(item)) == "builtins"
    return _SUSPENDED.get(type_name(item)) if is_built_in else None


def is_from_a_signal(error: BaseException) -> bool:
    """Whether the program's signal handler raised it while invivo's code ran. It gets a frame."""
    entry = error.__traceback__
    while entry is not None:
        frame, entry = entry.tb_frame, entry.tb_next
        if frame.f_globals.get("__package__") != __package__:
            own = list(frame.f_locals.values())
            given = [x for each in own for x in (each if type(each) is tuple else (each,))]
            if any(each is frame.f_back for each in given):
                return True
    return False


def _fields(item: Any) -> dict[str, Any]:
    fields = objects.fields(item)
    if is_a(item, BaseException):
        fields = {"args": vars(BaseException)["args"].__get__(item), **fields}
        for owner, name in ((OSError, "filename"), (BaseException, "__cause__")):
            if is_a(item, owner) and (part := vars(owner)[name].__get__(item)) is not None:
                fields[name] = part
    if not any(map(_is_a_frameworks, fields)):
        return fields
    # What frameworks keep about an object says less than its own fields.
    return dict(sorted(fields.items(), key=lambda each: _is_a_frameworks(each[0])))


def is_bare_test_case(item: object) -> bool:
    """A `unittest.TestCase` on which its tests have set nothing."""
    is_a_case = is_a(item, loaded("unittest.case", "TestCase"))
    return is_a_case and all(map(_is_a_frameworks, objects.fields(item)))


def _is_a_frameworks(field: str) -> bool:
    return field.startswith("__") or field in _OF_A_TEST_CASE
