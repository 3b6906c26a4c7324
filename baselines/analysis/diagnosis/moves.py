"""A player's moves in many games, each beside the best move and a random one."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from baselines.analysis.diagnosis.games import SeatedGame
from baselines.analysis.diagnosis.groups import Group
from baselines.analysis.judging import COSTLY, judge_moves
from baselines.analysis.mistake import Mistake
from baselines.analysis.players import turns_of
from baselines.progress import Update
from baselines.search.agent import SearchAgent
from uttt_env.agents.scores import sample_rows
from uttt_env.games.position import Position
from uttt_env.games.position_batch import PositionBatch
from uttt_env.games.record import GameRecord
from uttt_env.kernels.random import derive_seeds
from uttt_env.threads import Workers

Columns = dict[str, np.ndarray]
_MOVES_A_JOB = 256
_ENOUGH_MOVES = 100  # to tell a player from its judge


class Setup(NamedTuple):
    """What all the steps of one diagnosis share."""

    game: str
    games: int  # how many are judged
    groups: dict[str, Group]
    judge: SearchAgent
    pool: Workers
    seed: int
    progress: bool

    def in_jobs(
        self, work: Callable[[slice], Columns], count: int, update: Update | None = None
    ) -> Columns:
        """What `work` gives for all `count` rows. `update` hears the share that is done."""
        starts, parts = range(0, count, _MOVES_A_JOB), {}
        for at, part in self.pool.run(lambda at: (at, work(slice(at, at + _MOVES_A_JOB))), starts):
            parts[at] = part
            if update:
                update(len(parts) / len(starts), "")
        return {name: np.concatenate([parts[at][name] for at in starts]) for name in parts[0]}


class JudgedMoves(NamedTuple):
    """The turns at which the player had a choice. Each field has a row for each, and a value is
    the mover's expected score."""

    positions: PositionBatch
    played: np.ndarray
    plies: np.ndarray  # the move's index in its record
    records: Sequence[GameRecord]
    pairs: np.ndarray  # the number of its pair of games, from 0
    better: np.ndarray  # the best move, which may be the one played
    best_values: np.ndarray
    losses: np.ndarray
    # The same, but below zero where the move played proved better than the judge's own. The errors
    # of a judge only ever add to `losses`, while here they cancel out.
    net_losses: np.ndarray
    random_losses: np.ndarray  # of a uniformly random move: the mean if solved, else one draw
    is_solved: np.ndarray

    def outplay_the_judge(self) -> bool:
        """Whether they beat the judge's own moves by half as much as they fell short."""
        net = self.net_losses[~self.is_solved]
        return bool(len(net) >= _ENOUGH_MOVES and -net[net < 0].sum() >= net[net > 0].sum() / 2)

    def costly_rows(self) -> np.ndarray:
        """From the largest loss down, with each position once. Of equal ones the later comes
        first: it is the easier to follow."""
        order, first_rows = np.lexsort([-self.plies, -self.losses]), dict[Position, int]()
        for row in order[self.losses[order] >= COSTLY].tolist():
            first_rows.setdefault(self.positions[row], row)
        return np.array(list(first_rows.values()), int)

    def mistake(self, row: int) -> Mistake:
        ply, played, better = int(self.plies[row]), int(self.played[row]), int(self.better[row])
        return Mistake(ply, self.positions[row], played, better, float(self.losses[row]))


def judge_games(games: Sequence[SeatedGame], setup: Setup, update: Update) -> JudgedMoves | None:
    """None if the player never had a choice."""
    turns, records, pairs = [], [], []
    for record, seat, pair in games:
        for turn in turns_of(record, seat):
            turns.append(turn)
            records.append(record)
            pairs.append(pair)
    if not turns:
        return None
    positions = PositionBatch(turn.position for turn in turns)
    played, plies = np.array([(turn.action, turn.ply) for turn in turns]).T
    seeds = derive_seeds(np.uint64(setup.seed), np.arange(len(turns)))
    at_random = sample_rows(positions.action_masks(), seeds)

    def judge(rows: slice) -> Columns:
        compared = np.column_stack([played[rows], at_random[rows]])
        judged = judge_moves(setup.judge, positions[rows], compared, setup.seed)
        found, losses, is_solved = judged.searches, judged.losses(played[rows]), judged.is_solved
        best_values = found.values[np.arange(len(found)), found.actions].astype(float)
        mean_losses = best_values - np.nanmean(found.values, axis=1)
        return {
            "better": found.actions,
            "best_values": best_values,
            "losses": losses,
            "net_losses": losses - np.where(is_solved, 0, judged.losses(judged.first_choices)),
            "random_losses": np.where(is_solved, mean_losses, judged.losses(at_random[rows])),
            "is_solved": is_solved,
        }

    numbers = np.unique(pairs, return_inverse=True)[1]
    columns = setup.in_jobs(judge, len(turns), update)
    return JudgedMoves(positions, played, plies, records, numbers, **columns)
