"""A failed C++ test has the locals of its own first failed check."""

import pytest

from invivo.targets.native.failed_checks import MAX_CHECKS
from tests.testing.cpp_suites import locals_of, suite

pytestmark = pytest.mark.usefixtures("native")


def locals_by_test(report):
    return {each.test.id.partition("::")[2]: locals_of(each) for each in report.failures}


@pytest.mark.parametrize(
    "options", [{}, pytest.param({"probes": [{"where": "main"}]}, marks=pytest.mark.exhaustive)]
)
def test_each_test_has_its_own_locals(invivo, options):
    report = invivo.run(command=[suite("checks"), "--gtest_filter=-*Many*"], **options).result
    assert locals_by_test(report) == {
        "Checks.Loop": {"round": "4"},
        "Checks.Helper": {"left": "11", "right": "1", "first": "11"},
        "Checks.SameHelper": {"left": "22", "right": "2", "second": "22"},
        "Checks.Thread": {"inner": "9"},
        "Fixture.Fatal": {"port": "80"},
    }


@pytest.mark.exhaustive
def test_a_dump_is_that_of_the_first_failed_check(invivo):
    command = ["sh", "-c", '"$0" --gtest_filter=*Helper | cat', suite("checks")]
    report = invivo.run(command=command, dump=True).result
    assert "= 12" in invivo.evaluate(target=report.id, expressions=["left + right"]).text
    assert "left = 22" in invivo.inspect(target=f"{report.id}.2").text


@pytest.mark.exhaustive
def test_past_the_limit_tests_have_no_locals_and_a_note_says_so(invivo):
    report = invivo.run(command=[suite("checks"), "--gtest_filter=*Many*"], timeout_s=60).result
    found = {name: each for name, each in locals_by_test(report).items() if each}
    assert 0 < len(found) <= MAX_CHECKS < len(report.failures)
    assert found == {f"All/Many.Fail/{n}": {"own": str(n)} for n in range(len(found))}
    assert any("only the first tests" in each for each in report.notes)
