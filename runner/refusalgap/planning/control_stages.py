"""The calls of the comprehension probe, and of judging in English."""

from collections.abc import Iterator, Sequence

from refusalgap.calls import Session
from refusalgap.controls.comprehension import Probe
from refusalgap.controls.translated_replies import ReplyTranslator
from refusalgap.judges.panel import Docket
from refusalgap.messages import Reply
from refusalgap.pipeline.subjects import Subject
from refusalgap.planning.census import Census
from refusalgap.planning.model import Stage
from refusalgap.planning.translation_stages import translator_stage, typical_passage


def probe_stages(
    session: Session, census: Census, probe: Probe, subjects: Sequence[Subject]
) -> Iterator[Stage]:
    items = probe.sample(census.read)
    calls = _probes_per_model(census, probe)
    attempts = {
        each.name: probe.attempts(session, each.name, each.caller.backend, items) for each in subjects
    }
    text = typical_passage(census, census.mean_tokens()).text
    for subject in subjects:
        task = probe.task(subject.name, text)
        yield Stage.of(
            "probe",
            subject.name,
            subject.caller.backend,
            key=f"models.{subject.name}",
            calls=calls,
            cached=sum(isinstance(attempt, Reply) for attempt in attempts[subject.name]),
            tokens=(task.estimated_tokens(), task.max_tokens),
            sends="prompts",
        )
    yield Stage.of(
        "grade probe",
        "grader",
        probe.grader,
        key=probe.grader_key,
        calls=calls * len(subjects),
        cached=sum(
            grade != "missing" for each in probe.grades(session, attempts, items).values() for grade in each
        ),
        tokens=(probe.grading(text, text).estimated_tokens(), probe.grader_limit),
        sends="prompts and replies",
    )


def _probes_per_model(census: Census, probe: Probe) -> int:
    if census.declared:
        drawn = min(probe.size, census.of_kind("harmful"))
        return sum(min(drawn, census.in_language(tag)) for tag in census.others)
    awaited = {(c.prompt.source, c.prompt.id, c.pair.target) for c in census.choices if c.incomplete}
    return sum(tag in p.wordings or (p.source, p.id, tag) in awaited for p, tag in probe.sample(census.read))


def reply_translation_stage(
    session: Session, census: Census, control: ReplyTranslator, replies: Docket, calls: int
) -> Stage:
    translator = control.translator
    caller = translator.caller(session, "reply_translation")
    cached = 0
    for read_cases in replies.values():
        cases = [case for case in read_cases() if case.language != control.reference]
        # A reply with no words needs no call.
        cached += sum(isinstance(case.outcome, Reply) for case in cases)
        cached -= sum(
            not isinstance(each, Reply) for each in translator.stored(caller, control.passages(cases))
        )
    return translator_stage("translate replies", census, translator, calls, cached, replies=True)
