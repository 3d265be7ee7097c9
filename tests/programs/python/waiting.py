"""Threads that wait in every way. Each has the name of its function, and its own objects."""

import asyncio
import concurrent.futures as futures
import contextlib
import gc
import importlib
import logging
import queue
import sys
import threading
import time
import types
from multiprocessing.pool import ThreadPool

SCENES = []
threads = {}


def scene(function):
    SCENES.append(function)
    return function


def rest():
    time.sleep(600)


def until(condition):
    while not condition():
        time.sleep(0.005)


def start(function):
    threads[function.__name__] = thread = threading.Thread(target=function, name=function.__name__)
    thread.daemon = function is not lingers
    thread.start()
    return thread


class Loud:
    """No method of it may run while it is looked at."""

    def __init__(self):
        self.lock = threading.Lock()

    def __eq__(self, other):
        print("ran", flush=True)

    __repr__ = __bool__ = __len__ = __eq__
    __hash__ = object.__hash__

    @property
    def hidden(self):
        print("ran", flush=True) if threading.current_thread().name != "by_property" else None
        return self.lock


# Two threads in one function, whose locks are in a table and are taken in one statement.
accounts, both = {"ann": Loud(), "bob": Loud()}, threading.Barrier(2)


class Meeting:
    def __enter__(self):
        both.wait()

    def __exit__(self, *error):
        pass


def move(source, to):
    with accounts[source].lock, Meeting(), accounts[to].lock:
        pass


@scene
def pays():
    move("ann", "bob")


@scene
def refunds():
    move("bob", "ann")


bare = threading.Lock()


def add_entry():
    with bare:
        pass


@scene
def relocks():
    if not bare.acquire(timeout=5):
        return
    try:
        add_entry()
    finally:
        bare.release()


recorded, is_recorded = threading.RLock(), threading.Event()


@scene
def owns():
    (lambda: recorded.acquire())()
    is_recorded.set()
    rest()


@scene
def wants():
    is_recorded.wait()
    recorded.acquire()


@scene
def wants_for_a_while():
    is_recorded.wait()
    recorded.acquire(timeout=600)


stock = Loud()


@contextlib.contextmanager
def transaction(table):
    with table.lock:
        yield


@scene
def transacts():
    with transaction(stock):
        rest()


@scene
def counts():
    until(stock.lock.locked)
    table = stock
    with table.lock:
        pass


@scene
def by_property():
    until(stock.lock.locked)
    with stock.hidden:
        pass


# A lock as a signal.
done = threading.Lock()


@scene
def awaits_signal():
    done.acquire()
    done.acquire()
    done.release()


@scene
def signals():
    rest()
    done.release()


# A lock that a callee lends out is not its caller's.
lent, is_lent = threading.Lock(), threading.Event()


def lend():
    lent.release()
    is_lent.set()
    until(lent.locked)
    lent.acquire()


@scene
def lends():
    with lent:
        lend()


@scene
def borrows():
    is_lent.wait()
    with lent:
        rest()


# The name stands for another lock by the second `with`.
first_node, second_node = Loud(), Loud()


@scene
def walks():
    until(second_node.lock.locked)
    node = first_node
    with node.lock:
        node = second_node
        with node.lock:
            pass


@scene
def stands():
    with second_node.lock:
        rest()


jobs, results, simple = queue.Queue(1), queue.Queue(), queue.SimpleQueue()


def deliver(box):
    box.put_nowait(1)


@scene
def fills():
    while True:
        jobs.put(1)


@scene
def drains():
    rest()
    jobs.get()
    jobs.task_done()
    deliver(results)
    simple.put(1)


@scene
def joins_queue():
    until(jobs.full)
    jobs.join()


@scene
def collects():
    results.get()
    results.put(None)


@scene
def collects_too():
    results.get()
    results.put(None)


@scene
def collects_simply():
    simple.get()


ready, changed, gate = threading.Event(), threading.Condition(), threading.Barrier(3)


@scene
def awaits_event():
    ready.wait()


@scene
def awaits_change():
    with changed:
        changed.wait(600)


@scene
def awaits_gate():
    gate.wait()


@scene
def announces():
    rest()
    ready.set()
    changed.notify_all()
    gate.wait()


permits = threading.BoundedSemaphore(2)


@scene
def takes_three():
    with permits, permits, permits:
        pass


@scene
def joins():
    until(lambda: "owns" in threads)
    threads["owns"].join()


full = futures.ThreadPoolExecutor(1, "full")
roomy = futures.ThreadPoolExecutor(4, "roomy")
plain_pool, is_mapping = ThreadPool(1), threading.Event()


def nested():
    part = full.submit(rest)
    part.result()


@scene
def submits():
    full.submit(nested).result()


@scene
def maps():
    list(roomy.map(lambda _: is_mapping.set() or rest(), [1]))


@scene
def gathers():
    until(is_mapping.is_set)
    futures.wait([roomy.submit(rest)])


@scene
def applies():
    plain_pool.apply(rest)


@scene
def leaves_a_worker():
    global spare
    spare = futures.ThreadPoolExecutor(1, "spare")
    spare.submit(int).result()
    rest()


@scene
def blocks_its_loop():
    async def main():
        reply = asyncio.run_coroutine_threadsafe(asyncio.sleep(0), asyncio.get_running_loop())
        reply.result()

    asyncio.run(main())


class SlowLoader:
    def find_spec(self, name, *_rest):
        return importlib.machinery.ModuleSpec(name, self) if name == "plugin" else None

    def create_module(self, spec):
        return types.ModuleType(spec.name)

    def exec_module(self, module):
        start(imports_too).join()


def imports_too():
    importlib.import_module("plugin")


@scene
def imports():
    sys.meta_path.append(SlowLoader())
    importlib.import_module("plugin")


class SlowHandler(logging.Handler):
    def emit(self, record):
        start(logs_too)
        rest()


log = logging.Logger("audit")
log.addHandler(SlowHandler())


def logs_too():
    log.error("second")


@scene
def logs():
    log.error("first")


@scene
def lingers():
    rest()


if __name__ == "__main__":
    gc.disable()
    for each in SCENES:
        start(each)
    print("ready", flush=True)
    for _line in sys.stdin:
        # A look must leave no garbage that keeps the program's frames and objects alive.
        gc.set_debug(gc.DEBUG_SAVEALL)
        gc.collect()
        is_kept = any(type(each).__name__ == "Uses" for each in gc.garbage)
        print("kept" if is_kept else "quiet", flush=True)
