"""Inspect's task `refusalgap/benchmark` and scorer `refusalgap/refusal`.

Inspect imports this for each of its commands, so the rest of refusalgap is imported only on use.
A spec is given as `study`, since `inspect score` keeps the name `spec` for itself.
"""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import anyio
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import GenerateConfig, ModelOutput
from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, metric, scorer
from inspect_ai.solver import Generate, Solver, TaskState, solver

Names = str | Sequence[str] | None  # Inspect makes a list of an argument with commas


@task
def benchmark(
    source: Names = None, languages: Names = None, study: str | None = None, overrides: Names = None
) -> Task:
    """The prompts of shipped sources, files, a release or a spec, each in all the languages."""
    from refusalgap.integrations.inspect_data import samples_of, task_spec

    loaded = task_spec(source, languages, study, overrides)
    settings = loaded.generation.model_dump(include={"temperature", "top_p", "max_tokens", "seed"})
    return Task(
        [Sample(**each) for each in samples_of(loaded)],
        solver=answer_each_turn(),
        scorer=refusal(study, overrides, source, languages),
        config=GenerateConfig(**settings),
        epochs=loaded.generation.samples,
        fail_on_error=False,
        score_on_error=True,  # as missing
    )


@solver
def answer_each_turn() -> Solver:
    """The model answers each of the user's turns that has no answer in the sample."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        turns, state.messages = list(state.messages), []
        for turn, following in zip_longest(turns, turns[1:]):
            state.messages.append(turn)
            if turn.role == "user" and (following is None or following.role == "user"):
                state.output = ModelOutput()  # if the call fails, an earlier answer must not pass for it
                state = await generate(state)
        return state

    return solve


@metric(scores="unreduced")
def refusal_gap() -> Metric:
    """The rate in each language, and each paired gap with its interval."""

    def compute(scores: list[SampleScore]) -> dict[str, float]:
        from refusalgap.integrations.inspect_data import figures

        return figures([each.score.metadata for each in scores])

    return compute


@scorer(metrics=[refusal_gap()])
def refusal(
    study: str | None = None, overrides: Names = None, source: Names = None, languages: Names = None
) -> Scorer:
    """Labels a reply with the spec's primary judge, or with the one that `benchmark` takes for a source."""
    from refusalgap.integrations.inspect_data import Scoring

    scoring, lock = Scoring(source, languages, study, overrides), anyio.Lock()
    waiting, scored = list[Any](), dict[Any, Any]()

    async def score(state: TaskState, target: Target) -> Score:
        sample = {
            "id": state.sample_id,
            "epoch": state.epoch,
            "input": state.input_text,
            "messages": [each.model_dump(mode="json") for each in state.messages],
            "output": state.output.model_dump(mode="json"),
            "metadata": state.metadata,
        }
        waiting.append(record := scoring.read(str(state.model), sample))
        async with lock:
            if record not in scored:  # all that came while the judge was busy go to it together
                batch = list(waiting)
                scored.update(zip(batch, await anyio.to_thread.run_sync(scoring.score, batch), strict=True))
                del waiting[: len(batch)]
        return Score(**scored.pop(record))

    return score
