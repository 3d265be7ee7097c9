"""Which language servers there are, and which of them work on this machine."""

import asyncio
import os
import re
import sys
import tomllib
from pathlib import Path
from typing import NamedTuple

from invivo.core.config import ServerTable
from invivo.core.errors import InvivoError
from invivo.core.text import clip, printable
from invivo.documents.protocols import Services
from invivo.engines.children import find_program, output_of
from invivo.targets.api.model import Engine

_PROBING_S = 20


class Installed(NamedTuple):
    """A language server's program on this machine."""

    program: str
    version: str


class Table:
    """The built-in and the configured language servers."""

    def __init__(self, services: Services) -> None:
        policy, config = services.policy, services.config
        text = Path(__file__).with_name("servers.toml").read_text("utf-8")
        built_in = {name: ServerTable(**keys) for name, keys in tomllib.loads(text).items()}
        own = {} if policy.read_only else config.servers
        # The user's come first, so that they are asked first.
        rows = {name: row for name, row in own.items() if name not in built_in} | built_in
        for name in own.keys() & built_in.keys():
            rows[name] = rows[name].model_copy(update=own[name].model_dump(exclude_unset=True))
        self.rows = {
            name: row
            for name, row in rows.items()
            if row.enabled and row.command and not (policy.read_only and row.runs_code)
        }
        scripts = "Scripts" if os.name == "nt" else "bin"
        project = [] if policy.read_only else [str(policy.workspace / ".venv" / scripts)]
        self._folders = [*project, *os.get_exec_path(), os.path.dirname(sys.executable)]
        self._workspace = policy.workspace
        self._installed: dict[str, Installed] = {}

    def candidates(self, file: Path) -> list[str]:
        return [name for name, row in self.rows.items() if file.suffix.lower() in row.suffixes]

    async def serving(self, file: Path) -> list[str]:
        working = [name for name in self.candidates(file) if await self.installed(name)]
        return [name for name in working if self.rows[name].instead_of not in working]

    async def installed(self, name: str) -> Installed | None:
        """Find a server's program, and try it: the PATH may have a shim that only complains."""
        row = self.rows[name]
        for program in () if name in self._installed else self._programs(row.command[0]):
            try:
                probed = await output_of([program, *row.probe], _PROBING_S) if row.probe else None
            except InvivoError:
                continue
            if probed is None or probed[0] == 0:
                version = re.search(r"\d+\.\d[\w.]*", probed[1] if probed else "")
                self._installed[name] = Installed(program, clip(version[0], 40) if version else "")
                break
        return self._installed.get(name)

    async def engines(self) -> list[Engine]:
        found = await asyncio.gather(*map(self.installed, self.rows))
        engines = []
        for (name, row), installed in zip(self.rows.items(), found, strict=True):
            purpose = f"diagnostics of {', '.join(list(row.suffixes)[:4])}"
            if installed:
                path = printable(installed.program)
                engines.append(Engine(name, purpose, installed.version, path, optional=True))
            elif not row.instead_of:
                engines.append(Engine(name, purpose, remedy=self.remedy(name), optional=True))
        return engines

    def remedy(self, name: str) -> str:
        return self.rows[name].install or f"Check the `command` of {name} in invivo.toml"

    def _programs(self, command: str) -> list[str]:
        """The candidates for a command, then those with a version suffix, as on Debian."""
        if os.path.dirname(command):
            found = find_program(command, [str(self._workspace)])
            return [found] if found else []
        plain = (find_program(command, [folder]) for folder in self._folders)
        numbered = [
            (int(each.name.rpartition("-")[2]), str(each))
            for folder in filter(os.path.isabs, self._folders)
            for each in Path(folder).glob(f"{command}-[0-9][0-9]")
        ]
        latest_first = (path for _, path in sorted(numbered, reverse=True))
        return list(dict.fromkeys([*filter(None, plain), *latest_first]))
