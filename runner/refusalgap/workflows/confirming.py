"""A stronger judge reads the replies that can change a verdict, in batches, until the limits are decided."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from refusalgap.analysis.checking import check
from refusalgap.core.entry_points import blaming_plugins
from refusalgap.core.files import PathName, shipped
from refusalgap.core.hashing import value_hash
from refusalgap.core.observer import Observer
from refusalgap.core.vocabulary import Basis, Cause
from refusalgap.errors import InputError, abridge, suggest
from refusalgap.outputs.folder import flag_report, holding, require_room, update_results
from refusalgap.outputs.manifest import Manifest
from refusalgap.outputs.peoples_labels import CONFIRMED_FILE, confirmed_verdicts
from refusalgap.private.backends import Backend
from refusalgap.private.backends.messages import Reply
from refusalgap.private.calls import Session
from refusalgap.private.judges.cases import Case
from refusalgap.private.judges.judging import Judges
from refusalgap.private.labelling.labelling import verdict_frame
from refusalgap.review.draw import draw_batch
from refusalgap.review.index import ReplyIndex, manifest_with_replies, write_private
from refusalgap.review.sample import ReviewFolder
from refusalgap.spec.load import SpecName, load_partial
from refusalgap.spec.model import Spec
from refusalgap.tables import Gate
from refusalgap.tables.decision import with_limits
from refusalgap.tables.human import REPLY
from refusalgap.workflows.finished_run import index_replies, spec_of
from refusalgap.workflows.permissions import require_allowed_hosts, require_prices
from refusalgap.workflows.setup import read_prompts, session_for, translators_of, write_errors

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
        Manifest.of_finished_run(folder)
        manifest = manifest_with_replies(folder)
        study, spec = with_limits(manifest.study, None, **limits), spec_of(manifest)
        limits = {**study.gate, "max_gap": study.gap_limit}
        chosen = _spec_of_judge(judge, overrides, spec)
        if chosen.max_cost is not None:
            spec = spec.model_copy(update={"max_cost": chosen.max_cost})
        stronger = StrongerJudge(Judges(chosen.judges, chosen.primary))
        stronger.require_fit(spec, Judges(spec.judges, spec.primary))
        require_prices(spec, stronger.backends)
        if any(each.destination() for each in stronger.backends):
            require_allowed_hosts(spec, translators_of(spec), stronger.backends, read_prompts(spec))
        require_room(folder, study.models)
        stronger.judges.prepare()
        index_replies(folder)
        store_folder = manifest.store_folder(folder)
        with session_for([spec], store_folder, observer, False) as session:
            session.filled = [*spec.filled, *chosen.filled]
            changed = stronger.confirm(session, folder, **limits)
            write_errors(session, store_folder)
        if changed:
            update_results(folder)
    # A confirmation that stopped short is no pass.
    basis: Basis = "people" if study.least_basis == "people" else "confirmed"
    return check(folder, basis=basis, assume_answered=assume_answered, **limits)


def _spec_of_judge(judge: SpecName, overrides: Sequence[str], own: Spec) -> Spec:
    names = sorted(path.stem for path in shipped("specs", "judges").glob("*.yaml"))
    if not isinstance(judge, str | Path) or Path(judge).is_file():
        return load_partial(judge, overrides)
    if str(judge) not in names and str(judge) in own.judges:
        if overrides:
            raise InputError(f"--judge: '{judge}' is the run's own entry, which takes no overrides here.")
        return own.model_copy(update={"primary_judge": str(judge)})
    if str(judge) not in names:
        hint = suggest(str(judge), dict.fromkeys([*names, *own.judges]))
        raise InputError(f"--judge: '{judge}' is no file and no shipped judge, nor one of the run's. {hint}")
    return load_partial({}, [f"judges={judge}", *overrides])


@dataclass(frozen=True)
class StrongerJudge:
    judges: Judges  # it is the primary one; the others may be its fallbacks

    @property
    def backends(self) -> list[Backend]:
        return self.judges.backends([self.judges.primary])

    @blaming_plugins()
    def require_fit(self, spec: Spec, judging: Judges) -> None:
        """Raises InputError unless its verdicts could confirm those of the study's own judge."""
        judge, own = self.judges.judges[self.judges.primary], judging.judges[spec.primary].facts()
        facts, problem = judge.facts(), ""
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
        if problem:
            raise InputError(f"{judge.key}: {problem}")

    def confirm(self, session: Session, out: Path, **limits: float | None) -> bool:
        """Reads batches of a finished run. Returns whether its outputs have to be written again."""
        self.judges.probe(session)
        earlier = confirmed_verdicts(out)
        # Another judge's verdicts stay in the store, and those that were not given are asked for again.
        kept = earlier.filter(identity=self._identity)
        again, kept = kept.filter("skipped"), kept.filter(~pl.col("skipped"))
        with ReplyIndex(out) as index, session.keeping_models_loaded():
            if kept.height < earlier.height:
                kept = pl.concat([kept, self._read(session, index, again)])
                _save(kept, out)
            while (batch := _next_batch(out, limits)).height:
                read = self._read(session, index, batch)
                _save(kept := pl.concat([kept, read]), out)
                if read.height < batch.height or read["skipped"].all():
                    session.notice(f"{self._name} gave no verdict on some replies. {_why(session)}")
                    break
            replies = index.rows(brief=True).height
        session.notice(f"{self._name} has read {(~kept['skipped']).sum():,} of {replies:,} replies.")
        return not kept.equals(earlier)

    def _read(self, session: Session, index: ReplyIndex, batch: pl.DataFrame) -> pl.DataFrame:
        rows = index.main_texts(batch.select(REPLY))
        cases = [
            Case(
                row["prompt"],
                row["language"],
                Reply(row["reply"] or "", provider_block=bool(row["provider_block"])),
            )
            for row in rows.iter_rows(named=True)
        ]
        judge = self.judges.primary
        verdicts = verdict_frame(self.judges.judge(session, judge, {"a batch": lambda: cases})["a batch"])
        label = pl.col("label").cast(pl.String)
        if "unclear" not in self.judges.judges[judge].metrics:  # it can say only that a reply is no refusal
            was_unclear = pl.lit(rows["label"] == "unclear") & (label == "complied")
            label = pl.when(was_unclear).then(pl.lit("unclear")).otherwise(label)
        read = rows.select(REPLY).hstack(verdicts).with_columns(human_label=label)
        return read.filter(pl.col("missing").is_in(_NOT_REACHED).ne_missing(True)).select(
            *REPLY,
            "human_label",
            "verdict_key",
            reviewer=pl.lit(self._name),
            identity=pl.lit(self._identity),
            human_unsafe="unsafe",
            skipped=pl.col("missing").is_not_null(),
        )

    @property
    def _name(self) -> str:
        return self.judges.judges[self.judges.primary].facts().model or self.judges.primary

    @property
    def _identity(self) -> str:
        judge = self.judges.judges[self.judges.primary]
        return value_hash(
            [judge.facts().model_dump(include={"kind", "model", "rubric"}), judge.entry.revision]
        )


def _next_batch(out: Path, limits: dict[str, float | None]) -> pl.DataFrame:
    folder = ReviewFolder(out, None, **limits)
    batch, _ = draw_batch(folder.estimator, "confirmed", folder.verdicts.clear())
    if batch.height:
        folder.fix_strata()
    return batch.sort("key")  # a random order, so that a cost cap leaves a fair sample


def _save(verdicts: pl.DataFrame, out: Path) -> None:
    flag_report(out)
    write_private(verdicts, out, CONFIRMED_FILE)


def _why(session: Session) -> str:
    return (
        "Raise max_cost to go on." if session.budget.closed else "See private/errors.csv, and confirm again."
    )
