"""Catches exceptions in the way that its argument names, and prints its CPU time in ms."""

import sys
import time


def price(stock, name):
    try:
        return stock[name]
    except KeyError:
        return 0


def flood():
    for _round in range(4_000_000):
        price({}, "tea")


def steady():
    stock = {f"item {n}": [n, str(n)] for n in range(50)}
    for _round in range(10_000):
        price(stock, sum(range(7000)))


def large():
    rows = [{"id": n, "tags": [str(n)] * 20} for n in range(200_000)]
    by_id, text = {each["id"]: each for each in rows}, "x" * 50_000_000
    for _round in range(1000):
        price(by_id, sum(range(70_000)) + len(text))


started = time.process_time()
globals()[sys.argv[1]]()
print((time.process_time() - started) * 1000)
