"""Python's values and expressions. Nothing here may run code of the program's."""

import re
import sys

import pytest

from tests.harness import line_of
from tests.runtimes import python

SHOWN = {
    "trap": "Trap {_total = 5, _Trap__hidden = 6}",
    "trap.__hidden": "6",
    "traps": "TrapList(2) [1, Trap {_total = 5, _Trap__hidden = 6}]",
    "colour": "Colour.RED",
    "colour.name": '"RED"',
    "level > 3": "True",
    "point": "Point {x = 1, y = 2}",
    "pair": 'Pair {left = "l", right = [2]}',
    "pair.right[-1]": "2",
    "ring": "[0, <the list above>]",
    "stock": 'defaultdict(2) {"tea": [1, 2], "api_key": <redacted>}',
    "stock.get('coffee')": "None",
    "'tea' in stock and len(stock['tea'])": "2",
    "queue": 'deque(3) ["a", "b", "c"]',
    "by_colour[Colour.BLUE]": "4",
    "day": "2024-02-29",
    "day.year": "2024",
    "cost * 2": "3.00",
    "cost / 7": "0.2143",
    "errors": '[FileNotFoundError {args = tuple(2) [2, "gone"], filename = "/x"}]',
    "path.name": '"b"',
    "blob": 'b"\\x00\\"\'a"',
    "odd": '"\\\\udc80é\\n"',
    "huge": "<an int of 25267 bits>",
    "numbers": "<generator count, at line %d>",
    "[x * 2 for x in stock['tea'] if x > 1]": "[4]",
    "sum(len(k) for k, v in stock.items())": "10",
    "isinstance(trap, Trap), type(trap).__name__": 'tuple(2) [True, "Trap"]',
    "trap is None or 0 < point.x < 2": "True",
    "sys.argv[0].endswith('zoo.py')": "True",
}
WOULD_RUN_CODE = [
    *("trap.total", "trap.missing", "trap[0]", "len(trap)", "trap + 1", "trap == 1", "not trap"),
    *("str(trap)", "list(trap)", "1 in trap", "traps[0]", "len(traps)", "repr([trap])"),
    *("sorted([trap, trap])", "Trap.missing", "trap.get(1)", "'%s' % trap", "{trap}"),
]
TOO_MUCH = ["9 ** 9 ** 9", "'x' * 10 ** 10", "[1 for a in range(9999) for b in range(9999)]"]


@pytest.fixture
def zoo(invivo, project):
    def launched(interpreter=sys.executable, *arguments):
        project("python")
        probes = [{"where": line_of("python/zoo.py", "STOP")}]
        answer = invivo.launch(
            command=[interpreter, "zoo.py", *arguments], name="zoo", probes=probes, timeout_s=60
        )
        assert answer.text.startswith("stopped")

    return launched


@pytest.mark.parametrize("version", ["3.10", "3.12", "3.14"])
def test_values_and_that_nothing_runs(invivo, zoo, version):
    zoo(python(version))
    shown = dict(zip(SHOWN, invivo.values("zoo", *SHOWN), strict=True))
    assert re.fullmatch(r"<generator count, at line \d+> \{start = 3}", shown.pop("numbers"))
    assert shown == {name: text for name, text in SHOWN.items() if name != "numbers"}
    for text in invivo.values("zoo", *WOULD_RUN_CODE, *TOO_MUCH):
        assert text.startswith("<unsupported: ")
    assert "`_total` is a field" in invivo.values("zoo", "trap.total")[0]
    assert invivo.values("zoo", "stock['coffee']", "1 / 0", "names") == [
        "<unreadable: there is no such key>",
        "<unreadable: ZeroDivisionError: division by zero>",
        "<unreadable: `names` has no value yet>",
    ]
    invivo.inspect(target="zoo", frame=0)
    assert "| ran [] 18 2" in invivo.control(target="zoo", action="continue").text


def test_arrays_and_frames_are_summed_up(invivo, zoo):
    zoo(sys.executable, "tables")
    answer = invivo.evaluate(target="zoo", expressions=["grid", "table"], limit=2).text
    assert "ndarray float64 1000×3000" in answer
    assert "DataFrame 100000×2" in answer
    assert "id = Series int64(100000) [0, 1, 2" in answer
    asked = "grid[2, 5]", "grid.shape", "table.shape[0]", "table['id'][7]"
    assert invivo.values("zoo", *asked) == ["6005.0", "tuple(2) [1000, 3000]", "100000", "7"]


def test_setting_items_slots_and_objects(invivo, zoo):
    zoo()
    for expression, value in [("point.x", "-4"), ("stock['tea']", "[]"), ("colour", "Colour.BLUE")]:
        (before,) = invivo.values("zoo", expression)
        invivo.set_value(target="zoo", expression=expression, value=value)
        assert invivo.values("zoo", expression) == [value]
        invivo.undo()
        assert invivo.values("zoo", expression) == [before]
    for expression, code in [
        ("trap.total", "unsupported"),
        ("pair[0]", "unsupported"),
        ("nonesuch", "not_found"),
    ]:
        assert invivo.refusal(
            "set_value", target="zoo", expression=expression, value="1"
        ).startswith(code)
    assert invivo.refusal("set_value", target="zoo", expression="odd", value="word").startswith(
        "bad_arguments"
    )
    assert invivo.refusal("breakpoints", target="zoo", add=[{"changes": "odd"}]).startswith(
        "unsupported"
    )
    assert invivo.refusal("breakpoints", target="zoo", add=[{"where": "zoo.py:9999"}]).startswith(
        "not_found"
    )
