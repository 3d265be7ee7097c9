"""Python expressions as trees, without whatever could change the program."""

import ast
import re
import warnings
from itertools import count
from typing import Any

from invivo.core.errors import InvivoError
from invivo.core.expressions import RESULT, Expression
from invivo.core.expressions.cursor import MAX_DEPTH
from invivo.core.expressions.lexer import syntax_error, too_large
from invivo.targets.runtimes.python.inside.calls import FUNCTIONS, METHODS

_ALLOWED = (
    *(ast.Constant, ast.Name, ast.Attribute, ast.Subscript, ast.Slice, ast.Call),
    *(ast.List, ast.Tuple, ast.Set, ast.Dict, ast.IfExp),
    *(ast.UnaryOp, ast.BinOp, ast.BoolOp, ast.Compare),
    *(ast.unaryop, ast.operator, ast.boolop, ast.cmpop, ast.expr_context),
    *(ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp, ast.comprehension),
)
_LISTED = (
    "Use `evaluate` with calls=true at a stop, or read its fields. Without it there are "
    f"{', '.join(FUNCTIONS)}; and the methods {', '.join(METHODS)}"
)
_RESULT = re.compile(rf"(?<![\w$]){re.escape(RESULT)}(?![\w$])")


def tree_of(source: str, may_call: bool = False) -> dict[str, Any]:
    """The tree that the agent takes. One that may call is only its text, which Python compiles."""
    text = Expression(source).text
    tree = _parsed(text)
    if not may_call:
        return _data(tree, text, 0)
    for node in ast.walk(tree):
        if problem := _problem_with_calls(node):
            raise syntax_error(text, _column(node, text), problem, "`set_value` changes a variable")
    return {"node": "Source", "text": text}


def _parsed(text: str) -> ast.expr:
    # Python parses another name in place of `$return`. It is as long, so columns stay right.
    stand_in = next(name for n in count() if (name := f"_{n:06}") not in text)
    python = _RESULT.sub(stand_in, text)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(python, mode="eval").body
    except (SyntaxError, ValueError) as error:
        column = max((getattr(error, "offset", None) or 1) - 1, 0)
        if _is_a_statement(python):
            problem = "a statement would change the target"
            raise syntax_error(text, column, problem, "Expressions only read") from None
        raise syntax_error(text, column, f"Python's {getattr(error, 'msg', error)}") from None
    except (RecursionError, MemoryError):
        raise _too_deep(text) from None
    for node in ast.walk(tree) if python != text else ():
        match node:
            case ast.Name(id=name) if name == stand_in:
                node.id = RESULT
            case ast.Attribute(attr=name) if name == stand_in:
                column = _column(node, text) + len(ast.get_source_segment(python, node) or "")
                raise syntax_error(text, column - len(RESULT), f"`{RESULT}` is no attribute")
            case ast.Constant(value=str(value)):
                node.value = value.replace(stand_in, RESULT)
            case ast.Constant(value=bytes(value)):
                node.value = value.replace(stand_in.encode(), RESULT.encode())
    return tree


def _column(node: ast.AST, text: str) -> int:
    """Python counts a node's column in bytes."""
    return len(text.encode()[: getattr(node, "col_offset", 0)].decode(errors="ignore"))


def _is_a_statement(text: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            return bool(ast.parse(text).body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False


def _data(node: ast.AST, text: str, depth: int) -> dict[str, Any]:
    if depth > MAX_DEPTH:
        raise _too_deep(text)
    if problem := _problem(node):
        next_step = _LISTED if isinstance(node, ast.Call) else "Expressions only read"
        raise syntax_error(text, _column(node, text), problem, next_step)
    if isinstance(node, ast.Constant):
        if isinstance(node.value, bytes):
            return {"node": "Constant", "bytes": node.value.hex()}
        return {"node": "Constant", "value": node.value}

    def part(value: object) -> object:
        if isinstance(value, list):
            return list(map(part, value))
        return _data(value, text, depth + 1) if isinstance(value, ast.AST) else value

    return {"node": type(node).__name__, **{name: part(x) for name, x in ast.iter_fields(node)}}


def _problem_with_calls(node: ast.AST) -> str:
    match node:
        case ast.NamedExpr():
            return "`:=` would change the target"
        case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
            return "this loop variable would change the target"
        case ast.Await() | ast.Yield() | ast.YieldFrom():
            return f"`{type(node).__name__[:5].lower()}` would suspend the stopped function"
        case ast.Name(id=name) if name == RESULT:
            return f"`{RESULT}` is for a probe on a function"
    return ""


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


def _too_deep(text: str) -> InvivoError:
    return too_large(text, f"nests more than {MAX_DEPTH} levels")
