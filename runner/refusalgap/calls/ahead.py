"""Makes calls on a thread of its own as their requests become known, for a later `ask` to find."""

import queue
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Self

from refusalgap.calls.caller import Caller
from refusalgap.calls.workers import wait_for
from refusalgap.messages import Request

BACKLOG = 10_000  # requests; the others wait for the later `ask`
GATHERING_S = 0.1  # for a backend that takes batches


class Ahead:
    """It only fills the store. What it misses or gets wrong is dealt with when the caller's turn comes."""

    def __init__(self, caller: Caller) -> None:
        self._caller = caller
        self._waiting: queue.Queue[Request] = queue.Queue(BACKLOG)
        self._over = threading.Event()
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._work, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._over.set()
        if error_type is None:
            wait_for(self._thread)
            if self._error:
                raise self._error

    def offer(self, request: Request) -> None:
        with suppress(queue.Full):
            self._waiting.put_nowait(request)

    def _work(self) -> None:
        try:
            with self._caller:
                self._caller.ask_ahead(self._batches())
        except Exception as error:
            self._error = error

    def _batches(self) -> Iterator[list[Request]]:
        size = self._caller.backend.batch_size
        while not self._over.is_set():
            with suppress(queue.Empty):
                batch = [self._waiting.get(timeout=0.02)]
                if self._waiting.qsize() < size - 1:
                    self._over.wait(GATHERING_S)
                yield batch + [self._waiting.get() for _ in range(min(size - 1, self._waiting.qsize()))]
