"""Tools for when the usual ones are not enough."""

from typing import Annotated

from pydantic import Field

from invivo.answers.memory import MemoryBlock
from invivo.core.expressions import parse
from invivo.core.policy import Secrecy
from invivo.core.redaction import looks_secret
from invivo.core.registry import tool
from invivo.core.values import Status
from invivo.targets.manager import require
from invivo.targets.protocols import Memory, Types
from invivo.tools.arguments import Runtime, Target, Text
from invivo.tools.context import Context


@tool("expert")
async def read_memory(
    ctx: Context,
    target: Target,
    address: Text,
    size: Annotated[int, Field(ge=1, le=65536)] = 64,
    runtime: Runtime = None,
) -> MemoryBlock:
    """Raw bytes, without stopping the target. `address` is a number or an expression such as
    `&buffer`."""
    expression, secrecy = parse(address), ctx.policy.secrecy
    async with ctx.targets.use(target, Memory, runtime) as memory:
        types = require(memory, Types)
        start = await types.address_of(expression)
        if secrecy is Secrecy.HIDE_TEXT or (
            secrecy is Secrecy.HIDE_SECRETS
            and looks_secret(f"{address} {(await types.place(start)).symbol}")
        ):
            return MemoryBlock(start, size, Status.REDACTED)
        data = await memory.read(start, size)
    return MemoryBlock(
        start, size, Status.OK if len(data) == size else Status.UNREADABLE, data.hex()
    )
