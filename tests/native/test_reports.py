"""Reports and core files as targets."""

import os
import resource
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from invivo.core.policy import Secrecy
from tests.harness import EXAMPLES, compile_program, line_of, require


@pytest.fixture
def bank(native, tmp_path):
    shutil.copy(EXAMPLES / "bank.cpp", tmp_path)
    return compile_program(tmp_path / "bank.cpp", tmp_path / "bank")


def core_of(program, *arguments, folder, by="gdb"):
    if by == "gdb":
        gdb = [require("gdb"), "-nx", "-batch", "-ex", "run", "-ex", "gcore core", "--args"]
        subprocess.run([*gdb, program, *arguments], cwd=folder, capture_output=True, check=True)
        return folder / "core"
    hard = resource.getrlimit(resource.RLIMIT_CORE)[1]
    if not Path("/proc/sys/kernel/core_pattern").read_text().startswith("core") or not hard:
        pytest.skip("this kernel does not write cores to the current folder")
    script = 'ulimit -c "$(ulimit -Hc)"; exec "$@"'
    subprocess.run(["sh", "-c", script, "sh", program, *arguments], cwd=folder)
    return next(folder.glob("core*"))


def test_a_report_opens_from_another_server_with_no_binary_or_gdb(session, bank, monkeypatch):
    report = session().run(command=[bank]).result.id
    bank.unlink()
    monkeypatch.setenv("INVIVO_GDB", "no-such-gdb")
    other = session()
    assert other.inspect(target=report).text.startswith("crashed: SIGSEGV reading 0x10")
    assert "in settle" in other.inspect(target=report, frame=1).text
    assert other.values(report, "amount") == ["30"]
    assert other.values("last", 'accounts["alice"].balance', frame=1) == ["90"]
    assert "dump=true" in other.refusal("evaluate", target=report, expressions=["amount + 1"])
    assert other.refusal("symbols", target=report).startswith("unsupported")
    assert f"{report} " in other.status().text
    assert other.refusal("inspect", target="r99").startswith("not_found")


def test_with_a_dump_any_expression_works_after_a_rebuild(session, bank, home):
    assert "with dump" in session().run(command=[bank], dump=True).text
    source = bank.with_suffix(".cpp")
    source.write_text(
        source.read_text()
        .replace("long id;", "long added[4], id;")
        .replace("{1,", "{{}, 1,")
        .replace("{2,", "{{}, 2,")
    )
    compile_program(source, bank)
    other = session()
    assert other.values("last", 'accounts["bob"].balance * 2', "who.size()", frame=1) == ["90", "5"]
    assert other.symbols(target="last", type="Account").result.layout.size == 24
    assert other.read_memory(target="last", address="&charge", size=1).result.status == "ok"
    (image,) = home.glob("dumps/*/image")
    saved = image.parent / "files" / str(bank).lstrip("/")
    ran = subprocess.run(["gdb", "-nx", "-batch", saved, image, "-ex", "bt"], capture_output=True)
    assert b"amount=30" in ran.stdout


def test_no_memory_is_kept_unless_asked_or_if_nothing_failed(invivo, bank, home):
    invivo.run(command=[bank])
    assert "no dump" in invivo.run(command=["true"], dump=True).text
    assert list(home.glob("dumps/*")) == []


def test_the_dump_of_a_sanitized_program_skips_the_shadow(invivo, build):
    invivo.run(command=[build("sanitized.c", "-fsanitize=address"), "overflow"], dump=True)
    assert invivo.values("last", "index + 1", "items[0]") == ["5", "0"]


@pytest.mark.parametrize("by", ["gdb", "kernel"])
def test_core_files(invivo, build, tmp_path, by):
    core = core_of(build("faults.cpp"), "assert", folder=tmp_path, by=by)
    text = invivo.inspect(target=core.name).text
    assert text.startswith("crashed: assertion failed: count < 3")
    assert line_of("faults.cpp", "ASSERT") in text
    assert invivo.values(core, "count", "history") == ["5", "vector(3) [3, 1, 4]"]


@pytest.mark.parametrize("kept", [0.001, 0.3, 0.9])
def test_a_truncated_core(invivo, build, tmp_path, home, kept):
    invivo.run(command=[build("faults.cpp"), "segv"], dump=True)
    whole = next(home.glob("dumps/*/image")).read_bytes()
    (tmp_path / "cut").write_bytes(whole[: int(len(whole) * kept)])
    text = invivo.begin("inspect", target="cut").result().text
    assert "truncated" in text or "damaged" in text
    assert "scale = 0" not in text
    assert invivo.values("last", "scale") == ["30"]


def test_a_core_whose_program_was_rebuilt_gives_no_lines(invivo, bank, tmp_path):
    core = core_of(bank, folder=tmp_path)
    compile_program(bank.with_suffix(".cpp"), bank, "-O1")
    text = invivo.inspect(target=core).text
    assert text.startswith("crashed: SIGSEGV")
    assert "is another build" in text
    assert "bank.cpp" not in text


@pytest.mark.parametrize(("name", "reason"), [("bank", "not a core"), ("bank.cpp", "not ELF")])
def test_files_that_are_no_cores(invivo, bank, name, reason):
    refusal = invivo.refusal("inspect", target=name)
    assert refusal.startswith("bad_file")
    assert reason in refusal


def test_secrets_reach_no_answer_and_no_stored_report(session, build, new_home, monkeypatch):
    home = new_home
    monkeypatch.setenv("INHERITED_TOKEN", "inherited-3f9a")
    invivo = session()
    command = [build("faults.cpp"), "secret", "--password", "argument-77", "inherited-3f9a"]
    answer = invivo.run(command=command[:4], env={"LOGIN": "hunter2-login"}, stdin="typed-1234")
    invivo.run(command=["sh", "-c", "echo $INHERITED_TOKEN"])
    assert "password = <redacted>" in answer.text
    lenient = session(secrecy=Secrecy.SHOW_SECRETS)
    shown = [answer, lenient.status(), lenient.events(target="r1"), lenient.events(target="r2")]
    shown += [lenient.inspect(target="r1", frame=0), invivo.verify(report="r1")]
    with closing(sqlite3.connect(home / "state.sqlite")) as database:
        stored = database.execute("SELECT body, output FROM reports").fetchall()
    everything = repr([stored, [(each.text, each.envelope()) for each in shown]])
    everything += (home / "audit.jsonl").read_text()
    for secret in ("hunter2-login", "tok-5f3a9c1e", "argument-77", "inherited-3f9a", "typed-1234"):
        assert secret not in everything
    assert b"inherited-3f9a" not in (home / "state.sqlite").read_bytes()
    assert [each for each in (home, *home.iterdir()) if each.stat().st_mode & 0o077] == []


def test_secrecy_flags_on_a_live_process(session, build, start):
    zoo = start(build("zoo.cpp", "-fno-rtti"))
    asked = "settings.password[0]", 'settings.headers["Authorization"]', "label", "state"
    default, hiding = session(), session(secrecy=Secrecy.HIDE_TEXT)
    assert default.values(zoo.pid, *asked) == ["<redacted>", "<redacted>", '"pond"', "17"]
    assert hiding.values(zoo.pid, *asked) == ["<redacted>"] * 3 + ["17"]
    assert session(secrecy=Secrecy.SHOW_SECRETS).values(zoo.pid, *asked)[1] == '"Bearer abc123xyz"'
    assert "alice" not in hiding.evaluate(target=zoo.pid, expressions=["ages"]).text
    assert hiding.read_memory(target=zoo.pid, address="label").result.status == "redacted"
    assert default.read_memory(target=zoo.pid, address="&settings.password").result.hex == ""
    assert "no key carol" not in hiding.run(command=[build("faults.cpp"), "throw"]).text


def test_an_unusable_state_folder_does_not_cost_the_answer(session, bank, new_home):
    new_home.write_text("a file is in the way")
    text = session().run(command=[bank]).text
    assert text.startswith("crashed: SIGSEGV")
    assert "not stored: storage_failed" in text


def test_old_reports_and_their_dumps_make_room(session, build, tmp_path, home):
    (tmp_path / "invivo.toml").write_text("limits.state_mb = 2")
    invivo = session()
    for _run in range(6):
        assert invivo.run(command=[build("faults.cpp"), "segv"], dump=True).result.has_dump
    assert invivo.refusal("inspect", target="r1").startswith("not_found")
    assert len(os.listdir(home / "dumps")) < 6
    assert (
        "no dump: the process uses"
        in invivo.run(command=[build("faults.cpp"), "huge"], dump=True).text
    )
