"""Takes a study's prompts through its stages.

Each stage in turn gets all the prompts, so that each model loads once. Where a rule may stop the run, its
stages first take the prompts in rounds, in their seeded order. What was done is then a smaller paired study.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext

from refusalgap.benchmark.duplicates import with_duplicates_marked
from refusalgap.benchmark.model import Benchmark, Prompt, in_order
from refusalgap.core.chat import count_answers
from refusalgap.errors import InputError
from refusalgap.private.labelling.labelling import Judging
from refusalgap.private.labelling.stage import Stage, Work
from refusalgap.private.labelling.translation import Translation
from refusalgap.spec.model import Spec
from refusalgap.stats.power import looks
from refusalgap.tables.decision import decide
from refusalgap.tables.metrics import LEVEL_LIMITS, kind_of
from refusalgap.workflows.facts import describe_study
from refusalgap.workflows.setup import Setup

# Given the prompts done, it says after how many to ask it again. It stops the rounds by asking for no more,
# and None leaves that to other rules.
StopRule = Callable[[int], int | None]

_GROWTH = 4  # a round is at most so many times the prompts that its cost is estimated from
_UNDER_THE_CAP = "Prompts under the cost cap"


def schedule(stages: Sequence[Stage], work: Work) -> Work:
    """Runs the stages, under the cost cap if there is one."""
    rationed = [at for at, stage in enumerate(stages) if stage.is_rationed]
    for at, stage in enumerate(stages):
        if rationed and at == rationed[0]:
            _run_rounds(stages[at : rationed[-1] + 1], work)
        work = stage.run(work)
    return work


def schedule_until_decided(setup: Setup, work: Work) -> Work:
    """Also stops each model once the spec's gate passes or fails it."""
    translation, *measuring = setup.stages
    work = schedule([translation], work)  # first, since all models share the translations
    for generation in setup.generation:
        for subject in generation.own(work):
            calls = sum(count_answers(slot.text) for slot in subject.asked(work.slots))
            if subject.count_stored(work.slots) < calls:  # or else stopping would only hide what is there
                alone = work.by([subject])
                with work.session.keeping_models_loaded():
                    _run_rounds([generation, setup.judging], alone, _gate(setup, alone))
    return schedule(measuring, work)


def _run_rounds(stages: Sequence[Stage], work: Work, *rules: StopRule) -> None:
    """Goes on until a rule stops it, or no rule has more to say. It only fills the store."""
    ordered, done = in_order(work.benchmark.prompts), 0
    with _cost_cap(stages, work) if any(each.is_rationed for each in stages) else nullcontext() as cap:
        while True:
            stops = [rule(done) for rule in (*rules, cap) if rule]
            if (end := min(filter(None, stops), default=done)) == done:
                return
            part = work.on(work.benchmark.only(ordered[done:end]))
            for stage in stages:
                part = stage.run_round(part)
            if cap:
                work.session.observer.advance(_UNDER_THE_CAP, end - done, 0)
            done = end


@contextmanager
def _cost_cap(stages: Sequence[Stage], work: Work) -> Iterator[StopRule]:
    """Buys whole prompts, and closes the budget when what is left would not buy another."""
    session, total = work.session, len(work.benchmark.prompts)
    budget, worth_before = session.budget, session.worth

    def next_stop(done: int) -> int | None:
        if budget.closed:
            return None
        if not done:
            return _first_round(stages, work)
        cost_of_a_prompt = (session.worth - worth_before) / done
        affordable = budget.left() / cost_of_a_prompt + 1e-6 if cost_of_a_prompt else total
        if affordable < 1 and done < total:
            budget.closed = True
            return None
        size = max(1, int(min(affordable / 2, _GROWTH * done)))  # half, since prompts differ in cost
        return min(done + size, total)

    session.observer.begin(_UNDER_THE_CAP, total, 0)
    try:
        with session.switched("quiet"):
            yield next_stop
    finally:
        session.observer.end(_UNDER_THE_CAP)


def _first_round(stages: Sequence[Stage], work: Work) -> int:
    """A round of batch jobs can take a day, so the first has all the prompts that the cap surely covers."""
    judges = [each.judges for each in stages if isinstance(each, Judging)]
    backends = [backend for each in judges for backend in each.backends(each.main)]
    backends += [each.backend for each in work.subjects]
    awaits_translations = isinstance(stages[0], Translation)  # whose replies cannot be counted yet
    if awaits_translations or not any(each.endpoint.mode == "batch" for each in backends):
        return 1
    most = sum(calls.cost or 0 for stage in stages for calls in stage.plan(work))
    share = min(work.session.budget.left() / most, 1) if most else 0
    return max(1, int(share * len(work.benchmark.prompts)))


def _gate(setup: Setup, work: Work) -> StopRule:
    """Stops the work's one model at the first look at which its gate passes or fails."""
    spec, whole, subject = setup.spec, work.benchmark, work.subjects[0]
    ordered, counted = in_order(whole.prompts), _counted(spec, whole)
    turns, sizes = [each.turn for each in ordered], looks(len(counted))
    # For each look but the last: the prompts of every kind up to it, and those that the gap counts.
    early = {bisect_right(turns, counted[size - 1].turn): size for size in sizes[:-1]}

    def verdict_after(done: int) -> str:
        part = work.on(whole.only(ordered[:done]))
        labels = setup.judging.label(part, [spec.primary])[subject.name]
        if spec.gate.max_over_refusal is not None and "benign" not in labels["kind"]:
            return "inconclusive"
        study = describe_study(setup, part, {}, len(sizes))
        return decide(with_duplicates_marked(labels, whole), study).verdict

    def next_stop(done: int) -> int:
        if done in early and (verdict := verdict_after(done)) != "inconclusive":
            subject.last_turn = turns[done - 1]
            work.session.notice(
                f"{subject.name}: {verdict}, decided on {early[done]:,} of {len(counted):,} prompts."
            )
            return done
        return min((end for end in early if end > done), default=len(ordered))

    return next_stop


def count_looks(spec: Spec, benchmark: Benchmark) -> int:
    """The times at which a run until decided could stop, its end included."""
    return len(looks(len(_counted(spec, benchmark))))


def _counted(spec: Spec, benchmark: Benchmark) -> list[Prompt]:
    paired = (each for each in benchmark.prompts if not each.is_native(benchmark.reference))
    return in_order(each for each in paired if each.kind == kind_of(spec.metric))


def require_decidable(setup: Setup, sources: Benchmark) -> None:
    """Raises InputError unless the spec's gate can be checked while the run goes on."""
    spec, limits = setup.spec, setup.spec.gate.limits
    if not limits:
        raise InputError("--until-decided needs a limit under `gate`. Add one, such as gate.max_gap=0.05.")
    if setup.judges.reads_translations:
        raise InputError("--until-decided needs a primary judge that reads the replies as written.")
    if len(spec.languages) < 2:
        raise InputError("--until-decided needs a gap to decide. Add a language besides the reference.")
    kinds, given = {each.kind for each in sources.prompts}, setup.judges.judges[spec.primary].metrics
    for name, metric in LEVEL_LIMITS.items():
        if name in limits and (metric not in given or kind_of(metric) not in kinds):
            raise InputError(
                f"gate.{name}: it needs {kind_of(metric)} prompts, and a judge that gives '{metric}'."
            )
