"""Python expressions as trees, without whatever could change the program."""

import ast
import warnings
from typing import Any

from invivo.core.errors import Code, InvivoError
from invivo.core.expressions import Expression
from invivo.core.expressions.lexer import syntax_error
from invivo.core.expressions.parser import MAX_DEPTH
from invivo.targets.runtimes.python.inside.calls import FUNCTIONS, METHODS

_ALLOWED = (
    *(ast.Constant, ast.Name, ast.Attribute, ast.Subscript, ast.Slice, ast.Call),
    *(ast.List, ast.Tuple, ast.Set, ast.Dict, ast.IfExp),
    *(ast.UnaryOp, ast.BinOp, ast.BoolOp, ast.Compare),
    *(ast.unaryop, ast.operator, ast.boolop, ast.cmpop, ast.expr_context),
    *(ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp, ast.comprehension),
)
_LISTED = f"Read its fields, or use {', '.join(FUNCTIONS)}; or the methods {', '.join(METHODS)}"


def tree_of(source: str) -> dict[str, Any]:
    text = Expression(source).text
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, mode="eval").body
    except (SyntaxError, ValueError) as error:
        column = max((getattr(error, "offset", None) or 1) - 1, 0)
        if _is_a_statement(text):
            problem = "a statement would change the target"
            raise syntax_error(text, column, problem, "Expressions only read") from None
        raise syntax_error(text, column, f"Python's {getattr(error, 'msg', error)}") from None
    except (RecursionError, MemoryError):
        raise _too_deep() from None
    return _data(tree, text, 0)


def _is_a_statement(text: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            return bool(ast.parse(text).body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False


def _data(node: ast.AST, text: str, depth: int) -> dict[str, Any]:
    if depth > MAX_DEPTH:
        raise _too_deep()
    if problem := _problem(node):
        next_step = _LISTED if isinstance(node, ast.Call) else "Expressions only read"
        raise syntax_error(text, getattr(node, "col_offset", 0), problem, next_step)
    if isinstance(node, ast.Constant):
        if isinstance(node.value, bytes):
            return {"node": "Constant", "bytes": node.value.hex()}
        return {"node": "Constant", "value": node.value}

    def part(value: object) -> object:
        if isinstance(value, list):
            return list(map(part, value))
        return _data(value, text, depth + 1) if isinstance(value, ast.AST) else value

    return {"node": type(node).__name__, **{name: part(x) for name, x in ast.iter_fields(node)}}


def _problem(node: ast.AST) -> str:
    match node:
        case ast.NamedExpr():
            return "`:=` would change the target"
        case ast.Call(func=ast.Name(id=name)) if name in FUNCTIONS:
            return "a keyword argument" if node.keywords else ""
        case ast.Call(func=ast.Attribute(attr=name)) if name in METHODS:
            return "a keyword argument" if node.keywords else ""
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return f"calling `{name}` would run code in the target"
        case ast.Call():
            return "this call would run code in the target"
        case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
            return "this loop variable would change the target"
        case ast.Constant(value=value) if isinstance(value, complex) or value is ...:
            return "an unsupported literal"
        case ast.Dict() if None in node.keys:
            return "`**`"
        case ast.BinOp(op=ast.MatMult()):
            return "`@`"
    return "" if isinstance(node, _ALLOWED) else f"an unsupported {type(node).__name__}"


def _too_deep() -> InvivoError:
    what = f"an expression nests more than {MAX_DEPTH} levels"
    return InvivoError(Code.TOO_LARGE, what, "Split it")
