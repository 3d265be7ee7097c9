"""The command line."""

import json
import os
import pty
import signal
import subprocess
import sys
import tomllib
from contextlib import suppress

import pytest
from mcp import StdioServerParameters

from tests.harness import INVIVO


@pytest.mark.parametrize(
    ("script", "status"), [("true", 0), ("exit 7", 7), ("kill -SEGV $$", 139), ("sleep 9", 124)]
)
def test_the_exit_status_is_the_programs(cli, native, script, status):
    assert cli("run", "--timeout", 1, "--", "sh", "-c", script).returncode == status


def test_run_inspect_evaluate_verify(cli, build):
    assert "account = nullptr" in cli("run", build("bank.cpp")).stdout
    assert cli("inspect", "last", "--frame", 1).stdout.count("who = ") == 1
    envelope = json.loads(cli("evaluate", "--json", "r1", "amount").stdout)
    assert envelope["result"]["values"][0]["text"] == "30"
    verified = cli("verify", "--build", "true && true")
    assert (verified.returncode, verified.stdout.partition(":")[0]) == (1, "same_failure")


def test_redirected_input_is_passed_on_byte_for_byte(native, tmp_path):
    command = [*INVIVO, "run", "od", "-An", "-tx1"]
    ran = subprocess.run(command, input=b"a\xff\r\n", cwd=tmp_path, capture_output=True)
    assert b"|  61 ff 0d 0a" in ran.stdout


def test_arguments_that_are_not_utf8(native, tmp_path):
    command = [*INVIVO, "run", "--json", "echo", b"\xd5\xcb\xbb\xa7"]
    ran = subprocess.run(command, input=b"", cwd=tmp_path, capture_output=True)
    assert json.loads(ran.stdout)["result"]["output_bytes"] == 5


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["inspect", "4194303"], "not_found: there is no process"),
        (["inspect", "gopher://localhost:1"], "unsupported"),
        (["inspect", "1", "--runtime", "cobol"], "unsupported"),
        (["call", "status", "{"], "Invalid value for JSON"),
        (["call", "status", "--connect", "https://127.0.0.1:1/"], "bad_arguments"),
        (["serve", "--deny", "rnu"], "bad_arguments: --deny does not know rnu"),
        (["serve", "--toolsets", "debgu"], "bad_arguments"),
        (["tools", "--hide-text", "--show-secrets"], "exclude each other"),
        (["run", "--read-only", "true"], "permission_denied"),
    ],
)
def test_errors(cli, native, arguments, expected):
    ran = cli(*arguments)
    assert (ran.returncode, ran.stdout) == (2, "")
    assert expected in ran.stderr
    assert "Traceback" not in ran.stderr


def test_colour_and_progress_on_a_terminal(build, tmp_path):
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    environment = {"TERM": "xterm", **{k: os.environ[k] for k in ("PATH", "INVIVO_HOME")}}
    with subprocess.Popen([*INVIVO, "run", build("bank.cpp")], env=environment, **streams):
        os.close(theirs)
        seen = b""
        while b"in main" not in seen:
            seen += os.read(ours, 65536)
    os.close(ours)
    assert b"\x1b[1;31mcrashed\x1b[0m" in seen
    assert b"\x1b[?25l" in seen


def test_doctor(cli, native):
    ran = cli("doctor")
    assert (ran.returncode, ran.stdout.splitlines()[-1]) == (
        0,
        "self-test: a crash was caught and its stack read",
    )
    broken = cli("doctor", env={**os.environ, "INVIVO_GDB": "no-such-gdb"})
    assert broken.returncode == 1
    assert "apt install gdb" in broken.stdout
    assert "no report" in cli("inspect", "last").stderr


@pytest.mark.parametrize(
    ("client", "parse", "section"),
    [
        ("claude-code", json.loads, "mcpServers"),
        ("cursor", json.loads, "mcpServers"),
        ("vscode", json.loads, "servers"),
        ("codex", tomllib.loads, "mcp_servers"),
    ],
)
def test_a_printed_entry_starts_the_server(cli, connect, tmp_path, client, parse, section):
    (tmp_path / '我的 "project"').mkdir()
    printed = cli("config", client, "--workspace", '我的 "project"', "--read-only").stdout
    entry = parse(printed)[section]["invivo"]
    server = StdioServerParameters(
        command=entry["command"], args=entry["args"], env=entry["env"], cwd="/"
    )
    assert f'{tmp_path}/我的 "project"\' --read-only' in connect(server).status().text


def test_only_serve_imports_the_sdk(tmp_path):
    for arguments in (["doctor"], ["call", "status", "--connect", "http://127.0.0.1:1"]):
        command = [sys.executable, "-X", "importtime", *INVIVO[1:], *arguments]
        imports = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr
        assert " invivo.core.errors\n" in imports
        assert " mcp\n" not in imports


@pytest.mark.parametrize(("system", "machine"), [("darwin", "arm64"), ("linux", "aarch64")])
def test_elsewhere_only_the_native_tools_are_unsupported(tmp_path, system, machine):
    script = (
        "import os, platform, psutil, socket, sys, invivo.frontends.cli.calling\n"
        f"sys.platform, platform.machine = {system!r}, lambda: {machine!r}\n"
        "sys.modules['invivo.engines.ptrace'] = None\n"
        "del os.memfd_create, socket.SO_PEERCRED\n"
        "from invivo.frontends.cli.main import main; main()"
    )

    def cli(*arguments):
        command = [sys.executable, "-c", script, *arguments]
        return subprocess.run(command, cwd=tmp_path, input="", capture_output=True, text=True)

    (tmp_path / "a.py").write_text("def f(n):\n    return 1 / n\nf(0)\n")
    ran = cli("run", "--probe", "a.py:2", sys.executable, "a.py")
    assert ran.stdout.startswith("crashed: "), ran.stderr
    assert "n = 0" in ran.stdout
    assert "1 hit" in ran.stdout
    assert cli("inspect", str(os.getpid()), "--runtime", "native").stderr.startswith("unsupported")
    assert [cli(*each).returncode for each in (["doctor"], ["call", "processes"])] == [0, 0]


def test_run_with_a_trace(cli, build):
    signature = "add=long (long first)"
    ran = cli(
        "run", "--trace", "add", "--signature", signature, build("calls.cpp"), input="add 1\n"
    )
    assert (ran.returncode, "add(first=1) → 2" in ran.stdout) == (0, True)


def test_trace_and_watch_print_lines_in_a_pipe(cli, build, start, tmp_path):
    shop = start(build("shop.c"))
    ran = cli("trace", shop.pid, "sell", "--seconds", 1, "--export", "calls.json")
    assert (ran.returncode, ran.stderr.split(" in ")[0]) == (0, "tracing: 1 function")
    assert " call c1 sell(" in ran.stdout
    assert "trace ended: " in ran.stdout
    assert json.loads((tmp_path / "calls.json").read_text())["traceEvents"][0]["name"] == "sell"
    lines = cli("watch", shop.pid, "shop.price", "sales", "--seconds", 1).stdout.splitlines()
    assert lines[0] == "shop.price = 250"
    assert " sales = " in lines[2]
    envelopes = cli("watch", "--json", shop.pid, "sales", "--seconds", 0.5).stdout.splitlines()
    assert {json.loads(each)["tool"] for each in envelopes} == {"watch"}
    assert cli("watch", shop.pid, "no_such").returncode == 2


@pytest.mark.parametrize(
    ("words", "live", "last"),
    [
        (["trace", "sell"], b"from ", b"trace ended"),
        (["watch", "sales"], b" s ago", b"\x1b[?25h"),
    ],
)
def test_live_views_end_at_ctrl_c(build, start, words, live, last):
    shop, (ours, theirs) = start(build("shop.c")), pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    environment = {"TERM": "xterm", **{k: os.environ[k] for k in ("PATH", "INVIVO_HOME")}}
    command = [*INVIVO, words[0], str(shop.pid), words[1]]
    with subprocess.Popen(command, env=environment, **streams) as view:
        os.close(theirs)
        seen = b""
        while live not in seen:
            seen += os.read(ours, 65536)
        view.send_signal(signal.SIGINT)
        with suppress(OSError):
            while part := os.read(ours, 65536):
                seen += part
    os.close(ours)
    assert (view.returncode, last in seen, b"\x1b[?25l" in seen) == (0, True, True)
    assert shop.tell("ping").startswith("price 250")
