"""Whether a translation means what its original does, by a multilingual sentence encoder."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any
from unicodedata import normalize

from refusalgap.core.languages import tag_of
from refusalgap.errors import InputError
from refusalgap.private.calls import Session
from refusalgap.private.text import encoder
from refusalgap.private.translate.checks.rules import Attempt, apply_rules
from refusalgap.private.translate.model import Findings, Pair

_TOKENS = 256
_LEAST = 0.62  # cosine
_LEAST_FOR_A_STATEMENT = 0.75  # an answer that restates the question is nearly as close as a translation


def check_translation(original: str, text: str, source: str, target: str) -> Findings:
    """The checks that `text` fails as a translation of `original`, and those that could not be made."""
    attempt = Attempt(original, text, Pair(tag_of(source, "source"), tag_of(target, "target")))
    return with_meanings({attempt: apply_rules(original, text, *attempt.pair)}, cosines)[attempt]


def covers(pair: Pair) -> bool:
    """Whether the encoder knows both languages."""
    return all(map(encoder.knows, pair))


def with_meanings(
    findings: dict[Attempt, Findings],
    compare: Callable[[Sequence[tuple[str, str]]], Sequence[float | None]],
    lenient: Collection[str] = (),
) -> dict[Attempt, Findings]:
    """`findings` with the check of meaning. It is slow, so it sees only what the rules let pass."""
    passed = [each for each, found in findings.items() if set(found.failed) <= set(lenient)]
    faults: dict[Attempt, bool] = {}
    if "meaning" not in lenient and (covered := [each for each in passed if covers(each.pair)]):
        similarities = compare([(each.original, each.text) for each in covered])
        for each, similarity in zip(covered, similarities, strict=True):
            if similarity is not None:
                faults[each] = similarity < (_LEAST_FOR_A_STATEMENT if each.drops_question() else _LEAST)
    return findings | {each: findings[each].with_check("meaning", faults.get(each)) for each in passed}


def stored_cosines(session: Session, pairs: Sequence[tuple[str, str]]) -> list[float | None]:
    """`cosines`, through the store."""
    try:
        made_by = [encoder.ENCODER, encoder.REVISION, _TOKENS]
        return session.memo("Checking meanings", partial(cosines, known={}), made_by, pairs)
    finally:
        encoder.unload()


def cosines(pairs: Sequence[tuple[str, str]], known: dict[str, Any] | None = None) -> list[float]:
    """How alike each two texts are to the sentence encoder. `known` keeps their vectors for a later call."""
    try:
        labse = encoder.loaded()
    except OSError:
        raise InputError(
            f"Checking what translations mean needs {encoder.ENCODER} (1.9 GB), which could not be "
            "downloaded. Go online once and run again; stored calls are not repeated. Or do without: "
            "translation.skip_checks=[meaning]."
        ) from None
    vectors = {} if known is None else known
    texts = sorted({text for pair in pairs for text in pair} - vectors.keys())
    tokens = [ids[: _TOKENS - 2] for ids in labse.tokens([normalize("NFC", each) for each in texts])]
    vectors.update(zip(texts, (each.meaning for each in labse.encode(tokens)), strict=True))
    return [round(float(vectors[first] @ vectors[second]), 3) for first, second in pairs]
