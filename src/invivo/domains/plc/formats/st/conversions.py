"""The types of literals and operations, and which types plainly do not go together."""

from invivo.domains.plc.formats.st.code import COMPARISONS, LOGIC
from invivo.domains.plc.formats.st.lexer import T, Token
from invivo.domains.plc.formats.st.scopes import UNKNOWN, Scopes, Shape
from invivo.domains.plc.formats.st.standard import ELEMENTARY, TypeClass

BOOL = Shape(TypeClass.BOOL, "BOOL")
_INTEGER = Shape(TypeClass.INTEGER, "an integer")
# These two literals are truth values as well.
_BIT = Shape(TypeClass.INTEGER, "0 or 1")
_PREFIXES = {"T": "TIME", "LT": "LTIME", "D": "DATE", "LD": "LDATE"}
_WHOLE = {TypeClass.INTEGER, TypeClass.ENUM, TypeClass.POINTER}
_NUMERIC = _WHOLE | {TypeClass.REAL}


def literal(token: Token) -> Shape:
    if token.kind is T.WORD:
        return BOOL
    if token.kind is T.STRING:
        return Shape(TypeClass.STRING, "a string")
    if token.kind is T.NUMBER:
        if "#" not in token.key and ("." in token.key or "E" in token.key):
            return Shape(TypeClass.REAL, "a real number")
        return _BIT if token.key in ("0", "1") else _INTEGER
    prefix = token.key.partition("#")[0]
    prefix = _PREFIXES.get(prefix, prefix)
    return Shape(ELEMENTARY.get(prefix, TypeClass.UNKNOWN), prefix)


def chained(operators: set[str], operands: list[Shape]) -> Shape:
    classes = {each.type_class for each in operands}
    if not operators:
        return operands[0]
    if operators & COMPARISONS or (operators <= LOGIC and classes == {TypeClass.BOOL}):
        return BOOL
    if not operators & LOGIC and classes <= {TypeClass.INTEGER, TypeClass.REAL}:
        real = next((each for each in operands if each.type_class is TypeClass.REAL), None)
        return real or (UNKNOWN if "**" in operators else _INTEGER)
    return UNKNOWN


def fits(scopes: Scopes, value: Shape, target: Shape) -> bool:
    """Whether `value` can be assigned to `target` in any dialect, without a conversion."""
    if TypeClass.UNKNOWN in (value.type_class, target.type_class):
        return True
    if value is _BIT and target.type_class in (TypeClass.BOOL, TypeClass.INSTANCE):
        return True
    if value.type_class is target.type_class is TypeClass.STRUCT and value.symbol and target.symbol:
        line, is_open = scopes.lineage(value.symbol)
        return is_open or target.symbol.name.upper() in (each.name.upper() for each in line)
    is_converted = value.type_class in _WHOLE and target.type_class in _NUMERIC
    return is_converted or value.type_class is target.type_class
