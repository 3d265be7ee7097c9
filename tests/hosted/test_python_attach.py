"""Python processes that invivo did not start."""

import asyncio
import shutil
import subprocess
import sys

import pytest

from invivo.core.errors import Code, InvivoError
from invivo.targets.runtimes.python import attaching
from invivo.targets.runtimes.python.agent_listener import AgentListener
from tests.harness import lacking, until
from tests.runtimes import PYTHONS, matrix, python
from tests.survival import RawServer, kill

WITHOUT_THREADING = """
import sys
def ask(order, password, sizes):
    return input("ready\\n")
ask(object(), "hunter2-hunter2", {"tea": [1, 2.5], "api_key": "sk-1234567"})
import threading
print(threading.current_thread() is threading.main_thread(), sys.gettrace(), "scope" in dir())
"""


def test_locals_of_an_unprepared_process(invivo, start):
    child = start(sys.executable, "-c", WITHOUT_THREADING)
    text = invivo.inspect(target=child.pid, frame=0).text
    assert 'sizes = {"tea": [1, 2.5], "api_key": <redacted>}' in text
    assert "password = <redacted>" in text
    assert "read while running" in text
    assert invivo.values(child.pid, "sizes['tea'][1]") == ["2.5"]
    assert "control=true" in invivo.refusal("evaluate", target=child.pid, expressions=["sys.argv"])


@pytest.mark.parametrize("version", matrix(PYTHONS))
def test_an_attach_leaves_the_program_as_it_was(invivo, start, version):
    child = start(python(version), "-S", "-c", WITHOUT_THREADING, stderr=subprocess.PIPE)
    loaded = []
    for _round in range(2):
        invivo.attach(target=child.pid, control=True)
        loaded += invivo.values(
            child.pid, "[id(x) for n, x in sys.modules.items() if n.endswith('.agent')]"
        )
        assert invivo.values(child.pid, "sizes['tea']", frame=0) == ["[1, 2.5]"]
        invivo.detach(target=child.pid)
    assert loaded[0] == loaded[1] != "[]"
    out, err = child.communicate("go\n")
    assert (out, err, child.returncode) == ("True None False\n", "", 0)


def test_a_sleep_is_not_cut_short_and_a_busy_loop_gets_its_sums_right(invivo, start):
    sleeper = start(
        sys.executable,
        "-c",
        "import ctypes; print('ready', flush=True); print(ctypes.CDLL(None).sleep(4))",
    )
    loop = (
        "print('ready', flush=True); x, go = 0.0, 1\nwhile go:\n y = x; x += .5; assert x - y == .5"
    )
    busy = start(sys.executable, "-c", loop)
    for child in (sleeper.settled(), busy):
        invivo.attach(target=child.pid, control=True)
    invivo.control(target=busy.pid, action="pause")
    invivo.set_value(target=busy.pid, expression="go", value="False")
    invivo.detach(target=busy.pid)
    assert busy.wait() == 0
    assert sleeper.stdout.readline() == "0\n"


def test_an_attached_program_that_fails_has_a_report(invivo, start):
    child = start(
        sys.executable, "-c", "n = int(input('ready\\n')); 1 / n", stderr=subprocess.DEVNULL
    )
    invivo.attach(target=child.pid, control=True)
    child.tell("0")
    text = invivo.control(target=child.pid, action="wait").text
    assert text.startswith("crashed: uncaught ZeroDivisionError")
    assert "n = 0" in text


@pytest.mark.usefixtures("unsampled")
def test_contention_is_no_deadlock(invivo, start):
    script = (
        "import threading\na = threading.Lock()\n"
        "def work():\n  while True:\n    with a:\n      sum(range(9999))\n"
        "for _ in range(4): threading.Thread(target=work).start()\nprint('ready', flush=True)"
    )
    child = start(sys.executable, "-c", script)
    assert not any("deadlock" in invivo.inspect(target=child.pid).text for _ in range(5))


def test_the_machine_code_below_is_still_there(invivo, start):
    interpreter = shutil.which("python3-dbg") or lacking("python3-dbg")
    child = start(interpreter, "-c", "while True: print([input('ready\\n')].pop(), flush=True)")
    assert invivo.values(child.pid, "PyList_Type.tp_name") == ['"list"']
    assert "PyList_Append" in invivo.symbols(target=child.pid, pattern="PyList_*").text
    assert "Py_RunMain" in invivo.inspect(target=child.pid, thread=child.pid, runtime="native").text
    invivo.attach(target=child.pid, control=True)
    assert invivo.values(child.pid, "PyList_Type.tp_name") == ['"list"']
    invivo.control(target=child.pid, action="pause")
    invivo.set_value(target=child.pid, expression="__doc__", value="'changed in Python'")
    invivo.control(target=child.pid, action="continue", timeout_s=0)
    invivo.breakpoints(target=child.pid, add=[{"where": "PyFile_WriteObject"}])
    print("x", file=child.stdin, flush=True)
    assert "in PyFile_WriteObject" in invivo.control(target=child.pid, action="wait").text
    assert invivo.refusal("undo").startswith("stale")
    invivo.detach(target=child.pid)
    assert child.stdout.readline() == "x\n"


def listening(cleanup, till, port, *flags):
    command = [
        sys.executable,
        "-Xfrozen_modules=off",
        "-m",
        "debugpy",
        "--listen",
        f"127.0.0.1:{port}",
        *flags,
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    child = cleanup.enter_context(
        subprocess.Popen([*command, till.source, "serve"], text=True, **pipes)
    )
    cleanup.callback(child.kill)
    return child


def test_a_program_that_waits_for_its_client(invivo, cleanup, tills, free_port):
    till, url = tills("python"), f"dap://127.0.0.1:{free_port}"
    child = listening(cleanup, till, free_port, "--wait-for-client")
    until(lambda: not invivo.begin("attach", target=url, name="far", control=True).result().error)
    invivo.breakpoints(target="far", add=[{"where": "main", "when": "mode is not None"}])
    c_style = [{"where": "main", "when": "served && price"}]
    assert invivo.refusal("breakpoints", target="far", add=c_style).startswith("bad_arguments")
    assert "in main" in invivo.control(target="far", action="continue").text
    assert invivo.control(target="far", action="over").text.startswith("stepped: ")
    assert "balance = 120" in invivo.control(target="far", action="over").text
    invivo.detach(target="far")
    assert child.stdout.readline() == "ready\n"


def test_a_program_can_start_its_own_debugpy_after_an_attach(invivo, start, put, free_port):
    script = (
        "import threading\ndef late():\n debugpy.breakpoint()\n pass\n"
        "port = int(input('ready\\n'))\n"
        "import debugpy; debugpy.listen(('127.0.0.1', port)); input('listening\\n')\n"
        "threading.Thread(target=late, name='late').start()"
    )
    child = start(sys.executable, put("late.py", script))
    invivo.attach(target=child.pid, control=True)
    invivo.detach(target=child.pid)
    assert child.tell(free_port) == "listening"
    invivo.attach(target=f"dap://127.0.0.1:{free_port}", name="far", control=True)
    invivo.breakpoints(target="far", add=[{"where": "late"}])
    print(file=child.stdin, flush=True)
    assert invivo.control(target="far", action="wait").result.stop.thread.name == "late"
    assert invivo.control(target="far", action="continue").text.startswith("stopped: pause")
    invivo.control(target="far", action="continue")
    assert child.wait(30) == 0


def test_a_listening_program_survives_the_servers_death(invivo, cleanup, tills, free_port):
    till, target = tills("python"), {"target": f"dap://localhost:{free_port}"}
    child = listening(cleanup, till, free_port)
    assert child.stdout.readline() == "ready\n"
    with RawServer() as doomed:
        assert "price = 250" in doomed.call("evaluate", expressions=["price"], **target)
        doomed.call("attach", control=True, **target)
        doomed.call("breakpoints", add=[{"where": "handle"}], **target)
        print("x", file=child.stdin, flush=True)
        assert doomed.call("control", action="wait", **target).startswith("stopped")
        kill(doomed, "tree")
    assert child.stdout.readline() == "250\n"
    until(lambda: not invivo.begin("attach", control=True, **target).result().error)
    assert invivo.values(target["target"], "served") == ["1"]


@pytest.mark.parametrize("version", ["3.11", "3.14"])
def test_no_thread_of_an_attach_stays_listed(invivo, start, version):
    script = "import threading as t\nprint('ready')\nwhile input(): print(len(t.enumerate()))"
    child = start(python(version), "-u", "-c", script)
    for _round in range(2):
        invivo.attach(target=child.pid, control=True)
        invivo.detach(target=child.pid)
    until(lambda: child.tell("count") == "1")


def test_an_attach_that_is_given_up_lets_the_agent_go(invivo, start, monkeypatch):
    """The agent can call in while its script is still being delivered."""
    admitted, admit, call = asyncio.Event(), AgentListener._admit, attaching._connect

    def give_up(deliver, *arguments):
        async def delivered(script):
            await deliver(script)
            await admitted.wait()
            raise InvivoError(Code.BUSY, "given up", "Try again")

        return call(delivered, *arguments)

    child = start(sys.executable, "-c", WITHOUT_THREADING)
    with monkeypatch.context() as patch:
        patch.setattr(AgentListener, "_admit", lambda *each: admitted.set() or admit(*each))
        patch.setattr(attaching, "_connect", give_up)
        assert "given up" in invivo.refusal("attach", target=child.pid, control=True)
    until(lambda: not invivo.begin("attach", target=child.pid, control=True).result().error)
