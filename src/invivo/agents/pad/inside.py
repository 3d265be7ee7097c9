"""The pad's process. It speaks JSON lines with the server, and all else it prints is output."""

import asyncio
import concurrent.futures
import ctypes
import io
import itertools
import json
import os
import queue
import signal
import sys
import threading
import types
from contextlib import suppress
from typing import Any

from invivo.agents.pad import cells
from invivo.agents.toolbox import Reply, Result, Toolbox, ToolError

Message = dict[str, Any]

_PR_SET_PDEATHSIG = 1


class Interrupted(BaseException):
    """Interrupts a cell. A KeyboardInterrupt would end the event loop too."""


class Link:
    """The connection to the server. Its I/O is in threads, which a busy cell cannot disturb."""

    def __init__(self) -> None:
        self.incoming, self._outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self.output = os.dup(2)
        self._to_send: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._numbers = itertools.count(1)
        self._waiting: dict[int, concurrent.futures.Future[Reply]] = {}
        threading.Thread(target=self._write, daemon=True).start()

    def send(self, **message: object) -> None:
        self._to_send.put(json.dumps(message).encode() + b"\n")

    async def call(self, tool: str, arguments: dict[str, Any]) -> Reply:
        number, reply = self._ask(call=tool, arguments=arguments)
        try:
            return await asyncio.wrap_future(reply)
        except asyncio.CancelledError:
            self.send(cancel=number)
            raise

    def unknown_tool(self, tool: str) -> Reply:
        return self._ask(call=tool, arguments={})[1].result()

    def replied(self, number: int, reply: Reply) -> None:
        with suppress(KeyError, concurrent.futures.InvalidStateError):
            self._waiting[number].set_result(reply)

    def _ask(self, **request: object) -> tuple[int, concurrent.futures.Future[Reply]]:
        number = next(self._numbers)
        reply = self._waiting[number] = concurrent.futures.Future()
        reply.add_done_callback(lambda _: self._waiting.pop(number))
        self.send(id=number, **request)
        return number, reply

    def _write(self) -> None:
        with suppress(OSError):
            while True:
                self._outgoing.write(self._to_send.get())
                self._outgoing.flush()


class Pad:
    """Runs the cells that the server sends, in one namespace."""

    def __init__(self, link: Link, greeting: Message) -> None:
        self._link = link
        self._mark = greeting["mark"].encode()
        self._loop = asyncio.new_event_loop()
        self._cell: asyncio.Task[None] | None = None
        tool = Toolbox(greeting["manuals"], link.call, link.unknown_tool)
        # As `__main__`, so that what a cell defines can be pickled.
        main = sys.modules["__main__"] = types.ModuleType("__main__")
        self._variables = vars(main)
        self._variables |= {"tool": tool, "ToolError": ToolError, "asyncio": asyncio}
        if "args" in greeting:
            self._variables |= {"args": greeting["args"], "agent": _waiting_agent(tool)}
        self._wants_data = "args" in greeting

    def serve(self) -> None:
        signal.signal(signal.SIGINT, self._on_interrupt)
        threading.Thread(target=self._listen, daemon=True).start()
        self._link.send(ready=True)
        while True:
            # A task that a cell has left behind can raise these through the loop.
            with suppress(SystemExit, KeyboardInterrupt, Interrupted):
                self._loop.run_forever()

    def _listen(self) -> None:
        for message in map(json.loads, self._link.incoming):
            if "reply" in message:
                self._link.replied(message["id"], message["reply"])
            elif "cell" in message:
                self._loop.call_soon_threadsafe(self._start, message["cell"], message["code"])
            elif "ping" in message:
                self._link.send(pong=True)
            else:
                _interrupt_main_thread()
                self._loop.call_soon_threadsafe(self._cancel)
        if sys.platform != "win32":
            os.killpg(0, signal.SIGKILL)
        os._exit(0)

    def _start(self, number: int, code: str) -> None:
        self._cell = self._loop.create_task(self._run(number, code))

    def _cancel(self) -> None:
        if self._cell:
            self._cell.cancel()

    def _on_interrupt(self, _signal: int, frame: types.FrameType | None) -> None:
        if frame and cells.is_in_cell(frame):
            raise Interrupted

    async def _run(self, number: int, code: str) -> None:
        ending: Message = {}
        try:
            if (value := await cells.run_cell(number, code, self._variables)) is not None:
                ending["value"] = cells.shown(value)
                ending["data"] = cells.as_data(value) if self._wants_data else None
        except BaseException as error:
            ending = {"raised": cells.format_traceback(error)}
        self._cell = None
        with suppress(OSError):
            os.write(self._link.output, self._mark)
        self._link.send(ended=number, **ending)


def _waiting_agent(tool: Toolbox) -> Any:
    async def agent(prompt: str, **options: object) -> Result:
        """Start a sub-agent as `tool.agent` does, and wait for its answer."""
        status = await tool.agent(prompt=prompt, **options)
        while status["state"] == "running":
            status = await tool.agent_message(to=status["id"], wait_s=600)
        return status

    return agent


def _interrupt_main_thread() -> None:
    if sys.platform == "win32":
        signal.raise_signal(signal.SIGINT)
    else:
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)


def main() -> None:
    if sys.platform == "linux":
        # The end of input is not noticed while C code holds the interpreter.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    link = Link()
    for stream in sys.stdout, sys.stderr:
        assert isinstance(stream, io.TextIOWrapper)
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    pad = Pad(link, json.loads(link.incoming.readline()))
    # Only now, so that no module of the workspace stands in for one that the pad needs.
    sys.path.insert(0, os.getcwd())
    pad.serve()
