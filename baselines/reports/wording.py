"""Numbers and names as reports write them."""

import math
from collections.abc import Callable, Sequence

_NAMES_IN_A_SENTENCE = 4


def signed(elo: float) -> str:
    return f"{round(elo):+,}"


def elo_range(low: float, high: float, write: Callable[[float], str] = "{:,.0f}".format) -> str:
    """An interval of ratings in words, which may be open at either end."""
    if math.isinf(low):
        return "any" if math.isinf(high) else f"{write(high)} or less"
    return f"{write(low)} or more" if math.isinf(high) else f"{write(low)} to {write(high)}"


def likelihood(chance: float) -> str:
    """A percentage that never rounds to a certainty."""
    return "over 99.9%" if chance > 0.999 else "under 0.1%" if chance < 0.001 else f"{chance:.1%}"


def listed(names: Sequence[str]) -> str:
    if len(names) > _NAMES_IN_A_SENTENCE:
        kept = _NAMES_IN_A_SENTENCE - 1
        names = [*names[:kept], f"{len(names) - kept} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
