"""Walks any result or JSON data, and masks what is secret in it.

`Value` nodes go by their names, and dataclass fields say through their metadata what kind of text
they hold.
"""

import dataclasses
import os
import re
from collections.abc import Iterator
from functools import cache
from typing import Any, TypeVar

from invivo.core.policy import Secrecy
from invivo.core.redaction.known import Origin
from invivo.core.redaction.looks import is_secret, looks_like_credential, names_a_place
from invivo.core.redaction.names import Hint, hint_in, hint_of_item, is_a_field_name, words
from invivo.core.redaction.redactor import Redactor
from invivo.core.redaction.spans import MASK, masked
from invivo.core.redaction.syntax import Syntax
from invivo.core.values import Kind, Status, Value

T = TypeVar("T")

# Field metadata. Secrets are masked in all; `--hide-text` hides the first two altogether.
TARGET_TEXT = {"redact": "text"}
COMMAND_LINE = {"redact": "command"}
SOURCE_CODE = {"redact": "code"}
# A line of the file that the field `file` names.
SOURCE_LINE = {"redact": "line"}

# Fields of these names are in invivo's words, but can quote a target.
# The note of a value whose call failed ends in the program's own message.
_WITH_A_MESSAGE = re.compile(r"it (?:threw|raised|panicked).*?: ")
_REMARKS = words("note notes summary problem problems partial pending how")
_STRINGS = (Kind.TEXT, Kind.BYTES)
_TEXT_KINDS = (*_STRINGS, Kind.CHARACTER)
_ABSENT = words("None nullopt nil null")
_TYPES_OF_BYTES = ("byte", "uint8", "u8")
_NAMES_OF_A_NAME = words("name key first 0 [0] _0 item1")
_NAMES_OF_A_VALUE = words("value second 1 [1] _1 item2 val values")


def redact(result: T, by: Redactor | Secrecy) -> T:
    """A copy of `result` without secrets. One that is found under its name is masked elsewhere."""
    redactor = by if isinstance(by, Redactor) else Redactor(by)
    if redactor.secrecy is Secrecy.SHOW_SECRETS:
        return result
    walk = _Walk(redactor)
    before = redactor.known.additions
    redacted: T = walk.any(result)
    return redacted if redactor.known.additions == before else walk.any(result)


def redact_json(data: object, redactor: Redactor) -> object:
    """Mask JSON data by its keys, as a `Value` is masked by its name."""
    if redactor.secrecy is Secrecy.SHOW_SECRETS:
        return data
    before = redactor.known.additions
    redacted = _mask_json(data, Hint.NONE, redactor)
    return redacted if redactor.known.additions == before else _mask_json(data, Hint.NONE, redactor)


class _Walk:
    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._hide_text = redactor.secrecy is Secrecy.HIDE_TEXT

    def any(self, item: Any) -> Any:
        if isinstance(item, Value):
            return self._value(item)
        if isinstance(item, list | tuple):
            return type(item)(map(self.any, item))
        changes = {}
        for name, role in _fields(item.__class__):
            old = getattr(item, name)
            if not old or (role is None and isinstance(old, str | int | float)):
                continue
            new = self._field(item, role, old) if role else self.any(old)
            if new != old:
                changes[name] = new
        return dataclasses.replace(item, **changes) if changes else item

    def _field(self, owner: Any, role: str, old: Any) -> object:
        redactor = self._redactor
        if role == "command":
            words = redactor.arguments(old)
            return (words[0], *[MASK] * (len(words) - 1)) if self._hide_text else tuple(words)
        if isinstance(old, list | tuple):
            return type(old)(self._field(owner, role, each) for each in old)
        if role == "text":
            return MASK if self._hide_text else redactor.text(old)
        if role == "code":
            return redactor.text(old, Syntax.CODE)
        if role == "line":
            return "\n".join(redactor.source([old], os.path.basename(owner.file)))
        if isinstance(old, str):
            return redactor.text(old)
        return self.any(old)

    def _value(self, value: Value, outer: Hint = Hint.NONE) -> Value:
        """Mask a value. `outer` is the hint of its position, such as the second item of a pair."""
        key = value.key and self._value(value.key)
        name = value.key.text if value.key else value.name
        hint = max(hint_in(name), outer) if outer else hint_in(name)
        if value.status is not Status.OK:
            note = value.note and self._redactor.text(value.note)
            if self._hide_text and (thrown := _WITH_A_MESSAGE.match(note)):
                note = thrown[0] + MASK
            is_same = key is value.key and note == value.note
            return value if is_same else dataclasses.replace(value, key=key, note=note)
        if hint and _is_secret(value, name, hint):
            for each in _secrets_of(value):
                is_cut = each.next_offset is not None
                self._redactor.known.add(_text_of(each), Origin.VARIABLE, is_cut)
            return Value(value.name, value.type, Status.REDACTED, key=key)
        text = value.text
        if value.kind in _TEXT_KINDS:
            if self._hide_text:
                return Value(value.name, value.type, Status.REDACTED, key=key)
            is_cut, is_rest = value.next_offset is not None, value.offset > 0
            text = masked(text, self._redactor.spans(text, is_cut=is_cut, is_rest=is_rest))
        elif '"' in text or "'" in text:
            # A debug adapter formats some objects itself.
            text = self._redactor.text(text)
        if not (value.children or value.summary) and key is value.key and text == value.text:
            return value
        inner = min(hint, Hint.IF_CREDENTIAL) if hint else hint
        summary = tuple([self._value(each, inner) for each in value.summary])
        children = self._children(value, inner)
        return dataclasses.replace(value, key=key, text=text, children=children, summary=summary)

    def _children(self, value: Value, inner: Hint) -> tuple[Value, ...]:
        children = value.children
        hints = [_inherited(inner, value, each) for each in children] if inner else []
        if len(children) > 1 and any(each.kind in _STRINGS for each in children[:3]):
            hints = hints or [Hint.NONE] * len(children)
            for at, hint in _named_by_siblings(value):
                hints[at] = max(hints[at], hint)
            if value.kind is Kind.SEQUENCE and not self._hide_text:
                children = self._as_arguments(children)
        if not hints:
            return tuple([self._value(each) for each in children])
        return tuple(map(self._value, children, hints))

    def _as_arguments(self, items: tuple[Value, ...]) -> tuple[Value, ...]:
        """A list of strings with a flag among them is read as a command line."""
        if not any(each.text.startswith("-") and each.kind in _STRINGS for each in items):
            return items
        words = self._redactor.arguments([x.text if x.kind in _STRINGS else "" for x in items])
        return tuple(
            dataclasses.replace(item, text=word) if word and word != item.text else item
            for item, word in zip(items, words, strict=True)
        )


def _is_secret(value: Value, name: str, hint: Hint) -> bool:
    if hint is not Hint.ALWAYS:
        text = _text_of(value)
        return bool(text) and is_secret(hint, text)
    # That it is null, empty or true gives nothing away, and often explains the failure.
    if value.kind is Kind.NULL or (value.text in _ABSENT and value.kind not in _STRINGS):
        return False
    if value.kind in _STRINGS:
        is_empty = not value.text and not value.offset and value.next_offset is None
        return not is_empty and not names_a_place(name, value.text)
    return not (value.text.lower() in ("true", "false") and name.isidentifier())


def _text_of(value: Value) -> str:
    """The text of a string, or of an array of characters or bytes, as in Java and Go."""
    if value.kind is not Kind.SEQUENCE:
        return value.text if value.kind in _STRINGS else ""
    items = value.children
    if all(each.kind is Kind.CHARACTER for each in items):
        return "".join(each.text[-2:-1] for each in items)
    is_bytes = any(each in value.type for each in _TYPES_OF_BYTES)
    if is_bytes and all(each.text.isdecimal() and len(each.text) <= 3 for each in items):
        return "".join(chr(int(each.text)) for each in items)
    return ""


def _inherited(hint: Hint, whole: Value, part: Value) -> Hint:
    """The members of a `token` are judged more mildly, since a lexer's has any text."""
    is_holder = part.name.lower().strip("_") in ("value", "raw", "data", "0", "")
    return hint if is_holder or whole.kind is not Kind.RECORD else min(hint, Hint.IF_RANDOM)


def _secrets_of(value: Value, is_whole: bool = True) -> Iterator[Value]:
    """The secret strings in a value. The user's name and host in a record are not among them."""
    if (text := _text_of(value)) and (is_whole or looks_like_credential(text)):
        yield value
    for child in (*value.summary, *value.children):
        hint = hint_in(child.key.text if child.key else child.name)
        is_plain = value.kind in (Kind.POINTER, Kind.SEQUENCE) or len(value.children) == 1
        yield from _secrets_of(child, hint is Hint.ALWAYS or (is_whole and is_plain))


def _named_by_siblings(value: Value) -> Iterator[tuple[int, Hint]]:
    """Hints from `("Cookie", x)`, `{name: "DB_PASSWORD", value: x}` or a list of headers."""
    children = value.children
    if value.kind is Kind.SEQUENCE:
        for at in range(1, len(children)):
            if children[at - 1].kind in _STRINGS and (hint := hint_of_item(children[at - 1].text)):
                is_pair = len(children) == 2 and not _is_no_value(children[at])
                yield at, hint if is_pair else min(hint, Hint.IF_CREDENTIAL)
        return
    roles = [(x.key.text if x.key else x.name).lower() for x in children]
    for child, role in zip(children, roles, strict=True):
        is_a_name = role in _NAMES_OF_A_NAME and child.kind in _STRINGS
        if is_a_name and (hint := hint_of_item(child.text)):
            yield from ((at, hint) for at, each in enumerate(roles) if each in _NAMES_OF_A_VALUE)


def _is_no_value(value: Value) -> bool:
    return value.kind is Kind.SCALAR or is_a_field_name(value.text)


@cache
def _fields(kind: type) -> tuple[tuple[str, str | None], ...]:
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    return tuple(
        (x.name, x.metadata.get("redact") or ("remark" if x.name in _REMARKS else None))
        for x in fields
    )


def _mask_json(data: object, hint: Hint, redactor: Redactor) -> object:
    if isinstance(data, str):
        if not data or not is_secret(hint, data):
            return redactor.text(data)
        redactor.known.add(data, Origin.VARIABLE)
        return MASK
    if hint is Hint.ALWAYS and data is not None and not isinstance(data, bool):
        return MASK
    if isinstance(data, dict):
        fields = {str(key).lower(): each for key, each in data.items()}
        named = _hint_of(fields.get("name", fields.get("key")))
        return {
            redactor.text(key): _mask_json(
                each, max(hint, named if key.lower() == "value" else hint_in(key)), redactor
            )
            for key, each in data.items()
        }
    if isinstance(data, list):
        most = Hint.ALWAYS if len(data) == 2 else Hint.IF_CREDENTIAL
        texts = [each if isinstance(each, str) else "" for each in data]
        hints = [_hint_of(x) if x.startswith("-") else min(_hint_of(x), most) for x in texts]
        named_items = zip(data, [Hint.NONE, *hints], strict=False)
        return [_mask_json(each, max(hint, own), redactor) for each, own in named_items]
    return data


def _hint_of(name: object) -> Hint:
    return hint_of_item(name) if isinstance(name, str) else Hint.NONE
