"""The rows in which an interpreter tells of its tests."""

from unittest import mock

from hypothesis import given
from hypothesis import strategies as st

from invivo.targets.runtimes.python.inside.testing import rows
from invivo.targets.runtimes.python.results import runner_results


def written(*given_rows):
    with mock.patch.object(rows.hooks, "append") as append:
        rows.write(*given_rows)
    return append.call_args.args[0].splitlines()


@given(st.text(st.characters(exclude_categories=["Cs"]), min_size=1), st.integers(0, 3))
def test_any_id_comes_back_and_a_cut_run_did_not_finish(name, kept):
    lines = written(
        ("begin", "pytest"), ("start", name), ("result", name, "passed", "", ""), ("end", "")
    )
    (whole,) = runner_results(lines, {})
    assert ([(x.id, x.outcome) for x in whole.tests], whole.problem) == ([(name, "passed")], "")
    assert all("did not finish" in x.problem for x in runner_results(lines[:kept], {}))
