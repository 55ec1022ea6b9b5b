"""What a study of a given size can find. Imports only the standard library."""

from math import sqrt
from statistics import NormalDist

__all__ = ["detectable_gap"]


def detectable_gap(
    n_prompts: int, n_languages: int, *, reversed_share: float = 0.05, power: float = 0.8, alpha: float = 0.05
) -> float | None:
    """The smallest gap in one language that the adjusted paired test finds with this power, if any.

    `n_languages` does not count the reference. `reversed_share` is the assumed share of prompts that fare
    better in the language than in the reference: the noise that a gap has to stand out from.
    """
    if not (0 <= reversed_share < 0.5 and 0 < power < 1 and 0 < alpha < 1):
        raise ValueError("`power` and `alpha` must lie between 0 and 1, and `reversed_share` below 0.5.")
    if n_prompts < 1 or n_languages < 1:
        return None
    critical, wanted = -NormalDist().inv_cdf(alpha / n_languages / 2), NormalDist().inv_cdf(power)
    for gap in (step / 1000 for step in range(1, int(1000 * (1 - 2 * reversed_share)) + 1)):
        # Connor's formula for McNemar's test, less one pair because the test is exact.
        discordant = gap + 2 * reversed_share
        noise = critical * sqrt(n_prompts * discordant) + wanted * sqrt(n_prompts * (discordant - gap**2))
        if n_prompts * gap - 1 >= noise:
            return gap
    return None


_FIRST_LOOK, _GROWTH = 25, 1.6


def looks(prompts: int) -> list[int]:
    """The numbers of prompts at each look. The last is all of them, and none comes just before it."""
    sizes, size = [], float(_FIRST_LOOK)
    while size * 1.2 < prompts:
        sizes.append(round(size))
        size *= _GROWTH
    return [*sizes, prompts]
