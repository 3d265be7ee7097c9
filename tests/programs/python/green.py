"""Programs that monkey-patch. With LATE in the environment, they do so after a line of input."""

import os
import sys

if "LATE" in os.environ:
    input("unpatched\n")

from gevent import monkey

monkey.patch_all()

import _thread
import socketserver
import subprocess
import threading
import time

import gevent
import gevent.os
import gevent.queue

ticks = 0


def tick():
    global ticks
    while True:
        time.sleep(0.001)
        ticks += 1  # TICK


def weigh(parcel):
    return parcel * 10  # WEIGH


def ship(parcel):
    label = f"parcel {parcel}"  # LABEL
    time.sleep(0.02)  # WAIT
    weight = weigh(parcel)  # WOKEN
    return label, weight


def ship_all():
    gevent.spawn(tick)
    print([each.get() for each in [gevent.spawn(ship, parcel) for parcel in (1, 2, 3)]])


def everywhere():
    """Calls `weigh` in a patched thread, a real one and a fork."""
    thread = threading.Thread(target=weigh, args=[1])
    thread.start()
    thread.join()
    print(subprocess.check_output(["echo", "from a subprocess"]))
    if not (pid := os.fork()):
        os._exit(weigh(2))
    print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    print(gevent.get_hub().threadpool.apply(weigh, [3]))
    print(patches())


def patches():
    selector, locks = socketserver._ServerSelector, threading._active_limbo_lock
    used = _thread.start_new_thread, threading.get_ident, time.sleep, selector, type(locks)
    return [each.__module__ for each in used], [each.name for each in threading.enumerate()][:1]


def answer(requests):
    for request in requests:
        reply = f"{request} {patches()}"  # ANSWER
        print(reply, flush=True)


def serve():
    requests = gevent.queue.Queue()
    gevent.spawn(answer, requests)
    gevent.sleep(0)
    print("ready", flush=True)
    gevent.os.make_nonblocking(0)
    while line := gevent.os.nb_read(0, 100):
        requests.put(line.decode().strip())


def lose(parcel):
    raise LookupError(f"parcel {parcel} is lost")  # LOSE


def survive():
    gevent.spawn(lose, 7).join()


def fail():
    gevent.spawn(lose, 7).get()


globals()[sys.argv[1]]()
