"""Private copies of the modules that gevent and eventlet patch.

They turn threads into greenlets, and locks and sleeps into switches between those. The agent needs
real ones, whether the program patches before or after it starts. No copy is in `sys.modules`.
"""

from __future__ import annotations

import builtins
import importlib.machinery
import importlib.util
import os
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

__all__ = ["thread", "threading", "time"]


def _built_in(name: str) -> Any:
    """Another instance of a module that is written in C."""
    importer = importlib.machinery.BuiltinImporter
    module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(name, importer))  # type: ignore[arg-type]
    importer.exec_module(module)
    return module


def _from_source(name: str, **imports: Any) -> Any:
    """Run a module's code again. It gets `imports` in the place of the modules of those names."""

    def import_module(wanted: str, *rest: Any, **options: Any) -> Any:
        return imports.get(wanted) or __import__(wanted, *rest, **options)

    spec: Any = importlib.util.find_spec(name)
    module = importlib.util.module_from_spec(spec)
    vars(module)["__builtins__"] = {**vars(builtins), "__import__": import_module}
    exec(spec.loader.get_code(name), vars(module))
    return module


def _threading() -> Any:
    # As it loads, it would take over the lock by which the program joins the current thread.
    loading = SimpleNamespace(**vars(thread) | {"_set_sentinel": thread.allocate_lock})
    no_fork_hooks = SimpleNamespace(**vars(os) | {"register_at_fork": lambda **hooks: None})
    module = _from_source("threading", _thread=loading, time=time, os=no_fork_hooks)
    module._set_sentinel = getattr(thread, "_set_sentinel", None)
    return module


if TYPE_CHECKING:
    import _thread as thread
    import threading
    import time
else:
    thread, time = _built_in("_thread"), _built_in("time")
    threading = _threading()
