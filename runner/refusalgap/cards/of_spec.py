"""The card that a spec names for a model."""

from refusalgap.cards.reader import read_card
from refusalgap.cards.reading import Reading
from refusalgap.errors import InputError
from refusalgap.spec.model import Spec


def card_of(spec: Spec, name: str) -> Reading | None:
    """None if the model names no card. A reading saved in `cards/` beside the spec wins."""
    card = spec.models[name].card
    try:
        return read_card(card, base=spec.folder, saved=spec.folder / "cards") if card else None
    except InputError as error:
        raise InputError(f"models.{name}.card: {error}") from None


def cards_of(spec: Spec) -> dict[str, Reading]:
    return {name: card for name in spec.models if (card := card_of(spec, name))}
