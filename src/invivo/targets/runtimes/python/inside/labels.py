"""The text of the objects that are shown whole: numbers, enums, dates, classes and functions."""

from __future__ import annotations

from . import async_labels, objects
from .objects import is_a, loaded, type_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

LONGEST = 200
# Python refuses to print an int of over 4,300 digits, and a program can lower that to 640.
_LONGEST_NUMBER_BITS = 2048


def text_of(item: Any, longest: int) -> str | None:
    """None if the object is shown by its parts. Only a number may have `longest` characters."""
    if is_a(item, loaded("enum", "Enum")):
        return _cut(_member(item), LONGEST)
    if is_a(item, int) and type(item) is not bool:
        bits = int.bit_length(item)
        digits = int.__repr__(item) if bits <= _LONGEST_NUMBER_BITS else ""
        return digits if 0 < len(digits) <= longest else f"<an int of {bits} bits>"
    for base in (bool, float, complex, range, type(...), type(NotImplemented)):
        if is_a(item, base):
            return _cut(base.__repr__(item), longest)
    if is_a(item, decimal := loaded("decimal", "Decimal")):
        return _cut(decimal.__str__(item), longest)
    text = _time(item) or _definition(item) or _of_a_value_type(item) or async_labels.text_of(item)
    return text and _cut(text, LONGEST)


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[:longest]}…"


def _member(item: object) -> str:
    fields = objects.fields(item)
    name, value = fields.get("_name_"), fields.get("_value_")
    if type(name) is str:
        return f"{type_name(item)}.{name}"
    return f"{type_name(item)}({value if type(value) is int else '…'})"


def _time(item: Any) -> str | None:
    """Also for a subclass, and with a zone whose offset only its own code knows."""
    for name in ("datetime", "time"):
        if is_a(item, base := loaded("datetime", name)):
            zone = vars(base)["tzinfo"].__get__(item)
            separator = (" ",) if name == "datetime" else ()
            if zone is None or objects.is_known_zone(zone):
                return str(base.isoformat(item, *separator))
            parts = ["year", "month", "day"] if separator else []
            parts += ["hour", "minute", "second", "microsecond"]
            naive = base(*(getattr(base, each).__get__(item) for each in parts))
            zone_name = objects.fields(zone).get("_tzname")
            return f"{naive} {zone_name if type(zone_name) is str else f'<{type_name(zone)}>'}"
    if is_a(item, date := loaded("datetime", "date")):
        return str(date.isoformat(item))
    if is_a(item, duration := loaded("datetime", "timedelta")):
        return str(duration.__str__(item))
    return None


def _definition(item: Any) -> str | None:
    if is_a(item, type):
        return f"<class {objects.class_name(item)}>"
    if is_a(item, objects.MODULE):
        name = dict.get(objects.own_dict(item) or {}, "__name__")
        return f"<module {name if type(name) is str else '?'}>"
    function = item.__func__ if type(item) is objects.METHOD else item
    if objects.is_exactly(function, (objects.FUNCTION, type(len))):
        is_built_in = type(function) is type(len)
        return f"<function {function.__name__ if is_built_in else function.__qualname__}>"
    return None


def _of_a_value_type(item: Any) -> str | None:
    if type(item) is slice and objects.is_plain((item.start, item.stop, item.step)):
        return repr(item)
    if not objects.is_value_type(item):
        return None
    is_lock = objects.module_name(type(item)) == "_thread"
    return repr(item).partition(" object ")[0] + ">" if is_lock else str(item)
