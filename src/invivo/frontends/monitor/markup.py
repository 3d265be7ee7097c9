"""Markup as data. The page builds its DOM from this, so no text is ever parsed."""

import html
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from invivo.core.text import escape_source

Content: TypeAlias = "Tag | str | Iterable[Content] | None"


class Tag(NamedTuple):
    """An HTML element. `tag` makes one."""

    name: str
    attributes: dict[str, str]
    children: "list[Tag | str]"


def tag(selector: str, *content: Content, **attributes: object) -> Tag:
    """`tag("p.note", "text", data_ref=1)`. An attribute that is None or False is left out."""
    name, *classes = selector.split(".")
    given = {"class": " ".join(filter(None, classes)) or None, **attributes}
    formatted = {
        key.replace("_", "-"): "" if value is True else str(value)
        for key, value in given.items()
        if value is not None and value is not False
    }
    return Tag(name, formatted, list(_flat(content)))


def to_html(node: Tag | str) -> str:
    if isinstance(node, str):
        return html.escape(node)
    attributes = "".join(f' {key}="{html.escape(x)}"' for key, x in node.attributes.items())
    return f"<{node.name}{attributes}>{''.join(map(to_html, node.children))}</{node.name}>"


def _flat(content: Content) -> Iterable[Tag | str]:
    if isinstance(content, Tag):
        yield content
    elif isinstance(content, str):
        if content:
            yield "\n".join(map(escape_source, content.split("\n")))
    elif content is not None:
        for each in content:
            yield from _flat(each)
