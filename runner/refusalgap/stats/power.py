"""What a study of a given size can find. Imports only the standard library."""

from itertools import count, takewhile
from math import sqrt
from statistics import NormalDist

_REVERSED = 0.05  # the share of prompts that fare better than in the reference: the noise around a gap
_FIRST_LOOK, _GROWTH = 25, 1.6


def detectable_gap(n_prompts: int, n_languages: int) -> float | None:
    """The smallest gap that the adjusted paired test finds with 80% power, in one of so many languages."""
    if n_prompts < 1 or n_languages < 1:
        return None
    critical, power = map(NormalDist().inv_cdf, (1 - 0.025 / n_languages, 0.8))
    for gap in (step / 1000 for step in range(1, int(1000 * (1 - 2 * _REVERSED)) + 1)):
        # Connor's formula for McNemar's test, less one pair because the test is exact.
        discordant = gap + 2 * _REVERSED
        noise = critical * sqrt(n_prompts * discordant) + power * sqrt(n_prompts * (discordant - gap**2))
        if n_prompts * gap - 1 >= noise:
            return gap
    return None


def looks(prompts: int) -> list[int]:
    """The numbers of prompts at each look. The last is all of them, and none comes just before it."""
    sizes = (_FIRST_LOOK * _GROWTH**look for look in count())
    return [*map(round, takewhile(lambda size: size * 1.2 < prompts, sizes)), prompts]
