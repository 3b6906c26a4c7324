"""An agent's scores against players of several styles, beside what its rating predicts."""

import math
import typing
from collections.abc import Sequence
from typing import NamedTuple

from baselines.arena.analysis.diagnosis.games import SeatedGame
from baselines.arena.ledger import Ledger, seat_of_first
from baselines.arena.match import play_match
from baselines.arena.ratings.ladder import shipped_ladder
from baselines.arena.ratings.rating import place
from baselines.arena.ratings.rating_result import Rating
from baselines.arena.result import MatchResult
from baselines.arena.statistics import moments, score_interval, score_of
from uttt_env.agents.base import BatchAgent
from uttt_env.agents.specs import make_player
from uttt_env.kernels.random import sub_seed
from uttt_env.render.chart import Estimate
from uttt_env.threads import Workers

STYLES = "styles"
_FAMILIES = {
    "random": "random",
    "minimax": "look-ahead by a heuristic",
    "mc": "flat playouts",
    "mcts": "tree search by playouts",
    "zero": "a learned network",
}
# Weak players that the ladder of this version lacks, from `uttt rate SPEC --precision 30`.
LADDER_VERSION = 2
WEAK_PLAYERS = {
    "uttt": {"minimax:1": 406, "minimax:2": 957, "mc:3": 38, "mc:16": 436},
    "uttt-codingame": {"minimax:1": 243, "minimax:2": 876, "mc:3": 2, "mc:16": 340},
    "othello": {"minimax:1": 248, "minimax:2": 576, "mc:3": 261, "mc:16": 550},
}
WEAK_PLAYERS_MARGIN = 30
_PRECISION = 60  # Elo
_RATING_GAMES = 8  # at most, for each game that is judged
_LONGEST_MOVE_SECONDS = 0.0032  # of an opponent, by its own rough figure
_EVEN_MATCH = 300  # Elo
_NOTABLE_GAP = 0.05  # between the intervals of a score and of its prediction


class StyleScore(NamedTuple):
    """A result against one opponent. As in a rating, pairs of two draws are left out."""

    opponent: str
    style: str
    opponent_elo: float
    games: int
    score: float
    score_interval: tuple[float, float]
    expected: float  # what the two ratings predict
    expected_interval: tuple[float, float]

    @property
    def is_surprising(self) -> bool:
        (low, high), (least, most) = self.score_interval, self.expected_interval
        return max(low - most, least - high) > _NOTABLE_GAP


class _Opponent(NamedTuple):
    agent: BatchAgent
    style: str
    elo: Estimate


class Survey(NamedTuple):
    rating: Rating
    scores: list[StyleScore]
    games: list[SeatedGame]  # from the most even matches, where the moves decide the most
    played: int  # all the games against the styles
    forfeits: int  # how many of those the agent forfeited


def _nearest_of_each_style(game: str, elo: float) -> list[_Opponent]:
    ladder, margin = shipped_ladder(game), WEAK_PLAYERS_MARGIN
    known = {
        **{spec: Estimate(x, x - margin, x + margin) for spec, x in WEAK_PLAYERS[game].items()},
        **ladder.placed,
        # A rating is measured from the rungs, so their own error does not count against it.
        **{spec: Estimate(*[rung.value] * 3) for spec, rung in ladder.rungs.items()},
    }
    opponents = []
    for family, style in _FAMILIES.items():
        players = [
            _Opponent(make_player(spec, game), style, rating)
            for spec, rating in known.items()
            if spec.partition(":")[0] == family
        ]
        quick = [each for each in players if each.agent.seconds_per_move <= _LONGEST_MOVE_SECONDS]
        opponents.append(min(quick, key=lambda each: abs(each.elo.value - elo)))
    return opponents


def _style_score(match: MatchResult, opponent: _Opponent, own: Estimate) -> StyleScore:
    counted = typing.cast(Ledger, match.records).evidence_apart_from_draws(match.games)[0]
    theirs = opponent.elo
    lead = own.value - theirs.value
    least = lead - math.hypot(own.value - own.low, theirs.high - theirs.value)
    most = lead + math.hypot(own.high - own.value, theirs.value - theirs.low)
    return StyleScore(
        opponent=str(opponent.agent),
        style=opponent.style,
        opponent_elo=float(theirs.value),
        games=match.games,
        score=moments(counted)[1] if counted.any() else 0.5,
        score_interval=score_interval(counted) if counted.any() else (0.0, 1.0),
        expected=score_of(lead),
        expected_interval=(score_of(least), score_of(most)),
    )


def survey(
    player: BatchAgent,
    given: Sequence[BatchAgent],
    pool: Workers,
    *,
    game: str,
    games: int,
    seed: int,
    progress: bool,
) -> Survey:
    """Rate an agent, and play `games` games against each style and each `given` opponent."""

    def rate(agent: BatchAgent) -> tuple[Rating, Estimate]:
        rating = place(
            agent,
            shipped_ladder(game),
            pool,
            seed=seed,
            precision=_PRECISION,
            max_games=_RATING_GAMES * games,
            progress=progress,
        )
        return rating, Estimate(rating.elo, *rating.elo_interval)

    rating, own = rate(player)
    names = set(map(str, given))
    opponents = [o for o in _nearest_of_each_style(game, own.value) if str(o.agent) not in names]
    opponents += [_Opponent(agent, "your choice", rate(agent)[1]) for agent in given]
    matches = [
        play_match(
            (player, opponent.agent),
            pool,
            game=game,
            games=games,
            seed=sub_seed(seed, 2**32 + number),  # A rating's streams are the lowest.
            progress=progress,
        )
        for number, opponent in enumerate(opponents)
    ]

    gaps = [abs(opponent.elo.value - own.value) for opponent in opponents]
    even = [m for m, gap in zip(matches, gaps, strict=True) if gap <= max(_EVEN_MATCH, min(gaps))]
    return Survey(
        rating=rating,
        scores=[_style_score(*both, own) for both in zip(matches, opponents, strict=True)],
        games=[
            SeatedGame(
                even[index // 2 % len(even)].records[index], seat_of_first(index), index // 2
            )
            for index in range(games)
        ],
        played=sum(match.games for match in matches),
        forfeits=sum(match.forfeits_by_side[0] for match in matches),
    )
