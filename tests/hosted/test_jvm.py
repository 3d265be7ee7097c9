"""What is the JVM's own."""

import signal
import subprocess

import psutil
import pytest

from tests.harness import is_running, line_of, require, until
from tests.hosted.java_programs import java_command
from tests.runtimes import ENGINES, JDKS, JDWP, jdk, matrix
from tests.survival import RawServer, kill

SHOWN = {
    "trap": "Zoo.Trap {total = 5}",
    "colour": "Zoo.Colour.RED",
    "colour == Colour.RED && boxed == 1000": "true",
    "word": '"héllo 世界"',
    'word.equals("héllo 世界")': "true",
    "letter": "'q'",
    "blob": 'b"\\x00\\x22a"',
    "grid": "[[1, 2], [3]]",
    "grid[0].length": "2",
    "builder": '"ab"',
    "cost": "1.50",
    "counter": "4",
    "maybe": 'Optional("yes")',
    "fixed": 'List(3) [1, "two", Zoo.Trap {total = 5}]',
    "one": "List(1) [9]",
    "linked.get(1)": '"two"',
    "queue": "ArrayDeque(3) [1, 2, 3]",
    "sorted": 'TreeSet(3) ["a", "b", "c"]',
    "ordered": 'LinkedHashMap(3) {"z": 0, "y": 1, "secret": <redacted>}',
    "shared": 'ConcurrentHashMap(1) {"k": 1}',
    "byColour": "UnmodifiableMap(1) {Zoo.Colour.BLUE: 4}",
    "squares.get(49999) + squares.size()": "149998",
    'shared.containsKey("j")': "false",
    "Integer.MAX_VALUE + 1": "-2147483648",
    "7 / 2 + 0.5": "3.5",
    "Zoo.Trap.ran": "0",
    "grid[2]": "<unreadable: index 2 is outside 0 to 1>",
}


def at(marker):
    return line_of("java/Zoo.java", marker)


@pytest.fixture
def zoo(tmp_path):
    def built(*flags, version="17"):
        return java_command("Zoo", tmp_path, version, flags or ["-g"])

    return built


@pytest.mark.parametrize("version", matrix(JDKS))
def test_values_and_that_nothing_runs(invivo, zoo, version):
    invivo.launch(
        command=[*zoo(version=version), "values"],
        name="zoo",
        probes=[{"where": at("STOP")}],
        timeout_s=60,
    )
    assert dict(zip(SHOWN, invivo.values("zoo", *SHOWN), strict=True)) == SHOWN
    assert invivo.refusal("evaluate", target="zoo", expressions=["trap.toString()"]).startswith(
        "bad_arguments"
    )
    for expression, value, code in [
        ("small", "300", "bad_arguments"),
        ("boxed", "3", "unsupported"),
        ("word", "colour", "bad_arguments"),
        ("vault", "null", "permission_denied"),
    ]:
        assert invivo.refusal(
            "set_value", target="zoo", expression=expression, value=value
        ).startswith(code)
    invivo.set_value(target="zoo", expression="word", value='"abc"')
    invivo.set_value(target="zoo", expression="colour", value="Colour.BLUE")
    invivo.set_value(target="zoo", expression="grid[1][0]", value="8")
    assert "grid[1][0] = 3 (was 8)" in invivo.undo().text
    assert "ran 0 BLUE 3" in invivo.control(target="zoo", action="continue").text


@pytest.mark.parametrize("how", ["classes", "jar", "source"])
@pytest.mark.parametrize("version", matrix(JDKS))
def test_an_exception_with_its_cause(invivo, zoo, tmp_path, how, version):
    command = zoo(version=version)
    if how == "jar":
        jar = [jdk(version) / "bin/jar", "-cfe", "zoo.jar", "Zoo", "-C", "out", "."]
        subprocess.run(jar, cwd=tmp_path, check=True)
    tail = {"classes": command[1:], "jar": ["-jar", "zoo.jar"], "source": ["Zoo.java"]}[how]
    text = invivo.run(command=[command[0], *tail, "chain"], timeout_s=60).text
    assert text.startswith("crashed: uncaught IllegalStateException: bad row")
    assert (
        text.index(at("WRAP"))
        < text.index("caused by NumberFormatException")
        < text.index(at("PARSE"))
    )
    if (version, how) == ("11", "source"):
        assert 'arg0 = "seven"' in text
        assert "compiled without -g" in text
    else:
        assert 'text = "seven"' in text
        assert 'row = "seven"' in text
    assert "at Zoo" not in text
    assert len(text) < 1500


def test_missing_g_is_named(invivo, zoo):
    command = zoo("-g:source,lines")
    text = invivo.run(command=[*command, "chain"]).text
    assert 'arg0 = "seven"' in text
    assert "compiled without -g" in text
    assert (
        "compiled without -g"
        in invivo.launch(command=[*command, "chain"], name="zoo", probes=[{"where": "parse"}]).text
    )
    assert "compiled without -g" in invivo.refusal("evaluate", target="zoo", expressions=["text"])


@pytest.mark.parametrize(
    ("mode", "said"),
    [
        ("thread", 'but on the way: uncaught IllegalStateException in thread "importer"'),
        ("recurse", "(recursion: "),
        ("noisy", 'text = "last"'),
    ],
)
def test_other_ways_to_fail(invivo, zoo, mode, said):
    text = invivo.run(command=[*zoo(), mode], timeout_s=90).text
    assert said in text
    assert len(text) < 1500


def test_records_on_a_virtual_thread(invivo, project):
    project("java")
    probes = [{"where": line_of("java/Modern.java", "DIVIDE")}]
    stop = invivo.launch(
        command=[jdk("25") / "bin/java", "Modern.java"], name="new", probes=probes, timeout_s=60
    )
    assert "point = Modern.Point {x = 3, y = 0}" in stop.text
    assert invivo.values("new", "point.x") == ["3"]
    assert "ArithmeticException" in invivo.control(target="new", action="continue").text


def test_a_class_that_is_not_loaded_yet_and_a_line_without_code(invivo, zoo):
    line = int(at("LATE").partition(":")[2])
    answer = invivo.launch(
        command=[*zoo(), "late"], name="zoo", probes=[{"where": f"Zoo.java:{line - 1}"}]
    )
    assert f"{at('LATE')} in Zoo.Late.answer (line {line - 1} has no code)" in answer.text
    assert invivo.refusal("breakpoints", target="zoo", add=[{"where": "Zoo.java:999"}]).startswith(
        "not_found"
    )
    assert invivo.refusal("breakpoints", target="zoo", add=[{"changes": "n"}]).startswith(
        "unsupported"
    )


def test_a_watch_on_a_field_of_a_class_that_is_not_loaded_yet(invivo, zoo):
    text = invivo.run(command=[*zoo(), "chain"], probes=[{"changes": "Trap.ran"}]).text
    assert "0 → 1" in text


@pytest.mark.parametrize("version", matrix(JDKS))
@pytest.mark.parametrize("agent", [[], [JDWP]], ids=["unprepared", "controlled"])
def test_a_deadlock_of_concurrent_locks(invivo, zoo, start, version, agent):
    java, *rest = zoo(version=version)
    child = start(java, *agent, *rest, "locks")
    if agent:
        invivo.attach(target=child.pid, control=True)
    until(lambda: invivo.inspect(target=child.pid).text.startswith("deadlock: 2 threads"))
    assert '"one" holds ledger, waits for vault' in invivo.inspect(target=child.pid).text


def test_a_port_is_read_without_an_attach_and_waits_for_its_probes(invivo, cleanup, zoo, free_port):
    java, *rest = zoo()
    agent = f"-agentlib:jdwp=transport=dt_socket,server=y,suspend=y,address=127.0.0.1:{free_port}"
    child = cleanup.enter_context(
        subprocess.Popen([java, agent, *rest, "late"], stdout=subprocess.PIPE, text=True)
    )
    cleanup.callback(child.kill)
    assert child.stdout.readline().startswith("Listening")
    url = f"jdwp://localhost:{free_port}"
    assert invivo.values(url, "java.lang.Integer.MAX_VALUE") == ["2147483647"]
    assert ", stopped" in invivo.attach(target=url, name="far", control=True).text
    invivo.breakpoints(target="far", add=[{"where": "Late.answer"}])
    assert at("LATE") in invivo.control(target="far", action="continue").text
    invivo.set_value(target="far", expression="n", value="9")
    assert invivo.control(target="far", action="continue").text.startswith("ended")
    assert child.stdout.readline() == "10\n"


def test_a_jvm_with_no_agent_says_what_it_needs(invivo, start, tills):
    child = start(*tills("jvm").plain, "serve")
    assert "-agentlib:jdwp" in invivo.refusal(
        "evaluate", target=child.pid, expressions=["Till.price"]
    )
    assert invivo.refusal("attach", target=child.pid, control=True, runtime="jvm").startswith(
        "unsupported"
    )
    assert "control is native only" in invivo.attach(target=child.pid, control=True).text


def test_a_jvm_that_sigquit_would_kill_is_left_alone(invivo, start, tills):
    java, *rest = tills("jvm").plain
    child = start(java, "-Xrs", "-XX:+DisableAttachMechanism", *rest, "serve")
    assert invivo.refusal("inspect", target=child.pid, runtime="jvm").startswith("unsupported")
    assert child.tell("x") == "250"


def test_a_jvm_with_its_own_agent_still_starts(invivo, zoo):
    text = invivo.run(command=[*zoo(), "chain"], env={"JAVA_TOOL_OPTIONS": JDWP}).text
    assert text.startswith("crashed: uncaught IllegalStateException: bad row")
    assert at("PARSE") in text
    assert "it has no values" in text


def helper_of(pid):
    """The process at the other end of a JVM's one connection."""
    (ports,) = (
        (x.raddr.port, x.laddr.port) for x in psutil.Process(pid).net_connections() if x.raddr
    )
    connected = (x for x in psutil.net_connections() if x.raddr)
    return next(psutil.Process(x.pid) for x in connected if (x.laddr.port, x.raddr.port) == ports)


def test_the_helper_outlives_the_servers_tree_and_detaches(start, tills):
    child = start(*tills("jvm").prepared, "serve")
    with RawServer() as server:
        server.call("attach", target=str(child.pid), control=True)
        server.call("control", target=str(child.pid), action="pause")
        helper = helper_of(child.pid).pid
        assert helper not in kill(server, "tree")
    until(lambda: not is_running(helper))
    assert child.tell("x") == "250"


def test_a_helper_that_dies_lets_the_program_go(invivo, start, tills):
    child = start(*tills("jvm").prepared, "serve")
    invivo.attach(target=child.pid, control=True)
    invivo.control(target=child.pid, action="pause")
    helper_of(child.pid).send_signal(signal.SIGKILL)
    assert child.tell("x") == "250"
    assert "the JDI helper" in invivo.refusal("evaluate", target=child.pid, expressions=["price"])


def test_no_jdk(invivo, monkeypatch, free_port):
    monkeypatch.setenv("PATH", "/nonexistent")
    monkeypatch.delenv("JAVA_HOME", raising=False)
    refusal = invivo.refusal("inspect", target=f"jdwp://127.0.0.1:{free_port}")
    assert refusal.startswith("engine_missing: no JDK")
    assert "JDK: missing" in invivo.status().text


def test_mvn_test(invivo, project):
    project("maven")
    command = [
        require("mvn"),
        "-B",
        "-q",
        "--offline",
        f"-Dmaven.repo.local={ENGINES}/maven",
        "test",
    ]
    probes = [{"where": "Prices.each", "show": ["total"]}]
    answer = invivo.run(command=command, probes=probes, timeout_s=150)
    assert answer.text.startswith("failed: 2 of 3 tests")
    tests = {each.test.id: each.test.error for each in answer.result.failures}
    assert tests == {
        "shop.PricesTest#anEmptyBasket": "ArithmeticException",
        "shop.OlderTest#rounding": "AssertionError",
    }
    assert "src/main/java/shop/Prices.java:5" in answer.text
    assert "total = 90   count = 0" in answer.text
    assert "share = 2" in answer.text
    assert answer.result.probes[0].probe.count == 3
