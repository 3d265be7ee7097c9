"""A project as pages of text: each is one object's declaration, a divider and its code."""

import re
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from invivo.domains.plc.formats.st.lexer import T, Token, code_of, scan

DIVIDER = "// ---- implementation ----"
# In a list of names that cannot be known.
ANY = "*"
MODIFIERS = frozenset(
    {"PUBLIC", "PRIVATE", "PROTECTED", "INTERNAL", "FINAL", "ABSTRACT", "OVERRIDE"}
)
SECTIONS = frozenset(
    {"VAR", "VAR_INPUT", "VAR_OUTPUT", "VAR_IN_OUT", "VAR_TEMP", "VAR_STAT", "VAR_INST"}
    | {"VAR_EXTERNAL", "VAR_GLOBAL", "VAR_CONFIG", "VAR_ACCESS", "VAR_GENERIC"}
)
# These blocks name variables that are declared elsewhere.
PATHS = ("VAR_CONFIG", "VAR_ACCESS")
PARAMETERS = ("VAR_INPUT", "VAR_OUTPUT", "VAR_IN_OUT")
_BODIES = {
    "LD": "a ladder body",
    "FBD": "a function block diagram",
    "NWL": "a ladder body or function block diagram",
    "SFC": "a sequence chart",
    "CFC": "a continuous function chart",
    "IL": "an instruction list",
}
_DIVIDER = re.compile(rf"^[ \t]*{DIVIDER}[ \t]*$", re.MULTILINE)


class Kind(StrEnum):
    """The kind of an object, by its keyword. An accessor is a property's Get or Set."""

    PROGRAM = "PROGRAM"
    FUNCTION_BLOCK = "FUNCTION_BLOCK"
    FUNCTION = "FUNCTION"
    INTERFACE = "INTERFACE"
    METHOD = "METHOD"
    PROPERTY = "PROPERTY"
    ACCESSOR = "accessor"
    ACTION = "ACTION"
    TRANSITION = "TRANSITION"
    TYPE = "TYPE"
    GLOBALS = "VAR_GLOBAL"

    @property
    def noun(self) -> str:
        return "variable list" if self is Kind.GLOBALS else self.lower().replace("_", " ")

    @property
    def has_code(self) -> bool:
        return self not in (Kind.INTERFACE, Kind.PROPERTY, Kind.TYPE, Kind.GLOBALS)

    @property
    def is_member(self) -> bool:
        return self in (Kind.METHOD, Kind.PROPERTY, Kind.ACCESSOR, Kind.ACTION, Kind.TRANSITION)


KINDS = {each.value: each for each in Kind if each is not Kind.ACCESSOR}
KINDS["VAR_CONFIG"] = Kind.GLOBALS


class Page(NamedTuple):
    """The text of one object, or without a `kind`, of a whole file of any number of objects.

    `name` is what follows the `#`: `FB_Motor.Speed.Get`, perhaps after `Application/`. A page sees
    those of its own `application`, and those that have none. `unread` names a body that is not in
    `text`, such as "a ladder body", and `labels` has the texts in it.
    """

    name: str
    text: str
    kind: Kind | None = None
    application: str = ""
    unread: str = ""
    labels: tuple[str, ...] = ()

    @property
    def path(self) -> list[str]:
        return self.name.rpartition("/")[2].split(".")


class TaskCall(NamedTuple):
    """A program that a task runs."""

    task: str
    program: str
    application: str = ""


class Project(NamedTuple):
    """The pages of a project, and what its configuration adds to them.

    `libraries` is None where the format does not list them. `provided` has the variables that the
    configuration declares or binds, such as those of I/O channels. `gaps` says what could not be
    read. `names` are those that the project itself goes by, as in a namespace.
    """

    pages: Sequence[Page]
    libraries: Sequence[str] | None = None
    provided: Sequence[str] = ()
    calls: Sequence[TaskCall] = ()
    gaps: Sequence[str] = ()
    names: Sequence[str] = ()


class Parts(NamedTuple):
    """A page split in two, with its header's `kind` and `name`. The declaration is first."""

    kind: Kind | None
    name: str
    declaration: str
    implementation: str | None

    @property
    def implementation_offset(self) -> int:
        """Add this to a line of the implementation for its line in the joined page."""
        return self.declaration.count("\n") + 2 if self.declaration else 1


def join(declaration: str, implementation: str | None) -> str:
    """Makes a page, which `split` takes apart exactly. An action's declaration is `ACTION Name`."""
    if implementation is None:
        return f"{declaration}\n"
    code = f"{DIVIDER}\n{implementation}\n"
    return f"{declaration}\n{code}" if declaration else code


def split(text: str, has_code: bool | None = None) -> Parts:
    """Splits a page. `has_code` overrides what the header implies.

    Text without the divider is cut after its last variable block, and loses a closing keyword such
    as END_PROGRAM.
    """
    text = re.sub("\r\n?", "\n", text).removesuffix("\n")
    if divider := _DIVIDER.search(text):
        declaration = text[: divider.start()].removesuffix("\n")
        kind, name = header(declaration)
        return Parts(kind, name.text if name else "", declaration, text[divider.end() + 1 :])
    kind, name = header(text)
    tokens = code_of(text)
    if kind and kind is not Kind.TYPE and tokens[-1].key == f"END_{kind}":
        closing = tokens.pop()
        text = (text[: closing.start].rstrip() + text[closing.stop :]).rstrip()
    if not ((kind is None or kind.has_code) if has_code is None else has_code):
        return Parts(kind, name.text if name else "", text, None)
    cut = _end_of_declaration(text, tokens, name)
    code = re.sub(r"\A[ \t]*\n?", "", text[cut:]) if cut else text
    return Parts(kind, name.text if name else "", text[:cut], code)


def header(text: str) -> tuple[Kind | None, Token | None]:
    """The kind and name that the text declares first. A variable list has no name in its text."""
    tokens = (each for each in scan(text) if each.kind not in (T.COMMENT, T.PRAGMA))
    kind = KINDS.get(next(tokens).key)
    if kind in (None, Kind.GLOBALS):
        return kind, None
    name = next(each for each in tokens if each.key not in MODIFIERS)
    return kind, name if name.kind is T.WORD and name.key not in SECTIONS else None


def named(text: str, name: str) -> str:
    """The text with `name` in its header."""
    _, old = header(text)
    return text[: old.start] + name + text[old.stop :] if old else text


def _end_of_declaration(text: str, tokens: list[Token], name: Token | None) -> int:
    ends = [at for at, each in enumerate(tokens) if each.key == "END_VAR"]
    if not (ends or name):
        return 0
    at = ends[-1] if ends else tokens.index(name or tokens[0])
    while not ends and at + 1 < len(tokens):
        last, following = tokens[at : at + 2]
        goes_on = {last.key, following.key} & {"EXTENDS", "IMPLEMENTS", ",", ":"}
        if "\n" in text[last.stop : following.start] and not goes_on:
            break
        at += 1
    stop = tokens[at].stop
    remark = re.compile(r"[ \t]*//.*").match(text, stop)
    return remark.end() if remark else stop


def body_noun(language: str) -> str:
    return _BODIES.get(language, "a graphical body")
