"""Outlines the loops of any language from ast-grep's syntax tree. Its grammars name nodes alike."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from invivo.engines import astgrep
from invivo.targets.common.loops import outline
from invivo.targets.common.loops.outline import Node, Role

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_LOOP = re.compile(
    r"(?:while|do|do_while|loop|for|enhanced_for|for_in|foreach)_(?:statement|expression)"
    r"|for_range_loop"
)
_FUNCTION = re.compile(
    r"(?:function|method|constructor|class)_(?:definition|declaration|item)|func_literal"
    r"|(?:lambda|closure|function)_expression|lambda|lambda_literal|arrow_function|async_block"
)
_BRANCH = re.compile(r"(?:if|match|when|try)_statement|(?:if|match|when)_expression|elif_clause")
_SWITCH = re.compile(r"\w*switch_(?:statement|expression)|select_statement")
_JUMP = re.compile(r"(?:break|continue|return|throw|raise|goto|jump)_(?:statement|expression)")
_ASSIGNMENT = re.compile(
    r"(?:augmented_)?assignment(?:_expression|_statement)?|compound_assignment_expr"
    r"|(?:short_var|let)_declaration|(?:init|variable)_declarator|var_spec|let_condition"
    r"|named_expression"
)
_COUNTING = re.compile(r"(?:update|postfix|prefix)_expression|(?:inc|dec)_statement")
_MEMBER = re.compile(r"(?:field|selector|navigation|member)_expression|field_access|attribute")
_ELEMENT = re.compile(r"(?:subscript|index|indexing|slice)_expression|array_access|subscript")
_CALL = re.compile(r"call(?:_expression)?|method_invocation")
_NAMES = ("identifier", "simple_identifier", "this", "self")
# Types, labels and patterns are no variables, and a path with `::` is nearly always a constant.
_IGNORED = re.compile(
    r"\w*type\w*(?<!_expression)(?<!_statement)|label|\w*_pattern|(?:scoped|qualified)_identifier"
    r"|sizeof_expression|\w*comment"
)
_NAME = re.compile(r"[^\W\d]\w*")


class TreeFile:
    """A parsed file. It raises `InvivoError` if ast-grep is not installed."""

    def __init__(self, text: str, language: str) -> None:
        self._root = astgrep.parse(text, language)

    def loops_around(self, line: int) -> list[Node]:
        """The loops of the function at this line that hold it, the outermost first."""
        found: list[SgNode] = []
        waiting = [self._root]
        while waiting:
            node = waiting.pop()
            if _FUNCTION.fullmatch(node.kind()) and line > _lines(node).start:
                found.clear()
            elif _LOOP.fullmatch(node.kind()):
                found.append(node)
            waiting += (each for each in _children(node) if line in _lines(each))
        return list(map(_loop, found))


def _lines(node: "SgNode") -> range:
    span = node.range()
    return range(span.start.line + 1, span.end.line + 2)


def _children(node: "SgNode") -> "list[SgNode]":
    return [x for x in node.children() if x.is_named() and not x.kind().endswith("comment")]


def _field(node: "SgNode", *names: str) -> "SgNode | None":
    return next(filter(None, map(node.field, names)), None)


def _text(node: "SgNode") -> str:
    return " ".join(node.text().split())


def _all(nodes: "Iterable[SgNode | None]") -> list[Node]:
    return [each for node in nodes if node for each in _outline(node)]


def _without(nodes: "Iterable[SgNode]", *others: "SgNode | None") -> "list[SgNode]":
    spans = {astgrep.span_of(each) for each in others if each}
    return [each for each in nodes if astgrep.span_of(each) not in spans]


def _loop(node: "SgNode") -> Node:
    parts = _children(node)
    # Kotlin's grammar names no fields.
    body = node.field("body") or next((x for x in parts if x.kind().endswith("_body")), None)
    rest = _without(parts, body, node.field("alternative"))
    header = next((x for x in rest if x.kind() in ("for_clause", "range_clause")), node)
    items, collection = _field(header, "left", "pattern", "declarator", "name"), None
    if rest and rest[0].kind().endswith("variable_declaration") and not node.field("body"):
        items, collection = rest[0], rest[-1]
    if collection := collection or _field(header, "right", "value"):
        head, inner = _outline(collection), _all([body])
        return outline.for_each(_declared(items), _text(collection), head, inner, _lines(node))
    if header is not node:
        rest = _children(header)
    updates = [*header.field_children("update"), *header.field_children("increment")]
    starts = [*header.field_children("initializer"), *header.field_children("init")]
    condition = _all(_without(rest, *updates, *starts))
    return Node(Role.LOOP, "", condition, _all([*updates, body]), lines=_lines(node))


def _declared(pattern: "SgNode | None") -> list[str]:
    """The variables that a pattern binds. A capital begins a type or a variant."""
    names = _NAME.findall(pattern.text().partition(": ")[0]) if pattern else []
    return [each for each in names if not each[0].isupper() and each not in ("mut", "ref", "_")]


def _outline(node: "SgNode") -> list[Node]:
    kind = node.kind()
    if _LOOP.fullmatch(kind):
        return [_loop(node)]
    if _FUNCTION.fullmatch(kind) or _IGNORED.fullmatch(kind):
        return []
    if _BRANCH.fullmatch(kind) or _SWITCH.fullmatch(kind):
        condition = _field(node, "condition", "value", "subject")
        role = Role.SWITCH if _SWITCH.fullmatch(kind) else Role.BRANCH
        return [Node(role, "", _all([condition]), _all(_without(_children(node), condition)))]
    if _JUMP.fullmatch(kind):
        word = node.text().rstrip("; ")
        return [Node({"break": Role.BREAK, "continue": Role.CONTINUE}.get(word, Role.EXIT))]
    if _ASSIGNMENT.fullmatch(kind):
        return _assignments(node)
    if _COUNTING.fullmatch(kind) and (operator := re.search(r"\+\+|--", node.text())):
        return [outline.assignment(_text(_children(node)[0]), operator[0], "", ())]
    return _expression(node)


def _expression(node: "SgNode") -> list[Node]:
    kind, parts = node.kind(), _children(node)
    if kind in _NAMES:
        return outline.read(node.text())
    if _MEMBER.fullmatch(kind) and parts:
        name = parts[-1].text().lstrip("?.")
        return outline.member(_text(node), name, _outline(parts[0]), _text(parts[0]))
    if _ELEMENT.fullmatch(kind) or (parts and node.children()[0].kind() == "*"):
        return outline.read(_text(node), _all(parts))
    if _CALL.fullmatch(kind) and parts:
        callee = node.field("name") or parts[0]
        receiver = node.field("object")
        if _MEMBER.fullmatch(callee.kind()):
            receiver, *_, callee = _children(callee)
        name = re.split(r"\.|::", callee.text())[-1]
        return outline.call(_text(node), name, _all([receiver, parts[-1]]))
    if kind == "macro_invocation":
        return [Node(Role.CALL, parts[0].text())]
    return _all(parts)


def _assignments(node: "SgNode") -> list[Node]:
    parts = _children(node)
    if len(parts) < 2:
        return []
    target, value = parts[0], _field(node, "right", "value") or parts[-1]
    operator = next((x.kind() for x in node.children() if x.kind().endswith("=")), "=")
    if "assignment" in node.kind():
        listed = _children(target) if target.kind().endswith("_list") else [target]
        targets = list(map(_text, listed))
    else:
        targets = _declared(node.field("pattern") or target)
    reads = _outline(value)
    return [outline.assignment(each, operator, _text(value), reads) for each in targets] or reads
