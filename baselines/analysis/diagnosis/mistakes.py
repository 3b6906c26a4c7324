"""A player's largest mistakes, and the few of them that are drawn as boards."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from baselines.analysis.diagnosis.games import SeatedGame
from baselines.analysis.diagnosis.groups import ALL_MOVES
from baselines.analysis.diagnosis.moves import COSTLY, Decisions, Valuations
from baselines.analysis.mistake import Mistake
from uttt_env.games.position import Position
from uttt_env.games.record import GameRecord

_EXAMPLES_OF_THE_FIRST_GROUP, _EXAMPLES_OF_ANOTHER = 4, 2


class Example(NamedTuple):
    group: str  # the group of positions that it is drawn from, which may be "all moves"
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


def _spread_through_the_game(rows: list[int], plies: np.ndarray, stretches: int) -> list[int]:
    """Rows of mistakes in a new order: the largest of each stretch of the game, then the second
    largest of each, and so on. By size alone, all the first would be from the last moves."""
    by_ply = np.argsort(plies[rows], kind="stable")
    ranks = np.zeros(len(rows), int)
    for places in np.array_split(by_ply, stretches):
        ranks[np.sort(places)] = np.arange(len(places))
    return [rows[place] for place in np.argsort(ranks, kind="stable")]


def choose_examples(
    mistakes: dict[int, Mistake],
    decisions: Decisions,
    games: Sequence[SeatedGame],
    groups: dict[str, np.ndarray],
) -> list[Example]:
    """Mistakes in these groups, of which the first matters most. No two come from one game."""
    examples: dict[int, Example] = {}
    for group, members in groups.items():
        count = _EXAMPLES_OF_ANOTHER if examples else _EXAMPLES_OF_THE_FIRST_GROUP
        wanted, rows = len(examples) + count, [row for row in mistakes if members[row]]
        for row in _spread_through_the_game(rows, decisions.plies, count):
            number = int(decisions.games[row])
            if len(examples) < wanted and number not in examples:
                record = games[number].record
                with_passes = dataclasses.replace(record, moves=record.position().moves)
                examples[number] = Example(group, mistakes[row], with_passes)
    if examples or ALL_MOVES in groups:
        return list(examples.values())
    return choose_examples(mistakes, decisions, games, {ALL_MOVES: decisions.games >= 0})
