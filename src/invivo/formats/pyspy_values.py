"""py-spy's text of a local variable: the value that it stands for, and whether it fits one."""

import dataclasses
import re
from contextlib import suppress
from itertools import takewhile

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


def agrees(value: Value, text: str) -> bool:
    """Whether py-spy would have printed the value so, as far as both of them go."""
    if value.status is not Status.OK:
        return False
    if found := _OBJECT.fullmatch(text):
        return found[1].rpartition(".")[2] in (value.type, "cell")
    # It gives up on some strings and dicts.
    if text == "?":
        return value.kind is not Kind.SCALAR or value.type == "dict"
    try:
        return _end_of(value, text, 0) in (None, len(text))
    except ValueError:
        return False


def _end_of(value: Value, text: str, at: int) -> int | None:
    """Where the value's text ends, or None if either is cut before that."""
    if text.startswith(_CUT, at):
        return None
    if found := _OBJECT.match(text, at):
        if found[1].rpartition(".")[2] != value.type:
            raise ValueError(text)
        return found.end()
    if value.kind is Kind.TEXT:
        return _end_of_string(value, text, at)
    if value.kind in (Kind.SEQUENCE, Kind.MAP):
        return _end_of_container(value, text, at)
    found = _WORD.match(text, at)
    if found is None or not _is_the_same_word(value.text, found[0]):
        raise ValueError(text)
    return found.end()


def _is_the_same_word(ours: str, theirs: str) -> bool:
    if theirs.endswith("bigint"):
        return ours.startswith("<an int") or abs(int(ours)) >= 1 << 60
    is_a_float = not ours.lstrip("-").isdigit()
    return ours == theirs or (is_a_float and repr(float(theirs)) == ours)


def _end_of_string(value: Value, text: str, at: int) -> int | None:
    ours = '"' + value.text.replace("\n", "\\n")
    same = len(list(takewhile(bool, map(str.__eq__, ours, text[at:]))))
    if same == len(ours) and value.next_offset is not None:
        return None
    if same == len(ours) and text.startswith('"', at + same):
        return at + same + 1
    if same and f'{_CUT}"' in text[max(at + same - len(_CUT), 0) : at + same + len(_CUT) + 1]:
        return None
    raise ValueError(text)


def _end_of_container(value: Value, text: str, at: int) -> int | None:
    if text[at : at + 1] not in _CONTAINERS or (text[at] == "{") != (value.kind is Kind.MAP):
        raise ValueError(text)
    if value.type == "OrderedDict":
        # py-spy prints it in the order of the dict beneath.
        return None
    closing, at = _CONTAINERS[text[at]][0], at + 1
    for position, child in enumerate(value.children):
        for separator, part in ((", " if position else "", child.key or child), (": ", child)):
            if not text.startswith(separator, at):
                raise ValueError(text)
            if (end := _end_of(part, text, at + len(separator))) is None:
                return None
            at = end
            if child.key is None:
                break
    if value.next_offset is not None:
        return None
    if not text.startswith(closing, at):
        raise ValueError(text)
    return at + 1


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
        return Value(name, "int", Status.UNSUPPORTED, note="over 60 bits"), found.end()
    kind = Kind.NULL if found[0] == "None" else Kind.SCALAR
    return Value(name, kind=kind, text=found[0].replace("NaN", "nan")), found.end()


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
