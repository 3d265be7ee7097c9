"""What the server makes of a Python expression, and the names that a probe adds to a frame."""

import sys

import pytest

from invivo.core.errors import InvivoError
from invivo.targets.runtimes.python.expressions import tree_of
from invivo.targets.runtimes.python.inside import interpreter
from invivo.targets.runtimes.python.inside.objects import RefusedError


def test_given_names_shadow_those_of_the_frame():
    count, _000000 = 1, 5
    names = {"$return": [7], "count": 2}
    text = "($return[0] + count + _000000, '$return', b'$return', [count for count in (9,)])"
    found = interpreter.evaluate(tree_of(text), sys._getframe(), names)
    assert found == (14, "$return", b"$return", [9])
    assert interpreter.evaluate(tree_of("count"), sys._getframe()) == count


def test_a_given_name_can_have_no_value():
    with pytest.raises(RefusedError, match="it raised KeyError"):
        interpreter.evaluate(
            tree_of("$return"), None, {"$return": RefusedError("it raised KeyError")}
        )


@pytest.mark.parametrize(
    ("text", "may_call", "problem"),
    [
        ("$return + 'é' + f(1)", False, "calling `f`.*column 17"),
        ("$return + $returned", False, "column 11"),
        ("order.$return", False, "no attribute.*column 7"),
        ("f(x := 1)", True, "`:=`"),
        ("await f()", True, "`await`"),
        ("x = f()", True, "a statement"),
    ],
)
def test_a_refusal_names_the_problem_and_its_column(text, may_call, problem):
    with pytest.raises(InvivoError, match=problem):
        tree_of(text, may_call)
