"""The flags that set the policy. Every command takes them."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from invivo.core.errors import InvivoError
from invivo.core.policy import CodesysOptions, Policy, Secrecy

Command = Callable[..., None]

json_option = click.option("--json", "as_json", is_flag=True, help="Print the answer as JSON.")

_FILE = click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path)
_PROVIDERS = [
    click.option("--model", default="", metavar="PROVIDER:NAME", help="For the agents toolset."),
    click.option(
        "--allow-host", multiple=True, metavar="HOST", help="Let `read` fetch from it. Repeatable."
    ),
    click.option("--codesys-path", type=_FILE, help="The executable of InoProShop or CODESYS."),
    click.option(
        "--codesys-profile", default="", metavar="NAME", help="The profile that it starts with."
    ),
    click.option(
        "--mode",
        type=click.Choice(["persistent", "headless"]),
        default="persistent",
        help="One IDE that stays, or one without a window for each command.",
    ),
    click.option("--no-auto-launch", is_flag=True, help="Start the IDE only on request."),
    click.option("--no-keep-alive", is_flag=True, help="At the end, save and stop the watcher."),
    click.option(
        "--timeout",
        type=click.IntRange(1000, 86_400_000),
        default=CodesysOptions.timeout_ms,
        metavar="MS",
        help="How long to wait for a command of the IDE.",
    ),
]


def policy_options(toolsets: str, providers: bool = False) -> Callable[[Command], Command]:
    """Gives the command a `policy`. `toolsets` is its default.

    `providers` adds the flags for a model and an IDE, where a command can reach any tool.
    """
    folder = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
    options = [
        click.option("--workspace", type=folder, default=".", help="The project's folder."),
        click.option(
            "--toolsets", default=toolsets, show_default=True, help="Names with commas, or all."
        ),
        click.option("--deny", multiple=True, metavar="TOOL", help="Remove a tool. Repeatable."),
        click.option(
            "--read-only", is_flag=True, help="Remove all that starts or changes anything."
        ),
        click.option("--enable-online", is_flag=True, help="Allow tools that reach a PLC."),
        click.option("--enable-python", is_flag=True, help="Allow tools that run Python code."),
        click.option("--hide-text", is_flag=True, help="Redact all strings, bytes and output."),
        click.option("--show-secrets", is_flag=True, help="Redact nothing."),
    ]
    if providers:
        options += _PROVIDERS

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_policy(**given: Any) -> None:
            policy = Policy(
                workspace=given.pop("workspace"),
                toolsets=_names(given.pop("toolsets")),
                denied=_names(",".join(given.pop("deny"))),
                read_only=given.pop("read_only"),
                enable_online=given.pop("enable_online"),
                enable_python=given.pop("enable_python"),
                secrecy=_secrecy(given.pop("hide_text"), given.pop("show_secrets")),
                **(_providers(given) if providers else {}),
            )
            command(policy=policy, **given)

        decorated: Command = with_policy
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


def _providers(given: dict[str, Any]) -> dict[str, Any]:
    codesys = CodesysOptions(
        path=given.pop("codesys_path"),
        profile=given.pop("codesys_profile"),
        headless=given.pop("mode") == "headless",
        auto_launch=not given.pop("no_auto_launch"),
        keep_alive=not given.pop("no_keep_alive"),
        timeout_ms=given.pop("timeout"),
    )
    hosts = _names(",".join(given.pop("allow_host")).lower())
    return {"codesys": codesys, "model": given.pop("model"), "allowed_hosts": hosts}


def _names(text: str) -> frozenset[str]:
    return frozenset(filter(None, map(str.strip, text.split(","))))


def _secrecy(hide_text: bool, show_secrets: bool) -> Secrecy:
    try:
        return Secrecy.of(hide_text, show_secrets)
    except InvivoError as error:
        raise click.UsageError(f"{error.what}.") from None
