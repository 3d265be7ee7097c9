"""Writes the pages and the API's types that come from the code. A test fails if they are stale."""

import json
import re
from pathlib import Path

from invivo.core.config import Config
from invivo.core.journal import Journal
from invivo.core.policy import Effect, Policy
from invivo.core.redaction import Redactor
from invivo.core.shared_services import SharedServices
from invivo.core.storage import Storage
from invivo.documents.manager import DocumentManager
from invivo.frontends.mcp.server import INSTRUCTIONS
from invivo.targets.common.archive import Archive
from invivo.targets.common.serving import SERVED_BY
from invivo.targets.manager import Targets
from invivo.tools.toolsets import tools_of
from scripts import generate_api

DOCS = Path(__file__).parent.parent / "docs"
NOTICE = "<!-- Written by `make docs`. Change the code, not this page. -->"
TOOLS = tools_of()
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "maxItems": "items ≤"}


def _table(header, rows):
    return [f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows)]


def _type(schema):
    if "enum" in schema:
        return " / ".join(f"`{each}`" for each in schema["enum"])
    if "anyOf" in schema:
        return " or ".join(map(_type, schema["anyOf"]))
    if "properties" in schema:
        return "{" + ", ".join(schema["properties"]) + "}"
    if schema["type"] == "array":
        return f"list of {_type(schema['items'])}"
    return schema["type"]


def _argument(name, schema, required):
    default = f"`{json.dumps(schema['default'])}`" if "default" in schema else ""
    bounds = [f"{sign} {schema[key]:,}" for key, sign in _BOUNDS.items() if key in schema]
    remarks = ", ".join(filter(None, [schema.get("description"), *bounds]))
    return f"`{name}`", _type(schema), "required" if required else default, remarks


def _description(tool):
    text = tool.description
    if tool.effect in (Effect.STARTS, Effect.CHANGES):
        text += " Removed by `--read-only`."
    if tool.needs:
        text += f" Needs `{tool.needs}`."
    return text


def tools_page():
    lines = [
        "# Tools",
        "",
        NOTICE,
        "",
        "These are the descriptions that an agent reads. [Answers](answers.md) describes what",
        "comes back, and [expressions](expressions.md) what `evaluate` takes. The server says:",
        "",
        f"> {INSTRUCTIONS}",
    ]
    for toolset in dict.fromkeys(each.toolset for each in TOOLS):
        lines += ["", f"## Toolset `{toolset}`"]
        for tool in (each for each in TOOLS if each.toolset == toolset):
            lines += ["", f"### `{tool.name}`", "", _description(tool)]
            required = tool.schema.get("required", ())
            rows = [_argument(n, s, n in required) for n, s in tool.schema["properties"].items()]
            if rows:
                lines += ["", *_table(["Argument", "Type", "Default", "Notes"], rows)]
    return lines


def _games():
    for file in sorted(DOCS.parent.glob("src/invivo/domains/game/agent/profiles/*")):
        keys = dict(re.findall(r"(?m)^(\w+) = (.*)", file.read_text("utf-8")))
        if "tested" in keys:
            yield keys["game"], keys["version"], keys["tested"]


def support_page():
    here = Path()
    shared, storage = SharedServices(Policy(), Config(), here), Storage(here, 0)
    backends = Targets(shared, Archive(storage, here)).backends
    stores = DocumentManager(
        shared, storage, Journal(storage, here), Redactor(shared.policy.secrecy)
    ).stores
    formats = [(x.title, x.tested, x.lacks) for store in stores for x in store.support()]
    rows = [
        (
            each.title,
            *("yes" if needed in each.protocols else "" for needed in SERVED_BY.values()),
            each.tested,
            each.lacks,
        )
        for backend in backends
        for each in backend.support
    ]
    header = ["Target", *(f"`{tool}`" for tool in SERVED_BY), "Has run on", "Lacks"]
    return [
        "# Support",
        "",
        NOTICE,
        "",
        "This table says which tools work on each kind of target, and where that has been tested.",
        "",
        *_table(header, rows),
        "",
        "`run` and `verify` take any program. On Linux and Windows x86-64, for a language without",
        "a row here, they give its exit status, its output and any native crash.",
        "",
        "[macOS and arm64](../how-to/macos.md) use the portable port. It has been tested only by",
        "forcing it on Linux x86-64, and has not run on macOS or arm64.",
        "",
        "Where a test depends on the version of Python or the JDK, CI runs it on the oldest and",
        "the newest. `make test-all` adds the versions between them.",
        "",
        "## Test frameworks",
        "",
        "All [supported frameworks](../how-to/tests.md#frameworks) have run on Linux. CI leaves",
        "Gradle 9, and most versions of jest and vitest, to `make test-all`.",
        "",
        "## Clients",
        "",
        "The official SDK's clients 1.30 and 2.4 and the Inspector 2.19 have run against invivo.",
        "So have the MCP conformance scenarios that need no example tools. `invivo config` follows",
        "the manuals of Claude Code, Cursor, VS Code and Codex, but none of those has been run.",
        "",
        "## Projects",
        "",
        *_table(["Format", "Has run on", "Lacks"], formats),
        "",
        "CI does not run the tests on real PLC and EPL projects, since those files are not in the",
        "repository. `INVIVO_SAMPLES=FOLDER make test-samples` runs them on your own files.",
        "",
        "## Games",
        "",
        *_table(["Game", "Version", "Has run on"], _games()),
    ]


def pages():
    made = {"reference/tools.md": tools_page(), "reference/support.md": support_page()}
    texts = {DOCS / name: "\n".join(lines) + "\n" for name, lines in made.items()}
    return texts | {generate_api.FILE: generate_api.api_source(TOOLS)}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
