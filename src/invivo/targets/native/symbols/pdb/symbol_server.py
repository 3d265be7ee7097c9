"""Downloads from the symbol servers that the user has named. A project's files cannot name one."""

import os
from pathlib import Path

VARIABLE = "INVIVO_SYMBOL_SERVERS"
_CHUNK = 1 << 20


class SymbolServers:
    def __init__(self, timeout_s: float, most_bytes: int) -> None:
        listed = (each.strip().rstrip("/") for each in os.environ.get(VARIABLE, "").split(";"))
        self._urls = [each for each in listed if each.startswith(("http://", "https://"))]
        self._timeout_s, self._most_bytes = timeout_s, most_bytes
        self._asked: set[str] = set()

    def may_have(self, key: str) -> bool:
        """Each file is asked for once."""
        return bool(self._urls) and key not in self._asked

    def fetch(self, key: str, destination: Path) -> None:
        from http.client import HTTPException
        from urllib.error import HTTPError
        from urllib.parse import quote
        from urllib.request import urlopen

        self._asked.add(key)
        problem = ""
        for url in list(self._urls):
            try:
                with (
                    urlopen(f"{url}/{quote(key)}", timeout=self._timeout_s) as response,
                    destination.open("wb") as file,
                ):
                    while file.tell() <= self._most_bytes and (data := response.read(_CHUNK)):
                        file.write(data)
                    if file.tell() <= self._most_bytes:
                        return
                    problem = "it is larger than limits.symbols_mb"
            except HTTPError as error:
                problem = f"the symbol server answered {error.code}"
                error.close()
            except (OSError, HTTPException, ValueError) as error:
                # Or each of a hundred modules would wait for it.
                self._urls = [each for each in self._urls if each != url]
                problem = f"the symbol server failed ({getattr(error, 'reason', error)})"
        raise OSError(problem)
