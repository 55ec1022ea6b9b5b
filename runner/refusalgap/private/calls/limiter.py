"""Finds the rate that a service allows, and spaces calls to it."""

import math
import threading
import time
from collections import deque
from typing import NamedTuple

_SLOWEST = 0.1  # calls a second
_KNOCKING = 10.0  # the most calls a second while none gets through
_CUT, _RISE, _SEARCHING_RISE = 0.025, 0.0007, 0.4  # shares of the rate
_CALM = 6  # calls let through between two throttles, from which the rate is taken to be near the limit
# A wait this short may be the header's rounding, and stopping every call for it would waste the allowance.
_SHORT_WAIT_S = 2.0
_LONGEST_BACKOFF_S = 3.0


class Permit(NamedTuple):
    number: int
    started: float


class Limiter:
    """Cuts the rate at each throttle and raises it at each answer, both by more as they go on.

    Until the first throttle it holds nothing back. All threads and models with one host and key share it.
    """

    def __init__(self) -> None:
        self.ceiling = self._rate = math.inf  # calls a second
        self.has_answered = False
        self._searching = False  # the rate is far below the limit, and rises fast
        self._last = self._resume = self._first_throttle = self._last_cut = self._shut_since = -math.inf
        self._last_second: deque[float] = deque()  # when its calls started
        self._permits = self._last_throttled = 0  # numbers of permits
        self._answers = self._cuts = 0  # since the last cut, and in a row
        self._queue, self._changing = threading.Lock(), threading.Lock()

    def acquire(self, stopped: threading.Event) -> Permit | None:
        """Waits until a call may start. None if `stopped` is set first."""
        with self._queue:
            while (delay := self.delay(now := time.monotonic())) > 0 and not stopped.is_set():
                stopped.wait(min(delay, 0.25))
            return None if stopped.is_set() else self.start(now)

    def delay(self, now: float) -> float:
        """Seconds until the next call may start."""
        return max(self._last + self._interval, self._resume) - now

    def start(self, now: float) -> Permit:
        """Notes that a call starts."""
        with self._changing:
            # Counted from when it was due, or oversleeping would add up.
            self._last = max(self._last + self._interval, now - self._interval / 10)
            self._permits += 1
            self._last_second.append(now)
            while self._last_second[0] < now - 1:
                self._last_second.popleft()
            return Permit(self._permits, now)

    def answered(self, permit: Permit) -> None:
        """Notes that the call got through."""
        self.has_answered = True
        with self._changing:
            # A rate far above what is asked of it has not been tested.
            if self._rate < min(self.ceiling, 2 * len(self._last_second)) and permit.started > self._last_cut:
                self._answers += 1
                rise = _SEARCHING_RISE if self._searching else _RISE * max(1, self._answers / 20) ** 3
                self._rate *= 1 + min(rise, _SEARCHING_RISE)

    def throttled(self, permit: Permit, now: float, wait: float) -> None:
        """Notes that the call was throttled, and the seconds that the service named."""
        with self._changing:
            let_through = permit.number - self._last_throttled - 1
            self._last_throttled = max(self._last_throttled, permit.number)
            if self._rate == math.inf:
                self._rate, self._first_throttle = len(self._last_second), now
            if permit.started <= self._first_throttle:  # it starts at what got through in the last second
                self._rate = max(self._rate - 1, 1)
                self._last_cut = self._shut_since = now
                self._searching = self._rate < _CALM
            elif let_through <= 0:  # as when a minute's allowance is used, which says nothing of the rate
                self._resume = max(self._resume, now + min((now - self._shut_since) / 4, _LONGEST_BACKOFF_S))
                if now - self._shut_since > 1 and self._rate > _KNOCKING:
                    self._rate, self._searching = _KNOCKING, True
            elif permit.started > self._last_cut:
                self._cuts = min(self._cuts + 1, 2) if let_through < _CALM else 0
                self._rate = max(min(self._rate, self.ceiling) * (1 - _CUT * 2**self._cuts), _SLOWEST)
                self._last_cut = self._shut_since = now
                self._answers, self._searching = 0, False
            if wait > _SHORT_WAIT_S:
                self._resume = max(self._resume, now + wait)

    @property
    def _interval(self) -> float:
        return 1 / min(self._rate, self.ceiling)
