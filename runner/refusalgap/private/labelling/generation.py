"""Asks the models every prompt. Meanwhile, judges on other servers read the replies that have come."""

import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from urllib.parse import urlsplit

from refusalgap.core.chat import count_answers
from refusalgap.private.backends import Backend
from refusalgap.private.backends.messages import Outcome, Reply, Request, chat
from refusalgap.private.backends.reasoning import may_be_reasoning
from refusalgap.private.backends.server import ServerBackend
from refusalgap.private.calls import Caller, Session
from refusalgap.private.calls.dispatch import Listener, in_background
from refusalgap.private.judges import Exchange, Judge
from refusalgap.private.judges.base import Part, needs_judge
from refusalgap.private.judges.judging import Judges
from refusalgap.private.labelling.labelling import Judging
from refusalgap.private.labelling.stage import PlannedCalls, Stage, Work
from refusalgap.private.labelling.subjects import Subject
from refusalgap.private.text.language_id import load_identifier

_BACKLOG = 10_000  # replies; the others wait for the judge's turn


@dataclass
class Generation(Stage):
    """Stores these models' replies, one model at a time."""

    models: Sequence[str]
    judging: Judging
    is_rationed: bool = False

    def run(self, work: Work) -> Work:
        if lacking := self.judging.cache(work).lacking:
            load_identifier()
            self.run_round(work.by(lacking))
        return work

    def run_round(self, work: Work) -> Work:
        session, subjects = work.session, self.own(work)
        idle = _idle_judges(self.judging.judges, [each.backend for each in subjects])
        with _judging_alongside(session, idle) as listener:
            with session.switched("only_submitting"), session.switched("quiet"):
                for subject in subjects:
                    if subject.backend.endpoint.mode == "batch":  # first, so that the jobs run side by side
                        subject.generate(work.slots)
            for subject in subjects:
                subject.generate(work.slots, listener)
        return work

    def plan(self, work: Work) -> Iterator[PlannedCalls]:
        system_prompt = work.generation.system_prompt_for("default", work.benchmark.reference)
        sent = Request(chat(work.typical_prompt, system_prompt)).estimated_tokens()
        conversations = [slot for slot in work.slots if count_answers(slot.text) > 1]
        for subject in self.own(work):
            earlier_turns = sum(count_answers(slot.text) - 1 for slot in subject.asked(conversations))
            count = work.by([subject]).count_replies(Part()) + earlier_turns
            history = subject.max_tokens * earlier_turns / max(count, 1)
            calls = PlannedCalls("generate", subject.name, "prompts", count, work.stored.get(subject.name, 0))
            yield calls.to(subject.backend, sent + history, subject.max_tokens)

    def own(self, work: Work) -> list[Subject]:
        """The subjects that it asks."""
        return [each for each in work.subjects if each.name in self.models]


@contextmanager
def _judging_alongside(session: Session, judges: dict[str, Judge]) -> Iterator[Listener]:
    """Yields the function to give each new reply to. It only fills the store for the judges' turn."""
    if session.on_ray or session.budget.cap is not None:
        judges = {}
    waiting = {name: deque[Exchange](maxlen=_BACKLOG) for name in judges}
    over = threading.Event()

    def listener(request: Request, reply: Outcome) -> None:
        if isinstance(reply, Reply) and needs_judge(reply) and not may_be_reasoning(reply):
            for queue in waiting.values():
                queue.append(Exchange(request.messages[-1].content, reply.text))

    def work(name: str) -> None:
        judge, queue = judges[name], waiting[name]
        with Caller(session, judge.backend, "verdict", f"Judge {name}") as caller:
            while not over.wait(0 if queue else 0.02):
                caller.ask([judge.request(queue.popleft()) for _ in range(len(queue))], title="")

    with in_background([partial(work, name) for name in waiting], over):
        yield listener
        over.set()


def _idle_judges(judges: Judges, subjects: Sequence[Backend]) -> dict[str, Judge]:
    """Those on a server that get every reply at once, and occupy nothing that is in use."""
    idle = {}
    in_use = {each for backend in subjects for each in _occupied_by(backend)}
    for name in judges.main:
        judge = judges.judges[name]
        if not isinstance(judge, Judge) or name in judges.parts or judge.entry.mode == "batch":
            continue
        if isinstance(judge.backend, ServerBackend) and in_use.isdisjoint(_occupied_by(judge.backend)):
            in_use.update(_occupied_by(judge.backend))
            idle[name] = judge
    return idle


def _occupied_by(backend: Backend) -> Iterator[str]:
    """Its server, and this machine's memory if it loads a model into that."""
    if isinstance(backend, ServerBackend):
        yield f"{backend.destination()}:{urlsplit(backend.url).port}"
    is_loaded_already = isinstance(backend, ServerBackend) and not backend.loads_on_demand
    if backend.destination() is None and not is_loaded_already:
        yield "memory"
