"""How a long call tells its caller that it is still at work."""

from collections.abc import Awaitable, Callable

Progress = Callable[[str], Awaitable[None]]


async def no_progress(message: str) -> None:
    """For callers that do not show progress."""
