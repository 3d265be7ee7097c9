"""Cancellation of the tools for PLCs, EPL projects, desktop programs and the game."""

import asyncio
import json
import sys

import psutil
import pytest

from invivo.domains.game.loading import jar
from stress.cancelling import MOMENTS_S, cancel_often, is_gone
from stress.server import Server, holdings
from tests.epl.projects import shop
from tests.game import dungeon
from tests.harness import until
from tests.plc.controller import controller
from tests.plc.ide import MIXER, install  # noqa: F401
from tests.source.anchors import tree
from tests.ui.desktop import build_form, desktop, ref_of, x_server


@pytest.fixture
def serving(cleanup, tmp_path):
    flags = "--toolsets", "all", "--enable-online", "--enable-python"
    return lambda *more: cleanup.enter_context(Server(tmp_path, *flags, *more))


def times(calls):
    return f"{len(calls) * len(MOMENTS_S)} times"


def cancel_each(server, calls, after):
    """Each succeeds once first, since cancelling a call that is refused would prove nothing."""
    for tool, arguments in calls:
        server.call(tool, **arguments)
        after()
    for tool, arguments in calls:
        cancel_often(server, tool, arguments, after)


def undo_all(server):
    until(lambda: server.ask("undo").startswith("not_found"))


@pytest.mark.parametrize("mode", ["persistent", "headless"])
def test_a_plc_ide(serving, install, tmp_path, mode, figure):  # noqa: F811
    server = serving("--codesys-path", str(install().program), "--mode", mode)
    assert "PROGRAM Main" in server.ask("read", path=MIXER.main)
    before, project = tree(tmp_path), {"path": MIXER.file}
    task = {"subject": "task", "action": "set", "name": "MainTask", "settings": {"priority": 9}}
    calls = [
        ("build", project),
        ("write", {"path": f"{MIXER.file}#应用/Late", "content": "PROGRAM Late\n;"}),
        ("rename", {"path": MIXER.motor, "name": "Speed", "to": "Rpm"}),
        ("plc_config", project | task),
        ("plc_script", project | {"code": "project.create_gvl('Made')"}),
    ]

    def undone():
        """A command that was sent runs to its end, so it must be on record."""
        if server.ask("recover", acknowledge=True).startswith("busy"):
            return False
        undo_all(server)
        return tree(tmp_path) == before

    cancel_each(server, calls, lambda: until(undone))
    assert server.ask("build", **project).startswith("passed")
    figure(f"Cancelling the commands of a {mode} PLC IDE", f"{times(calls)}, all undone")


def test_a_controller(serving, tmp_path_factory, cleanup, figure):
    plc = cleanup.enter_context(controller(tmp_path_factory.mktemp("opcua")))
    server, target = serving(), {"target": plc.url}
    speed = target | {"expressions": ["GVL.Speed"]}
    calls = [
        ("attach", target),
        ("symbols", target | {"pattern": "*"}),
        ("watch", speed),
        ("set_value", target | {"expression": "GVL.Speed", "value": "41"}),
    ]

    def connections():
        return [x for x in psutil.Process(server.pid).net_connections() if x.raddr]

    def released():
        undo_all(server)
        assert "= 40" in server.ask("evaluate", **speed)
        server.ask("detach", **target)
        until(lambda: not connections())

    cancel_each(server, calls, released)
    figure("Cancelling the tools on OPC UA", f"{times(calls)}, no connection left")


def test_an_epl_project(serving, put, tmp_path, figure):
    put("商店.e", shop())
    compiler = [sys.executable, "-c", "import time; time.sleep(600)"]
    put("invivo.toml", f'[epl]\ncompiler = "ecl"\ncommand = {json.dumps(compiler)}\n')
    server, before = serving(), tree(tmp_path)
    calls = [
        ("write", {"path": "商店.e#收银.新", "content": ".子程序 新"}),
        ("epl_calls", {"path": "商店.e", "method": "结账"}),
        ("epl_modules", {"path": "商店.e"}),
    ]

    def settled():
        until(lambda: is_gone(server, "sleep(600)"))
        undo_all(server)
        assert tree(tmp_path) == before

    cancel_each(server, calls, settled)
    build = "build", {"path": "商店.e"}
    number = server.send("tools/call", name=build[0], arguments=build[1])
    until(lambda: not is_gone(server, "sleep(600)"))
    server.notify("notifications/cancelled", requestId=number)
    cancel_often(server, *build, settled)
    figure("Cancelling the tools on an EPL project", f"{times([*calls, build])}, nothing left")


def test_a_desktop_program(serving, native, cleanup, tmp_path_factory, figure):
    folder = tmp_path_factory.mktemp("desktop")
    screen = cleanup.enter_context(desktop(folder))
    server, target = serving(), {"target": "form"}
    server.call("launch", command=[str(build_form(folder))], name="form", env=screen)
    click = target | {"action": "click"}

    def works():
        click["ref"] = ref_of(server.ask("ui_snapshot", timeout_s=60, **target), "Order")

    works()
    before = holdings(server.pid)[0]
    calls = [("ui_snapshot", target), ("ui_screenshot", target), ("ui_act", click)]
    cancel_each(server, calls, works)
    assert server.ask("ui_act", **click).startswith("delivered")
    until(lambda: holdings(server.pid)[0] <= before + 4)
    figure("Cancelling the tools on a desktop program", f"{times(calls)}, nothing left")


def test_a_game(serving, put, cleanup, tmp_path_factory, figure):
    folder = put("invivo.toml", '[game]\nfolder = "game"\n').with_name("game")
    agent = f"-javaagent:{asyncio.run(jar(tmp_path_factory.mktemp('cache')))}={folder}"
    classes, display = dungeon.build(tmp_path_factory.mktemp("game")), x_server()
    cleanup.enter_context(dungeon.play(classes, cleanup.enter_context(display), agent))
    server = serving()

    def works():
        return "hero: " in server.ask("observe_state")

    until(works)
    before = holdings(server.pid)[0]
    calls = [("observe_state", {"include_screenshot": True}), ("read_changes", {}), ("health", {})]
    cancel_each(server, calls, lambda: until(works))
    until(lambda: holdings(server.pid)[0] <= before + 4)
    figure("Cancelling the tools on a game", f"{times(calls)}, nothing left")
