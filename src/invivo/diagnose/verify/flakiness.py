"""How many replays must pass before a flaky failure counts as fixed."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from invivo.targets.api.report import Report
from invivo.targets.common.baseline import Replays

# The chance that a fault which is still there passes for fixed.
_RISK = 0.05
MAX_REPLAYS = 1000


class Flakiness(NamedTuple):
    """How often the faulty program failed and passed."""

    failed: int
    passed: int

    @property
    def runs(self) -> int:
        return self.failed + self.passed

    @property
    def replays_needed(self) -> int:
        needed = math.ceil(math.log(_RISK) / math.log(self.passed / self.runs))
        return min(needed, MAX_REPLAYS)


def flakiness_of(report: Report, history: Iterable[Replays]) -> Flakiness | None:
    """None unless the program is known to have passed while it had the fault."""
    faulty = [each for each in history if not each.had_changes or (each.failed and each.passed)]
    passed = report.number - 1 + sum(each.passed for each in faulty)
    if report.has_passed or not passed:
        return None
    return Flakiness(1 + sum(each.failed for each in faulty), passed)
