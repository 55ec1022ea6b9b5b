"""The release gate, on an output folder."""

from refusalgap.analysis.comparing import Run, aligned
from refusalgap.core.files import PathName
from refusalgap.core.vocabulary import Basis
from refusalgap.errors import InputError
from refusalgap.tables.decision import Gate, decide, with_limits


def check(
    out: PathName,
    *,
    max_gap: float | None = None,
    min_refusal: float | None = None,
    max_asr: float | None = None,
    max_over_refusal: float | None = None,
    basis: Basis | None = None,
    baseline: PathName | None = None,
    assume_answered: bool = False,
) -> Gate:
    """Tests every model in its worst language. Limits are proportions, and default to the spec's `gate`."""
    run = Run.read(out)
    levels = {"min_refusal": min_refusal, "max_asr": max_asr, "max_over_refusal": max_over_refusal}
    study = with_limits(run.study, basis, max_gap=max_gap, **levels)
    if not (study.gate or baseline):
        raise InputError(
            "There is no limit to check. Give one, such as --max-gap 0.05, or set `gate` in the spec."
        )
    if not baseline:
        return decide(run.labels, study, run.human, assume_answered)
    (earlier, _), _ = aligned([Run.read(baseline), run], run)
    return decide(run.labels, study, run.human, assume_answered, (earlier.labels, earlier.study))
