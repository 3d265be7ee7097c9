"""The plugin list: every backend, store, toolset and domain hook, by the name of its module.

A module is imported when it is first needed, so an unused plugin costs no time at start.
"""

import importlib
from collections.abc import Iterable
from types import ModuleType

# Each has `create(services) -> Backend`. They are asked in this order.
BACKENDS = (
    "targets.browser.backend",
    "targets.runtimes.dap.backend",
    "targets.runtimes.go.backend",
    "targets.runtimes.jvm.backend",
    "targets.native.linux.backend",
    "domains.plc.target.backend",
    "targets.runtimes.python.backend",
    "targets.stored.backend",
    "targets.native.windows.backend",
    "targets.native.linux.wine.backend",
    "targets.native.portable.backend",
)

# Each has `create(services) -> Store`. The last takes every file that the others do not.
STORES = (
    "domains.plc.documents.ide.store",
    "domains.epl.documents.store",
    "domains.plc.documents.files.store",
    "documents.plain.store",
)

# The modules that hold each toolset's tools, in the order of `tools/list`.
TOOLSETS = {
    "debug": ("tools.debug", "tools.control", "tools.observing"),
    "source": ("tools.source",),
    "ui": ("tools.ui",),
    "unreal": ("domains.unreal.tools",),
    "expert": ("tools.expert",),
    "game": ("domains.game.tools",),
    "plc": ("domains.plc.tools",),
    "epl": ("domains.epl.tools",),
    "agents": ("tools.source", "tools.agents"),
}

# Each has `around(target, below)`, which wraps `evaluate` of machine code.
VALUE_DECODERS = ("domains.unreal.value_decoder",)

# Each has `matching(modules, selector, read)`, which finds more functions in a Windows process.
TRACE_RESOLVERS = ("domains.epl.tracing",)

# Each has `folders_for(binary)`, which gives more folders of natvis files for a Windows module.
NATVIS_FINDERS = ("domains.unreal.natvis",)

# Each has `self_test(policy, call)` for `invivo doctor`. It returns whether the test passed and the
# line to print, or None if it does not apply. `call(tool, arguments)` gives a tool's answer.
SELF_TESTS = ("domains.plc.doctor",)

# Each has `surface_of(pid)`, which gives the windows of a desktop program, or None.
DESKTOPS = ("ui.atspi.desktop", "ui.win32.desktop")


def load(names: Iterable[str]) -> list[ModuleType]:
    return [importlib.import_module(f"invivo.{name}") for name in names]
