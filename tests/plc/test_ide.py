"""The real watcher, under CPython 2.7, in stand-ins for SP11 and SP21."""

import json
import subprocess

import pytest

from invivo.core.policy import CodesysOptions
from tests.harness import INVIVO, require, until
from tests.plc.contract import *  # noqa: F403
from tests.plc.ide import MIXER, install  # noqa: F401
from tests.source.anchors import anchor_of, pages_of, replace, text_of, tree

pytestmark = pytest.mark.slow

both_releases = pytest.mark.parametrize("ide", ["SP11", "SP21"], indirect=True)
LADDER = """
made = project.create_pou('Rungs', PouType.Program, ImplementationLanguages.st, None, None, None)
del made._data['implementation']
"""


@pytest.fixture
def ide(request, install):  # noqa: F811
    return install(getattr(request, "param", "SP11"))


@pytest.fixture
def invivo(session, ide):
    return session(codesys=ide.options(), enable_online=True, enable_python=True)


@pytest.fixture
def mixer():
    require("rg")
    return MIXER


@both_releases
def test_the_compiler_names_the_line_in_any_language(invivo, ide):
    replace(invivo, MIXER.main, "label :=", "label := 标题;")
    failed = invivo.build().text
    assert failed.startswith("failed: the IDE's compiler, for 应用; 1 error")
    assert f"{MIXER.main}:8:10: error: '标题' not defined [C0046]" in failed
    invivo.undo()
    invivo.write(path=f"{MIXER.file}#应用/New/Spare", content="PROGRAM Spare\n;")
    assert "no text uses Spare" in invivo.build().text
    assert len(ide.calls("started")) == 1


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("in code generation", "Out of global data memory"),
        ("of an unknown severity", "unknown severity 64"),
        ("none", "nothing proves"),
        ("without a summary", "nothing proves"),
        ("counted and not listed", "counts 1 errors"),
    ],
)
def test_a_build_passes_only_on_proof(invivo, ide, fault, expected):
    ide.inject({"messages": fault})
    answer = invivo.build(path=MIXER.file).text
    assert answer.startswith("failed")
    assert expected in answer


@pytest.mark.parametrize(
    "fault", [{"save": "fail"}, {"ignore": "implementation"}, {"replace": "fail"}]
)
def test_a_change_that_fails_is_rolled_back(session, install, tmp_path, fault):  # noqa: F811
    invivo = session(codesys=(ide := install()).options())
    before, text = tree(tmp_path), text_of(invivo, MIXER.main)
    ide.inject(fault)
    refusal = invivo.refusal("rename", path=MIXER.motor, name="Speed", to="Rpm")
    assert "the project is as it was" in refusal
    assert (tree(tmp_path), text_of(invivo, MIXER.main)) == (before, text)


def test_text_never_becomes_code(invivo):
    text = 'label := \'"""; import os; os._exit(1) # {0} %s \\\\ \\u4e2d\';'
    replace(invivo, MIXER.main, "label :=", text)
    assert text in text_of(invivo, MIXER.main)


def test_the_users_unsaved_work_is_seen_and_kept(invivo):
    anchor = anchor_of(invivo.read(path=f"{MIXER.motor}.Halt").text, "Speed")
    typing = (
        "projects.primary.get_children(True)[-1].textual_implementation.replace(u'Speed := 1;')"
    )
    invivo.plc_script(code=typing)
    stale = invivo.refusal("edit", path=f"{MIXER.motor}.Halt", edits=[[anchor, anchor, ";"]])
    assert "Speed := 1;" in stale
    assert "saved first" in replace(invivo, MIXER.main, "label :=", ";").text
    invivo.undo()
    assert "Speed := 1;" in text_of(invivo, f"{MIXER.motor}.Halt")


def test_what_a_drawing_may_use_is_not_renamed(invivo):
    invivo.plc_script(code=LADDER, path=MIXER.file)
    assert "graphical body" in invivo.refusal("rename", path=MIXER.main, name="温度", to="Heat")
    invivo.rename(path=MIXER.main, name="label", to="title")


def test_an_io_mapping_follows_a_rename(invivo, tmp_path):
    channel = {"path": MIXER.file, "subject": "io", "device": "Device"}
    invivo.plc_config(**channel, action="set", name="1/9", settings={"variable": "应用.Main.Speed"})
    before = tree(tmp_path)
    invivo.rename(path=MIXER.motor, name="Speed", to="Rpm")
    assert "应用.Main.Speed" in invivo.plc_config(**channel, action="list").text
    assert "1 I/O mapping" in invivo.rename(path=MIXER.main, name="Speed", to="Goal", line=4).text
    invivo.move(path=MIXER.main, to=f"{MIXER.file}#应用/Cycle")
    assert "应用.Cycle.Goal" in invivo.plc_config(**channel, action="list").text
    for _ in range(3):
        invivo.undo()
    assert tree(tmp_path) == before


def test_what_a_trace_names_is_not_renamed(invivo):
    add = "project.get_children(True)[2]._new(('application',), 'trace', 'Plot', %s)"
    invivo.plc_script(code=add % "values=['Main.motor.Running']", path=MIXER.file)
    assert "Plot (an object" in invivo.refusal("rename", path=MIXER.motor, name="Running", to="Up")
    assert "2 places" in invivo.rename(path=MIXER.main, name="label", to="title").text
    invivo.plc_script(code=add.replace("Plot", "Odd") % "", path=MIXER.file)
    refusal = invivo.refusal("rename", path=MIXER.main, name="title", to="label")
    assert "Odd (the IDE does not export it)" in refusal


def test_a_script_prints_and_is_rolled_back(invivo):
    assert "| 中 2" in invivo.plc_script(code="print u'中', 1 + 1").text
    code = "project.create_gvl('Half')\n1 / 0"
    assert "line 2 raised ZeroDivisionError" in invivo.refusal(
        "plc_script", code=code, path=MIXER.file
    )
    assert "Half" not in pages_of(invivo, MIXER.file)


def test_a_project_is_made_from_a_checked_template(invivo, tmp_path):
    assert "Standard" in invivo.plc_project(action="templates").text
    new = {"action": "create", "path": "new.project", "controller": "AM600"}
    assert "is for Control Win V3" in invivo.refusal("plc_project", template="Standard", **new)
    assert not (tmp_path / "new.project").exists()
    assert "controllers: AM600" in invivo.plc_project(template=MIXER.file, **new).text
    assert "has new.project open" in invivo.refusal("read", path=MIXER.file)
    invivo.plc_project(action="archive")
    assert (tmp_path / "new.projectarchive").exists()
    outside = invivo.refusal("plc_project", action="archive", to="../a.projectarchive")
    assert outside.startswith("outside_workspace")
    invivo.plc_project(action="save")
    assert MIXER.file in invivo.plc_project(action="open", path=MIXER.file).text


CHANGES = [
    ("task", "set", "MainTask", {"interval": "500us", "watchdog": "100ms"}, "interval: 500us"),
    (
        "task",
        "add",
        "Slow",
        {"interval": "1000ms", "priority": 9, "calls": ["Main"]},
        "calls: Main",
    ),
    ("library", "add", "Util", {}, "Util, 3.5.11.0"),
    ("device", "add", "Inputs", {"identity": "4102|10f4 0100|3.5.11.11"}, "GL10-1600END"),
    ("parameter", "set", "1/7", {"value": 50}, "Filter: 50"),
    ("io", "set", "1/9", {"variable": "GVL.Lamp", "address": "%QX0.1"}, "variable: GVL.Lamp"),
]
REFUSED = [
    ("task", "set", "MainTask", {"priority": 32}, "from 0 to 31"),
    ("task", "set", "MainTask", {"interval": "20"}, "with its unit"),
    ("task", "set", "MainTask", {"calls": ["Nobody"]}, "no program Nobody"),
    ("task", "set", "MainTask", {"colour": "red"}, "Give interval?"),
    ("library", "add", "Nothing", {}, "not installed"),
    ("parameter", "set", "1/7", {"value": "101"}, "1..100"),
    ("io", "set", "1/9", {"address": "%IX0.1"}, "wrong area"),
    ("device", "remove", "Device", {}, "holds an application"),
    ("task", "set", "MainTask", {"interval": "5ms", "priority": 2}, "read back as `1`"),
]


@both_releases
def test_configuration_is_checked_read_back_and_undone(invivo, ide, tmp_path):
    before = tree(tmp_path)

    def arguments(subject, action="list", name="", settings=None):
        names = {"subject": subject, "action": action, "name": name, "device": "Device"}
        return {"path": MIXER.file, "settings": settings, **names}

    assert "interval: t#20ms" in invivo.plc_config(**arguments("task")).text
    for *change, shown in CHANGES:
        assert shown in invivo.plc_config(**arguments(*change)).text
        assert shown in invivo.plc_config(**arguments(change[0])).text
    ide.inject({"ignore": "priority"})
    for *change, why in REFUSED:
        assert why in invivo.refusal("plc_config", **arguments(*change))
    assert "interval: 500us" in invivo.plc_config(**arguments("task")).text
    for _ in CHANGES:
        invivo.undo()
    assert tree(tmp_path) == before


@pytest.mark.parametrize("headless", [False, True])
def test_a_timeout_stays_unknown_across_restarts(serve, ide, tmp_path, cli, headless):
    flags = ["--codesys-path", ide.program, "--timeout", 1500, *["--mode", "headless"] * headless]
    before = tree(tmp_path)

    def call(tool, **arguments):
        ran = cli("call", tool, json.dumps(arguments), *flags)
        return ran.stdout + ran.stderr

    until(lambda: "still starting" not in call("plc_project", action="launch"))
    ide.inject({"replace": "hang"})
    change = {"path": f"{MIXER.file}#应用/Late", "content": "PROGRAM Late\n;"}
    assert call("write", **change).startswith("outcome_unknown")
    agent = serve("--toolsets", "all", *map(str, flags))
    assert "unresolved in the IDE" in agent.status().text
    assert "has not finished" in agent.refusal("recover", acknowledge=True)
    ide.inject({})
    until(lambda: not agent.begin("recover").result().error)
    assert "`recover` first" in agent.refusal("remove", path=change["path"])
    assert "it was completed   change c1" in agent.recover(acknowledge=True).text
    assert pages_of(agent, MIXER.file).count("应用/Late") == 1
    agent.undo()
    assert tree(tmp_path) == before


def test_a_killed_server_leaves_the_ide_and_its_command(session, ide, cleanup, tmp_path):
    ide.inject({"build": "hang"})
    flags = "--codesys-path", ide.program, "--codesys-profile", ide.profile
    server = subprocess.Popen([*INVIVO, "call", "build", "{}", *flags], cwd=tmp_path)
    cleanup.callback(server.kill)
    until(lambda: ide.calls("build"))
    invivo = session(codesys=ide.options())
    assert "another invivo server owns" in invivo.refusal("read", path=MIXER.file)
    server.kill()
    server.wait()
    ide.inject({})
    until(lambda: not invivo.begin("recover").result().error)
    assert "it passed" in invivo.recover(acknowledge=True).text
    assert len(ide.calls("started")) == len(ide.calls("build")) == 1


@pytest.mark.parametrize("ide", ["SP21"], indirect=True)
def test_an_ide_that_dies_leaves_a_question_that_the_file_answers(invivo, ide):
    ide.inject({"replace": "die"})
    assert "the IDE ended" in invivo.refusal(
        "write", path=f"{MIXER.file}#A", content="PROGRAM A\n;"
    )
    assert "project file is unchanged" in invivo.recover(acknowledge=True).text
    ide.inject({"start": "die"})
    assert "ended before its watcher" in invivo.refusal("read", path=MIXER.file)


def test_a_command_that_was_not_taken_never_runs(session, ide):
    invivo = session(codesys=ide.options(timeout_ms=1000))
    until(lambda: not invivo.begin("plc_project", action="launch").result().error)
    ide.inject({"dialog": True})
    assert "so nothing ran" in invivo.refusal("build", path=MIXER.file)
    ide.inject({})
    assert invivo.recover().text == "no command is unresolved"
    assert pages_of(invivo, MIXER.file)
    assert not ide.calls("build")


def test_the_ide_starts_only_when_asked_and_is_never_ended(session, ide, home):
    invivo = session(codesys=ide.options(auto_launch=False))
    assert "action=launch" in invivo.refusal("read", path=MIXER.file)
    assert invivo.plc_project(action="status").text == "the IDE is not running"
    invivo.plc_project(action="launch")
    (announcement,) = home.glob("codesys/*/watcher.json")
    announcement.write_text(json.dumps(json.loads(announcement.read_text()) | {"version": "0"}))
    assert "another version" in invivo.refusal("read", path=MIXER.file)
    assert "has stopped" in invivo.plc_project(action="shutdown").text
    assert "was shut down" in invivo.refusal("plc_project", action="launch")
    assert len(ide.processes()) == 1


def test_without_keep_alive_the_end_saves_and_stops_the_watcher(cli, ide, home, tmp_path):
    before = tree(tmp_path)
    opening = "call", "read", json.dumps({"path": MIXER.file}), "--codesys-path", ide.program
    assert not cli(*opening, "--no-keep-alive").returncode
    assert tree(tmp_path) != before
    assert not list(home.glob("codesys/*/watcher.json"))
    assert ide.processes()


def test_what_is_missing_is_named(session, ide, put, cli):
    assert "--codesys-path" in session().refusal("read", path=MIXER.file)
    put(".project", "<projectDescription/>\n")
    assert text_of(session(), ".project") == "<projectDescription/>\n"
    wrong = CodesysOptions(ide.program, "V9")
    assert ide.profile in session(codesys=wrong).refusal("read", path=MIXER.file)
    reading = session(codesys=ide.options(), read_only=True)
    assert "--read-only" in reading.refusal("plc_config", subject="task", action="remove", name="x")
    assert "--enable-online" in reading.refusal("evaluate", target="codesys:", expressions=["a"])
    printed = cli("doctor", "--read-only", "--codesys-path", ide.program).stdout
    assert "self-test of the IDE: passed: Python 2.7" in printed
    assert "cannot log in without a download" in printed


def test_sp11_never_logs_in_by_script(invivo, ide):
    target = f"codesys:{MIXER.file}"
    assert "log in from the IDE" in invivo.refusal("evaluate", target=target, expressions=["a"])
    ide.inject({"user logged in": True})
    assert invivo.values(target, "GVL.温度") == ["21.5"]
    assert not ide.calls("login")


@pytest.mark.parametrize("ide", ["SP21"], indirect=True)
class TestOnline:
    @pytest.fixture(autouse=True)
    def opened(self, invivo):
        invivo.plc_project(action="open", path=MIXER.file)

    def test_variables_are_found_watched_and_written_once(self, invivo, ide):
        assert "Main.motor.Running   BOOL" in invivo.symbols(target="codesys:", pattern="run*").text
        assert invivo.values("codesys:", "main.motor") == ["{Speed = 40, Running = TRUE}"]
        watched = {"target": "codesys:", "expressions": ["Main.Speed"]}
        cursor = invivo.watch(**watched).result.cursor
        invivo.set_value(target="codesys:", expression="Main.Speed", value="16#20", expected="40")
        assert invivo.watch(**watched, cursor=cursor).result.changes[0].after.text == "32"
        invivo.undo()
        assert ide.calls("write") == ["write Main.Speed 32", "write Main.Speed 40"]
        assert set(ide.calls("login")) == {"login Keep"}

    def test_a_doubtful_write_is_not_sent(self, invivo, ide):
        def refusal(expression, value):
            return invivo.refusal(
                "set_value", target="codesys:", expression=expression, value=value
            )

        assert "from -32768 to 32767" in refusal("Main.Speed", "40000")
        assert "holds 80 characters" in refusal("Main.label", repr("x" * 81))
        assert "has members" in refusal("Main.motor", "1")
        assert "is a method" in refusal("Main.motor.Halt", "1")
        assert "has no variable" in refusal("Main.nothing", "1")
        ide.inject({"prepared": ["GVL.Lamp"]})
        assert "would be written too" in refusal("Main.Speed", "1")
        ide.inject({"forced": ["应用.Main.Speed"]})
        assert "is forced" in refusal("Main.Speed", "1")
        assert not ide.calls("write")
        ide.inject({"write": "fail"})
        assert refusal("Main.Speed", "1").startswith("outcome_unknown")
        assert len(ide.calls("write")) == 1

    def test_a_failed_online_change_never_becomes_a_download(self, invivo, ide):
        ide.inject({"login Force": "fail"})
        assert "no full download was tried" in invivo.refusal("plc_online", action="download")
        assert "Ask the user" in invivo.refusal("plc_online", action="download", full=True)
        assert ide.calls("login") == ["login Force"]
        invivo.plc_online(action="download", full=True, confirm=True)
        assert ide.calls("login") == ["login Force", "login Never"]
        assert "state is stop" in invivo.plc_online(action="stop").text
        assert "state is run" in invivo.plc_online(action="start").text

    def test_a_password_reaches_only_the_ide(self, invivo, ide, home, monkeypatch):
        ide.inject({"password": "right-horse"})
        monkeypatch.setenv("INVIVO_PLC_USER", "admin")
        monkeypatch.setenv("INVIVO_PLC_PASSWORD", "wrong-horse")
        assert "wrong password <redacted>" in invivo.refusal("plc_online", action="state")
        monkeypatch.setenv("INVIVO_PLC_PASSWORD", "right-horse")
        assert "state is run" in invivo.plc_online(action="state").text
        assert not [name for name, data in tree(home).items() if data and b"-horse" in data]
