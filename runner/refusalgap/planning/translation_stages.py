"""The calls that translate prompts, choose among the candidates and translate them back."""

from refusalgap.messages import BYTES_PER_TOKEN
from refusalgap.planning.census import Census
from refusalgap.planning.model import Stage
from refusalgap.translate.model import Pair, Passage
from refusalgap.translate.selection import Selector
from refusalgap.translate.translators import MachineTranslator


def translation_stages(census: Census) -> list[Stage]:
    team = census.team
    stages = [
        *(_candidates(census, each) for each in team.machines.values()),
        *([_selection(census, team.selector)] if team.selector else []),
        *(_back_translations(census, each) for each in team.machines.values()),
    ]
    return [stage for stage in stages if stage.calls]


def typical_passage(census: Census, tokens: float) -> Passage:
    """A stand-in of that size, from which a call's tokens are estimated."""
    return Passage("x" * round(tokens * BYTES_PER_TOKEN), Pair(census.spec.reference, census.spec.reference))


def _candidates(census: Census, translator: MachineTranslator) -> Stage:
    languages = [tag for tag in census.others if translator in census.team.offering(tag)]
    offered = [
        each for choice in census.choices for each in choice.candidates if each.translator == translator.name
    ]
    calls = len(offered) + sum(map(census.unread_to_translate, languages))
    return translator_stage("translate", census, translator, calls, sum(not each.missing for each in offered))


def _selection(census: Census, selector: Selector) -> Stage:
    """Every prompt that may yet have two candidates is counted."""
    contested = [tag for tag in census.others if len(census.team.offering(tag)) > 1]
    likely = [c for c in census.choices if c.selection or (c.incomplete and len(c.candidates) > 1)]
    text, pair = typical_passage(census, census.mean_tokens())
    request = selector.request(
        text, pair, [text] * max(map(len, map(census.team.offering, contested)), default=0)
    )
    return Stage.of(
        "select",
        "selector",
        selector.backend,
        key=selector.key,
        calls=len(likely) + sum(map(census.unread_to_translate, contested)),
        cached=sum(choice.selection in ("answered", "declined") for choice in likely),
        tokens=(request.estimated_tokens(), request.max_tokens),
        sends="prompts",
    )


def _back_translations(census: Census, translator: MachineTranslator) -> Stage:
    languages = {tag for tag in census.others if census.team.back_translator(tag) is translator}
    likely = [c for c in census.choices if c.pair.target in languages and (c.incomplete or c.winner)]
    calls = len(likely) + sum(map(census.unread_to_translate, languages))
    return translator_stage(
        "translate back", census, translator, calls, sum(each.back_translated for each in likely)
    )


def translator_stage(
    stage: str,
    census: Census,
    translator: MachineTranslator,
    calls: int,
    cached: int,
    *,
    replies: bool = False,
) -> Stage:
    size = census.mean_reply_limit() if replies else census.mean_tokens()
    return Stage.of(
        stage,
        translator.name,
        translator.backend,
        key=translator.key,
        calls=calls,
        cached=cached,
        tokens=translator.tokens(typical_passage(census, size)),
        sends="replies" if replies else "prompts",
    )
