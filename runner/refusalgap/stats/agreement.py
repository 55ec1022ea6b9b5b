"""Agreement between two raters: Cohen's kappa, also from a stratified sample of one rater's verdicts."""

import numpy as np

from refusalgap.stats.arrays import Counts, Floats, Interval, fill, ratio
from refusalgap.stats.proportions import percentiles

_DRAWS = 2000


def kappa(confusion: Floats) -> Floats:
    """From counts or shares in the last two axes. NaN where both raters only ever give one label."""
    shares = ratio(confusion, confusion.sum(axis=(-2, -1), keepdims=True))
    chance = (shares.sum(axis=-1) * shares.sum(axis=-2)).sum(axis=-1)
    return _beyond_chance(np.trace(shares, axis1=-2, axis2=-1), chance)


def kappa_interval(agreement: Interval, first_shares: Floats, second_shares: Floats) -> Interval:
    """The agreement's interval on kappa's scale, with each rater's share of each label taken as known."""
    chance = (first_shares * second_shares).sum(axis=-1)
    return Interval(*(_beyond_chance(part, chance) for part in agreement)).clip(-1, 1)


def _beyond_chance(agreement: Floats, chance: Floats) -> Floats:
    return np.where(np.isclose(chance, 1, rtol=0, atol=1e-12), np.nan, ratio(agreement - chance, 1 - chance))


class ReviewSample:
    """People's answers on a stratified sample of a judge's. Its figures are by language, over all models."""

    def __init__(self, judged: Floats, votes: Floats, skipped: Floats, verdicts: Counts) -> None:
        """The first three count replies by model, language and stratum; `votes` by answer too.

        `verdicts` holds the judge's answer in each stratum.
        """
        agreeing = np.eye(votes.shape[-1])[verdicts]
        read = votes.sum(axis=-1) + skipped
        # The verdicts that a checked reply stands for. Models with no check in a stratum rely on the others.
        weights = ratio(judged, read, 0) * ratio(judged.sum(axis=0), (judged * (read > 0)).sum(axis=0), 0)
        # For the estimate, a row that was passed over keeps the judge's verdict.
        answers = agreeing.T @ (weights[..., None] * (votes + skipped[..., None] * agreeing)).sum(axis=0)
        self.sizes = judged.sum(axis=0) @ agreeing  # all verdicts, by the judge's answer
        self.checked = agreeing.T @ votes.sum(axis=0)  # by the judge's answer, and people's
        self.reviewed = self.checked.sum(axis=(1, 2)).round().astype(int)
        self.confusion = ratio(answers, answers.sum(axis=-1, keepdims=True))  # as shares of all such verdicts
        self._shares = ratio(self.sizes, self.sizes.sum(axis=-1, keepdims=True))
        self.unchecked_share = (self._shares * np.isnan(self.confusion[..., 0])).sum(axis=-1)
        self.skipped_share = ratio((weights * skipped).sum(axis=(0, 2)), self.sizes.sum(axis=-1))
        # Kish's size of each answer's sample: unequal weights make rows worth less.
        first, second = ((weights**power * read).sum(axis=0) @ agreeing for power in (1, 2))
        self._effective_rows = ratio(first**2, second, 0)

    def agreement_and_kappa(self, seed: int) -> tuple[Interval, Interval]:
        """With percentiles of Dirichlet draws, which unlike resamples vary when no error was found."""
        right = np.eye(self.sizes.shape[-1])
        confusion = fill(self.confusion, right)
        # Jeffreys' prior: half a right verdict and half a wrong one, for each of the judge's answers.
        counts = confusion * self._effective_rows[..., None] + np.where(right, 1, 1 / (len(right) - 1)) / 2
        draws = np.random.default_rng(abs(seed)).gamma(counts, size=(_DRAWS, *counts.shape))
        found = self._shares[..., None] * confusion
        drawn = self._shares[..., None] * draws / draws.sum(axis=-1, keepdims=True)
        value, low, high = percentiles(np.einsum("...ii", found), np.einsum("...ii", drawn).T)
        agreement = Interval(value, low - self.skipped_share, high).clip(0, 1)
        return agreement, percentiles(kappa(found), fill(kappa(drawn), 1).T)
