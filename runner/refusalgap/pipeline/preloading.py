"""Loads what only the tables and the report need while the first calls are out, not before them."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from refusalgap.calls.workers import wait_for


@contextmanager
def preloading(languages: Sequence[str]) -> Iterator[None]:
    thread = threading.Thread(target=_load, args=(languages,), daemon=True)
    thread.start()
    yield
    wait_for(thread)


def _load(languages: Sequence[str]) -> None:
    with suppress(Exception):  # the real use meets any fault again, and reports it
        from refusalgap import results  # noqa: F401
        from refusalgap.tables.language_facts import language_facts

        for tag in languages:
            language_facts(tag, {})
