"""`run` with Python, in interpreters that have nothing of ours."""

import json
import os
import sqlite3
import subprocess
import sys

import pytest

from tests.harness import line_of, require
from tests.runtimes import PYTHONS, matrix, python

pytestmark = pytest.mark.usefixtures("faults")
PROBES = pytest.mark.parametrize(
    "probes", [[], [{"where": "nowhere.py:1"}]], ids=["plain", "probed"]
)


@pytest.fixture
def faults(project):
    project("python")


def at(marker):
    return line_of("python/faults.py", marker)


def run(invivo, *arguments, version=None, **options):
    interpreter = python(version) if version else sys.executable
    return invivo.run(command=[interpreter, "faults.py", *arguments], **options)


@pytest.mark.parametrize("version", matrix(PYTHONS))
@PROBES
def test_the_program_sees_what_it_would_without_us(session, tmp_path, version, probes):
    invivo = session(toolsets=frozenset({"debug"}))
    (tmp_path / "own").mkdir()
    (tmp_path / "own/sitecustomize.py").write_text("import sys; sys.customised = True")
    (tmp_path / "look.py").write_text(
        "import os, sys, threading\n"
        "print([sys.argv, sys.path, __name__, __file__, sorted(globals()), sys.customised])\n"
        "print(sorted(x for x in os.environ.items() if 'PY' in x[0] or 'INVIVO' in x[0]))\n"
        "print(threading.enumerate()[0].name, len(threading.enumerate()))\n"
        "sys.exit(5)\n"
    )
    env = {"PYTHONPATH": "own"}
    for how in (["look.py"], ["-m", "look"]):
        command = [python(version), *how, "a b"]
        plain = subprocess.run(
            command, cwd=tmp_path, env=os.environ | env, capture_output=True, text=True
        )
        report = invivo.run(command=command, env=env, probes=probes).result
        assert "".join(x.text for x in report.output_tail) == plain.stdout.replace("\n", "")
        assert (report.outcome, report.exit_status) == ("exited", 5)


def test_without_probes_no_debugger_is_loaded(invivo, tmp_path):
    (tmp_path / "json.py").write_text("print('the program has a json.py of its own')")
    script = "import sys; print(sys.gettrace(), 'pydevd' in sys.modules); 1 / 0"
    report = invivo.run(command=[sys.executable, "-c", script]).result
    assert [each.text for each in report.output_tail] == ["None False"]
    assert report.failures[0].identity == "ZeroDivisionError"


@pytest.mark.parametrize("version", matrix(PYTHONS))
def test_a_chain(invivo, version):
    text = run(invivo, "chain", version=version).text
    assert text.startswith("crashed: uncaught OrderError")
    assert (
        text.index(at("WRAP")) < text.index("caused by KeyError: 'cake'") < text.index(at("LOOK"))
    )
    assert 'prices = {"tea": 3}   item = "cake"' in text
    assert "OrderError: order 17 was refused" in text
    assert "Traceback" not in text
    assert invivo.values("last", "prices['tea']", frame=2) == ["3"]


def test_a_group(invivo):
    text = run(invivo, "group").text
    assert "holding ZeroDivisionError" in text
    assert "cents = 90   people = 0" in text
    assert "holding KeyError: 'scone'" in text


def test_another_thread_fails_the_run_for_verify(invivo):
    text = run(invivo, "thread").text
    assert text.startswith("exited: status 0")
    assert 'but on the way: uncaught ZeroDivisionError in thread "payer"' in text
    assert "cents = 70" in text
    assert invivo.verify().text.startswith("same_failure")


@pytest.mark.parametrize(
    ("arguments", "values"),
    [
        (["child"], 'item = "cake"'),
        (["process", "fork"], "cents = 50"),
        (["process", "spawn"], "cents = 50"),
        (["pool"], "cents = 30   people = 0"),
        (["hooked"], "cents = 40"),
        (["library"], "(inside loads)"),
        (["recurse"], "in <module>"),
    ],
)
def test_the_values_are_found_wherever_it_fails(invivo, arguments, values):
    text = run(invivo, *arguments).text
    assert text.startswith("crashed: uncaught ")
    assert values in text
    assert len(text) < 1500


@pytest.mark.parametrize("version", ["3.10", "3.14"])
def test_probes_follow_forks(invivo, version):
    probes = [{"where": "divide", "show": ["people"]}]
    (log,) = run(invivo, "pool", version=version, probes=probes).result.probes
    assert sorted(hit.values[0].text for hit in log.hits) == ["0", "2", "5"]


@pytest.mark.parametrize("version", matrix(PYTHONS))
def test_a_fork_prints_nothing_of_its_own(invivo, version):
    script = (
        "import os, sys\nsys.stdout = open(1, 'w', 4096)\nprint('once')\n"
        "os.wait() if os.fork() else os._exit(0)"
    )
    report = invivo.run(command=[python(version), "-c", script], probes=[{"where": "f"}]).result
    assert [each.text for each in report.output_tail] == ["once"]


def test_a_probe_in_another_languages_syntax_says_so(invivo):
    text = run(invivo, "chain", probes=[{"where": "look_up", "when": "item && prices"}]).text
    assert "pending: Python's invalid syntax" in text


def test_a_hot_probe_is_taken_out(invivo, tmp_path):
    (tmp_path / "hot.py").write_text("for n in range(3_000_000):\n    pass\n")
    answer = invivo.run(
        command=[sys.executable, "hot.py"], probes=[{"where": "hot.py:2", "show": ["n"]}]
    )
    assert answer.text.startswith("exited: status 0")
    assert "then taken out" in answer.text


@pytest.mark.parametrize("version", ["3.10", "3.14"])
def test_a_crash_in_an_extension_has_both_stacks(invivo, tmp_path, version):
    ask = "import sysconfig; print(sysconfig.get_path('include'))"
    headers = subprocess.check_output([python(version), "-c", ask], text=True).strip()
    build = [
        require("gcc"),
        "-g",
        "-shared",
        "-fPIC",
        f"-I{headers}",
        "crashing.c",
        "-o",
        "crashing.so",
    ]
    subprocess.run(build, cwd=tmp_path, check=True)
    text = run(invivo, "extension", ".", version=version).text
    assert text.startswith("crashed: SIGSEGV")
    native = line_of("python/crashing.c", "READ")
    assert text.index(native) < text.index("called from Python") < text.index(at("CALL"))
    assert "scale = 12" in text
    assert "width = 12" in text
    assert "ceval" not in text


@pytest.mark.parametrize(
    "command",
    [
        ["pytest", "-q", "suite.py"],
        ["pytest", "-q", "-n2", "suite.py"],
        [
            "uv",
            "run",
            "--offline",
            "--no-project",
            "--python",
            sys.executable,
            "pytest",
            "suite.py",
        ],
        [sys.executable, "-m", "unittest", "suite"],
    ],
    ids=["script", "xdist", "uv", "unittest"],
)
def test_each_failing_test_is_explained(invivo, tmp_path, command):
    answer = invivo.run(command=command, timeout_s=60)
    assert answer.text.startswith("failed: 2 of 4 tests")
    assert len(answer.result.failures) == 2
    assert "ZeroDivisionError" in answer.text
    assert "cents = 90   people = 0" in answer.text
    assert "expected 3, got 2" in answer.text
    assert "share = 2" in answer.text
    second = answer.result.failures[1].threads[0].user_frames[0].variables[-1]
    assert invivo.values(f"{answer.result.id}.2", second.name) == [second.text]
    assert invivo.refusal("inspect", target=f"{answer.result.id}.3").startswith("not_found")


def test_a_child_that_a_test_makes_fail_is_no_failure(invivo, tmp_path):
    script = "import subprocess, sys; subprocess.run([sys.executable, '-c', '1 / 0'])"
    report = invivo.run(command=[sys.executable, "-c", script]).result
    assert (report.outcome, report.tolerated) == ("exited", True)


def test_a_test_module_that_cannot_be_imported(invivo, tmp_path):
    (tmp_path / "test_broken.py").write_text("size = 3\nimport nonesuch\n")
    text = invivo.run(command=["pytest", "-q"]).text
    assert "test_broken.py could not be loaded\n    ModuleNotFoundError" in text
    assert "test_broken.py:2" in text


def test_a_syntax_error_has_its_line(invivo, tmp_path):
    (tmp_path / "bad.py").write_text("\nx = (1,\n")
    assert "#0 bad.py:2   x = (1," in invivo.run(command=[sys.executable, "bad.py"]).text


@pytest.mark.parametrize("encoding", ["gbk", "utf-8-sig"])
def test_files_as_people_save_them(invivo, tmp_path, encoding):
    header = "# coding: gbk\r\n" if encoding == "gbk" else "\r\n"
    source = header + "def 结账(金额):\r\n    return 金额 / 0\r\n结账('元')\r\n"
    (tmp_path / "我的 脚本.py").write_bytes(source.encode(encoding))
    probes = [{"where": "我的 脚本.py:3", "show": ["金额"]}]
    text = invivo.run(command=[sys.executable, "我的 脚本.py"], probes=probes).text
    assert "我的 脚本.py:3 in 结账   return 金额 / 0" in text
    assert "1 hit" in text


def test_an_isolated_interpreter_gives_its_printed_traceback(invivo):
    text = invivo.run(command=[sys.executable, "-I", "faults.py", "chain"]).text
    assert text.startswith("crashed: uncaught OrderError: order 17 was refused")
    assert at("WRAP") in text
    assert "it has no values: with -I" in text
    probes = [{"where": at("WRAP")}]
    refusal = invivo.refusal("launch", command=[sys.executable, "-I", "faults.py"], probes=probes)
    assert refusal.startswith("unsupported: with -I")


def test_waiting_for_input(invivo):
    text = invivo.run(command=[sys.executable, "-c", "name = input()"], timeout_s=2).text
    assert text.startswith("hung: waiting for input on stdin")
    assert "<string>:1 in <module>" in text


def test_a_run_stored_before_runtimes_were_seen_replays_as_it_ran(invivo, home):
    invivo.run(command=[sys.executable, "-c", "1 / 0"], runtime="native")
    with sqlite3.connect(home / "state.sqlite") as database:
        replay = json.loads(database.execute("SELECT replay FROM reports").fetchone()[0])
        del replay["with_runtimes"]
        database.execute(
            "UPDATE reports SET replay = ?", (json.dumps(replay | {"runtime": None}).encode(),)
        )
    database.close()
    assert invivo.verify().text.startswith("same_failure")


def test_any_other_interpreter_gives_its_status_and_output(invivo):
    report = invivo.run(
        command=[require("node"), "-e", "console.log('hi'); process.exit(6)"]
    ).result
    assert (report.outcome, report.exit_status, report.output_tail[0].text) == ("exited", 6, "hi")
