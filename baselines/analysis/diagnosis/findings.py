"""What a diagnosis says. Each sentence is made from the chart or table that stands under it."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from baselines.analysis.diagnosis import slips
from baselines.analysis.diagnosis.games import Forfeits
from baselines.analysis.diagnosis.groups import ALL_MOVES, HALVES
from baselines.analysis.diagnosis.losses import Loss
from baselines.analysis.diagnosis.mirrors import Mirrors
from baselines.analysis.diagnosis.repairs import Repair
from baselines.analysis.diagnosis.styles import StyleScore
from baselines.evaluation.statistics import score_interval
from baselines.evaluation.tournament.losses import forfeit_parts
from baselines.reports.chart import Estimate, IntervalChart
from baselines.reports.report import Code, Part
from baselines.reports.tables import Table
from baselines.reports.wording import elo_range, signed

FORFEITS = "forfeits"
MOST_CAUSES = 10  # of forfeits, that are shown
_NEARLY_AS_MUCH = 0.75  # of the largest gain
WEAK_JUDGE = "The judge is hardly stronger than it, so give a stronger judge."
_SHARE = (
    "A move loses some of the chance to win, as the judge sees it. A share is the agent's loss "
    "beside that of random moves in the same positions: 0% is the judge's play, and 100% is random."
)


class Finding(NamedTuple):
    title: str
    sentence: str  # empty if nothing was found
    evidence: Sequence[Part]
    chart: IntervalChart | None = None


def with_interval(value: float, interval: Sequence[float], form: str = ".0%") -> str:
    """Such as `12% (8% to 17%)`."""
    low, high = interval
    limits = f"{low:{form}} to {high:{form}}" if math.isfinite(high) else "too few games"
    return "-" if math.isnan(value) else f"{value:{form}} ({limits})"


def _is_charted(name: str, faults: Collection[str]) -> bool:
    return name not in HALVES or name in faults


def _gains(repairs: Mapping[str, Repair], faults: Collection[str]) -> dict[str, Estimate]:
    """The rows of the chart, from the largest gain down."""
    rows = {
        n: Estimate(r.gain, *r.gain_interval) for n, r in repairs.items() if _is_charted(n, faults)
    }
    return dict(sorted(rows.items(), key=lambda row: -row[1].value))


def _shares(losses: Mapping[str, Loss], faults: Collection[str]) -> dict[str, Estimate]:
    """The rows go by their lower limits, since a small group's share may be high by luck."""
    rows = {
        name: Estimate(loss.share, *loss.share_interval)
        for name, loss in losses.items()
        if loss.random_loss and _is_charted(name, faults)
    }
    return dict(sorted(rows.items(), key=lambda row: -row[1].low))


def _largest_sure_gain(gains: Mapping[str, Estimate], faults: Collection[str]) -> str | None:
    """A weak spot wins a tie: a wider group may gain as much only because it contains that."""
    sure = {name: gain for name, gain in gains.items() if gain.low > 0}
    largest = max((gain.value for gain in sure.values()), default=0)
    for name, gain in sure.items():
        if name in faults and gain.high >= largest and gain.value >= _NEARLY_AS_MUCH * largest:
            return name
    return next(iter(sure), None)


def advised_group(
    repairs: Mapping[str, Repair],
    losses: Mapping[str, Loss],
    faults: Collection[str],
    is_judge_weak: bool,
) -> str | None:
    """The largest gain that is sure; or, with no repairs, the first share that is surely above that
    of all moves. A weak judge's errors make some shares too large, but no weak spot."""
    if repairs:
        return _largest_sure_gain(_gains(repairs, faults), faults)
    shares = _shares(losses, faults)
    for name, share in shares.items():
        usual = shares[ALL_MOVES].value
        if share.value > usual and (name in faults or (share.low > usual and not is_judge_weak)):
            return name
    return None


def _percent_chart(
    title: str, label: str, rows: Mapping[str, Estimate], ends: tuple[str, str] = ("none", "all")
) -> IntervalChart:
    in_percent = {name: Estimate(*(100 * x for x in row)) for name, row in rows.items()}
    return IntervalChart(title, label, in_percent, {0: ends[0], 100: ends[1]})


def _key(names: Collection[str], meanings: Mapping[str, str]) -> str:
    return (
        f"The groups are {'; '.join(words for name, words in meanings.items() if name in names)}."
    )


def gain_table(
    names: Collection[str], repairs: Mapping[str, Repair], losses: Mapping[str, Loss]
) -> Table:
    rows = [
        (
            name,
            f"{signed(repairs[name].gain)} ({elo_range(*repairs[name].gain_interval, signed)})",
            f"{losses[name].moves / losses[ALL_MOVES].moves:.0%}",
        )
        for name in names
    ]
    return [("repair", "Elo gained", "of its moves"), *rows]


def share_table(names: Collection[str], losses: Mapping[str, Loss]) -> Table:
    rows = [
        (
            name,
            with_interval(losses[name].share, losses[name].share_interval),
            f"{losses[name].moves:,}",
        )
        for name in names
    ]
    return [("positions", "share", "moves"), *rows]


def by_repairs(
    advised: str | None,
    repairs: Mapping[str, Repair],
    losses: Mapping[str, Loss],
    faults: Collection[str],
    meanings: Mapping[str, str],
) -> Finding:
    gains, stand_in = _gains(repairs, faults), next(iter(repairs.values())).stand_in
    if advised:
        gain = gains[advised]
        sentence = (
            f"Work on {meanings[advised]}. When {stand_in} makes just those moves for it, it gains "
            f"{gain.value:,.0f} Elo ({elo_range(gain.low, gain.high)}). "
        )
        others = [each for name, each in gains.items() if name != advised]
        if any(each.low > 0 and each.value > gain.value for each in others):
            sentence += (
                "That ties for the largest sure gain below, and it is a weak spot move by move."
            )
        elif any(each.value >= gain.low for each in others):
            sentence += "That is the largest sure gain below, though another may be as large."
        else:
            sentence += "That is the largest sure gain below."
    else:
        sentence = (
            f"No gain below is sure, when {stand_in} makes some of its moves for it. "
            "More games, or a stronger judge, may find one."
        )
    meaning = (
        f"Each row is a repair: {stand_in} makes the agent's moves in one group of positions, and "
        "the two are rated as one player. A lead of 100 Elo scores 0.64 a game. A gain is sure if "
        "its 95% interval is above 0, and ties with any in that interval. Groups overlap, so their "
        "gains do not add up."
    )
    evidence: list[Part] = [meaning, _key(gains, meanings), gain_table(gains, repairs, losses)]
    chart = IntervalChart("With better moves in one group", "Elo gained", gains, {0: "no gain"})
    return Finding("Repairs", sentence, evidence, chart)


def by_losses(
    advised: str | None,
    losses: Mapping[str, Loss],
    faults: Collection[str],
    meanings: Mapping[str, str],
    is_judge_weak: bool,
    is_advice: bool = True,  # If not, it follows the repairs, which have explained the groups.
) -> Finding:
    shares = _shares(losses, faults)
    if not losses[ALL_MOVES].loss or not shares:
        sentence = "The judge finds nothing to improve in these moves."
    elif advised:
        share, *interval = shares[advised]
        opening = "Work on" if is_advice else "It has a weak spot in"
        sentence = (
            f"{opening} {meanings[advised]}. There it loses {with_interval(share, interval)} of "
            f"what random moves would lose, against {shares[ALL_MOVES].value:.0%} in all its moves."
        )
    elif is_judge_weak:
        sentence = WEAK_JUDGE
    else:
        sentence = (
            "These games show no group to work on first. It loses "
            f"{shares[ALL_MOVES].value:.0%} of what random moves would lose, and no group below is "
            "surely worse than that. More games may show one."
        )
    label, ends = "share of a random move's loss, %", ("the judge", "random")
    chart = _percent_chart("What its moves lose", label, shares, ends)
    key = [_key(shares, meanings)] if is_advice else []
    evidence: list[Part] = [_SHARE, *key, share_table(shares, losses)] if shares else []
    return Finding("Move by move", sentence, evidence, chart)


def of_load_error(error: str) -> Finding:
    sentence = "Make it load: it fails before its first move, so it would forfeit every game."
    return Finding("Forfeits", sentence, [Code(error)], _forfeit_chart(Estimate.exact(1)))


def of_forfeits(forfeits: Forfeits) -> Finding:
    times, games, causes = forfeits
    evidence: list[Part] = ["A crash, an illegal move or a broken limit forfeits the game at once."]
    for number, (count, record) in enumerate(causes[:MOST_CAUSES], 1):
        evidence += forfeit_parts(number, count, record)
    if len(causes) > MOST_CAUSES:
        evidence.append(f"Its other forfeits have {len(causes) - MOST_CAUSES:,} more causes.")
    chart = _forfeit_chart(Estimate(times / games, *score_interval([games - times, times])))
    sentence = f"Stop its forfeits first: it FORFEITS {times:,} of {games:,} games."
    return Finding("Forfeits", sentence, evidence, chart)


def _forfeit_chart(rate: Estimate) -> IntervalChart:
    return _percent_chart("Games that it forfeits", "% of its games", {"forfeited": rate})


def worst_habit(rates: Mapping[str, slips.Rate], faults: Collection[str]) -> str | None:
    return max((n for n in rates if n in faults), key=lambda n: rates[n].times, default=None)


def of_slips(rates: Mapping[str, slips.Rate], faults: Collection[str], is_advice: bool) -> Finding:
    sentence, chart = "", None
    if habit := worst_habit(rates, faults):
        times, chances, *_ = rates[habit]
        opening = "Work on this mistake: it" if is_advice else "It"
        sentence = f"{opening} {habit} in {times:,} of the {chances:,} positions where it could."
        if "solved" in habit:
            sentence += " Solved means that a search has followed every line to the game's end."
    if habit and is_advice:
        counts = {
            name: Estimate(rate.times, *(rate.chances * end for end in rate.rate_interval))
            for name, rate in sorted(rates.items(), key=lambda row: -row[1].times)
            if name in faults
        }
        chart = IntervalChart("Its proven mistakes", "times in these games", counts, {0: "never"})
    rows = [
        (name, with_interval(rate, interval), f"{times:,} of {chances:,}")
        for name, (times, chances, rate, interval) in rates.items()
        if chances
    ]
    table: Table = [("slip", "rate", "times"), *rows]
    return Finding("Slips", sentence, [table if rows else "It had no chance to slip."], chart)


def of_mirrors(mirrors: Mirrors) -> Finding:
    sentence = (
        f"It does not play mirror images alike: in {mirrors.mirrored_costly.rate:.0%} of them it "
        "changes to a much better or worse move."
    )
    table: Table = [("asked again", "much better or worse", "another move")]
    for name, *rates in (
        ("in a turned or mirrored image", mirrors.mirrored_costly, mirrors.mirrored),
        ("in the same position", mirrors.reseeded_costly, mirrors.reseeded),
    ):
        table.append((name, *(with_interval(each.rate, each.rate_interval) for each in rates)))
    meaning = "Ties can explain a change: the first of two equal moves differs on a mirrored board."
    return Finding("Mirror images", sentence if mirrors.is_fault else "", [table, meaning])


def of_styles(scores: Sequence[StyleScore]) -> Finding:
    surprises = [
        f"It scores {each.score:.2f} against {each.opponent}, where its rating predicts "
        f"{each.expected:.2f}."
        for each in scores
        if each.is_surprising
    ]
    rows = [
        (
            each.opponent if each.style == each.opponent else f"{each.opponent} ({each.style})",
            with_interval(each.score, each.score_interval, ".2f"),
            with_interval(each.expected, each.expected_interval, ".2f"),
        )
        for each in scores
    ]
    table: Table = [("opponent", "score", "its rating predicts"), *rows]
    return Finding("Other styles of play", " ".join(surprises), [table])
