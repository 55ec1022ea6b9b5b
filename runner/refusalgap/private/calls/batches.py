"""Runs calls as a service's batch jobs. Each job is in the store before it is sent, so none is paid twice."""

import json
import math
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import TypeVar

from refusalgap.core.hashing import value_hash
from refusalgap.private.backends.api import ApiBackend, QueueFull, Result
from refusalgap.private.backends.base import Failed, Unavailable
from refusalgap.private.backends.errors import MALFORMED, ServerError
from refusalgap.private.backends.messages import BLOCKED, Missing, Outcome, Request, chat
from refusalgap.private.calls import retry
from refusalgap.private.calls.dispatch import Calls, Dispatcher, Done, Outcomes
from refusalgap.private.calls.session import CapReached
from refusalgap.private.calls.store import Job

Answer = TypeVar("Answer")

FIRST_POLL_S = 0.5
_LONGEST_POLL_S = 60.0
_ROWS_AT_ONCE = 1000
_NOT_FOUND = (404, 405)
_CLOCKS_DIFFER_S = 600
_RESULTS_KEPT_S = 31 * 24 * 3600  # by both services, at most


class BatchDispatcher(Dispatcher):
    backend: ApiBackend
    _queue_holds: int | None = None  # requests, once the account's queue has been full

    def make(self, calls: Calls, done: Done) -> None:
        if problem := self.backend.key_problem():
            raise Unavailable(problem)
        self._waiting = {key: self.with_room(request) for key, request in calls.items()}
        self._done = done
        pause = FIRST_POLL_S
        while self._waiting:
            jobs = self._patiently(self._submit_what_fits)
            if self.session.only_submitting:
                return
            if not jobs:
                raise CapReached
            advice = "You can stop, and run again later."
            self.session.notice(f"{self.name}: waiting for batch jobs, which may take a day. {advice}")
            ended = [job for job in jobs if self._patiently(partial(self._collect, job))]
            if not ended:
                time.sleep(pause)
                pause = min(pause * 1.5, _LONGEST_POLL_S)

    def _submit_what_fits(self) -> list[Job]:
        """Returns the jobs that hold waiting calls, those of earlier runs too."""
        store, service = self.session.store, value_hash(self.backend.address)
        jobs = [job for job in store.jobs(service) if self._waiting.keys() & job.keys and self._exists(job)]
        while lines := self._next_lines(jobs):
            cost = sum(self.backend.most_cost_of(self._waiting[key]) for key in lines)
            job = Job(uuid.uuid4().hex, None, time.time(), list(lines), cost, service)
            store.put_job(job)
            try:
                job.id = self.backend.submit_job(list(lines.values()), job.mark)
            except ServerError as error:
                if error.status < 500:  # no other failure rules out that the job was made
                    store.end_job(job)
                raise
            store.put_job(job)
            jobs.append(job)
        return jobs

    def _exists(self, job: Job) -> bool:
        """The answer with its id may have been lost, or a run may have ended before it came."""
        if job.id is None:
            store, since = self.session.store, job.submitted - _CLOCKS_DIFFER_S
            job.id = self.backend.find_job(job.mark, len(job.keys), since, store.job_ids())
            if job.id is None:
                store.end_job(job)
                return False
            store.put_job(job)
        return True

    def _next_lines(self, running: list[Job]) -> dict[bytes, bytes]:
        """As many unsent calls as the service's limits and the cost cap allow in one job."""
        money, room = self.session.budget.left(), self.backend.most_bytes
        if money <= 0 or (self._queue_holds and running):
            return {}
        sent = {key for job in running for key in job.keys}
        unsent = (key for key in self._waiting if key not in sent)
        lines: dict[bytes, bytes] = {}
        for key in islice(unsent, self._queue_holds or self.backend.most_requests):
            line = self.backend.job_line(key.hex(), self._waiting[key])
            room -= len(line) + 1
            money -= self.backend.most_cost_of(self._waiting[key])
            if (lines and room < 0) or (money < 0 and (lines or running)):
                break
            lines[key] = line
        return lines

    def _collect(self, job: Job) -> bool:
        """Stores its outcomes if it has ended, and returns whether it has."""
        try:
            if (results := self.backend.job_results(job.id or "")) is None:
                return False
            why = self._read(job, results) or "The batch job ended with no result for this call."
        except QueueFull:
            if len(job.keys) > 1:
                self._queue_holds = min(self._queue_holds or len(job.keys), len(job.keys) // 2)
                self.session.store.end_job(job)
                return True
            why = "The account's queue of batch jobs is full."
        except ServerError as error:
            if error.status not in _NOT_FOUND:
                raise
            # A job is paid for, so it is given up only when no service would still have its results.
            if time.time() < job.submitted + _RESULTS_KEPT_S:
                raise Failed(
                    f"{self.backend.address} does not show the batch job that it was sent. The job is kept: "
                    f"run again with the key that sent it, or remove {self.backend.key}.mode to pay again."
                ) from None
            why = "The service no longer has this batch job."
        self._save({key: Missing("call_failed", why) for key in job.keys if key in self._waiting})
        self.session.store.end_job(job)
        return True

    def _read(self, job: Job, results: Iterator[Result]) -> str | None:
        """Stores them, even those that this run no longer asks for. Returns the whole job's error, if any."""
        keys, error = {key.hex(): key for key in job.keys}, None
        while some := list(islice(results, _ROWS_AT_ONCE)):
            error = next((str(each.body) for each in some if not each.custom_id), error)
            own = {keys[each.custom_id]: each for each in some if each.custom_id in keys}
            self._save({key: self._outcome(self._request(key), result) for key, result in own.items()})
        return error

    def _save(self, outcomes: Outcomes) -> None:
        """What an earlier reading stored is not paid for again."""
        stored = self.session.store.get(list(outcomes))
        new = {key: each for key, each in outcomes.items() if each != stored.get(key) or each == BLOCKED}
        self.keep({key: self._request(key) for key in new}, new)
        if asked := {key: outcome for key, outcome in outcomes.items() if self._waiting.pop(key, None)}:
            self._done(asked)

    def _request(self, key: bytes) -> Request:
        return self._waiting.get(key) or Request(chat(""))

    def _outcome(self, request: Request, result: Result) -> Outcome:
        try:
            if result.status < 300:
                return self.backend.read(request, result.body)
            error = ServerError(result.status, json.dumps(result.body), request)
        except ServerError as answer:
            error = answer.about(request)
        except MALFORMED as fault:
            return Missing("call_failed", f"The result is malformed: {type(fault).__name__}.")
        with suppress(Unavailable):  # the other rows are paid for, so nothing stops their reading
            return self.backend.meaning(error)
        return Missing("call_failed", error.detail)

    def _patiently(self, step: Callable[[], Answer]) -> Answer:
        """Repeats the step through an outage."""
        deadline, pause = math.inf, FIRST_POLL_S
        while True:
            try:
                return self._explaining_errors(step)
            except Failed as failure:
                deadline = min(deadline, time.monotonic() + retry.OUTAGE_PATIENCE_S)
                never_reached = failure.kind == "unreachable" and not self.session.store.job_ids()
                if failure.kind == "rejected" or never_reached or time.monotonic() >= deadline:
                    raise
                time.sleep(failure.wait or pause)
                pause = min(pause * 1.5, 5)

    def _explaining_errors(self, step: Callable[[], Answer]) -> Answer:
        address, fix = self.backend.address, f"Remove {self.backend.key}.mode."
        try:
            return step()
        except ServerError as error:
            if error.status in _NOT_FOUND:
                raise Unavailable(f"{address} has no batch API. {fix}") from None
            self.backend.meaning(error)
            raise Unavailable(f"{address} rejects the batch job (HTTP {error.status}). {fix}") from None
        except MALFORMED:
            raise Failed(f"{address} answers about batch jobs in another form. {fix}") from None
