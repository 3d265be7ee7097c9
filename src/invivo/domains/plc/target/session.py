"""The connection to an OPC UA server, with its security and login."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from asyncua import Client, ua
from asyncua.client.ua_client import UaClient, UaClientState
from asyncua.crypto import security_policies, uacrypto
from cryptography import x509

from invivo.core.errors import Code, InvivoError
from invivo.core.tasks import uninterrupted
from invivo.core.text import clip
from invivo.domains.plc.engine.online import PASSWORD
from invivo.domains.plc.target.addresses import OpcAddress

T = TypeVar("T")

_TIMEOUT_S = 10
_SESSION_MS = 60_000
_FAILURES = OSError, ua.UaError, TimeoutError

# Its records spell out whole requests, with their passwords.
logging.getLogger("asyncua").setLevel(logging.CRITICAL + 1)


class Session:
    """One OPC UA session. A failed request is never repeated; the next one connects again."""

    def __init__(self, address: OpcAddress, password: Callable[[], str], folder: Path) -> None:
        self._address, self._password, self._folder = address, password, folder
        self._client: Client | None = None

    @property
    def is_open(self) -> bool:
        return bool(self._client and self._client.uaclient.state is UaClientState.CONNECTED)

    async def open(self) -> None:
        """Connects. It is not interrupted: a controller has few sessions, and would lose one."""
        await self.close()
        try:
            await uninterrupted(self._connect())
        except asyncio.CancelledError:
            await uninterrupted(self.close())
            raise

    async def _connect(self) -> None:
        client = Client(self._address.url, timeout=_TIMEOUT_S)
        client.session_timeout, client.description = _SESSION_MS, "invivo"
        try:
            await self._secure(client)
            await self._identify(client)
            await client.connect(auto_reconnect=False)
        except (*_FAILURES, ValueError, TypeError) as error:
            raise self._connect_error(error) from None
        self._client = client

    async def request(self, send: Callable[[UaClient], Awaitable[T]], writes: str = "") -> T:
        try:
            if not self._client:
                raise ConnectionError
            return await send(self._client.uaclient)
        except _FAILURES as error:
            await self.close()
            if writes:
                what = f"the connection failed while {writes} was written, and it was not repeated"
                next_step = "`evaluate` shows what it holds now"
                raise InvivoError(Code.OUTCOME_UNKNOWN, what, next_step) from None
            what = f"the connection to {self._address.url} failed: {_reason(error)}"
            raise InvivoError(Code.ENGINE_FAILED, what, "The next call connects again") from None

    async def close(self) -> None:
        client, self._client = self._client, None
        if client:
            with suppress(*_FAILURES):
                await asyncio.wait_for(client.disconnect(), 2)
            client.disconnect_socket()

    async def _secure(self, client: Client) -> None:
        options = self._address.options
        if "security" not in options:
            return
        own = await uacrypto.load_certificate(self._file("certificate"))
        # A server compares this with the certificate.
        for each in (x.value for x in own.extensions):
            if isinstance(each, x509.SubjectAlternativeName):
                names = each.get_values_for_type(x509.UniformResourceIdentifier)
                client.application_uri = next(iter(names), client.application_uri)
        await client.set_security(
            getattr(security_policies, f"SecurityPolicy{options['security']}"),
            self._file("certificate"),
            self._file("key"),
            server_certificate=self._file("server_certificate") or None,
            mode=ua.MessageSecurityMode[options.get("mode", "SignAndEncrypt")],
        )

    async def _identify(self, client: Client) -> None:
        if "user_certificate" in self._address.options:
            await client.load_client_certificate(self._file("user_certificate"))
            await client.load_private_key(self._file("user_key"))
        elif self._address.user:
            client.set_user(self._address.user)
            client.set_password(self._password())
            if "clear_password" not in self._address.options and await self._is_exposed(client):
                what = "this server would take the password unencrypted, so none was sent"
                next_step = "Add security options, or clear_password=yes, to the address"
                raise InvivoError(Code.PERMISSION_DENIED, what, next_step)

    async def _is_exposed(self, client: Client) -> bool:
        channel = client.security_policy
        if channel.Mode is ua.MessageSecurityMode.SignAndEncrypt:
            return False
        endpoints = await Client(self._address.url, _TIMEOUT_S).connect_and_get_server_endpoints()
        tokens = Client.find_endpoint(endpoints, channel.Mode, channel.URI).UserIdentityTokens
        first = next((x for x in tokens if x.TokenType is ua.UserTokenType.UserName), None)
        policy = (first and first.SecurityPolicyUri) or channel.URI
        return bool(policy == security_policies.SecurityPolicyNone.URI)

    def _file(self, option: str) -> str:
        if not (given := self._address.options.get(option)):
            return ""
        if not (path := self._folder / Path(given).expanduser()).is_file():
            raise InvivoError(Code.NOT_FOUND, f"there is no {option} {path}", "Give its path")
        return str(path)

    def _connect_error(self, error: Exception) -> InvivoError:
        url, reason = self._address.url, _reason(error)
        if isinstance(error, ValueError | TypeError):
            what = f"a certificate or key for {url} cannot be used"
            return InvivoError(Code.BAD_FILE, what, "Give .pem or .der files, with no password")
        if isinstance(error, ua.UaError):
            next_step = f"Check the user, {PASSWORD}, `security`, and what the server trusts"
            return InvivoError(Code.PERMISSION_DENIED, f"{url} refused: {reason}", next_step)
        next_step = "Check the address, and that the controller's OPC UA server is on"
        return InvivoError(Code.NOT_FOUND, f"{url} does not answer: {reason}", next_step)


def _reason(error: Exception) -> str:
    return clip(str(error) or type(error).__name__, 200)
