"""A diagnosis, and what it says. Each sentence is made from the chart or table under it."""

import math
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from baselines.analysis.diagnosis.examples import Example, example_replays, example_section
from baselines.analysis.diagnosis.faults import Loss, Mirrors, Rate
from baselines.analysis.diagnosis.games import Forfeits
from baselines.analysis.diagnosis.groups import ALL_MOVES, HALVES
from baselines.analysis.diagnosis.repairs import Repair
from baselines.analysis.diagnosis.styles import StyleScore
from baselines.analysis.judging import COSTLY
from baselines.analysis.mistake import Mistake, mistake_fields, mistake_rows
from baselines.evaluation.rating.result import Rating
from baselines.evaluation.statistics import score_interval
from baselines.reports.chart import Estimate, IntervalChart
from baselines.reports.report import Code, Part, Report, Section
from baselines.reports.result import Result
from baselines.reports.tables import Rows, Table, one_line
from baselines.reports.viewer import Replay
from baselines.reports.wording import elo_range, signed
from uttt_env.errors import InputError, check_integer
from uttt_env.games.game_files import write_positions

_NEARLY_AS_MUCH = 0.75  # of the largest gain
_WEAK_JUDGE = "The judge is hardly stronger than it, so give a stronger judge."
_SHARE = (
    "A move loses some of the chance to win, as the judge sees it. A share is the agent's loss "
    "beside that of random moves in the same positions: 0% is the judge's play, and 100% is random."
)


@dataclass(frozen=True, repr=False)
class Diagnosis(Result):
    """Where an agent goes wrong. Intervals are 95%, and count each pair of games as one sample."""

    agent: str
    game: str
    judge: str
    seed: int
    games: int  # how many different games were judged
    faults: list[str]  # the names of what was found, such as "endgame" or "mirror images"
    losses: dict[str, Loss] = field(default_factory=dict)  # for "all moves", and for each group
    slips: dict[str, Rate] = field(default_factory=dict)
    mirrors: Mirrors | None = None  # None for games alone, which also give no `rating` or `styles`
    rating: Rating | None = None
    styles: list[StyleScore] = field(default_factory=list)
    # From the largest down to a loss of 0.1, each position once.
    mistakes: list[Mistake] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)  # the pictured mistakes, with their games
    notes: list[str] = field(default_factory=list)  # what was left out, and why
    repairs: dict[str, Repair] = field(default_factory=dict)  # from the largest gain down
    groups: dict[str, str] = field(default_factory=dict)  # the positions of each group, in words
    forfeits: Forfeits | None = None
    load_error: str = ""  # why an entry could not be loaded, and so played no game
    is_judge_weak: bool = False  # whether the agent is about as strong as the judge

    @property
    def summary(self) -> list[str]:
        """The answer, in a few sentences. The first is the advice."""
        said = [each.sentence for each in _findings(self) if each.sentence]
        return list(map(one_line, [*said, *_standing(self, said)]))

    def save_positions(self, path: str | os.PathLike[str], count: int | None = None) -> None:
        """Write the positions of its `count` largest mistakes, by default of all in `mistakes`.

        An environment's `position` and a match's `openings` read the file.
        """
        chosen = self.mistakes[: None if count is None else check_integer("count", count, 1, 2**31)]
        if not chosen:
            raise InputError(f"There is no position to save: no move lost {COSTLY} or more.")
        write_positions(path, (mistake.position for mistake in chosen))

    def _report(self) -> Report:
        advice, *others = findings = _findings(self)
        sections = [each.section() for each in others if each.sentence]
        if self.examples:  # They follow the advice on its moves, which comes second if it forfeits.
            sections.insert(1 if self.forfeits else 0, example_section(self.examples, self.groups))
        about = " ".join([*_standing(self, [each.sentence for each in findings]), *self.notes])
        judged = f": {self.games:,} games judged by {self.judge}" if self.losses else ""
        return Report(
            title=f"Diagnosis of {self.agent} in {self.game}{judged}",
            verdict=[one_line(advice.sentence)],
            chart=advice.chart,
            notes=[*advice.evidence, about] if about else advice.evidence,
            sections=sections,
            details=lambda: [each.section() for each in others if not each.sentence],
            games=self._replays,
        )

    def _replays(self) -> list[Replay]:
        replays = self.forfeits.causes.replays() if self.forfeits else []
        return replays + example_replays(self.examples, self.mistakes)

    def _fields(self) -> dict[str, Any]:
        fields = super()._fields() | {"summary": self.summary}
        fields["mistakes"] = list(map(mistake_fields, self.mistakes))
        fields["examples"] = [
            {"group": group, **mistake_fields(mistake), "moves": game.moves, "board": game.board}
            for group, mistake, game in self.examples
        ]
        return fields | {"forfeits": self.forfeits.as_json() if self.forfeits else None}

    def _csv_rows(self) -> Rows:
        return mistake_rows(self.mistakes)


class _Finding(NamedTuple):
    title: str
    sentence: str  # With none, the finding is only for the page's details.
    evidence: Sequence[Part]
    chart: IntervalChart | None = None

    def section(self) -> Section:
        parts = one_line(self.sentence), self.chart, *self.evidence
        return Section(self.title, [part for part in parts if part])


def advised(found: Diagnosis) -> str | None:
    """The group or the slip to work on: by the repairs; with none, a weak group, or else a slip."""
    if found.repairs:
        return _best_repair(found)
    return _weakest_group(found) or next(iter(_habits(found)), None)


def _findings(found: Diagnosis) -> list[_Finding]:
    """The advice comes first."""
    findings = [_of_forfeits(found)] if found.forfeits or found.load_error else []
    if found.repairs:
        findings += [_of_repairs(found), _of_losses(found), _of_slips(found)]
    elif advised(found) in found.slips:
        findings += [_of_slips(found), _of_losses(found)._replace(sentence="")]
    elif found.losses:
        findings += [_of_losses(found), _of_slips(found)]
    if found.mirrors:
        findings.append(_of_mirrors(found.mirrors))
    if found.styles:
        findings.append(_of_styles(found.styles))
    if halves := [name for name in found.losses if name in HALVES]:
        findings.append(_of_halves(found, halves))
    return findings


def _standing(found: Diagnosis, said: list[str]) -> list[str]:
    """How strong it is, beside the ladder and the judge."""
    sentences = []
    if rating := found.rating:
        elo = f"{rating.elo:,.0f} Elo ({elo_range(*rating.elo_interval)})"
        if rating.bound:
            elo = f"at {'least' if rating.bound == 'lower' else 'most'} {rating.elo:,.0f} Elo"
        sentences.append(f"It is rated {elo}, on the ladder where mcts:1000 is 1000.")
    if found.is_judge_weak and _WEAK_JUDGE not in said:
        sentences.append(_WEAK_JUDGE)
    return sentences


def _with_interval(value: float, interval: Sequence[float], form: str = ".0%") -> str:
    """Such as `12% (8% to 17%)`."""
    low, high = interval
    limits = f"{low:{form}} to {high:{form}}" if math.isfinite(high) else "too few games"
    return "-" if math.isnan(value) else f"{value:{form}} ({limits})"


def _charted(found: Diagnosis, names: Collection[str]) -> list[str]:
    return [name for name in names if name not in HALVES or name in found.faults]


def _key(found: Diagnosis, names: Collection[str]) -> str:
    meanings = (words for name, words in found.groups.items() if name in names)
    return f"The groups are {'; '.join(meanings)}."


def _percent_chart(
    title: str, label: str, rows: Mapping[str, Estimate], ends: tuple[str, str] = ("none", "all")
) -> IntervalChart:
    in_percent = {name: Estimate(*(100 * x for x in row)) for name, row in rows.items()}
    return IntervalChart(title, label, in_percent, {0: ends[0], 100: ends[1]})


def _gains(found: Diagnosis) -> dict[str, Estimate]:
    """The rows of the chart, from the largest gain down."""
    repairs = found.repairs
    names = sorted(_charted(found, repairs), key=lambda name: -repairs[name].gain)
    return {name: Estimate(repairs[name].gain, *repairs[name].gain_interval) for name in names}


def _best_repair(found: Diagnosis) -> str | None:
    """The largest gain that is sure. A weak spot wins a tie: a wider group may gain as much only
    because it contains that."""
    sure = {name: gain for name, gain in _gains(found).items() if gain.low > 0}
    largest = max((gain.value for gain in sure.values()), default=0)
    for name, gain in sure.items():
        is_tied = gain.high >= largest and gain.value >= _NEARLY_AS_MUCH * largest
        if is_tied and name in found.faults:
            return name
    return next(iter(sure), None)


def _gain_table(found: Diagnosis, names: Collection[str]) -> Table:
    table: Table = [("repair", "Elo gained", "of its moves")]
    for name in names:
        gain, interval, *_ = found.repairs[name]
        share = found.losses[name].moves / found.losses[ALL_MOVES].moves
        table.append((name, f"{signed(gain)} ({elo_range(*interval, signed)})", f"{share:.0%}"))
    return table


def _of_repairs(found: Diagnosis) -> _Finding:
    gains, stand_in = _gains(found), next(iter(found.repairs.values())).stand_in
    if best := _best_repair(found):
        gain = gains[best]
        others = [each for name, each in gains.items() if name != best]
        if any(each.low > 0 and each.value > gain.value for each in others):
            rank = "ties for the largest sure gain below, and it is a weak spot move by move"
        elif any(each.value >= gain.low for each in others):
            rank = "is the largest sure gain below, though another may be as large"
        else:
            rank = "is the largest sure gain below"
        sentence = (
            f"Work on {found.groups[best]}. When {stand_in} makes just those moves for it, it "
            f"gains {gain.value:,.0f} Elo ({elo_range(gain.low, gain.high)}). That {rank}."
        )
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
    evidence: list[Part] = [meaning, _key(found, gains), _gain_table(found, gains)]
    chart = IntervalChart("With better moves in one group", "Elo gained", gains, {0: "no gain"})
    return _Finding("Repairs", sentence, evidence, chart)


def _shares(found: Diagnosis) -> dict[str, Estimate]:
    """The rows go by their lower limits, since a small group's share may be high by luck."""
    losses = {name: loss for name, loss in found.losses.items() if loss.random_loss}
    names = sorted(_charted(found, losses), key=lambda name: -losses[name].share_interval[0])
    return {name: Estimate(losses[name].share, *losses[name].share_interval) for name in names}


def _weakest_group(found: Diagnosis) -> str | None:
    """The first share that is surely above that of all moves. A weak judge's errors make some
    shares too large, but no weak spot."""
    for name, share in _shares(found).items():
        usual = found.losses[ALL_MOVES].share
        is_sure = name in found.faults or (share.low > usual and not found.is_judge_weak)
        if is_sure and share.value > usual:
            return name
    return None


def _share_table(found: Diagnosis, names: Collection[str]) -> Table:
    table: Table = [("positions", "share", "moves")]
    for name in names:
        loss = found.losses[name]
        table.append((name, _with_interval(loss.share, loss.share_interval), f"{loss.moves:,}"))
    return table


def _of_losses(found: Diagnosis) -> _Finding:
    """After the repairs, which explain the groups, it only adds a weak spot if they name none."""
    shares, weakest, usual = _shares(found), _weakest_group(found), found.losses[ALL_MOVES]
    if found.repairs and (advised(found) in found.faults or weakest not in found.faults):
        sentence = ""
    elif not usual.loss or not shares:
        sentence = "The judge finds nothing to improve in these moves."
    elif weakest:
        share, *interval = shares[weakest]
        sentence = (
            f"{'It has a weak spot in' if found.repairs else 'Work on'} {found.groups[weakest]}. "
            f"There it loses {_with_interval(share, interval)} of what random moves would lose, "
            f"against {usual.share:.0%} in all its moves."
        )
    elif found.is_judge_weak:
        sentence = _WEAK_JUDGE
    else:
        sentence = (
            f"These games show no group to work on first. It loses {usual.share:.0%} of what "
            "random moves would lose, and no group below is surely worse than that. More games "
            "may show one."
        )
    label, ends = "share of a random move's loss, %", ("the judge", "random")
    chart = _percent_chart("What its moves lose", label, shares, ends)
    key = [] if found.repairs else [_key(found, shares)]
    evidence: list[Part] = [_SHARE, *key, _share_table(found, shares)] if shares else []
    return _Finding("Move by move", sentence, evidence, chart)


def _of_halves(found: Diagnosis, names: list[str]) -> _Finding:
    evidence: list[Part] = [
        "Each of these holds about half of all moves, so compare it only with its opposite. A "
        "half is where the best move lies, or for replies, where the last move lay.",
        _share_table(found, names),
    ]
    if found.repairs:
        evidence.append(_gain_table(found, names))
    return _Finding("Seats and halves of the board", "", evidence)


def _of_forfeits(found: Diagnosis) -> _Finding:
    evidence: list[Part]
    if found.forfeits:
        times, games, causes = found.forfeits
        sentence = f"Stop its forfeits first: it FORFEITS {times:,} of {games:,} games."
        rate = Estimate(times / games, *score_interval([games - times, times]))
        evidence = ["A crash, an illegal move or a broken limit forfeits the game at once."]
        evidence += causes.parts()
    else:
        sentence = "Make it load: it fails before its first move, so it would forfeit every game."
        rate, evidence = Estimate.exact(1), [Code(found.load_error)]
    chart = _percent_chart("Games that it forfeits", "% of its games", {"forfeited": rate})
    return _Finding("Forfeits", sentence, evidence, chart)


def _habits(found: Diagnosis) -> dict[str, Rate]:
    """The slips that are faults, from the most frequent down."""
    habits = [(name, rate) for name, rate in found.slips.items() if name in found.faults]
    return dict(sorted(habits, key=lambda habit: -habit[1].times))


def _of_slips(found: Diagnosis) -> _Finding:
    sentence, chart, habits = "", None, _habits(found)
    if habits:
        habit, (times, chances, *_) = next(iter(habits.items()))
        opening = "Work on this mistake: it" if habit == advised(found) else "It"
        sentence = f"{opening} {habit} in {times:,} of the {chances:,} positions where it could."
        if "solved" in habit:
            sentence += " Solved means that a search has followed every line to the game's end."
    if advised(found) in habits:
        counts = {
            name: Estimate(rate.times, *(rate.chances * end for end in rate.rate_interval))
            for name, rate in habits.items()
        }
        chart = IntervalChart("Its proven mistakes", "times in these games", counts, {0: "never"})
    rows = [
        (name, _with_interval(rate, interval), f"{times:,} of {chances:,}")
        for name, (times, chances, rate, interval) in found.slips.items()
        if chances
    ]
    table: Table = [("slip", "rate", "times"), *rows]
    return _Finding("Slips", sentence, [table if rows else "It had no chance to slip."], chart)


def _of_mirrors(mirrors: Mirrors) -> _Finding:
    sentence = (
        f"It does not play mirror images alike: in {mirrors.mirrored_costly.rate:.0%} of them it "
        "changes to a much better or worse move."
    )
    table: Table = [("asked again", "much better or worse", "another move")]
    for name, *rates in (
        ("in a turned or mirrored image", mirrors.mirrored_costly, mirrors.mirrored),
        ("in the same position", mirrors.reseeded_costly, mirrors.reseeded),
    ):
        table.append((name, *(_with_interval(each.rate, each.rate_interval) for each in rates)))
    meaning = "Ties can explain a change: the first of two equal moves differs on a mirrored board."
    return _Finding("Mirror images", sentence if mirrors.is_fault else "", [table, meaning])


def _of_styles(scores: Sequence[StyleScore]) -> _Finding:
    surprises = [
        f"It scores {each.score:.2f} against {each.opponent}, where its rating predicts "
        f"{each.expected:.2f}."
        for each in scores
        if each.is_surprising
    ]
    rows = [
        (
            each.opponent if each.style == each.opponent else f"{each.opponent} ({each.style})",
            _with_interval(each.score, each.score_interval, ".2f"),
            _with_interval(each.expected, each.expected_interval, ".2f"),
        )
        for each in scores
    ]
    table: Table = [("opponent", "score", "its rating predicts"), *rows]
    return _Finding("Other styles of play", " ".join(surprises), [table])
