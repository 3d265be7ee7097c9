"""Looks into objects without running their code: no property, `__getattr__` or metaclass."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MISSING: Any = object()
SCALARS = (type(None), bool, int, float, complex, str, bytes, range, type(...))
FUNCTION = type(lambda: None)
SLOT = type(vars(FUNCTION)["__globals__"])
GETTER = type(vars(FUNCTION)["__code__"])
MODULE = type(sys)

# Values of the standard library that compare and print by themselves alone.
_VALUE_TYPES = {
    "datetime": ("date", "datetime", "time", "timedelta", "timezone"),
    "decimal": ("Decimal",),
    "fractions": ("Fraction",),
    "pathlib": ("PosixPath", "PurePosixPath", "WindowsPath", "PureWindowsPath"),
    "re": ("Pattern", "Match"),
    "uuid": ("UUID",),
    "_thread": ("LockType", "RLock"),
}
_MAX_CHECKED = 100_000


class RefusedError(Exception):
    """An expression has no value. `status` is that of the value that stands for it."""

    def __init__(self, note: str, status: str = "unreadable", is_unknown: bool = False) -> None:
        super().__init__(note)
        self.note, self.status, self.is_unknown = note, status, is_unknown


class RequestError(Exception):
    """A request that fails. The server raises it as an `InvivoError`."""

    def __init__(self, code: str, what: str, next_step: str) -> None:
        super().__init__(what)
        self.data = {"code": code, "what": what, "next_step": next_step}


def would_run_code(what: str) -> RefusedError:
    return RefusedError(f"{what} would run code of the program", "unsupported")


def bases(kind: type) -> tuple[type, ...]:
    return tuple(vars(type)["__mro__"].__get__(kind))


def namespace(kind: type) -> Any:
    return vars(type)["__dict__"].__get__(kind)


def class_name(kind: type) -> str:
    return str(vars(type)["__qualname__"].__get__(kind)).rpartition("<locals>.")[2]


def module_name(kind: type) -> str:
    found = vars(type)["__module__"].__get__(kind)
    return found if type(found) is str else ""


def type_name(item: object) -> str:
    return class_name(type(item))


def is_a(item: object, kind: type) -> bool:
    """Like `isinstance`, but it does not ask the object for its `__class__`."""
    is_a_class = type.__subclasscheck__(type, type(kind))
    return is_a_class and type.__subclasscheck__(kind, type(item))


def is_exactly(item: object, kinds: tuple[type, ...]) -> bool:
    return any(type(item) is each for each in kinds)


def loaded(module: str, name: str) -> Any:
    """A class of a module that the program has imported, or else `MISSING`."""
    found = sys.modules.get(module)
    return dict.get(own_dict(found) or {}, name, MISSING) if found is not None else MISSING


def class_attribute(kind: type, name: str) -> Any:
    return next((namespace(x)[name] for x in bases(kind) if name in namespace(x)), MISSING)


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
                if type(slot) is SLOT and (value := _get(slot, item)) is not MISSING:
                    found[name] = value
    pairs = list(dict.items(own_dict(item) or {}))
    return found | {name: value for name, value in pairs if type(name) is str}


def attribute(item: Any, name: str) -> Any:
    found = class_attribute(type(item), name)
    if is_a(item, type) and not is_exactly(found, (GETTER, SLOT)):
        own = class_attribute(item, name)
        if own is not MISSING:
            return own
    if type(found) is SLOT or type_name(found) == "_tuplegetter" or _is_safe_getter(found):
        if (value := _get(found, item)) is MISSING:
            raise RefusedError(f"`{name}` is not set")
        return value
    own = dict.get(own_dict(item) or {}, name, MISSING)
    if own is not MISSING and class_attribute(type(found), "__set__") is MISSING:
        return own
    if found is MISSING:
        if class_attribute(type(item), "__getattr__") is not MISSING:
            raise would_run_code(f"`{name}` is no field of {type_name(item)}, and `__getattr__`")
        raise RefusedError(f"{type_name(item)} has no attribute `{name}`")
    is_descriptor = class_attribute(type(found), "__get__") is not MISSING
    if not is_descriptor or type(found) is FUNCTION:
        return found
    if is_a(item, loaded("enum", "Enum")) and name in ("name", "value"):
        return fields(item)[f"_{name}_"]
    if is_value_type(item) or (type(item) is loaded("pandas", "DataFrame") and name == "shape"):
        return getattr(item, name)
    note = f"`{name}` is a {type_name(found)}, which would run code"
    if f"_{name}" in fields(item):
        note += f"; `_{name}` is a field"
    raise RefusedError(note, "unsupported")


def is_value_type(item: object) -> bool:
    module = module_name(type(item)).partition(".")[0]
    if not any(type(item) is loaded(module, name) for name in _VALUE_TYPES.get(module, ())):
        return module == "numpy" and is_a(item, loaded("numpy", "number"))
    zone = getattr(item, "tzinfo", None)
    return zone is None or module_name(type(zone)) in ("datetime", "zoneinfo")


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


def _is_safe_getter(found: Any) -> bool:
    """Whether a C getter is a known library's. One of the user's can run any code."""
    if type(found) is not GETTER:
        return False
    package = module_name(found.__objclass__).partition(".")[0]
    return package in sys.stdlib_module_names or package == "numpy" or found.__name__ == "__dict__"


def _get(descriptor: Any, item: object) -> Any:
    try:
        return descriptor.__get__(item)
    except (AttributeError, ValueError):
        return MISSING
