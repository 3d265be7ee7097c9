"""Which functions get a hook, and what becomes of a hot one that has none."""

import pytest

from tests.native.tracing import engines_of

MANY = 3_000_000


@pytest.fixture
def child(start, build):
    return start(build("pace.c", "-O2"))


def rows(trace):
    return {each.function: each for each in trace.functions}


@pytest.mark.parametrize("engine", ["frida", "frida-16"], indirect=True)
def test_first_instructions_of_every_kind_are_moved(invivo, child, engine):
    assert engines_of(invivo.trace(target=child.pid, functions=["moved_*"]).result.trace) == {
        engine
    }
    assert [child.tell("m"), child.tell("m")] == ["3 4 0 7 9", "3 4 0 14 9"]
    trace = invivo.trace(target=child.pid, functions=[]).result.trace
    calls = {x.function[6:]: (x.calls, x.incomplete) for x in trace.functions}
    twice, four_times = (2, 0), (4, 0)
    assert calls == {
        **dict.fromkeys(("jump", "store", "call"), twice),
        **dict.fromkeys(("tiny", "branch"), four_times),
    }


@pytest.mark.parametrize("engine", ["frida", "breakpoints"], indirect=True)
def test_the_function_that_costs_is_dropped_by_name(invivo, child, engine):
    invivo.trace(target=child.pid, functions=["step_*"])
    assert child.tell("10") == "21"
    trace = invivo.trace(target=child.pid, functions=["step_*"]).result.trace
    assert (rows(trace)["step_peek"].calls, rows(trace)["step_peek"].is_partial) == (10, False)
    if engine == "frida":
        assert trace.notes[0].startswith("step_peek, step_rare, step_and_never_anything_else: ")

    # With its breakpoints, this would take an hour.
    assert child.tell(MANY) == str(2 * MANY + 1)
    answer = invivo.trace(target=child.pid, functions=["step_*"])
    found = rows(answer.result.trace)
    peek = found["step_peek"]
    assert (peek.is_partial, peek.engine, peek.incomplete) == (True, "", 0)
    assert f"stopped tracing step_peek after {peek.calls:,} calls" in answer.text
    assert (
        "too short for a hook" if engine == "frida" else "INVIVO_FRIDA"
    ) in answer.result.trace.notes[0]
    assert "(partial: " in answer.text
    for name in ("step_serve", "step_rare"):
        assert (found[name].calls, found[name].incomplete, found[name].is_partial) == (2, 0, False)

    assert child.tell(MANY) == str(2 * MANY + 1)
    invivo.trace(target=child.pid, functions=["step_*", "step_peek"])
    assert child.tell("5") == "11"
    again = rows(invivo.trace(target=child.pid, functions=[]).result.trace)["step_peek"]
    assert (again.calls, again.is_partial) == (peek.calls + 5, True)
