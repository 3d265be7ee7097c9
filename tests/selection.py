"""Which tests each `make` target runs, and in what order.

make check          `quick`, which this file gives by folder unless a test is marked `slow`
make test           all but `middle_version`, `exhaustive` and `samples`
make test-all       all but `samples`
make test-samples   `samples`
"""

import pytest

from tests.harness import ROOT

QUICK_FOLDERS = [ROOT / "tests" / x for x in ("unit", "source", "plc", "epl", "secrets", "stored")]
QUICK_CONTRACTS = ("native", "python")


def _is_quick(item):
    if item.get_closest_marker("slow"):
        return False
    if item.path.is_relative_to(ROOT / "tests/contract"):
        return item.callspec.params["kind"] in QUICK_CONTRACTS
    return any(item.path.is_relative_to(each) for each in QUICK_FOLDERS)


def _is_a_further_runtime(item):
    """Code above the runtimes is tested in `make test` with one that is native, and one not."""
    is_shared = item.get_closest_marker("above_the_runtimes")
    return is_shared and item.callspec.params["kind"] not in QUICK_CONTRACTS


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    # This part runs before `-m` selects.
    for each in filter(_is_quick, items):
        each.add_marker(pytest.mark.quick)
    for each in filter(_is_a_further_runtime, items):
        each.add_marker(pytest.mark.exhaustive)
    yield
    # With `--dist worksteal`, one worker starts at the head of the list, and an idle worker takes
    # from the end of a queue. So these stay together, and nobody waits for them at the end.
    items.sort(key=lambda each: each.get_closest_marker("first") is None)
