"""What follows when the time of a run with probes is up."""

from hypothesis import given
from hypothesis import strategies as st

from invivo.targets.control.time_limit import TimeLimit


def test_a_program_that_did_nothing_gets_back_only_its_wait_for_the_debugger():
    limit = TimeLimit()
    limit.on_debugger_ready(waited_s=0.5, cpu_s=20)
    assert limit.extend(30, cpu_s=20, in_server_s=0) == (0.5, False)
    assert limit.extend(30, cpu_s=20, in_server_s=0) is None


def test_time_in_the_server_is_given_back_before_probes_are_taken_out():
    limit = TimeLimit()
    assert limit.extend(30, cpu_s=1, in_server_s=20) == (24, False)
    assert limit.extend(30, cpu_s=2, in_server_s=40) == (30, True)


def test_a_busy_program_loses_its_probes_at_once():
    limit = TimeLimit()
    assert limit.extend(30, cpu_s=15, in_server_s=0) == (30, True)
    assert limit.extend(30, cpu_s=45, in_server_s=0) is None


@given(st.lists(st.tuples(st.floats(0, 500), st.floats(0, 500)), min_size=3, max_size=8))
def test_every_run_ends_within_three_timeouts(readings):
    limit = TimeLimit()
    extensions = []
    while extension := limit.extend(30, *readings[len(extensions)]):
        extensions.append(extension.seconds)
    assert sum(extensions) <= 60
