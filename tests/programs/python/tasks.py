"""asyncio tasks that wait in every way. Each is named after what it does."""

import asyncio
import contextlib
import gc
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

try:
    import anyio.lowlevel
except ImportError:
    anyio = None

kept = []
ledger, stock = asyncio.Lock(), asyncio.Lock()
gate, printer = threading.Event(), threading.Lock()


class Account:
    def __init__(self):
        self.lock = asyncio.Lock()


def start(name, coroutine):
    kept.append(task := asyncio.create_task(coroutine, name=name))
    return task


async def forever():
    await asyncio.Event().wait()


async def nest(first, second):
    async with first:
        await asyncio.sleep(0)
        async with second:  # NEST
            pass


async def transfer(source, sink):
    async with source.lock:
        await asyncio.sleep(0)
        async with sink.lock:
            pass


async def hold(lock):
    async with lock:
        await asyncio.sleep(600)


async def take(lock):
    async with lock:
        pass


async def hold_by_hand(lock):
    await lock.acquire()
    try:
        await forever()
    finally:
        lock.release()


@contextlib.asynccontextmanager
async def guarded(lock):
    async with lock:
        yield


async def hold_in_a_stack(lock):
    async with contextlib.AsyncExitStack() as stack:
        await stack.enter_async_context(guarded(lock))
        await forever()


async def be_notified(condition):
    async with condition:
        await condition.wait()


async def rows(source):
    while True:
        yield await source.get()  # ROWS


async def consume(jobs):
    batch = [4, 5]
    async for row in rows(jobs):  # CONSUME
        batch.append(row)


async def produce(jobs, permit):
    await permit.wait()
    await jobs.put(1)


async def parse(text):
    offset = 77
    return int(text) + offset  # PARSE


async def through(awaitable):
    await awaitable


async def in_a_group():
    async with asyncio.TaskGroup() as group:
        group.create_task(forever(), name="member")


async def in_an_anyio_group():
    async with anyio.create_task_group() as group:
        group.start_soon(forever, name="anyio member")


async def with_a_deadline(first, second):
    with anyio.fail_after(600):
        await nest(first, second)


async def flood(writer):
    writer.write(bytes(1 << 22))
    await writer.drain()


def locks():
    start("sell", nest(stock, ledger))
    start("refund", nest(ledger, stock))
    one, two = Account(), Account()
    start("pay", transfer(one, two))
    start("repay", transfer(two, one))
    start("twice", nest(lock := asyncio.Lock(), lock))
    for holder in (hold, hold_by_hand, hold_in_a_stack):
        start(holder.__name__, holder(lock := asyncio.Lock()))
        start(f"after {holder.__name__}", take(lock))
    slots = asyncio.BoundedSemaphore(2)
    for name in ("slot 1", "slot 2", "no slot"):
        start(name, hold(slots))
    start("notified", be_notified(condition := asyncio.Condition()))
    start("notifier", hold(condition))
    start("after notifier", take(condition))


def cycles_that_end():
    first, second = asyncio.Lock(), asyncio.Lock()
    start("limit", asyncio.wait_for(asyncio.gather(start("limited", nest(first, second))), 600))
    start("unlimited", nest(second, first))


def of_anyio():
    first, second = anyio.Lock(), anyio.Lock()
    start("anyio one", nest(first, second))
    start("anyio two", nest(second, first))
    first, second = asyncio.Lock(), asyncio.Lock()
    start("anyio deadline", with_a_deadline(first, second))
    start("no deadline", nest(second, first))
    start("anyio group", in_an_anyio_group())
    start("anyio thread", anyio.to_thread.run_sync(gate.wait))


def futures():
    one, two = start("one", forever()), start("two", forever())
    start("await", through(one))
    start("gather", through(asyncio.gather(one, two)))
    start("shield", through(asyncio.shield(two)))
    start("first", asyncio.wait([one, two], return_when=asyncio.FIRST_COMPLETED))
    if hasattr(asyncio, "TaskGroup"):
        start("group", in_a_group())
    pool = ThreadPoolExecutor(1, "pool")
    start("executor", through(asyncio.get_running_loop().run_in_executor(pool, gate.wait)))
    start("consumer", consume(jobs := asyncio.Queue()))
    start("producer", produce(jobs, asyncio.Event()))
    start("dead", parse("1,5"))
    start("retrieved", parse("x")).add_done_callback(asyncio.Task.exception)


async def streams():
    kept.extend(pair := socket.socketpair())
    reader, writer = await asyncio.open_connection(sock=pair[0])
    start("read", reader.readline())
    start("drain", flood(writer))
    child = await asyncio.create_subprocess_exec("cat", stdin=asyncio.subprocess.PIPE)
    start("child", child.wait())
    return pair[0].fileno(), child.pid


def another_loop():
    async def named():
        asyncio.current_task().set_name("elsewhere")
        await forever()

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="loop", daemon=True).start()
    future = asyncio.run_coroutine_threadsafe(named(), loop)
    threading.Thread(target=future.result, name="caller", daemon=True).start()
    kept.append(future)
    return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(asyncio.sleep(0), loop))


async def settle(*facts):
    for _ in range(10):
        await asyncio.sleep(0)
    print("ready", *facts, flush=True)


async def everything():
    asyncio.current_task().set_name("main")
    locks()
    cycles_that_end()
    futures()
    if anyio:
        of_anyio()
    await another_loop()
    await settle(*await streams())
    await kept[0]


async def print_slowly():
    with printer:
        await asyncio.sleep(600)


async def print_now():
    await settle()
    with printer:  # BLOCKED
        pass


async def blocked():
    """A task blocks the loop on a thread's lock, which a suspended task holds."""
    start("slow", print_slowly())
    start("now", print_now())
    await forever()


async def eager():
    async def child():
        print("ready", flush=True)
        time.sleep(600)  # noqa: ASYNC251

    async def parent():
        start("child", child())

    asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)
    await start("parent", parent())


async def crowd():
    """Many tasks that each wait for one of their own, and one stuck chain."""
    count = int(sys.argv[2]) // 2
    many = [start("parent", through(start("child", forever()))) for _ in range(count)]
    start("sell", nest(stock, ledger))
    start("refund", nest(ledger, stock))
    gc.freeze()
    await settle()
    await asyncio.gather(*many)


if "uvloop" in sys.argv:
    import uvloop

    uvloop.new_event_loop().run_until_complete(globals()[sys.argv[1]]())
else:
    asyncio.run(globals()[sys.argv[1]]())
