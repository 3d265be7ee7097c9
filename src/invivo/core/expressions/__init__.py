"""The expression language of most targets: the reading half of C, C++, Rust, Go and Java.

The tree has no node for an assignment, and one for a call only where the user allowed calls.
Engines are given the tree, never the text. What cannot be said here cannot be done to a target.
"""

from invivo.core.expressions.lexer import RESULT, uses_result
from invivo.core.expressions.parser import Expression, parse

__all__ = ["RESULT", "Expression", "parse", "uses_result"]
