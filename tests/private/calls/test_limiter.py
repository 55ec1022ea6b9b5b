"""The pace against simulated services, on a simulated clock."""

import heapq
import math
import random
from collections import deque

import pytest

from refusalgap.private.calls.limiter import Limiter


def bucket(rate, burst):
    tokens, last = burst, 0

    def wait(now):
        nonlocal tokens, last
        tokens, last = min(burst, tokens + (now - last) * rate), now
        if tokens < 1:
            return (1 - tokens) / rate
        tokens -= 1
        return None

    return wait


def sliding(rate, seconds):
    admitted = deque()

    def wait(now):
        while admitted and admitted[0] <= now - seconds:
            admitted.popleft()
        return admitted[0] + seconds - now if len(admitted) >= rate * seconds else admitted.append(now)

    return wait


def fixed(rate, seconds):
    windows = {}

    def wait(now):
        windows[now // seconds] = used = windows.get(now // seconds, 0) + 1
        return seconds - now % seconds if used > rate * seconds else None

    return wait


def simulate(service, header, latency, calls, pace=None):
    """Returns when the last call was admitted, and how many were throttled."""
    pace, seeded, throttled, admitted = pace or Limiter(), random.Random(0), 0, 0
    events = [(n / 1000, "ready", 0, 0) for n in range(32)]
    while admitted < calls:
        now, kind, turn, wait = heapq.heappop(events)
        if kind == "answered":
            pace.answered(turn)
            following = (now, "ready", 0, 0)
        elif kind == "throttled":
            pace.throttled(turn, now, wait)
            following = (now + wait, "ready", 0, 0)
        elif (delay := pace.delay(now)) > 1e-9:
            following = (now + min(delay, 0.25), "ready", 0, 0)
        else:
            turn = pace.start(now)
            if (wait := service(now + seeded.random() / 500)) is None:
                admitted, following = admitted + 1, (now + latency, "answered", turn, 0)
            else:
                throttled, following = throttled + 1, (now + 0.02, "throttled", turn, header(wait))
        heapq.heappush(events, following)
    return now, throttled


HEADERS = {"none": lambda wait: 0, "exact": lambda wait: wait, "whole seconds": math.ceil}
SERVICES = [
    (bucket, 10, 10),
    (bucket, 10, 2),
    (bucket, 100, 100),
    (sliding, 10, 1),
    (fixed, 10, 1),
    (fixed, 5, 60),
]


@pytest.mark.parametrize("latency", [0.02, 0.25])
@pytest.mark.parametrize("header", HEADERS)
@pytest.mark.parametrize(("kind", "rate", "size"), SERVICES)
def test_nine_tenths_of_the_allowance_are_used_with_few_throttles(kind, rate, size, header, latency):
    calls = 900 if size == 60 else 400
    seconds, throttled = simulate(kind(rate, size), HEADERS[header], latency, calls)
    assert calls / seconds >= 0.9 * rate
    assert throttled < (0.9 if size == 60 else 0.3) * calls


def test_a_stated_ceiling_is_never_passed():
    pace = Limiter()
    pace.ceiling = 4
    seconds, throttled = simulate(sliding(5, 1), HEADERS["none"], 0.1, 101, pace)
    assert seconds == pytest.approx(25, abs=0.1)
    assert throttled == 0


def test_a_long_wait_holds_back_every_call():
    pace = Limiter()
    pace.throttled(pace.start(0), 0.1, 30)
    assert pace.delay(0.1) == pytest.approx(30)
