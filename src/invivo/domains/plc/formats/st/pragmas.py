"""Finds the symbols that pragmas name, such as the members that `TcLinkTo` links."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from invivo.domains.plc.formats.st.links import Form, as_path

ATTRIBUTE = re.compile(r"\{\s*attribute\s+'([^']*)'\s*(?::=\s*'(.*)'\s*)?\}", re.I | re.S)
_CONDITION = re.compile(r"\{\s*(?:IF|ELSIF)\b", re.IGNORECASE)
_REMARK = re.compile(
    r"\{\s*(?:attribute|text|info|warning|error|region|endregion|define|undefine|flag|library)\b",
    re.IGNORECASE,
)
_PATH = r"[^\W\d][\w.\[\]^]*+"
_ASKED = re.compile(
    rf"(?:\b(?:variable|pou|type)\s*:|\bhasconstant\w+\s*\()\s*({_PATH})(?:\s*,\s*({_PATH}))?",
    re.IGNORECASE,
)
# Attributes whose value lists members of the variable below: `.limit := TIIB[...]^Input; ...`.
_LINKING = ("TCLINKTO", "TCLINKTOOSO", "TCNCAXIS")
_LINKED = re.compile(r"(?:\A|;)\s*+([.\[]?[\w.\[\], -]*+)\s*+:=")
_IN_A_PLC = re.compile(r"TIPC\^([^^;']+)\^[^^;']+\^([^;'\r\n]+)", re.IGNORECASE)
# Attributes whose value lists names in the object that has the attribute.
_NAMING = (
    "PARAMETERSTRINGOF",
    "IS_CONNECTED",
    "MONITORING_DISPLAY",
    "PIN_PRESENTATION_ORDER_INPUTS",
    "PIN_PRESENTATION_ORDER_OUTPUTS",
)
# pytmc sets an option of a member as `member.option: value`.
_OF_A_MEMBER = re.compile(r"(?:^|;)[ \t]*+([\w.]+)\.\w+[ \t]*:", re.MULTILINE)
# Beremiz passes other pragmas to the C compiler, where a variable's name is in upper case.
_IN_C = re.compile(r"\b[A-Z_][A-Z0-9_]*\b")


class Reference(NamedTuple):
    """A path at `start` in a pragma. A relative one continues the name that is declared next."""

    start: int
    path: str
    form: Form = Form.PATH
    is_relative: bool = False
    is_global: bool = False


def references(pragma: str, own_names: Collection[str]) -> Iterator[Reference]:
    """The paths in a pragma. `own_names` are those of the project, in upper case."""
    if attribute := ATTRIBUTE.fullmatch(pragma):
        for each in _in_value(attribute[1].upper(), attribute[2] or "", own_names):
            yield each._replace(start=each.start + attribute.start(2))
    elif _CONDITION.match(pragma):
        for asked in _ASKED.finditer(pragma):
            yield from (Reference(asked.start(x), asked[x]) for x in (1, 2) if asked[x])
    elif not _REMARK.match(pragma) and ";" in pragma:
        yield from (Reference(x.start(), x[0], Form.FIXED) for x in _IN_C.finditer(pragma))


def links_into(text: str, names: Collection[str]) -> Iterator[Reference]:
    """The variables of the PLC project with one of these names that a text links to."""
    for match in _IN_A_PLC.finditer(text):
        if match[1].upper() in names:
            yield Reference(match.start(2), as_path(match[2]), is_global=True)


def _in_value(name: str, value: str, own_names: Collection[str]) -> Iterator[Reference]:
    if name in _LINKING:
        yield from (Reference(x.start(1), x[1], is_relative=True) for x in _LINKED.finditer(value))
        yield from links_into(value, own_names)
    elif name in _NAMING:
        yield Reference(0, value)
    elif name == "PYTMC":
        members = _OF_A_MEMBER.finditer(value)
        yield from (Reference(x.start(1), x[1], is_relative=True) for x in members)
    elif value:
        yield Reference(0, value, Form.PROSE)
