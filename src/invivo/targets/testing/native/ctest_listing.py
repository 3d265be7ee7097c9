"""How the tests in a build folder are defined, as CTest lists them."""

import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from invivo.targets.api.platform import Program

_LISTING_S = 30


@dataclass(frozen=True)
class Definition:
    """What `add_test` and `set_tests_properties` say of a test."""

    name: str
    command: tuple[str, ...] = ()
    file: str = ""
    line: int | None = None
    will_fail: bool = False
    timeout_s: float = 0
    folder: str = ""
    environment: tuple[str, ...] = ()

    def fits(self, program: Program) -> bool:
        """Whether a process is this test's, of several tests that have one command."""
        pairs = (each.partition("=") for each in self.environment)
        has_variables = all(program.env.get(name) == value for name, _, value in pairs)
        return has_variables and os.path.realpath(self.folder) == program.cwd


def list_tests(ctest: Program, folder: str, flags: Sequence[str]) -> dict[str, Definition]:
    """List the tests by name. There are none if CTest cannot list them."""
    # In the build folder itself, a listing would overwrite the log of the last run.
    with tempfile.TemporaryDirectory(prefix="invivo-ctest-") as elsewhere:
        script = b"subdirs([====[%b]====])\n" % os.fsencode(folder)
        Path(elsewhere, "CTestTestfile.cmake").write_bytes(script)
        try:
            listing = subprocess.run(
                [ctest.path, "--show-only=json-v1", *flags],
                cwd=elsewhere,
                env=ctest.env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_LISTING_S,
            ).stdout
            found = json.loads(listing[listing.find(b"{") :].decode(errors="surrogateescape"))
            graph = found["backtraceGraph"]
            return {each["name"]: _definition(each, graph) for each in found["tests"]}
        except (OSError, subprocess.TimeoutExpired, ValueError, LookupError):
            return {}


def _definition(test: Any, graph: Any) -> Definition:
    properties = {each["name"]: each["value"] for each in test.get("properties", ())}
    node = graph["nodes"][test["backtrace"]] if "backtrace" in test else {}
    return Definition(
        test["name"],
        tuple(test.get("command", ())),
        graph["files"][node["file"]] if "line" in node else "",
        node.get("line"),
        bool(properties.get("WILL_FAIL")),
        properties.get("TIMEOUT", 0),
        properties.get("WORKING_DIRECTORY", ""),
        tuple(properties.get("ENVIRONMENT", ())),
    )
