"""Rate limits for streams of events."""

import time


class RateLimiter:
    """A token bucket that allows `burst` at once, and `rate` a second after that."""

    def __init__(self, burst: int, rate: int) -> None:
        self._burst, self._rate = burst, rate
        self._left: float = burst
        self._last = time.monotonic()

    @property
    def left(self) -> int:
        now = time.monotonic()
        self._left = min(self._left + (now - self._last) * self._rate, self._burst)
        self._last = now
        return int(self._left)

    def take(self, amount: int = 1) -> bool:
        """Take the whole amount, or nothing and return False."""
        if granted := amount <= self.left:
            self._left -= amount
        return granted
