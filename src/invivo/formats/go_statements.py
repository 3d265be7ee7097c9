"""Splits Go source into functions and statements, as far as its brackets and keywords tell."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

MAX_NESTING = 100

_TOKEN = re.compile(
    r"""(?P<comment>//.*|/\*(?s:.*?)\*/)
    | "(?:[^"\\\n]|\\.)*" | '(?:[^'\\\n]|\\.)+' | `[^`]*`
    | \w+ | <- | \+\+ | -- | (?:<<|>>|&\^|[-+*/%&|^<>=!:])= | \S | \n""",
    re.VERBOSE,
)
_ENDS_A_STATEMENT = re.compile(r"""[\w"'`(\[{]|\+\+|--""")
_WITH_A_HEADER = "if", "for", "switch"
_BEFORE_AN_OPERAND = "defer", "go", "if", "for", "return", "case", "range", "switch", "else"


@dataclass
class Item:
    """A token, or a pair of brackets with `items` in it. `text` is then the opening one."""

    text: str
    line: int
    last_line: int
    items: list["Item"] = field(default_factory=list)

    def __str__(self) -> str:
        closing = {"(": ")", "[": "]", "{": "}"}.get(self.text, "")
        return self.text + text_of(self.items) + closing


class Function(NamedTuple):
    """A declaration or a literal. `header` is what stands between `func` and its body."""

    line: int
    header: Sequence[Item]
    body: Item
    is_deferred: bool


def items_of(text: str, line: int = 1, only_one: bool = False) -> list[Item]:
    """Parse a text that begins at `line`. `only_one` stops after the first statement."""
    open_items = [Item("", line, line)]
    for found in _TOKEN.finditer(text):
        token, items = found[0], open_items[-1].items
        if token == "\n":
            if items and _ENDS_A_STATEMENT.match(items[-1].text):
                if only_one and len(open_items) == 1:
                    break
                items.append(Item(token, line, line))
        elif token in ")]}":
            if len(open_items) > 1:
                open_items.pop().last_line = line
        elif not found["comment"]:
            items.append(Item(token, line, line + token.count("\n")))
            if token in "([{":
                open_items.append(items[-1])
        line += token.count("\n")
        if len(open_items) > MAX_NESTING:
            return []
    return open_items[0].items


def functions_in(items: Sequence[Item]) -> Iterator[Function]:
    """Each function with a body, before those that are inside it."""
    for at, item in enumerate(items):
        if (end := body_of(items, at)) is not None:
            is_deferred = at > 0 and items[at - 1].text == "defer"
            yield Function(item.line, items[at + 1 : end], items[end], is_deferred)
        if item.items:
            yield from functions_in(item.items)


def body_of(items: Sequence[Item], start: int) -> int | None:
    """If a function begins at this index, that of its body."""
    for at in range(start + 1, len(items)) if items[start].text == "func" else ():
        if items[at].text in ("\n", ";", ",", "="):
            break
        if items[at].text == "{" and items[at - 1].text not in ("struct", "interface"):
            return at
    return None


def statements_of(block: Item) -> Iterator[list[Item]]:
    """A label, a `case` and a `default` are statements too, which end in their colon."""
    current: list[Item] = []
    for item in block.items:
        is_in_header = current and current[0].text in _WITH_A_HEADER and current[-1].text != "{"
        if item.text != "\n" and (item.text != ";" or is_in_header):
            current.append(item)
        if current and (item.text in ("\n", ":") or (item.text == ";" and not is_in_header)):
            yield current
            current = []
    if current:
        yield current


def operand_before(items: Sequence[Item], end: int) -> Sequence[Item]:
    """The operand that ends before this index, such as `shelves[n].lock`."""
    start = end
    while start and items[start - 1].text not in _BEFORE_AN_OPERAND:
        text = items[start - 1].text
        after = items[start].text if start < end else "."
        if not (text in (".", "(", "[") or (text.isidentifier() and after in (".", "(", "["))):
            break
        start -= 1
    return items[start:end]


def text_of(items: Sequence[Item]) -> str:
    return "".join(map(str, items))
