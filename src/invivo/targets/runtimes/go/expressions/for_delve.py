"""Expressions as the text that Delve takes."""

from fractions import Fraction

from invivo.core.expressions import RESULT
from invivo.core.text import octets
from invivo.formats.go_literals import float_text
from invivo.targets.runtimes.go.expressions import syntax
from invivo.targets.runtimes.go.expressions.arithmetic import COMPARISONS, Scalar
from invivo.targets.runtimes.go.expressions.syntax import Node

# Up to here, a float32 holds every integer.
_EXACT = 1 << 24
_AS_GO = ("&&", "||", "!", "%", "&", "|", ">>", *COMPARISONS)


def literal(scalar: Scalar) -> str:
    value = scalar.typed().value if scalar.as_type else scalar.value
    if isinstance(value, bytes):
        return f'"{octets(value)}"'
    if isinstance(value, Fraction | float):
        text = float_text(float(value), 64)
        return f"{text}.0" if text.lstrip("-").isdecimal() else text
    return "nil" if value is None else str(value).lower()


def parenthesised(text: str) -> str:
    """An expression that a selector or a subscript can follow."""
    return f"({text})" if text.startswith(("*", "&", "-")) else text


def text_of(node: Node | None) -> str:
    match node:
        case syntax.Literal(value):
            return literal(value)
        case syntax.Name(name):
            return name
        case syntax.Selector(operand, name):
            return f"{text_of(operand)}.{name}"
        case syntax.Assertion(operand, type_name):
            return f"{text_of(operand)}.({type_name})"
        case syntax.Index(operand, key):
            return f"{text_of(operand)}[{text_of(key)}]"
        case syntax.Slice(operand, low, high):
            return f"{text_of(operand)}[{text_of(low)}:{text_of(high)}]"
        case syntax.Unary(operator, operand):
            return f"({operator}{text_of(operand)})"
        case syntax.Binary(operator, left, right):
            return f"({text_of(left)} {operator} {text_of(right)})"
        case syntax.Builtin(name, operand):
            return f"{name if name.isidentifier() else f'({name})'}({text_of(operand)})"
        case syntax.Call(function, arguments):
            return f"{text_of(function)}({', '.join(map(text_of, arguments))})"
    return ""


def condition(when: Node) -> str:
    """The parts of a condition that Delve decides as Go would. It saves a stop if they fail."""
    if isinstance(when, syntax.Binary) and when.operator == "&&":
        return " && ".join(filter(None, map(condition, (when.left, when.right))))
    return text_of(when) if _is_exact(when) else ""


def _is_exact(node: Node, is_an_integer: bool = False) -> bool:
    """`is_an_integer` says that the place of the node allows no other type."""
    match node:
        case syntax.Literal(Scalar(value)):
            is_large = isinstance(value, int) and abs(value) > _EXACT and not is_an_integer
            return not (is_large or isinstance(value, Fraction))
        case syntax.Name(name):
            return name != RESULT
        case syntax.Unary("-", syntax.Literal() as operand):
            return _is_exact(operand)
        case syntax.Binary("+" | "*", left, right):
            return is_an_integer and _is_exact(left, True) and _is_exact(right, True)
        case syntax.Binary(operator, left, right):
            are_integers = operator in ("%", "&", "|", ">>")
            return operator in _AS_GO and all(_is_exact(x, are_integers) for x in (left, right))
        case syntax.Unary(operator, operand):
            return operator in ("!", "*") and _is_exact(operand)
        case syntax.Builtin(name, operand):
            return name == "len" and _is_exact(operand)
        case syntax.Selector() | syntax.Index() | syntax.Assertion():
            return all(map(_is_exact, syntax.operands(node)))
    return False
