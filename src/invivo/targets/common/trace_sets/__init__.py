"""Turns the names that a user traces into selectors. `@name` is a set in this folder.

A set has `names` and a `runtime`. Each `[[function]]` has a `name`, or a C `prototype` that may use
the set's `declarations`, and can have the `called_from` and `arguments` of a `Selector`. `meanings`
describes outcomes. With `outermost`, calls within the set's functions are left out.
"""

import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from invivo.core.errors import Code, InvivoError
from invivo.formats.prototypes import parse_prototype
from invivo.targets.api.tracing import Selector


def selectors_of(functions: Sequence[str], signatures: Mapping[str, str]) -> list[Selector]:
    if strays := signatures.keys() - set(functions):
        what = f"`signatures` has `{min(strays)}`, which is not among the functions"
        raise InvivoError(Code.BAD_ARGUMENTS, what, "Spell it as it is in that list")
    selectors = []
    for name in dict.fromkeys(functions):
        if not name.strip() or not name.isprintable():
            what = "a function's name must be one line of text"
            raise InvivoError(Code.BAD_ARGUMENTS, what, "Give a name, a wildcard or a @set")
        if name.startswith("@"):
            selectors += _named_set(name)
        elif prototype := signatures.get(name):
            signature = parse_prototype(prototype)[1]
            selectors.append(Selector(name, name, "native", signature, prototype))
        else:
            selectors.append(Selector(name, name.strip()))
    return selectors


def set_names() -> list[str]:
    return sorted({f"@{name}" for each in _sets() for name in each["names"]})


@cache
def _sets() -> list[dict[str, Any]]:
    files = sorted(Path(__file__).parent.glob("*.toml"))
    return [tomllib.loads(each.read_text(encoding="utf-8")) for each in files]


@cache
def _named_set(label: str) -> list[Selector]:
    chosen = [each for each in _sets() if label[1:].lower() in each["names"]]
    if not chosen:
        what = f"there is no set `{label}`"
        raise InvivoError(Code.NOT_FOUND, what, f"Use one of {', '.join(set_names())}")
    return [_selector(label, each, function) for each in chosen for function in each["function"]]


def _selector(label: str, whole: dict[str, Any], function: dict[str, Any]) -> Selector:
    name, signature, prototype = function.get("name", ""), None, function.get("prototype", "")
    if prototype:
        name, signature = parse_prototype(prototype, whole.get("declarations", ""))
    return Selector(
        label,
        name,
        whole["runtime"],
        signature,
        prototype,
        whole["names"][0] if whole.get("outermost") else "",
        function.get("called_from", ""),
        tuple(function["arguments"]) if "arguments" in function else None,
        function.get("meanings", whole.get("meanings", {})),
    )
