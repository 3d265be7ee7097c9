"""What only Windows asks of the Python backend. The rest is in the contract."""

import io
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import venv
import zipfile
from pathlib import Path

import pytest

from invivo.targets.runtimes.python.agent_listener import SITE, AgentListener
from invivo.targets.runtimes.python.inside.connection import Connection
from tests.harness import PROGRAMS, line_of, until


@pytest.fixture
def folder(tmp_path):
    # Wine 8 lacks the function that the default one calls.
    return shutil.copytree(PROGRAMS / "python", tmp_path / "我的 项目", copy_function=shutil.copy)


@pytest.fixture
def invivo(session, folder):
    return session(workspace=folder)


@pytest.fixture(scope="module")
def launcher(tmp_path_factory):
    folder = tmp_path_factory.mktemp("环境")
    venv.create(folder)
    return folder / "Scripts/python.exe"


def at(marker):
    return line_of("python/faults.py", marker)


@pytest.mark.parametrize("how", ["plain", "probed", "launcher"])
def test_the_program_sees_what_it_would_without_us(invivo, folder, launcher, how):
    (folder / "look.py").write_text(
        "import os, subprocess, sys\n"
        "print(ascii([sys.argv, sys.path, sys.prefix]))\n"
        "print(ascii(sorted(x for x in os.environ.items() if x[0][:2] in ('PY', '_I'))))\n"
        "print(subprocess.run('set _INVIVO', shell=True, capture_output=True).stdout)\n"
    )
    command = [str(launcher) if how == "launcher" else sys.executable, "look.py", "a 收"]
    env, probes = {"PYTHONPATH": "自己"}, [{"where": "nowhere.py:1"}] * (how == "probed")
    plain = subprocess.check_output(command, cwd=folder, env=os.environ | env, text=True)
    report = invivo.run(command=command, env=env, probes=probes).result
    assert "".join(x.text for x in report.output_tail) == plain.replace("\n", "")


@pytest.mark.parametrize(
    ("arguments", "values"),
    [
        (["child"], 'item = "cake"'),
        (["process", "spawn"], "cents = 50"),
        (["library"], "(inside loads)"),
    ],
)
def test_the_values_are_found_wherever_it_fails(invivo, launcher, arguments, values):
    text = invivo.run(command=[launcher, "faults.py", *arguments]).text
    assert text.startswith("crashed: uncaught ")
    assert values in text


def test_failing_tests_under_a_console_script(invivo, folder):
    (wheel,) = Path(sys.base_prefix, "Lib/ensurepip/_bundled").glob("pip-*.whl")
    with zipfile.ZipFile(wheel) as pip, zipfile.ZipFile(script := io.BytesIO(), "w") as archive:
        archive.writestr("__main__.py", "import pytest; raise SystemExit(pytest.main())")
        program = pip.read("pip/_vendor/distlib/t64.exe") + f"#!{sys.executable}\n".encode()
    (folder / "pytest.exe").write_bytes(program + script.getvalue())
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    text = invivo.run(command=[".\\pytest.exe", "-q", "suite.py"], env=env, timeout_s=90).text
    assert text.startswith("failed: 2 of 4 tests")
    assert "cents = 90   people = 0" in text
    assert "expected 3, got 2" in text


def test_a_launch_through_a_launcher_with_a_path_in_any_case(invivo, folder, launcher):
    (folder / "Deep/Er").mkdir(parents=True)
    shutil.move(folder / "faults.py", folder / "Deep/Er")
    probes = [{"where": f"er\\{at('LOOK').upper()}"}, {"where": f"Er/{at('LOOK')}", "stop": False}]
    command = [launcher, "Deep/Er/faults.py", "chain"]
    assert at("LOOK") in invivo.launch(command=command, name="it", probes=probes, timeout_s=60).text
    assert invivo.values("it", "item") == ['"cake"']
    assert invivo.breakpoints(target="it").text.count("1 hit") == 2


def test_a_launchers_pid_stands_for_its_interpreter(invivo, start, launcher):
    child = start(launcher, PROGRAMS / "till/till.py", "serve")
    assert "in main" in invivo.inspect(target=child.pid).text
    began = invivo.trace(target=child.pid, functions=["handle"])
    assert child.tell("x") == "250"
    assert invivo.calls(child.pid, 1, began.result.cursor)[0].function == "handle"


def test_a_hang_behind_a_launcher(invivo, launcher):
    text = invivo.run(command=[launcher, "-c", "name = input()"], timeout_s=3).text
    assert text.startswith("hung: blocked in ReadFile")
    assert "<string>:1 in <module>" in text


def test_a_crash_in_native_code_has_the_python_stack(invivo):
    script = "import faulthandler\ndef poke(width):\n faulthandler._read_null()\npoke(12)"
    text = invivo.run(command=[sys.executable, "-c", script]).text
    assert text.startswith("crashed: ")
    assert text.index("called from Python") < text.index("width = 12")


def test_nobody_else_opens_the_records_and_they_do_not_last(invivo):
    def records():
        return set(Path(tempfile.gettempdir()).glob("invivo-*")) - before

    before = set(Path(tempfile.gettempdir()).glob("invivo-*"))
    running = invivo.begin("run", command=[sys.executable, "-c", "input()"], timeout_s=60)
    until(records)
    with pytest.raises(PermissionError):
        records().pop().read_bytes()
    running.cancel()
    until(lambda: not records())


def test_the_agent_and_the_server_each_prove_who_they_are(portal):
    calls = []
    with portal.wrap_async_context_manager(AgentListener(calls.append, 10)) as listener:
        with socket.create_connection(("127.0.0.1", int(listener.settings["address"]))) as stranger:
            stranger.sendall(json.dumps({"token": "0", "pid": 4, "problem": ""}).encode() + b"\n")
            assert (stranger.recv(1), calls) == (b"", [])
        with pytest.raises(PermissionError):
            Connection(listener.settings | {"countersign": "0" * 32})
        Connection(listener.settings).close()
        until(lambda: len(calls) == 2)
        for each in calls:
            assert each.pid == os.getpid()
            portal.call(each.channel.close)


@pytest.mark.parametrize("bits", [64, 32])
def test_the_code_that_is_put_into_a_process(invivo, folder, build, start, bits):
    program = shutil.copy(build("python/interpreter.c", bits=bits), folder / "python.exe")
    report = invivo.run(command=[program], env={"PYTHONPATH": "own"}, stdin="").result
    assert [each.text for each in report.output_tail] == [f"{SITE};own"]
    child = start(program)
    # No agent will call back from there.
    attaching = invivo.begin("attach", target=str(child.pid), control=True)
    until(lambda: child.tell("") == "41 freed")
    attaching.cancel()


def test_a_jvm_is_only_machine_code_and_the_report_says_so(invivo, folder, build):
    program = shutil.copy(build("python/interpreter.c", bits=64), folder / "java.exe")
    text = invivo.run(command=[program], stdin="").text
    assert text.startswith("exited: status 0")
    assert "debugged only as machine code" in text
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for scheme in ("jdwp", "dap"):
            address = f"{scheme}://127.0.0.1:{listener.getsockname()[1]}"
            assert invivo.refusal("inspect", target=address).startswith("unsupported")
    assert "py-spy" in invivo.status().text
