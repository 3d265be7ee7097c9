"""Starts the agent in a process that invivo did not start. It is sent as text."""

import _thread
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

_WHILE_LOADING_S = 0.0002
# Python keeps whole microseconds, and rounds down.
_ROUNDING_S = 5e-7


def begin(settings: dict[str, str]) -> None:
    try:
        _load(settings).attach(settings)
    except BaseException as error:
        _report_problem(settings, f"{type(error).__name__}: {error}")


def _load(settings: dict[str, str]) -> "ModuleType":
    """Each of an import's many system calls waits for a busy thread to pass the GIL on."""
    before = sys.getswitchinterval()
    if before > _WHILE_LOADING_S:
        sys.setswitchinterval(_WHILE_LOADING_S)
    during = sys.getswitchinterval()
    try:
        if settings["module"] == "look":
            _report_problem(settings, "loading")
        _import_threading(int(settings["pid"]))
        if settings["package"] not in sys.modules:
            package = sys.modules[settings["package"]] = type(sys)(settings["package"])
            package.__path__ = [settings["folder"]]
        return __import__(f"{settings['package']}.{settings['module']}", fromlist=["attach"])
    finally:
        if sys.getswitchinterval() == during < before:
            sys.setswitchinterval(before + _ROUNDING_S)


def _import_threading(pid: int) -> None:
    """`threading` takes the thread that imports it for the main one, and this one is not."""
    if "threading" in sys.modules:
        return
    others = [each for each in sys._current_frames() if each != _thread.get_ident()]
    threading = __import__("threading")
    main = threading.main_thread()
    main._native_id = pid
    if others and main.ident == _thread.get_ident():
        del threading._active[main.ident]
        main._ident = others[-1]
        threading._active[main.ident] = main
        threading._shutdown_locks.discard(main._tstate_lock)
        main._tstate_lock = _thread.allocate_lock()
        main._tstate_lock.acquire()
    if sys.platform == "win32":
        main._native_id = main.ident


def _report_problem(settings: dict[str, str], text: str) -> None:
    import _socket
    import contextlib
    import json
    import os

    address: str | tuple[str, int]
    if "countersign" in settings:
        family, address = _socket.AF_INET, ("127.0.0.1", int(settings["address"]))
    else:
        family, address = _socket.AF_UNIX, "\0" + settings["address"]
    with contextlib.suppress(OSError), contextlib.closing(_socket.socket(family)) as connection:
        connection.connect(address)
        hello = {"event": "hello", "token": settings["token"], "pid": os.getpid(), "problem": text}
        connection.sendall(json.dumps(hello).encode() + b"\n")
