"""The arrays that users get, from `self_play`, from a data set and in the batch of a loss."""

import numpy as np

from uttt_env.games.description import Game

Columns = dict[str, np.ndarray]  # by name, each with a row for each position


def as_arrays(game: Game, columns: Columns) -> Columns:
    """From `Examples.columns`."""
    states, ends = columns["states"], columns["ends"]
    arrays = {"observations": game.observations(states), "masks": game.masks(states)}
    arrays |= {name: each for name, each in columns.items() if name not in ("states", "ends")}
    signs = (1 - 2 * game.describe(states)[1]).astype(np.int8)  # +1 where player 0 is to move
    counts, owners = game.counts(ends), _final_owners(game, ends)
    arrays["ownership"] = signs[:, None, None] * ((owners == 0).astype(np.int8) - (owners == 1))
    arrays["margins"] = signs * (counts[:, 0] - counts[:, 1]).astype(np.int8)
    return arrays


def _final_owners(game: Game, ends: np.ndarray) -> np.ndarray:
    """(count, side, side): the player who holds each cell, or who has won its small board."""
    if game.block == game.side:
        return game.cells(ends)
    across = game.side // game.block
    by_block = game.block_owners(ends).reshape(len(ends), across, across)
    return by_block.repeat(game.block, axis=1).repeat(game.block, axis=2)
