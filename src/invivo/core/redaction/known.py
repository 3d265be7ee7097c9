"""The secrets that a server has met, so that they are masked under other names too."""

import json
import re
import threading
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple
from urllib.parse import quote, quote_plus

from invivo.core.redaction.looks import SCHEME, is_path, is_stand_in, looks_like_credential
from invivo.core.redaction.names import words
from invivo.core.redaction.spans import Span, lazy

# Secrets that are kept for each origin. The one seen longest ago is forgotten first.
MAX_KNOWN = 200
# Of a longer secret, this much is kept, and the mask goes on to the end of the word.
MAX_KNOWN_LENGTH = 8192

_SHORTEST, _SHORTEST_QUOTED = 6, 4
# So many characters of a secret's start or end are no coincidence.
_MIN_MATCH, _MIN_MATCH_AT_A_CUT = 16, 3

_WORD = lazy(r"[A-Z]?[a-z]{1,14}\d{0,3}|[A-Z]{1,15}|[\d.]{1,12}")
_REST_OF_A_WORD = lazy(r"""[^\s"']*+""")
_REST_OF_A_TEXT = lazy(r"""(?:[^\r\n]|\r?\n(?=\S{16}))*+""")
# Masking these wherever they stand would hide what a program says, and tell what the secret is.
_EVERYDAY = words(
    """postgres postgresql mariadb mongodb rabbitmq elastic elasticsearch oracle sqlite keycloak
    grafana airflow docker ubuntu vagrant jenkins tomcat django wordpress minioadmin password
    passwd secret secrets default example sample testing development develop
    production staging localhost database server client system service master manager public
    private administrator username account access enabled disabled required optional include
    unknown invalid missing string python config welcome backend frontend"""
)


class Origin(Enum):
    """Where a secret was met. A flood from one origin does not push out those of the others."""

    ENVIRONMENT = auto()
    VARIABLE = auto()
    TEXT = auto()
    DOCUMENT = auto()


class _Reach(Enum):
    ANYWHERE = auto()
    WHOLE_WORD = auto()
    LAST_ARGUMENT = auto()


class _Secret(NamedTuple):
    start: str
    text: str
    reach: _Reach
    is_cut: bool
    is_credential: bool


class KnownSecrets:
    """The secrets seen so far, in memory only. Any thread may add and search."""

    def __init__(self) -> None:
        self._by_origin: dict[Origin, dict[str, list[_Secret]]] = {each: {} for each in Origin}
        self._all: tuple[_Secret, ...] | None = ()
        self._lock = threading.Lock()
        self.additions = 0

    def add(self, secret: str, origin: Origin, is_cut: bool = False) -> None:
        if scheme := SCHEME().match(secret):
            secret = secret[scheme.end() :]
        is_cut = is_cut or len(secret) > MAX_KNOWN_LENGTH
        secret = secret[:MAX_KNOWN_LENGTH].strip()
        known = self._by_origin[origin]
        with self._lock:
            if forms := known.pop(secret, None):
                known[secret] = forms
            elif forms := _forms_of(secret, is_cut):
                known[secret] = forms
                if len(known) > MAX_KNOWN:
                    del known[next(iter(known))]
                self._all = None
                self.additions += 1

    def credentials_in(self, text: str) -> list[Span]:
        """Find whole credentials that could not be names, regardless of their context."""
        return [
            each.span()
            for secret in self._secrets()
            if secret.is_credential and secret.text in text
            for each in re.finditer(re.escape(secret.text), text)
        ]

    def spans(self, text: str, is_cut: bool = False, is_rest: bool = False) -> list[Span]:
        """Find known secrets. `is_cut` and `is_rest` say that the end or start is missing."""
        spans: list[Span] = []
        for secret in self._secrets():
            if secret.start in text:
                spans += _occurrences(secret, text, is_cut)
            if secret.reach is _Reach.ANYWHERE and (is_cut or len(secret.text) > _MIN_MATCH):
                spans += _pieces(secret, text, is_cut, is_rest)
        return spans

    def _secrets(self) -> tuple[_Secret, ...]:
        with self._lock:
            if self._all is None:
                pools = self._by_origin.values()
                self._all = tuple(x for pool in pools for forms in pool.values() for x in forms)
            return self._all


def _forms_of(secret: str, is_cut: bool) -> list[_Secret]:
    if len(secret) < _SHORTEST_QUOTED or "<redacted" in secret:
        return []
    if is_stand_in(secret) or (is_path(secret) and secret.count("/") != 1):
        return []
    reach, is_credential = _reach_of(secret), looks_like_credential(secret)
    return [_Secret(x[:_SHORTEST], x, reach, is_cut, is_credential) for x in _encodings_of(secret)]


def _reach_of(secret: str) -> _Reach:
    if len(secret) < _SHORTEST or secret.lower() in _EVERYDAY:
        return _Reach.LAST_ARGUMENT
    return _Reach.WHOLE_WORD if _WORD().fullmatch(secret) else _Reach.ANYWHERE


def _encodings_of(secret: str) -> Iterable[str]:
    """The secret as it is, and as JSON, a URL and a bytes literal write it."""
    if secret.isascii() and secret.isalnum():
        return [secret]
    data = secret.encode(errors="replace")
    in_url = quote(data, safe=""), quote_plus(data)
    return dict.fromkeys([secret, json.dumps(secret)[1:-1], *in_url, repr(data)[2:-1]])


def _occurrences(secret: _Secret, text: str, is_cut: bool) -> Iterator[Span]:
    stop = 0
    while (start := text.find(secret.start, stop)) >= 0:
        stop = start + _common(secret.text, text, start)
        before, after = text[start - 1 : start] if start else "", text[stop : stop + 1]
        is_whole = stop - start == len(secret.text)
        if secret.reach is _Reach.LAST_ARGUMENT:
            is_last = text.endswith((f", {before}", f"({before}"), 0, start)
            is_quoted = before in "'\"" and text.startswith(f"{before})", stop)
            is_found = is_whole and is_last and is_quoted
        elif secret.reach is _Reach.WHOLE_WORD:
            is_alone = not (before.isalnum() or after.isalnum() or {before, after} & set("/\\_"))
            is_found = is_whole and (is_alone or (after == "\\" and not before.isalnum()))
        else:
            ends_here = text.startswith(("…", "..."), stop) or (is_cut and stop == len(text))
            is_found = is_whole or ends_here or stop - start >= _MIN_MATCH
        if is_found:
            stop = _end_of(secret, text, stop) if is_whole else stop
            yield start, stop
        else:
            stop = max(start + 1, stop - _SHORTEST + 1)


def _pieces(secret: _Secret, text: str, is_cut: bool, is_rest: bool) -> Iterator[Span]:
    """What is left of a secret where a text starts or ends in the middle of it."""
    if is_cut:
        for length in range(_MIN_MATCH_AT_A_CUT, _SHORTEST):
            if text.endswith(secret.text[:length]):
                yield len(text) - length, len(text)
    start = text[: _SHORTEST if is_rest else _MIN_MATCH]
    at = secret.text.find(start) if is_rest or len(start) == _MIN_MATCH else 0
    if at > 0 and (is_rest or looks_like_credential(start)):
        stop = _common(secret.text[at:], text, 0)
        yield 0, _end_of(secret, text, stop) if at + stop == len(secret.text) else stop
    # A message may leave out the middle of a long text, as pytest's do.
    if "..." in text:
        stop = 0
        while (at := text.find("...", stop)) >= 0:
            stop = at + 3
            inside = secret.text.rfind(text[stop : stop + _SHORTEST])
            if inside > 0 and text.startswith(secret.text[inside:], stop):
                yield stop, stop + len(secret.text) - inside


def _common(secret: str, text: str, at: int) -> int:
    """How many of the secret's first characters the text has at `at`."""
    if text.startswith(secret, at):
        return len(secret)
    piece = text[at : at + len(secret)]
    return next((n for n, each in enumerate(piece) if each != secret[n]), len(piece))


def _end_of(secret: _Secret, text: str, stop: int) -> int:
    """Where a match ends. Only the start of a long secret is known, so its rest is guessed."""
    if not secret.is_cut:
        return stop
    has_spaces = len(secret.text.split(maxsplit=1)) > 1
    rest = (_REST_OF_A_TEXT if has_spaces else _REST_OF_A_WORD)().match(text, stop)
    return rest.end() if rest else stop
