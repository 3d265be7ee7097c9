"""Runs the commands of the tutorial, and compares their answers with those on the page."""

import os
import re
import shutil
import subprocess
import sysconfig

from tests.harness import EXAMPLES, ROOT, require

PAGE = ROOT / "docs/tutorial.md"
ANCHOR = re.compile(r"(?m)^(\w{5})│")
# Thread ids, addresses and times, which differ from run to run.
VARYING = re.compile(r'(?m)(?<=thread )\d+|(?<=^  )\d+(?= ")|0x[0-9a-f]{6,}|[\d.]+ (?:ms|µs)\b')


def steps():
    """Each command of the page's `console` blocks, with the answer that follows it."""
    for block in re.findall(r"(?ms)^```console\n(.*?)^```", PAGE.read_text("utf-8")):
        for step in re.split(r"(?m)^\$ ", block)[1:]:
            command, _, answer = step.partition("\n")
            yield command, answer


def normalized(answer):
    return VARYING.sub("*", ANCHOR.sub("*│", answer))


def matches(shown, answer):
    """On the page, a line that has only `…` stands for any number of lines."""
    parts = re.split(r"(?m)^ *…\n", normalized(shown))
    return re.fullmatch(r"(?:.*\n)*".join(map(re.escape, parts)), normalized(answer)) is not None


def test_the_tutorial_shows_real_answers(native, tmp_path, monkeypatch):
    require("gcc")
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    folder = tmp_path / "clone"
    shutil.copytree(EXAMPLES, folder / "examples")
    real_anchors = {}
    tools = set()
    for command, shown in steps():
        if command.startswith("cd "):
            folder /= command.removeprefix("cd ")
            continue
        typed = re.sub(r"\w+", lambda word: real_anchors.get(word[0], word[0]), command)
        ran = subprocess.run(
            typed, shell=True, cwd=folder, input="", capture_output=True, encoding="utf-8"
        )
        answer = ran.stdout + ran.stderr
        assert matches(shown, answer), f"$ {typed}\n{answer}"
        real_anchors.update(zip(ANCHOR.findall(shown), ANCHOR.findall(answer), strict=False))
        tools.update(re.findall(r"^invivo (?:call )?(\w+)", command))
    assert tools >= {"run", "inspect", "evaluate", "read", "edit", "verify"}
