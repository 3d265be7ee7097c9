"""Records uncaught exceptions and failing tests. Until there is one, it costs nothing."""

from __future__ import annotations

import atexit
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

MAX_OF_A_KIND = 16
# A test may put mocks in the place of these, and pyfakefs replaces them in every module too.
_SYSTEM_CALLS = os.open, os.write, os.close, os.fstat

_sink: Callable[[dict[str, Any]], None] | None = None
_records_file = ""
_kept_descriptor = -1
_counts: dict[str, int] = {}
_last_uncaught = 0
_is_installed = False


def begin(settings: dict[str, str]) -> None:
    global _records_file
    _records_file = settings["reports"]
    report_to(lambda record: append(ascii(record).encode() + b"\n"))
    append(ascii({"search_path": sys.path}).encode() + b"\n")
    if "stacks" in settings:
        _print_stacks_on_request(settings["stacks"])
    if "address" in settings:
        from . import agent

        agent.start_with_program(settings)


def _print_stacks_on_request(path: str) -> None:
    import faulthandler

    try:
        file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    except OSError:
        return
    # `signal` would import `enum`.
    faulthandler.register(__import__("_signal").SIGURG, file)


def report_to(sink: Callable[[dict[str, Any]], None] | None) -> None:
    global _sink, _is_installed
    _sink = sink
    if sys.version_info >= (3, 12):
        from . import raises

        raises.listen(sink is not None)
    if _is_installed:
        return
    _is_installed = True
    _before(sys, "excepthook", lambda kind, error, traceback: _uncaught(error))
    # For a program that puts its own hook in the place of ours.
    atexit.register(lambda: _uncaught(getattr(sys, "last_value", None)))
    for name in list(_WATCHED):
        if name in sys.modules:
            _WATCHED.pop(name)(sys.modules[name])
    sys.meta_path.insert(0, _Watcher())


def is_reporting() -> bool:
    return _sink is not None


def report(error: BaseException | None, priority: str, **details: str) -> None:
    if _sink is None or error is None:
        return
    count = _counts[priority] = _counts.get(priority, 0) + 1
    try:
        from . import failures

        # Which tests are described is decided by their causes.
        has_room = priority == "test" or count <= MAX_OF_A_KIND
        record = failures.describe(error) if has_room else {}
        _sink({"pid": os.getpid(), "priority": priority, **record, **details})
    except Exception:
        # The program's own report must come out as it would have.
        return


def append(lines: bytes, is_frequent: bool = False) -> None:
    """Add to the run's file of records, if invivo started this process and still listens."""
    try:
        if _records_file:
            _append(_records_file, lines, is_frequent)
    except OSError:
        return


def _append(file: str, lines: bytes, keeps_open: bool) -> None:
    global _kept_descriptor
    if sys.platform == "win32":
        import _winapi

        _winapi.WriteFile(int(file), lines)
        return
    # The path is a descriptor of the server's. Either process may have given its number to another
    # file since.
    inode, _, path = file.partition(":")
    open_file, write, close = _SYSTEM_CALLS[:3]
    if _is_the_file(_kept_descriptor, inode):
        write(_kept_descriptor, lines)
        return
    descriptor = open_file(path, os.O_WRONLY | os.O_APPEND | os.O_NONBLOCK)
    try:
        if _is_the_file(descriptor, inode):
            write(descriptor, lines)
            _kept_descriptor = descriptor if keeps_open else -1
    finally:
        if descriptor != _kept_descriptor:
            close(descriptor)


def _is_the_file(descriptor: int, inode: str) -> bool:
    try:
        return descriptor >= 0 and _SYSTEM_CALLS[3](descriptor).st_ino == int(inode)
    except OSError:
        return False


def _uncaught(error: BaseException | None) -> None:
    global _last_uncaught
    # Outside a hook, `last_value` may be what pytest or a prompt left there for a debugger.
    unwound = error is not None and _has_left_the_program(error)
    if unwound and id(error) != _last_uncaught:
        _last_uncaught = id(error)
        report(error, "fatal")


def _has_left_the_program(error: BaseException) -> bool:
    traceback = error.__traceback__
    if traceback is None:
        return isinstance(error, SyntaxError)
    code = traceback.tb_frame.f_code
    is_main = traceback.tb_frame.f_globals.get("__name__") in ("__main__", "runpy")
    return is_main and code.co_name in ("<module>", "_run_module_as_main")


def _before(owner: Any, name: str, hook: Callable[..., object]) -> None:
    original = getattr(owner, name)

    def both(*arguments: Any, **options: Any) -> Any:
        hook(*arguments, **options)
        return original(*arguments, **options)

    setattr(owner, name, both)


def _watch_threads(threading: Any) -> None:
    def hook(arguments: Any) -> None:
        if not isinstance(arguments.exc_value, SystemExit):
            report(arguments.exc_value, "survived")

    _before(threading, "excepthook", hook)


def _watch_greenlets(module: Any) -> None:
    def hook(_hub: Any, _context: Any, _kind: Any, error: object, *_traceback: Any) -> None:
        if isinstance(error, Exception):
            report(error, "survived")

    _before(module.Hub, "print_exception", hook)


def _watch_processes(module: Any) -> None:
    def wrap_run(process: Any, *_arguments: Any, **_options: Any) -> None:
        run = process.run

        def reporting_run() -> None:
            try:
                run()
            except Exception as error:
                report(error, "fatal")
                raise

        process.run = reporting_run

    _before(module.BaseProcess, "_bootstrap", wrap_run)


def _watch_pool(class_name: str) -> Callable[[Any], None]:
    """A worker sends its exception to the parent with the traceback as text, and no values."""

    def hook(_wrapper: Any, error: BaseException, _traceback: Any) -> None:
        report(error, "remote")

    return lambda module: _before(getattr(module, class_name), "__init__", hook)


def _watch_unittest(module: Any) -> None:
    from .testing import unittest_hooks

    unittest_hooks.listen_to(module.TextTestResult, _before)


def _watch_pytest(module: Any) -> None:
    from .testing.pytest_plugin import Plugin

    original = module.get_config

    def get_config(*arguments: Any, **options: Any) -> Any:
        config = original(*arguments, **options)
        config.pluginmanager.register(Plugin(config))
        return config

    module.get_config = get_config


_WATCHED: dict[str, Callable[[Any], None]] = {
    "threading": _watch_threads,
    "gevent.hub": _watch_greenlets,
    "multiprocessing.process": _watch_processes,
    "multiprocessing.pool": _watch_pool("ExceptionWithTraceback"),
    "concurrent.futures.process": _watch_pool("_ExceptionWithTraceback"),
    "unittest.runner": _watch_unittest,
    "_pytest.config": _watch_pytest,
}


class _Watcher:
    """Calls what is in `_WATCHED` once that module has been imported."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in _WATCHED:
            return None
        finders = (x for x in sys.meta_path if x is not self and hasattr(x, "find_spec"))
        spec = next(filter(None, (each.find_spec(name, path, target) for each in finders)), None)
        # Only a loader of this one module can be altered.
        if spec is None or type(spec.loader).__name__ != "SourceFileLoader":
            return spec
        loader: Any = spec.loader

        def execute(module: Any) -> None:
            del loader.exec_module
            loader.exec_module(module)
            try:
                _WATCHED.pop(name)(module)
            except (AttributeError, KeyError):
                # Another version, or another module of that name.
                return

        loader.exec_module = execute
        return spec
