"""The steps of an expression."""

from collections.abc import Iterator

from invivo.core.expressions import nodes


def steps_of(tree: nodes.Node) -> Iterator[nodes.Node]:
    return (each for each in nodes.walk(tree) if isinstance(each, nodes.Node))


def operands_in(tree: nodes.Node) -> Iterator[nodes.Node]:
    """The operands that `tree` subscripts, queries or compares: maybe containers or strings."""
    for step in steps_of(tree):
        match step:
            case nodes.Index(operand, _) | nodes.Range(operand, _, _):
                yield operand
            case nodes.Query(_, arguments):
                yield from arguments
            case nodes.Binary("==" | "!=", left, right):
                yield from (left, right)
