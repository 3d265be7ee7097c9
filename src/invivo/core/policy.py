"""What a server may do. Only command-line flags set it."""

import os
from dataclasses import dataclass, field
from enum import Enum, StrEnum
from pathlib import Path

from invivo.core.errors import Code, InvivoError
from invivo.core.paths import check_windows_path
from invivo.core.text import printable

ONLY_THE_USER = "Only the person who starts invivo can change that"


class Effect(Enum):
    """What a tool does, which decides whether `--read-only` removes it."""

    READS = "reads"
    STARTS = "starts"
    CHANGES = "changes"
    # It changes something only with a certain argument, which `--read-only` refuses.
    DEPENDS = "depends"
    # It changes nothing, and sends text to a model.
    ASKS = "asks"
    # It calls other tools, so it does no more than the policy lets those do.
    DELEGATES = "delegates"


class Permit(StrEnum):
    """A flag that a tool or an argument needs."""

    ONLINE = "--enable-online"
    PYTHON = "--enable-python"


class Secrecy(StrEnum):
    """How much of a target's text is masked."""

    SHOW_SECRETS = "show-secrets"
    HIDE_SECRETS = "hide-secrets"
    HIDE_TEXT = "hide-text"

    @classmethod
    def of(cls, hide_text: bool, show_secrets: bool) -> "Secrecy":
        if hide_text and show_secrets:
            what = "--hide-text and --show-secrets exclude each other"
            raise InvivoError(Code.BAD_ARGUMENTS, what, "Leave one out")
        if hide_text:
            return cls.HIDE_TEXT
        return cls.SHOW_SECRETS if show_secrets else cls.HIDE_SECRETS


@dataclass(frozen=True)
class CodesysOptions:
    """The IDE that opens `.project` files. Without a `path` there is none."""

    path: Path | None = None
    profile: str = ""
    headless: bool = False
    auto_launch: bool = True
    keep_alive: bool = True
    timeout_ms: int = 60_000

    def flags(self) -> list[str]:
        flags = []
        if self.path:
            flags += ["--codesys-path", str(self.path)]
        if self.profile:
            flags += ["--codesys-profile", self.profile]
        if self.headless:
            flags += ["--mode", "headless"]
        if not self.auto_launch:
            flags.append("--no-auto-launch")
        if not self.keep_alive:
            flags.append("--no-keep-alive")
        if self.timeout_ms != CodesysOptions.timeout_ms:
            flags += ["--timeout", str(self.timeout_ms)]
        return flags


@dataclass(frozen=True)
class Policy:
    """The workspace, tools and permissions of a server."""

    workspace: Path = field(default_factory=Path.cwd)
    toolsets: frozenset[str] = frozenset({"debug"})
    denied: frozenset[str] = frozenset()
    read_only: bool = False
    enable_online: bool = False
    enable_python: bool = False
    secrecy: Secrecy = Secrecy.HIDE_SECRETS
    codesys: CodesysOptions = CodesysOptions()
    model: str = ""
    allowed_hosts: frozenset[str] = frozenset()

    def removed_by(
        self, tool: str, toolset: str, effect: Effect, needs: Permit | None = None
    ) -> str | None:
        """The flag that removes this tool, if one does."""
        if tool in self.denied:
            return f"--deny {tool}"
        if self.read_only and effect in (Effect.STARTS, Effect.CHANGES):
            return "--read-only"
        if not self.toolsets & {toolset, "all"}:
            return f"--toolsets without {toolset}"
        if needs and not self.permits(needs):
            return f"a start without {needs}"
        return None

    def permits(self, permit: Permit) -> bool:
        return self.enable_online if permit is Permit.ONLINE else self.enable_python

    def require(self, permit: Permit, purpose: str) -> None:
        if not self.permits(permit):
            raise InvivoError(Code.PERMISSION_DENIED, f"{purpose} needs {permit}", ONLY_THE_USER)

    def refuse_if_read_only(self, argument: str) -> None:
        if self.read_only:
            what = f"`{argument}` is turned off by --read-only"
            raise InvivoError(Code.PERMISSION_DENIED, what, "Leave it out")

    def inside(self, path: str) -> Path:
        """The real path, which must be in the workspace."""
        if os.name == "nt":
            check_windows_path(path)
        root = Path(os.path.realpath(self.workspace))
        real = self.workspace / os.path.expanduser(path)
        # Even to look at a share would log in to its server.
        shares = {x.drive.lower() for x in (root, self.workspace)}
        if not real.drive.startswith("\\") or real.drive.lower() in shares:
            real = Path(os.path.realpath(real))
        if not real.is_relative_to(root):
            what = f"{printable(str(real))} is outside the workspace"
            next_step = f"Use a path in {printable(str(self.workspace))}"
            raise InvivoError(Code.OUTSIDE_WORKSPACE, what, next_step)
        return real

    def flags(self) -> list[str]:
        """The flags that recreate this policy."""
        flags = ["--workspace", str(self.workspace)]
        if self.toolsets != Policy.toolsets:
            flags += ["--toolsets", ",".join(sorted(self.toolsets))]
        for tool in sorted(self.denied):
            flags += ["--deny", tool]
        for host in sorted(self.allowed_hosts):
            flags += ["--allow-host", host]
        if self.model:
            flags += ["--model", self.model]
        flags += self.codesys.flags()
        switches = {
            "--read-only": self.read_only,
            "--enable-online": self.enable_online,
            "--enable-python": self.enable_python,
            f"--{self.secrecy}": self.secrecy is not Secrecy.HIDE_SECRETS,
        }
        return flags + [flag for flag, on in switches.items() if on]
