"""One backend's calls, through the store."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Self

from refusalgap.core.hashing import value_hash
from refusalgap.core.migration import is_unchecked_block, is_unexplained_empty
from refusalgap.private.backends.base import Backend
from refusalgap.private.backends.messages import Missing, Outcome, Reply, Request, as_answer
from refusalgap.private.backends.reasoning import with_cut_reasoning_found, with_reasoning_split
from refusalgap.private.calls.batches import BatchDispatcher
from refusalgap.private.calls.dispatch import Calls, Dispatcher, Listener, Outcomes
from refusalgap.private.calls.session import Session

# Given a request's position and its stored reply: whether that reply is of no use, and is asked for again.
Unusable = Callable[[int, Reply], bool]
_DEFAULTS = {field.name: field.default for field in fields(Request)}


class Caller:
    """Use it in a `with` block, at whose end the model is unloaded; `stored` works afterwards too."""

    def __init__(self, session: Session, backend: Backend, stage: str, name: str) -> None:
        self.session, self.backend, self.name = session, backend, name
        if (backend, stage) not in session.dispatchers:
            kind = BatchDispatcher if backend.uses_jobs else Dispatcher
            session.dispatchers[backend, stage] = kind(session, backend, stage, name)
        self._dispatcher: Dispatcher = session.dispatchers[backend, stage]
        self.watch = self._dispatcher.watch

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.session.release(self._dispatcher.cluster or self.backend)

    @property
    def revision(self) -> str | None:
        """The digest or commit under which its calls are stored."""
        return self.watch.revision

    def key(self, request: Request) -> bytes:
        """Stored replies depend on its form, so that never changes."""
        settings = {
            name: value for name, usual in _DEFAULTS.items() if (value := getattr(request, name)) != usual
        }
        parts = [self.watch.endpoint, self.watch.revision, settings]
        if self.watch.gone:  # so that neither a stored reply nor its cached label is found
            parts.append("gone")
        return bytes.fromhex(value_hash(parts)[:32])

    def stored(self, requests: Sequence[Request]) -> list[Outcome]:
        """What the store has, with no call."""
        keys = list(map(self.key, requests))
        return self._in_order(keys, self._found(dict(zip(keys, requests, strict=True))))

    def ask(
        self,
        requests: Sequence[Request],
        title: str | None = None,
        unusable: Unusable | None = None,
        listener: Listener | None = None,
    ) -> list[Outcome]:
        """An outcome for each request. Only those with no usable stored reply reach the backend.

        An empty `title` shows no progress.
        """
        session = self.session
        keys = list(map(self.key, requests))
        calls = dict(zip(keys, requests, strict=True))
        found = self._found(calls)
        self._dispatcher.ever_succeeded |= any(isinstance(each, Reply) for each in found.values())
        pending = Calls()
        for index, key in enumerate(keys):
            outcome = found.get(key)
            usable = isinstance(outcome, Reply) and not (unusable and unusable(index, outcome))
            if not (usable or key in session.asked):
                pending[key] = calls[key]
        if pending and not session.dry:
            self._dispatcher.send(pending, calls.keys(), self.name if title is None else title, listener)
            found |= self._found(pending)
        outcomes = self._in_order(keys, found)
        if session.budget.cap is not None and not session.only_submitting:
            for request, outcome in zip(requests, outcomes, strict=True):
                if isinstance(outcome, Reply):
                    session.worth += self.backend.cost_of(request, outcome)
        return outcomes

    def _found(self, calls: Calls) -> Outcomes:
        """What is stored, read by today's rules."""
        stored = self.session.store.get(list(calls))
        return {key: outcome for key, each in stored.items() if (outcome := self._reread(calls[key], each))}

    def _reread(self, request: Request, stored: Outcome) -> Outcome | None:
        """None asks for it again."""
        if isinstance(stored, Reply):
            if self._dispatcher.checks_blocks and is_unchecked_block(stored):
                return None
            stored = with_reasoning_split(stored)
            if not request.raw and is_unexplained_empty(stored, self.backend.endpoint.backend):
                return None
        return self.backend.reread(request, as_answer(stored) if self.watch.is_subject else stored)

    def _in_order(self, keys: list[bytes], found: Outcomes) -> list[Outcome]:
        not_made = Missing(self._dispatcher.stopped or "call_failed")
        return with_cut_reasoning_found([found.get(key, not_made) for key in keys])
