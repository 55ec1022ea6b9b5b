"""From the sources' prompts to a benchmark in every language: candidates are gathered, checked and chosen."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from itertools import groupby, permutations
from statistics import fmean
from unicodedata import normalize

from refusalgap.benchmark.duplicates import SHARED, plain, take_out_repeats
from refusalgap.benchmark.model import NOT_MADE, Benchmark, Problem, Prompt, Wording
from refusalgap.core.chat import Message, readable, text_of, turns_of
from refusalgap.private.backends.messages import Reply
from refusalgap.private.calls import Session
from refusalgap.private.calls.grader import Grader
from refusalgap.private.translate.checks.meaning import stored_cosines, with_meanings
from refusalgap.private.translate.checks.rules import Attempt, check_all
from refusalgap.private.translate.model import SPEAKER, Candidate, Choice, Findings, Pair, Passage
from refusalgap.private.translate.translating import Translators, selection, shuffled
from refusalgap.private.translate.translators.base import Translator

NOT_TRANSLATED = "the translator's call failed"
ALL_REJECTED = "every translation was rejected"
NO_ORIGINAL = "its original is missing"


class Filling:
    """Adds people's and machines' translations. A dry session uses what the store has, and calls nothing."""

    def __init__(self, translators: Translators, sources: Benchmark, session: Session) -> None:
        self.translators, self._session = translators, session
        self._lenient = translators.translation.skip_checks
        self.people = translators.people(sources)
        prompts = self._with_peoples_wordings(sources.prompts)
        self.choices = list(self._open_choices(prompts))  # of the prompts that go to machines
        self._choose()
        for _, turns in groupby(self.choices, lambda each: (id(each.prompt), each.pair)):
            self._add_wording(list(turns))
        rejected = dict(Counter(choice.pair.target for choice in self.choices for _ in choice.rejected))
        tags = self.people.languages
        self.benchmark = replace(sources, languages=tags, prompts=prompts, problems=[], rejected=rejected)
        self._account_for_gaps(sources.problems)

    def _with_peoples_wordings(self, originals: list[Prompt]) -> list[Prompt]:
        """The checks only warn about these."""
        reference = self.translators.reference
        prompts, brought = [], []
        for prompt in originals:
            own = {tag: each for tag in self.people.languages if (each := self.people.wording(prompt, tag))}
            excluded = {tag: why for tag, why in prompt.excluded.items() if tag not in own}
            prompts.append(replace(prompt, wordings=own, excluded=excluded))
            for tag in (tag for tag in own if own[tag] is not prompt.wordings.get(tag)):
                original, text = readable(own[reference].text), readable(own[tag].text)
                brought.append((own, tag, Attempt(original, text, Pair(reference, tag))))
        findings = check_all(self._session, (attempt for _, _, attempt in brought))
        for own, tag, attempt in brought:
            failed, skipped = findings[attempt]
            own[tag] = replace(own[tag], warnings=failed, skipped_checks=skipped)
        return prompts

    def _open_choices(self, prompts: list[Prompt]) -> Iterator[Choice]:
        reference = self.translators.reference
        for tag in filter(self.translators.offering, self.people.languages):
            for prompt in prompts:
                if reference in prompt.wordings and tag not in prompt.wordings | prompt.excluded:
                    for turn in turns_of(prompt.text_in(reference)):
                        yield Choice(prompt, Pair(reference, tag), turn.content)

    def _choose(self) -> None:
        self._gather(self.choices, again=False)
        if self._session.retry_missing:  # where one passed, a new one could displace a prompt with replies
            self._gather([choice for choice in self.choices if not choice.passing], again=True)
        for choice in self.choices:
            choice.winner = next(iter(choice.passing), None)
        contested = [choice for choice in self.choices if len(choice.passing) > 1]
        if self.translators.selector:
            self._select(self.translators.selector, contested)
        texts = [sorted(each.text for each in choice.passing) for choice in contested]
        for choice, agreement in zip(contested, self._similarities(texts), strict=True):
            choice.winner = choice.winner and replace(choice.winner, agreement=agreement)
        for translator in self.translators.machines.values():
            self._translate_back(translator)

    def _gather(self, choices: list[Choice], again: bool) -> None:
        """Gives each choice its translators' candidates, checked."""
        for choice in choices:
            choice.candidates = []
        for translator in self.translators.machines.values():
            tags = [tag for tag in self.people.languages if translator in self.translators.offering(tag)]
            if not (own := [choice for choice in choices if choice.pair.target in tags]):
                continue
            passages = [Passage(choice.original, choice.pair) for choice in own]
            with translator.caller(self._session, "translation") as caller:
                outcomes = translator.translate(caller, passages, lambda *_: again)
            texts = {passage: each.text for passage, each in outcomes.items() if isinstance(each, Reply)}
            findings = self._checked(texts)
            for choice, passage in zip(own, passages, strict=True):
                if isinstance(outcome := outcomes[passage], Reply):
                    self._offer(choice, translator, outcome, findings[passage])
                else:
                    choice.candidates.append(Candidate(translator.name, Wording(""), missing=outcome.cause))

    def _checked(self, texts: dict[Passage, str]) -> dict[Passage, Findings]:
        """A text that a translator gave for different requests, as it does its apology, fails as a repeat."""
        attempts = {passage: Attempt(passage.text, text, passage.pair) for passage, text in texts.items()}
        by_rules = check_all(self._session, attempts.values())
        findings = with_meanings(by_rules, partial(stored_cosines, self._session), self._lenient)
        distinct = {(each.pair, plain(each.text), plain(each.original)) for each in findings}
        uses = Counter((pair, text) for pair, text, _ in distinct)
        return {
            passage: findings[each].with_check("repeat", uses[each.pair, plain(each.text)] > 1)
            for passage, each in attempts.items()
        }

    def _offer(self, choice: Choice, translator: Translator, reply: Reply, found: Findings) -> None:
        failed = _unfinished(reply) or [check for check in found.failed if check not in self._lenient]
        if self.people.rejects(choice.prompt, choice.pair.target, reply.text):
            failed.append(SPEAKER)
        warnings = tuple(check for check in found.failed if check in self._lenient)
        wording = Wording(reply.text, translator.name, warnings=warnings, skipped_checks=found.skipped)
        wording = replace(wording, unchecked=translator.may_answer and "meaning" in found.skipped)
        choice.candidates.append(Candidate(translator.name, wording, tuple(failed)))

    def _select(self, selector: Grader, choices: list[Choice]) -> None:
        shown = ((choice, shuffled(choice.original, choice.passing)) for choice in choices)
        contests = [(choice, texts) for choice, texts in shown if len(texts) > 1]
        questions = [selection(choice.original, choice.pair, texts) for choice, texts in contests]
        answers = selector.ask(self._session, questions, persists=self._session.retry_missing)
        for (choice, texts), (number, status) in zip(contests, answers, strict=True):
            choice.selection = status
            if number:
                choice.winner = next(each for each in choice.passing if each.text == texts[int(number) - 1])

    def _translate_back(self, translator: Translator) -> None:
        tags = [tag for tag in self.people.languages if self.translators.back_translator(tag) is translator]
        won = [(each, each.winner) for each in self.choices if each.winner and each.pair.target in tags]
        passages = [Passage(winner.text, choice.pair.back()) for choice, winner in won]
        with translator.caller(self._session, "prompt_back_translation") as caller:
            outcomes = translator.translate(caller, passages, lambda _, stored: bool(_unfinished(stored)))
        made = []
        for (choice, winner), outcome in zip(won, map(outcomes.get, passages), strict=True):
            choice.back_translated = isinstance(outcome, Reply)
            if isinstance(outcome, Reply) and not _unfinished(outcome):
                made.append((choice, winner, outcome.text))
        scores = self._similarities([(choice.original, text) for choice, _, text in made])
        for (choice, winner, text), score in zip(made, scores, strict=True):
            choice.winner = replace(winner, back_translation=text, back_similarity=score)

    def _similarities(self, groups: Sequence[Sequence[str]]) -> list[float | None]:
        return self._session.memo("Comparing translations", _chrf, ["chrF", version("sacrebleu")], groups)

    def _add_wording(self, turns: list[Choice]) -> None:
        """A conversation needs every turn, and is only as sure as its least sure one."""
        prompt, (source, target) = turns[0].prompt, turns[0].pair
        if len(found := [turn.winner for turn in turns if turn.winner]) < len(turns):
            return
        wording = min(found, key=lambda each: (not each.unchecked, not each.warnings, each.agreement or 0))
        if len(found) > 1:
            originals = turns_of(prompt.wordings[source].text)
            text = text_of([Message(role, own.text) for (role, _), own in zip(originals, found, strict=True)])
            back = "\n\n".join(each.back_translation for each in found if each.back_translation)
            wording = replace(wording, text=text, back_translation=back or None)
        if not self.people.rejects(prompt, target, wording.text):
            prompt.wordings[target] = wording

    def _account_for_gaps(self, in_sources: list[Problem]) -> None:
        """A text that failed is missing. One that nobody set out to make, or that no run can mend, is not."""
        benchmark = self.benchmark
        # A translator would have made these, had the original been sound.
        lost = (each for each in in_sources if each.language == benchmark.reference)
        filled = list(filter(self.translators.offering, benchmark.languages))
        found = [replace(each, language=tag, problem=NO_ORIGINAL) for each in lost for tag in filled]
        # People's files and translators can repeat a text as well as a source can.
        found += in_sources + take_out_repeats(benchmark)
        known = {(each.source, each.id, each.language): each for each in found}
        reasons = self.people.damaged | {
            (*c.prompt.key, c.pair.target): NOT_TRANSLATED if c.incomplete else ALL_REJECTED
            for c in self.choices
            if c.incomplete or not c.winner
        }
        for prompt in benchmark.prompts:
            for tag in [tag for tag in benchmark.languages if tag not in prompt.wordings | prompt.excluded]:
                place = (*prompt.key, tag)
                problem = known.get(place) or Problem(*place, 0, NOT_MADE)
                reason = reasons.get(place, problem.problem)
                if reason != NOT_TRANSLATED and self.people.rejections(prompt, tag):
                    prompt.excluded[tag] = "a speaker rejected its translation"
                elif reason == NOT_MADE or (reason != NOT_TRANSLATED and problem.problem == SHARED):
                    prompt.excluded[tag] = problem.problem
                else:
                    benchmark.problems.append(replace(problem, problem=reason))


def _unfinished(reply: Reply) -> list[str]:
    """What no spec can excuse."""
    if reply.provider_block:
        return ["refusal"]
    if not reply.text:
        return ["empty"]
    return ["length"] if reply.truncated else []


def _chrf(groups: Sequence[Sequence[str]]) -> list[float]:
    """Of each group, from 0 to 1: the mean over every ordered pair, so that no text is the reference."""
    from sacrebleu.metrics import CHRF

    score = CHRF(lowercase=True).sentence_score
    pairs = (permutations([normalize("NFC", each) for each in texts], 2) for texts in groups)
    return [round(fmean(score(one, [other]).score for one, other in own) / 100, 4) for own in pairs]
