"""A wheel and a git URL, installed outside the checkout by a user who is not root."""

import json
import os
import pwd
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
import uv

from tests.harness import EXAMPLES, PROGRAMS, ROOT, compile_program, lacking, require


class Stranger:
    """`nobody` if the tests run as root, with a home of its own and a copy of the repository."""

    def __init__(self, home):
        self.home, self.identity = home, {}
        # What finds packages stays, and what would find this checkout goes.
        own = ("PYTHON", "VIRTUAL_ENV", "INVIVO_", "XDG_", "PYTEST_", "GIT_", "UV_CACHE")
        self.variables = {x: value for x, value in os.environ.items() if not x.startswith(own)}
        self.variables |= {"HOME": str(home), "PATH": os.defpath, "UV_PYTHON_DOWNLOADS": "never"}
        self.variables.setdefault("UV_NATIVE_TLS", "1")
        self.uv = shutil.copy(uv.find_uv_bin(), home)
        for name in source_files():
            (home / "clone" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, home / "clone" / name)
        if os.getuid() == 0:
            nobody = pwd.getpwnam("nobody")
            self.identity = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            subprocess.run(["chown", "-R", f"{nobody.pw_uid}:{nobody.pw_gid}", home], check=True)
        git = (
            require("git"),
            "-C",
            "clone",
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@localhost",
        )
        for step in ["init"], ["add", "."], ["commit", "--message", "All"]:
            self.run(*git, *step)

    def run(self, *command, status=0, given=""):
        done = subprocess.run(
            command,
            cwd=self.home,
            env=self.variables,
            input=given,
            capture_output=True,
            text=True,
            **self.identity,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def python(self):
        """Root's own can be in a folder that nobody else may enter."""
        for each in os.path.realpath(sys.executable), "/usr/bin/python3":
            with suppress(OSError, AssertionError):
                self.run(each, "-c", "import tomllib")
                return each
        return lacking("a Python 3.11 that any user can run")


def source_files():
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(command, cwd=ROOT, text=True).split("\0")
    return [each for each in names if (ROOT / each).is_file()]


@pytest.fixture(scope="module")
def stranger(native):
    with tempfile.TemporaryDirectory(prefix="invivo 用户 ") as home:
        yield Stranger(Path(home))


SERVED = """
import asyncio, json, sys
from mcp import Client, StdioServerParameters

async def main():
    server = StdioServerParameters(command=sys.argv[1], args=["serve", "--toolsets", "all"])
    async with Client(server) as client:
        for tool, arguments in json.load(sys.stdin):
            print(repr((await client.call_tool(tool, arguments)).content[0].text))

asyncio.run(main())
"""


@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("origin", "extras"),
    [
        ("wheel", "[all]"),
        pytest.param("git", "", marks=pytest.mark.exhaustive),
        pytest.param("wheel", "", marks=pytest.mark.exhaustive),
        pytest.param("git", "[all]", marks=pytest.mark.exhaustive),
    ],
)
def test_an_installation_works(stranger, origin, extras):
    home, python = stranger.home, stranger.python()
    url = f"git+{(home / 'clone').as_uri()}"
    if origin == "wheel":
        # It is made from the source archive, so that is checked too.
        stranger.run(stranger.uv, "build", "--python", python, "--out-dir", "dist", "clone")
        url = next(home.glob("dist/*.whl")).as_uri()
    folder = home / f"{origin}-{len(extras)}"
    stranger.run(stranger.uv, "venv", "--python", python, folder)
    install = stranger.uv, "pip", "install", "--python", folder, "-c", "clone/constraints.txt"
    stranger.run(*install, f"invivo{extras} @ {url}")

    (packages,) = folder.glob("lib/*/site-packages")
    shipped = [Path(x).relative_to("src") for x in source_files() if x.startswith("src/")]
    assert {".java", ".js", ".html", ".css", ".c", ".natvis", ".md"} <= {x.suffix for x in shipped}
    assert [each for each in shipped if not (packages / each).exists()] == []

    invivo = folder / "bin/invivo"
    assert "self-test: a crash was caught" in stranger.run(invivo, "doctor")
    orders = shutil.copy(EXAMPLES / "orders.py", home)
    assert "percent = None" in stranger.run(invivo, "run", "--", python, orders, status=1)
    bank = str(compile_program(EXAMPLES / "bank.cpp", home / "bank"))
    till = shutil.copy(PROGRAMS / "till/Till.java", home)
    calls = [
        ("run", {"command": [bank], "trace": ["charge"]}),
        ("run", {"command": ["java", till, "crash"], "timeout_s": 120}),
        ("search", {"pattern": "discounted($A)", "syntax": True, "path": "orders.py"}),
        ("read", {"path": "skill://crash"}),
        ("evaluate", {"target": "opc.tcp://127.0.0.1:1", "expressions": ["x"]}),
    ]
    printed = stranger.run(folder / "bin/python", "-c", SERVED, invivo, given=json.dumps(calls))
    native, java, syntax, skill, controller = printed.splitlines()
    assert "account = nullptr" in native
    assert "NullPointerException" in java
    assert "1 match" in syntax if extras else "engine_missing" in syntax
    assert "`verify`" in skill
    assert "--enable-online" in controller
