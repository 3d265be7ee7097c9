"""Compiles a probe's `when` for `engines/ptrace/conditions.py`, which decides it at the hit.

The supervisor drops a hit whose compiled condition is false, so that must be exactly what
`interpreter.py` would say. What would fail there, or is not known here, is left undecided.
"""

from .compiler import compile_condition

__all__ = ["compile_condition"]
