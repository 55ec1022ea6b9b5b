"""Runs calls as a service's batch jobs. Each job is in the store before it is sent, so none is paid twice."""

import json
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import TypeVar

from refusalgap.core.hashing import value_hash
from refusalgap.private.backends.api import ApiBackend, QueueFull, Result
from refusalgap.private.backends.base import Failed, Unavailable
from refusalgap.private.backends.errors import MALFORMED, ServerError
from refusalgap.private.backends.messages import BLOCKED, Missing, Outcome, Request, chat
from refusalgap.private.calls import retry
from refusalgap.private.calls.dispatch import Calls, CapReached, Dispatcher, Done, Outcomes
from refusalgap.private.calls.store import Job

Answer = TypeVar("Answer")

FIRST_POLL_S, _LONGEST_POLL_S = 0.5, 60.0
_ROWS_AT_ONCE = 1000
_CLOCKS_DIFFER_S = 600
_RESULTS_KEPT_S = 31 * 24 * 3600  # by both services, at most


class BatchDispatcher(Dispatcher):
    backend: ApiBackend
    _queue_holds: int | None = None  # requests, once the account's queue has been full

    def make(self, calls: Calls, done: Done) -> None:
        if problem := self.backend.key_problem():
            raise Unavailable(problem)
        self._waiting = {key: self.with_room(request) for key, request in calls.items()}
        self._done, pause = done, FIRST_POLL_S
        jobs = self._earlier_jobs()
        while self._waiting:
            while job := self._next_job(jobs):
                jobs.append(job)
            if self.session.only_submitting:
                return
            if not jobs:
                raise CapReached
            advice = "You can stop, and run again later."
            self.session.notice(f"{self.name}: waiting for batch jobs, which may take a day. {advice}")
            if (running := [job for job in jobs if not self._collect(job)]) == jobs:
                time.sleep(pause)
                pause = min(pause * 1.5, _LONGEST_POLL_S)
            jobs = running

    def _earlier_jobs(self) -> list[Job]:
        """Those that hold waiting calls. A run may have ended between sending one and hearing its id."""
        store, jobs = self.session.store, []
        for job in store.jobs(value_hash(self.backend.address)):
            if self._waiting.keys() & job.keys:
                job.id = job.id or self._patiently(self._find, job)
                if job.id:
                    store.put_job(job)
                    jobs.append(job)
                else:
                    store.end_job(job)
        return jobs

    def _next_job(self, running: list[Job]) -> Job | None:
        """Submits as many unsent calls as the service's limits and the cost cap allow."""
        left, sent = self.session.budget.left(), {key for job in running for key in job.keys}
        if left <= 0 or (self._queue_holds and running):
            return None
        job = Job(uuid.uuid4().hex, None, time.time(), [], 0.0, value_hash(self.backend.address))
        unsent, lines, size = (key for key in self._waiting if key not in sent), list[bytes](), 0
        for key in islice(unsent, self._queue_holds or self.backend.most_requests):
            line = self.backend.job_line(key.hex(), self._waiting[key])
            size, cost = size + len(line) + 1, job.reserved + self.backend.most_cost_of(self._waiting[key])
            if (lines and size > self.backend.most_bytes) or (cost > left and (lines or running)):
                break
            lines.append(line)
            job.keys.append(key)
            job.reserved = cost
        return self._submit(job, lines) if lines else None

    def _submit(self, job: Job, lines: list[bytes]) -> Job:
        may_exist = False  # an attempt got no answer that rules a job out

        def attempt(job: Job) -> str:
            nonlocal may_exist
            if may_exist and (found := self._find(job)):
                return found
            may_exist = True
            try:
                return self.backend.submit_job(lines, job.mark)
            except ServerError as error:
                may_exist = error.status >= 500
                raise

        self.session.store.put_job(job)
        try:
            job.id = self._patiently(attempt, job)
        except Unavailable:
            if not may_exist:
                self.session.store.end_job(job)
            raise
        self.session.store.put_job(job)
        return job

    def _find(self, job: Job) -> str | None:
        since, known = job.submitted - _CLOCKS_DIFFER_S, self.session.store.job_ids()
        return self.backend.find_job(job.mark, len(job.keys), since, known)

    def _collect(self, job: Job) -> bool:
        """Whether it has ended."""
        try:
            if (why := self._patiently(self._read, job)) is None:
                return False
        except QueueFull:
            why = "The account's queue of batch jobs is full."
            if len(job.keys) > 1:
                self._queue_holds = min(self._queue_holds or len(job.keys), len(job.keys) // 2)
                self.session.store.end_job(job)
                return True
        failures: Outcomes = {key: Missing("call_failed", why) for key in job.keys if key in self._waiting}
        self.keep(self._waiting, failures)
        self._finish(failures)
        self.session.store.end_job(job)
        return True

    def _read(self, job: Job) -> str | None:
        """Stores its results, and returns why a request may have none. None while the job runs."""
        keys, why = {key.hex(): key for key in job.keys}, "The batch job ended with no result for this call."
        try:
            if (results := self.backend.job_results(job.id or "")) is None:
                return None
            while some := list(islice(results, _ROWS_AT_ONCE)):
                why = next((str(each.body)[:2000] for each in some if not each.custom_id), why)
                self._save({keys[each.custom_id]: each for each in some if each.custom_id in keys})
        except ServerError as error:
            if error.status not in (404, 405):
                raise
            # A job is paid for, so it is given up only when no service would still have its results.
            if time.time() > job.submitted + _RESULTS_KEPT_S:
                return "The service no longer has this batch job."
            raise Failed(
                f"{self.backend.address} does not show the batch job that it was sent. The job is kept: run "
                f"again with the key that sent it, or remove {self.backend.key}.mode to pay again."
            ) from None
        return why

    def _save(self, results: dict[bytes, Result]) -> None:
        """Also those that this run no longer asks for. What an earlier reading stored is paid for once."""
        requests = {key: self._waiting.get(key) or Request(chat("")) for key in results}
        outcomes = {key: self._outcome(requests[key], result) for key, result in results.items()}
        stored = self.session.store.get(list(results))
        new = {key: each for key, each in outcomes.items() if each != stored.get(key) or each == BLOCKED}
        self.keep(requests, new)
        self._finish(outcomes)

    def _finish(self, outcomes: Outcomes) -> None:
        if asked := {key: outcome for key, outcome in outcomes.items() if self._waiting.pop(key, None)}:
            self._done(asked)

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
        return Missing("call_failed", self.backend.without_key(error.detail)[:2000])

    def _patiently(self, step: Callable[[Job], Answer], job: Job) -> Answer:
        deadline, pause = time.monotonic() + retry.OUTAGE_PATIENCE_S, FIRST_POLL_S
        while True:
            try:
                return self._explaining_errors(step, job)
            except Failed as failure:
                never_reached = failure.kind == "unreachable" and not self.session.store.job_ids()
                if failure.kind == "rejected" or never_reached or time.monotonic() >= deadline:
                    raise
                time.sleep(failure.wait or pause)
                pause = min(pause * 1.5, 5)

    def _explaining_errors(self, step: Callable[[Job], Answer], job: Job) -> Answer:
        address, fix = self.backend.address, f"Remove {self.backend.key}.mode."
        try:
            return step(job)
        except ServerError as error:
            if error.status in (404, 405):
                raise Unavailable(f"{address} has no batch API. {fix}") from None
            self.backend.meaning(error)
            raise Unavailable(f"{address} rejects the batch job (HTTP {error.status}). {fix}") from None
        except MALFORMED:
            raise Failed(f"{address} answers about batch jobs in another form. {fix}") from None
