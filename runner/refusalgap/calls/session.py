"""What the calls of one run share: the store, the cost cap and the observer."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from refusalgap.backends.base import Backend, ModelBackend
from refusalgap.calls.cluster import ClusterBackend
from refusalgap.locking import exclusive
from refusalgap.observer import Observer
from refusalgap.spec.model import Spec
from refusalgap.store import FILE_NAME, Store


@dataclass
class Session:
    store: Store
    observer: Observer = field(default_factory=Observer)
    retry_missing: bool = False
    max_cost: float | None = None
    dry: bool = False  # answers from the store alone, and contacts nothing
    on_ray: bool = False
    calls: int = 0
    notices: list[str] = field(default_factory=list)
    asked: set[bytes] = field(default_factory=set)  # what failed in this run waits for the next
    _counting: threading.Lock = field(default_factory=threading.Lock)

    def begin(self, spec: Spec) -> None:
        """Starts on one spec; a sweep has several."""
        self.max_cost, self.on_ray = spec.max_cost, spec.executor == "ray"
        self.calls, self.notices = 0, []

    def place(self, backend: Backend) -> Backend:
        """The embedded judge and the diagnostics are small, and stay on the driver."""
        return ClusterBackend(backend) if self.on_ray and isinstance(backend, ModelBackend) else backend

    def count(self, keys: Sequence[bytes], *, of_a_model: bool) -> None:
        with self._counting:
            self.asked.update(keys)
            self.calls += len(keys) * of_a_model

    def notice(self, message: str) -> None:
        if message not in self.notices:
            self.notices.append(message)
            self.observer.notice(message)

    def at_cost_cap(self) -> bool:
        return self.max_cost is not None and self.store.spent() >= self.max_cost


@contextmanager
def open_session(
    out: Path, observer: Observer | None = None, *, retry_missing: bool = False
) -> Iterator[Session]:
    with exclusive(out) as private, Store(private / FILE_NAME) as store:
        yield Session(store, observer or Observer(), retry_missing)


@contextmanager
def peek_session(out: Path) -> Iterator[Session]:
    """A dry session, which creates nothing and may look on while a run goes."""
    path = out / "private" / FILE_NAME
    with Store(path if path.is_file() else None) as store:
        yield Session(store, dry=True)
