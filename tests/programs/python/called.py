"""Code for expressions to call. With an argument, it stops in a thread that is not the main one."""

import re
import sys
import threading
import time

held, release, local = threading.Lock(), threading.Event(), threading.local()
total = "the global"


class Base:
    def name(self):
        return "base"


class Cart(Base):
    def __init__(self):
        self.__factor, self.calls = 7, 0

    def __repr__(self):
        return f"Cart({self.calls})"

    def name(self):
        return "cart"

    @property
    def next_number(self):
        self.calls += 1  # COUNT
        return self.calls

    def check_out(self, prices):
        count = 0

        def add(step=1):
            nonlocal count
            count += step

        local.owner = threading.current_thread().name
        total = sum(prices)  # STOP
        release.set()
        with held:
            print("done", total, count, self.calls, flush=True)


def spin():
    while True:
        try:
            sum(range(9))  # SPIN
        except Exception:
            continue


def take():
    with held:  # TAKE
        return "taken"


def backtrack():
    return re.match(r"(a*)*b", "a" * 99)


def hold(has_it):
    with held:
        has_it.set()
        while not release.is_set():
            time.sleep(0.01)


def main():
    has_it = threading.Event()
    threading.Thread(target=hold, args=(has_it,)).start()
    has_it.wait()
    if "wait" in sys.argv:
        print("ready", flush=True)
        input()
    if "thread" in sys.argv:
        threading.Thread(target=Cart().check_out, args=([3, 4],), name="buyer").start()
    else:
        Cart().check_out([3, 4])


main()
