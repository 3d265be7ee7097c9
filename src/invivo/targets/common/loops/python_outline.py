"""Outlines Python's loops with its own parser, which needs no extra."""

import ast
import warnings
from collections.abc import Iterable

from invivo.targets.common.loops import outline
from invivo.targets.common.loops.outline import Node, Role

_FUNCTIONS = ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef
_LOOPS = ast.While, ast.For, ast.AsyncFor
_OPERATORS = {ast.Add: "+=", ast.Sub: "-="}


class PythonFile:
    """A parsed file. It raises `SyntaxError` for what this Python cannot parse."""

    def __init__(self, text: str) -> None:
        with warnings.catch_warnings(action="ignore"):
            self._module = ast.parse(text)

    def loops_around(self, line: int) -> list[Node]:
        """The loops of the function at this line that hold it, the outermost first."""
        found: list[ast.AST] = []
        waiting: list[ast.AST] = [self._module]
        while waiting:
            node = waiting.pop()
            if isinstance(node, _FUNCTIONS) and line > node.lineno:
                found.clear()
            elif isinstance(node, _LOOPS) and line in _lines(node):
                found.append(node)
            waiting += (x for x in ast.iter_child_nodes(node) if _may_hold(x, line))
        return [_outline(each)[0] for each in found]


def _may_hold(node: ast.AST, line: int) -> bool:
    if isinstance(node, ast.stmt):
        return node.lineno <= line <= (node.end_lineno or 0)
    return isinstance(node, ast.ExceptHandler | ast.match_case)


def _lines(loop: ast.While | ast.For | ast.AsyncFor) -> range:
    """Its `else` runs after it."""
    return range(loop.lineno, (loop.body[-1].end_lineno or 0) + 1)


def _all(nodes: Iterable[ast.AST | None]) -> list[Node]:
    return [each for node in nodes if node for each in _outline(node)]


def _outline(node: ast.AST) -> list[Node]:
    match node:
        case ast.While():
            loop = Node(Role.LOOP, "", _outline(node.test), _all(node.body), lines=_lines(node))
            return [loop, *_all(node.orelse)]
        case ast.For() | ast.AsyncFor():
            head, body = _outline(node.iter), _all(node.body)
            items, collection = _targets(node.target), ast.unparse(node.iter)
            loop = outline.for_each(items, collection, head, body, _lines(node))
            return [loop, *_all(node.orelse)]
        case ast.If():
            return [Node(Role.BRANCH, "", _outline(node.test), _all([*node.body, *node.orelse]))]
        case ast.Match():
            return [Node(Role.BRANCH, "", _outline(node.subject), _all(node.cases))]
        case ast.Try():
            # Any statement after its first may be passed over.
            return [Node(Role.BRANCH, body=_all(ast.iter_child_nodes(node)))]
        case ast.Break():
            return [Node(Role.BREAK)]
        case ast.Continue():
            return [Node(Role.CONTINUE)]
        case ast.Return() | ast.Raise():
            return [Node(Role.EXIT)]
        case ast.Assign(targets=[target, *_], value=value):
            return _assignments(target, "=", value)
        case ast.NamedExpr(target, value) | ast.AnnAssign(target, _, ast.expr() as value):
            return _assignments(target, "=", value)
        case ast.AugAssign():
            return _assignments(node.target, _OPERATORS.get(type(node.op), "*="), node.value)
        case ast.Lambda() | ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return []
    return _expression(node)


def _expression(node: ast.AST) -> list[Node]:
    match node:
        case ast.Name():
            return outline.read(node.id)
        case ast.Attribute(value, name):
            return outline.member(ast.unparse(node), name, _outline(value), ast.unparse(value))
        case ast.Subscript():
            return outline.read(ast.unparse(node), _all([node.value, node.slice]))
        case ast.Call(func=ast.Attribute(receiver, name)):
            operands = _all([receiver, *node.args, *node.keywords])
            return outline.call(ast.unparse(node), name, operands)
        case ast.Call(func=ast.Name("isinstance")):
            return _all(node.args[:1])
        case ast.Call():
            operands = _all([*node.args, *node.keywords])
            return outline.call(ast.unparse(node), ast.unparse(node.func), operands)
    return _all(ast.iter_child_nodes(node))


def _assignments(target: ast.expr, operator: str, value: ast.expr) -> list[Node]:
    text, reads = ast.unparse(value), _outline(value)
    return [outline.assignment(each, operator, text, reads) for each in _targets(target)]


def _targets(target: ast.expr) -> list[str]:
    if isinstance(target, ast.Tuple | ast.List):
        return [each for part in target.elts for each in _targets(part)]
    return [ast.unparse(target.value if isinstance(target, ast.Starred) else target)]
