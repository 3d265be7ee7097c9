"""The tools as Python functions, for the pad and the public API alike.

It imports only the standard library, so that a pad starts quickly.
"""

import json
import os
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

# An answer's JSON envelope, and its `text`.
Reply = dict[str, Any]
Call = Callable[[str, dict[str, Any]], Awaitable[Reply]]


class Result(dict[str, Any]):
    """What `--json` gives as `result`. `text` is what an agent would read."""

    def __init__(self, data: Mapping[str, Any], text: str) -> None:
        super().__init__(data)
        self.text = text


class ToolError(Exception):
    """A call that failed. Its text is the one that MCP gives."""

    def __init__(self, text: str, error: Mapping[str, Any]) -> None:
        super().__init__(text, error)
        self.text = text
        self.code: str = error["code"]
        self.message: str = error["message"]
        self.next_step: str = error["next"]
        self.details: Any = error.get("details")

    def __str__(self) -> str:
        return self.text


class NoSuchToolError(ToolError, AttributeError):
    """A tool is not served. It is an AttributeError too, so that `hasattr` works."""


class Toolbox:
    """`await tool.NAME(argument=value)`. `dir(tool)` lists the names."""

    def __init__(
        self, manuals: Mapping[str, str], call: Call, unknown_tool: Callable[[str], Reply]
    ) -> None:
        """`manuals` has the tools on offer, and `unknown_tool` the error for any other name."""
        self._functions = {name: _function(name, text, call) for name, text in manuals.items()}
        self._unknown_tool = unknown_tool

    def __dir__(self) -> list[str]:
        return list(self._functions)

    def __getattr__(self, name: str) -> Callable[..., Awaitable[Result]]:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self._functions:
            reply = self._unknown_tool(name)
            raise NoSuchToolError(reply["text"], reply["error"])
        return self._functions[name]

    def __repr__(self) -> str:
        return f"<tools: {', '.join(dir(self))}>"


def as_json(value: object) -> Any:
    """Convert as a client would: paths become strings, and tuples and sets become lists."""

    def plain(item: object) -> object:
        if isinstance(item, os.PathLike):
            return os.fsdecode(item)
        if isinstance(item, set | frozenset | range):
            return list(item)
        raise TypeError(f"JSON has no form for {type(item).__name__}")

    return json.loads(json.dumps(value, default=plain))


def _function(name: str, manual: str, call: Call) -> Callable[..., Awaitable[Result]]:
    async def function(given: Mapping[str, object] | None = None, /, **named: object) -> Result:
        if not isinstance(given, Mapping | None):
            raise TypeError(f"give the arguments by name: {manual.partition(chr(10))[0]}")
        reply = await call(name, as_json({**(given or {}), **named}))
        if not reply["ok"]:
            raise ToolError(reply["text"], reply["error"])
        return Result(reply["result"], reply["text"])

    function.__name__ = function.__qualname__ = name
    function.__doc__ = manual
    return function
