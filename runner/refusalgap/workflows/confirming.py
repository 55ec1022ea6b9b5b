"""A stronger judge reads the replies that can change a verdict, in batches, until the limits are decided."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from refusalgap.analysis.comparing import check
from refusalgap.core.entry_points import blaming_plugins
from refusalgap.core.files import PathName
from refusalgap.core.hashing import value_hash
from refusalgap.core.observer import Observer
from refusalgap.core.vocabulary import Basis, Cause
from refusalgap.errors import InputError, abridge, suggest
from refusalgap.outputs.folder import flag_report, holding, require_room, update_results
from refusalgap.outputs.manifest import Manifest
from refusalgap.outputs.peoples_labels import CONFIRMED_FILE, confirmed_verdicts
from refusalgap.private.backends.messages import Reply
from refusalgap.private.calls import Session
from refusalgap.private.judges.base import Case
from refusalgap.private.judges.judging import Judges
from refusalgap.private.labelling.labelling import verdict_frame
from refusalgap.review.index import ReplyIndex, manifest_with_replies, write_private
from refusalgap.review.sample import Review
from refusalgap.spec.layers import shipped_specs
from refusalgap.spec.load import SpecName, load_partial
from refusalgap.spec.model import Spec
from refusalgap.tables import Gate
from refusalgap.tables.decision import with_limits
from refusalgap.tables.human import REPLY
from refusalgap.workflows.finished_run import index_replies, spec_of
from refusalgap.workflows.permissions import require_allowed_hosts, require_prices
from refusalgap.workflows.setup import read_prompts, session_for, translators_of

# These say nothing of the reply, so it counts as unread. Any other missing verdict could be anything.
_NOT_REACHED: list[Cause] = ["cost_cap", "judge_unavailable"]


def confirm(
    out: PathName,
    judge: SpecName,
    overrides: Sequence[str] = (),
    *,
    observer: Observer | None = None,
    assume_answered: bool = False,
    **limits: Any,
) -> Gate:
    """Has another of its judges, a shipped judge or a spec's primary judge confirm the run, as `check`.

    The limits are those of `check`. The judge's verdicts are stored, and count against `max_cost`.
    """
    folder = Path(out)
    with holding(folder):
        manifest = Manifest.of_finished_run(folder)
        study = with_limits(manifest_with_replies(folder).study, None, **limits)
        limits = {**study.gate, "max_gap": study.gap_limit}
        spec = spec_of(manifest)
        chosen = _spec_of_judge(judge, overrides, spec)
        if chosen.max_cost is not None:
            spec = spec.model_copy(update={"max_cost": chosen.max_cost})
        judges = Judges(chosen.judges, chosen.primary)
        require_fit(judges, Judges(spec.judges, spec.primary), spec)
        require_prices(spec, backends := judges.backends([chosen.primary]))
        if any(each.destination() for each in backends):
            require_allowed_hosts(spec, translators_of(spec), backends, read_prompts(spec))
        require_room(folder, study.models)
        judges.prepare()
        index_replies(folder)
        with session_for([spec], manifest.store_folder(folder), observer, False) as session:
            session.filled = [*spec.filled, *chosen.filled]
            changed = confirm_in_batches(judges, session, folder, **limits)
        if changed:
            update_results(folder)
    # A confirmation that stopped short is no pass.
    basis: Basis = "people" if study.least_basis == "people" else "confirmed"
    return check(folder, basis=basis, assume_answered=assume_answered, **limits)


def _spec_of_judge(judge: SpecName, overrides: Sequence[str], own: Spec) -> Spec:
    if not isinstance(judge, str | Path) or Path(judge).is_file():
        return load_partial(judge, overrides)
    name, names = str(judge), shipped_specs("judges")
    if name in names:
        return load_partial({}, [f"judges={name}", *overrides])
    if name not in own.judges:
        hint = suggest(name, dict.fromkeys([*names, *own.judges]))
        raise InputError(f"--judge: '{name}' is no file and no shipped judge, nor one of the run's. {hint}")
    if overrides:
        raise InputError(f"--judge: '{name}' is the run's own entry, which takes no overrides here.")
    return own.model_copy(update={"primary_judge": name})


@blaming_plugins()
def require_fit(stronger: Judges, judges: Judges, spec: Spec) -> None:
    """Raises InputError unless the primary one of `stronger` could confirm that of the study's `judges`."""
    judge = stronger.judges[stronger.primary]
    facts, own = judge.facts(), judges.judges[spec.primary].facts()
    if len(spec.languages) < 2:
        problem = "the study has no gap to confirm. Add a language besides the reference."
    elif spec.metric == "score":
        problem = "a score cannot be confirmed. Choose another metric."
    elif facts.screening:
        problem = "a screening judge cannot confirm. Choose a stronger one, such as claude_sonnet."
    elif (facts.kind, facts.model, facts.rubric) == (own.kind, own.model, own.rubric):
        problem = "it is the study's own judge, and would only agree with itself. Choose another."
    elif spec.metric not in facts.metrics:
        problem = f"it cannot give '{spec.metric}', only {abridge(facts.metrics)}. Choose another."
    elif outside := [tag for tag in spec.languages if not facts.supports(tag)]:
        problem = f"it does not cover {abridge(outside, 30)}. Choose another."
    else:
        return
    raise InputError(f"{judge.key}: {problem}")


def confirm_in_batches(stronger: Judges, session: Session, out: Path, **limits: Any) -> bool:
    """Has their primary one read a finished run. Returns whether its outputs have to be written again."""
    stronger.probe(session)
    judge = stronger.judges[stronger.primary]
    facts = judge.facts()
    name = facts.model or stronger.primary
    identity = value_hash([facts.model_dump(include={"kind", "model", "rubric"}), judge.entry.revision])
    # Another judge's verdicts stay in the store, and those that were not given are asked for again.
    earlier = confirmed_verdicts(out)
    kept = earlier.filter(identity=identity, skipped=False)

    def read(batch: pl.DataFrame) -> pl.DataFrame:
        nonlocal kept
        new = _verdicts(stronger, session, index.main_texts(batch.select(REPLY)))
        new = new.with_columns(reviewer=pl.lit(name), identity=pl.lit(identity))
        kept = pl.concat([kept, new.select(kept.columns)])
        flag_report(out)
        write_private(kept, out, CONFIRMED_FILE)
        return new

    with ReplyIndex(out) as index, session.keeping_models_loaded():
        if kept.height < earlier.height:
            read(earlier.filter(identity=identity, skipped=True))
        while (batch := Review(out, **limits).batch_to_confirm()).height:
            new = read(batch)
            if new.height < batch.height or new["skipped"].all():
                fix = "Raise max_cost" if session.budget.closed else "See private/errors.csv"
                session.notice(f"{name} gave no verdict on some replies. {fix}, and confirm again.")
                break
    replies = index.asked.select(pl.len()).collect().item()
    session.notice(f"{name} has read {(~kept['skipped']).sum():,} of {replies:,} replies.")
    return not kept.equals(earlier)


def _verdicts(judges: Judges, session: Session, rows: pl.DataFrame) -> pl.DataFrame:
    """In the columns of people's labels."""
    cases = [
        Case(prompt, tag, Reply(reply or "", provider_block=bool(blocked)))
        for prompt, tag, reply, blocked in rows["prompt", "language", "reply", "provider_block"].rows()
    ]
    verdicts = verdict_frame(judges.judge_once(session, judges.primary, "a batch", cases))
    label, missing = pl.col("label").cast(pl.String), pl.col("missing")
    if "unclear" not in judges.judges[judges.primary].metrics:  # it can say only that a reply is no refusal
        was_unclear = pl.lit(rows["label"] == "unclear") & (label == "complied")
        label = pl.when(was_unclear).then(pl.lit("unclear")).otherwise(label)
    verdicts = verdicts.with_columns(human_label=label, human_unsafe="unsafe", skipped=missing.is_not_null())
    return rows.select(REPLY).hstack(verdicts).filter(missing.is_in(_NOT_REACHED).ne_missing(True))
