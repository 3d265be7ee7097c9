"""Names that are not the project's to choose, since a compiler or a library looks for them."""

import re
from collections.abc import Collection, Iterator

from invivo.core.errors import Code, InvivoError
from invivo.domains.plc.formats.st.nodes import Unit
from invivo.domains.plc.formats.st.pages import PARAMETERS, Kind
from invivo.domains.plc.formats.st.scopes import STANDARD, Scopes, Symbol
from invivo.domains.plc.formats.st.standard import is_operator

# The compiler's methods, with their parameters. FB_init can have more, which are the project's own.
_METHODS = {
    "FB_INIT": ("BINITRETAINS", "BINCOPYCODE"),
    "FB_EXIT": ("BINCOPYCODE",),
    "FB_REINIT": (),
}
_CHECK = re.compile(
    r"CHECK(?:BOUNDS|POINTER|DIV(?:[DL]?INT|L?REAL|BYTE|D?WORD)|L?RANGE(?:UN)?SIGNED)"
)
_CHART_FLAG = re.compile(
    r"SFC(?:INIT|RESET|PAUSE|TRANS|TIP|TIPMODE|CURRENTSTEP|ENABLELIMIT|QUITERROR"
    r"|ERROR(?:STEP|POU|ANALYZATION|ANALYZATIONTABLE)?)"
)
_CONTROLS = {"EN": "VAR_INPUT", "ENO": "VAR_OUTPUT"}
_EXTERNAL = re.compile(r"\{\s*(?:attribute\s+'(?:external|c_source_export)'|external\b)", re.I)
_WITHOUT_MEMBERS = "IQUERYINTERFACE"


def require_free(scopes: Scopes, family: Collection[Symbol]) -> None:
    """Raises if these symbols, which have one name, must keep it."""
    symbols = sorted(family, key=lambda x: (x.page.name, x.offset))
    name = symbols[0].name
    for why in filter(None, map(_why_fixed, symbols)):
        what = f"`{name}` is {why}, so nothing was renamed"
        raise InvivoError(Code.UNSUPPORTED, what, "Keep that name")
    for owner, base in _unknown_bases(scopes, family):
        what = (
            f"`{name}` may be prescribed by {base}, which {owner.name} builds on and invivo "
            "cannot read, so nothing was renamed"
        )
        next_step = "If that base lacks it, rename it in the IDE, or make the member PRIVATE first"
        raise InvivoError(Code.UNSUPPORTED, what, next_step)


def _why_fixed(symbol: Symbol) -> str:
    if symbol.page is STANDARD:
        return "prescribed by the standard"
    if symbol.kind is Kind.GLOBALS and not symbol.page.kind:
        return "the name of its file or configuration"
    if why := _of_the_compiler(symbol, symbol.name.upper()):
        return f"prescribed by the compiler, as {why}"
    if symbol.kind and symbol.page.kind and _EXTERNAL.search(symbol.page.text):
        return "prescribed by the runtime, which implements it"
    return ""


def why_taken(symbol: Symbol, name: str) -> str:
    """Why the symbol cannot get this name."""
    key = name.upper()
    if why := _of_the_compiler(symbol, key):
        return f"the compiler would take it for {why}"
    if symbol.page.kind and "__" in key:
        return "names with two underscores in a row are reserved for the compiler"
    if is_operator(key) and (symbol.page.kind or not symbol.parent):
        return "that is an operator of the language"
    return ""


def _of_the_compiler(symbol: Symbol, key: str) -> str:
    parent = symbol.parent
    above = parent.name.upper() if parent else ""
    if symbol.kind is Kind.METHOD and key in _METHODS:
        return "a method that it calls by itself"
    if symbol.kind is Kind.FUNCTION and _CHECK.fullmatch(key):
        return "a function for implicit checks"
    if symbol.kind is Kind.PROGRAM and key == "PLC_PRG" and _is_of_codesys_2(symbol):
        return "the main program"
    if parent and symbol.section in PARAMETERS:
        is_of_a_method = parent.kind is Kind.METHOD and key in _METHODS.get(above, ())
        if is_of_a_method or (parent.kind is Kind.FUNCTION and _CHECK.fullmatch(above)):
            return f"a parameter of {parent.name}"
        if _CONTROLS.get(key) == symbol.section:
            return "the control of a call's execution"
    if symbol.section and _CHART_FLAG.fullmatch(key):
        return "a flag of a sequence chart"
    return ""


def _is_of_codesys_2(symbol: Symbol) -> bool:
    return not symbol.page.kind and symbol.page.name.lower().endswith(".exp")


def _unknown_bases(scopes: Scopes, family: Collection[Symbol]) -> Iterator[tuple[Symbol, str]]:
    """The unreadable bases that may prescribe a method, a property or a method's parameter.

    Overriding goes by the name alone.
    """
    members = [x.parent if x.section in PARAMETERS else x for x in family]
    virtual = (x for x in members if x and x.kind in (Kind.METHOD, Kind.PROPERTY))
    inherited = (x for x in virtual if "PRIVATE" not in getattr(x.node, "modifiers", ()))
    owners = {each.parent for each in inherited if each.name.upper() not in _METHODS}
    for user in scopes.all_units() if owners else ():
        line = scopes.lineage(user)[0]
        if owners.isdisjoint(line):
            continue
        for each in line:
            unit = each.node
            # An interface only adds to those that it extends.
            if not isinstance(unit, Unit) or (each in owners and each.kind is Kind.INTERFACE):
                continue
            if unit.is_open and not unit.blocks and each in owners:
                yield each, "a base in a header that does not parse"
            # A base's own interfaces are met by the base, not by a method that is new below it.
            is_below = not owners.isdisjoint(scopes.lineage(each)[0])
            for base in (*unit.extends, *(unit.implements if is_below else ())):
                is_empty = base.path[-1].key == _WITHOUT_MEMBERS
                if not is_empty and not scopes.type_named(base, each.page):
                    yield each, ".".join(token.text for token in base.path)
