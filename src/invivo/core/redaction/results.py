"""Keeps secrets out of answers and stored reports.

It works on any result: `Value` nodes go by their names, and dataclass fields say through their
metadata that they hold a target's text. It guards against accidents, not against a caller who
knows where a secret lies in memory.
"""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any, TypeVar

from invivo.core.policy import Secrecy
from invivo.core.values import Kind, Status, Value

T = TypeVar("T")

MASK = "<redacted>"

# Field metadata. Secrets are masked in all three; `--hide-text` hides what the target made.
TARGET_TEXT = {"redact": "text"}
COMMAND_LINE = {"redact": "command"}
SOURCE_CODE = {"redact": "source"}

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET = re.compile(
    r"(?:^| )(?:\w*pass(?:word|wd|phrase)s?|db pass|\w*secrets?|(?:auth|access|api)?token"
    r"|credentials?|authorization|cookies?|(?:api|private|access|signing|encryption) ?keys?)"
    r"(?: |$)"
)
_ABOUT_A_SECRET = re.compile(r" (?:count|len|length|size|type|kind|index|pos|path|file|name)$")
_ASSIGNED = re.compile(r"""(?<![\w.-])([\w.-]{3,80})(?:\[\d*\])?\\?["']?(?:[ \t]*[=:](?![=:]))""")
_ASSIGNED_VALUE = re.compile(r"""[ \t]*(?:"([^"]*)|'([^']*)|(?:(?:Bearer|Basic) )?([^\s,;&"']+))""")
_URL_PASSWORD = re.compile(r"(://[^/\s:@]*:)[^/\s@]+(?=@)")
_TEXT_KINDS = (Kind.TEXT, Kind.BYTES, Kind.CHARACTER)
_SHORTEST_KNOWN = 6


@lru_cache(maxsize=4096)
def looks_secret(name: str) -> bool:
    """Whether a name, or any name in an expression, suggests a password, key or token."""
    for identifier in re.findall(r"[\w-]+", name):
        words = " ".join(_WORD.findall(identifier)).lower()
        if _SECRET.search(words) and not _ABOUT_A_SECRET.search(words):
            return True
    return False


def secrets_in(environment: Mapping[str, str]) -> list[str]:
    return [value for name, value in environment.items() if looks_secret(name)]


def redact(result: T, secrecy: Secrecy, known: Iterable[str] = ()) -> T:
    """A copy of `result` without secrets. One that is found under its name is masked elsewhere."""
    if secrecy is Secrecy.SHOW_SECRETS:
        return result
    hide_text = secrecy is Secrecy.HIDE_TEXT
    first = _Redactor(hide_text, known)
    redacted: T = first.any(result)
    return _Redactor(hide_text, first.found).any(redacted) if first.found else redacted


def redact_json(data: object, secrecy: Secrecy) -> object:
    """Data of free form goes by its keys, as a `Value` does by its name."""
    if secrecy is Secrecy.SHOW_SECRETS:
        return data
    if isinstance(data, dict):
        return {x: MASK if looks_secret(x) else redact_json(y, secrecy) for x, y in data.items()}
    if isinstance(data, list):
        return [redact_json(each, secrecy) for each in data]
    return mask_line(data, secrecy, only_quoted=False) if isinstance(data, str) else data


def mask_line(line: str, secrecy: Secrecy, only_quoted: bool) -> str:
    """A line of a document. In code, what is not quoted is an expression and no secret."""
    if secrecy is Secrecy.SHOW_SECRETS:
        return line
    return _Redactor(False, ()).scrub(line, only_quoted)


class _Redactor:
    def __init__(self, hide_text: bool, known: Iterable[str]) -> None:
        self._hide_text = hide_text
        long_enough = {each for each in known if len(each) >= _SHORTEST_KNOWN}
        self._known = sorted(long_enough, key=len, reverse=True)
        self.found: set[str] = set()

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
            new: object
            if role == "command":
                new = self._command(old)
            elif role == "text" and self._hide_text:
                new = MASK
            else:
                new = self.scrub(old, only_quoted=role == "source") if role else self.any(old)
            if new != old:
                changes[name] = new
        return dataclasses.replace(item, **changes) if changes else item

    def _value(self, value: Value) -> Value:
        key = value.key and self._value(value.key)
        secret = looks_secret(value.key.text if value.key else value.name)
        if secret:
            self.found.update(_texts(value))
        # That a pointer is null gives nothing away, and often explains the crash.
        hidden = (secret and value.kind is not Kind.NULL) or (
            self._hide_text and value.kind in _TEXT_KINDS
        )
        if hidden and value.status is Status.OK:
            return Value(value.name, value.type, Status.REDACTED, key=key)
        text = self.scrub(value.text) if value.kind in _TEXT_KINDS else value.text
        if not (value.children or value.summary) and key is value.key and text == value.text:
            return value
        children, summary = (tuple(map(self._value, x)) for x in (value.children, value.summary))
        return dataclasses.replace(value, key=key, text=text, children=children, summary=summary)

    def _command(self, command: tuple[str, ...]) -> tuple[str, ...]:
        words = list(command[:1])
        for before, word in pairwise(command):
            secret = before.startswith("-") and "=" not in before and looks_secret(before)
            if secret:
                self.found.add(word)
            words.append(MASK if secret or self._hide_text else self.scrub(word))
        return tuple(words)

    def scrub(self, text: str, only_quoted: bool = False) -> str:
        for secret in self._known:
            text = text.replace(secret, MASK)
        pieces, position = [], 0
        for assigned in _ASSIGNED.finditer(text):
            if assigned.start() < position or not looks_secret(assigned[1]):
                continue
            value = _ASSIGNED_VALUE.match(text, assigned.end())
            if value and value.lastindex and not (only_quoted and value[3]):
                pieces += [text[position : value.start(value.lastindex)], MASK]
                position = value.end()
        return _URL_PASSWORD.sub(rf"\1{MASK}", "".join(pieces) + text[position:])


@cache
def _fields(kind: type) -> tuple[tuple[str, str | None], ...]:
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    return tuple((each.name, each.metadata.get("redact")) for each in fields)


def _texts(value: Value) -> Iterator[str]:
    if value.kind is Kind.TEXT:
        yield value.text
    for child in (*value.summary, *value.children):
        yield from _texts(child)
