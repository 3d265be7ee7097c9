"""Runs a cell in the pad's process, and formats its value or what it raised."""

import ast
import inspect
import linecache
import os
import re
import traceback
from types import FrameType
from typing import Any

from invivo.agents.toolbox import Result, as_json

_NAME = "<cell "
_LONGEST = 256 << 10
_OWN_MODULE = re.compile(r"\binvivo\.agents\.[a-z.]+(?=[A-Z])")
_OURS = os.path.dirname(os.path.dirname(__file__))


async def run_cell(number: int, code: str, variables: dict[str, Any]) -> object:
    """Run a cell, and return the value of its last statement if that is an expression."""
    name = f"{_NAME}{number}>"
    linecache.cache[name] = len(code), None, code.splitlines(keepends=True), name
    statements = compile(code, name, "exec", ast.PyCF_ONLY_AST)
    assert isinstance(statements, ast.Module)
    pieces: list[tuple[Any, str]] = [(statements, "exec")]
    if statements.body and isinstance(last := statements.body[-1], ast.Expr):
        statements.body.pop()
        pieces.append((ast.Expression(last.value), "eval"))
    value = None
    for each in [compile(x, name, mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT) for x, mode in pieces]:
        value = eval(each, variables)
        if each.co_flags & inspect.CO_COROUTINE:
            value = await value
    if value is not None:
        variables["_"] = value
    return value


def is_in_cell(frame: FrameType | None) -> bool:
    return any(x.f_code.co_filename.startswith(_NAME) for x, _ in traceback.walk_stack(frame))


def shown(value: object) -> str:
    """Format a cell's value. A tool's result reads better as its text."""
    if inspect.iscoroutine(value):
        return f"{value!r}: it has not run, so put `await` before it"
    return _bounded(value.text if isinstance(value, Result) else repr(value))


def as_data(value: object) -> Any:
    try:
        return as_json(value)
    except (TypeError, ValueError, RecursionError):
        return None


def format_traceback(error: BaseException) -> str:
    """Format a traceback without the pad's own frames."""
    whole = traceback.TracebackException.from_exception(error)
    waiting = [whole]
    while waiting:
        each = waiting.pop()
        each.stack[:] = [x for x in each.stack if not x.filename.startswith(_OURS)]
        waiting += filter(None, [each.__cause__, each.__context__, *(each.exceptions or ())])
    return _bounded(_OWN_MODULE.sub("", "".join(whole.format())).rstrip())


def _bounded(text: str) -> str:
    text = text.encode(errors="backslashreplace").decode()
    if (excess := len(text) - _LONGEST) <= 0:
        return text
    return f"{text[: _LONGEST // 2]}\n… {excess:,} characters left out …\n{text[-_LONGEST // 2 :]}"
