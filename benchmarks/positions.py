"""Single positions, as a search that is written in plain Python uses them."""

import random
from collections.abc import Iterator
from functools import partial

import pyspiel

import uttt_env
from benchmarks.common import Row, at_most, best_times, judged, sample_positions, time_ratio

_GAMES = 500


def _our_games(start: uttt_env.Position) -> None:
    rng = random.Random(0)
    for _ in range(_GAMES):
        position = start
        while not position.is_over:
            position = position.play(rng.choice(position.legal_actions()))


def _open_spiel_games(game: pyspiel.Game) -> None:
    rng = random.Random(0)
    for _ in range(_GAMES):
        state = game.new_initial_state()
        while not state.is_terminal():
            state.apply_action(rng.choice(state.legal_actions()))


def random_games() -> Iterator[Row]:
    """OpenSpiel changes its state in place, and takes two actions for a free move."""
    ours = partial(_our_games, uttt_env.position("uttt"))
    theirs = partial(_open_spiel_games, pyspiel.load_game("ultimate_tic_tac_toe"))
    times = (seconds / _GAMES for seconds in best_times(ours, theirs, repeats=15))
    label = "uttt: the time of a random game by `legal_actions` and `play`, against OpenSpiel's"
    yield time_ratio(label, *times, 1.5)


def board_string() -> Iterator[Row]:
    positions = sample_positions("uttt") * 1000
    (seconds,) = best_times(lambda: [position.board_string() for position in positions])
    microseconds = 1e6 * seconds / len(positions)
    yield judged(
        "uttt: `board_string()`", f"{microseconds:.1f} µs", microseconds, at_most(9.6, " µs")
    )


MEASURES = [random_games, board_string]
