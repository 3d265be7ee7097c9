"""The observer, in a stand-in game on real libGDX under Xvfb and Mesa."""

import asyncio
import http.client
import json
import random
import shutil
from types import SimpleNamespace

import pytest
from PIL import Image

from invivo.domains.game.loading import jar
from tests.game import dungeon
from tests.harness import until
from tests.ui.desktop import x_server


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    classes, cache = (
        dungeon.build(tmp_path_factory.mktemp("game")),
        tmp_path_factory.mktemp("cache"),
    )
    with x_server() as display:
        yield SimpleNamespace(
            classes=classes, display=display, cache=cache, jar=asyncio.run(jar(cache))
        )


@pytest.fixture
def folder(put):
    return put("invivo.toml", '[game]\nfolder = "观察 files"\n').with_name("观察 files")


@pytest.fixture
def play(stage, folder, cleanup, session):
    """Returns the game once the observer has accepted or refused it."""

    def played(**options):
        flag = f"-javaagent:{stage.jar}={folder}"
        game = cleanup.enter_context(dungeon.play(stage.classes, stage.display, flag, **options))

        def has_decided():
            answer = watcher.begin("health").result()
            return not answer.error and (
                not answer.result.data["stale"] or answer.result.data["lastError"]
            )

        watcher = session()
        until(has_decided)
        return game

    return played


@pytest.fixture
def invivo(folder, session):
    return session()


def request(folder, route, method="GET", **headers):
    port = json.loads((folder / "connection.json").read_text())["port"]
    link = http.client.HTTPConnection("127.0.0.1", port)
    link.request(method, route, headers=headers)
    with link.getresponse() as response:
        return response.status, response.read().decode()


def cursor_of(invivo):
    return invivo.observe_state().result.data["cursor"]


@pytest.mark.parametrize("version", [dungeon.SHATTERED, dungeon.MAGIC_LING])
def test_an_agent_follows_a_game(play, session, version):
    game, agent = play(version=version), session(toolsets=frozenset({"game"}), read_only=True)
    head, state = agent.observe_state().text.split("\n", 1)
    cursor = json.loads(head.removeprefix("cursor "))
    assert "hero: 战士; at 12,12; hp 100/100; exp 0/10; shield 3;" in state
    assert "buffs [haste]; talents [hearty meal 2]" in state
    assert "weapon: sword, unidentified\n  pouch\n  pouch > pouch\n" in state
    assert "pouch > pouch > crimson potion +2, cursed" in state
    assert (state.count(" container\n"), state.count("rat "), "fog" in state) == (3, 3, False)
    assert agent.read_changes(cursor=cursor).text.endswith("\nno change")
    for command in ("move 1", "enter", "log 2"):
        game.tell(command)
    delta = agent.read_changes(cursor=cursor).text
    assert "\nhero: at 13,12\n" in delta
    assert "log: You descend.\nlog: The rat bites.\nlog: The rat bites." in delta
    assert agent.read_changes(cursor=cursor).text == delta
    assert "英雄: 位置 13,12" in agent.read_changes(cursor=cursor, language="zh").text
    assert "resync" in agent.read_changes(cursor=cursor | {"session": "another"}).text
    assert game.tell("audit") == "[] 2 3"


def test_hidden_state_changes_no_byte_and_no_number(play, invivo, folder):
    game, seeds = play(), random.Random(7)

    def answers():
        data = invivo.observe_state(format="json").result.data["snapshot"]
        return invivo.observe_state().text, data, request(folder, "/snapshot")

    for shown in range(12):
        game.tell(f"world {shown} 0")
        first = answers()
        for _ in range(3):
            game.tell(f"world {shown} {seeds.getrandbits(40)}")
            assert answers() == first
        game.tell("move 3")
        moved = answers()
        assert moved[1]["seq"] > first[1]["seq"]
        game.tell(f"stir {seeds.getrandbits(40)}")
        assert answers() == moved
    assert moved[1]["knownMap"]["visibility"][12][7:21] == "?rrrvvvvvvvvv?"


def test_changes_add_up_to_the_state(play, invivo, put, folder):
    put(
        folder / "bridge.properties", "\ufeffradius=99\r\nmaxChangesBytes=1\r\n".encode("utf-16-le")
    )
    game = play()
    state = json.loads(invivo.observe_state(format="json").text)["snapshot"]
    cursor = {each: state[each] for each in ("session", "seq")}
    assert state["map"]["radius"] == 16
    for command in ("move 1", "window", "log 1", "leave", "enter", "move 32"):
        game.tell(command)
        found = invivo.read_changes(cursor=cursor, format="json").result.data
        for change in found["changes"]:
            state = {x: y for x, y in (state | change.pop("set") | change).items() if y is not None}
        assert state == invivo.observe_state(format="json").result.data["snapshot"]
        assert ("hero" in state) == (command != "leave")
        oldest, cursor = {"session": state["session"], "seq": 1}, found["cursor"]
    for _ in range(256):
        game.tell("move 1" if _ % 2 else "move -1")
        request(folder, "/snapshot?fresh=1")
    assert invivo.read_changes(cursor=oldest, format="json").result.data["resync"]
    assert all(each.stat().st_size <= 1 << 16 for each in folder.glob("changes.ndjson*"))
    game.tell("log 5000")
    assert "4,000 lines of the log were lost" in invivo.observe_state().text


def test_pictures_windows_and_cells(play, invivo):
    game = play()
    game.tell("move 2")
    found = invivo.observe_state(format="json", include_screenshot=True).result.data
    picture = found["screenshot"]
    assert (picture["seq"], picture["observedAt"]) == (
        found["seq"],
        found["snapshot"]["observedAt"],
    )
    with Image.open(picture["path"]) as image:
        assert (image.size, image.getpixel((5, 5))) == ((320, 240), (14, 255, 0))
    pixel = invivo.project_cell(x=14, y=12, **found["cursor"]).result.data
    assert (pixel["screenX"], pixel["screenY"]) == (160, 120)
    for x, y, why in (8, 12, "not visible"), (14, 16, "off the screen"), (11, 10, "control covers"):
        assert why in invivo.refusal("project_cell", x=x, y=y, **found["cursor"])
    game.tell("window")
    stale = invivo.refusal("project_cell", x=14, y=12, **found["cursor"])
    assert stale.startswith("stale_coordinates")
    assert invivo.refusal("project_cell", x=14, y=12, **cursor_of(invivo)).startswith(
        "invalid_target"
    )
    screen = '  window Window\n  "Settings log: forged"\n  [Music] 16,56px, checked\nunresolved:'
    assert screen in (text := invivo.observe_state().text)
    assert "scrolled out of sight" in text


def test_a_game_that_fails_rests_or_goes_is_an_error(play, invivo):
    game = play()
    game.tell("fail")
    refusal = invivo.refusal("observe_state")
    assert refusal.startswith(
        "observation_unavailable: sampling failed with java.lang.NumberFormat"
    )
    assert "secret" not in refusal
    game.tell("fail")
    cursor = cursor_of(invivo)
    for command in ("busy", "move 1"):
        game.tell(command)
    assert "no stable frame" in invivo.refusal("observe_state", include_screenshot=True)
    until(lambda: invivo.health().result.data["stale"])
    assert "not been at rest" in invivo.refusal("read_changes", cursor=cursor)
    game.tell("busy")
    assert "at 13,12" in invivo.read_changes(cursor=cursor).text
    game.kill()
    game.wait()
    assert "no game is observed" in invivo.refusal("observe_state")


def test_an_unknown_game_serves_only_its_health(play, invivo, folder, put):
    game = play(version=("3.4.0", "900"))
    assert "no profile is for version 3.4.0 (900)" in invivo.health().text
    assert invivo.refusal("observe_state").startswith("unsupported_game_version")
    assert request(folder, "/snapshot")[0] == 503
    assert game.tell("audit") == "[] 1 0"
    game.kill()
    game.wait()
    put(folder / "profile.properties", "version=3.4\ncode=900\nheap.faint=ghostly")
    play(version=("3.4.0", "900"))
    assert (
        "lacks com.shatteredpixel.shatteredpixeldungeon.items.Heap.ghostly" in invivo.health().text
    )


def test_routes_and_files(play, folder):
    play()
    session = json.loads(request(folder, "/health")[1])["session"]
    assert "英雄: 战士" in request(folder, "/compact")[1]
    assert json.loads(request(folder, f"/changes?since=1&session={session}")[1])["changes"] == []
    assert json.loads(request(folder, f"/capture?session={session}", "POST")[1])["screenshot"]
    assert request(folder, "/capture?session=other", "POST")[0] == 409
    assert request(folder, f"/capture?session={session}")[0] == 405
    assert request(folder, "/health", Origin="null")[0] == 403
    assert request(folder, "/health", Host="example.com")[0] == 403
    files = (
        "snapshot.json compact.txt latest-change.json changes.ndjson health.json connection.json"
    )
    assert {each.name for each in folder.glob("*.*")} >= set(files.split())


def test_the_command_line_attaches_follows_and_stops(stage, cli, folder, cleanup, home, start):
    shutil.copytree(stage.cache, home / "cache", dirs_exist_ok=True)
    game = cleanup.enter_context(dungeon.play(stage.classes, stage.display))
    other = start("sh", "-c", "echo; read line")
    assert "is no JVM" in cli("game", "attach", other.pid).stderr
    assert not cli("game", "attach", game.pid).returncode
    assert cli("game", "agent").stdout.strip().endswith(f"observer.jar={folder}")
    assert "known, as last seen" in cli("game", "delta", "--cursor", "mine.json").stdout
    game.tell("move 1")
    assert "\nhero: at 13,12\n" in cli("game", "delta", "--cursor", "mine.json").stdout
    assert json.loads(cli("game", "cell", "--x", 13, "--y", 12).stdout)["screenX"] == 160
    assert "holds no cursor" in cli("game", "delta", "--cursor", "invivo.toml").stderr
    (folder / "stop").touch()
    until(lambda: not (folder / "connection.json").exists())
    assert game.tell("audit") == "[] 1 0"
    assert cli("game", "compact").stderr.startswith("observation_unavailable")
