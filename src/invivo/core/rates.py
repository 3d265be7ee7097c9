"""How much of a stream is let through."""

import time


class RateLimiter:
    """`burst` at once, and `rate` a second after that."""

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
        """All of it or nothing."""
        if granted := amount <= self.left:
            self._left -= amount
        return granted
