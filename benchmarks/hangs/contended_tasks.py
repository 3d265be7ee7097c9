"""Tasks or greenlets that contend for locks all the time, and never deadlock."""

import asyncio
import contextlib
import random
import sys
import threading

# Some waits outlast a look, and so keep their edges.
PAUSES = (0, 0, 0, 0.001, 0.005, 0.02, 0.3)


async def pause():
    await asyncio.sleep(random.choice(PAUSES))


async def in_order(locks):
    while True:
        first, second = (locks[each] for each in sorted(random.sample(range(len(locks)), 2)))
        async with first:
            await pause()
            async with second:
                await pause()


async def take_both(first, second):
    async with first:
        await pause()
        async with second:
            await pause()


async def with_a_limit(first, second):
    """The cycle is real, and a timeout of the parent ends it."""
    while True:
        with contextlib.suppress(asyncio.TimeoutError):
            await asyncio.wait_for(asyncio.gather(take_both(first, second)), 0.5)


async def backs_off(first, second):
    while True:
        async with first:
            await pause()
            with contextlib.suppress(asyncio.TimeoutError):
                await asyncio.wait_for(second.acquire(), 0.3)
                second.release()


async def in_turn(turn, first, second):
    """Only a mixture of two moments shows these in a cycle."""
    while True:
        async with turn:
            await asyncio.create_task(take_both(first, second))


async def relay(source, sink, slots):
    while True:
        async with slots:
            await asyncio.to_thread(int)
        await sink.put(await source.get())
        await pause()


async def contend(is_first):
    locks = [asyncio.Lock() for _ in range(4)]
    work = [in_order(locks) for _ in range(8)]
    for function, more in ((with_a_limit, ()), (backs_off, ()), (in_turn, (asyncio.Lock(),))):
        one, two = asyncio.Lock(), asyncio.Lock()
        work += [function(*more, one, two), function(*more, two, one)]
    there, back, slots = asyncio.Queue(1), asyncio.Queue(1), asyncio.Semaphore(1)
    there.put_nowait(0)
    work += [relay(there, back, slots), relay(back, there, slots)]
    if is_first:
        threading.Thread(target=asyncio.run, args=(contend(False),), daemon=True).start()
        print("ready", flush=True)
    await asyncio.gather(*work)


def greenlets():
    import gevent
    from gevent.thread import allocate_lock

    def take(first, second):
        with first:
            gevent.sleep(random.choice(PAUSES))
            with second:
                gevent.sleep(random.choice(PAUSES))

    def ordered(locks):
        while True:
            take(*(locks[each] for each in sorted(random.sample(range(len(locks)), 2))))

    def limited(first, second):
        while True:
            with gevent.Timeout(0.5, False):
                take(first, second)

    def one_at_a_time(turn, first, second):
        while True:
            with turn:
                gevent.spawn(take, first, second).join()

    *locks, a, b, c, d, turn = (allocate_lock() for _ in range(9))
    work = [gevent.spawn(ordered, locks) for _ in range(8)]
    work += [gevent.spawn(limited, *each) for each in ((a, b), (b, a))]
    work += [gevent.spawn(one_at_a_time, turn, *each) for each in ((c, d), (d, c))]
    print("ready", flush=True)
    gevent.joinall(work, raise_error=True)


if __name__ == "__main__":
    # The agent then loses the GIL many times in each look.
    sys.setswitchinterval(0.0002)
    if sys.argv[1] == "gevent":
        greenlets()
    else:
        asyncio.run(contend(True))
