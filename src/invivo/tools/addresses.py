"""`read` and `search` of what is no file."""

import invivo.answers.agents  # noqa: F401 - registers the text form of an agent's status
from invivo.agents.addresses.pages import Pager
from invivo.agents.addresses.texts import Reader
from invivo.documents.model import DocumentPage, Hits
from invivo.documents.searching import Query
from invivo.tools.context import Context
from invivo.tools.membership import member_of


async def read(ctx: Context, address: str, first: int, limit: int, column: int) -> DocumentPage:
    return _pager(ctx, address).page(
        address, await _reader(ctx).text(address), first, limit, column
    )


async def search(ctx: Context, address: str, query: Query, offset: int) -> Hits:
    texts = await _reader(ctx).texts(address)
    return await _pager(ctx, "").hits(texts, query, ctx.documents.ripgrep, offset)


def _reader(ctx: Context) -> Reader:
    return Reader(ctx.policy, ctx.archive, member_of(ctx), [x.name for x in ctx.dispatcher.tools])


def _pager(ctx: Context, heading: str) -> Pager:
    room = ctx.documents.room
    return Pager(max(room - len(heading), room // 2), ctx.redactor)
