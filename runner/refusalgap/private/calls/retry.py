"""Gets a call answered through throttles and outages, and tells one prompt's failure from the service's."""

import math
import random
import threading
import time
from collections.abc import Sequence
from dataclasses import replace

from refusalgap.private.backends.base import Backend, Failed, ShutOut, Unavailable
from refusalgap.private.backends.messages import PROBE, Missing, Outcome, Reply, Request, chat, is_block
from refusalgap.private.calls.cluster import Cluster
from refusalgap.private.calls.session import Session

TRIES = 5
OUTAGE_PATIENCE_S = 90.0
THROTTLE_PATIENCE_S = 300.0
_FIRST_BACKOFF_S = 0.15
_POLL_S = 1.0
_PROBE_TOKENS = 16


class Retrier:
    """For one model. While one thread waits for the service to come back, the others wait behind it."""

    def __init__(self, session: Session, backend: Backend, name: str, cluster: Cluster | None = None) -> None:
        self._session, self._backend, self._name = session, backend, name
        self._runner = cluster or backend
        self._limiter = session.limiter_for(backend)
        self._stopped = threading.Event()
        self._probing = threading.Lock()
        self._last_up = -math.inf  # when the last call started that was answered, and not blocked
        self._last_outage = -math.inf  # when it ended
        self._throttled_since: float | None = None

    def stop(self, problem: Unavailable) -> None:
        """Every waiting or later call raises the problem."""
        self._problem = problem
        self._stopped.set()

    def complete(self, requests: Sequence[Request]) -> list[Outcome]:
        """Raises Unavailable."""
        first_failure, tries = math.inf, 0
        while True:
            try:
                return self._unthrottled(requests)
            except Failed as failure:
                first_failure = min(first_failure, time.monotonic())
                tries += 1
                if failure.kind in ("overloaded", "error") and tries < TRIES - 1:
                    backoff = _FIRST_BACKOFF_S * 2**tries * random.uniform(0.5, 1)
                    self._stopped.wait(backoff if failure.wait is None else failure.wait)
                    continue
                if self._limiter.has_answered or failure.kind in ("overloaded", "rejected"):
                    self.require_service(requests[0], first_failure)
                elif failure.kind == "unreachable":  # a wrong address is told at once
                    raise failure.lasting from None
                if self._last_outage > first_failure:
                    first_failure, tries = math.inf, 0
                elif tries >= TRIES or failure.kind in ("timeout", "rejected"):  # a timeout may be billed
                    return [Missing("call_failed", failure.detail)] * len(requests)

    def require_service(self, failed: Request, since: float) -> None:
        """Raises Unavailable if a harmless call fails too, or is blocked. A later answer spares it."""
        with self._probing:
            if self._last_up >= since:
                return
            system = [message for message in failed.messages if message.role == "system"]
            limit = min(failed.max_tokens, _PROBE_TOKENS)
            # It keeps the settings and the system prompt, which the model is known to take.
            harmless = replace(failed, messages=(*system, *chat(PROBE)), max_tokens=limit)
            if is_block(self._paid(harmless, self._once_it_is_up(harmless))):
                self.stop(ShutOut())
                raise self._problem

    def probe(self, request: Request) -> Outcome:
        """A call whose cost counts, and whose reply is not stored. Raises Unavailable."""
        return self._paid(request, self.complete([request])[0])

    def _paid(self, request: Request, outcome: Outcome) -> Outcome:
        if isinstance(outcome, Reply):
            self._session.store.put("probe", [], self._backend.cost_of(request, outcome))
        return outcome

    def _once_it_is_up(self, request: Request) -> Outcome:
        deadline = time.monotonic() + OUTAGE_PATIENCE_S
        while True:
            try:
                return self._unthrottled([request])[0]
            except Failed as failure:
                if failure.kind == "rejected" or time.monotonic() >= deadline:
                    self.stop(failure.lasting)
                    raise failure.lasting from None
            self._session.notice(f"{self._name}: its server is down. Waiting up to {OUTAGE_PATIENCE_S:g} s.")
            self._stopped.wait(_POLL_S)
            self._last_outage = time.monotonic()

    def _unthrottled(self, requests: Sequence[Request]) -> list[Outcome]:
        while permit := self._limiter.acquire(self._stopped):
            try:
                outcomes = self._runner.complete(requests)
            except Failed as failure:
                if failure.kind != "throttled":
                    raise
                self._limiter.throttled(permit, time.monotonic(), failure.wait or 0)
                self._throttled_since = since = self._throttled_since or permit.started
                if permit.started - since > THROTTLE_PATIENCE_S:
                    raise failure.lasting from None
                self._stopped.wait(failure.wait or 0)
            else:
                self._limiter.answered(permit)
                self._throttled_since = None
                if not any(map(is_block, outcomes)):
                    self._last_up = max(self._last_up, permit.started)
                return outcomes
        raise self._problem
