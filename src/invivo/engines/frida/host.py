"""The process that holds Frida's session. It speaks JSON lines on its own streams.

However invivo ends, this finishes what it is doing and then unloads Frida from the target. As a
`guardian` it leaves invivo's process tree, so that no kill cuts an injection short.
"""

import importlib
import json
import os
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from invivo.engines.forking import leave_the_tree
from invivo.formats import hook_frames
from invivo.formats import return_thunks as thunks

_HERE = Path(__file__).parent
_UNLOADING_S = 10
# Frida's hook in `abort` hides the caller from every unwinder, and its handlers of faults take
# the place of the program's, without their flags and masks.
_WITHOUT_ITS_OWN_HOOKS = {"exceptor": "off", "exit_monitor": False, "unwind_broker": False}
_LAYOUT = {
    "name": thunks.NAME,
    "soname": thunks.SONAME,
    "entry": thunks.ENTRY_AT,
    "thunks": thunks.THUNKS_AT,
    "table": thunks.TABLE_AT,
    "control": thunks.CONTROL_AT,
    "trampolineSize": hook_frames.TRAMPOLINE_SIZE,
    "mark": list(hook_frames.TRAMPOLINE_MARK),
    "rows": hook_frames.TRAMPOLINE_ROWS,
}


class FridaHost:
    """Serves the client's requests: each public method is one."""

    def __init__(self) -> None:
        self.session: Any = None
        self._agent: Any = None

    def hello(self) -> int:
        # Not before the fork, which Frida's threads would not survive.
        self._frida = importlib.import_module("frida")
        return os.getpid()

    def attach(self, pid: int, size: int, originals: dict[str, tuple[str, list[int]]]) -> int:
        try:
            self.session = self._frida.attach(pid, **_WITHOUT_ITS_OWN_HOOKS)
            hooked = []
        except (TypeError, AttributeError):
            # This release has no such options, so the agent takes those hooks out.
            self.session = self._frida.attach(pid)
            hooked = list(originals.values())
        script = self.session.create_script((_HERE / "agent.js").read_text(encoding="utf-8"))
        script.load()
        self._script, self._agent = script, script.exports_sync
        layout = _LAYOUT | {"sigaction": originals.get("sigaction", ("0",))[0]}
        source = (_HERE / "recorder.c").read_text(encoding="utf-8")
        return int(self._agent.prepare(source, size, layout, hooked, thunks.library()))

    def call(self, name: str, arguments: list[Any]) -> Any:
        return getattr(self._agent, name)(*arguments)


def main(role: str) -> None:
    if role == "guardian":
        leave_the_tree()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    host = FridaHost()
    with suppress(BrokenPipeError):
        for line in sys.stdin.buffer:
            message = json.loads(line)
            try:
                reply = {"result": getattr(host, message["request"])(**message["arguments"])}
            except Exception as error:
                what = str(error).partition("\n")[0].removeprefix("Error: ")
                reply = {"error": {"code": "engine_failed", "what": what, "next_step": ""}}
            print(json.dumps({"id": message["id"], **reply}), flush=True)
    # If the target is stopped, the agent unloads by itself once it finds this process gone.
    threading.Timer(_UNLOADING_S, os._exit, [0]).start()
    with suppress(Exception):
        host.session.detach()
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1])
