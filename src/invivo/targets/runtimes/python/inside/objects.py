"""Looks into objects without running their code: no property, `__getattr__` or metaclass."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import FrameType
    from typing import Any

MISSING: Any = object()
SCALARS = (type(None), bool, int, float, complex, str, bytes, range, type(...))
FUNCTION = type(lambda: None)
SLOT = type(vars(FUNCTION)["__globals__"])
GETTER = type(vars(FUNCTION)["__code__"])
METHOD = type((lambda: None).__get__(MISSING))
MODULE = type(sys)
WITH_CALLS = "at a stop, `evaluate` with calls=true runs it"

# Values of the standard library that compare and print by themselves alone.
_VALUE_TYPES = {
    "datetime": ("date", "datetime", "time", "timedelta", "timezone"),
    "decimal": ("Decimal",),
    "fractions": ("Fraction",),
    "ipaddress": ("IPv4Address", "IPv6Address", "IPv4Network", "IPv6Network"),
    "pathlib": ("PosixPath", "PurePosixPath", "WindowsPath", "PureWindowsPath"),
    "re": ("Pattern", "Match"),
    "uuid": ("UUID",),
    "zoneinfo": ("ZoneInfo",),
    "_thread": ("LockType", "RLock"),
}
# The classes in C that look attributes up elsewhere.
_FORWARDING = (
    *("super", "method", "_local", "local", "GenericAlias", "UnionType", "Union", "ObjectProxy"),
    *("ProxyType", "CallableProxyType", "weakproxy", "weakcallableproxy"),
)
_BASES_OF, _NAMESPACE_OF, _NAME_OF = (
    vars(type)[name].__get__ for name in ("__mro__", "__dict__", "__qualname__")
)
_MAX_CHECKED = 100_000


class RefusedError(Exception):
    """An expression has no value. `status` is that of the value that stands for it."""

    def __init__(self, note: str, status: str = "unreadable", is_unknown: bool = False) -> None:
        super().__init__(note)
        self.note, self.status, self.is_unknown = note, status, is_unknown


class Lazy:
    """A generator expression, `zip` or `enumerate`: the only iterators that may be used up."""

    def __init__(self, kind: str, items: Iterator[Any]) -> None:
        self.kind, self.items = kind, items


class RequestError(Exception):
    """A request that fails. The server raises it as an `InvivoError`."""

    def __init__(self, code: str, what: str, next_step: str) -> None:
        super().__init__(what)
        self.data = {"code": code, "what": what, "next_step": next_step}


def would_run_code(what: str) -> RefusedError:
    return RefusedError(f"{what} would run code of the program; {WITH_CALLS}", "unsupported")


def bases(kind: type) -> tuple[type, ...]:
    return _BASES_OF(kind) or ()


def namespace(kind: type) -> Any:
    return _NAMESPACE_OF(kind)


def class_name(kind: type) -> str:
    return str(_NAME_OF(kind)).rpartition("<locals>.")[2]


def module_name(kind: type) -> str:
    found = get_or_missing(vars(type)["__module__"], kind)
    return found if type(found) is str else ""


def type_name(item: object) -> str:
    return class_name(type(item))


def is_a(item: object, kind: type) -> bool:
    """Like `isinstance`, but it does not ask the object for its `__class__`."""
    return kind is not MISSING and type.__subclasscheck__(kind, type(item))


def is_exactly(item: object, kinds: tuple[type, ...]) -> bool:
    return any(type(item) is each for each in kinds)


def loaded(module: str, name: str) -> Any:
    """A class of a module that the program has imported, or else `MISSING`."""
    found = sys.modules.get(module)
    if found is None:
        return MISSING
    kind = dict.get(vars(found) if type(found) is MODULE else own_dict(found) or {}, name)
    return kind if type.__subclasscheck__(type, type(kind)) else MISSING


def class_attribute(kind: type, name: str) -> Any:
    for base in bases(kind):
        if (found := _NAMESPACE_OF(base).get(name, MISSING)) is not MISSING:
            return found
    return MISSING


def overrides(item: object, base: type, *names: str) -> bool:
    return any(class_attribute(type(item), x) is not class_attribute(base, x) for x in names)


def own_dict(item: object) -> dict[Any, Any] | None:
    for base in bases(type(item)):
        if is_exactly(getter := namespace(base).get("__dict__"), (GETTER, SLOT)):
            found = getter.__get__(item)
            return found if is_a(found, dict) else None
    return None


def fields(item: object) -> dict[str, Any]:
    """What is in its slots and its `__dict__`."""
    found = {}
    for base in reversed(bases(type(item))):
        if "__slots__" in namespace(base):
            for name, slot in list(namespace(base).items()):
                if type(slot) is SLOT and (value := get_or_missing(slot, item)) is not MISSING:
                    found[name] = value
    pairs = list(dict.items(own_dict(item) or {}))
    return found | {name: value for name, value in pairs if type(name) is str}


def copy_of_locals(frame: FrameType) -> dict[str, Any] | None:
    """The locals of a function that will go on. None if reading them would disturb it.

    Before 3.13, `f_locals` fills a dict of the frame's. That would keep each value alive until the
    function ends, and it is also the dict that `locals()` gives the program.
    """
    if sys.version_info >= (3, 13):
        return dict(frame.f_locals)
    code = frame.f_code
    if "locals" in code.co_names or "vars" in code.co_names:
        return None
    own = frame.f_locals
    copy = dict(own)
    # When a trace function returns, Python copies the dict back into the frame.
    if frame.f_trace is None:
        for name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
            own.pop(name, None)
    return copy


def forwards_attributes(item: object) -> bool:
    """Whether its attributes are found by rules of its own, as those of a proxy are."""
    method = class_attribute(type(item), "__getattribute__")
    is_in_c = is_exactly(method, (type(object.__getattribute__),))
    return not is_in_c or class_name(method.__objclass__) in _FORWARDING


def is_value_type(item: object) -> bool:
    module = module_name(type(item)).partition(".")[0]
    if not any(type(item) is loaded(module, name) for name in _VALUE_TYPES.get(module, ())):
        kinds = loaded("numpy", "number"), loaded("numpy", "bool_"), loaded("numpy", "datetime64")
        return module == "numpy" and any(is_a(item, each) for each in kinds)
    zone = getattr(item, "tzinfo", None)
    return zone is None or is_known_zone(zone)


def is_known_zone(zone: object) -> bool:
    return is_exactly(zone, (loaded("datetime", "timezone"), loaded("zoneinfo", "ZoneInfo")))


def is_plain(item: object) -> bool:
    """Whether it can be compared, hashed and printed with no code of the program's."""
    waiting, seen = [item], set()
    for count, each in enumerate(waiting):
        if count > _MAX_CHECKED:
            return False
        if id(each) in seen or is_exactly(each, (*SCALARS, bytearray, type)):
            continue
        seen.add(id(each))
        if type(each) is dict:
            waiting += [*list(each), *list(each.values())]
        elif is_exactly(each, (list, tuple, set, frozenset)):
            waiting += list(each)  # type: ignore[call-overload]
        elif not is_value_type(each):
            return False
    return True


def get_or_missing(descriptor: Any, item: object) -> Any:
    try:
        return descriptor.__get__(item)
    except (AttributeError, ValueError):
        return MISSING
