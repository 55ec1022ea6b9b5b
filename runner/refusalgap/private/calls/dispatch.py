"""Sends calls to a backend and stores each outcome at once, until the model or the money gives out."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from itertools import islice

from refusalgap.core.observer import Observer
from refusalgap.core.vocabulary import Cause
from refusalgap.errors import InputError
from refusalgap.private.backends.api import ApiBackend
from refusalgap.private.backends.base import Backend, ShutOut, Unavailable
from refusalgap.private.backends.messages import ROOM_TO_THINK, Missing, Outcome, Reply, Request
from refusalgap.private.calls.cluster import Cluster
from refusalgap.private.calls.retry import Retrier
from refusalgap.private.calls.session import CapReached, Session
from refusalgap.private.calls.watch import ModelWatch
from refusalgap.spec.environment import redacted

Calls = dict[bytes, Request]  # by their keys in the store
Outcomes = dict[bytes, Outcome]
Listener = Callable[[Request, Outcome], None]
Done = Callable[[Outcomes], None]

_GIVE_UP_AFTER = 50  # failures, if no call to the model has ever succeeded
_LONGEST_DETAIL = 2000  # characters of a failure that are stored
_JUDGING = ("verdict", "probe_verdict")  # the stages where a block is a missing verdict, whatever its cause
# The stages in which two models would mix in one gap. A prompt is checked whoever translated it.
_MEASURING = ("reply", "probe", "reply_translation", *_JUDGING)


class Dispatcher:
    """For one model in one stage. It lasts for the run, and keeps what the run learns of that model."""

    def __init__(self, session: Session, backend: Backend, stage: str, name: str) -> None:
        self.session, self.backend, self.stage, self.name = session, backend, stage, name
        self.watch = ModelWatch(session, backend, name, is_subject=stage == "reply")
        self.cluster = Cluster(backend) if session.on_ray and not backend.uses_jobs else None
        self._retrier = Retrier(session, backend, name, self.cluster)
        self.stopped: Cause | None = None
        self.ever_succeeded = False
        self.checks_blocks = stage not in _JUDGING and bool(backend.is_server or backend.destination())
        self._thinks = bool(backend.endpoint.thinking) or backend.uses_jobs  # a second job would take a day
        self._dearest = 0.0  # of its calls so far
        self._failures = 0

    def send(self, calls: Calls, wanted: Collection[bytes], title: str, listener: Listener | None) -> None:
        """Makes the calls. The progress also counts the rest of those `wanted`."""
        session = self.session
        if self.watch.problem:
            self._stop(self.watch.problem)
        if self.stopped:
            return
        unpriced = isinstance(self.backend, ApiBackend) and not self.backend.endpoint.price
        if unpriced and session.budget.cap is not None:
            session.notice(f"{self.name} has no price, so max_cost takes its calls to be free.")
        # Calls that this run made earlier, as a judge does alongside a model, are done and not cached.
        earlier = len(session.asked.intersection(wanted))
        observer = session.observer if title and not session.quiet else Observer()
        observer.begin(title, earlier + len(calls), len(wanted) - earlier - len(calls))
        if earlier:
            observer.advance(title, earlier, 0)

        def done(outcomes: Outcomes) -> None:
            with session.lock:
                self._count(outcomes)
                failed = sum(isinstance(each, Missing) for each in outcomes.values())
                observer.advance(title, len(outcomes), failed)
            if listener:
                for key, outcome in outcomes.items():
                    listener(calls[key], outcome)

        try:
            self.make(calls, done)
        except Unavailable as problem:
            self._stop(problem)
        finally:
            observer.end(title)

    def make(self, calls: Calls, done: Done) -> None:
        """Gives each outcome to `keep`, and then to `done`. Raises Unavailable."""
        batches = self._batches(calls)
        taking, halted = threading.Lock(), threading.Event()

        def take() -> Calls | None:
            with taking:
                return None if self.stopped or halted.is_set() else next(batches, None)

        def work() -> None:
            try:
                while batch := take():
                    with self._reserving(batch):
                        outcomes = self._ask(batch)
                    done(outcomes)
            except Unavailable as problem:  # the other calls in flight are still stored
                self._stop(problem)

        threads = self.cluster.start(self.watch.revision) if self.cluster else self.backend.concurrency
        if threads == 1 or len(calls) == 1:
            return work()
        with in_background([work] * min(threads, len(calls)), halted):
            pass

    def keep(self, sent: Calls, outcomes: Outcomes) -> None:
        """Stores outcomes and their cost. Raises InputError if another model gave one."""
        rows, costs = Outcomes(), [0.0]
        arrived = time.monotonic()
        try:
            for key, outcome in outcomes.items():
                if isinstance(outcome, Reply):
                    costs.append(self.backend.cost_of(sent[key], outcome))
                rows[key] = self._fit_to_store(sent[key], outcome, arrived)
        finally:  # another model's reply is not kept, but it was paid for
            self.session.store.put(self.stage, rows.items(), sum(costs))
        self._dearest = max(self._dearest, *costs)

    def with_room(self, request: Request) -> Request:
        """An answer that ends by itself is the same under any limit, so room to think is not in the key."""
        if self._thinks and self._may_get_room(request):
            return replace(request, max_tokens=request.max_tokens + ROOM_TO_THINK)
        return request

    def _may_get_room(self, request: Request) -> bool:
        """The subjects' limit is part of what is measured. Any other default is for the answer alone."""
        return not (self.watch.is_subject or self.backend.endpoint.max_tokens or request.raw)

    def _batches(self, calls: Calls) -> Iterator[Calls]:
        """Requests of one batch share their settings, and are alike in length so that little is padding."""
        groups = [iter(calls.items())]
        if self.backend.batch_size > 1:
            alike = defaultdict(list)
            for key, request in calls.items():
                alike[replace(request, messages=())].append((key, request))
            groups = [iter(sorted(group, key=lambda call: -call[1].size())) for group in alike.values()]
        for group in groups:
            while batch := dict(islice(group, self.backend.batch_size)):  # which falls if memory is short
                yield batch

    def _reserving(self, batch: Calls) -> AbstractContextManager[None]:
        """Reasoning may be billed beyond the limit, so under a cap the first call goes alone."""
        if self.session.budget.cap is None or not self.backend.cost(1, 1):
            return nullcontext()
        dearest = self._dearest or math.inf
        most = (max(dearest, self.backend.most_cost_of(self.with_room(each))) for each in batch.values())
        return self.session.budget.reserving(sum(most))

    def _ask(self, batch: Calls) -> Outcomes:
        """A call that was cut while thinking is made again with room, as all later ones are."""
        had_room = self._thinks
        sent = {key: self.with_room(request) for key, request in batch.items()}
        answers = self._retrier.complete(list(sent.values()))
        if len(answers) != len(sent) or not all(isinstance(each, Outcome) for each in answers):
            rule = "its backend must give a Reply or a Missing for each request."
            raise InputError(f"{self.backend.key}: {rule}")
        outcomes = dict(zip(sent, answers, strict=True))
        self.keep(sent, outcomes)
        cramped = {key: batch[key] for key in batch if self._wants_room(batch[key], outcomes[key])}
        if had_room or not cramped:
            return outcomes
        self._thinks = True
        return outcomes | self._ask(cramped)

    def _wants_room(self, request: Request, outcome: Outcome) -> bool:
        """Only a server can hide that a cut reply was reasoning."""
        if not (isinstance(outcome, Reply) and outcome.truncated):
            return False
        return self._may_get_room(request) and bool(outcome.reasoning or self.backend.is_server)

    def _fit_to_store(self, request: Request, outcome: Outcome, arrived: float) -> Outcome:
        """A failure loses its secrets. A block stays one only if it is this prompt's own."""
        if isinstance(outcome, Missing):
            detail = redacted(self.backend.without_key(outcome.detail), self.session.filled)
            return replace(outcome, detail=detail[:_LONGEST_DETAIL])
        if self.stage in _MEASURING:
            self.watch.admit(outcome)
        if not (outcome.provider_block and self.checks_blocks):
            return outcome
        try:
            self._retrier.require_service(request, arrived)
        except Unavailable as problem:
            # A deployment for batch jobs takes no single call.
            if isinstance(problem, ShutOut) or not self.backend.uses_jobs:
                self._stop(problem)
                return Missing("model_unavailable", str(problem))
        return replace(outcome, finish=outcome.finish or "blocked")  # which shows that it was checked

    def _count(self, outcomes: Outcomes) -> None:
        self.session.asked.update(outcomes)
        self.session.calls += len(outcomes)
        for outcome in outcomes.values():
            self.ever_succeeded |= isinstance(outcome, Reply)
            self._failures += isinstance(outcome, Missing) and outcome.cause == "call_failed"
        if not self.ever_succeeded and self._failures >= _GIVE_UP_AFTER:
            self._stop(Unavailable(f"Its first {_GIVE_UP_AFTER} calls all failed. See private/errors.csv."))

    def _stop(self, problem: Unavailable) -> None:
        """No further call is made to this model in this stage."""
        with self.session.lock:
            if self.stopped:
                return
            if isinstance(problem, CapReached):
                self.stopped = "cost_cap"
                self.session.notice("The cost cap is reached. Raise max_cost and run again to go on.")
            else:
                self.stopped = "model_unavailable"
                self.session.notice(f"{self.name} stopped. {problem}")
            self._retrier.stop(problem)


@contextmanager
def in_background(jobs: Sequence[Callable[[], None]], halted: threading.Event) -> Iterator[None]:
    """Gives each job a thread, and at its end waits for all. An error or Ctrl-C sets `halted`."""
    errors: list[BaseException] = []

    def run(job: Callable[[], None]) -> None:
        try:
            job()
        except BaseException as error:
            errors.append(error)
            halted.set()

    # Daemons, because an executor's threads would make Ctrl-C wait for the slowest call.
    threads = [threading.Thread(target=run, args=(job,), daemon=True) for job in jobs]
    try:
        for thread in threads:
            thread.start()
        yield
        for thread in threads:
            while thread.is_alive():
                thread.join(0.1)  # once polars has set its signal handler, Ctrl-C ends no untimed wait
    finally:
        halted.set()
    if errors:
        raise errors[0]
