"""Which child is named when a command fails."""

import pytest

from tests.harness import posix_only

pytestmark = posix_only


def dies(signal):
    return f"sh -c 'kill -{signal} $$'"


@pytest.mark.parametrize(
    ("script", "ending"),
    [
        ("; ".join(map(dies, ["TERM", "HUP", "PIPE", "KILL"])) + "; exit 1", None),
        (f"sh -c 'exit 3'; {dies('TERM')}; exit 1", "exited with status 3"),
        (f"{dies('TERM')}; exit $?", "was killed by SIGTERM"),
        (f"({dies('KILL')}; exit $?); exit $?", "was killed by SIGKILL"),
        (f"({dies('TERM')}; exit $?); exit 1", None),
        ("make; exit 1", "was killed by SIGTERM"),
    ],
)
def test_a_dismissed_child_is_blamed_only_if_its_ending_is_passed_on(
    invivo, native, put, script, ending
):
    put("Makefile", "all:\n\tkill -TERM $$$$\n")
    child = invivo.run(command=["sh", "-c", script]).result.failed_child
    assert (child and child.ending) == ending
