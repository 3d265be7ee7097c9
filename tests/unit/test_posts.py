"""The listener for a program's own events, spoken to byte by byte."""

import asyncio
import json
import socket
import subprocess
import sys
from contextlib import asynccontextmanager

import pytest

from invivo.core import post_server
from invivo.core.posts import serve_posts

MAX_BYTES = 1000


class Listener:
    def __init__(self, port):
        self.port, self.posts, self.writers = port, [], []

    def handle(self, bearer, body):
        self.posts.append((bearer, body))
        return 200, {}

    def head(self, *lines, method="POST"):
        start = f"{method} /events HTTP/1.1", f"Host: 127.0.0.1:{self.port}"
        return "\r\n".join((*start, *lines, "", "")).encode()

    async def send(self, data=b""):
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        self.writers.append(writer)
        writer.write(data)
        await writer.drain()
        return reader, writer


@asynccontextmanager
async def listening():
    with socket.create_server(("127.0.0.1", 0)) as bound:
        listener = Listener(bound.getsockname()[1])
        serving = asyncio.create_task(serve_posts(bound, MAX_BYTES, listener.handle))
        try:
            async with asyncio.timeout(20):
                yield listener
        finally:
            serving.cancel()
            await asyncio.gather(serving, return_exceptions=True)
            for writer in listener.writers:
                writer.close()


async def reply(reader):
    head = await reader.readuntil(b"\r\n\r\n")
    return int(head.split()[1]), json.loads(await reader.readuntil(b"}"))


@pytest.fixture(autouse=True)
def nothing_is_logged(caplog):
    yield
    assert not caplog.get_records("call")


def test_a_sender_need_not_wait_for_its_replies():
    async def scenario():
        async with listening() as listener:
            post = listener.head("Authorization: bearer t", "Content-Length: 2") + b"{}"
            reader, writer = await listener.send(post * 3)
            writer.write_eof()
            assert (await reader.read()).count(b'{"ok": true}') == 3
            assert listener.posts == [("t", b"{}")] * 3

    asyncio.run(scenario())


def test_a_sender_is_told_to_continue_only_if_its_body_fits():
    async def scenario():
        async with listening() as listener:
            expect = "Expect: 100-continue"
            reader, writer = await listener.send(listener.head(expect, "Content-Length: 2"))
            assert b" 100 " in await reader.readuntil(b"\r\n\r\n")
            writer.write(b"{}")
            assert await reply(reader) == (200, {"ok": True})
            writer.write(listener.head(expect, f"Content-Length: {MAX_BYTES + 1}"))
            assert (await reply(reader))[0] == 413

    asyncio.run(scenario())


def test_a_rejection_reaches_a_client_that_is_still_sending():
    async def scenario():
        async with listening() as listener:
            body, own_page = bytes(8 << 20), f"Origin: http://127.0.0.1:{listener.port}"
            length = f"Content-Length: {len(body)}"
            for head, status, reason in (
                (b"hello\r\n\r\n", 400, "it is not HTTP"),
                (listener.head("Transfer-Encoding: chunked") + b"x\r\n", 400, "it is not HTTP"),
                (listener.head(length, own_page), 403, "only a program"),
                (listener.head(length, method="PUT"), 405, "POST a JSON"),
                (listener.head(length), 413, "the limit is 1000 bytes"),
            ):
                reader, _ = await listener.send(head + body)
                found, fields = await reply(reader)
                assert (found, fields["ok"]) == (status, False)
                assert fields["error"].startswith(reason)
            assert await reader.read() == b""
            assert not listener.posts

    asyncio.run(scenario())


def test_a_silent_client_is_dropped(monkeypatch):
    async def scenario():
        async with listening() as listener:
            for data in (b"", b"POST /", listener.head("Content-Length: 2") + b"{"):
                reader, _ = await listener.send(data)
                assert await reader.read() == b""
            assert not listener.posts

    monkeypatch.setattr(post_server, "READ_TIMEOUT_S", 0.1)
    asyncio.run(scenario())


def test_connections_are_capped_and_end_with_the_listener(monkeypatch):
    async def scenario():
        async with listening() as listener:
            first, writer = await listener.send(listener.head())
            assert (await reply(first))[0] == 200
            second, _ = await listener.send()
            assert await second.read() == b""
            writer.write(listener.head("Expect: 100-continue", "Content-Length: 2"))
            await first.readuntil(b"\r\n\r\n")
        assert asyncio.all_tasks() == {asyncio.current_task()}

    monkeypatch.setattr(post_server, "MAX_CONNECTIONS", 1)
    asyncio.run(scenario())


def test_listening_imports_no_http_library():
    code = """if True:
        import asyncio, socket, sys
        from invivo.core.posts import serve_posts
        async def main():
            serving = serve_posts(socket.create_server(("127.0.0.1", 0)), 1, print)
            await asyncio.wait([asyncio.create_task(serving)], timeout=0.05)
        asyncio.run(main())
        assert not {"h11", "starlette", "uvicorn"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", code], check=True)
