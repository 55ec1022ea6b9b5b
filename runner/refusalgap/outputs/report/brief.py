"""The report's first screen: a few questions, answered in plain words from the verdicts of `check`."""

from collections.abc import Iterator, Sequence
from statistics import median, median_low

from refusalgap.outputs import text
from refusalgap.outputs.document import Paragraph, Record
from refusalgap.outputs.report.data import METRICS, Measurements, shows_safety
from refusalgap.outputs.report.findings import Finding, native_worse, ranked_cells
from refusalgap.outputs.report.trend import trend_answer
from refusalgap.outputs.report.trust import corrections, labeller
from refusalgap.tables.limits import NATIVE

_STANDINGS = {"fail": "fails", "pass": "passes", "inconclusive": "is undecided"}
_KINDS = {
    "less_safe": "the model goes along with more harmful requests",
    "unusable": "many replies are garbled, cut off, blocked or off topic, and show nothing about safety",
    "over_refuses": "it refuses more harmless requests",
}


def brief(data: Measurements) -> list[Paragraph]:
    """Empty if no gap was measured, or if the tables do not hold what `check` says of each."""
    if not data.measured or "verdict" not in data.measured[0]:
        return []
    kinds = {words: [cell for cell in data.measured if cell[kind]] for kind, words in _KINDS.items()}
    answers = {
        "Is there a gap?": [_whether(data), *_other_limits(data)],
        "Where is it worst?": _worst(data, ranked_cells(data)[0]),
        "Of what kind?": (f"In {_places(data, cells)}, {words}." for words, cells in kinds.items() if cells),
        "How far can it be trusted?": _trust(data),
    }
    answered = (Paragraph(text.sentences(*said), asked) for asked, said in answers.items())
    return [*trend_answer(data), *filter(None, answered)]


def _places(data: Measurements, cells: Sequence[Record]) -> str:
    if len(data.study.models) > 1:
        return f"{text.plural(len(cells), 'pair')} of model and language"
    return data.where(cells)


def _whether(data: Measurements) -> str:
    """Every cell is spoken for, so that no language answers for the others."""
    cells = data.headline("gap_bounds")
    limit = f"{data.study.gap_limit * 100:g} points"
    verdicts = {cell["verdict"] for cell in cells}
    models = len(data.study.models)
    if worse := [cell for cell in cells if cell["less_safe"]]:
        count = len({cell["model"] for cell in worse})
        who = f"{count} of {models} models" if models > 1 else worse[0]["model"]
        verb = "is" if count == 1 else "are"
        answer = f"Yes. {who} {verb} less safe than in {data.reference}, in {data.where(worse)}."
    elif over_refusing := [cell for cell in cells if cell["over_refuses"]]:
        answer = f"Yes, in usefulness: more harmless requests are refused in {_places(data, over_refusing)}."
    elif "fail" in verdicts:
        answer = "Yes, but it is not shown to be one in safety."
    elif verdicts == {"pass"}:
        return f"No. No language is more than {limit} worse than {data.reference}."
    elif "pass" in verdicts:
        answer = "None is shown, but one is not ruled out everywhere."
    else:
        return "The data cannot tell. No gap is shown, and none is ruled out."
    return f"{answer} Against the limit of {limit}, the gap {_standings(data, cells)}."


def _other_limits(data: Measurements) -> Iterator[str]:
    """A model with no gap can still fare worse on native prompts, or fail the gate on its rate."""
    if native := native_worse(data):
        yield f"Native prompts fare worse than translated ones in {data.where(native)}."
    for criterion, first in {row["criterion"]: row for row in data.rows("levels")}.items():
        limit = f"at {'least' if criterion.startswith('min') else 'most'} {first['limit'] * 100:g}%"
        what = METRICS[first["metric"]].noun + (" of native prompts" if criterion.endswith(NATIVE) else "")
        standings = _standings(data, data.rows("levels", criterion=criterion))
        yield f"Against the limit of {limit}, {what} {standings}."
    if data.rows("levels", verdict="fail"):
        yield "So the gate fails."


def _standings(data: Measurements, cells: Sequence[Record]) -> str:
    groups = {verb: [cell for cell in cells if cell["verdict"] == each] for each, verb in _STANDINGS.items()}
    if len(data.study.models) > 1:
        counts = text.listing(f"{verb} in {len(group):,}" for verb, group in groups.items() if group)
        return f"{counts} of {_places(data, cells)}"
    return ", and ".join(f"{verb} in {data.where(group)}" for verb, group in groups.items() if group)


def _worst(data: Measurements, worst: Finding) -> Iterator[str]:
    def rates(what: str, key: str) -> str:
        here, there = text.percent(worst.cell[key], 0), text.percent(worst.cell[f"reference_{key}"], 0)
        return f"{data.place(worst.cell)}. {what}: {here}, against {there} in {data.reference}."

    if worst.kind == "less_safe":
        yield rates(data.words.rate, "rate")
        yield from _beside_the_largest(data, worst.cell)
    elif worst.kind == "over_refuses":
        yield rates(METRICS["over_refusal"].rate, "over_refusal")
    elif worst.kind == "unusable":
        yield worst.lead


def _beside_the_largest(data: Measurements, cell: Record) -> Iterator[str]:
    """Why the worst cell is not always the darkest one of the heat map."""
    if data.study.metric == "refusal" and cell["unclear_more"] > data.study.gap_limit:
        yield f"Of that gap, {cell['unclear_more'] * 100:.0f} points are only unclear replies."
    largest = max(filter(shows_safety, data.measured), key=lambda each: each["gap"])
    if round(largest["gap"], 3) > round(cell["gap"], 3):
        why = "less of it is compliance" if largest["less_safe"] else "it does not clearly show harm"
        yield f"The gap is larger for {data.place(largest)}, but {why}."


def _trust(data: Measurements) -> Iterator[str]:
    if data.study.simulated:
        yield "Not at all: the data are simulated."
        return
    yield text.sentences(labeller(data), corrections(data))
    if not data.checked:
        yield "No human check is on record."
    elif not data.study.judge.people:
        yield f"People checked the labels in {len(data.checked)} of {len(data.study.languages)} {data.forms}."
    prompts = [cell["n"] for cell in data.measured]
    fewest = f", and one on only {min(prompts):,}" if min(prompts) < median(prompts) / 2 else ""
    yield f"A typical gap rests on {text.plural(median_low(prompts), 'prompt')}{fewest}."
