"""A diagnosis in plain words."""

import math
from collections.abc import Sequence

from baselines.arena.analysis.diagnosis import losses, slips
from baselines.arena.analysis.diagnosis.losses import Loss
from baselines.arena.analysis.diagnosis.mirrors import Mirrors
from baselines.arena.analysis.diagnosis.slips import Rate
from baselines.arena.analysis.diagnosis.styles import StyleScore
from baselines.arena.ratings.rating_result import Rating
from baselines.arena.reports.report import elo_range
from uttt_env.games.description import find_game

_ABOUT_RANDOM = 0.75  # A share of a random move's loss from here up is hardly better than chance.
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


def strength(rating: Rating | None, overall: Loss | None) -> str:
    parts = []
    if rating and rating.bound:
        parts.append(f"is rated {elo_range(*rating.elo_interval)} Elo")
    elif rating:
        parts.append(f"is rated {rating.elo:,.0f} Elo ({elo_range(*rating.elo_interval)})")
    if overall:
        parts.append(
            f"loses {with_interval(overall.loss, overall.loss_interval, '.3f')} of expected score "
            f"a move, where random moves would lose {overall.random_loss:.3f}"
        )
    return f"It {', and '.join(parts)}." if parts else "It made no move of its own choice."


def costliest_phase(by_group: dict[str, Loss]) -> str:
    totals = {n: by_group[n].loss * by_group[n].moves for n in losses.PHASES if n in by_group}
    if len(totals) < 2 or not any(totals.values()):
        return ""
    phase = max(totals, key=totals.__getitem__)
    return (
        f"In these games, {totals[phase] / sum(totals.values()):.0%} of that went in the {phase}."
    )


def _where(group: str, game: str) -> str:
    if group in losses.SEATS:
        return f"in the {group}, as {find_game(game).player_names[losses.SEATS.index(group)]}"
    if group in losses.HALVES:
        return f"when the best move lies in the {group} of the board"
    return f"in the {group}" if group in losses.PHASES else f"in its {group} of the board"


def weak_spot(group: str, loss: Loss, share_elsewhere: float, game: str) -> str:
    if share_elsewhere >= _ABOUT_RANDOM:
        how = "is weak throughout, and worst"
    elif loss.share >= _ABOUT_RANDOM:
        how = "plays little or no better than chance"
    else:
        how = "is weak"
    return (
        f"It {how} {_where(group, game)}: there it loses "
        f"{with_interval(loss.share, loss.share_interval, '.0%')} of what random moves would, "
        f"against {percent(share_elsewhere)} elsewhere."
    )


def no_weak_spot(overall: Loss, has_other_faults: bool) -> str:
    if overall.share_interval[0] >= _ABOUT_RANDOM:
        return "It plays little or no better than chance, and no part of the game stands out."
    return f"No {'phase, seat or half of the board' if has_other_faults else 'fault'} stands out."


def habits(rates: dict[str, Rate]) -> str:
    return (
        "It "
        + listed(
            [
                _SLIPS[name].format(f"{slip.times:,} of {slip.chances:,} chances")
                for name, slip in rates.items()
            ]
        )
        + "."
    )


def lopsided(mirrors: Mirrors) -> str:
    return (
        f"It does not play mirror images alike: it changes its move in {mirrors.mirrored.rate:.0%} "
        f"of them, and in {mirrors.mirrored_costly.rate:.0%} for a much better or worse one."
    )


def surprises(scores: Sequence[StyleScore]) -> str:
    results = [f"{s.score:.2f} against {s.opponent} (not {s.expected:.2f})" for s in scores]
    return f"Its results depend on the opponent more than its rating predicts: {listed(results)}."


def forfeits(count: int, games: int, example: str) -> str:
    return f"It FORFEITS {count:,} of {games:,} games" + (f" ({example})." if example else ".")
