"""The speed and memory of the tree searches and of playouts, on one thread."""

from collections.abc import Callable, Iterator
from functools import partial
from unittest import mock

import numpy as np

import baselines
import uttt_env
from baselines.agents.mcts import MctsAgent
from baselines.agents.monte_carlo import MonteCarloAgent
from baselines.search.fused_search import SLOTS
from benchmarks import peers
from benchmarks.common import (
    GAMES,
    Row,
    at_least,
    at_most,
    best_times,
    judged,
    match,
    memory_growth,
    per_second,
    ratio,
    sample_positions,
)

SIMULATIONS = 10_000
_MATCH_GAMES, _MATCH_SIMULATIONS = 64, 1000
_SAMPLED_POSITIONS = 256
_PEERS = {
    "OpenSpiel": (peers.open_spiel_state, peers.open_spiel_search),
    "rust-reversi": (peers.rust_board, peers.rust_search),
}
Search = Callable[[], int]  # It returns the number of simulations that it ran.


def _rates(*searches: Search, repeats: int) -> list[float]:
    """The simulations a second of each."""
    counts: dict[Search, int] = {}

    def run(search: Search) -> None:
        counts[search] = search()

    times = best_times(*(partial(run, search) for search in searches), repeats=repeats)
    return [counts[search] / seconds for search, seconds in zip(searches, times, strict=True)]


def _peer_search(name: str, positions: list[uttt_env.Position], simulations: int) -> Search:
    """The peer's positions are set up here, so that only its search is timed."""
    set_up, search = _PEERS[name]
    return partial(search, list(map(set_up, positions)), simulations)


def _one_by_one(spec: str, positions: list[uttt_env.Position]) -> int:
    agent = uttt_env.make_agent(spec)
    return sum(int(agent.search(position).visits.sum()) for position in positions)


def mcts() -> Iterator[Row]:
    """A lone search in each of five positions."""
    for game, peer, repeats, target in [
        ("uttt", "OpenSpiel", 3, 15),
        ("othello", "rust-reversi", 5, 5),
        ("othello", "OpenSpiel", 2, 150),
    ]:
        positions = sample_positions(game)
        ours = partial(_one_by_one, f"mcts:{SIMULATIONS}", positions)
        ours()
        rates = _rates(ours, _peer_search(peer, positions, SIMULATIONS), repeats=repeats)
        yield ratio(f"{game}: MCTS simulations against {peer}", *rates, target)


def _with_itself(spec: str, game: str, games: int) -> baselines.MatchResult:
    return match(spec, spec, game=game, games=games, workers=1)


def _choices_in(result: baselines.MatchResult) -> list[uttt_env.Position]:
    """The positions of a match in which a player had more than one move."""
    searched = (
        record.position(ply)
        for record in result.records
        for ply in range(record.opening_plies, len(record.moves))
    )
    return [position for position in searched if len(position.legal_actions()) > 1]


def _sample_of(positions: list[uttt_env.Position]) -> list[uttt_env.Position]:
    rows = np.random.default_rng(0).choice(len(positions), _SAMPLED_POSITIONS, replace=False)
    return [positions[row] for row in rows]


def _whole_games(game: str, peer: str, target: float) -> Row:
    spec = f"mcts:{_MATCH_SIMULATIONS}"
    choices = _choices_in(_with_itself(spec, game, _MATCH_GAMES))

    def ours() -> int:
        """Forced moves are neither searched nor counted."""
        _with_itself(spec, game, _MATCH_GAMES)
        return _MATCH_SIMULATIONS * len(choices)

    theirs = _peer_search(peer, _sample_of(choices), _MATCH_SIMULATIONS)
    label = f"{game}: simulations in a match of `{spec}` with itself, against {peer}"
    return ratio(label, *_rates(ours, theirs, repeats=3), target)


def whole_games() -> Iterator[Row]:
    """Our time is that of a whole match. The peer searches a sample of that match's positions."""
    yield _whole_games("uttt", "OpenSpiel", 32)
    yield _whole_games("othello", "rust-reversi", 12)


def zero() -> Iterator[Row]:
    """Lone searches, in positions from the network's own games. A proof ends a search early."""
    for game in GAMES:
        positions = _sample_of(_choices_in(_with_itself("zero:16", game, _MATCH_GAMES)))
        (rate,) = _rates(partial(_one_by_one, "zero:1000", positions), repeats=3)
        label = f"{game}: simulations of `zero:1000`"
        yield judged(label, per_second(rate), rate / 1e3, at_least(390, "k/s"))


def _in_a_match(game: str, width: int) -> None:
    with mock.patch.object(MctsAgent, "width", width):
        _with_itself("mcts:1000", game, 16)


def lanes() -> Iterator[Row]:
    for game, target in zip(GAMES, (1.5, 2), strict=True):
        start, wide, narrow = uttt_env.position(game), MonteCarloAgent(1000), MonteCarloAgent(1000)
        narrow.width = 1
        playouts = wide.search(start).visits.sum()
        times = best_times(partial(wide.act, start), partial(narrow.act, start), repeats=20)
        yield ratio(
            f"{game}: playouts side by side, against one at a time",
            *(playouts / t for t in times),
            target,
        )
        together, apart = best_times(
            partial(_in_a_match, game, SLOTS), partial(_in_a_match, game, 1)
        )
        yield Row(
            f"{game}: the same, in a match of `mcts:1000` with itself", f"{apart / together:.2f}x"
        )


def memory() -> Iterator[Row]:
    for game in GAMES:
        act = f"uttt_env.make_agent('mcts:{{}}').act(uttt_env.position({game!r}))"
        each = memory_growth(act.format(10), act.format(10**7)) / 10**7
        label = f"{game}: memory at 10 million simulations"
        yield judged(label, f"{each:.0f} bytes each", each, at_most(200, " bytes"))


MEASURES = [mcts, whole_games, zero, lanes, memory]
