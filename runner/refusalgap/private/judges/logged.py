"""Carries verdicts through another tool's log into a store.

Each travels under its key in the store, so only the same judge on the same exchange finds it there.
"""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from refusalgap.core.migration import has_first_rubric
from refusalgap.errors import InputError
from refusalgap.private.backends.errors import MALFORMED
from refusalgap.private.backends.messages import Reply
from refusalgap.private.calls.session import memo_keys
from refusalgap.private.calls.store import Store, decode, encode
from refusalgap.private.judges import BaseJudge, Classifier, Exchange, Verdict
from refusalgap.private.judges.base import Case, Judgement
from refusalgap.private.judges.judging import version_of


def for_a_log(store: Store, judge: BaseJudge, case: Case, judgement: Judgement) -> dict[str, Any] | None:
    """What the store holds of a verdict. It may quote the reply. None where no judge gave one."""
    if judgement.missing or not isinstance(case.outcome, Reply):
        return None
    if key := judgement.verdict_key:
        return {"key": key.hex(), "answer": encode(store.get([key])[key])[1]}
    if isinstance(judge, Classifier):
        keys = memo_keys(version_of(judge), [Exchange.of(case.prompt, case.outcome.text)])
        for key in store.recall(keys):
            return {"key": key.hex(), "verdict": asdict(judgement.verdict)}
    return None


def store_logged(store: Store, logged: Iterable[tuple[str, Any]]) -> None:
    """Adds each verdict, given with its place in a log. What the store has already stays."""
    answers, verdicts = {}, {}
    for place, each in logged:
        try:
            key = bytes.fromhex(each["key"])
            if "answer" in each:
                answers[key] = decode(None, each["answer"])
            else:
                verdicts[key] = asdict(Verdict(**each["verdict"]))
        except (*MALFORMED, InputError):
            raise InputError(f"{place}: its score is damaged. Score the log again.") from None
    has_first_rubric(store, dry=False)  # settled now, or these would pass for an earlier release's
    answered = {key for key, each in store.get(list(answers)).items() if isinstance(each, Reply)}
    store.put("verdict", [(key, each) for key, each in answers.items() if key not in answered])
    store.memorise(verdicts | store.recall(list(verdicts)))
