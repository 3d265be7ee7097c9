"""Waits for other processes: `workers.py SCENE START_METHOD`."""

import multiprocessing
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, as_completed

cache_lock = threading.Lock()


def ready():
    print(os.getpid(), flush=True)


def convert(page):
    if page == 2:
        ready()
        threading.Event().wait()  # STUCK


def executor():
    with ProcessPoolExecutor(2) as pool:
        for each in as_completed([pool.submit(convert, page) for page in range(4)]):
            each.result()


def shutdown():
    with ProcessPoolExecutor(2) as pool:
        pool.submit(convert, 2)


def pool():
    with multiprocessing.Pool(2) as workers:
        workers.map(convert, range(4), 1)


def report(results):
    results.put("x" * 1_000_000)
    ready()


def undrained():
    results = multiprocessing.Queue()
    child = multiprocessing.Process(target=report, args=(results,))
    child.start()
    child.join()  # JOIN
    results.get()


def look_up():
    ready()
    with cache_lock:  # INHERITED
        pass


def inherited():
    with cache_lock:
        child = multiprocessing.Process(target=look_up)
        child.start()
    child.join()


def hold(shared):
    with shared:
        ready()
        time.sleep(600)  # HOLD


def lock():
    shared = multiprocessing.Lock()
    multiprocessing.Process(target=hold, args=(shared,)).start()
    while shared._semlock._get_value():
        time.sleep(0.005)
    with shared:
        pass


def move(source, to, both):
    with source:
        both.wait()
        with to:
            pass


def crossed():
    left, right, both = multiprocessing.Lock(), multiprocessing.Lock(), multiprocessing.Barrier(2)
    multiprocessing.Process(target=move, args=(left, right, both)).start()
    ready()
    move(right, left, both)


def command():
    child = subprocess.Popen([sys.executable, __file__, "stuck", "spawn"])
    child.wait(timeout=600)


def stuck():
    convert(2)


if __name__ == "__main__":
    multiprocessing.set_start_method(sys.argv[2])
    globals()[sys.argv[1]]()
