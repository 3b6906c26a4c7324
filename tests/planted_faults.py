"""Agents with one known fault each, for the tests and the benchmark of `diagnose`."""

import numpy as np

import uttt_env

RANDOM = uttt_env.make_agent("random")


def pieces_placed(positions):
    return (positions.cells() >= 0).sum(axis=(1, 2)) - 4 * (positions.game == "othello")


def in_half(positions, actions, half):
    side = positions.cells().shape[1]
    row, column = np.divmod(actions, side)
    halves = {"left": column < side // 2, "bottom": row >= (side + 1) // 2}
    return halves[half]


def has_free_move(positions):
    open_boards = positions.action_masks().reshape(-1, 3, 3, 3, 3).any(axis=(2, 4))
    return open_boards.sum(axis=(1, 2)) > 1


# For each name that a diagnosis should give: where the agent moves at random.
FAULTS = {
    "opening": lambda positions, moves: pieces_placed(positions) < 20,
    "middlegame": lambda positions, moves: pieces_placed(positions) // 20 == 1,
    "endgame": lambda positions, moves: pieces_placed(positions) >= 40,
    "first seat": lambda positions, moves: positions.to_move == 0,
    "second seat": lambda positions, moves: positions.to_move == 1,
    "left half": lambda positions, moves: in_half(positions, moves, "left"),
    "bottom half": lambda positions, moves: in_half(positions, moves, "bottom"),
    "replies to the left half": lambda positions, moves: in_half(
        positions, np.array([at.moves[-1] for at in positions]), "left"
    ),
}
# The same for kinds of position, which only one game has.
FAULTS_BY_GAME = {
    "uttt": {"a free move": lambda positions, moves: has_free_move(positions)},
    "othello": {
        "a corner on offer": lambda positions, moves: positions.action_masks()[
            :, [0, 7, 56, 63]
        ].any(axis=1)
    },
}


class Faulty(uttt_env.BatchAgent):
    """A good player, except where it has its fault."""

    def __init__(self, fault, sound="zero:8"):
        self.fault, self.sound = fault, uttt_env.make_agent(sound)

    def __str__(self):
        return "faulty"

    def act_batch(self, positions, seeds):
        moves = self.sound.act_batch(positions, seeds)
        at_random = RANDOM.act_batch(positions, seeds)
        return np.where(self.is_at_fault(positions, moves, seeds), at_random, moves)

    def is_at_fault(self, positions, moves, seeds):
        return (FAULTS | FAULTS_BY_GAME.get(positions.game, {}))[self.fault](positions, moves)


class Careless(Faulty):
    """A good player that makes half of its moves at random, wherever they fall."""

    def __init__(self):
        super().__init__(fault=None)

    def is_at_fault(self, positions, moves, seeds):
        return seeds // 2**20 % 2 == 1
