"""The speed and memory of MCTS and playouts, on one thread."""

from collections.abc import Iterator
from functools import partial
from unittest import mock

import rust_reversi

import uttt_env
from baselines.agents.mcts import MctsAgent
from baselines.agents.monte_carlo import MonteCarloAgent
from benchmarks import peers
from benchmarks.common import GAMES, Row, best_times, match, memory_growth, ratio, sample_positions

SIMULATIONS = 10_000


def _ours(positions: list[uttt_env.Position]) -> None:
    for position in positions:
        MctsAgent(SIMULATIONS).act(position)


def _open_spiel(positions: list[uttt_env.Position]) -> None:
    for state in map(peers.open_spiel_state, positions):
        peers.open_spiel_bot(state, SIMULATIONS, 0).step(state)


def _rust(positions: list[uttt_env.Position]) -> None:
    for board in map(peers.rust_board, positions):
        rust_reversi.MctsSearch(SIMULATIONS, 1.0, 10).get_move(board)


def mcts() -> Iterator[Row]:
    for game, name, peer, repeats, target in [
        ("uttt", "OpenSpiel", _open_spiel, 3, 15),
        ("othello", "rust-reversi", _rust, 5, 5),
        ("othello", "OpenSpiel", _open_spiel, 2, 150),
    ]:
        positions = sample_positions(game)
        _ours(positions)
        times = best_times(partial(_ours, positions), partial(peer, positions), repeats=repeats)
        yield ratio(
            f"{game}: MCTS simulations against {name}",
            *(len(positions) * SIMULATIONS / t for t in times),
            target,
        )


def _in_a_match(game: str, width: int) -> None:
    with mock.patch.object(MctsAgent, "width", width):
        match("mcts:1000", "mcts:1000", game=game, games=16, workers=1)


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
        together, apart = best_times(partial(_in_a_match, game, 8), partial(_in_a_match, game, 1))
        yield Row(
            f"{game}: the same, in a match of `mcts:1000` with itself", f"{apart / together:.2f}x"
        )


def memory() -> Iterator[Row]:
    for game in GAMES:
        act = f"uttt_env.make_agent('mcts:{{}}').act(uttt_env.position({game!r}))"
        each = memory_growth(act.format(10), act.format(10**7)) / 10**7
        yield Row(
            f"{game}: memory at 10 million simulations",
            f"{each:.0f} bytes each",
            "under 200",
            each < 200,
        )


MEASURES = [mcts, lanes, memory]
