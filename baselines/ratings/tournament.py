"""Round robins and gauntlets, rated jointly."""

import itertools
import math
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from pathlib import Path

import numpy as np

from baselines.arena.match import check_games, play_match
from baselines.arena.openings import OpeningSource
from baselines.arena.result import MatchResult, match_evidence
from baselines.arena.statistics import Z95
from baselines.progress import announce_compiling
from baselines.ratings.bradley_terry import Pairing, fit_ratings
from baselines.ratings.tournament_result import Standing, TournamentResult
from uttt_env.agents.asking import closing_all
from uttt_env.agents.specs import AgentLike, make_player
from uttt_env.errors import InputError, check_integer, check_number, check_seed, shown, unknown
from uttt_env.kernels.random import sub_seed
from uttt_env.threads import Workers

MAX_PLAYERS = 200


def tournament(
    players: Sequence[AgentLike] | Mapping[str, AgentLike],
    *,
    game: str = "uttt",
    games: int = 200,
    seed: int = 0,
    gauntlet: bool = False,
    workers: int | None = None,
    opening_plies: int | None = None,
    openings: OpeningSource | None = None,
    out: str | os.PathLike[str] | None = None,
    executor: Executor | None = None,
    progress: bool = True,
    anchor: Mapping[str, float] | None = None,
    shuffle_openings: bool = False,
) -> TournamentResult:
    """Play a match between every two players; in a `gauntlet`, only between the first and each.

    A mapping names the players. `anchor` fixes the Elo of some, as in `{"mcts:1000": 1000}`;
    without it the average is 0. `out` is a folder for a resumable log of each match. The other
    options are those of `evaluate`.
    """
    if isinstance(players, str):
        raise InputError("players must be a list of agents, not one spec.")
    check_integer("The number of players", len(players), 2, MAX_PLAYERS)
    games, seed = check_games(games), check_seed(seed)
    announce_compiling(progress)
    agents = [
        make_player(player, game)
        for player in (players.values() if isinstance(players, Mapping) else players)
    ]
    names = [str(name) for name in (players if isinstance(players, Mapping) else agents)]
    names = [f"{name} #{i + 1}" if names.count(name) > 1 else name for i, name in enumerate(names)]
    if not isinstance(openings, str | os.PathLike | None):
        openings = list(openings)

    anchor = _read_anchor(anchor, names)

    matches = {}
    with closing_all(agents), Workers(workers, executor) as pool:
        for a, b in itertools.combinations(range(len(agents)), 2):
            if a == 0 or not gauntlet:
                matches[a, b] = play_match(
                    (agents[a], agents[b]),
                    pool,
                    game=game,
                    games=games,
                    seed=sub_seed(seed, a * MAX_PLAYERS + b) % 2**32,
                    opening_plies=opening_plies,
                    openings=openings,
                    shuffle_openings=shuffle_openings,
                    out=None if out is None else Path(out, f"{a + 1}-v-{b + 1}.jsonl"),
                    progress=progress,
                )
    named = {(names[a], names[b]): match for (a, b), match in matches.items()}
    return TournamentResult(game, seed, _standings(names, matches, anchor), named, anchor)


def _read_anchor(anchor: Mapping[str, float] | None, names: list[str]) -> dict[str, float] | None:
    if anchor is None:
        return None
    if not isinstance(anchor, Mapping) or not anchor:
        raise InputError(
            f'anchor must give players\' Elo, as in {{"mcts:1000": 1000}}, not {shown(anchor)}.'
        )
    for name in anchor:
        if name not in names:
            raise unknown("player to anchor", name, names)
    return {
        name: check_number(f"The Elo of {name}", elo, -1e5, 1e5) for name, elo in anchor.items()
    }


def _standings(
    names: list[str], matches: dict[tuple[int, int], MatchResult], anchor: dict[str, float] | None
) -> list[Standing]:
    pairings = [Pairing(a, b, match_evidence(match).tolist()) for (a, b), match in matches.items()]
    fixed = {names.index(name): elo for name, elo in anchor.items()} if anchor else {0: 0.0}
    fit = fit_ratings(len(names), pairings, fixed)
    centring = np.eye(len(names)) - (0 if anchor else 1 / len(names))
    elos, errors = centring @ fit.elo, np.sqrt(np.diag(centring @ fit.covariance @ centring))
    pairs = np.zeros((len(names), 5), np.int64)
    for (a, b), match in matches.items():
        pairs[a] += match.pairs
        pairs[b] += match.pairs[::-1]
    is_limited_below, is_limited_above = _limits(len(names), matches, list(fixed) if anchor else [])
    standings = []
    for player, (name, elo, error) in enumerate(
        zip(names, elos.tolist(), errors.tolist(), strict=True)
    ):
        interval = (
            elo - Z95 * error if is_limited_below[player] else -math.inf,
            elo + Z95 * error if is_limited_above[player] else math.inf,
        )
        count = int(pairs[player].sum())
        score = float(pairs[player] @ range(5) / (4 * count))
        standings.append(Standing(name, elo, interval, score, games=2 * count))
    return sorted(standings, key=lambda standing: -standing.elo)


def _limits(
    players: int, matches: dict[tuple[int, int], MatchResult], anchors: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Whether the games limit each player's rating from below, and from above.

    A point taken from someone limits a rating from below, if that player's is limited in turn.
    """
    took_a_point = np.zeros((players, players), bool)
    for (a, b), match in matches.items():
        took_a_point[a, b], took_a_point[b, a] = match.score > 0, match.score < 1
    if not anchors:
        return took_a_point.sum(axis=1) > 0, took_a_point.sum(axis=0) > 0
    below = above = np.isin(range(players), anchors)
    for _ in range(players):
        below, above = below | took_a_point @ below, above | above @ took_a_point
    return below, above
