"""The few mistakes that a diagnosis draws as boards, with their games."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from baselines.analysis.diagnosis.faults import SLIPS
from baselines.analysis.diagnosis.moves import JudgedMoves
from baselines.analysis.mistake import Mistake, marked_replay, mistake_board
from baselines.analysis.players import with_passes
from baselines.reports.report import Section
from baselines.reports.viewer import Replay
from uttt_env.games.record import GameRecord

_EXAMPLES = 4


class Example(NamedTuple):
    group: str  # the group of positions or the slip that it shows, or "all moves"
    mistake: Mistake
    record: GameRecord


def choose_examples(moves: JudgedMoves, group: str, rows: np.ndarray) -> list[Example]:
    """The first of these rows in each stretch of the game, from early to late, and each from
    another game. By size alone, all would be from the last moves."""
    examples: dict[int, Example] = {}
    for stretch in np.array_split(np.argsort(moves.plies[rows], kind="stable"), _EXAMPLES):
        for row in rows[np.sort(stretch)].tolist():
            if id(record := moves.records[row]) not in examples:
                examples[id(record)] = Example(group, moves.mistake(row), with_passes(record))
                break
    return list(examples.values())


def example_section(examples: Sequence[Example], meanings: Mapping[str, str]) -> Section:
    group = examples[0].group
    where = f"positions where it {group}" if group in SLIPS else meanings.get(group, "its games")
    meaning = (
        f"Some large mistakes in {where}, from early to late. A move that is 1 better turns a "
        "sure loss into a sure win."
    )
    boards = (mistake_board(each.mistake, f"Example {n}.") for n, each in enumerate(examples, 1))
    return Section("Examples", [meaning, *boards])


def example_replays(examples: Sequence[Example], mistakes: Sequence[Mistake]) -> list[Replay]:
    replays = []
    for number, (_, mistake, record) in enumerate(examples, 1):
        replay, move = marked_replay(record, mistakes), mistake.ply + 1
        replays.append(replay._replace(label=f"Example {number}: see move {move}", opens_at=move))
    return replays
