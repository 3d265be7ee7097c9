"""Generates the types of the Python API from the tools' own signatures."""

import json
import subprocess
import sys
import textwrap
from pathlib import Path

FILE = Path(__file__).parent.parent / "src/invivo/frontends/api/tools.py"
_HEAD = '''"""The type of what `invivo.open` gives. `make docs` writes this file from the tools."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Literal, Protocol, TypedDict

from invivo.agents.toolbox import Result

# A pid can be given as a number, and a file as a path.
Text = str | int | PathLike[str]
'''
_RECORDS = {"add": "Probe", "probes": "Probe", "files": "FileEdits", "cursor": "GameCursor"}
_DOCSTRINGS = {
    "Probe": "A breakpoint, watchpoint or exception breakpoint, which stops or logs values.",
    "FileEdits": "The edits of one file, for the `files` of `edit`.",
    "GameCursor": "A position in the events of a game session.",
    "Tools": "The tools, each as a method that takes keyword arguments.",
}
_SIMPLE = {"string": "Text", "integer": "int", "number": "float", "boolean": "bool"}


def _type(name, schema, records):
    if "enum" in schema:
        return f"Literal[{', '.join(map(json.dumps, schema['enum']))}]"
    if "anyOf" in schema:
        return " | ".join(_type(name, each, records) for each in schema["anyOf"])
    if "properties" in schema:
        fields = [f"{x}: {_type(x, each, records)}" for x, each in schema["properties"].items()]
        record = _RECORDS[name]
        records[record] = fields, len(schema.get("required", ())) == len(fields)
        return record
    if schema["type"] == "array":
        return f"Sequence[{_type(name, schema['items'], records)}]"
    if schema["type"] == "object":
        values = schema.get("additionalProperties")
        is_typed = isinstance(values, dict) and "type" in values
        return f"Mapping[str, {_type(name, values, records) if is_typed else 'Any'}]"
    return _SIMPLE[schema["type"]]


def _method(tool, records):
    required = tool.schema.get("required", ())
    parameters = []
    for name, schema in tool.schema["properties"].items():
        default = "" if name in required else " | None = ..."
        parameters.append(f"{name}: {_type(name, schema, records)}{default}")
    head = ", ".join(["self", "*", *parameters]) if parameters else "self"
    manual = textwrap.fill(f'"""{tool.description}"""', 88, break_on_hyphens=False)
    return f"async def {tool.name}({head}) -> Result:\n{textwrap.indent(manual, '    ')}"


def _class(name, bases, body):
    body = f'"""{_DOCSTRINGS[name]}"""\n\n{body}'
    return f"class {name}({bases}):\n{textwrap.indent(body, '    ')}"


def api_source(tools):
    records = {}
    methods = "\n\n".join(_method(each, records) for each in tools)
    classes = [
        _class(name, "TypedDict" if is_total else "TypedDict, total=False", "\n".join(fields))
        for name, (fields, is_total) in records.items()
    ]
    classes.append(_class("Tools", "Protocol", methods))
    command = [sys.executable, "-m", "ruff", "format", "--stdin-filename", FILE]
    source = "\n\n".join([_HEAD, *classes])
    return subprocess.run(
        command, input=source, capture_output=True, encoding="utf-8", check=True
    ).stdout
