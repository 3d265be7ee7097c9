"""What names a project's symbols from outside its code: I/O links, task calls, visualizations."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from invivo.core.text import replace_ranges
from invivo.domains.plc.formats.st.lexer import Token
from invivo.domains.plc.formats.st.pages import Project


class Form(Enum):
    """How much is known of a link's text, which decides whether a rename can change it."""

    # The path of a variable or an object.
    PATH = auto()
    # Perhaps an expression, perhaps a caption. Only a dotted name is sure to be a symbol.
    TEXT = auto()
    # Like `TEXT`, where a word on its own is known to be no symbol.
    PROSE = auto()
    # Like `TEXT`, where nothing can be changed.
    SEALED = auto()
    # Code that cannot be changed here.
    FIXED = auto()
    # A variable's name, whose owner is not stated.
    VARIABLE = auto()
    # It cannot be read, and may name anything.
    UNREAD = auto()
    # It cannot be read, and may name any input or output.
    UNREAD_IO = auto()


class Link(NamedTuple):
    """One value that may name symbols, such as an attribute in an XML file.

    `path` is that value as Structured Text, with each name at the offset that it has in the value.
    If the path is relative, `base` is the path that it continues. Names are looked up in the page
    `scope`, or else among the globals of `application`. Only the project's format knows `slot`.
    """

    noun: str
    file: str
    line: int
    path: str
    form: Form = Form.PATH
    base: str = ""
    application: str = ""
    scope: str = ""
    slot: object = None

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


class LinkEdit(NamedTuple):
    """The tokens in a link that a rename replaces."""

    link: Link
    tokens: Sequence[Token]


class Dependent(NamedTuple):
    """Another project that compiles some of these pages too, or has them as a library.

    `shared` gives the name that each such page has in `project`.
    """

    name: str
    project: Project
    shared: dict[str, str]
    links: Sequence[Link] = ()
    is_sharing_files: bool = False


class Surroundings(NamedTuple):
    """The users of a name outside the pages. `generated` lists files that a build renews."""

    links: Sequence[Link] = ()
    dependents: Sequence[Dependent] = ()
    generated: Sequence[str] = ()


def any_of(words: Sequence[str]) -> re.Pattern[str]:
    """Finds these as whole names, in any case."""
    return re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, words))})(?!\w)", re.IGNORECASE)


def blanked(text: str, stop: int) -> str:
    """The text with spaces before `stop`, so that the rest keeps its offsets."""
    return " " * stop + text[stop:]


def unquoted(text: str) -> str:
    """Blanks the double quotes that CODESYS and TwinCAT store around a text."""
    is_quoted = len(text) > 1 and text[0] == text[-1] == '"'
    return f" {text[1:-1]} " if is_quoted else text


def as_path(linked: str) -> str:
    """TwinCAT's `PlcTask Inputs^MAIN.axis^limit` as `MAIN.axis.limit`, with the same offsets."""
    parts = linked.split("^")
    # The first part can be a group, such as a task's inputs. A variable's part has a dot.
    is_group = parts[1:] and "." not in parts[0] and "." in parts[1]
    if is_group or (parts[1:] and " " in parts[0].partition("[")[0].strip()):
        return " " * (len(parts[0]) + 1) + as_path("^".join(parts[1:]))
    # An element is listed below its array, under the array's whole name: `MAIN.a^MAIN.a[1]`.
    repeats = parts[1:] and parts[1].upper().startswith(f"{parts[0].upper()}[")
    return parts[0] + ";" + ".".join(parts[1:]) if repeats else ".".join(parts)


def replaced(text: str, tokens: Sequence[Token], to: str) -> str:
    return replace_ranges(text, ((each.start, each.stop) for each in tokens), to)
