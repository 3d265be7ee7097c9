"""The only module that knows debugpy's engine, pydevd, which traces, stops and steps threads.

It is used as a library. It gets no connection, and is never asked for a value.
"""

from __future__ import annotations

import _thread
import atexit
import importlib
import importlib.util
import os
import sys
from collections.abc import Callable, Iterable
from types import BuiltinFunctionType, FrameType, ModuleType, SimpleNamespace
from typing import Any

from . import frames, greenlets, threads, unpatched
from .unpatched import threading

_SETTINGS = {
    "PYDEVD_DISABLE_FILE_VALIDATION": "1",
    "PYDEVD_USE_FRAME_EVAL": "NO",
    # With this, pydevd would import gevent before the program does.
    "GEVENT_SUPPORT": "",
}
_SAVED_MODULES = "_pydev_bundle._pydev_saved_modules"
_STEPS = {"over": "CMD_STEP_OVER", "into": "CMD_STEP_INTO", "out": "CMD_STEP_RETURN"}
_OURS = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
# pydevd puts one in its place that complains.
_settrace = sys.settrace
_HOOKS = (
    "do_wait_suspend",
    "handle_breakpoint_condition",
    "apply_files_filter",
    "dont_trace_external_files",
)


def load(folder: str) -> None:
    """Load debugpy from invivo's environment, unless the program has its own."""
    if "pydevd" in sys.modules:
        return
    path = list(sys.path)
    environment = dict(os.environ)
    hooks = sys.breakpointhook, sys.__breakpointhook__
    os.environ.update(_SETTINGS)
    sys.modules[_SAVED_MODULES] = _saved_modules()
    try:
        if "debugpy" not in sys.modules:
            file = os.path.join(folder, "__init__.py")
            spec = importlib.util.spec_from_file_location("debugpy", file)
            assert spec is not None
            assert spec.loader is not None
            sys.modules["debugpy"] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules["debugpy"])
        importlib.import_module("debugpy._vendored.force_pydevd")
        if sys.version_info < (3, 12):
            # For every debugger, since the program may yet call `debugpy.listen`.
            vars(sys.modules["pydevd"])["fix_top_level_trace_and_get_trace_func"] = _begin_tracing
    finally:
        sys.path[:] = path
        sys.breakpointhook, sys.__breakpointhook__ = hooks
        for name in _SETTINGS:
            if name in environment:
                os.environ[name] = environment[name]
            else:
                del os.environ[name]


def _saved_modules() -> ModuleType:
    """The module from which pydevd takes its threads and locks, with unpatched ones.

    Its own version imports `http.server`, and with it `ssl` and `socketserver`, which gevent
    cannot patch properly once they are loaded. Only PyDev's console needs those.
    """
    module = ModuleType(_SAVED_MODULES)
    vars(module).update(
        threading=threading,
        ThreadingEvent=threading.Event,
        ThreadingLock=threading.Lock,
        threading_current_thread=threads.current,
        pydevd_saved_threading_enumerate=None,
        thread=unpatched.thread,
        time=unpatched.time,
        _queue=unpatched.queue,
        socket=importlib.import_module("socket"),
        _code=importlib.import_module("code"),
        xmlrpclib=None,
        xmlrpcserver=SimpleNamespace(SimpleXMLRPCServer=None),
    )
    return module


def _threading() -> Any:
    """The `threading` that pydevd uses. It is the program's, if the program has loaded pydevd."""
    return getattr(sys.modules.get(_SAVED_MODULES), "threading", threading)


def hidden_thread(target: Callable[[], None]) -> threading.Thread:
    """A new thread that is not traced, nor found by a program that joins all of its threads."""
    thread: threading.Thread = _threading().Thread(target=target, name="invivo", daemon=True)
    _part("pydevd_daemon_thread").mark_as_pydevd_daemon_thread(thread)
    return thread


def hide_this_thread() -> None:
    """Hide a thread that runs already, which pydevd itself would not mark."""
    hidden_thread(lambda: None)
    vars(_threading().current_thread()).update(pydev_do_not_trace=True, is_pydev_daemon_thread=True)


def forget_this_thread() -> None:
    """Forget a thread that `threading` did not start, or the program would list it for ever."""
    if "pydevd" in sys.modules and sys.version_info < (3, 12):
        _untrace(sys._getframe(), "", None)
    active, ident = _threading()._active, unpatched.thread.get_ident()
    if type(active.get(ident)).__name__ == "_DummyThread":
        del active[ident]


def has_another_client() -> bool:
    debugger = sys.modules["pydevd"].get_global_debugger() if "pydevd" in sys.modules else None
    return debugger is not None and bool(debugger.is_attached())


def all_threads() -> list[threading.Thread]:
    found = _threading().enumerate()
    return [each for each in found if not getattr(each, "is_pydev_daemon_thread", False)]


def known_threads() -> list[threading.Thread]:
    """Those with an id. One that `threading` did not start has none until it is traced."""
    return [each for each in all_threads() if each.native_id]


def after_fork() -> None:
    """Renew pydevd's locks, whose holders do not exist in the child."""
    if "pydevd" in sys.modules and _threading() is threading:
        _part("pydevd_constants").after_fork()


def _begin_tracing(db: Any, frame: FrameType) -> tuple[Any, bool]:
    """Give the current thread its own trace function, and say whether pydevd must still set it.

    pydevd's version looks for the thread's `Thread` on the stack, and gives up at the program's.
    """
    original = sys.modules[
        "_pydevd_bundle.pydevd_trace_dispatch"
    ].fix_top_level_trace_and_get_trace_func
    # Only that version lets another client stop at uncaught exceptions.
    if not isinstance(db.writer, SimpleNamespace) and (found := original(db, frame))[0]:
        return found[0], found[1]
    thread, dispatch = threads.current(), sys.modules[original.__module__]
    tracer = None
    if not getattr(thread, "pydev_do_not_trace", False):
        info = db.set_additional_thread_info(thread)
        if info.thread_tracer is None or info.thread_tracer._args[0] is not db:
            caches = dispatch.global_cache_skips, dispatch.global_cache_frame_skips
            info.thread_tracer = dispatch.ThreadTracer((db, thread, info, *caches))
        # The interpreter holds no reference to a trace function, which compiled code needs.
        tracer = getattr(dispatch, "SafeCallWrapper", lambda x: x)(info.thread_tracer)
    _settrace(tracer)
    return tracer, False


def _untrace(frame: FrameType, event: str, value: object) -> None:
    """Before 3.12, only a thread itself can end its tracing."""
    importlib.import_module("pydevd_tracing").SetTrace(None)


def _part(name: str) -> Any:
    return importlib.import_module(f"_pydevd_bundle.{name}")


class Engine:
    """Drives pydevd. `on_suspend` is called in a thread that is to stop, and blocks it.

    `decide` and `on_raise` say whether a thread stops at a breakpoint or an exception.
    """

    def __init__(
        self,
        on_suspend: Callable[[threading.Thread, FrameType, str, Any, Callable[[], None]], None],
        decide: Callable[[Any, FrameType], bool],
        on_raise: Callable[[FrameType, Any], bool],
    ) -> None:
        pydevd = self._pydevd = sys.modules["pydevd"]
        self._commands = _part("pydevd_comm_constants")
        self._monkey: Any = importlib.import_module("_pydev_bundle.pydev_monkey")
        self._lifecycle = _part("pydevd_thread_lifecycle")
        self._info = _part("pydevd_additional_thread_info").set_additional_thread_info
        self._is_ours = pydevd.get_global_debugger() is None
        db = self._db = pydevd.get_global_debugger() or pydevd.PyDB()
        if self._is_ours:
            db.writer = SimpleNamespace(add_command=lambda command: None, empty=lambda: True)
            db.cmd_factory = _part("pydevd_net_command_factory_json").NetCommandFactoryJson()
            db.ready_to_run = True
        proceed = db.do_wait_suspend

        def wait(
            thread: Any, frame: FrameType, event: str, value: Any, *rest: Any, **more: Any
        ) -> None:
            place = thread, frame, event, value
            on_suspend(*place, lambda: proceed(*place, *rest, **more))

        db.do_wait_suspend = wait
        db.handle_breakpoint_condition = lambda info, point, frame: decide(point.condition, frame)
        # Only a step through the user's own code passes over anything.
        db.apply_files_filter = lambda frame, file, is_stepping: (
            is_stepping and not frames.is_users(frame)
        )
        db.dont_trace_external_files = lambda file: file.startswith(_OURS)
        db.clear_dont_trace_start_end_patterns_caches()
        self._on_raise = on_raise
        self._catches = False
        self._start_new_thread: object = None

    def start(self) -> None:
        db = self._db
        db.multi_threads_single_notification = False
        if self._is_ours:
            # Where gevent has replaced this function, it starts greenlets, which need no wrapper.
            starts_threads = isinstance(_thread.start_new_thread, BuiltinFunctionType)
            wraps = starts_threads and sys.version_info < (3, 12)
            self._monkey.threading_modules_to_patch = [_thread] if wraps else []
            db.patch_threads()
            self._start_new_thread = _thread.start_new_thread
            db.enable_tracing(db.trace_dispatch, apply_to_all_threads=True)
            db.set_tracing_for_untraced_contexts()

    def insert(
        self, lines: dict[tuple[str, int], Any], functions: Iterable[str], catches: bool
    ) -> None:
        """Set the breakpoints. `decide` gets a line's value in `lines`, and True at a function."""
        db, points = self._db, _part("pydevd_breakpoints")
        normalised = importlib.import_module("pydevd_file_utils").canonical_normalized_path
        by_file: dict[str, dict[int, Any]] = {}
        for number, ((file, line), tag) in enumerate(lines.items()):
            point = points.LineBreakpoint(number, line, tag, "None", None)
            by_file.setdefault(normalised(file), {})[line] = point
        db.breakpoints, db.file_to_id_to_line_breakpoint = by_file, dict(by_file)
        db.function_breakpoint_name_to_breakpoint = {
            name: points.FunctionBreakpoint(0, name, True, None) for name in functions
        }
        self._catches = catches
        self._watch_exceptions(catches)
        db.on_breakpoints_changed()
        if lines or catches:
            self._trace_waiting_greenlets()

    def prepare_for(self, is_stepping: bool) -> None:
        """Watch exceptions in a step: from 3.12 on, pydevd loses it if one leaves its frame."""
        wanted = self._catches or (is_stepping and sys.version_info >= (3, 12))
        if wanted != self._db.has_plugin_exception_breaks:
            self._watch_exceptions(wanted)
            self._db.on_breakpoints_changed()

    def step_to_any_line(self, thread: threading.Thread) -> None:
        self.resume(thread, "into")
        self._db.set_tracing_for_untraced_contexts()

    def suspend_all(self, but: threading.Thread | None) -> None:
        """Stop each thread at its next line. This also turns on the line events of a step."""
        self._lifecycle.suspend_all_threads(self._db, but)
        # Finding greenlets takes a walk of the heap, and those of a stopped thread cannot run.
        if but is not _threading().main_thread():
            self._trace_waiting_greenlets()

    def resume(self, thread: threading.Thread, step: str = "", in_any_code: bool = False) -> None:
        self._lifecycle.internal_run_thread(thread, self._info)
        if step:
            info = self._info(thread)
            name = _STEPS[step] if in_any_code else f"{_STEPS[step]}_MY_CODE"
            command = getattr(self._commands, name)
            info.pydev_original_step_cmd = info.pydev_step_cmd = command
            info.update_stepping_info()

    def keep_stepping(self, thread: threading.Thread) -> None:
        """Go on with the step as if the thread had not stopped."""
        info = self._info(thread)
        info.pydev_state = _part("pydevd_constants").STATE_RUN
        info.update_stepping_info()

    def is_suspended(self, thread: threading.Thread) -> bool:
        return bool(self._info(thread).pydev_state == _part("pydevd_constants").STATE_SUSPEND)

    def was_asked_to_suspend(self, thread: Any) -> bool:
        return bool(thread.stop_reason == self._commands.CMD_THREAD_SUSPEND)

    def close(self) -> None:
        db = self._db
        self.insert({}, (), catches=False)
        for thread in all_threads():
            self.resume(thread)
        if not self._is_ours:
            for name in _HOOKS:
                vars(db).pop(name, None)
            return
        if sys.version_info < (3, 12):
            importlib.import_module("pydevd_tracing").set_trace_to_threads(_untrace)
            for top in sys._current_frames().values():
                for frame in frames.stack_from(top):
                    frame.f_trace = _untrace
        self._stop_tracing()
        # Each attach makes a debugger, and these would keep them all.
        atexit.unregister(self._pydevd.stoptrace)
        _part("pydevd_constants")._thread_id_to_thread_found.clear()

    def _stop_tracing(self) -> None:
        """pydevd's `stoptrace` also flushes stdout, so a fork would print its parent's buffer."""
        self._pydevd.pydevd_tracing.restore_sys_set_trace_func()
        if sys.version_info >= (3, 12):
            self._pydevd.pydevd_sys_monitoring.stop_monitoring(all_threads=True)
        else:
            _settrace(None)
            _threading().settrace(None)
        # If the program has patched it since, that patch must stay.
        if _thread.start_new_thread is self._start_new_thread:
            self._monkey.undo_patch_thread_modules()
        self._db.dispose_and_kill_all_pydevd_threads()

    def _trace_waiting_greenlets(self) -> None:
        """Turn on line events in the calls that have begun. pydevd finds only those of threads."""
        if waiting := greenlets.waiting_frames():
            ident = _threading().main_thread().ident
            for frame in waiting:
                self._db.set_trace_for_frame_and_parents(ident, frame)

    def _watch_exceptions(self, wanted: bool) -> None:
        self._db.has_plugin_exception_breaks = wanted
        if wanted:
            # Only a plugin is shown the exception itself before the thread stops.
            self._db.get_plugin_lazy_init().exception_break = self._exception_break

    def _exception_break(
        self, _db: Any, frame: FrameType, _thread: Any, raised: Any, is_unwind: bool = False
    ) -> Any:
        return (True, frame) if not is_unwind and self._on_raise(frame, raised) else None
