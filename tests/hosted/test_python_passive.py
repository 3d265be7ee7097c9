"""The values and lines of a Python process that is read without control."""

import pytest

from invivo.formats import cpython_stacks
from invivo.targets.runtimes.python import memory
from tests.harness import PROGRAMS, line_of
from tests.runtimes import FREE_THREADED, PYTHONS, matrix, python

SHOWN = {
    "numbers": f"[0, -1, {2**30}, {2**60 + 3}, {-(2**63)}, {-(10**30)}]",
    "floats": "[1.0, -0.0, 1e+300, 1e-07, nan]",
    "texts": r'["é", "😀", "a\", \"b", "a\\n\n", "wait..."]',
    "others": r'[True, False, None, b"a\xff", tuple(1) [1], set(1) [2]]',
    "tables": '[{}, {"a": 1.0}, {tuple(2) [1, 2]: None}, OrderedDict(2) {"b": 2, "a": 1}]',
    "huge": "<an int of 2527 bits>",
    "name": '"é€"',
}
WORK = int(line_of("python/resting.py", "WORK").partition(":")[2])


@pytest.fixture
def resting(start):
    return lambda version: start(python(version), PROGRAMS / "python/resting.py").settled()


@pytest.mark.parametrize("version", [*matrix(PYTHONS), FREE_THREADED])
def test_the_values_are_the_programs(session, resting, version):
    child = resting(version)
    shown = session(read_only=True).values(child.pid, *SHOWN, thread=child.pid, frame=0)
    assert dict(zip(SHOWN, shown, strict=True)) == SHOWN


def test_a_free_threaded_python_has_the_right_lines_or_none(invivo, resting, monkeypatch):
    child = resting(FREE_THREADED)
    text = invivo.inspect(target=str(child.pid)).text
    assert f"resting.py:{WORK} in work" in text
    monkeypatch.setattr(memory, "find_free_threaded_runtime", lambda *_arguments: None)
    text = invivo.inspect(target=str(child.pid)).text
    assert "#2 work" in text
    assert " in work" not in text
    assert line_of("python/resting.py", "REST") in text
    assert "only the main thread's lines can be read" in text


def test_the_agent_works_in_a_free_threaded_python(invivo, project):
    project("python")
    command = [python(FREE_THREADED), "cleanup.py", "thread"]
    text = invivo.run(command=command, probes=[{"where": "divide", "show": ["people"]}]).text
    assert text.count("[4111, 0]") > 1
    assert 'step = "before"' in text
    assert "return cents // people[-1]" in text


def test_a_line_table_is_decoded_as_python_does():
    for code in (
        each.__code__ for each in vars(pytest.Pytester).values() if hasattr(each, "__code__")
    ):
        table, first = code.co_linetable, code.co_firstlineno
        for start, end, line in code.co_lines():
            assert cpython_stacks.line_at(table, first, start) == line
            assert cpython_stacks.line_at(table, first, end - 2) == line
