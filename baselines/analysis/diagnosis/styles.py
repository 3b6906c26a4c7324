"""An agent's scores against players of several styles, beside what its rating predicts.

Some opponents defy ratings themselves: Othello's minimax does nearly as well against strong MCTS as
against weak. So where a score is far from its prediction, the ladder's nearest rung plays the same
match. The score is a surprise only if it is far from that peer's too.
"""

import functools
import itertools
import math
import typing
from collections.abc import Sequence
from typing import NamedTuple

from baselines.analysis.diagnosis.games import Forfeits, Played, SeatedGame
from baselines.analysis.diagnosis.intervals import difference, widening_for
from baselines.analysis.diagnosis.moves import Setup
from baselines.evaluation.ledger import Ledger, seat_of_first
from baselines.evaluation.match import play_match
from baselines.evaluation.match_result import MatchResult
from baselines.evaluation.rating.ladder import shipped_ladder
from baselines.evaluation.rating.rate import place
from baselines.evaluation.rating.result import Rating
from baselines.evaluation.statistics import elo_of, moments, score_interval, score_of
from baselines.evaluation.tournament.losses import Losses
from baselines.games import profile_of
from baselines.reports.chart import Estimate
from baselines.reports.wording import listed
from uttt_env.agents.base import BatchAgent
from uttt_env.agents.specs import make_player
from uttt_env.kernels.random import sub_seed

_FAMILIES = {
    "random": "random",
    "minimax": "look-ahead by a heuristic",
    "mc": "flat playouts",
    "mcts": "tree search by playouts",
    "zero": "a learned network",
}
WEAK_PLAYERS_MARGIN = 30  # Elo: the precision of a profile's weak players
_PRECISION = 60  # Elo
_RATING_GAMES = 8  # at most, for each game that is judged
_LONGEST_MOVE_SECONDS = 0.0032  # of an opponent, by its own rough figure
_EVEN_MATCH = 300  # Elo
_NOTABLE_GAP = 0.05  # between a score and its prediction


class StyleScore(NamedTuple):
    """A result against one opponent. It counts the pairs of games that a rating does."""

    opponent: str
    style: str
    opponent_elo: float
    games: int
    score: float
    score_interval: tuple[float, float]
    expected: float  # what the two ratings predict
    expected_interval: tuple[float, float]
    peer: str | None = None  # the rung that played the same match, if the two are far apart
    peer_score: float | None = None
    is_surprising: bool = False  # whether the score is far from the peer's too


class _Opponent(NamedTuple):
    agent: BatchAgent
    style: str
    elo: Estimate


class Survey(NamedTuple):
    rating: Rating
    scores: list[StyleScore]
    played: Played  # Its games are from the most even matches, where the moves decide the most.


def _nearest_of_each_style(game: str, elo: float) -> list[_Opponent]:
    ladder, weak, margin = shipped_ladder(game), profile_of(game).weak_players, WEAK_PLAYERS_MARGIN
    known = {
        **{spec: Estimate(x, x - margin, x + margin) for spec, x in weak.items()},
        **ladder.placed,
        # A rating is measured from the rungs, so their own error does not count against it.
        **{spec: Estimate.exact(rung.value) for spec, rung in ladder.rungs.items()},
    }
    opponents = []
    for family, style in _FAMILIES.items():
        players = [
            _Opponent(make_player(spec, game), style, rating)
            for spec, rating in known.items()
            if spec.partition(":")[0] == family
        ]
        quick = [each for each in players if each.agent.seconds_per_move <= _LONGEST_MOVE_SECONDS]
        if quick:
            opponents.append(min(quick, key=lambda each: abs(each.elo.value - elo)))
    return opponents


def _score(match: MatchResult) -> Estimate:
    ledger = typing.cast(Ledger, match.records)
    counted, _ = shipped_ladder(match.game).evidence(ledger)
    if not counted.any():
        return Estimate(0.5, 0.0, 1.0)
    return Estimate(moments(counted)[1], *score_interval(counted))


def _prediction_by_peer(own: Estimate, peer_elo: float, peer_score: Estimate) -> Estimate:
    """A peer's score, moved by the small difference of the two ratings."""
    value, low, high = (score_of(elo_of(score) + own.value - peer_elo) for score in peer_score)
    least, most = (score_of(elo_of(value) + end - own.value) for end in (own.low, own.high))
    if math.isnan(least + most):  # The rating is only a bound, and the score is 0 or 1.
        return Estimate(value, 0.0, 1.0)
    return Estimate(
        value,
        value - math.hypot(value - low, value - least),
        value + math.hypot(high - value, most - value),
    )


def _departure(score: Estimate, expected: Estimate, opponents: int) -> int:
    """+1 if a score is surely well above its prediction, -1 if well below, and else 0."""
    gap = difference(score, expected, widening_for(2 * opponents))
    return int(gap.low > _NOTABLE_GAP) - int(gap.high < -_NOTABLE_GAP)


def _forfeits(rating: Rating, matches: Sequence[MatchResult]) -> Forfeits | None:
    """A rating keeps no games to show, so its forfeits count only if the matches have none."""
    losses = Losses()
    for match in matches:
        for index, record in enumerate(match.records if match.forfeits else ()):
            if record.winner == 1 - seat_of_first(index):
                losses.add(record)
    in_rating = Forfeits(rating.forfeits, rating.games, Losses()) if rating.forfeits else None
    return Forfeits.of(losses, sum(match.games for match in matches)) or in_rating


def survey(player: BatchAgent, name: str, given: Sequence[BatchAgent], setup: Setup) -> Survey:
    """Rate an agent, and play a match against each style and each `given` opponent."""
    game, games, pool, seed = setup.game, setup.games, setup.pool, setup.seed
    ladder, progress = shipped_ladder(game), setup.progress
    rate = functools.partial(
        place, seed=seed, precision=_PRECISION, max_games=_RATING_GAMES * games, progress=progress
    )

    def play(agent: BatchAgent, label: str, number: int) -> MatchResult:
        sides = agent, opponents[number].agent
        stream = sub_seed(seed, 2**32 + number)  # A rating's streams are the lowest.
        names = label, str(sides[1])
        return play_match(
            sides, pool, names=names, game=game, games=games, seed=stream, progress=progress
        )

    def is_itself(opponent: BatchAgent) -> bool:
        """Only a built-in player's name says all about it."""
        is_built_in = str(opponent).partition(":")[0] in _FAMILIES
        is_alike = type(opponent) is type(player) and str(opponent) == str(player)
        return opponent is player or (is_built_in and is_alike)

    def compare(number: int) -> StyleScore:
        agent, style, opponents_elo = opponents[number]
        score = _score(matches[number])
        expected = Estimate(*map(score_of, difference(own, opponents_elo)))
        if is_itself(agent):  # Two ratings of one player differ only by their errors.
            expected, opponents_elo = Estimate.exact(0.5), own
        found = StyleScore(
            opponent=str(agent),
            style=style,
            opponent_elo=float(opponents_elo.value),
            games=games,
            score=score.value,
            score_interval=(score.low, score.high),
            expected=expected.value,
            expected_interval=(expected.low, expected.high),
        )
        if is_itself(agent) or not (direction := _departure(score, expected, len(opponents))):
            return found
        rungs = ladder.rungs
        peer = min(rungs, key=lambda rung: abs(rungs[rung].value - own.value))
        peer_score = _score(play(make_player(peer, game), peer, number))
        by_peer = _prediction_by_peer(own, rungs[peer].value, peer_score)
        is_surprising = _departure(score, by_peer, len(opponents)) == direction
        return found._replace(peer=peer, peer_score=peer_score.value, is_surprising=is_surprising)

    rating = rate(player, ladder, pool, name=name)
    own, names = Estimate(rating.elo, *rating.elo_interval), set(map(str, given))
    opponents = [o for o in _nearest_of_each_style(game, own.value) if str(o.agent) not in names]
    for agent in given:
        rated = rating if agent is player else rate(agent, ladder, pool)
        opponents.append(_Opponent(agent, "your choice", Estimate(rated.elo, *rated.elo_interval)))
    matches = [play(player, name, number) for number in range(len(opponents))]

    gaps = [abs(opponent.elo.value - own.value) for opponent in opponents]
    even = [number for number, gap in enumerate(gaps) if gap <= max(_EVEN_MATCH, min(gaps))]
    even = even[: games // 2]
    judged = [
        SeatedGame(match.records[index], seat_of_first(index), pair)
        for pair, match in zip(range(games // 2), itertools.cycle(matches[n] for n in even))
        for index in (2 * pair, 2 * pair + 1)
    ]
    note = f"The judged games are against {listed([str(opponents[n].agent) for n in even])}."
    played = Played(name, judged, _forfeits(rating, matches), [note])
    return Survey(rating, list(map(compare, range(len(opponents)))), played)
