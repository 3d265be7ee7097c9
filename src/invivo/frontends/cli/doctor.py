"""`invivo doctor`: what is installed, and whether a crash can really be explained here."""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from invivo import plugins
from invivo.answers.server import ServerStatus
from invivo.core.errors import Code, InvivoError
from invivo.core.policy import Policy
from invivo.core.ports import is_portable
from invivo.frontends.cli.calling import answer
from invivo.targets.api.report import Report

if sys.platform == "win32":
    # strlen(NULL), in a thread of its own because ctypes catches the faults of its calls.
    _CRASH = (
        "from ctypes import windll as w; k = w.kernel32; "
        "k.WaitForSingleObject(k.CreateThread(None, 0, w.ntdll.strlen, None, 0, None), -1)"
    )
else:
    _CRASH = "import os, resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); os.abort()"


def examine(policy: Policy) -> tuple[list[str], bool]:
    """What to print, and whether all that is needed works."""
    status = answer(policy, "status", {})
    if not isinstance(status.result, ServerStatus):
        return [status.text], False
    healthy = all(each.optional or each.version is not None for each in status.result.engines)
    lines = [status.text.partition("\nopen targets")[0]]
    lines += [f"note: {x}" for x in status.result.notes]
    works, account = _try_a_crash(policy)
    lines.append(f"self-test: {account}")
    for plugin in plugins.load(plugins.SELF_TESTS):
        if outcome := plugin.self_test(policy, lambda *call: answer(policy, *call).text):
            passed, line = outcome
            works = works and passed
            lines.append(line)
    return lines, healthy and works and not status.result.notes


def _try_a_crash(policy: Policy) -> tuple[bool, str]:
    if policy.read_only:
        return True, "skipped under --read-only"
    # A folder of its own, so that `last` stays the user's last run.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        crash = {"command": [sys.executable, "-S", "-c", _CRASH], "runtime": "native"}
        with suppress(InvivoError):
            if is_portable():
                crash = {"command": [sys.executable, "-c", "(lambda: 1 / 0)()"]}
        ran = answer(policy, "run", crash, Path(folder))
    if not isinstance(ran.result, Report):
        unsupported = ran.error is not None and ran.error.code is Code.UNSUPPORTED
        return unsupported, ran.text
    failures = ran.result.failures
    if failures and failures[0].threads and len(failures[0].threads[0].frames) > 1:
        return True, "a crash was caught and its stack read"
    return False, f"failed: {'; '.join(ran.result.notes) or ran.text}"
