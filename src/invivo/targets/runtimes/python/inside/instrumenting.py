"""The engine for Python 3.10 and 3.11, where a trace function slows all code down.

Only the functions of interest change: each gets a copy of its code with hooks in it, which work in
any thread. A trace function is set only for what hooks cannot do: for steps and exceptions, and
for as long as a frame of interest runs code without them.
"""

from __future__ import annotations

import opcode
import os
import sys
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from . import frames, greenlets, objects, patching, rewriting
from .engine import Listener, guarded
from .instructions import IS_A_FUNCTION
from .patching import EVENT, Patcher, patch_of
from .rewriting import Hooks
from .trace_function import TraceFunctions
from .unpatched import thread

# So many of the user's functions can bring `throws` to a thread that C code has started.
_MAX_ENTRIES = 5000
_FRAME_OF_THE_EVENT = 3
_RETURN, _YIELD = opcode.opmap["RETURN_VALUE"], opcode.opmap["YIELD_VALUE"]
_YIELD_FROM = opcode.opmap.get("YIELD_FROM")

# What to do at each audit event. An audit hook cannot be removed, so there is one for all sessions.
_audited: dict[str, Callable[..., None]] = {}
_has_a_hook = False


def _audit(event: str, arguments: tuple[Any, ...], handlers: Any = _audited) -> None:
    if event in handlers and (handler := handlers.get(event)):
        handler(*arguments)


class Instrumenting:
    """Gets events from hooks in the code, and from a trace function."""

    def __init__(self, listener: Listener) -> None:
        global _has_a_hook
        self._listener = listener
        self._lock = thread.RLock()
        self._patcher = Patcher(self._hooks_for)
        self._is_closed = False
        self._entries: set[int] = set()
        # The frames whose code lacks hooks, each with the offsets that it has for those points.
        self._unhooked: dict[FrameType, dict[int, int]] = {}
        # For each of them, the last such offset on each line.
        self._lines_of_unhooked: dict[FrameType, dict[int | None, int]] = {}
        # Code that is about to be run as a module, and so cannot be swapped.
        self._awaited: set[int] = set()
        self._silenced: set[FrameType] = set()
        self._raised: dict[FrameType, int] = {}
        self._tracers = TraceFunctions(
            guarded(self._trace, listener), self._unhooked.__contains__, self.call_hidden
        )
        handlers: dict[str, Callable[..., None]] = {
            EVENT: self._hook,
            f"{EVENT}.call": lambda work: work(),
            "exec": self._exec,
            "sys.settrace": self._settrace,
        }
        _audited.update({name: guarded(each, listener) for name, each in handlers.items()})
        if not _has_a_hook:
            _has_a_hook = True
            sys.addaudithook(_audit)

    def refresh(self) -> None:
        with self._lock:
            begun = []
            if self._patcher.has_patched or not self._listener.is_idle:
                begun = self._patcher.patch_everything(list(greenlets.running_frames()))
                # Calls have begun meanwhile, in code that was yet to be swapped.
                begun += greenlets.running_frames()
            for frame in {*begun, *self._unhooked}:
                self._check_hooks(frame)
            self.update()

    def update(self) -> None:
        with self._lock:
            listener = self._listener
            is_needed = self._unhooked or self._awaited or listener.catches
            if (is_needed or listener.follows_lines) and not self._is_closed:
                self._tracers.turn_on()
            else:
                self._tracers.turn_off()
                self._raised.clear()
            self._end_silence()

    def call_hidden(self, work: Callable[[], None]) -> None:
        sys.audit(f"{EVENT}.call", work)

    def after_fork(self) -> None:
        self._lock = thread.RLock()

    def close(self) -> None:
        self._is_closed = True
        self.refresh()
        _audited.clear()

    def _hooks_for(self, code: CodeType, module: dict[str, Any]) -> Hooks:
        if self._is_closed or self._listener.is_idle:
            return Hooks()
        interest = self._listener.interest(code, module)
        return Hooks(self._is_an_entry(code), interest.calls, interest.points)

    def _is_an_entry(self, code: CodeType) -> bool:
        """Whether a new thread, which has no trace function, is to get it as it calls this."""
        if code.co_name == "_bootstrap_inner":
            return True
        is_users = self._listener.catches and not frames.is_library(code.co_filename)
        if not (is_users and code.co_flags & IS_A_FUNCTION) or code.co_name.endswith("comp>"):
            return False
        if len(self._entries) < _MAX_ENTRIES:
            self._entries.add(id(code))
        elif id(code) not in self._entries:
            self._listener.note("`throws` may miss threads that `threading` did not start")
        return id(code) in self._entries

    def _check_hooks(self, frame: FrameType) -> None:
        """Have the trace function stand in for the hooks that this frame's code lacks."""
        missing = {} if self._is_closed else self._missing(frame.f_code, frame.f_globals)
        if missing:
            ranges = frame.f_code.co_lines()
            lines = {line: at for x, y, line in ranges for at in sorted(missing) if x <= at < y}
            self._lines_of_unhooked[frame] = lines
            self._unhooked[frame] = missing
            frame.f_trace_lines = frame.f_trace_opcodes = True
        elif self._unhooked.pop(frame, None):
            self._lines_of_unhooked.pop(frame, None)
            frame.f_trace_opcodes = False

    def _missing(self, code: CodeType, module: dict[str, Any]) -> dict[int, int]:
        patch = patch_of(code)
        interest = self._listener.interest(patch.original if patch else code, module)
        if not interest.is_urgent:
            return {}
        if patch is None:
            return {each: each for each in interest.points}
        return {patch.offsets[each]: each for each in interest.points - patch.hooks.points}

    def _end_silence(self) -> None:
        for frame in list(self._silenced):
            self._silenced.discard(frame)
            frame.f_trace_lines = True

    # Audit events

    def _hook(self, place: tuple[str, int], value: Any = None) -> None:
        tag, at = place
        if at == rewriting.ENTER:
            self._tracers.cover_this_thread()
            return
        frame, listener = sys._getframe(_FRAME_OF_THE_EVENT), self._listener
        if at >= 0:
            listener.on_point(frame, patching.by_tag[tag].original, at)
        elif at == rewriting.START:
            self._tracers.cover_this_thread()
            listener.on_start(frame, patching.by_tag[tag].original)
        elif at == rewriting.RETURN:
            listener.on_return(frame, value)
        elif at == rewriting.YIELD:
            listener.on_yield(frame)
        else:
            listener.on_unwind(frame, _handled(value))

    def _exec(self, code: object) -> None:
        if type(code) is not CodeType or self._listener.is_idle:
            return
        module = _module_of(code, sys._getframe(_FRAME_OF_THE_EVENT - 1).f_back)
        with self._lock:
            self._patcher.patch_children(code, module)
            if self._missing(code, module):
                self._awaited.add(id(code))
                self.update()

    def _settrace(self) -> None:
        if self._tracers.is_on:
            # The program's function needs the line events that were turned off.
            self._end_silence()
            if not self._tracers.before_replacement():
                self._listener.note("probes may miss: a profiler and a tracer were started")

    # The trace function

    def _trace(self, frame: FrameType, event: str, value: Any, is_shared: bool) -> None:
        listener = self._listener
        if event == "call":
            if self._awaited and id(frame.f_code) in self._awaited:
                self._check_hooks(frame)
                self._awaited.discard(id(frame.f_code))
            if not (is_shared or frame in self._unhooked or listener.wants_lines(frame)):
                self._silenced.add(frame)
                frame.f_trace_lines = False
        elif event == "opcode":
            if (offset := self._unhooked.get(frame, {}).get(frame.f_lasti)) is not None:
                # Each event lets other threads run, as they could not in the middle of `x += 1`.
                last = self._lines_of_unhooked.get(frame, {}).get(frame.f_lineno)
                frame.f_trace_opcodes = frame.f_lasti != last
                listener.on_point(frame, _original(frame)[0], offset)
        elif event == "line":
            if (lines := self._lines_of_unhooked.get(frame)) is not None:
                frame.f_trace_opcodes = frame.f_lineno in lines
            listener.on_line(frame, *_original(frame))
        elif event == "exception":
            traceback = value[2]
            # The end of what is awaited shows as a StopIteration that was never raised.
            if traceback is not None and traceback.tb_frame is frame:
                self._raised[frame] = frame.f_lasti
                if listener.catches:
                    listener.on_raise(frame, value[1], traceback.tb_next)
        elif event == "return":
            self._leave(frame, value)

    def _leave(self, frame: FrameType, value: object) -> None:
        raised_at = self._raised.pop(frame, None)
        if frame in self._silenced:
            self._silenced.discard(frame)
            frame.f_trace_lines = True
        if not (frame in self._unhooked or self._listener.follows_lines):
            return
        code, at = frame.f_code.co_code, frame.f_lasti
        yields = code[at] == _YIELD or (at + 2 < len(code) and code[at + 2] == _YIELD_FROM)
        if yields and code[at] != _RETURN and (value is not None or at != raised_at):
            return
        self._listener.on_leave(frame, (value,) if code[at] == _RETURN else None)
        self._lines_of_unhooked.pop(frame, None)
        if self._unhooked.pop(frame, None) and not self._unhooked:
            self.update()


def _original(frame: FrameType) -> tuple[CodeType, int]:
    """The frame's code and offset as the compiler made them. Inside a hook, the offset is -1."""
    if patch := patch_of(frame.f_code):
        return patch.original, patch.back.get(frame.f_lasti, -1)
    return frame.f_code, frame.f_lasti


def _handled(given: BaseException | None) -> Any:
    """The exception that leaves a frame. In 3.10, the hook runs as a handler does."""
    return sys.exc_info()[1] if given is None else given


def _module_of(code: CodeType, caller: FrameType | None) -> dict[str, Any]:
    """The globals that `exec` is about to run the code in, which its audit event does not give."""
    name = code.co_filename
    if name.startswith("<") and not name.startswith("<frozen"):
        return vars(sys.modules["__main__"]) if caller is None else caller.f_globals
    for module in reversed(list(sys.modules.values())):
        own = objects.own_dict(module) or {}
        if type(file := own.get("__file__")) is str and file == name:
            return own
    stem = os.path.basename(name).removesuffix(".py")
    return {"__name__": stem.removeprefix("<frozen ").removesuffix(">")}
