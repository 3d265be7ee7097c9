"""What probes must not miss. The first argument names the function to run."""

import _thread
import asyncio
import contextlib
import ctypes
import dataclasses
import functools
import gc
import json
import multiprocessing
import os
import pickle
import sys
import threading
from unittest import mock

limit = 1


def weigh(parcel):
    grams = parcel * 10  # WEIGH
    return int(grams)


def parse(text):
    with contextlib.suppress(ValueError):
        return json.loads(text)  # PARSE


def names():
    factor, prices = 3, [5, 6, 7]
    total = sum(price * factor for price in prices)  # GENERATOR
    halves = [price // 2 for price in prices]  # LIST
    best = max(prices, key=lambda item: -item)  # LAMBDA
    for left, right in zip(prices, halves, strict=True):  # FOR
        total += left - right
    return total, best


def threads():
    @ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)
    def work(parcel):
        parse("{")
        weigh(parcel)
        done.release()

    done, libc, foreign = threading.Semaphore(0), ctypes.CDLL(None), ctypes.c_ulong()
    libc.pthread_create(ctypes.byref(foreign), None, work, ctypes.c_void_p(1))
    libc.pthread_join(foreign, None)
    _thread.start_new_thread(work, (2,))
    done.acquire(), done.acquire()


def traced():
    seen = []

    def tracer(frame, event, value):
        if frame.f_code.co_filename == __file__:
            seen.append(f"{event}:{frame.f_lineno}")
            return tracer
        return None

    sys.settrace(tracer)
    weigh(3), parse("[")
    print(sys.gettrace() is tracer)
    sys.settrace(None)
    print(*seen, sys.gettrace())


def factorial(n):
    n, given = n - 1, n
    return given * factorial(n) if n else 1


def count(n):
    yield from range(n)
    return "counted"


async def fetch(name):
    await asyncio.sleep(0)
    return {"tea": 3}[name]  # FETCH


async def fetch_both():
    await asyncio.gather(fetch("cake"), fetch("tea"), return_exceptions=True)


def results():
    factorial(3)  # FACTORIAL
    list(count(2))
    asyncio.run(fetch_both())


def throws():
    os.path.exists("/nonesuch/spool")  # EXISTS
    broken = mock.Mock(side_effect=OSError("the same instance"))
    for _ in range(2):
        try:
            try:
                with contextlib.ExitStack():
                    broken()  # MOCK
            except OSError as error:
                raise error
        except OSError:
            pass


@dataclasses.dataclass
class Order:
    total: int
    tax = 7

    @property
    def amount(self):
        return self.total


@dataclasses.dataclass(frozen=True, slots=True)
class Seal:
    number: int


def changes():
    global limit
    orders, seal = [Order(1), Order(2)], Seal(1)
    for order in orders:
        before = pickle.dumps(order)  # BEGIN
    first, alias = orders
    first.total = 10
    alias.total = 2
    alias.total += 1  # ALIAS
    functools.partial(setattr, alias, "total")(4)  # PARTIAL
    vars(alias)["total"] = 5  # DICT
    del alias.total  # DELETE
    alias.total = 2
    object.__setattr__(seal, "number", 2)  # FROZEN
    Order.tax = 8  # CLASS
    limit += 1  # GLOBAL
    setattr(sys.modules[__name__], "lim" + "it", 3)  # MODULE
    print(type(alias) is Order, alias == Order(2), pickle.dumps(alias) == before)


def race():
    def bump():
        global limit
        for _ in range(100):
            order.total += 1
            limit += 1

    order = Order(0)
    sys.setswitchinterval(1e-6)  # RACE
    bumpers = [threading.Thread(target=bump) for _ in range(3)]
    for action in (threading.Thread.start, threading.Thread.join):
        for each in bumpers:
            action(each)
    print(order.total, limit)


def work(requests):
    print("up", flush=True)
    while parcel := requests.recv():
        weigh(parcel)  # WORK


def workers():
    gc.freeze()
    pipes = []
    for method in ("fork", "spawn"):
        theirs, ours = multiprocessing.Pipe()
        multiprocessing.get_context(method).Process(target=work, args=(theirs,)).start()
        pipes.append(ours)
    with open("go") as signal:
        signal.read()
    for parcel, each in enumerate(pipes, 1):
        each.send(parcel), each.send(0)


def daemon():
    reading, _writing = os.pipe()
    if os.fork():
        os.close(_writing)
        os.read(reading, 1)
        return
    os.setsid()
    if os.fork():
        os._exit(0)
    os.closerange(_writing + 1, 256)
    for each in range(_writing + 1, 256):
        with contextlib.suppress(OSError):
            os.close(each)
    weigh(4)
    os._exit(0)


def forks():
    def fork(work):
        if not (pid := os.fork()):
            work()
            os._exit(0)
        return pid

    reading, writing = os.pipe()
    worker = fork(lambda: (os.close(writing), os.read(reading, 1)))
    print(worker, flush=True)
    for line in sys.stdin:
        print(os.waitpid(fork(functools.partial(weigh, int(line))), 0)[1], flush=True)


def serve():
    order = Order(0)
    print("ready", flush=True)
    for line in sys.stdin:
        order.total = weigh(int(line))  # SERVE
        is_clean = "__setattr__" not in vars(Order) and weigh.__code__ is CODE
        print(order.total, is_clean and sys.gettrace() is None, flush=True)


CODE = weigh.__code__
if __name__ == "__main__":
    globals()[sys.argv[1]]()
