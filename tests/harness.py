"""Real programs, and a blocking face on the dispatcher and on a real MCP client."""

import ctypes
import dataclasses
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from invivo.answers.traces import call_line

ROOT = Path(__file__).parent.parent
PROGRAMS = ROOT / "tests/programs"
EXAMPLES = ROOT / "examples"
INVIVO = [sys.executable, "-m", "invivo"]
ON_WINDOWS = sys.platform == "win32"
posix_only = pytest.mark.skipif(ON_WINDOWS, reason="it needs links, modes or signals of POSIX")
_COMPILERS = {".c": ["gcc", "-w"], ".cpp": ["g++", "-w", "-std=c++20"], ".rs": ["rustc"]}


def lacking(what):
    """CI has everything, so there a skip would hide a broken installation."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{what} is missing")


def require(program):
    return shutil.which(program) or lacking(program)


def compile_command(source, output, *flags, compiler=None, debug=True):
    command = [compiler, "-w"] if compiler else _COMPILERS[source.suffix]
    require(command[0])
    threads = [] if source.suffix == ".rs" else ["-pthread"]
    symbols = ["-g"] if debug else []
    return [*command, *symbols, *threads, source, "-o", output, *flags]


def compile_program(source, output, *flags, **options):
    subprocess.run(compile_command(source, output, *flags, **options), check=True)
    return output


def line_of(source, marker):
    """`file:line` of the line that ends in this comment."""
    lines = (PROGRAMS / source).read_text().splitlines()
    ends = f"// {marker}", f"# {marker}"
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(ends))
    return f"{Path(source).name}:{number}"


def until(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.005)
    return result


def status_of(pid, field):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(line.partition(":")[2].strip() for line in lines if line.startswith(f"{field}:"))


@contextmanager
def process_handle(pid):
    """One that can ask about a Windows process, read it and wait for it."""
    import _winapi

    query, read = 0x400, 0x10
    handle = _winapi.OpenProcess(query | read | _winapi.SYNCHRONIZE, False, pid)
    try:
        yield ctypes.c_void_p(handle)
    finally:
        _winapi.CloseHandle(handle)


def is_debugged(pid):
    if not ON_WINDOWS:
        return status_of(pid, "TracerPid") != "0"
    present = ctypes.c_int()
    with process_handle(pid) as handle:
        assert ctypes.windll.kernel32.CheckRemoteDebuggerPresent(handle, ctypes.byref(present))
    return bool(present)


def is_running(pid):
    try:
        if ON_WINDOWS:
            with process_handle(pid) as handle:
                return ctypes.windll.kernel32.WaitForSingleObject(handle, 0) != 0
        return status_of(pid, "State")[0] != "Z"
    except OSError:
        return False


def _is_idle(pid):
    """Wine does not tell what a thread waits for, so this goes by the time that they all use."""
    process = psutil.Process(pid)
    before = process.cpu_times()
    time.sleep(0.2)
    return process.cpu_times() == before


def gist(call):
    """A call without what changes from run to run."""
    line = call_line(dataclasses.replace(call, seconds=None, caller=None), 200)
    return re.sub(r"0x[0-9a-f]{6,}", "0x…", line)


class Child(subprocess.Popen):
    """A program that has printed its first line, and answers each line of input with another."""

    def __init__(self, *command, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        super().__init__(command, encoding="utf-8", **pipes, **options)
        self.first_line = self.stdout.readline().strip()

    def tell(self, line):
        self.stdin.write(f"{line}\n")
        self.stdin.flush()
        return self.stdout.readline().strip()

    def settled(self, blocked=None):
        """Wait until that many of its threads, by default all, sleep in the kernel."""

        def asleep():
            tids = os.listdir(f"/proc/{self.pid}/task")
            return sum(status_of(tid, "State")[0] == "S" for tid in tids) >= (blocked or len(tids))

        if ON_WINDOWS:
            until(lambda: _is_idle(self.pid))
        else:
            until(asleep)
        return self

    def __exit__(self, *error):
        self.kill()
        super().__exit__(*error)


def _plain(item):
    if isinstance(item, list):
        return [_plain(each) for each in item]
    return str(item) if isinstance(item, Path) else item


class Caller:
    """`caller.run(...)` returns the answer of a call that must succeed."""

    def __init__(self, portal, call):
        self._portal = portal
        self._call = call

    def begin(self, tool, **arguments):
        """A future of the answer. Cancelling it cancels the call."""
        plain = {name: _plain(value) for name, value in arguments.items()}
        return self._portal.start_task_soon(self._call, tool, plain)

    def refusal(self, tool, **arguments):
        answer = self.begin(tool, **arguments).result()
        assert answer.error, answer.text
        return answer.text

    def values(self, target, *expressions, **arguments):
        """The text of each expression's value, without its type."""
        answer = self.evaluate(target=str(target), expressions=list(expressions), **arguments)
        lines = answer.text.splitlines()
        found = (next(x for x in lines if x.startswith(f"{each} = ")) for each in expressions)
        pairs = zip(found, expressions, strict=True)
        return [line[len(each) + 3 :].partition("   (")[0] for line, each in pairs]

    def calls(self, target, least=0, cursor=None):
        """All recorded calls, once there are that many."""
        found = []
        deadline = time.monotonic() + 30
        while True:
            wait_s = 1 if len(found) < least else 0
            query = {"target": str(target), "cursor": cursor, "kinds": ["call"], "wait_s": wait_s}
            page = self.events(**query, limit=1000).result
            found, cursor = found + [x.call for x in page.events if x.call], page.cursor
            if len(found) >= least and not page.more:
                return found
            assert time.monotonic() < deadline, found

    def __getattr__(self, tool):
        def call(**arguments):
            answer = self.begin(tool, **arguments).result()
            assert not answer.error, answer.text
            return answer

        return call


def samples(*patterns):
    """Real files that others wrote, for a test that is marked `samples`."""
    if not (folder := os.environ.get("INVIVO_SAMPLES")):
        pytest.fail("set INVIVO_SAMPLES to a folder of real files", pytrace=False)
    if not (found := sorted(x for each in patterns for x in Path(folder).rglob(each))):
        pytest.fail(f"{folder} has no {' or '.join(patterns)}", pytrace=False)
    return found
