"""What `plc_config` can do to each subject, and the settings that it takes for that."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from invivo.core.errors import Code, InvivoError
from invivo.core.text import clip
from invivo.domains.plc.formats.st.lexer import NAME


class _Rule(NamedTuple):
    accepts: Callable[[object], object]
    wanted: str


class _Form(NamedTuple):
    required: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()


def _like(pattern: str, wanted: str) -> _Rule:
    return _Rule(lambda given: isinstance(given, str) and re.fullmatch(pattern, given), wanted)


_PATH = rf"(?:{NAME.pattern})(?:\.(?:{NAME.pattern}|\d+)|\[[\d,]+\])*"
_DURATION = r"[1-9]\d{0,8}(?:us|ms)"
_ADDRESS = r"|%[IQ][XBWDL]\d+(?:\.\d+)?"
_SWITCH = _Rule(lambda given: isinstance(given, bool), "true or false")
_CALL = _like(_PATH, "")
_RULES = {
    "placeholder": _like(r"[\w .-]{1,100}", "a name"),
    "identity": _like(r"\d+\|[^|]+\|[^|]+", "TYPE|ID|VERSION, as action=installed lists it"),
    "enabled": _SWITCH,
    "simulation": _SWITCH,
    "value": _like(r"[^\0\r\n]{1,4096}", "an IEC literal"),
    "variable": _like(f"|{_PATH}", 'a variable such as Application.GVL.lamp, or "" for none'),
    "address": _like(_ADDRESS, 'an address such as %QX0.1, or "" for automatic'),
    "interval": _like(_DURATION, "a time with its unit, such as 20ms or 500us"),
    "priority": _Rule(lambda x: type(x) is int and 0 <= x <= 31, "a number from 0 to 31"),
    "watchdog": _like(f"off|{_DURATION}", "a time such as 100ms, or off"),
    "calls": _Rule(
        lambda x: isinstance(x, list) and all(map(_CALL.accepts, x)), "a list of programs"
    ),
}
_TASK = "interval", "priority", "watchdog", "calls"
READS = "list", "installed"
_FORMS = {
    "library": {
        "list": _Form(),
        "installed": _Form(),
        "add": _Form((), ("placeholder",)),
        "remove": _Form(),
    },
    "device": {
        "list": _Form(),
        "installed": _Form(),
        "add": _Form(("identity",)),
        "set": _Form((), ("enabled", "simulation")),
        "remove": _Form(),
    },
    "parameter": {"list": _Form(), "set": _Form(("value",))},
    "io": {"list": _Form(), "set": _Form((), ("variable", "address"))},
    "task": {
        "list": _Form(),
        "add": _Form(_TASK[:2], _TASK[2:]),
        "set": _Form((), _TASK),
        "remove": _Form(),
    },
}


def checked(subject: str, action: str, name: str, given: Mapping[str, object]) -> dict[str, object]:
    """Validates the settings. The IDE accepts many wrong values, so they must not reach it."""
    if (form := _FORMS[subject].get(action)) is None:
        raise _bad(f"{subject} has no action {action}", f"Use {', '.join(_FORMS[subject])}")
    if action not in READS and not name:
        raise _bad("`name` is missing", "action=list shows the names")
    if action == "add" and subject != "library" and not NAME.fullmatch(name):
        raise _bad(f"`{clip(name, 60)}` is no name", "Use letters, digits and `_`")
    known = (*form.required, *form.optional)
    is_empty = action == "set" and not given
    if given.keys() - known or set(form.required) - given.keys() or is_empty:
        listed = ", ".join([*form.required, *(f"{each}?" for each in form.optional)]) or "none"
        raise _bad(f"those are not the `settings` to {action} a {subject}", f"Give {listed}")
    settings = dict(given)
    if isinstance(value := settings.get("value"), int | float):
        settings["value"] = str(value).upper()
    for key, value in settings.items():
        if not _RULES[key].accepts(value):
            raise _bad(f"`{clip(str(value), 60)}` is no {key}", f"Give {_RULES[key].wanted}")
    return settings


def _bad(what: str, next_step: str) -> InvivoError:
    return InvivoError(Code.BAD_ARGUMENTS, what, next_step)
