"""The program of the contract tests. It is the same in each language, comment for comment."""

import sys
import threading
import time

price = 250
served = 0
first, second = threading.Lock(), threading.Lock()


class Account:
    def __init__(self, owner, balance):
        self.owner = owner
        self.balance = balance
        self.password = "hunter2-hunter2"


def charge(account, amount):
    account.balance -= amount  # CHARGE
    return account.balance


def settle(accounts, who):
    return charge(accounts.get(who), 30)  # SETTLE


def add(total, n):
    doubled = n * 2  # ADD
    return total + doubled  # SUM


def sum_up():
    total = 0
    for n in range(1, 6):
        total = add(total, n)  # LOOP
        print(f"total {total}", flush=True)  # PRINT


def handle(line):
    global served
    served += 1  # SERVE
    return price


def transfer(both):
    with first:
        both.wait()
        with second:  # TRANSFER
            pass


def audit(both):
    with second:
        both.wait()
        with first:  # AUDIT
            pass


def work():
    for n in range(25):
        add(0, n)


def together(*jobs):
    threads = [threading.Thread(target=job, name=name, args=rest) for name, job, *rest in jobs]
    for thread in threads:
        thread.start()
    print("ready", flush=True)
    for thread in threads:
        thread.join()


def spin():
    turns = 0
    while turns >= 0:
        turns += 1  # SPIN


def rush():
    for n in range(2_000_000):
        add(0, n)
    print("done")


def nap():
    time.sleep(100)  # NAP
    print("awake")


def big():
    text, numbers = "x" * 10_000_000, list(range(1_000_000))
    print(len(text), len(numbers))  # BIG


def check(amount):
    raise ValueError("too much")  # THROW


def refuse(amount):
    try:
        check(amount)
    except ValueError:
        print("refused", amount)


def stride(at):
    return 0 if at == 7 else 1


def stall():
    global served
    print("ready", flush=True)
    at = tries = 0
    while at < price:  # STALL
        for _n in range(1000):
            served ^= 1
        at += stride(at)
        tries += 1


def main(mode):
    accounts = {"alice": Account("alice", 120)}
    if mode == "crash":
        settle(accounts, "alice")
        settle(accounts, "carol")
    elif mode == "serve":
        print("ready", flush=True)
        for line in sys.stdin:
            print(handle(line), flush=True)
    elif mode == "deadlock":
        both = threading.Barrier(2)
        together(("transfer", transfer, both), ("audit", audit, both))
    elif mode == "threads":
        together(*[("worker", work)] * 4)
    elif mode == "throw":
        refuse(7)
    elif mode == "exit":
        print("leaving", file=sys.stderr)
        sys.exit(3)
    elif mode == "stall":
        stall()
    else:
        {"sum": sum_up, "spin": spin, "rush": rush, "nap": nap, "big": big}[mode]()


main(sys.argv[1])
