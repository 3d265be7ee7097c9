"""The stop state that every debugger shares."""

import pytest

from invivo.core.values import Value
from invivo.targets.api.control import Reason, Stop
from invivo.targets.api.model import Frame, Thread
from invivo.targets.control.stops import StopRecord, StopState


def thread(total):
    return Thread(1, frames=(Frame(0, "add", variables=(Value("total", text=total),)),))


def record(detail, call=None, pid=7, earlier=None):
    return StopRecord(Stop(0, Reason.STEP, pid, thread(detail), earlier=earlier), call, detail)


@pytest.fixture
def shown():
    """What was shown at each call of `on_change`."""
    return []


@pytest.fixture
def state(shown):
    state = StopState(lambda: shown.append(state.current and state.current.detail))
    return state


def test_stops_are_shown_one_at_a_time_with_new_revisions(state, shown):
    state.add(record("a"))
    state.add(record("b"))
    assert (shown, state.stop.revision) == (["a"], 1)
    state.resume()
    assert (state.stop, state.latest.detail) == (None, "a")
    state.show_next()
    assert (shown, state.stop.revision, state.previous.detail) == (["a", "b"], 2, "a")


def test_a_refused_resume_keeps_the_stop_and_its_revision(state, shown):
    state.add(record("a"))
    before = state.stop
    state.resume()
    state.cancel_resume()
    assert (state.stop, shown) == (before, ["a"])


def test_resuming_twice_keeps_the_previous_stop(state):
    state.add(record("a"))
    state.resume()
    state.resume()
    assert state.previous.detail == "a"


@pytest.mark.parametrize(
    ("first", "second", "is_same_call"),
    [
        (record("1", "f"), record("2", "f"), True),
        (record("1", "f"), record("2", "g"), False),
        (record("1", "f"), record("2", "f", pid=8), False),
        (record("1"), record("2"), False),
        (StopRecord(Stop(0, Reason.PAUSE, 7, Thread(1)), "f", "1"), record("2", "f"), False),
    ],
)
def test_earlier_values_are_those_of_the_same_call(state, first, second, is_same_call):
    state.add(first)
    state.resume()
    state.add(second)
    assert state.stop.earlier == ((Value("total", text="1"),) if is_same_call else None)


def test_a_stop_of_an_unknown_call_keeps_its_own_earlier_values(state):
    state.add(record("a", earlier=(Value("n"),)))
    assert state.stop.earlier == (Value("n"),)


def test_a_write_is_not_taken_for_the_programs_own_change(state):
    state.add(record("1", "f", earlier=()))
    state.update_thread(thread("5"))
    assert (state.stop.revision, state.stop.earlier) == (1, None)
    state.resume()
    state.add(record("5", "f"))
    assert state.stop.earlier == (Value("total", text="5"),)


def test_the_stops_of_a_process_that_ended_are_discarded(state, shown):
    for each in (record("a"), record("b"), record("c", pid=8)):
        state.add(each)
    state.discard(lambda each: each.stop.pid == 7)
    state.discard(lambda each: each.stop.pid == 8)
    assert shown == ["a", "c", None]


def test_nothing_is_shown_after_the_end(state, shown):
    state.add(record("a"))
    state.add(record("b"))
    state.clear()
    state.show_next()
    assert (state.stop, shown) == (None, ["a"])
