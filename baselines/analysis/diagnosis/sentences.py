"""A diagnosis in plain words."""

import math
from collections.abc import Mapping, Sequence

from baselines.analysis.diagnosis import slips
from baselines.analysis.diagnosis.groups import ALL_MOVES, Group
from baselines.analysis.diagnosis.losses import Loss
from baselines.analysis.diagnosis.mirrors import Mirrors
from baselines.analysis.diagnosis.repairs import Repair
from baselines.analysis.diagnosis.slips import Rate
from baselines.analysis.diagnosis.styles import StyleScore
from baselines.evaluation.rating.result import Rating
from baselines.reports.wording import elo_range, signed

WEAK_JUDGE = (
    "The judge is hardly stronger than it, so much of this loss may be the judge's own error. "
    "A stronger judge would say more."
)
# A share of a random move's loss is like chance from the first on, if it may be the second.
_ABOUT_RANDOM, _NEARLY_RANDOM = 0.75, 0.9
_SLIPS = {
    slips.COSTLY_MISSED_WINS: "misses a win in one and pays for it in {}",
    slips.ALLOWED_WINS: "allows a win in one in {}",
    slips.THROWN_WINS: "throws away a solved win in {}",
    slips.THROWN_DRAWS: "throws away a solved draw in {}",
}


def listed(phrases: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))


def percent(share: float) -> str:
    return f"{share:.0%}" if math.isfinite(share) else "-"


def with_interval(value: float, interval: tuple[float, float], form: str) -> str:
    """Such as `12% (8% to 17%)`, for the format `.0%`."""
    low, high = interval
    if math.isnan(value):
        return "-"
    limits = f"{low:{form}} to {high:{form}}" if math.isfinite(high) else "too few games"
    return f"{value:{form}} ({limits})"


def overview(rating: Rating | None, by_group: dict[str, Loss]) -> str:
    parts = []
    if rating and rating.bound:
        limit = "at least" if rating.bound == "lower" else "at most"
        parts.append(f"is rated {limit} {rating.elo:,.0f} Elo")
    elif rating:
        parts.append(f"is rated {rating.elo:,.0f} Elo ({elo_range(*rating.elo_interval)})")
    if overall := by_group.get(ALL_MOVES):
        parts.append(
            f"loses {with_interval(overall.loss, overall.loss_interval, '.3f')} of expected score "
            f"a move, where random moves would lose {overall.random_loss:.3f}"
        )
    return f"It {', and '.join(parts)}." if parts else "It made no move of its own choice."


def gain(repair: Repair) -> str:
    """Such as `+280 (+190 to +370)`."""
    return f"{signed(repair.gain)} ({elo_range(*repair.gain_interval, signed)})"


def best_repair(
    repairs: Mapping[str, Repair], groups: Mapping[str, Group], by_group: Mapping[str, Loss]
) -> str:
    """`repairs` run from the one that matters most."""

    def share(name: str) -> str:
        return percent(by_group[name].moves / by_group[ALL_MOVES].moves)

    (name, best), *others = repairs.items()
    if best.gain_interval[0] <= 0:
        return (
            f"These games show no sure gain from its best repair, {groups[name].where}: its Elo "
            f"changes by {gain(best)} when {best.stand_in} makes those moves."
        )
    text = (
        f"The repair that matters most is {groups[name].where}: its Elo changes by {gain(best)} "
        f"when {best.stand_in} makes those {share(name)} of its moves."
    )
    if not others:
        return text
    name, second = others[0]
    text += f" Next comes {signed(second.gain)}, for the {share(name)} {groups[name].where}"
    if second.gain > best.gain:
        return f"{text}, which is no weak spot in itself."
    is_close = second.gain >= best.gain_interval[0]
    return text + (", and these games do not tell the two apart." if is_close else ".")


def _is_like_chance(loss: Loss) -> bool:
    return loss.share >= _ABOUT_RANDOM and loss.share_interval[1] >= _NEARLY_RANDOM


def weak_spot(group: Group, loss: Loss, share_elsewhere: float) -> str:
    if share_elsewhere >= _ABOUT_RANDOM:
        how = "is weak throughout, and worst"
    elif _is_like_chance(loss):
        how = "plays little or no better than chance"
    else:
        how = "is weak"
    return (
        f"It {how} {group.where}: there it loses "
        f"{with_interval(loss.share, loss.share_interval, '.0%')} of what random moves would, "
        f"against {percent(share_elsewhere)} elsewhere."
    )


def no_weak_spot(overall: Loss, has_other_faults: bool) -> str:
    if _is_like_chance(overall) and overall.share_interval[0] >= _ABOUT_RANDOM:
        return "It plays little or no better than chance, and no part of the game stands out."
    if has_other_faults:
        return "Move for move, no phase, kind of position, seat or half of the board stands out."
    return "No fault stands out."


def habits(rates: dict[str, Rate]) -> str:
    phrases = [
        _SLIPS[name].format(f"{slip.times:,} of {slip.chances:,} chances")
        for name, slip in rates.items()
    ]
    return f"It {listed(phrases)}."


def lopsided(mirrors: Mirrors) -> str:
    return (
        f"It does not play mirror images alike: it changes its move in {mirrors.mirrored.rate:.0%} "
        f"of them, and in {mirrors.mirrored_costly.rate:.0%} for a much better or worse one. "
        "Ties between moves that it rates alike can explain this."
    )


def surprises(scores: Sequence[StyleScore]) -> str:
    results = [f"{s.score:.2f} against {s.opponent} (not {s.expected:.2f})" for s in scores]
    return f"Its rating does not predict its results: it scores {listed(results)}."


def peer_result(score: StyleScore) -> str:
    result = (
        f"{score.peer}, the ladder's nearest player to it, scores {score.peer_score:.2f} against "
        f"{score.opponent}"
    )
    return result + ("." if score.is_surprising else ", so the gap may lie with that opponent.")


def forfeits(count: int, games: int, example: str) -> str:
    return f"It FORFEITS {count:,} of {games:,} games" + (f" ({example})." if example else ".")
