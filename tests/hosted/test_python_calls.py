"""`evaluate` with `calls` in a stopped Python program."""

import pytest

from invivo.targets.runtimes.base import agent
from tests.harness import line_of
from tests.runtimes import PYTHONS, matrix, python

RESULTS = {
    "self.next_number": "1",
    "self.calls": "1",
    "repr(self)": '"Cart(1)"',
    "sorted(prices, key=lambda each: -each * count - each)": "[4, 3]",
    "[each * self.__factor for each in prices]": "[21, 28]",
    "f'{super().name()} {self.name()}'": '"base cart"',
    "local.owner": '"MainThread"',
    "add(step=5)": "None",
    "count": "5",
    "os.path.basename('a/b')": '"b"',
    "prices.index(9)": "<unreadable: it raised ValueError",
    "total": "<unreadable: it raised UnboundLocalError",
    "sys.exit(3)": "<unreadable: it raised SystemExit: 3>",
}


def at(marker):
    return line_of("python/called.py", marker)


@pytest.fixture
def stopped(invivo, project, monkeypatch):
    """Launches the program, and returns what calls expressions at its stop."""
    monkeypatch.setattr(agent, "CALL_SECONDS", 0.3)

    def launched(version, *arguments):
        project("python")
        probes = [{"where": at("STOP")}, {"where": at("COUNT")}]
        command = [python(version), "called.py", *arguments]
        assert invivo.launch(command=command, name="t", probes=probes).text.startswith("stopped")
        return lambda *expressions: invivo.values("t", *expressions, calls=True)

    return launched


@pytest.mark.parametrize("version", matrix(PYTHONS))
def test_calls_run_once_and_a_time_limit_ends_them(invivo, stopped, monkeypatch, version):
    call = stopped(version)
    assert "calls=true" in invivo.values("t", "self.next_number")[0]
    for text in call("spin()", "time.sleep(99)", "take()"):
        assert text.startswith("<unreadable: it ran for over 0.3 s, and was interrupted")
    assert f"in take ({at('TAKE')})" in text
    assert "was interrupted in backtrack" in call("backtrack()")[0]
    monkeypatch.setattr(agent, "CALL_SECONDS", 60)
    for found, expected in zip(call(*RESULTS), RESULTS.values(), strict=True):
        assert (found[: len(expected)] if "unreadable" in expected else found) == expected
    assert "| done 7 5 1" in invivo.control(target="t", action="continue").text


@pytest.mark.parametrize("version", ["3.14", pytest.param("3.10", marks=pytest.mark.exhaustive)])
def test_a_wait_in_another_thread_is_left_to_end_by_itself(invivo, stopped, version):
    call = stopped(version, "thread")
    assert "was interrupted in spin" in call("spin()")[0]
    assert call("local.owner") == ['"buyer"']
    (text,) = call("release.set() or take()")
    assert f"it still runs after 0.3 s in take ({at('TAKE')})" in text
    assert "earlier call" in invivo.refusal("evaluate", target="t", expressions=["1"], calls=True)
    assert invivo.values("t", "prices") == ["[3, 4]"]
    assert "| done 7 0 0" in invivo.control(target="t", action="continue").text


def test_calls_work_after_an_attach(invivo, project, start, tmp_path):
    project("python")
    child = start(python("3.14"), tmp_path / "called.py", "wait")
    invivo.attach(target=str(child.pid), name="t", control=True)
    invivo.breakpoints(target="t", add=[{"where": at("STOP")}])
    child.stdin.write("\n")
    child.stdin.flush()
    assert invivo.control(target="t", action="wait").text.startswith("stopped")
    assert invivo.values("t", "self.next_number", "add(2)", calls=True) == ["1", "None"]
    invivo.detach(target="t")
    assert child.stdout.readline() == "done 7 2 1\n"
