"""`read` and `search` for addresses that are not files, such as report:// and agent://."""

import invivo.answers.agents  # noqa: F401 - registers the text form of an agent's status
from invivo.agents.addresses.pages import Pager
from invivo.agents.addresses.texts import Reader
from invivo.documents.model import DocumentPage, Hits
from invivo.documents.searching import Query
from invivo.tools.agent_tree import node_of
from invivo.tools.context import Context


async def read(ctx: Context, address: str, first: int, limit: int, column: int) -> DocumentPage:
    text = await _reader(ctx).text(address)
    return _pager(ctx, address).page(address, text, first, limit, column)


async def search(ctx: Context, address: str, query: Query, offset: int) -> Hits:
    texts = await _reader(ctx).texts(address)
    return await _pager(ctx, "").hits(texts, query, ctx.documents.ripgrep, offset)


def _reader(ctx: Context) -> Reader:
    return Reader(ctx.policy, ctx.archive, node_of(ctx), [x.name for x in ctx.dispatcher.tools])


def _pager(ctx: Context, heading: str) -> Pager:
    room = ctx.documents.room
    return Pager(max(room - len(heading), room // 2), ctx.redactor)
