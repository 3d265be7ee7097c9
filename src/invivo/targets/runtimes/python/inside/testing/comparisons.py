"""The expected and the actual value of an `assert a == b` or an `assertEqual(a, b)` that failed."""

from __future__ import annotations

import ast
import linecache
import pprint
import re
import textwrap

from .. import frames

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import FrameType

    # The texts of the two operands of a comparison that failed.
    Compared = tuple[str, str]

_MAX_STATEMENT_LINES = 100
_MAX_TEXT = 4 << 20
_WIDTH = 72
# Python 3.10 reports the subtests of a test only at its end.
_MAX_KEPT = 32
_NAMES_THE_EXPECTED = re.compile(r"expect|want|golden", re.IGNORECASE)
# The methods of `TestCase`, each with the names of its two values.
_EQUALITY_METHODS = {
    "assertEqual": ("first", "second"),
    "assertMultiLineEqual": ("first", "second"),
    "assertDictEqual": ("d1", "d2"),
    "assertListEqual": ("list1", "list2"),
    "assertSetEqual": ("set1", "set2"),
    "assertTupleEqual": ("tuple1", "tuple2"),
}
# The operands and message of each `assertEqual` that has failed, by the id of its frame.
_failed_methods: dict[int, tuple[Compared, str]] = {}


def texts_of(first: object, second: object) -> Compared | None:
    """Call it as the comparison fails: a `finally` or a `tearDown` may change its operands."""
    try:
        texts = _as_texts(first, second)
    except Exception:
        # The values are the program's, and so is their `repr`.
        return None
    return texts if texts[0] != texts[1] and max(map(len, texts)) <= _MAX_TEXT else None


def keep_operands(frame: FrameType) -> None:
    """A method of `TestCase` is about to fail in this frame."""
    while frame.f_back and _is_unittests(frame.f_back):
        frame = frame.f_back
    if len(_failed_methods) >= _MAX_KEPT:
        del _failed_methods[next(iter(_failed_methods))]
    _failed_methods.pop(id(frame), None)
    if names := _EQUALITY_METHODS.get(frame.f_code.co_name):
        own = frame.f_locals
        if texts := texts_of(own[names[0]], own[names[1]]):
            _failed_methods[id(frame)] = texts, own["msg"] if type(own["msg"]) is str else ""


def difference(
    error: BaseException, places: Sequence[tuple[FrameType, int]], compared: Compared | None
) -> tuple[str, str, str] | None:
    """The expected value, the actual one, and the message that the test's author gave."""
    if type(error) is not AssertionError:
        return None
    try:
        found = _of_a_method(places) or _of_an_assert(error, places, compared)
    except Exception:
        # The source may be gone, or have changed.
        return None
    if found is None:
        return None
    (actual, expected), operands, message = found
    if len(operands) == 2 and _looks_expected(operands[0]) > _looks_expected(operands[1]):
        expected, actual = actual, expected
    return expected, actual, message


def _is_unittests(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__") == "unittest.case"


def _of_a_method(
    places: Sequence[tuple[FrameType, int]],
) -> tuple[Compared, Sequence[ast.expr], str] | None:
    inner = 0
    while inner < len(places) and _is_unittests(places[inner][0]):
        inner += 1
    if not 0 < inner < len(places):
        return None
    if (kept := _failed_methods.pop(id(places[inner - 1][0]), None)) is None:
        return None
    call = getattr(_statement_at(*places[inner]), "value", None)
    return kept[0], call.args[:2] if isinstance(call, ast.Call) else [], kept[1]


def _of_an_assert(
    error: BaseException, places: Sequence[tuple[FrameType, int]], compared: Compared | None
) -> tuple[Compared, Sequence[ast.expr], str] | None:
    # Only a module that pytest has rewritten tells it of each comparison that fails.
    if compared is None or not places or "@pytest_ar" not in places[0][0].f_globals:
        return None
    statement = _statement_at(*places[0])
    if not isinstance(statement, ast.Assert) or not isinstance(statement.test, ast.Compare):
        return None
    test = statement.test
    if len(test.ops) != 1 or not isinstance(test.ops[0], ast.Eq):
        return None
    message = str(error).rpartition("\nassert ")[0] if statement.msg else ""
    return compared, [test.left, *test.comparators], message.replace("\n  ", "\n")


def _statement_at(frame: FrameType, line: int) -> ast.stmt | None:
    lines = linecache.getlines(frames.absolute(frame.f_code.co_filename), frame.f_globals)
    for length in range(1, _MAX_STATEMENT_LINES + 1):
        first, *rest = lines[line - 1 : line - 1 + length]
        try:
            return ast.parse("".join([textwrap.dedent(first), *rest])).body[-1]
        except SyntaxError:
            continue
    return None


def _looks_expected(operand: ast.expr) -> bool:
    """By custom the expected value is the second, but a literal or its name says otherwise."""
    for node in ast.walk(operand):
        if isinstance(node, ast.Name | ast.Attribute | ast.Call):
            plain = not any(isinstance(each, ast.Call) for each in ast.walk(operand))
            return plain and bool(_NAMES_THE_EXPECTED.search(ast.unparse(operand)))
    return True


def _as_texts(expected: object, actual: object) -> tuple[str, str]:
    """Long values take a line for each member, so that they can be compared line by line."""
    if type(expected) is str and type(actual) is str:
        if "\n" in expected.rstrip("\n") or "\n" in actual.rstrip("\n"):
            return expected, actual
        return repr(expected), repr(actual)
    texts = repr(expected), repr(actual)
    if max(map(len, texts)) <= _WIDTH or max(map(len, texts)) > _MAX_TEXT:
        return texts
    printer = _Printer(width=1)
    return printer.pformat(expected), printer.pformat(actual)


class _Printer(pprint.PrettyPrinter):
    """It breaks every container into lines, and no string."""

    _dispatch = {  # noqa: RUF012 - the base class's own table
        method: printer
        for method, printer in vars(pprint.PrettyPrinter)["_dispatch"].items()
        if method not in (str.__repr__, bytes.__repr__)
    }
