"""With ptrace_scope=1, py-spy may read only a process that has named the server to Yama."""

import json
import re
import subprocess
import sys

import pytest

from tests.harness import INVIVO

FORKS_TWICE = """
import os
if not os.fork():
    if os.fork():
        os.wait()
    print("fork", os.getpid(), "TracerPid:\\t0" not in open("/proc/self/status").read())
else:
    os.wait()
"""


@pytest.mark.parametrize("is_traced", [False, pytest.param(True, marks=pytest.mark.exhaustive)])
def test_the_forks_of_a_python_program_admit_the_engines(build, put, tmp_path, is_traced):
    probes = [{"where": "nowhere"}] if is_traced else []
    arguments = {"command": [sys.executable, str(put("forks.py", FORKS_TWICE))], "probes": probes}
    command = [build("admissions.c"), *INVIVO, "call", "run", json.dumps(arguments)]
    text = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True).stdout
    server = re.search(r"server (\d+)", text)[1]
    forks = re.findall(rf"fork (\d+) {is_traced}", text)
    assert len(forks) == 2, text
    assert set(forks) <= set(re.findall(rf"(\d+) admits {server}\b", text))
