"""Writes down what clients rely on: `tools/list`, each `--help` and the JSON keys of results.

A test compares invivo with these files, and `make snapshot` writes them again. They name no
class or module, so renaming or moving one changes nothing here.
"""

import dataclasses
import enum
import json
import typing
from pathlib import Path

import click

from invivo.core.dispatcher import Answer
from invivo.core.errors import Code, InvivoError
from invivo.core.text import render
from invivo.frontends.cli.main import cli
from invivo.frontends.mcp.server import describe
from invivo.tools.toolsets import tools_of

FOLDER = Path(__file__).parent.parent / "tests/unit/snapshot"


def tool_list():
    listed = (describe(each, read_only=False) for each in tools_of())
    as_sent = [each.model_dump(mode="json", by_alias=True, exclude_none=True) for each in listed]
    return json.dumps(as_sent, indent=1, ensure_ascii=False)


def help_pages(command, name, parent=None):
    settings = {**command.context_settings, "terminal_width": 100}
    context = click.Context(command, parent, name, **settings)
    yield f"$ {context.command_path} --help\n{context.get_help()}"
    for each, subcommand in sorted(getattr(command, "commands", {}).items()):
        yield from help_pages(subcommand, each, context)


def shapes(place, kind, seen):
    """A line for each kind of object or choice that can be at `place`, or anywhere inside it."""
    if (place, kind) in seen:
        return
    seen.append((place, kind))
    if typing.get_origin(kind) is typing.Literal:
        yield f"{place} is one of {', '.join(sorted(map(str, typing.get_args(kind))))}"
    elif typing.get_origin(kind):
        for each in typing.get_args(kind):
            yield from shapes(place, each, seen)
    elif isinstance(kind, enum.EnumType):
        yield f"{place} is one of {', '.join(sorted(str(each.value) for each in kind))}"
    elif dataclasses.is_dataclass(kind):
        keys = sorted(each.name for each in dataclasses.fields(kind))
        yield f"{place} has {', '.join(keys)}"
        hints = typing.get_type_hints(kind)
        for key in keys:
            yield from shapes(f".{key}", hints[key], seen)
    elif hasattr(kind, "_fields"):
        # In JSON a named tuple is an array.
        for index, each in enumerate(typing.get_type_hints(kind).values()):
            yield from shapes(f"{place}[{index}]", each, seen)


def envelope_keys():
    refusal = InvivoError(Code.BUSY, "what", "next", "details")
    passed, failed = Answer("", "", "").envelope(), Answer.failed("", "", refusal).envelope()
    for place, keys in ("(answer)", passed), ("(answer)", failed), (".error", failed["error"]):
        yield f"{place} has {', '.join(sorted(keys))}"
    yield from shapes(".code", Code, [])


def result_keys():
    lines, seen = set(envelope_keys()), []
    for tool in tools_of():
        lines.update(shapes(tool.name, typing.get_type_hints(tool.function)["return"], seen))
    # What has a text form and is no tool's result can still be the details of an error.
    reached = [kind for _place, kind in seen]
    for kind in render.registry:
        if kind not in reached:
            lines.update(shapes("(other)", kind, seen))
    return "\n".join(sorted(lines))


def files():
    """The text of each file of the snapshot, by its path."""
    return {
        FOLDER / "tools.json": tool_list() + "\n",
        FOLDER / "help.txt": "\n\n".join(help_pages(cli, "invivo")) + "\n",
        FOLDER / "results.txt": result_keys() + "\n",
    }


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text, encoding="utf-8")
