"""`http://` and `https://`, for the hosts of `--allow-host` alone."""

import asyncio
from collections.abc import Collection
from contextlib import suppress

import httpx2

from invivo.core.errors import Code, InvivoError
from invivo.core.text import clip, size
from invivo.formats.encodings import decode_file

MAX_REDIRECTS = 5
LARGEST = 4 << 20
TIMEOUT_S = 30
_PORTS = {"http": 80, "https": 443}


async def text(address: str, hosts: Collection[str]) -> str:
    try:
        url = httpx2.URL(address)
        _check(url, hosts)
        # Compressed, a page could grow without bounds before its size is known.
        headers = {"Accept-Encoding": "identity"}
        client = await asyncio.to_thread(httpx2.AsyncClient, headers=headers)
        async with asyncio.timeout(TIMEOUT_S), client:
            for _redirect in range(MAX_REDIRECTS + 1):
                async with client.stream("GET", url, timeout=None) as response:
                    if not response.has_redirect_location:
                        return await _body(response)
                _check(url := url.join(response.headers["location"]), hosts, is_redirect=True)
    except (httpx2.InvalidURL, UnicodeError) as error:
        raise InvivoError(Code.BAD_ARGUMENTS, f"that is no URL: {error}", "Correct it") from None
    except TimeoutError:
        what = f"{url.host} did not answer in {TIMEOUT_S} s"
        raise InvivoError(Code.BUSY, what, "Call again later") from None
    except httpx2.HTTPError as error:
        what = f"{url.host} cannot be read: {clip(str(error) or type(error).__name__, 200)}"
        raise InvivoError(Code.ENGINE_FAILED, what, "Check the address") from None
    what = f"it redirects more than {MAX_REDIRECTS} times"
    raise InvivoError(Code.TOO_LARGE, what, "Give the final address")


def _check(url: httpx2.URL, hosts: Collection[str], is_redirect: bool = False) -> None:
    if url.scheme not in _PORTS or not url.host or not 0 < (url.port or 1) < 1 << 16:
        what = f"{'it redirects to what' if is_redirect else 'that'} is no http(s) address"
        raise InvivoError(Code.BAD_ARGUMENTS, what, "Give one such as https://HOST/PAGE")
    host = f"[{url.host}]" if ":" in url.host else url.host
    with_port = f"{host}:{url.port or _PORTS[url.scheme]}"
    if host not in hosts and with_port not in hosts:
        named = with_port if url.port else host
        subject = f"it redirects to {named}, which" if is_redirect else named
        what = f"{subject} is not allowed"
        next_step = f"Only the person who starts invivo can add --allow-host {named}"
        raise InvivoError(Code.PERMISSION_DENIED, what, next_step)


async def _body(response: httpx2.Response) -> str:
    if not response.is_success:
        code = Code.NOT_FOUND if response.status_code in (404, 410) else Code.ENGINE_FAILED
        what = f"{response.url.host} answered HTTP {response.status_code}"
        raise InvivoError(code, what, "Check the address")
    data = bytearray()
    async for chunk in response.aiter_raw():
        data += chunk
        if len(data) > LARGEST:
            what = f"the page has over {size(LARGEST)}"
            raise InvivoError(Code.TOO_LARGE, what, "Download it into the workspace")
    found = decode_file(bytes(data))
    with suppress(LookupError, UnicodeError):
        found = data.decode(response.charset_encoding or "").removeprefix("\ufeff")
    if "\0" in found or response.headers.get("content-encoding", "identity") != "identity":
        raise InvivoError(Code.BAD_FILE, "the page is not text", "Download it instead")
    return found
