"""gevent's greenlets, which wait in every way. Each is named after what it does."""

from gevent import monkey

monkey.patch_all()

import queue  # noqa: E402
import socket  # noqa: E402
import threading  # noqa: E402
import time  # noqa: E402

import gevent  # noqa: E402
import gevent.pool  # noqa: E402

kept = []
ledger, stock = threading.Lock(), threading.RLock()


def start(name, function, *arguments):
    kept.append(greenlet := gevent.spawn(function, *arguments))
    greenlet.name = name
    return greenlet


def nest(first, second):
    with first:
        time.sleep(0)
        with second:
            pass


def nest_for_a_while(first, second):
    with gevent.Timeout(600):
        nest(first, second)


def consume(jobs):
    batch = [4, 5]
    batch.append(jobs.get())


def produce(jobs, permit):
    permit.wait()
    jobs.put(1)


def fill(full):
    while True:
        full.put(1)


def be_notified(condition):
    with condition:
        condition.wait()


def parse(text):
    offset = 77
    return int(text) + offset


def retrieve(other):
    try:
        other.get()
    except ValueError:
        time.sleep(600)


def crowd(pool):
    while True:
        pool.spawn(time.sleep, 600).name = "member"


gevent.get_hub().exception_stream = None
start("sell", nest, stock, ledger)
start("refund", nest, ledger, stock)
one, two = threading.Lock(), threading.Lock()
start("limited", nest_for_a_while, one, two)
start("unlimited", nest, two, one)
consumer = start("consumer", consume, jobs := queue.Queue())
start("producer", produce, jobs, threading.Event())
start("filler", fill, queue.Queue(1))
start("notified", be_notified, threading.Condition())
start("joiner", lambda: consumer.join())
start("dead", parse, "1,5")
start("retriever", retrieve, start("retrieved", parse, "x"))
start("crowd", crowd, gevent.pool.Pool(1))
near, far = socket.socketpair()
start("read", near.recv, 1)
gevent.spawn_later(0.05, print, "ready", near.fileno(), flush=True)
gevent.joinall(kept[:2])
