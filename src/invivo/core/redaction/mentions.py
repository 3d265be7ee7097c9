"""The places where a text has a name that may be a secret's."""

from collections.abc import Iterator
from string import ascii_letters
from typing import NamedTuple

from invivo.core.redaction.literals import Quotes
from invivo.core.redaction.looks import is_secret, is_stand_in, names_a_place
from invivo.core.redaction.names import CHINESE_STEMS, MAX_NAME, STEMS, Hint, hint_of
from invivo.core.redaction.spans import Span, lazy

_IN_A_NAME = b"abcdefghijklmnopqrstuvwxyz0123456789_-"
_AS_RUNS = bytes(ord("w") if each in _IN_A_NAME else ord(" ") for each in range(256))
_STEMS = tuple(each.encode() for each in STEMS)
_CHINESE_NAME = lazy(rf"(?:{'|'.join(CHINESE_STEMS)})\w{{0,{MAX_NAME}}}")
# Most names in code are followed by something that gives them no value.
_ONLY_A_USE = lazy(
    r"[);/]|\.(?![Vv]alue|[Tt]ext|内容|[Ee]quals|compare)"
    r"|[(,][ \t]*+(?!value)[A-Za-z_][\w.]{2,}+[^\"'= ]"
)
_ESCAPES = ("\\n", "\\r", "\\t")
# In `api.key` and `db.pass` the part before the dot is a part of the name.
_NEEDS_MORE = ("key", "pass", "token")


class Mention(NamedTuple):
    """A name from `start` to `stop` of `text`. `inside` is the string literal that it is in."""

    text: str
    start: int
    stop: int
    name: str
    hint: Hint
    inside: Span | None

    @property
    def before(self) -> str:
        """The last characters before the name on its line. It starts with LF if they are all."""
        start = self.start - MAX_NAME
        before = self.text[start : self.start] if start > 0 else "\n" + self.text[: self.start]
        cut = max(before.rfind("\n"), before.rfind("\r"))
        return before if cut < 0 else "\n" + before[cut + 1 :]

    @property
    def weakened(self) -> "Mention":
        """The same mention, hiding at most what looks like a credential."""
        return self._replace(hint=min(self.hint, Hint.IF_CREDENTIAL))

    def hides(self, value: str) -> bool:
        if not is_secret(self.hint, value):
            return False
        return not is_stand_in(value) and not names_a_place(self.name, value)


def mentions(text: str, lowered: bytes) -> Iterator[Mention]:
    """Find the names, from left to right. `lowered` has one byte for each character."""
    places = _places(lowered)
    if not text.isascii():
        places.update(each.span() for each in _CHINESE_NAME().finditer(text))
    quotes = Quotes(text)
    for start, stop in sorted(places):
        # The n of an escaped line end is no part of the name after it.
        if start and text.startswith(_ESCAPES, start - 1) and hint_of(text[start + 1 : stop]):
            start += 1
        if _ONLY_A_USE().match(text, stop) and not text.endswith(".equals(", 0, start):
            continue
        name = text[start:stop]
        if name.lower() in _NEEDS_MORE and start and text[start - 1] in ". ":
            owner = text[max(start - MAX_NAME, 0) : start - 1]
            longer = f"{owner[len(owner.rstrip(ascii_letters)) :]}.{name}"
            name = longer if text[start - 1] == "." or hint_of(longer) is Hint.ALWAYS else name
        if hint := hint_of(name):
            yield Mention(text, start, stop, name, hint, quotes.around(start))


def _places(lowered: bytes) -> set[Span]:
    runs = lowered.translate(_AS_RUNS) + b" "
    places = set()
    for stem in _STEMS:
        stop = 0
        while (at := lowered.find(stem, stop)) >= 0:
            start, stop = runs.rfind(b" ", 0, at) + 1, runs.find(b" ", at)
            if stop - start <= MAX_NAME:
                places.add((start, stop))
    return places
