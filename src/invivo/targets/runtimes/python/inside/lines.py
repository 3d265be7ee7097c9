"""A probe's line, and the code objects that it is meant for.

One line can have code in several: the function's own, and its lambdas and comprehensions.
"""

from __future__ import annotations

import ast
import os
import warnings
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any, NamedTuple

from . import instructions, passes
from .instructions import IS_A_FUNCTION
from .objects import RequestError
from .passes import Bytecode, Point

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_STATEMENTS = (ast.stmt, ast.ExceptHandler, ast.match_case)
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


class Binding(NamedTuple):
    """The points of a line in one code object."""

    points: dict[int, Point]
    # The code is a lambda or a comprehension, which does not have all names of its line.
    is_inner: bool = False
    # A call that the line itself makes is a part of that pass.
    only_from_elsewhere: bool = False


class Line:
    """A line for a probe whose expressions use `names`. `owner` is the outermost code on it."""

    def __init__(self, tree: ast.Module, owner: CodeType, number: int, names: set[str]) -> None:
        self.owner, self.number, self._names = owner, number, names
        self._statements = [
            x for x in ast.walk(tree) if isinstance(x, _STATEMENTS) and self.number in _head(x)
        ]
        heads = [*map(_head, self._statements), range(self.number, self.number + 1)]
        self._head = range(min(x.start for x in heads), max(x.stop for x in heads))
        # Leaving a `with` comes back to its line.
        ends = [
            x.end_lineno or 0 for x in self._statements if isinstance(x, ast.With | ast.AsyncWith)
        ]
        self._extent = range(self._head.start, max([self._head.stop - 1, *ends]) + 1)
        self._inner_names = set(self._bound_names())
        # The names that some code object of the line has.
        self.names = self._inner_names | instructions.locals_of(self.owner)

    @classmethod
    def find(cls, file: str, wanted: int, names: set[str]) -> Line | None:
        """The first line with code from there on."""
        tree, module = _compile(file)
        # The line of a `def` is the outer code's.
        owners = {
            number: code
            for code in reversed(list(instructions.family(module)))
            for _start, _end, number in code.co_lines()
            if number and number >= wanted and (number > code.co_firstlineno or code is module)
        }
        return cls(tree, owners[min(owners)], min(owners), names) if owners else None

    def bind(self, code: CodeType) -> Binding | None:
        """For a code object of the line's file."""
        is_inner = code.co_name != "<module>" and code.co_firstlineno in self._head
        if is_inner and not _is_called_or_iterated(code):
            return None
        if not (is_inner or any(line == self.number for _, _, line in code.co_lines())):
            return None
        if wanted := self._names & self._inner_names:
            return self._bind_by_name(code, wanted, is_inner)
        bytecode = Bytecode(code)
        if not is_inner or _key(code) == _key(self.owner):
            return Binding(self._passes(bytecode), is_inner)
        hidden = instructions.locals_of(self.owner) - {*code.co_freevars, *code.co_varnames}
        if _is_a_comprehension(code) or self._names & hidden:
            return None
        return Binding(self._passes(bytecode), True, only_from_elsewhere=True)

    def outer_frames(self, frame: FrameType) -> Iterator[FrameType]:
        """The frames below this one that run the line's statement, out to the one that owns it."""
        caller = frame.f_back
        while caller is not None:
            code = caller.f_code
            if code.co_filename == frame.f_code.co_filename and caller.f_lineno in self._head:
                is_inner = code.co_name != "<module>" and code.co_firstlineno in self._head
                if not is_inner or _is_a_comprehension(code) or _key(code) == _key(self.owner):
                    yield caller
                if not is_inner:
                    return
            caller = caller.f_back

    def _bind_by_name(self, code: CodeType, wanted: set[str], is_inner: bool) -> Binding | None:
        """The probe is for the loop or the lambda whose variable it names."""
        nested = (x for x in instructions.family(code) if x is not code)
        if is_inner and any(wanted & instructions.locals_of(each) for each in nested):
            return None
        bytecode = Bytecode(code)
        points = bytecode.passes(self.number, self._extent)
        if turns := [each for each in bytecode.turns(self._head) if each.names & wanted]:
            turn = turns[-1]
            if turn.line == self.number or not points or min(points) < turn.offset:
                points = {turn.offset: passes.PASS}
            return Binding(points, True)
        if not wanted & set(instructions.parameters(code)):
            return None
        if is_inner and not points:
            points = {bytecode.all[0].offset: passes.PASS}
        return Binding(points, True)

    def _passes(self, bytecode: Bytecode) -> dict[int, Point]:
        line, turns = self.number, []
        for each in self._statements:
            if isinstance(each, ast.For | ast.AsyncFor) and each.body[0].lineno == line:
                names = set(_names_in(each.target))
                turns += [x.offset for x in bytecode.turns(self._head) if x.names == names][:1]
            elif isinstance(each, ast.While) and each.body[0].lineno == line:
                turns += bytecode.body_of_while(line, each.body[0].col_offset)
        if turns:
            return bytecode.passes_of_a_loop(line, self._extent, turns)
        return bytecode.passes(line, self._extent)

    def _bound_names(self) -> Iterator[str]:
        """The variables that the line's loops, lambdas and comprehensions bind."""
        for statement in self._statements:
            if isinstance(statement, ast.For | ast.AsyncFor):
                yield from _names_in(statement.target)
            elif isinstance(statement, _FUNCTIONS) and statement.body[0].lineno == self.number:
                yield from _parameters(statement.args)
            for each in (x for part in _parts(statement) for x in ast.walk(part)):
                if not isinstance(each, (ast.Lambda, *_COMPREHENSIONS)):
                    continue
                if not each.lineno <= self.number <= (each.end_lineno or 0):
                    continue
                if isinstance(each, ast.Lambda):
                    yield from _parameters(each.args)
                else:
                    yield from (x for loop in each.generators for x in _names_in(loop.target))


def _compile(file: str) -> tuple[ast.Module, CodeType]:
    try:
        with open(file, "rb") as stream, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            source = stream.read()
            return ast.parse(source, file), compile(source, file, "exec", dont_inherit=True)
    except (OSError, SyntaxError, ValueError) as error:
        what = f"{os.path.basename(file)} cannot be compiled: {error}"
        raise RequestError("bad_file", what, "`run` it without probes to see why") from None


def _parts(statement: ast.AST) -> Iterator[ast.AST]:
    """What a statement has besides the statements in it."""
    for name, value in ast.iter_fields(statement):
        if name not in _BLOCKS:
            yield from (
                x for x in (value if type(value) is list else [value]) if isinstance(x, ast.AST)
            )


def _head(statement: Any) -> range:
    """The lines of a statement, without those of the statements in it."""
    if not any(hasattr(statement, each) for each in _BLOCKS):
        return range(statement.lineno, statement.end_lineno + 1)
    nodes: list[Any] = [x for part in _parts(statement) for x in ast.walk(part)]
    lines = [x for each in nodes if hasattr(each, "lineno") for x in (each.lineno, each.end_lineno)]
    lines += [statement.lineno] if hasattr(statement, "lineno") else []
    return range(min(lines), max(lines) + 1)


def _names_in(target: ast.AST) -> Iterator[str]:
    names = (each for each in ast.walk(target) if isinstance(each, ast.Name))
    return (each.id for each in names if isinstance(each.ctx, ast.Store))


def _parameters(arguments: ast.arguments) -> Iterator[str]:
    return (each.arg for each in ast.iter_child_nodes(arguments) if isinstance(each, ast.arg))


def _key(code: CodeType) -> tuple[str, int]:
    return code.co_name, code.co_firstlineno


def _is_a_comprehension(code: CodeType) -> bool:
    return code.co_name == "<genexpr>" or code.co_name.endswith("comp>")


def _is_called_or_iterated(code: CodeType) -> bool:
    """The body of a class is not, nor what the compiler makes of annotations and generics."""
    is_made_up = code.co_name == "__annotate__" or code.co_name.startswith("<generic")
    return bool(code.co_flags & IS_A_FUNCTION) and not is_made_up
