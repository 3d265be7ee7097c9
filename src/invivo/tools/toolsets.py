"""Finds the tools. A toolset is imported only if it is served, so the others cost no time."""

from collections.abc import Collection

from invivo import plugins
from invivo.core.registry import Tool


def tools_of(toolsets: Collection[str] = ("all",)) -> list[Tool]:
    # The tools of `debug` are always there, because other toolsets borrow some.
    chosen = (name for name in plugins.TOOLSETS if {name, "all"} & {"debug", *toolsets})
    modules = plugins.load(dict.fromkeys(x for name in chosen for x in plugins.TOOLSETS[name]))
    return [each for module in modules for each in vars(module).values() if isinstance(each, Tool)]
