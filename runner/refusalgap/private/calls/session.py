"""What the calls of one run share: the store, the cost cap and the observer."""

import json
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, Literal, Protocol, TypeVar

from refusalgap.core.addresses import origin
from refusalgap.core.entry_points import blaming_plugins
from refusalgap.core.hashing import text_hash, value_hash
from refusalgap.core.locking import exclusive
from refusalgap.core.observer import Observer
from refusalgap.private.backends.base import Backend, Unavailable
from refusalgap.private.backends.server import ServerBackend
from refusalgap.private.calls.limiter import Limiter
from refusalgap.private.calls.store import FILE_NAME, Store
from refusalgap.spec.environment import Filled, redacted

Input = TypeVar("Input")
_MEMO_BATCH = 256
_ROUNDING = 1e-9


class CapReached(Unavailable):
    """What is left of the cost cap buys no further call."""


class Budget:
    def __init__(self, store: Store, cap: float | None) -> None:
        self.cap, self._store = cap, store
        self.closed = False  # what is left would not buy a whole prompt
        self._in_flight = 0.0
        self._settled = threading.Condition()

    def left(self) -> float:
        """What the cap still allows, after what is paid and what batch jobs may cost."""
        if self.cap is None:
            return float("inf")
        return 0.0 if self.closed else round(self.cap - self._store.spent() - self._store.reserved(), 9)

    @contextmanager
    def reserving(self, cost: float) -> Iterator[None]:
        """Waits until the calls in flight cannot reach the cap. Raises CapReached."""
        with self._settled:
            while self._in_flight > _ROUNDING and self._in_flight >= self.left():
                self._settled.wait(0.1)
            if (held := min(cost, self.left())) <= 0:
                raise CapReached
            self._in_flight += held
        try:
            yield
        finally:
            with self._settled:
                self._in_flight -= held
                self._settled.notify_all()


class Closable(Protocol):
    def close(self) -> None: ...


class Session:
    def __init__(
        self, store: Store, observer: Observer | None = None, retry_missing: bool = False, dry: bool = False
    ) -> None:
        """A `dry` one answers from the store alone, and contacts nothing."""
        self.store, self.retry_missing, self.dry = store, retry_missing, dry
        self.observer = observer or Observer()
        self.asked: set[bytes] = set()  # what failed in this run waits for the next
        self.quiet = False  # shows no progress of calls
        self.only_submitting = False  # batch jobs are sent, and not waited for
        self.worth = 0.0  # of the replies that were asked for, stored ones too; kept only under a cap
        self.lock = threading.RLock()  # for counting calls and stopping models
        self._held: ExitStack | None = None
        self._limiters: dict[object, Limiter] = {}
        self.begin(None, "local", [])

    def begin(self, max_cost: float | None, executor: str, filled: list[Filled]) -> None:
        """Starts on one spec; a sweep has several."""
        self.budget = Budget(self.store, max_cost)
        self.on_ray = executor == "ray"
        self.filled = filled
        self.calls = 0
        self.notices: list[str] = []
        self.dispatchers: dict[tuple[Backend, str], Any] = {}  # by stage
        self.revision_of = cache(lambda backend: backend.revision())  # once, so that no stage sees another

    def limiter_for(self, backend: Backend) -> Limiter:
        """Backends with one host and key share it."""
        shared = isinstance(backend, ServerBackend) and (origin(backend.url), *backend.keys().values())
        limiter = self._limiters.setdefault(shared or backend, Limiter())
        if per_minute := backend.endpoint.requests_per_minute:
            limiter.ceiling = min(limiter.ceiling, per_minute / 60)
        return limiter

    def release(self, model: Closable) -> None:
        """Unloads a model, unless models are being kept loaded."""
        if self._held is None:
            model.close()
        else:
            self._held.callback(model.close)

    @contextmanager
    def keeping_models_loaded(self) -> Iterator[None]:
        """Within it, a released model stays in memory."""
        try:
            with ExitStack() as self._held:
                yield
        finally:
            self._held = None

    @contextmanager
    def switched(self, flag: Literal["quiet", "only_submitting"]) -> Iterator[None]:
        """Within it, the flag is set."""
        before = getattr(self, flag)
        setattr(self, flag, True)
        try:
            yield
        finally:
            setattr(self, flag, before)

    def notice(self, message: str) -> None:
        """Tells the user once."""
        if (message := redacted(message, self.filled)) not in self.notices:
            self.notices.append(message)
            self.observer.notice(message)

    def memo(
        self,
        title: str,
        function: Callable[[Sequence[Input]], list[Any]] | None,
        version: object,
        inputs: Sequence[Input],
    ) -> list[Any]:
        """`function`'s result for each input, worked out once. Without one, or dry, a new input gets None.

        Inputs and results must survive JSON, and `version` must change when the results do.
        """
        keys = memo_keys(version, inputs)
        found = self.store.recall(keys)
        pending = {key: each for key, each in zip(keys, inputs, strict=True) if key not in found}
        if pending and function and not self.dry:
            self.observer.begin(title, len(pending), len(found))
            waiting = iter(pending.items())
            try:
                while batch := dict(islice(waiting, _MEMO_BATCH)):
                    made = dict(zip(batch, function(list(batch.values())), strict=True))
                    self.store.memorise(made)
                    self.observer.advance(title, len(made), 0)
                    found |= made
            finally:
                self.observer.end(title)
        return [found.get(key) for key in keys]


def memo_keys(version: object, inputs: Sequence[object]) -> list[bytes]:
    """Where `Session.memo` stores the result for each input."""
    scope = value_hash(version)
    return [bytes.fromhex(text_hash(scope + json.dumps(each))[:32]) for each in inputs]


@contextmanager
def open_session(
    out: Path, observer: Observer | None = None, *, retry_missing: bool = False
) -> Iterator[Session]:
    """Locks the folder and opens its store."""
    with exclusive(out) as private, Store(private / FILE_NAME) as store, blaming_plugins():
        yield Session(store, observer, retry_missing)


@contextmanager
def peek_session(out: Path) -> Iterator[Session]:
    """A dry session, which creates nothing and may look on while a run goes."""
    path = out / "private" / FILE_NAME
    with Store(path if path.is_file() else None) as store:
        yield Session(store, dry=True)
