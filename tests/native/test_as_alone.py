"""CPython's own tests of signals, processes, threads and timers end under `run` as alone."""

import importlib.util
import re
import subprocess
import sys

import pytest

from tests.harness import lacking

SHORT = [
    "test_signal.PosixTests",
    "test_signal.RaiseSignalTest",
    "test_signal.PendingSignalsTests.test_pthread_sigmask",
    "test_signal.PendingSignalsTests.test_pthread_sigmask_valid_signals",
    "test_signal.PendingSignalsTests.test_sigwaitinfo",
    "test_subprocess.ProcessTestCase.test_empty_env",
    "test_subprocess.POSIXProcessTestCase.test_restore_signals",
    "test_subprocess.POSIXProcessTestCase.test_run_abort",
    "test_subprocess.POSIXProcessTestCase.test_close_fds",
    "test_subprocess.POSIXProcessTestCase.test_stopped",
    "test_threading.ThreadJoinOnShutdown.test_3_join_in_forked_from_thread",
    "test_threading.ThreadingExceptionTests",
    "test_asyncio.test_subprocess.SubprocessThreadedWatcherTests",
]
WHOLE = ["test_signal", "test_subprocess", "test_threading", "test_asyncio"]


def outcomes(log):
    """Each test's own, from what `unittest -v` printed."""
    ending = r"\b(ok|FAIL|ERROR|skipped|expected failure|unexpected success)\b"
    return dict(re.findall(rf"(?ms)^\w+ \((test\.[\w.]+)\).*? \.\.\. .*?{ending}", log))


@pytest.mark.timeout(1500)
@pytest.mark.parametrize(
    "names",
    [
        pytest.param(SHORT, id="short"),
        *(pytest.param([each], id=each, marks=pytest.mark.exhaustive) for each in WHOLE),
    ],
)
def test_each_of_cpythons_tests_ends_as_it_does_alone(invivo, tmp_path, names):
    if not importlib.util.find_spec("test.test_signal"):
        lacking("CPython's test package")
    tests = [sys.executable, "-m", "unittest", "-v", *(f"test.{each}" for each in names)]
    command = ["sh", "-c", 'exec "$@" > log 2>&1', "sh", *tests]
    # A run has no ignored signals, but these tests may have inherited some.
    subprocess.run(["env", "--default-signal", *command], cwd=tmp_path, input="")
    alone = outcomes((tmp_path / "log").read_text(errors="replace"))
    invivo.run(command=command, stdin="", timeout_s=600)
    assert len(alone) > 40
    assert outcomes((tmp_path / "log").read_text(errors="replace")) == alone
