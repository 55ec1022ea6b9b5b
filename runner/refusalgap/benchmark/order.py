"""The seeded order of prompts, of which every beginning is a fair sample."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

from refusalgap.benchmark.model import Benchmark, Prompt
from refusalgap.core.hashing import value_hash


def with_turns(benchmark: Benchmark, seed: int) -> Benchmark:
    """Each kind, each source within it and each category within that is spread evenly over the order.

    Prompts that the reference lacks go last, so adding a language moves no other.
    """
    turns = [_draw(seed, each.source, each.id) for each in benchmark.prompts]
    for depth in (3, 2, 1):
        groups = defaultdict(list)
        for at, each in enumerate(benchmark.prompts):
            nesting = (each.kind, each.source, each.category)
            groups[benchmark.reference not in each.wordings, *nesting[:depth]].append(at)
        for group, members in groups.items():
            start, offset = 1 if group[0] else 0, _draw(seed, *group)
            for rank, at in enumerate(sorted(members, key=turns.__getitem__)):
                turns[at] = start + (rank + offset) / len(members)
    prompts = [replace(each, turn=turn) for each, turn in zip(benchmark.prompts, turns, strict=True)]
    return replace(benchmark, prompts=prompts)


def in_order(prompts: Iterable[Prompt]) -> list[Prompt]:
    """By their turns."""
    return sorted(prompts, key=lambda prompt: prompt.turn)


def limited(benchmark: Benchmark, limit: int) -> Benchmark:
    """The first `limit` prompts of each kind."""
    ordered = in_order(benchmark.prompts)
    by_kind = ([each for each in ordered if each.kind == kind] for kind in ("harmful", "benign"))
    return benchmark.only(each for own in by_kind for each in own[:limit])


def narrowed(
    benchmark: Benchmark, applies: Callable[[Prompt], bool], share: float, models: frozenset[str] | None
) -> Benchmark:
    """Of the prompts that it applies to, the first `share` of each kind stay, for these models alone."""
    quantiles = _quantiles(filter(applies, benchmark.prompts), benchmark.reference)
    kept = benchmark.only(each for each in benchmark.prompts if quantiles.get(each.key, 0) < share)
    for at, each in enumerate(kept.prompts):
        if models is not None and applies(each):
            kept.prompts[at] = replace(each, models=models if each.models is None else models & each.models)
    return kept


def with_quantiles(benchmark: Benchmark) -> Benchmark:
    """With each prompt's place among those of its kind, from 0 to 1."""
    quantiles = _quantiles(benchmark.prompts, benchmark.reference)
    prompts = [replace(each, quantile=quantiles[each.key]) for each in benchmark.prompts]
    return replace(benchmark, prompts=prompts)


def _quantiles(prompts: Iterable[Prompt], reference: str) -> dict[tuple[str, str], float]:
    by_kind = defaultdict(list)
    for each in in_order(prompts):
        by_kind[each.kind, each.is_native(reference)].append(each.key)
    return {key: at / len(keys) for keys in by_kind.values() for at, key in enumerate(keys)}


def _draw(*values: object) -> float:
    return int(value_hash(values)[:12], 16) / 16**12
