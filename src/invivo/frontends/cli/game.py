"""`invivo game`: loads the observer into a game, and prints its views."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from invivo.core.errors import Code, InvivoError
from invivo.core.policy import Policy
from invivo.frontends.cli.options import policy_options

_FILE = click.Path(dir_okay=False, path_type=Path)
_format = click.option("--format", "form", type=click.Choice(["text", "json"]), default="text")
_language = click.option("--language", type=click.Choice(["en", "zh"]), help="Of the text.")


@click.group()
def game() -> None:
    """Observe Pixel Dungeon as its player sees it."""


def _command(function: Callable[..., None]) -> click.Command:
    return game.command()(policy_options("all")(function))


@_command
def agent(policy: Policy) -> None:
    """Build the observer, and print the flag that makes `java` load it."""
    import asyncio

    from invivo.core.state import state_folder
    from invivo.domains.game.loading import jar

    built = asyncio.run(jar(state_folder() / "cache"))
    folder = _folder(policy)
    folder.mkdir(0o700, parents=True, exist_ok=True)
    click.echo(f"-javaagent:{built}={folder}")


@_command
@click.argument("pid", type=click.IntRange(1, (1 << 31) - 1))
def attach(policy: Policy, pid: int) -> None:
    """Load the observer into the running game with this PID."""
    import asyncio

    from invivo.core.state import state_folder
    from invivo.domains.game import loading

    policy.refuse_if_read_only("attach")
    asyncio.run(loading.attach(pid, folder := _folder(policy), state_folder() / "cache"))
    click.echo(f"process {pid} is observed through {folder}; a file `stop` there ends that")


@_command
def health(policy: Policy) -> None:
    """Whether the game is connected, known and freshly sampled."""
    _call(policy, "health")


@_command
@_format
@_language
@click.option("--screenshot", is_flag=True, help="Also save a picture of this very state.")
def compact(policy: Policy, form: str, language: str | None, screenshot: bool) -> None:
    """All of the state."""
    _call(policy, "observe_state", format=form, language=language, include_screenshot=screenshot)


@_command
@_format
@_language
@click.option("--cursor", type=_FILE, help="One reader's file.")
def delta(policy: Policy, form: str, language: str | None, cursor: Path | None) -> None:
    """What has changed since the cursor in a file, which is then advanced."""
    seen = _cursor_in(cursor) if cursor else None
    found = _call(policy, "read_changes", cursor=seen, format=form, language=language)
    if cursor:
        try:
            cursor.write_text(json.dumps(found.data["cursor"]))
        except OSError as error:
            what = f"{cursor} was not written: {error.strerror}"
            raise InvivoError(Code.STORAGE_FAILED, what, "Give another file") from None


@_command
@click.option("--x", type=int, required=True)
@click.option("--y", type=int, required=True)
@click.option("--cursor", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def cell(policy: Policy, x: int, y: int, cursor: Path | None) -> None:
    """The pixel of a cell, now or as of the cursor in a file."""
    from invivo.domains.game.client import Client

    seen = _cursor_in(cursor) if cursor else None
    if not seen:
        seen = Client(_folder(policy)).changes(None, "en").data["cursor"]
    _call(policy, "project_cell", x=x, y=y, **seen)


def _cursor_in(file: Path) -> Any:
    """Reads a cursor. Raises if the file holds anything else, so that it is not overwritten."""
    with suppress(OSError, ValueError):
        found = json.loads(file.read_bytes() or "null") if file.exists() else None
        if found is None or (isinstance(found, dict) and found.keys() == {"session", "seq"}):
            return found
    raise InvivoError(Code.BAD_FILE, f"{file} holds no cursor", "Give a new file")


def _folder(policy: Policy) -> Path:
    from invivo.core.config import load_config
    from invivo.core.state import state_folder
    from invivo.domains.game.client import folder_of

    return folder_of(load_config(policy.workspace), policy.workspace, state_folder())


def _call(policy: Policy, tool: str, **arguments: object) -> Any:
    from invivo.frontends.cli.calling import call

    return call(policy, tool, arguments, as_json=False)
