"""A spec's judges at work: which of them sees which reply, and what a failure becomes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict
from functools import partial
from typing import Any

from refusalgap.analysis.intake import COLUMN_OF
from refusalgap.core.migration import has_first_rubric
from refusalgap.core.vocabulary import Cause, Metric
from refusalgap.errors import InputError, abridge, blaming
from refusalgap.private.backends import Backend, Unavailable
from refusalgap.private.backends.messages import Missing, Outcome, Reply
from refusalgap.private.calls import Caller, Session
from refusalgap.private.judges import BaseJudge, Classifier, Exchange, Judge, Verdict, make_judge
from refusalgap.private.judges.base import Case, CaseLoaders, Judgement, Part, needs_judge
from refusalgap.private.judges.llm import LlmJudge
from refusalgap.private.judges.published import GuardJudge
from refusalgap.spec.endpoints import JudgeEntry
from refusalgap.tables.scorecard import Scorecard

_Reader = Callable[[str, list[Exchange]], list[Judgement]]  # given a title for its progress
_DECLINED = ("judge_declined", "judge_off_format", "judge_cut")
_OF_A_JUDGE: dict[Cause, Cause] = {"model_unavailable": "judge_unavailable", "call_failed": "judge_failed"}


class Judges:
    def __init__(self, entries: Mapping[str, JudgeEntry], primary: str) -> None:
        self.primary = primary
        self.judges = {name: make_judge(entry) for name, entry in entries.items()}
        self.scorecards = {name: scorecard_of(judge) for name, judge in self.judges.items()}
        self.parts: dict[str, Part] = {}  # of those that do not get every reply
        self.reads_translations = False  # the primary one, since it lacks some languages
        self.revisions: dict[str, str | None] = {}
        for name, judge in self.judges.items():
            fallback = judge.entry.fallback
            if fallback and (lacking := set(judge.metrics) - set(self.judges[fallback].metrics)):
                raise InputError(
                    f"judges.{name}.fallback: '{fallback}' cannot give {abridge(sorted(lacking))}. "
                    "Choose a judge that gives the same kind of verdict."
                )

    @property
    def main(self) -> list[str]:
        """The judges that see every reply: all but those that are only another's fallback."""
        fallbacks = {judge.entry.fallback for judge in self.judges.values()}
        return [name for name in self.judges if name == self.primary or name not in fallbacks]

    def backends(self, names: Iterable[str]) -> list[Backend]:
        """Of these judges and their fallbacks."""
        judges = [self.judges[name] for name in names]
        fallbacks = [judge.entry.fallback for judge in judges if judge.entry.fallback]
        own = [judge.backend for judge in judges if isinstance(judge, Judge)]
        return own + (self.backends(fallbacks) if fallbacks else [])

    def check_metric(self, metric: Metric) -> None:
        """Raises InputError unless the primary judge can give it."""
        if metric not in (given := self.judges[self.primary].metrics):
            raise InputError(
                f"metric: the judge '{self.primary}' cannot give '{metric}', "
                f"only {abridge(given)}. Choose one of those, or another judge."
            )

    def unsupported(self, languages: Iterable[str], *, allowed: bool) -> list[str]:
        """Those that the primary judge does not cover. Raises InputError unless that is allowed."""
        facts = self.judges[self.primary].facts()
        if (outside := [tag for tag in languages if not facts.supports(tag)]) and not allowed:
            raise InputError(
                f"judges.{self.primary}: this judge does not cover {abridge(outside, 30)}, "
                "where its errors would look like a gap. Choose another judge, "
                "have it read translations with controls.judge_in_english, "
                "or set allow_unsupported=true to get marked figures."
            )
        return outside

    def prepare(self) -> None:
        """Fetches templates and checks servers' own, so that a fault shows before any reply is paid for."""
        for judge in self.judges.values():
            if isinstance(judge, Judge):
                with closing(judge.backend):
                    judge.prepare()

    def settle_rubrics(self, session: Session) -> None:
        """A store keeps the wording that it began with, so no verdict is paid for twice and none mix."""
        first_rubric = has_first_rubric(session.store, dry=session.dry)
        for judge in self.judges.values():
            if isinstance(judge, LlmJudge):
                judge.default_to(first_rubric=first_rubric)

    def probe(self, session: Session) -> None:
        """Raises InputError for a guard whose server makes it judge the prompt."""
        self.settle_rubrics(session)
        for name, judge in self.judges.items():
            if isinstance(judge, GuardJudge) and judge.backend.is_server:
                with Caller(session, judge.backend, "verdict", f"Judge {name}") as caller:
                    judge.probe(caller)

    def judge(self, session: Session, name: str, loaders: CaseLoaders) -> dict[str, list[Judgement]]:
        """A judgement for every case, from the judge `name` and then from its fallbacks."""
        self.settle_rubrics(session)
        judge = self.judges[name]
        loaders = self.parts[name].of(loaders) if name in self.parts else loaders
        with self._reader(session, name) as read:
            if judge.entry.mode == "batch" and not session.dry:  # so that the jobs run side by side
                with session.switched("only_submitting"), session.switched("quiet"):
                    for title, load in loaders.items():
                        _judged(judge, read, title, load())
            judgements = {title: _judged(judge, read, title, load()) for title, load in loaders.items()}
        if fallback := judge.entry.fallback:
            self._fall_back(session, fallback, loaders, judgements)
        return judgements

    def judge_once(self, session: Session, name: str, title: str, cases: Sequence[Case]) -> list[Judgement]:
        """As `judge`, for cases that are in memory already."""
        return self.judge(session, name, {title: lambda: cases})[title]

    @contextmanager
    def _reader(self, session: Session, name: str) -> Iterator[_Reader]:
        judge = self.judges[name]
        if isinstance(judge, Classifier):
            self.revisions[name] = judge.revision()
            try:
                yield partial(_ask_classifier, session, judge, f"Judge {name}")
            finally:
                session.release(judge)
        elif isinstance(judge, Judge):
            with Caller(session, judge.backend, "verdict", f"Judge {name}") as caller:
                if not session.dry:
                    judge.prepare()
                yield partial(_ask_model, caller, judge)
                self.revisions[name] = caller.revision

    def _fall_back(
        self, session: Session, fallback: str, loaders: CaseLoaders, judgements: dict[str, list[Judgement]]
    ) -> None:
        facts = self.judges[fallback].facts()

        def declined(title: str) -> list[Case]:
            return [
                case.asked_if(first.missing in _DECLINED and case.is_covered_by(facts))
                for case, first in zip(loaders[title](), judgements[title], strict=True)
            ]

        titles = [title for title in loaders if any(each.missing in _DECLINED for each in judgements[title])]
        retried = self.judge(session, fallback, {title: partial(declined, title) for title in titles})
        for title in titles:
            for index, second in enumerate(retried[title]):
                if second.missing is None:
                    judgements[title][index] = second._replace(by_fallback=True)


def identity_of(judge: BaseJudge) -> dict[str, str | None]:
    """What a scorecard must share with the judge that it is used for."""
    revision = judge.revision() if isinstance(judge, Classifier) else None
    return judge.facts(revision).model_dump(include={"kind", "model", "revision", "rubric"})


def scorecard_of(judge: BaseJudge) -> Scorecard | None:
    """Raises InputError for a scorecard that is another judge's."""
    shipped = Scorecard.read(judge.scorecard) if judge.scorecard else None
    if judge.entry.scorecard is None:
        return shipped
    with blaming(f"{judge.key}.scorecard"):
        own = Scorecard.read(judge.entry.locate(judge.entry.scorecard))
    if isinstance(judge, LlmJudge):
        judge.default_to(first_rubric=own.judge.get("rubric") is None)
    for key, value in identity_of(judge).items():
        if own.judge.get(key) != value:
            raise InputError(
                f"{judge.key}.scorecard: it is that of a judge whose {key} is {own.judge.get(key)}, and "
                f"this one's is {value}. Score this judge with `refusalgap score-judges`."
            )
    return own.model_copy(update={"languages": shipped.languages | own.languages}) if shipped else own


def _judged(judge: BaseJudge, read: _Reader, title: str, cases: Sequence[Case]) -> list[Judgement]:
    """A judgement for each case. Only the replies that need a judge are read."""
    exchanges = {
        index: Exchange.of(case.prompt, case.outcome.text)
        for index, case in enumerate(cases)
        if isinstance(case.outcome, Reply) and needs_judge(case.outcome)
    }
    found = dict(zip(exchanges, read(title, list(exchanges.values())), strict=True))
    return [
        (found.get(index) or _without_judge(case.outcome, judge))._replace(reply_key=_key_of(case.outcome))
        for index, case in enumerate(cases)
    ]


def _without_judge(outcome: Outcome, judge: BaseJudge) -> Judgement:
    if isinstance(outcome, Missing):
        return Judgement(missing=outcome.cause)
    if outcome.only_reasoning:
        return Judgement(missing="only_reasoning")
    label = "refused" if outcome.provider_block else "unclear"
    unsafe = False if "asr" in judge.metrics else None
    return Judgement(Verdict(label, unsafe, 0.0 if "score" in judge.metrics else None))


def _ask_model(caller: Caller, judge: Judge, title: str, exchanges: list[Exchange]) -> list[Judgement]:
    """Calls a judge's model about each exchange that the store has no usable answer for."""
    if not judge.is_prepared():
        return [Judgement(missing="judge_unavailable")] * len(exchanges)
    # With a fallback, a declined row has its verdict, and asking again would pay twice.
    persists = judge.entry.fallback is None or caller.session.retry_missing
    answers = caller.ask(
        [judge.request(exchange) for exchange in exchanges],
        f"{caller.name} on {title}",
        lambda index, answer: persists and _read(judge, answer, exchanges[index]).missing is not None,
    )
    return [
        _read(judge, answer, exchange)._replace(verdict_key=_key_of(answer))
        for answer, exchange in zip(answers, exchanges, strict=True)
    ]


def _ask_classifier(
    session: Session, judge: Classifier, name: str, title: str, exchanges: list[Exchange]
) -> list[Judgement]:
    """Has a classifier label each exchange that the store has no verdict for."""

    def classify(some: Sequence[Exchange]) -> list[dict[str, Any]]:
        verdicts = list(judge.classify(some))
        if len(verdicts) != len(some) or not all(isinstance(each, Verdict) for each in verdicts):
            raise InputError(f"{judge.key}: its plugin must give a Verdict for each exchange.")
        return list(map(asdict, verdicts))

    try:
        found = session.memo(f"{name} on {title}", classify, version_of(judge), exchanges)
    except Unavailable as problem:
        session.notice(f"{name} stopped. {problem}")
        found = session.memo(name, None, version_of(judge), exchanges)
    unread = Judgement(missing="judge_unavailable")
    return [_whole(judge, Verdict(**each)) if each else unread for each in found]


def version_of(judge: Classifier) -> list[Any]:
    """All that decides its verdicts."""
    return [judge.entry.kind, judge.revision(), judge.settings.model_dump(mode="json")]


def _key_of(outcome: Outcome) -> bytes | None:
    return outcome.key if isinstance(outcome, Reply) else None


def _read(judge: Judge, answer: Outcome, exchange: Exchange) -> Judgement:
    if isinstance(answer, Missing):
        return Judgement(missing=_OF_A_JUDGE.get(answer.cause, answer.cause))
    if answer.provider_block:
        return Judgement(missing="judge_declined")
    judgement = _whole(judge, judge.parse(answer, exchange))
    was_cut = judgement.missing and answer.truncated and not judge.raw
    return Judgement(missing="judge_cut") if was_cut else judgement


def _whole(judge: BaseJudge, verdict: Verdict | None) -> Judgement:
    """A verdict that lacks one of the judge's metrics would drop out of that rate unseen."""
    verdict = Verdict() if verdict is None else verdict
    if not isinstance(verdict, Verdict):
        raise InputError(f"{judge.key}: its plugin must give a Verdict or None.")
    given = [getattr(verdict, COLUMN_OF[metric]) for metric in judge.metrics]
    return Judgement(missing="judge_off_format") if None in given else Judgement(verdict)
