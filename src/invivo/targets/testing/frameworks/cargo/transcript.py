"""What the tap of one process recorded."""

import signal
from collections import defaultdict
from contextlib import suppress

from invivo.core.text import decode
from invivo.formats import tap_log
from invivo.formats.tap_log import MAIN_THREAD, Kind
from invivo.targets.api.platform import Tap
from invivo.targets.api.report import ending_of
from invivo.targets.testing.framework import read_results


class Transcript:
    """What one process wrote. `running` has the test threads that were alive when it ended."""

    def __init__(self, tap: Tap) -> None:
        self.exit_code: int | None = None
        self.running: set[int] = set()
        self._writes: defaultdict[tuple[int, int], list[bytes]] = defaultdict(list)
        for kind, number, data in tap_log.records(read_results(tap.path)):
            if kind == Kind.THREAD_STARTED:
                self.running.add(number)
            elif kind == Kind.THREAD_ENDED:
                self.running.discard(number)
            elif kind == Kind.EXIT:
                self.exit_code = number
            else:
                self._writes[kind, number].append(data)

    def text(self, stream: Kind, thread: int = MAIN_THREAD) -> str:
        return decode(b"".join(self._writes.get((stream, thread), ())))

    @property
    def ending(self) -> str:
        if self.exit_code is None:
            return "was still running"
        if self.exit_code >= 0:
            return ending_of(self.exit_code, None)
        with suppress(ValueError):
            return ending_of(None, signal.Signals(-self.exit_code).name)
        return ending_of(None, f"signal {-self.exit_code}")
