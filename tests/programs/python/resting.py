"""Holds values of many kinds, and two threads in the middle of one function."""

import collections
import threading

Name = type("Name", (str,), {})
ordered = collections.OrderedDict(a=1, b=2)
ordered.move_to_end("a")


def work(step, arrived):
    step += 1
    arrived.wait()
    threading.Event().wait()  # WORK
    step += 1
    return step


def rest(numbers, floats, texts, others, tables, huge=-(7**900), name=Name("é€")):  # noqa: B008
    print("ready", flush=True)
    input()  # REST


arrived = threading.Barrier(3)
for step in range(2):
    threading.Thread(target=work, args=(step, arrived), daemon=True).start()
arrived.wait()
rest(
    [0, -1, 2**30, 2**60 + 3, -(2**63), -(10**30)],
    [1.0, -0.0, 1e300, 1e-7, float("nan")],
    ["é", "😀", 'a", "b', "a\\n\n", "wait..."],
    [True, False, None, b"a\xff", (1,), {2}],
    [{}, {"a": 1.0}, {(1, 2): None}, ordered],
)
