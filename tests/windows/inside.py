"""Runs pytest in Windows Python: `python -m tests.windows.inside tests/contract -k crash`.

With `--python` first, the other arguments go to that Python instead.
"""

import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import cache, partial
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


def run_python(environment, arguments, show):
    """Its exit status. Each piece of its output goes to `show`."""
    command = [*wine_command(), PYTHON / "python.exe", "-u", "-X", "utf8", *arguments]
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, env=environment, cwd=ROOT, bufsize=0, **streams) as python:
        python.stdin.close()
        try:
            for piece in _output_of(python):
                show(piece.replace(b"\r", b""))
            return python.wait()
        finally:
            python.kill()


def _output_of(process):
    """It stops with the process, since what that leaves running can hold the pipe open."""
    while True:
        has_ended = process.poll() is not None
        if select.select([process.stdout], [], [], 0.2)[0]:
            if not (piece := process.stdout.read(1 << 16)):
                return
            yield piece
        elif has_ended:
            return


def run_pytest(environment, folder, arguments, show):
    own = "-p", "no:cacheprovider", f"--basetemp={for_windows(folder / 't')}"
    return run_python(environment, ["-m", "pytest", *own, *arguments], show)


def main(arguments):
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    show = partial(os.write, 1)
    with tempfile.TemporaryDirectory(prefix="inside-") as folder, windows(Path(folder)) as wine:
        if arguments[:1] == ["--python"]:
            return run_python(wine, arguments[1:], show)
        return run_pytest(wine, Path(folder), arguments, show)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
