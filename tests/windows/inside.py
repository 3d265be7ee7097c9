"""Runs pytest in Windows Python: `python -m tests.windows.inside tests/contract -k crash`.

With `--python` first, the other arguments go to that Python instead.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import psutil

from tests.harness import ROOT, lacking, require
from tests.runtimes import ENGINES
from tests.ui.desktop import x_server
from tests.windows.compiler_service import compiler_service

PREFIX = ENGINES / "wine"
PYTHON = ENGINES / "windows-python"
_NO_STREAMS = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)


@cache
def _on_one_processor():
    """The start of a command. Each call of Windows is a round trip through Wine's server,
    which in a virtual machine takes five times as long between two processors."""
    allowed = sorted(os.sched_getaffinity(0))
    if worker := os.environ.get("PYTEST_XDIST_WORKER"):
        chosen = allowed[int(worker.removeprefix("gw")) % len(allowed)]
    else:
        chosen = min(allowed, key=psutil.cpu_percent(0.2, percpu=True).__getitem__)
    return require("taskset"), "--cpu-list", str(chosen)


@cache
def wine_command():
    """Debian's Wine fails to start a process whose random heap covers Windows' fixed shared page.

    That is one in a few thousand, so addresses are not randomised where the system allows it.
    """
    fixed = [require("setarch"), "--addr-no-randomize"]
    if subprocess.run([*fixed, "true"], **_NO_STREAMS).returncode != 0:
        fixed = []
    return [*_on_one_processor(), *fixed, require("wine")]


def for_windows(path):
    return "Z:" + str(path).replace("/", "\\")


def _copy_prefix(prefix):
    """With its own registry and user, and the gigabyte of Windows as a link."""
    drive = prefix / "drive_c"
    (drive / "users").mkdir(parents=True)
    for each in (PREFIX / "drive_c").iterdir():
        if each.name != "users":
            (drive / each.name).symlink_to(each)
    for user in (PREFIX / "drive_c/users").iterdir():
        for each in ("Temp", "AppData/Local", "AppData/Roaming"):
            (drive / "users" / user.name / each).mkdir(parents=True)
    for each in [*PREFIX.glob("*.reg"), PREFIX / ".update-timestamp"]:
        shutil.copy(each, prefix)


@contextmanager
def windows(folder):
    """The environment of a Wine that nobody else uses. Whatever runs there ends with it.

    A prefix has one desktop, on one X server, so runs that are side by side cannot share one.
    """
    if not all((each / "ready").exists() for each in (PREFIX, PYTHON)):
        lacking("Windows Python (`make setup`)")
    _copy_prefix(folder / "prefix")
    programs = PYTHON, PYTHON / "Scripts", PYTHON / "Library/bin"
    with x_server() as display, compiler_service() as compiler:
        environment = {
            "WINEDEBUG": "-all",
            **{x: os.environ[x] for x in os.environ if not x.startswith(("PYTEST_", "PYTHON"))},
            **compiler,
            "DISPLAY": display,
            "LC_ALL": "C.UTF-8",
            "TMPDIR": str(folder),
            "WINEPATH": ";".join(map(for_windows, programs)),
            "WINEPREFIX": str(folder / "prefix"),
        }
        quietly = {"env": environment, **_NO_STREAMS}
        try:
            # The first program starts Wine's services, which would keep its pipes open.
            subprocess.run([*_on_one_processor(), "wineserver", "-p60"], check=True, **quietly)
            subprocess.run([*wine_command(), "cmd", "/c", "exit"], check=True, **quietly)
            yield environment
        finally:
            subprocess.run(["wineserver", "--kill"], **quietly)
            subprocess.run(["wineserver", "--wait"], **quietly)


def start_python(environment, arguments, output):
    """Windows Python, at the end of its input, with both of its output streams to `output`."""
    command = [*wine_command(), PYTHON / "python.exe", "-u", "-X", "utf8", *arguments]
    streams = {"stdin": subprocess.PIPE, "stdout": output, "stderr": subprocess.STDOUT}
    python = subprocess.Popen(command, env=environment, cwd=ROOT, **streams)
    python.stdin.close()
    return python


def pytest_arguments(folder):
    return ["-m", "pytest", "-p", "no:cacheprovider", f"--basetemp={for_windows(folder / 't')}"]


def _relay(stream):
    with stream, suppress(BrokenPipeError):
        for piece in iter(stream.read1, b""):
            os.write(1, piece.replace(b"\r", b""))


def main(arguments):
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="inside-") as folder:
        if arguments[:1] == ["--python"]:
            arguments = arguments[1:]
        else:
            arguments = [*pytest_arguments(Path(folder)), *arguments]
        with windows(Path(folder)) as environment:
            python = start_python(environment, arguments, subprocess.PIPE)
            # What it leaves running can hold the pipe, until Wine ends.
            reader = threading.Thread(target=_relay, args=[python.stdout])
            reader.start()
            status = python.wait()
        reader.join()
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
