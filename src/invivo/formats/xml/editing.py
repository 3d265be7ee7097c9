"""Collects changes to a document's elements, and makes them all at once."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from invivo.core.text import replace_ranges
from invivo.formats.encodings import new_words
from invivo.formats.xml.tree import Document, Element, XmlError

_FORBIDDEN = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_IN_TEXT = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_IN_VALUES = _IN_TEXT | str.maketrans({'"': "&quot;", "\n": "&#xA;", "\t": "&#x9;"})
_ATTRIBUTE = re.compile(rb"""\s+([^\s=]+)\s*=\s*("[^"]*"|'[^']*')""")
_NAME = re.compile(rb"<((?:[^\s/>:]+:)?)[^\s/>]+")
_CDATA = re.compile(r"<!\[CDATA\[((?:(?!\]\]>).)*+)\]\]>", re.DOTALL)
_STEP = "  "


class Node(NamedTuple):
    """An element that is not in a file yet."""

    tag: str
    attributes: tuple[tuple[str, str], ...] = ()
    children: "tuple[Node, ...]" = ()
    text: str | None = None
    is_cdata: bool = False


def node(tag: str, /, *children: Node | None, **attributes: str | None) -> Node:
    """Make a node. Children and attributes that are None are left out."""
    given = tuple((name, value) for name, value in attributes.items() if value is not None)
    return Node(tag, given, tuple(filter(None, children)))


class Editor:
    """Edits an XML document in place.

    `order` lists the tags whose order among siblings a schema fixes. A `shared` element also holds
    what other tools have put there, so it is removed only with its last child.
    """

    def __init__(
        self, document: Document, order: Sequence[str] = (), shared: Sequence[str] = ()
    ) -> None:
        self._document, self._data = document, document.data
        self._ranks = {tag: rank for rank, tags in enumerate(order) for tag in tags.split()}
        self._shared = shared
        self._newline = "\r\n" if 2 * self._data.count(b"\r\n") > self._data.count(b"\n") else "\n"
        self._splices: list[tuple[int, int, str]] = []
        self._filled: dict[Element, str] = {}

    def result(self) -> bytes:
        splices = list(self._splices)
        for element, content in self._filled.items():
            start, stop = element.start, self._document.inside(element)
            opening = self._data[start : stop - 2].rstrip()
            splices.append((start + len(opening), stop, f">{content}</{self._name(element)[0]}>"))
        pieces, at = [], 0
        for start, stop, text in sorted(splices, key=lambda x: x[:2]):
            if bad := _FORBIDDEN.search(text):
                raise XmlError(f"is XML, which cannot hold U+{ord(bad[0]):04X}")
            pieces += [self._data[at:start].decode(), text]
            at = max(at, stop)
        encoding, whole = self._document.encoding, "".join(pieces) + self._data[at:].decode()
        if encoding.is_guess and new_words(whole, self._data.decode()):
            raise XmlError(
                f"does not declare its true encoding, and {encoding.name} is a guess: new text "
                "that is not ASCII needs its declaration corrected first"
            )
        try:
            return encoding.encode(whole)
        except UnicodeEncodeError as error:
            letter = ord(error.object[error.start])
            raise XmlError(f"is {encoding.name}, which has no U+{letter:04X}") from None

    def set(self, element: Element, name: str, value: str | None) -> None:
        at = element.start + len(self._name(element)[0].encode()) + 1
        quoted = f'"{(value or "").translate(_IN_VALUES)}"'
        for match in _ATTRIBUTE.finditer(self._data, at, self._document.inside(element)):
            at = match.end()
            if match[1].decode() == name:
                edit = (match.start(), at, "") if value is None else (match.start(2), at, quoted)
                self._splices.append(edit)
                return
        if value is not None:
            self._splices.append((at, at, f" {name}={quoted}"))

    def set_text(self, element: Element, text: str, is_cdata: bool = False) -> None:
        """Replace an element's text. An unchanged line keeps its own escapes and line end."""
        if self._document.is_empty_tag(element):
            self._filled[element] = self._text(text, is_cdata)
            return
        start = self._document.inside(element)
        raw = self._data[start : element.close].decode()
        whole = _CDATA.fullmatch(raw)
        lines, old, new = (whole[1] if whole else raw).split("\n"), element.text, text.split("\n")
        is_simple = "]]>" not in text if whole else bool(raw) and "<" not in raw
        if not is_simple or len(lines) != old.count("\n") + 1:
            self._splices.append((start, element.close, self._text(text, is_cdata or bool(whole))))
            return
        end = self._newline[:-1]
        lines[-1] += end
        written = [(x if whole else x.translate(_IN_TEXT)) + end for x in new]
        for was, now, size in SequenceMatcher(None, old.split("\n"), new).get_matching_blocks():
            written[now : now + size] = lines[was : was + size]
        content = "\n".join(written).removesuffix("\r")
        self._splices.append((start, element.close, f"<![CDATA[{content}]]>" if whole else content))

    def replace_words(self, element: Element, name: str, spans: Sequence[range], to: str) -> None:
        """Replace words in the attribute `name`, or in the text. The rest keeps its bytes."""
        value = element.get(name) if name else element.text
        start, stop = self._document.inside(element), element.close
        if name:
            found = _ATTRIBUTE.finditer(self._data, element.start, start)
            start, stop = next(x.span(2) for x in found if x[1].decode() == name)
        raw = self._data[start:stop].decode()
        words = "|".join({re.escape(value[each.start : each.stop]) for each in spans})
        word = re.compile(rf"(?<![\w&])(?:{words})(?!\w)")
        meant, stored = [x.start() for x in word.finditer(value)], list(word.finditer(raw))
        wanted = {each.start for each in spans}
        if len(meant) == len(stored) and wanted <= set(meant):
            places = [x.span() for at, x in zip(meant, stored, strict=True) if at in wanted]
            self._splices.append((start, stop, replace_ranges(raw, places, to)))
            return
        new = replace_ranges(value, sorted((each.start, each.stop) for each in spans), to)
        if name:
            self.set(element, name, new)
        else:
            self.set_text(element, new)

    def remove(self, element: Element) -> None:
        start = element.start
        while self._data[start - 1] in b" \t\r\n":
            start -= 1
        self._splices.append((start, self._document.stop(element), ""))

    def copy(self, element: Element) -> Node:
        """Make a node of an element's exact bytes, to be inserted elsewhere."""
        raw = self._data[element.start : self._document.stop(element)].decode()
        return Node(element.tag, (("", raw),))

    def insert(self, parent: Element, new: Node, index: int | None = None) -> None:
        """Insert a child: by default, as late as the schema's order allows."""
        siblings, rank = parent.children, self._ranks.get(new.tag)
        if index is None:
            ranks = (self._ranks.get(each.tag, -1) for each in siblings)
            later = (at for at, each in enumerate(ranks) if rank is not None and each > rank)
            index = next(later, len(siblings))
        while rank and index < len(siblings) and self._ranks.get(siblings[index].tag, rank) < rank:
            index += 1
        outer = self._indent(parent)
        indent = self._indent(siblings[0]) if siblings else outer + _STEP
        text = self._newline + indent + self._serialised(new, indent, self._name(parent)[1])
        if self._document.is_empty_tag(parent):
            closing = self._newline + outer
            self._filled[parent] = self._filled.get(parent, "").rstrip() + text + closing
        else:
            before = siblings[index - 1] if index else None
            at = self._document.stop(before) if before else self._document.inside(parent)
            self._splices.append((at, at, text))

    def merge(self, element: Element, old: Node, new: Node) -> None:
        """Apply the difference from `old` to `new`. What `old` does not model is kept."""
        if old == new:
            return
        before, after = dict(old.attributes), dict(new.attributes)
        for name in before | after:
            if before.get(name) != after.get(name):
                self.set(element, name, after.get(name))
        if new.text is not None and new.text != old.text:
            self.set_text(element, new.text, new.is_cdata)
        places: dict[tuple[str, str], deque[int]] = defaultdict(deque)
        for at, child in enumerate(element.children):
            places[_key(child.tag, child.attributes)].append(at)

        def claim(wanted: Node) -> int | None:
            free = places[_key(wanted.tag, dict(wanted.attributes))]
            return free.popleft() if free else None

        claimed, index = [claim(each) for each in old.children], 0
        for which, now in _paired(old.children, new.children):
            was, place = (None, None) if which is None else (old.children[which], claimed[which])
            if place is None and now and now.tag in self._shared:
                was, place = Node(now.tag), claim(now)
            if place is None or was is None:
                if now and now != was:
                    self.insert(element, now, index)
                continue
            child, index = element.children[place], max(index, place + 1)
            is_shared = was.tag in self._shared and len(child.children) > len(was.children)
            if now or is_shared:
                self.merge(child, was, now or Node(was.tag))
            else:
                self.remove(child)

    def _name(self, element: Element) -> tuple[str, str]:
        """Return an element's name with its namespace prefix, and that prefix."""
        match = _NAME.match(self._data, element.start)
        assert match
        return match[0][1:].decode(), match[1].decode()

    def _indent(self, element: Element) -> str:
        above = self._data[max(element.start - 400, 0) : element.start].rpartition(b"\n")[2]
        return "" if above.strip() else above.decode()

    def _text(self, text: str, is_cdata: bool) -> str:
        text = text.replace("\n", self._newline)
        if is_cdata:
            return f"<![CDATA[{text.replace(']]>', ']]]]><![CDATA[>')}]]>"
        return text.translate(_IN_TEXT)

    def _serialised(self, new: Node, indent: str, prefix: str) -> str:
        given = dict(new.attributes)
        if "" in given:
            return given[""]
        tag = new.tag if ":" in new.tag or "xmlns" in given else prefix + new.tag
        opening = "".join([tag, *(f' {x}="{y.translate(_IN_VALUES)}"' for x, y in given.items())])
        if new.text is not None:
            return f"<{opening}>{self._text(new.text, new.is_cdata)}</{tag}>"
        if not new.children:
            return f"<{opening} />"
        deeper = indent + _STEP
        inner = (self._newline + deeper + self._serialised(x, deeper, prefix) for x in new.children)
        return f"<{opening}>{''.join(inner)}{self._newline}{indent}</{tag}>"


def _key(tag: str, attributes: dict[str, str]) -> tuple[str, str]:
    return tag.rpartition(":")[2], attributes.get("name") or attributes.get("Name", "")


def _paired(old: Sequence[Node], new: Sequence[Node]) -> Iterator[tuple[int | None, Node | None]]:
    """Pair old indexes with new nodes: equal ones first, then by name, then by tag (renames)."""
    likenesses = (lambda x: x, lambda x: _key(x.tag, dict(x.attributes)), _renamable)

    def pair(was: range, now: range, level: int) -> Iterator[tuple[int | None, Node | None]]:
        if level == len(likenesses) or not was or not now:
            yield from ((at, None) for at in was)
            yield from ((None, new[at]) for at in now)
            return
        like = likenesses[level]
        keys = [like(old[at]) for at in was], [like(new[at]) for at in now]
        for kind, a, b, c, d in SequenceMatcher(None, *keys, autojunk=False).get_opcodes():
            if kind == "equal":
                yield from zip(was[a:b], (new[at] for at in now[c:d]), strict=True)
            else:
                yield from pair(was[a:b], now[c:d], level + 1)

    return pair(range(len(old)), range(len(new)), 0)


def _renamable(each: Node) -> object:
    """Return the key for pairing renamed nodes. A name that is a URL is a type: never renamed."""
    return each if "://" in dict(each.attributes).get("name", "") else each.tag
