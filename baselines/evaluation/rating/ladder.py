"""The rating ladder: players of fixed strength whose Elo has been settled once, for each game."""

import functools
import itertools
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from baselines.evaluation.bradley_terry import PRIOR_DRAWS, PRIOR_PAIRS, Meetings, fit_ratings
from baselines.evaluation.ledger import Ledger
from baselines.evaluation.rating.estimate import Results, estimate_rating
from baselines.evaluation.statistics import Z95
from baselines.games import profile_of
from baselines.reports import tables
from baselines.reports.chart import Estimate
from baselines.reports.result import plain
from baselines.reports.wording import elo_range
from baselines.storage.json_files import stored_json
from baselines.storage.migrations.ladders import migrate_ladder
from uttt_env.errors import InputError
from uttt_env.files import write_atomically

FORMAT, VERSION = "uttt-env ladder", 2
ANCHOR, ANCHOR_ELO = "mcts:1000", 1000.0
_LEVEL = np.array([0, 0, 1, 0, 0])  # the count of pairs that holds those of two draws


class LadderMatch(NamedTuple):
    first: str
    second: str
    seed: int | None  # None if it is not known
    pairs: list[int]  # as in `MatchResult`
    drawn_pairs: int  # how many of the level pairs are left out, as two draws

    @property
    def counted(self) -> np.ndarray:
        """`pairs`, without those that are left out."""
        return self.pairs - self.drawn_pairs * _LEVEL


@dataclass(frozen=True, eq=False)
class Ladder:
    game: str
    ladder_version: int  # Ratings compare only within one. It is not the version of the format.
    rungs: dict[str, Estimate]  # the opponents of a rating, from the weakest up
    placed: dict[str, Estimate]  # other players, with their ratings
    ties: list[str]  # those of them whose matches helped to settle the rungs
    matches: list[LadderMatch]

    @classmethod
    def fitted(
        cls,
        game: str,
        ladder_version: int,
        rungs: list[str],
        ties: list[str],
        matches: list[LadderMatch],
    ) -> "Ladder":
        """Fit the rungs and the ties jointly, and then rate every player that is no rung."""
        numbers = {name: number for number, name in enumerate([*rungs, *ties])}
        meetings = _meetings(numbers, matches)
        fit = fit_ratings(len(numbers), meetings, {numbers[ANCHOR]: ANCHOR_ELO}, adds_draws=False)
        margins = Z95 * np.sqrt(fit.covariance.diagonal())
        ends = zip(numbers, fit.elo, fit.elo - margins, fit.elo + margins, strict=True)
        settled = {name: _rounded(*elos) for name, *elos in ends if name in rungs}
        settled = dict(sorted(settled.items(), key=lambda item: item[1].value))
        elos = np.array([rung.value for rung in settled.values()])
        players = dict.fromkeys(name for match in matches for name in (match.first, match.second))
        placed = {
            name: _rounded(*estimate_rating(_results_of(name, list(settled), matches), elos))
            for name in players
            if name not in rungs
        }
        return cls(game, ladder_version, settled, placed, ties, matches)

    @property
    def elos(self) -> np.ndarray:
        return np.array([rung.value for rung in self.rungs.values()], float)

    @property
    def ends_at_perfect_play(self) -> bool:
        return profile_of(self.game).ends_at_perfect_play

    def left_out(self, ledger: Ledger) -> int:
        """A match's pairs of two draws, unless the ladder ends at perfect play. There a draw may be
        the best result that can be had, and so says as much as a win."""
        return 0 if self.ends_at_perfect_play else ledger.drawn_pairs()

    def evidence(self, ledger: Ledger) -> tuple[np.ndarray, float]:
        """The pairs of a match that count here, and how many are left out. Repeats count once."""
        drawn, share = self.left_out(ledger), ledger.share_of_different_pairs()
        return (ledger.pairs - drawn * _LEVEL) * share, drawn * share

    @functools.cached_property
    def mcts_ratings(self) -> dict[int, float]:
        """The rating of plain MCTS by its size, rising. One simulation plays at random."""
        players = self.rungs | self.placed
        sizes = sorted(int(name[5:]) for name in players if re.fullmatch(r"mcts:\d+", name))
        elos = [players["random"].value, *(players[f"mcts:{size}"].value for size in sizes)]
        return dict(zip([1, *sizes], itertools.accumulate(elos, max), strict=True))

    def mcts_equivalent(self, elo: float) -> int:
        """The size of MCTS that has this rating, within the range that was measured."""
        sizes, ratings = np.array(list(self.mcts_ratings.items())).T
        return round(float(np.exp(np.interp(elo, ratings, np.log(sizes)))))

    def table(self) -> str:
        """Every player, from the strongest down."""
        players = sorted((self.rungs | self.placed).items(), key=lambda item: -item[1].value)
        rows = [
            (name, f"{elo:,.0f}", elo_range(low, high), "rung" if name in self.rungs else "")
            for name, (elo, low, high) in players
        ]
        header = f"{self.game}, ladder {self.ladder_version}", "Elo", "95% interval", ""
        return tables.text_table([header, *rows])

    def save(self, path: Path) -> None:
        def players(estimates: dict[str, Estimate]) -> list[dict[str, Any]]:
            return [
                plain({"agent": name, "elo": elo, "elo_interval": [low, high]})
                for name, (elo, low, high) in estimates.items()
            ]

        content = {
            "format": FORMAT,
            "version": VERSION,
            "game": self.game,
            "ladder_version": self.ladder_version,
            "ties": self.ties,
            "rungs": players(self.rungs),
            "placed": players(self.placed),
            "matches": [match._asdict() for match in self.matches],
        }
        one_entry_a_line = re.sub(r' ?(\{"(?:agent|first)")', r"\n  \1", json.dumps(content))
        write_atomically(path, one_entry_a_line + "\n")


def _meetings(numbers: dict[str, int], matches: list[LadderMatch]) -> Meetings:
    """The matches among these players, each as the independent games that are as informative.

    So a match weighs more if its pairs vary less, and has imagined draws of its own. That is part
    of the ladders' scale. A tournament must not do it, or fewer points could rank higher.
    """
    kept = [
        each for each in matches if {each.first, each.second} <= set(numbers) and any(each.counted)
    ]
    players = np.array([(numbers[match.first], numbers[match.second]) for match in kept])
    played = Meetings.of(players, True, np.array([match.counted for match in kept]), 1.0)
    score = (played.games * played.score + PRIOR_DRAWS / 2) / (played.games + PRIOR_DRAWS)
    pairs, by_formula = played.games / 2, score * (1 - score) / 2
    spread = (pairs * played.variance / by_formula + PRIOR_PAIRS) / (pairs + PRIOR_PAIRS)
    return played._replace(games=played.games / spread, score=score, variance=by_formula)


def _rounded(*elos: float) -> Estimate:
    return Estimate(*np.round(elos).tolist())


def _results_of(player: str, rungs: list[str], matches: list[LadderMatch]) -> Results:
    results = Results.none(len(rungs))
    for match in matches:
        for own, other, order in ((match.first, match.second, 1), (match.second, match.first, -1)):
            if own == player and other in rungs:
                results.counted[rungs.index(other)] += match.counted[::order]
                results.drawn[rungs.index(other)] += match.drawn_pairs
    return results


def _read_players(entries: list[dict[str, Any]]) -> dict[str, Estimate]:
    players = {}
    for entry in entries:
        low, high = entry["elo_interval"]
        players[str(entry["agent"])] = Estimate(
            float(entry["elo"]),
            -np.inf if low is None else float(low),
            np.inf if high is None else float(high),
        )
    return players


def read_ladder(path: str | os.PathLike[str]) -> Ladder:
    with stored_json(path, FORMAT, VERSION, 2**24) as stored:
        migrate_ladder(stored)
        game, version, ties = str(stored["game"]), int(stored["ladder_version"]), stored["ties"]
        matches = [LadderMatch(**match) for match in stored["matches"]]
        if "unrated_rungs" in stored:
            rungs = Ladder.fitted(game, version, stored["unrated_rungs"], ties, matches).rungs
        else:
            rungs = _read_players(stored["rungs"])
        return Ladder(game, version, rungs, _read_players(stored["placed"]), list(ties), matches)


@functools.cache
def shipped_ladder(game: str) -> Ladder:
    path = profile_of(game).ladder
    if path is None:
        raise InputError(f"No ladder is calibrated for {game}.")
    return read_ladder(path)
