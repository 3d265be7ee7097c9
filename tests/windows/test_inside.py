"""The tests that run in Windows Python. Each batch is one pytest there, and they share one Wine."""

import shlex

import pytest

from tests.windows.inside import run_pytest, windows

# These cost seconds each, and ask nothing of the system that the others do not.
_ALIKE_ON_LINUX = (
    "refused or throws or a_throw or planted or hitting or huge or set_a_field or a_local "
    "or into_and_out or out_shows or by_frame or a_condition or never_returned "
    "or reading_a_running or no_hang or keeps_its_probes or busy_loop_of"
)
# These test the shared debugger, or a part of the port that is the same for x86 as for x64.
_ALIKE_ON_X64 = (
    "refused or huge or set_a_field or a_timeout or under_control or detach_and_again or events "
    "or without_a_stop or reading_a_running or one_controller or survives or the_hits or says_so "
    "or last_calls or never_returned or own_parents or exports or test_watch or not_there "
    "or secrets or no_crash or verify or a_busy_loop or in_a_run or a_table or flagged "
    "or no_hang or keeps_its_probes"
)
# These test code above the ports, which runs on Linux for each runtime.
_SHARED = "the_hits or a_timeout or secrets or verify or not_there or flagged or exports"
_TIMED = "no_hang or keeps_its_probes"
_ABOVE = (
    f"{_SHARED} or events or last_calls or own_parents or test_watch or no_crash "
    "or in_a_run or a_table or says_so or one_controller or a_busy_loop_is"
)
# These take long, and what they test is the same for x86 as for x64.
_SLOW_ON_X86 = (
    "32 and (killed_server or without_a_hook or readers_beside or a_flood or a_traced_crash "
    "or inside_a_hook or shows_no_debugger)"
)
# Further ways to reach the same hooks in a child interpreter.
_SLOW_IN_PYTHON = "console_script or arguments1"
_PYTHON = "tests/windows/hosted/test_python.py"
_PROCESSES = "tests/windows/hosted/test_processes.py"
_WAITS = "tests/windows/hosted/test_waits.py"
_RESULTS = "tests/windows/hosted/test_results.py"
BATCHES = {
    "contract-64": f"tests/contract -k 'windows-64 and not ({_SHARED} or {_TIMED})'",
    "contract-32": f"tests/contract -k 'windows-32 and not ({_ALIKE_ON_X64})'",
    "contract-python": f"tests/contract -k 'python and not ({_ALIKE_ON_LINUX} or {_ABOVE})'",
    "processes": f"{_PROCESSES} {_RESULTS} {_WAITS} -m 'not exhaustive' -k 'not ({_SLOW_ON_X86})'",
    "python": f"{_PYTHON} -k 'not ({_SLOW_IN_PYTHON})'",
    "files": "tests/windows/hosted/test_files.py tests/source/test_editing.py",
    "frontends": "tests/windows/hosted/test_frontends.py tests/windows/hosted/test_harness.py",
    "epl": "tests/windows/hosted/test_epl.py",
    "ui": "tests/windows/hosted/test_ui.py tests/windows/hosted/test_ui_tools.py",
}
EXHAUSTIVE = {
    "searching": "tests/source/test_searching.py tests/source/test_pages.py -k 'not each_hit'",
    "pad": "tests/agents/test_pad.py -k 'its_order or timeout or killed'",
    "contract-32-rest": f"tests/contract -k 'windows-32 and ({_ALIKE_ON_X64})'",
    "processes-rest": f"{_PROCESSES} -k '{_SLOW_ON_X86}'",
    "python-rest": f"{_PYTHON} -k '{_SLOW_IN_PYTHON}'",
    "results-rest": f"{_RESULTS} {_WAITS} -m exhaustive",
    "contract-python-rest": f"tests/contract -k 'python and ({_ABOVE})'",
    "contract-64-rest": f"tests/contract -k 'windows-64 and ({_SHARED} or {_TIMED})'",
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
@pytest.mark.parametrize(
    "batch", [*BATCHES, *(pytest.param(x, marks=pytest.mark.exhaustive) for x in EXHAUSTIVE)]
)
def test_in_windows_python(batch, environment, tmp_path_factory):
    selection = (BATCHES | EXHAUSTIVE)[batch]
    arguments = ["-q", "--tb=short", "--durations=5", *shlex.split(selection)]
    status = run_pytest(environment, tmp_path_factory.mktemp("wine"), arguments, _show)
    if status:
        again = f"python -m tests.windows.inside {selection}"
        pytest.fail(f"`{again}` ended with {status}; its output follows", pytrace=False)
