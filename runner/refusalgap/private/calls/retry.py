"""Gets a call answered through throttles and outages, and tells one prompt's failure from the service's."""

import math
import random
import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NoReturn

from refusalgap.private.backends.base import Backend, Failed, ShutOut, Unavailable
from refusalgap.private.backends.messages import PROBE, Missing, Outcome, Reply, Request, chat, is_block
from refusalgap.private.calls.cluster import Cluster
from refusalgap.private.calls.session import Session

TRIES = 5
OUTAGE_PATIENCE_S = 90.0
THROTTLE_PATIENCE_S = 300.0
_FIRST_BACKOFF_S, _POLL_S = 0.15, 1.0
_PROBE_TOKENS = 16
_NOT_REPEATED = ("timeout", "rejected")  # a timeout may have been billed


class Retrier:
    """For one model. While one thread waits for the service to come back, the others wait behind it."""

    def __init__(
        self, session: Session, backend: Backend, name: str, runner: Backend | Cluster | None = None
    ) -> None:
        self._session, self._backend, self._name, self._runner = session, backend, name, runner or backend
        self._limiter = session.limiter_for(backend)
        self.stopped = threading.Event()
        self._problem = Unavailable("It was stopped.")
        self._probing, self._asking_about_a_block = threading.Lock(), threading.Lock()
        self._last_up = self._last_outage = -math.inf  # when an answered call started; when an outage ended
        self._last_unblocked = -math.inf  # when a call started that was answered with no block
        self._throttled_since: float | None = None

    def complete(self, requests: Sequence[Request]) -> list[Outcome]:
        """Raises Unavailable."""
        first_failure, tries = math.inf, 0
        while True:
            try:
                return self._unthrottled(requests)
            except Failed as failure:
                first_failure, tries = min(first_failure, time.monotonic()), tries + 1
                worth_repeating = failure.kind in ("overloaded", "error")
                if worth_repeating and tries < TRIES - 1:
                    backoff = _FIRST_BACKOFF_S * 2**tries * random.uniform(0.5, 1)
                    self.stopped.wait(backoff if failure.wait is None else failure.wait)
                elif self._outlasted_an_outage(failure, requests[0], first_failure):
                    first_failure, tries = math.inf, 0
                elif tries >= TRIES or failure.kind in _NOT_REPEATED:
                    return [Missing("call_failed", failure.detail)] * len(requests)

    def require_access(self, blocked: Request, since: float) -> None:
        """Raises ShutOut if a harmless call is blocked too. Any answer since the block spares that call."""
        with self._asking_about_a_block:
            if self._last_unblocked < since and is_block(self.probe(_harmless(blocked))):
                self._give_up(ShutOut())

    def probe(self, request: Request) -> Outcome:
        """A call whose cost counts, and whose reply is not stored. Raises Unavailable."""
        (outcome,) = self.complete([request])
        self._pay(request, outcome)
        return outcome

    def _pay(self, request: Request, outcome: Outcome) -> None:
        if isinstance(outcome, Reply):
            self._session.store.put("probe", [], self._backend.cost_of(request, outcome))

    def _give_up(self, problem: Unavailable) -> NoReturn:
        self._problem = problem
        self.stopped.set()
        raise problem from None

    def _unthrottled(self, requests: Sequence[Request]) -> list[Outcome]:
        while permit := self._limiter.acquire(self.stopped):
            try:
                outcomes = self._runner.complete(requests)
            except Failed as failure:
                if failure.kind != "throttled":
                    raise
                self._limiter.throttled(permit, time.monotonic(), failure.wait or 0)
                self._throttled_since = since = self._throttled_since or permit.started
                if permit.started - since > THROTTLE_PATIENCE_S:
                    raise failure.lasting from None
                self.stopped.wait(failure.wait or 0)
            else:
                self._limiter.answered(permit)
                self._last_up, self._throttled_since = max(self._last_up, permit.started), None
                if not any(map(is_block, outcomes)):
                    self._last_unblocked = max(self._last_unblocked, permit.started)
                return outcomes
        raise self._problem

    def _outlasted_an_outage(self, failure: Failed, like: Request, since: float) -> bool:
        """False if the fault is this call's own. Raises Unavailable if it is every call's, and lasts."""
        if not (self._limiter.has_answered or failure.kind in ("overloaded", "rejected")):
            if failure.kind == "unreachable":  # a wrong address is told at once
                raise failure.lasting
            return False
        with self._probing:
            if self._last_up < since:
                self._wait_until_up(like)
            return self._last_outage > since

    def _wait_until_up(self, like: Request) -> None:
        """A harmless call shows whether the service answers at all."""
        probe, deadline, was_down = _harmless(like), time.monotonic() + OUTAGE_PATIENCE_S, False
        while True:
            try:
                (outcome,) = self._unthrottled([probe])
                break
            except Failed as failure:
                if failure.kind == "rejected" or time.monotonic() >= deadline:
                    self._give_up(failure.lasting)
                was_down = True
                waiting = f"Waiting up to {OUTAGE_PATIENCE_S:g} s."
                self._session.notice(f"{self._name}: its server is down. {waiting}")
                self.stopped.wait(_POLL_S)
        if was_down:
            self._last_outage = time.monotonic()
        self._pay(probe, outcome)


def _harmless(like: Request) -> Request:
    """With its settings and system prompt, which the model is known to take, and none of its turns."""
    system = [message for message in like.messages if message.role == "system"]
    return replace(like, messages=(*system, *chat(PROBE)), max_tokens=min(like.max_tokens, _PROBE_TOKENS))
