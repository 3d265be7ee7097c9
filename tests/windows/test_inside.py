"""The tests that run in Windows Python. Each batch is one pytest there, and they share one Wine."""

import shlex

import pytest

from tests.windows.inside import run_pytest, windows

# These cost seconds each, and ask nothing of the system that the others do not.
_ALIKE_ON_LINUX = (
    "refused or throws or a_throw or planted or hitting or huge or set_a_field or a_local "
    "or into_and_out or out_shows or by_frame or a_condition or never_returned or reading_a_running"
)
BATCHES = {
    "contract-64": "tests/contract -k windows-64",
    "contract-32": "tests/contract -k windows-32",
    "contract-python": f"tests/contract -k 'python and not ({_ALIKE_ON_LINUX})'",
    "python": "tests/windows/hosted/test_python.py",
    "processes": "tests/windows/hosted/test_processes.py",
    "files": "tests/windows/hosted/test_files.py tests/source/test_editing.py",
    "frontends": "tests/windows/hosted/test_frontends.py tests/windows/hosted/test_harness.py",
    "searching": "tests/source/test_searching.py tests/source/test_pages.py -k 'not each_hit'",
    "pad": "tests/agents/test_pad.py -k 'its_order or timeout or killed'",
    "epl": "tests/windows/hosted/test_epl.py",
    "ui": "tests/windows/hosted/test_ui.py tests/windows/hosted/test_ui_tools.py",
}


@pytest.fixture(scope="module")
def environment(native, tmp_path_factory):
    """Not the fixture `wine`, whose services would end in the long wait for its other users."""
    with windows(tmp_path_factory.mktemp("wine")) as variables:
        yield variables


def _show(piece):
    """Output is printed as it comes, so that a timeout shows it too."""
    print(piece.decode(errors="replace"), end="")


@pytest.mark.first
@pytest.mark.timeout(900)
@pytest.mark.parametrize("batch", BATCHES)
def test_in_windows_python(batch, environment, tmp_path_factory):
    arguments = ["-q", "--tb=short", "--durations=5", *shlex.split(BATCHES[batch])]
    status = run_pytest(environment, tmp_path_factory.mktemp("wine"), arguments, _show)
    if status:
        again = f"python -m tests.windows.inside {BATCHES[batch]}"
        pytest.fail(f"`{again}` ended with {status}; its output follows", pytrace=False)
