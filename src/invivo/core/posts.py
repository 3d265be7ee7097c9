"""A loopback listener for small JSON posts. No web page can reach it, by any name."""

import asyncio
import socket
from collections.abc import Callable
from typing import Any

# Takes the bearer token and the body. Returns the status and the fields of the reply.
Handler = Callable[[str, bytes], tuple[int, dict[str, Any]]]


async def serve_posts(listening: socket.socket, max_bytes: int, handle: Handler) -> None:
    """Serve until cancelled."""
    posts = None

    def accept() -> asyncio.Protocol:
        # Most runs never post, so they do not pay for importing Starlette and uvicorn.
        from invivo.core.post_server import PostServer

        nonlocal posts
        posts = posts or PostServer(listening.getsockname()[1], max_bytes, handle)
        return posts.new_connection()

    server = await asyncio.get_running_loop().create_server(accept, sock=listening)
    try:
        await asyncio.Future()
    finally:
        server.close()
        if posts:
            await posts.close()
