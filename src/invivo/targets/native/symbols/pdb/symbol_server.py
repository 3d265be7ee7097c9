"""Downloads from the symbol servers that the user has named. A project's files cannot name one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

if TYPE_CHECKING:
    import httpx2

VARIABLE = "INVIVO_SYMBOL_SERVERS"
MAX_REDIRECTS = 10


class SymbolServers:
    """The symbol servers of `INVIVO_SYMBOL_SERVERS`, which are tried in order."""

    def __init__(self, timeout_s: float, max_bytes: int) -> None:
        listed = (each.strip().rstrip("/") for each in os.environ.get(VARIABLE, "").split(";"))
        self._urls = [each for each in listed if each.startswith(("http://", "https://"))]
        self._timeout_s, self._max_bytes = timeout_s, max_bytes
        self._asked: set[str] = set()

    def may_have(self, key: str) -> bool:
        """Each file is asked for once."""
        return bool(self._urls) and key not in self._asked

    def fetch(self, key: str, destination: Path) -> None:
        """Download from the first server that has the file, or raise OSError."""
        import httpx2

        self._asked.add(key)
        problem = ""
        for url in list(self._urls):
            try:
                with _get(httpx2.URL(f"{url}/{quote(key)}"), self._timeout_s) as response:
                    if not response.is_success:
                        problem = f"the symbol server answered {response.status_code}"
                    elif self._save(response, destination):
                        return
                    else:
                        problem = "it is larger than limits.symbols_mb"
            except (OSError, ValueError, ImportError, httpx2.HTTPError, httpx2.InvalidURL) as error:
                # Drop the server, or each of a hundred modules would wait for it.
                self._urls = [each for each in self._urls if each != url]
                problem = f"the symbol server failed ({error})"
        raise OSError(problem)

    def _save(self, response: "httpx2.Response", destination: Path) -> bool:
        with destination.open("wb") as file:
            for data in response.iter_raw():
                file.write(data)
                if file.tell() > self._max_bytes:
                    return False
        return True


@contextmanager
def _get(url: "httpx2.URL", timeout_s: float) -> Iterator["httpx2.Response"]:
    """Follow redirects here, since each host can have its own proxy."""
    import ssl

    import httpx2

    context = ssl.create_default_context()
    # Compressed, a file could grow without bounds before its size is known.
    headers = {"Accept-Encoding": "identity"}
    for redirects in range(MAX_REDIRECTS + 1):
        client = httpx2.Client(proxy=_proxy_for(url), verify=context, trust_env=False)
        with client, client.stream("GET", url, headers=headers, timeout=timeout_s) as response:
            to = response.next_request
            if to is None or to.url.scheme not in ("http", "https") or redirects == MAX_REDIRECTS:
                yield response
                return
        url = to.url


def _proxy_for(url: "httpx2.URL") -> str | None:
    """Choose as the system does. httpx2 would ignore the system's own bypass list."""
    from urllib.request import getproxies, proxy_bypass

    proxy = getproxies().get(url.scheme)
    if not proxy or proxy_bypass(url.netloc.decode()):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
