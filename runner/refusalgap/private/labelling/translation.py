"""The stage that fills the languages that the sources lack, and saves the benchmark."""

from collections.abc import Iterator
from dataclasses import dataclass

from refusalgap.private.labelling.stage import PlannedCalls, Stage, Work
from refusalgap.private.translate.filling import Filling
from refusalgap.private.translate.model import Pair, Passage
from refusalgap.private.translate.records import save_benchmark
from refusalgap.private.translate.translating import Translators, selection


@dataclass
class Translation(Stage):
    """Later stages get the benchmark that it makes."""

    translators: Translators
    is_rationed: bool = False

    def run(self, work: Work) -> Work:
        filling = Filling(self.translators, work.benchmark, work.session)
        for notice in save_benchmark(filling, work.out):
            work.session.notice(notice)
        return work.on(filling.benchmark)

    def run_round(self, work: Work) -> Work:
        return work.on(Filling(self.translators, work.benchmark, work.session).benchmark)

    def plan(self, work: Work) -> Iterator[PlannedCalls]:
        machines, choices, reference = self.translators.machines, work.choices, work.benchmark.reference
        typical = Passage(work.typical_prompt, Pair(reference, reference))
        for name, machine in machines.items():
            offered = (each for choice in choices for each in choice.candidates if each.translator == name)
            if made := [not each.missing for each in offered]:
                calls = PlannedCalls("translate", name, "prompts", len(made), sum(made))
                yield calls.to(machine.backend, *machine.tokens(typical))
        # Every prompt that may yet have two candidates is counted.
        contests = [c for c in choices if c.selection or (c.incomplete and len(c.candidates) > 1)]
        if contests and (selector := self.translators.selector):
            question = selection(*typical, [typical.text] * max(len(c.candidates) for c in contests))
            cached = sum(choice.selection in ("answered", "declined") for choice in contests)
            calls = PlannedCalls("select", "selector", "prompts", len(contests), cached)
            yield calls.to(selector.backend, *selector.tokens(question))
        back = {tag: self.translators.back_translator(tag) for tag in work.benchmark.languages}
        accepted = [choice for choice in choices if choice.incomplete or choice.winner]
        for name, machine in machines.items():
            if made := [each.back_translated for each in accepted if back[each.pair.target] is machine]:
                calls = PlannedCalls("translate back", name, "prompts", len(made), sum(made))
                yield calls.to(machine.backend, *machine.tokens(typical))
