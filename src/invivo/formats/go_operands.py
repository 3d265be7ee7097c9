"""Finds the channels, wait groups and other operands that Go statements use."""

import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from invivo.formats.go_statements import Item, body_of, operand_before, statements_of, text_of

_KEYWORDS = "case", "return", "if", "for", "switch", "chan", "range", "go", "defer"


class Verb(Enum):
    """What a statement does that can begin or end a wait."""

    SEND = auto()
    RECEIVE = auto()
    CLOSE = auto()
    DONE = auto()
    SIGNAL = auto()


_METHODS = {"Done": Verb.DONE, "Signal": Verb.SIGNAL, "Broadcast": Verb.SIGNAL}


class Use(NamedTuple):
    """A verb, and the expression of what it is done to."""

    verb: Verb
    operand: str


def uses_in(items: Sequence[Item]) -> Iterator[Use]:
    """Those of deferred literals count, and not those of the others. Any `range` may receive."""
    skipped = None
    for at, item in enumerate(items):
        before = items[at - 1].text if at else ""
        after = items[at + 1].text if at + 1 < len(items) else ""
        if before != "defer":
            skipped = body_of(items, at) or skipped
        if item.items and at != skipped:
            if before == "close":
                yield Use(Verb.CLOSE, text_of(item.items))
            yield from uses_in(item.items)
        elif item.text == "<-" and "chan" not in (before, after):
            if before not in _KEYWORDS and (channel := operand_before(items, at)):
                yield Use(Verb.SEND, text_of(channel))
            else:
                yield Use(Verb.RECEIVE, _operand_at(items, at + 1))
        elif item.text == "range":
            yield Use(Verb.RECEIVE, _operand_at(items, at + 1))
        elif item.text in _METHODS and before == ".":
            yield Use(_METHODS[item.text], text_of(operand_before(items, at - 1)))


def channels_of(statement: Sequence[Item]) -> list[Use]:
    """What a statement can block on: the cases of a `select`, or else its own operations."""
    if len(statement) == 2 and statement[0].text == "select":
        cases = (each for each in statements_of(statement[1]) if each[0].text == "case")
        return [use for each in cases for use in channels_of(each)[:1]]
    own = [each for each in statement if each.text != "{"]
    return [each for each in uses_in(own) if each.verb in (Verb.SEND, Verb.RECEIVE)]


def receivers_of(items: Sequence[Item], method: str) -> Iterator[str]:
    """The operands on which a method is called."""
    for at, item in enumerate(items):
        if item.text == method and at and items[at - 1].text == ".":
            yield text_of(operand_before(items, at - 1))
        yield from receivers_of(item.items, method)


def last_name(operand: str) -> str:
    """`inbox` for `peers[n].inbox`, which is all that two functions' names for it share."""
    names = re.findall(r"\w+", re.sub(r"\[.*\]|(?<=\w)\(.*\)", "", operand))
    return names[-1] if names else ""


def _operand_at(items: Sequence[Item], start: int) -> str:
    end = start + 1
    while end < len(items) and (items[end].text in (".", "(", "[") or items[end - 1].text == "."):
        end += 1
    return text_of(items[start:end])
