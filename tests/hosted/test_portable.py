"""The portable port, forced on Linux. The contract tests run on it too."""

import os
import signal
import struct
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from invivo.core.errors import Code, InvivoError
from invivo.engines import pyspy
from invivo.formats.go_builds import build_of
from invivo.formats.sections import sections_of
from invivo.targets.native.portable.system import PortableProcessServices
from tests.harness import is_running, require, until
from tests.runtimes import JDWP, new_node
from tests.survival import RawServer, kill

exhaustive = pytest.mark.exhaustive
# One child stays in the session, one leaves it, and one also drops its variables.
FAMILY = "sleep 300 & echo $!; (setsid sleep 300 & echo $!); setsid env -i sleep 300 & echo $!"
NO_STACKS = "no native stacks, because invivo cannot debug machine code"


@pytest.fixture(autouse=True)
def _portable(monkeypatch):
    monkeypatch.setenv("INVIVO_PORT", "portable")


def sh(script, *arguments):
    return ["sh", "-c", script, "sh", *map(str, arguments)]


def printed(answer):
    return [each.text for each in answer.result.output_tail]


def test_an_unknown_port_is_refused(cli, monkeypatch):
    monkeypatch.setenv("INVIVO_PORT", "beos")
    assert "INVIVO_PORT is 'beos'" in cli("run", "true").stderr
    assert "Traceback" not in cli("doctor").stderr


def test_input_variables_status_and_signals(invivo):
    answer = invivo.run(command=sh("cat; echo $A; exit 4"), stdin="in\n", env={"A": "b"})
    assert (answer.result.exit_status, printed(answer)) == (4, ["in", "b"])
    killed = invivo.run(command=sh("kill -TERM $$")).result
    assert (killed.exit_status, killed.signal) == (None, "SIGTERM")
    # SIGPIPE is not ignored.
    assert printed(invivo.run(command=sh("yes | head -1"))) == ["y"]


def test_what_does_not_start_says_why(invivo, put):
    put("plain", "")
    put("junk", "junk").chmod(0o700)
    put("crlf", "#!/bin/sh\r\n").chmod(0o700)
    assert invivo.refusal("run", command=["no-such-program"]).startswith("not_found")
    assert invivo.refusal("run", command=["./plain"]).startswith("permission_denied")
    assert invivo.refusal("run", command=["./junk"]).startswith("bad_file")
    assert "CRLF" in invivo.refusal("run", command=["./crlf"])
    assert "did not start" in invivo.refusal("launch", command=["./junk"])


def test_what_is_left_behind_is_ended(invivo):
    answer = invivo.run(command=sh(f"({FAMILY}; wait) & sleep 0.3"))
    assert "4 processes left behind had to be ended" in answer.text
    assert not any(is_running(int(each)) for each in printed(answer))


@pytest.mark.parametrize("victim", ["server", "supervisor"])
def test_a_kill_leaves_no_process(tmp_path, victim):
    pids = tmp_path / "pids"
    with RawServer(cwd=tmp_path) as doomed:
        doomed.call("launch", command=sh(f"exec > pids; {FAMILY}; echo $$; wait"), timeout_s=0)
        until(lambda: pids.exists() and len(pids.read_text().split()) == 4)
        started = list(map(int, pids.read_text().split()))
        if victim == "server":
            started += kill(doomed, "alone")
        else:
            os.kill(psutil.Process(started[-1]).ppid(), signal.SIGKILL)
        until(lambda: not any(map(is_running, started)))


def test_machine_code_has_no_stack_and_says_why(invivo, tills, start, put):
    till = tills("native")
    crash = invivo.run(command=till.command("crash"), probes=[{"where": "charge"}])
    assert crash.text.startswith("crashed: SIGSEGV")
    assert NO_STACKS in crash.text
    assert "needs a debug adapter" in crash.text
    assert NO_STACKS in invivo.run(command=sh('"$@"; exit $?', *till.command("crash"))).text
    hang = invivo.run(command=sh('"$@" | cat', *till.command("spin")), timeout_s=0.5)
    assert hang.text.startswith("hung: busy")
    assert hang.result.failures[0].command == tuple(till.command("spin"))
    assert NO_STACKS in hang.text
    child = start(*till.plain, "serve")
    assert "lldb-dap" in invivo.refusal("inspect", target=child.pid)
    assert "lldb-dap" in invivo.refusal("attach", target=child.pid, control=True)
    assert invivo.refusal("inspect", target=str(put("core", "x"))).startswith("unsupported")
    assert invivo.refusal("inspect", target="99999999999").startswith("not_found")


def test_build_and_verify(invivo, put):
    source = "#include <assert.h>\nint main(void) { assert(1 == %s); }\n"
    build = [require("gcc"), "-g", "a.c"]
    put("a.c", source % "two")
    assert "a.c:2" in invivo.build(command=build).text
    put("a.c", source % 2)
    invivo.build(command=build)
    assert invivo.run(command=["./a.out"]).text.startswith("crashed: assertion failed")
    assert invivo.verify(build=build).text.startswith("same_failure")
    put("a.c", source % 1)
    assert not invivo.verify().text.startswith("fixed")
    assert invivo.verify(build=build).text.startswith("fixed")


@pytest.mark.parametrize("kind", ["python", "jvm"])
def test_a_runtime_behind_a_wrapper(invivo, tills, kind):
    till = tills(kind)
    own = {"cwd": till.source.parent}
    text = invivo.run(command=sh('"$@"; exit 9', *till.command("crash")), **own).text
    assert text.startswith("crashed: ")
    assert "in the child process" in text
    assert f"account = {till.null}" in text
    assert "Picked up" not in text
    twice = sh('"$@" && exec "$@"', *till.command("sum"))
    report = invivo.run(command=twice, probes=[{"where": till.at("ADD")}], **own).result
    assert (report.probes[0].probe.count, report.exit_status) == (10, 0)
    assert not list(Path(tempfile.gettempdir()).glob(f"invivo-py-{os.getpid()}-*"))


@pytest.mark.parametrize("kind", ["python", "jvm", "go"])
def test_without_the_variables_the_printed_stack_is_read(invivo, tills, kind):
    till = tills(kind)
    command = sh('env -i LANG=C.UTF-8 "$@"; exit 9', *till.command("crash"))
    text = invivo.run(command=command, cwd=till.source.parent).text
    assert text.startswith("crashed: ")
    assert till.at("CHARGE") in text


@exhaustive
def test_a_jvm_that_needs_no_debugger_runs_on(invivo, tills):
    java, *arguments = tills("jvm").command("exit")
    assert invivo.run(command=sh('"$@" -version', java), runtime="jvm").result.exit_status == 0
    assert invivo.run(command=sh('"$@"', java, JDWP, *arguments)).result.exit_status == 3


@exhaustive
def test_a_jvm_still_starts_after_a_detach(invivo, tills, put):
    script = 'until [ -e go ]; do sleep 0.1; done; "$@"; echo $? > status'
    invivo.launch(command=sh(script, *tills("jvm").command("exit")), name="t", timeout_s=0)
    invivo.detach(target="t")
    status = put("status", "")
    put("go", "")
    assert until(status.read_text) == "3\n"


def test_a_python_hang_needs_no_right_to_read_the_process(invivo, tills, monkeypatch):
    async def refused(pid, timeout_s):
        raise InvivoError(Code.PERMISSION_DENIED, "py-spy may not read it", "Be root")

    monkeypatch.setattr(pyspy, "dump", refused)
    till = tills("python")
    text = invivo.run(command=sh('"$@" | cat', *till.command("nap")), timeout_s=3).text
    assert till.at("NAP") in text
    assert "no native stacks" not in text


def test_a_running_python_is_controlled_only_through_debugpy(invivo, tills, start, free_port):
    till = tills("python")
    child = start(sys.executable, "-m", "debugpy", "--listen", str(free_port), till.source, "serve")
    assert "dap://" in invivo.refusal("attach", target=child.pid, control=True)
    invivo.attach(target=f"dap://127.0.0.1:{free_port}", name="till", control=True)
    assert invivo.values("till", "price") == ["250"]


@exhaustive
def test_a_jvm_is_read_where_its_signal_handlers_are_not_known(invivo, tills, start, monkeypatch):
    monkeypatch.setattr(PortableProcessServices, "handles_signal", lambda *arguments: None)
    child, other = (start(*tills(each).plain, "serve") for each in ("jvm", "native"))
    until(lambda: "Till.java" in invivo.begin("inspect", target=child.pid).result().text)
    assert invivo.refusal("inspect", target=other.pid, runtime="jvm").startswith("unsupported")
    assert other.tell("alive") == "250"


def test_go_under_delve_has_its_input(invivo, tills):
    answer = invivo.run(command=tills("go").command("serve"), stdin="x\n")
    assert (answer.result.exit_status, printed(answer)) == (0, ["ready", "250"])


def test_a_delve_that_fails_is_no_result(invivo, tills, put, monkeypatch):
    command = tills("go").command("exit")
    put("bin/dlv", "#!/bin/sh\nexit 0\n").chmod(0o700)
    monkeypatch.setenv("PATH", f"{put('bin/x', '').parent}:{os.environ['PATH']}")
    assert "runtime=native" in invivo.refusal("run", command=command)
    assert invivo.run(command=command, runtime="native").result.exit_status == 3


def test_pytest_counts_only_the_outer_runner(invivo, put):
    put("inner/test_inner.py", "def test_fails():\n    assert False\n")
    put(
        "test_outer.py",
        "import subprocess, sys\n"
        "def test_starts_another():\n"
        "    assert subprocess.run([sys.executable, '-m', 'pytest', 'inner']).returncode\n"
        "def test_sum():\n    assert 1 + 1 == 3\n",
    )
    report = invivo.run(command=sh('"$@" test_outer.py | cat', sys.executable, "-m", "pytest"))
    assert report.result.tests.counts == {"passed": 1, "failed": 1}


@exhaustive
def test_go_test_gives_its_results(invivo, put):
    put("go.mod", "module shop\n")
    put("a_test.go", 'package shop\nimport "testing"\nfunc TestA(t *testing.T) { t.Fail() }\n')
    report = invivo.run(command=[require("go"), "test"], timeout_s=120).result
    assert report.tests.counts == {"failed": 1}


def test_a_test_that_crashes_has_its_signal(invivo, put):
    put("test_a.py", "import os\ndef test_aborts():\n    os.abort()\n")
    text = invivo.run(command=[sys.executable, "-m", "pytest"]).text
    assert text.startswith("crashed: SIGABRT")
    assert "test_aborts" in text


def test_a_runner_whose_results_are_in_its_children_gives_none(invivo, put):
    put("a.test.js", "require('node:test').test('a', () => { throw new Error('no'); });")
    report = invivo.run(command=[new_node(), "--test"]).result
    assert (report.exit_status, report.tests) == (1, None)


def test_ctest_counts_its_own_tests(invivo, put):
    put("test_a.py", "def test_fails():\n    assert False\n")
    put(
        "CTestTestfile.cmake",
        f"add_test(meant {sys.executable} -m pytest)\n"
        "set_tests_properties(meant PROPERTIES WILL_FAIL ON)\n",
    )
    assert invivo.run(command=[require("ctest")]).result.tests.counts == {"expected_failure": 1}


def test_lldb_debugs_machine_code(session, put, tills, tmp_path):
    till = tills("native")
    put("invivo.toml", f'[adapters.lldb]\ncommand = ["{require("lldb-dap-19")}"]\n')
    assert "amount = 30" in session().run(command=till.command("crash"), runtime="lldb").text
    with RawServer(cwd=tmp_path) as doomed:
        doomed.call("launch", command=till.command("nap"), runtime="lldb", timeout_s=0)
        started = kill(doomed, "alone")
    until(lambda: not any(map(is_running, started)))


def test_a_go_program_is_known_in_mach_o_and_on_arm64(put, tills):
    notes = b"path\tshop.test\n"
    section = struct.pack("<16s16sQQI", b"__go_buildinfo", b"__DATA", 0, len(notes), 256)
    mach_o = put("mach-o", (b"\xcf\xfa\xed\xfe" + section).ljust(256, b"\0") + notes)
    assert build_of(str(mach_o)).tested_package == "shop"
    elf = Path(tills("go").plain[0]).read_bytes()
    assert ".go.buildinfo" in sections_of(str(put("arm64", elf[:18] + b"\xb7\0" + elf[20:])))
