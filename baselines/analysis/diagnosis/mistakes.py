"""A player's largest mistakes, and the few of them that are drawn as boards."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from baselines.analysis.diagnosis.games import SeatedGame
from baselines.analysis.diagnosis.moves import COSTLY, Decisions, Valuations
from baselines.analysis.diagnosis.slips import SLIPS
from baselines.analysis.mistake import Mistake, mistake_frame, mistake_picture
from baselines.reports.report import Board, Section
from baselines.reports.viewer import Replay, replay_of
from uttt_env.games.description import find_game
from uttt_env.games.position import Position
from uttt_env.games.record import GameRecord

_EXAMPLES = 4


class Example(NamedTuple):
    group: str  # the group of positions or the slip that it shows, or "all moves"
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
    group: str,
    members: np.ndarray,
) -> list[Example]:
    """A group's largest mistake in each stretch of the game, from early to late, and each from
    another game. By size alone, all would be from the last moves."""
    rows = np.array([row for row in mistakes if members[row]], int)
    examples: dict[int, Example] = {}
    for stretch in np.array_split(np.argsort(decisions.plies[rows], kind="stable"), _EXAMPLES):
        for row in rows[np.sort(stretch)].tolist():
            if (number := int(decisions.games[row])) not in examples:
                record = games[number].record
                with_passes = dataclasses.replace(record, moves=record.position().moves)
                examples[number] = Example(group, mistakes[row], with_passes)
                break
    return list(examples.values())


def example_section(examples: Sequence[Example], meanings: Mapping[str, str]) -> Section:
    group, boards = examples[0].group, []
    for number, (_, mistake, _) in enumerate(examples, 1):
        ply, at, played, better, loss = mistake
        side, name = find_game(at.game).player_names[at.to_move], at.action_name
        caption = (
            f"Example {number}. Move {ply + 1}, as {side}: it played {name(played)}, and "
            f"{name(better)} was {loss:.2f} better."
        )
        boards.append(Board(mistake_picture(mistake), caption, str(at)))
    where = f"positions where it {group}" if group in SLIPS else meanings.get(group, "its games")
    meaning = (
        f"Some large mistakes in {where}, from early to late. A move "
        "that is 1 better turns a sure loss into a sure win."
    )
    return Section("Examples", [meaning, *boards])


def example_replay(number: int, example: Example, mistakes: Sequence[Mistake]) -> Replay:
    """Its game, which opens at the example. Each large mistake is marked, with the better move."""
    record, known = example.record, {(each.position, each.played): each for each in mistakes}
    replay = replay_of(record)
    for ply in range(record.opening_plies, len(record.moves)):
        if mistake := known.get((record.position(ply), record.moves[ply])):
            replay.frames[ply + 1] = mistake_frame(mistake, replay.frames[ply + 1].comment)
    move = example.mistake.ply + 1
    return replay._replace(label=f"Example {number}: see move {move}", opens_at=move)
