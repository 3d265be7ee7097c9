"""The cases of the hit rule, for `control/hits.py` and for every debugger.

In the contract's program, `sum` reaches each of these lines with n = 1 to 5, and `throw` throws
once, with amount = 7. No two probes that stop share a line, where they could share a stop.
"""

from typing import NamedTuple

from invivo.targets.api.control import Probe

FAILING = "nonesuch > 1"
SHOWN, VARIABLES, NOTHING = "its show", "the frame's variables", "nothing"


class Case(NamedTuple):
    """`numbers` are those of the hits that act, and `count` is the count at the end."""

    probe: Probe
    numbers: list[int]
    count: int
    records: str
    stops: bool = False


LINES = [
    Case(Probe("ADD", stop=False), [1, 2, 3, 4, 5], 5, VARIABLES),
    Case(Probe("ADD", when="n > 0", show=("n",), stop=False), [1, 2, 3, 4, 5], 5, SHOWN),
    Case(Probe("ADD", when="n > 0", hits=3, stop=False), [3, 4, 5], 5, VARIABLES),
    Case(Probe("ADD", when="n > 1", hits=3, show=("n",), stop=False), [3, 4], 4, SHOWN),
    Case(Probe("ADD", when="n > 3", hits=3), [], 2, NOTHING),
    Case(Probe("ADD", when="n > 9"), [], 0, NOTHING),
    Case(Probe("ADD", when="n > 9", hits=3, show=("n",), stop=False), [], 0, NOTHING),
    Case(Probe("SUM", when="n > 3", show=("n",)), [1, 2], 2, SHOWN, stops=True),
    Case(Probe("LOOP", hits=3), [3, 4, 5], 5, NOTHING, stops=True),
    Case(Probe("PRINT", when=FAILING, hits=3, stop=False), [0] * 5, 0, VARIABLES, stops=True),
]
THROWS = [
    Case(Probe(throws="*", stop=False), [1], 1, NOTHING),
    Case(Probe(throws="*", when="amount == 7", show=("amount",)), [1], 1, SHOWN, stops=True),
    Case(Probe(throws="*", when="amount == 8"), [], 0, NOTHING),
    Case(Probe(throws="*", hits=3), [], 1, NOTHING),
    Case(Probe(throws="*", when=FAILING, show=("amount",), stop=False), [0], 0, SHOWN, stops=True),
]
