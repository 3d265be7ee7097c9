"""The commands. Each imports what it needs when it runs, so that none pays for another."""

import gc
import io
import json
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

import invivo
from invivo.core.errors import Code, InvivoError
from invivo.core.policy import Policy
from invivo.core.text import escape
from invivo.frontends.cli.clients import CLIENTS, entry_for
from invivo.frontends.cli.game import game
from invivo.frontends.cli.options import json_option, policy_options
from invivo.frontends.cli.shell import exit_status, has_input, shell_command

_LARGEST_INPUT = 16 << 20
_HUNG_STATUS = 124
_NEW_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)

_thread = click.option("--thread", type=int, help="A thread's id.")
_frame = click.option("--frame", type=int, help="A frame's number.")
_offset = click.option("--offset", type=int, help="Where to go on from.")
_runtime = click.option("--runtime", help="Overrides the detected runtime.")
_monitor = click.option("--monitor", is_flag=True, help="Also serve a page; `status` has its URL.")
_signatures = click.option(
    "--signature",
    "signatures",
    multiple=True,
    metavar="NAME=PROTOTYPE",
    help="The C prototype of a function without debug information. Repeatable.",
)
_seconds = click.option(
    "--seconds", type=click.FloatRange(0, min_open=True), help="End after this long."
)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(invivo.__version__, prog_name="invivo")
def cli() -> None:
    """Question a running program, or explain how one failed, in one call."""


cli.add_command(game)


@cli.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
@click.option("--cwd", help="The folder to run in.")
@click.option("--env", multiple=True, metavar="NAME=VALUE", help="Set a variable. Repeatable.")
@click.option("--stdin", type=click.File("rb"), help="A file to give as input; - for invivo's own.")
@click.option("--timeout", "timeout_s", type=float, help="Seconds before it counts as hung. [30]")
@click.option(
    "--probe",
    "probes",
    multiple=True,
    metavar="WHERE",
    help="Log variables at file:line or a function, or give a probe as JSON.",
)
@click.option("--show", multiple=True, metavar="EXPR", help="What each WHERE logs instead.")
@click.option("--callers", type=int, metavar="N", help="How many calling frames each WHERE logs.")
@click.option("--trace", multiple=True, metavar="FUNC", help="Record its calls. Repeatable.")
@_signatures
@click.option("--times", type=int, help="Repeat it up to so many times, until it fails.")
@click.option("--dump", is_flag=True, help="Keep all memory with the report.")
@click.option("--html", type=_NEW_FILE, help="Also write the report as one self-contained page.")
@_runtime
@json_option
@policy_options("all")
def run(
    policy: Policy, as_json: bool, env: tuple[str, ...], stdin: Any, cwd: str | None, **given: Any
) -> None:
    """Run COMMAND and explain how it ended. The exit status is 0 only if nothing failed."""
    given["signatures"] = _pairs(given["signatures"], "--signature")
    given["env"] = _pairs(env, "--env")
    given["stdin"] = _input(stdin)
    given["cwd"] = os.path.abspath(cwd or ".")
    logged = {"show": given.pop("show") or None, "callers": given.pop("callers")}
    given["probes"] = [
        _object(each, "--probe") if each.startswith("{") else {"where": each, **logged}
        for each in given["probes"]
    ]
    if (html := given.pop("html")) and not os.access(html.absolute().parent, os.W_OK):
        raise click.BadParameter("Its folder is missing or not writable.", param_hint="--html")
    report = _call(policy, "run", given, as_json)
    if html:
        from invivo.frontends.cli.files import write_report

        write_report(html, report, policy)
    if report.outcome == "hung":
        sys.exit(_HUNG_STATUS)
    if report.signal:
        sys.exit(128 + getattr(signal, report.signal, 0))
    sys.exit(exit_status(report.exit_status or 0) or int(report.outcome != "exited"))


@cli.command()
@click.argument("report", required=False)
@click.option("--build", metavar="COMMAND", help="The build command, quoted as for a shell.")
@click.option("--expect", metavar="TEXT", help="Text that the output must contain.")
@click.option("--times", type=int, help="How often to replay.")
@click.option("--env", multiple=True, metavar="NAME=VALUE", help="A secret that was not stored.")
@json_option
@policy_options("all")
def verify(policy: Policy, as_json: bool, build: str | None, **given: Any) -> None:
    """Build, replay a report's run and compare. The exit status is 0 only for `fixed`."""
    given["build"] = shell_command(build) if build else None
    given["env"] = _pairs(given["env"], "--env") or None
    sys.exit(_call(policy, "verify", given, as_json).verdict != "fixed")


@cli.command()
@click.argument("target")
@_thread
@_frame
@_offset
@click.option("--pause/--no-pause", default=True, help="Allow a stop of milliseconds.")
@_runtime
@json_option
@policy_options("all")
def inspect(policy: Policy, as_json: bool, **given: Any) -> None:
    """Show the stacks and any deadlock of a pid, report or core file."""
    _call(policy, "inspect", given, as_json)


@cli.command()
@click.argument("target")
@click.argument("expressions", nargs=-1, required=True)
@_thread
@_frame
@click.option("--depth", type=int, help="How many levels to show.")
@_offset
@click.option("--limit", type=int, help="How many items or characters to show.")
@_runtime
@json_option
@policy_options("all", providers=True)
def evaluate(policy: Policy, as_json: bool, **given: Any) -> None:
    """Read values from a pid, report or core file."""
    _call(policy, "evaluate", given, as_json)


@cli.command()
@click.argument("target")
@click.argument("functions", nargs=-1, required=True)
@_signatures
@click.option("--export", metavar="FILE", help="Write the calls to a file for Perfetto.")
@_seconds
@_runtime
@json_option
@policy_options("all")
def trace(policy: Policy, as_json: bool, seconds: float | None, **given: Any) -> None:
    """Show the calls of a running program as they happen, and their sums after Ctrl-C."""
    given["signatures"] = _pairs(given["signatures"], "--signature")
    given["export"] = given["export"] and os.path.abspath(given["export"])
    _follow(policy, "trace", given, seconds, as_json)


@cli.command()
@click.argument("target")
@click.argument("expressions", nargs=-1, required=True)
@click.option("--control", is_flag=True, help="Take control, which Python and the JVM need.")
@_seconds
@_runtime
@json_option
@policy_options("all", providers=True)
def watch(policy: Policy, as_json: bool, seconds: float | None, **given: Any) -> None:
    """Show the values of globals in a running program as they change."""
    _follow(policy, "watch", given, seconds, as_json)


@cli.command()
@click.argument("tool")
@click.argument("arguments", default="{}", metavar="[JSON]")
@click.option("--connect", metavar="URL", help="Use a running HTTP server.")
@click.option("--image", type=_NEW_FILE, help="Where to write the PNG of `ui_screenshot`.")
@json_option
@policy_options("all", providers=True)
def call(
    policy: Policy,
    as_json: bool,
    tool: str,
    arguments: str,
    connect: str | None,
    image: Path | None,
) -> None:
    """Call any TOOL with a JSON object of arguments; - reads it from standard input."""
    given = _object(sys.stdin.buffer.read() if arguments == "-" else arguments, "JSON")
    if image and tool != "ui_screenshot":
        raise click.UsageError("Only ui_screenshot gives an image.")
    if connect is None:
        result = _call(policy, tool, given, as_json)
    else:
        result = _call_remote(policy, connect, tool, given, as_json)
    if image:
        from invivo.frontends.cli.files import write_picture

        write_picture(image, result["png"] if connect else result.png)


def _call_remote(policy: Policy, url: str, tool: str, given: dict[str, Any], as_json: bool) -> Any:
    from invivo.frontends.cli.remote import call_remote
    from invivo.frontends.cli.terminal import present

    if policy != Policy(policy.workspace, frozenset({"all"})):
        raise click.UsageError("With --connect the server's policy holds; drop the policy flags.")
    text, envelope = call_remote(url, tool, given)
    present(text, envelope if as_json else None, not envelope["ok"])
    return envelope["result"]


@cli.command()
@json_option
@policy_options("all", providers=True)
def tools(policy: Policy, as_json: bool) -> None:
    """List the tools that these flags allow."""
    from invivo.frontends.cli.calling import allowed_tools

    allowed = allowed_tools(policy)
    if as_json:
        fields = ("name", "toolset", "description", "schema")
        print(json.dumps([{field: getattr(each, field) for field in fields} for each in allowed]))
        return
    for each in allowed:
        click.echo(f"{click.style(each.signature(), bold=True)}   [{each.toolset}]")
        click.echo(click.wrap_text(each.description, 96, "    ", "    "))


@cli.command()
@policy_options("all", providers=True)
def doctor(policy: Policy) -> None:
    """Check the engines, and try them on a real crash."""
    from invivo.frontends.cli.doctor import examine
    from invivo.frontends.cli.terminal import show

    lines, healthy = examine(policy)
    show("\n".join(lines))
    sys.exit(not healthy)


@cli.command()
@click.argument("client", type=click.Choice(list(CLIENTS)))
@_monitor
@policy_options("debug", providers=True)
def config(policy: Policy, client: str, monitor: bool) -> None:
    """Print the entry that makes CLIENT start invivo with these flags."""
    from invivo.frontends.cli.calling import allowed_tools

    # A bad flag is refused now, not when the client starts the server.
    allowed_tools(policy)
    click.echo(f"Put this in {CLIENTS[client].file}:", err=True)
    flags = list(policy.flags())
    if monitor:
        flags.append("--monitor")
    click.echo(entry_for(client, flags))


@cli.command()
@click.option("--transport", type=click.Choice(["stdio", "streamable-http"]), default="stdio")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="For HTTP; 0 picks one.")
@click.option("--structured", is_flag=True, help="Add structured content to each answer.")
@_monitor
@policy_options("debug", providers=True)
def serve(policy: Policy, transport: str, port: int, structured: bool, monitor: bool) -> None:
    """Serve the tools over MCP."""
    with _importing():
        from invivo.frontends.mcp.server import serve

    serve(policy, structured, port if transport == "streamable-http" else None, monitor)


@contextmanager
def _importing() -> Iterator[None]:
    """Keep the garbage collector off what is imported here: many objects, and no garbage."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        # The results of a large test suite are many objects too, and none of them is in a cycle.
        gc.set_threshold(20_000)
        gc.enable()


def _call(policy: Policy, tool: str, arguments: dict[str, Any], as_json: bool) -> Any:
    with _importing():
        from invivo.frontends.cli import calling

    return calling.call(policy, tool, arguments, as_json)


def _follow(
    policy: Policy, tool: str, given: dict[str, Any], seconds: float | None, as_json: bool
) -> None:
    with _importing():
        from invivo.frontends.cli import live

    live.follow(policy, tool, given, seconds, as_json)


def _pairs(given: tuple[str, ...], hint: str) -> dict[str, str]:
    if not all("=" in each for each in given):
        raise click.BadParameter("Write NAME=VALUE.", param_hint=hint)
    return dict(each.split("=", 1) for each in given)


def _object(text: str | bytes, hint: str) -> dict[str, Any]:
    try:
        if isinstance(text, str):
            # Under an ASCII locale, an argument's UTF-8 arrives as single bytes.
            text = text.encode(errors="surrogateescape").decode(errors="surrogateescape")
        given = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise click.BadParameter(f"{error}.", param_hint=hint) from None
    if not isinstance(given, dict):
        raise click.BadParameter("It must be an object.", param_hint=hint)
    return given


def _input(chosen: Any) -> str | None:
    """The program's input: the chosen file, or else invivo's own if that is redirected."""
    if chosen is None and not has_input():
        return None
    data: bytes = (chosen or sys.stdin.buffer).read(_LARGEST_INPUT + 1)
    if len(data) > _LARGEST_INPUT:
        what = "the input is larger than 16 MiB"
        raise InvivoError(Code.TOO_LARGE, what, "Run `PROGRAM < FILE` through a shell instead")
    return data.decode(errors="surrogateescape")


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A code page or an ASCII locale would escape text that is then written back so.
            encoding = None if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        # `*p` is an expression and `Shop::*` a pattern, also where a file has such a name.
        cli(prog_name="invivo", windows_expand_args=False)
    except InvivoError as error:
        from invivo.frontends.cli.terminal import present

        present(escape(str(error)), None, is_error=True)
