"""Parses py-spy's text of a local variable into a value, which can be paged and redacted."""

import dataclasses
import re
from contextlib import suppress

from invivo.core.values import Kind, Status, Value

# py-spy does not escape quotes, so a string ends only at one that a separator follows.
_STRING = re.compile(r'"(.*?)"(?=, |: |[\])}]|$)', re.DOTALL)
_OBJECT = re.compile(r"<([^<>]*) at 0x[0-9a-f]+>")
_WORD = re.compile(r"[-+\w.]+")
_CONTAINERS = {"[": ("]", "list"), "(": (")", "tuple"), "{": ("}", "dict")}
_CUT = "..."
_DEEPEST = 20


def parse(name: str, text: str) -> Value:
    if text.startswith('"') and text.endswith('"'):
        return _string(name, text[1:-1])
    with suppress(ValueError):
        value, end = _value(name, text, 0, 0)
        if end == len(text):
            return value
    return Value(name, status=Status.UNSUPPORTED, note="it takes control to read this")


def _string(name: str, content: str) -> Value:
    shown = content.removesuffix(_CUT).replace("\\n", "\n")
    more = len(shown) if content.endswith(_CUT) else None
    return Value(name, "str", kind=Kind.TEXT, text=shown, next_offset=more)


def _value(name: str, text: str, at: int, depth: int) -> tuple[Value, int]:
    if found := _STRING.match(text, at):
        return _string(name, found[1]), found.end()
    if found := _OBJECT.match(text, at):
        return Value(name, found[1], text=f"<{found[1]}>"), found.end()
    if text[at : at + 1] in _CONTAINERS and depth < _DEEPEST:
        return _container(name, text, at, depth)
    if (found := _WORD.match(text, at)) is None:
        raise ValueError(text)
    if found[0].endswith("bigint"):
        return Value(name, "int", Status.UNSUPPORTED, note="over 64 bits"), found.end()
    kind = Kind.NULL if found[0] == "None" else Kind.SCALAR
    return Value(name, kind=kind, text=found[0]), found.end()


def _container(name: str, text: str, at: int, depth: int) -> tuple[Value, int]:
    closing, type_name = _CONTAINERS[text[at]]
    children: list[Value] = []
    at, is_cut = at + 1, False
    while not text.startswith(closing, at):
        if text.startswith(_CUT, at):
            at, is_cut = at + len(_CUT), True
            continue
        child, at = _value(f"[{len(children)}]", text, at, depth + 1)
        if type_name == "dict":
            key = child
            child, at = _value(key.name, text, at + len(": "), depth + 1)
            child = dataclasses.replace(child, key=key)
        children.append(child)
        if text.startswith(", ", at):
            at += len(", ")
    is_labelled = type_name == "tuple" or (len(children) >= 10 and not is_cut)
    return Value(
        name,
        type_name,
        kind=Kind.MAP if type_name == "dict" else Kind.SEQUENCE,
        text=type_name if is_labelled else "",
        children=tuple(children),
        total=None if is_cut else len(children),
        next_offset=len(children) if is_cut else None,
    ), at + 1
