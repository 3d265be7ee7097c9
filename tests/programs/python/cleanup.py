"""Failures whose handlers change the values. Each mode is a function here."""

import asyncio
import contextlib
import signal
import sys
import threading
import weakref


class Account:
    def __init__(self):
        self.state = "open"

    def __enter__(self):
        return self

    def __exit__(self, *_error):
        self.state = "closed"


def divide(cents, people):
    return cents // people[-1]


def ignoring(people):
    step = "before"
    try:
        return [divide(each, people) for each in (90,)]
    except (KeyError, signal.ItimerError):
        step = "handled"
    return step


def in_finally(people):
    step = "before"
    try:
        return ignoring(people)
    finally:
        step = "after"
        people.clear()
        print(step)


def in_with(people):
    with Account() as account:
        return in_finally(people), account


def in_except(people):
    tries = 1
    try:
        try:
            return in_with(people)
        except ArithmeticError:
            tries = 2
            raise
    except KeyError:
        return tries


def after_a_handler(people):
    try:
        people[9]
    except IndexError as error:
        people.append(0)
        return in_except(people), error


def nested():
    people = [4111]
    try:
        pass
    finally:
        after_a_handler(people)


def thread():
    worker = threading.Thread(target=in_finally, args=([4111, 0],))
    worker.start()
    worker.join()


def cause():
    people = [4111, 0]
    try:
        divide(90, people)
    except ZeroDivisionError as error:
        people[:] = [7]
        raise ValueError("no split") from error


@contextlib.contextmanager
def emptying(people):
    try:
        yield
    finally:
        people.clear()


def task():
    async def split(people):
        await asyncio.sleep(0)
        return divide(90, people)

    async def wait(people):
        with emptying(people):
            await asyncio.create_task(split(people))

    asyncio.run(wait([4111, 0]))


def flood():
    for _round in range(30_000):
        with contextlib.suppress(ZeroDivisionError):
            divide(1, [0])
    in_finally([4111, 0])


def as_alone():
    """Prints what a snapshot could disturb."""

    def lifetime():
        account = Account()
        alive = weakref.ref(account)
        with contextlib.suppress(ZeroDivisionError):
            divide(account and 1, [0])
        del account
        return alive() is not None

    def own_locals():
        count, seen = 1, locals()
        with contextlib.suppress(ZeroDivisionError):
            divide(count, [0])
        return sorted(seen)

    def recurse():
        try:
            recurse()
        except RecursionError:
            return

    def on_alarm(*_arguments):
        raise TimeoutError

    def timeout():
        """The alarm comes while the large locals are rendered, if they are."""
        a, b, c, d, e, f = ([[[n] * 9] * 9] * 20 for n in range(6))
        signal.signal(signal.SIGALRM, on_alarm)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.0005)
            with contextlib.suppress(ZeroDivisionError):
                divide(len(a + b + c + d + e + f), [0])
            threading.Event().wait(20)
        except TimeoutError:
            return "timed out"

    print(lifetime(), own_locals(), timeout(), recurse())


if __name__ == "__main__":
    globals()[sys.argv[1]]()
