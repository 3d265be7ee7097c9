"""Two tasks that take two locks in opposite orders. The first argument names one of them."""

import asyncio
import sys

stock, ledger = asyncio.Lock(), asyncio.Lock()


async def book(first, second, cents):
    async with first:
        await asyncio.sleep(0)
        async with second:
            return cents


async def main():
    sale = asyncio.create_task(book(stock, ledger, 1250), name=sys.argv[1])
    refund = asyncio.create_task(book(ledger, stock, -300), name="refund")
    asyncio.get_running_loop().call_later(0.05, lambda: print("ready", flush=True))
    await asyncio.gather(sale, refund)


asyncio.run(main())
