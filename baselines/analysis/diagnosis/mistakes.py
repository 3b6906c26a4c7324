"""A player's largest mistakes, and the few of them that are drawn as boards."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from baselines.analysis.diagnosis.games import SeatedGame
from baselines.analysis.diagnosis.losses import ALL_MOVES
from baselines.analysis.diagnosis.moves import COSTLY, Decisions, Valuations
from baselines.analysis.mistake import Mistake
from uttt_env.games.position import Position
from uttt_env.games.record import GameRecord

_EXAMPLES, _EXAMPLES_OF_A_WEAK_SPOT = 4, 2


class Example(NamedTuple):
    group: str  # "all moves", or the weak spot that it shows
    mistake: Mistake
    record: GameRecord


def largest_mistakes(decisions: Decisions, valuations: Valuations) -> dict[int, Mistake]:
    """By the decision's row, from the largest down, with each position once.

    Of equal ones the later comes first: it is the easier to follow.
    """
    first_rows: dict[Position, int] = {}
    for row in np.lexsort([-decisions.plies, -valuations.losses]).tolist():
        if valuations.losses[row] < COSTLY:
            break
        first_rows.setdefault(decisions.positions[row], row)
    return {
        row: Mistake(
            ply=int(decisions.plies[row]),
            position=at,
            played=int(decisions.played[row]),
            better=int(valuations.better[row]),
            loss=float(valuations.losses[row]),
        )
        for at, row in first_rows.items()
    }


def choose_examples(
    mistakes: dict[int, Mistake],
    decisions: Decisions,
    games: Sequence[SeatedGame],
    weak_spots: dict[str, np.ndarray],
) -> list[Example]:
    """The worst of all, and then of each weak spot. No two come from one game."""
    examples: dict[int, Example] = {}
    for group, members in {ALL_MOVES: np.ones(len(decisions.games), bool), **weak_spots}.items():
        wanted = len(examples) + (_EXAMPLES if group == ALL_MOVES else _EXAMPLES_OF_A_WEAK_SPOT)
        for row, mistake in mistakes.items():
            number = int(decisions.games[row])
            if len(examples) < wanted and members[row] and number not in examples:
                record = games[number].record
                with_passes = dataclasses.replace(record, moves=record.position().moves)
                examples[number] = Example(group, mistake, with_passes)
    return list(examples.values())
