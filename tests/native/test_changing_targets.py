"""Answers stay right while files and processes change, and errors leave the next call working."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from invivo.targets.native.linux.process import permission_error
from tests.harness import PROGRAMS, compile_program, lacking, line_of, require, status_of, until

pytestmark = pytest.mark.usefixtures("native")


def plugin(path, version, *flags):
    return compile_program(PROGRAMS / "plugin.c", path, f"-DVERSION={version}", *flags)


def library(path, version):
    return plugin(path, version, "-shared", "-fPIC")


def gdbs():
    return [each for each in psutil.Process().children() if "--interpreter=mi3" in each.cmdline()]


@pytest.fixture
def as_root():
    if os.geteuid() != 0:
        pytest.skip("this needs root")


@pytest.mark.parametrize("opened_before", [False, True])
@pytest.mark.parametrize("change", ["rebuilt", "deleted"])
def test_the_program_is_rebuilt_or_deleted(invivo, start, tmp_path, opened_before, change):
    child = start(plugin(tmp_path / "app", 1, "-DMAIN")).settled()
    if opened_before:
        invivo.attach(target=child.pid)
    (tmp_path / "app").unlink()
    if change == "rebuilt":
        plugin(tmp_path / "app", 2, "-DMAIN")
    assert invivo.values(child.pid, "plugin_info", "state") == ["{version = 1}", "101"]
    assert line_of("plugin.c", "WAIT") in invivo.inspect(target=child.pid).text


def test_a_library_is_loaded_later_and_then_rebuilt(invivo, build, start, tmp_path):
    zoo = start(build("zoo.cpp", "-fno-rtti"))
    assert invivo.refusal("evaluate", target=zoo.pid, expressions=["plugin_info"])
    assert invivo.symbols(target=zoo.pid, pattern="plugin_*").result.total == 0
    zoo.tell(f"open {library(tmp_path / 'libplugin.so', 1)}")
    assert invivo.values(zoo.pid, "plugin_info") == ["{version = 1}"]
    library(tmp_path / "libplugin.so", 2)
    expressions = "plugin_info", "state", "libplugin!state"
    assert invivo.values(zoo.pid, *expressions) == ["{version = 1}", "17", "101"]
    (local,) = invivo.values(zoo.pid, "plugin_local", thread=zoo.pid)
    assert local == "9" or "XML support" in local
    assert "plugin_touch" in invivo.symbols(target=zoo.pid, pattern="plugin_*").text


def test_a_name_that_two_libraries_define_is_not_guessed(invivo, start, tmp_path):
    paths = [library(tmp_path / f"lib{name}.so", n) for n, name in enumerate(("one", "two"), 1)]
    child = start("sh", "-c", "echo; read x", env={"LD_PRELOAD": " ".join(map(str, paths))})
    assert "is defined" in invivo.values(child.pid, "state")[0]
    assert invivo.values(child.pid, "libone!state", "libtwo!state") == ["101", "102"]


def test_the_process_executes_another_program(invivo, build, start, tmp_path):
    zoo = start(build("zoo.cpp", "-fno-rtti"))
    assert invivo.values(zoo.pid, "state") == ["17"]
    assert zoo.tell(f"exec {plugin(tmp_path / 'other', 2, '-DMAIN')}") == "ready"
    assert invivo.values(zoo.pid, "state") == ["102"]


def test_another_mount_namespace_has_other_files_at_the_same_paths(
    invivo, start, tmp_path, as_root
):
    for folder, version in (("inner", 1), ("seen", 2)):
        (tmp_path / folder).mkdir()
        plugin(tmp_path / folder / "app", version, "-DMAIN")
        library(tmp_path / folder / "libplugin.so", version + 2)
    script = "mount --bind inner seen && LD_PRELOAD=$PWD/seen/libplugin.so exec seen/app"
    child = start(require("unshare"), "--mount", "sh", "-c", script, cwd=tmp_path).settled()
    expressions = "plugin_info", "libplugin!state"
    assert invivo.values(child.pid, *expressions) == ["{version = 1}", "103"]
    assert line_of("plugin.c", "WAIT") in invivo.inspect(target=child.pid).text


def test_a_deadlock_in_another_pid_namespace(invivo, build, start, as_root):
    outer = start(require("unshare"), "--pid", "--fork", "--kill-child", build("deadlock.c"))
    (inner,) = psutil.Process(outer.pid).children()
    until(lambda: invivo.inspect(target=inner.pid).text.startswith("deadlock: 2 threads"))


@pytest.mark.parametrize("how", ["link", "link without build id", "build id", "deleted"])
def test_separate_debug_files(session, start, tmp_path, how):
    app = plugin(tmp_path / "app", 1, "-DMAIN", *["-Wl,--build-id=none"] * ("without" in how))
    debug = tmp_path / ".debug/app.dbg"
    if how == "build id":
        notes = subprocess.check_output(["readelf", "-n", app], text=True)
        build_id = notes.partition("Build ID: ")[2].split()[0]
        debug = tmp_path / f"my symbols/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
        (tmp_path / "invivo.toml").write_text('debug_dirs = ["my symbols"]')
    debug.parent.mkdir(parents=True)
    subprocess.run(["objcopy", "--only-keep-debug", app, debug], check=True)
    link = [f"--add-gnu-debuglink={debug}"] * (how != "build id")
    subprocess.run(["objcopy", "--strip-all", *link, app], check=True)
    child, invivo = start(app), session()
    if how == "deleted":
        app.unlink()
    assert invivo.values(child.pid, "state") == ["101"]
    assert invivo.symbols(target=child.pid).result.modules[0].debug_file == str(debug)


def test_the_debug_file_of_another_build_is_not_used(invivo, start, tmp_path):
    app = plugin(tmp_path / "app", 1, "-DMAIN")
    debug = shutil.copy(app, tmp_path / "app.debug")
    subprocess.run(["objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", app], check=True)
    plugin(debug, 2, "-DMAIN")
    child = start(app).settled()
    assert "app is stripped" in invivo.refusal("evaluate", target=child.pid, expressions=["state"])
    assert "plugin.c" not in invivo.inspect(target=child.pid).text


def test_a_symbol_without_debug_information_gets_no_guessed_type(invivo, build, start):
    child = start(build("plugin.c", "-DMAIN", "-DVERSION=1", debug=False))
    untyped, typed = invivo.values(child.pid, "plugin_info", "*(int*)&plugin_info")
    assert untyped.startswith("<unsupported: `plugin_info` has no debug information")
    assert typed == "1"


def test_readers_work_side_by_side_and_beside_a_debugger(session, build, start):
    zoo = start(build("zoo.cpp", "-fno-rtti")).settled()
    start(require("gdb"), "-nx", "-q", "-p", str(zoo.pid), stderr=subprocess.DEVNULL)
    until(lambda: status_of(zoo.pid, "State")[0] == "t")
    servers = [session(), session()]
    calls = [each.begin("evaluate", target=zoo.pid, expressions=["state"]) for each in servers]
    assert [each.result().result.values[0].text for each in calls] == ["17", "17"]
    text = servers[0].inspect(target=zoo.pid).text
    assert "stopped by a debugger" in text
    assert "was not stopped, because gdb" in text
    assert "[controlled by gdb" in servers[0].processes(name=zoo.args[0]).text


def test_a_target_that_exits(invivo, build, start):
    child = start(build("deadlock.c"))
    invivo.attach(target=child.pid, name="bank")
    call = invivo.begin("inspect", target="bank")
    child.kill()
    assert call.result().text.startswith(f"not_found: process {child.pid} has exited")
    child.wait()
    assert "has exited" in invivo.refusal("evaluate", target="bank", expressions=["1"])
    assert "exited" in invivo.detach(target="bank").text
    assert "there is no process" in invivo.refusal("inspect", target=child.pid)


def test_a_reused_pid_is_refused(invivo, build, start, as_root):
    program = build("plugin.c", "-DMAIN", "-DVERSION=1")
    first = start(program)
    invivo.attach(target=first.pid)
    first.kill()
    first.wait()

    def reuses_the_pid():
        Path("/proc/sys/kernel/ns_last_pid").write_text(str(first.pid - 1))
        return start(program).pid == first.pid

    if not os.access("/proc/sys/kernel/ns_last_pid", os.W_OK):
        pytest.skip("this kernel cannot be told which pid comes next")
    until(reuses_the_pid)
    assert invivo.refusal("evaluate", target=first.pid, expressions=["state"]).startswith("stale")
    invivo.attach(target=first.pid)
    assert invivo.values(first.pid, "state") == ["101"]


def test_gdb_dying_or_hanging_costs_one_call_at_most(session, build, start, tmp_path):
    (tmp_path / "invivo.toml").write_text("limits.engine_timeout_s = 3")
    invivo, child = session(), start(build("plugin.c", "-DMAIN", "-DVERSION=1"))
    until(lambda: not invivo.begin("attach", target=child.pid).result().error)
    (gdb,) = gdbs()
    gdb.send_signal(signal.SIGSTOP)
    refusal = invivo.refusal("evaluate", target=child.pid, expressions=["state"])
    assert refusal.startswith("outcome_unknown")
    assert invivo.values(child.pid, "state") == ["101"]
    (gdb,) = gdbs()
    gdb.kill()
    until(lambda: not gdb.is_running())
    invivo.begin("evaluate", target=child.pid, expressions=["state"]).result()
    assert invivo.values(child.pid, "state") == ["101"]


def test_loading_that_times_out_goes_on(session, build, start, tmp_path, monkeypatch):
    gate, slow = tmp_path / "gate", tmp_path / "slow-gdb"
    os.mkfifo(gate)
    real = os.environ.get("INVIVO_GDB", "gdb")
    slow.write_text(f'#!/bin/sh\ncat {gate} >/dev/null\nexec {real} "$@"\n')
    slow.chmod(0o755)
    monkeypatch.setenv("INVIVO_GDB", str(slow))
    (tmp_path / "invivo.toml").write_text("limits.engine_timeout_s = 1")
    invivo, zoo = session(), start(build("zoo.cpp", "-fno-rtti"))
    refusal = invivo.refusal("attach", target=zoo.pid, control=True)
    assert refusal.startswith("busy: gdb is still reading")
    assert status_of(zoo.pid, "TracerPid") == "0"
    assert zoo.tell("tick") == "done"
    gate.write_text("go")
    until(lambda: not invivo.begin("attach", target=zoo.pid, control=True).result().error)
    assert invivo.values(zoo.pid, "ticks") == ["1"]


@pytest.mark.parametrize("gdb", ["no-such-gdb", "true"])
def test_a_missing_or_broken_gdb(invivo, build, start, monkeypatch, gdb):
    child = start(build("plugin.c", "-DMAIN", "-DVERSION=1"))
    with monkeypatch.context() as patch:
        patch.setenv("INVIVO_GDB", gdb)
        refusal = invivo.refusal("evaluate", target=child.pid, expressions=["state"])
        assert refusal.startswith("engine_missing")
        assert "apt install gdb" in invivo.status().text
    assert invivo.values(child.pid, "state") == ["101"]


def test_names_and_idle_targets(invivo, build, start):
    children = [start(build("plugin.c", "-DMAIN", "-DVERSION=1")) for _ in range(11)]
    invivo.attach(target=children[0].pid, name="kept")
    assert "already names" in invivo.refusal("attach", target=children[1].pid, name="kept")
    assert "cannot be a name" in invivo.refusal("attach", target=children[1].pid, name="r7")
    for child in children[1:]:
        invivo.symbols(target=child.pid)
    assert len(gdbs()) == 9
    assert invivo.values("kept", "state") == ["101"]
    assert 'as "kept"' in invivo.status().text
    invivo.detach(target="kept")
    assert invivo.refusal("detach", target="kept").startswith("not_found")
    assert children[0].poll() is None


def test_another_users_process(start, as_root):
    """invivo is imported as root, because `nobody` may not be able to reach this checkout."""
    child = start("sh", "-c", "echo; read x")
    script = (
        "import os, sys, invivo.targets.native.linux.platform\n"
        "import invivo.targets.native.linux.backend\n"
        "import invivo.targets.stored.backend, invivo.frontends.cli.calling\n"
        "from invivo.frontends.cli.main import main\n"
        "from invivo.targets import manager\n"
        "opened = manager.Targets._enter\n"
        "manager.Targets._enter = lambda *a: (os.setuid(65534), opened(*a))[1]\n"
        "main()"
    )
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, 65534)
        command = [sys.executable, "-c", script, "inspect", str(child.pid)]
        environment = {**os.environ, "INVIVO_HOME": folder}
        ran = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert ran.stderr.startswith(f"permission_denied: process {child.pid} belongs to another user")
    assert "ptrace_scope" in ran.stderr


def test_yama_is_explained():
    assert "sysctl kernel.yama.ptrace_scope=0" in str(permission_error(7, True, "1"))


def test_a_running_cpython(invivo, start):
    """A large program that is not ours."""
    for python in dict.fromkeys(filter(None, [sys.executable, shutil.which("python3-dbg")])):
        child = start(python, "-c", "input('ready\\n')")
        invivo.attach(target=child.pid, runtime="native")
        answer = invivo.begin("evaluate", target=child.pid, expressions=["PyList_Type.tp_name"])
        if "no debug information" not in answer.result().text:
            assert answer.result().text.startswith('PyList_Type.tp_name = "list"')
            assert "PyList_Append" in invivo.symbols(target=child.pid, pattern="PyList_*").text
            return
    lacking("a CPython with debug information")
