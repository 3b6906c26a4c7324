"""Fixed positions with known results and known good moves, on which a model's reading is tested.

They are judged by random playouts, which need only a game's rules. That takes seconds, so those
of the built-in games are shipped. To write that file anew, run this module with `python -m`.
"""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np

from uttt_env.games.description import GAMES, Game
from uttt_env.kernels.random import derive_seeds
from uttt_env.kernels.states import DRAWN, FINISHED, random_actions

COUNT = 512
_FILE = Path(__file__).with_suffix(".npz")
_PLAYOUTS = 64  # for each move
_CLEAR = 0.6  # A position whose playouts have a mean result beyond this is won or lost.


class KnownPositions(NamedTuple):
    decided: np.ndarray  # (COUNT, words): late states; any first part has all four kinds alike
    results: np.ndarray  # (COUNT,): 1 if the mover wins there, and -1 if the mover loses
    choices: np.ndarray  # (COUNT, words): states in which it matters which move is played
    move_values: np.ndarray  # (COUNT, actions): the mean result of each move there, in percent


@functools.cache
def known_positions(game: Game) -> KnownPositions:
    with np.load(_FILE) as shipped:
        if f"{game.name} results" in shipped:
            return KnownPositions(*(shipped[f"{game.name} {n}"] for n in KnownPositions._fields))
    return find_positions(game)


def find_positions(game: Game) -> KnownPositions:
    late = _random_positions(game, 8 * COUNT, 0.65, 0.9)
    values, movers = _move_values(game, late), game.describe(late)[1]
    is_won = np.nanmean(values, axis=1) > _CLEAR
    is_lost = (np.nanmean(values, axis=1) < -_CLEAR) & (np.nanmax(values, axis=1) < -_CLEAR / 2)
    kinds = [kind & (movers == mover) for mover in (0, 1) for kind in (is_won, is_lost)]
    in_turns = np.stack([np.resize(np.flatnonzero(k), COUNT) for k in kinds if k.any()], axis=1)
    decided = in_turns.ravel()[:COUNT]

    middle = _random_positions(game, 4 * COUNT, 0.25, 0.9)
    values = _move_values(game, middle)
    choices = np.sort(np.argsort(-np.nanstd(values, axis=1), kind="stable")[:COUNT])
    percent = np.nan_to_num(100 * values[choices]).round().astype(np.int8)
    results = np.where(is_won[decided], 1, -1).astype(np.int8)
    return KnownPositions(late[decided], results, middle[choices], percent)


def _random_positions(game: Game, count: int, earliest: float, latest: float) -> np.ndarray:
    """One from each of `count` random games, between those shares of its length."""
    _, lengths = _play_out(game, np.repeat(game.start, count, axis=0))
    shares = earliest + (latest - earliest) * (np.arange(count) % 31) / 30
    states = np.repeat(game.start, count, axis=0)
    _play_out(game, states, plies=(shares * lengths).astype(int))
    return states


def _move_values(game: Game, states: np.ndarray) -> np.ndarray:
    """(B, actions): the mover's mean result after each move, or NaN if that is illegal."""
    rows, actions = game.masks(states).nonzero()
    after = states[rows]
    game.play(after, np.arange(len(after)), np.ascontiguousarray(actions))
    statuses, _ = _play_out(game, np.repeat(after, _PLAYOUTS, axis=0))
    ends, wins = statuses.reshape(-1, _PLAYOUTS), FINISHED + game.describe(states)[1][rows, None]
    values = np.full((len(states), game.action_count), np.nan)
    values[rows, actions] = np.where(ends == DRAWN, 0, np.where(ends == wins, 1, -1)).mean(axis=1)
    return values


def _play_out(
    game: Game, states: np.ndarray, plies: np.ndarray | float = np.inf
) -> tuple[np.ndarray, np.ndarray]:
    """Play random moves in place, up to `plies` in each game. Gives the statuses and the counts."""
    statuses, played = game.describe(states)[0], np.zeros(len(states), int)
    while len(rows := np.flatnonzero((statuses < FINISHED) & (played < plies))):
        actions = np.empty(len(rows), np.int64)
        seeds = derive_seeds(rows.astype(np.uint64), played[rows])
        random_actions[game.rules](states[rows], seeds, actions)
        game.play(states, rows, actions)
        statuses[rows] = game.describe(states[rows])[0]
        played[rows] += 1
    return statuses, played


if __name__ == "__main__":
    found = {name: find_positions(game)._asdict() for name, game in GAMES.items()}
    arrays = {f"{game} {name}": each for game in found for name, each in found[game].items()}
    np.savez_compressed(_FILE, **arrays)
