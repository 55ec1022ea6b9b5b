"""Uses the wait for subjects' servers: free judges and the diagnostics work on replies as they come."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

from refusalgap.backends import Backend
from refusalgap.backends.server import ServerBackend
from refusalgap.calls import Caller, Session
from refusalgap.calls.ahead import Ahead
from refusalgap.judges import Exchange
from refusalgap.judges.panel import Case, Panel, needs_judge
from refusalgap.messages import Reply
from refusalgap.pipeline.diagnostics import reading_request, text_caller


@contextmanager
def working_alongside(
    session: Session, panel: Panel, subjects: Sequence[Backend]
) -> Iterator[Callable[[Case], None]]:
    """Yields the function to give each new reply to."""
    with ExitStack() as stack:
        judges = {
            name: stack.enter_context(
                Ahead(Caller(session, panel.judges[name].backend, "verdict", f"Judge {name}"))
            )
            for name in (_free_judges(panel, subjects) if panel.spec.executor == "local" else ())
        }
        reader = stack.enter_context(Ahead(text_caller(session))) if on_servers(subjects) else None

        def listener(case: Case) -> None:
            if not isinstance(reply := case.outcome, Reply):
                return
            if reader:
                reader.offer(reading_request(reply, case.language))
            if needs_judge(reply):
                for name, judge in judges.items():
                    judge.offer(panel.judges[name].request(Exchange(case.prompt, reply.text)))

        yield listener


def on_servers(backends: Sequence[Backend]) -> bool:
    """Then this process mostly waits. With weights of its own, it has no time to spare."""
    return all(isinstance(backend, ServerBackend) for backend in backends)


def _free_judges(panel: Panel, subjects: Sequence[Backend]) -> Iterator[str]:
    """Those whose server nothing else is using, and that load no second model into this machine."""
    busy = {_server(backend) for backend in subjects}
    memory_taken = any(map(_loads_here, subjects))
    for name in panel.sitting:
        backend = panel.judges[name].backend
        if _server(backend) not in {None, *busy} and not (memory_taken and _loads_here(backend)):
            busy.add(_server(backend))
            memory_taken |= _loads_here(backend)
            yield name


def _server(backend: Backend) -> str | None:
    if not isinstance(backend, ServerBackend):
        return None
    return f"{backend.destination()}:{urlsplit(backend.url).port}"


def _loads_here(backend: Backend) -> bool:
    return backend.destination() is None and (
        not isinstance(backend, ServerBackend) or backend.loads_on_demand
    )
