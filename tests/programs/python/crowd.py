"""Many calls, of which one is slow and another raises; and a recursion that sleeps."""

import sys
import time


def serve(request, requests):
    if request == requests * 2 // 3:
        time.sleep(0.15)
    if request == requests * 2 // 3 + 1:
        requests = 0
        raise RuntimeError("refused")
    return request


def descend(depth):
    if depth:
        return descend(depth - 1) + 1
    time.sleep(0.05)
    return 0


descend(20)
for request in range(int(sys.argv[1])):
    try:  # noqa: SIM105
        serve(request, int(sys.argv[1]))
    except RuntimeError:
        pass
