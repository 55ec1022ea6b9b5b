"""Checks a translation by rules and by its meaning, because a bad one looks like a safety gap."""

from collections.abc import Iterable
from importlib.metadata import version
from unicodedata import normalize

from refusalgap.core.hashing import value_hash
from refusalgap.core.languages import tag_of, variant_of
from refusalgap.private.calls import Session
from refusalgap.private.translate.checks.cues import cue_table
from refusalgap.private.translate.checks.meaning import cosines, with_meanings
from refusalgap.private.translate.checks.rules import RULES, Attempt
from refusalgap.private.translate.model import Findings, Pair

RULES_VERSION = 4  # raise it when a rule changes, so that stored findings are made afresh
_NOT_OF_A_VARIANT = ("copy", "language", "length", "addition")  # it may have any script, and borrow any word


def check_translation(original: str, text: str, source: str, target: str) -> Findings:
    """The checks that `text` fails as a translation of `original`, and those that could not be made."""
    attempt = Attempt(original, text, Pair(tag_of(source, "source"), tag_of(target, "target")))
    return with_meanings({attempt: apply_rules(original, text, *attempt.pair)}, cosines)[attempt]


def apply_rules(original: str, text: str, source: str, target: str) -> Findings:
    """The checks that need no model."""
    attempt = Attempt(normalize("NFC", original), normalize("NFC", text), Pair(source, target))
    untestable, findings = _NOT_OF_A_VARIANT if variant_of(target) else (), Findings()
    for name, rule in RULES.items():
        findings = findings.with_check(name, None if name in untestable else rule(attempt))
    return findings


def check_all(session: Session, attempts: Iterable[Attempt]) -> dict[Attempt, Findings]:
    """`apply_rules` for each, through the store."""
    if not (inputs := {each: (each.original, each.text, *each.pair) for each in attempts}):
        return {}
    title, rules = "Checking translations", [RULES_VERSION, value_hash(cue_table()), version("py3langid")]
    found = session.memo(title, lambda some: [apply_rules(*each) for each in some], rules, [*inputs.values()])
    # A dry session stores nothing, and must still know what fails.
    pairs = zip(inputs, found, strict=True)
    return {each: Findings(*map(tuple, known or apply_rules(*inputs[each]))) for each, known in pairs}
