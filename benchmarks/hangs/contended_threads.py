"""Threads and processes that wait for each other all the time, and never for good."""

import multiprocessing
import queue
import random
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

first, second, third = threading.Lock(), threading.Lock(), threading.RLock()
left, right, signal = threading.Lock(), threading.Lock(), threading.Lock()
permits, changed = threading.BoundedSemaphore(2), threading.Condition(threading.Lock())
jobs = queue.Queue(1)
executor = ThreadPoolExecutor(3)


def pause():
    """Often for longer than a look takes, so that its waiters are seen asleep throughout."""
    time.sleep(random.choice((0.001, 0.01, 0.2, 0.6)))


def in_order():
    with first:
        pause()
        with second, third:
            pause()


def the_inner_ones():
    with second:
        third.acquire()
        try:
            pause()
        finally:
            third.release()


def back_off(one, other, **patience):
    with one:
        pause()
        if other.acquire(**patience):
            other.release()
    pause()


def signal_itself():
    signal.acquire()
    threading.Timer(0.5, signal.release).start()
    signal.acquire()
    signal.release()


def use_a_permit():
    with permits:
        pause()


def await_a_change():
    with changed:
        changed.wait()


def change():
    with changed:
        pause()
        changed.notify()
    pause()


def consume():
    jobs.get()
    pause()


def nest():
    """Two of these leave the executor one worker."""
    executor.submit(lambda: executor.submit(pause).result()).result()


def join():
    thread = threading.Thread(target=in_order)
    thread.start()
    thread.join()


def use_shared(lock):
    with lock:
        pause()


def repeat(work, *arguments, **options):
    while True:
        work(*arguments, **options)


def start(work, *arguments, **options):
    threading.Thread(target=repeat, args=(work, *arguments), kwargs=options, daemon=True).start()


if __name__ == "__main__":
    multiprocessing.set_start_method("spawn")
    shared = multiprocessing.Lock()
    multiprocessing.Process(target=repeat, args=(use_shared, shared), daemon=True).start()
    start(use_shared, shared)
    for each in (in_order, the_inner_ones, signal_itself, await_a_change, change, consume, join):
        start(each)
    for each in (use_a_permit, use_a_permit, use_a_permit, nest, nest):
        start(each)
    start(jobs.put, 1)
    start(back_off, left, right, timeout=1)
    start(back_off, right, left, timeout=1)
    start(back_off, right, left, blocking=False)
    with ProcessPoolExecutor(1) as pool:
        print("ready", flush=True)
        repeat(lambda: pool.submit(pause).result())
