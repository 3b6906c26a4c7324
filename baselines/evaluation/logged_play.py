"""One side's moves in a match log, to be asked for again."""

import itertools

import numpy as np

from baselines.engines.limits import may_be_chance
from baselines.evaluation.game_loop import turn_seeds
from baselines.evaluation.ledger import Ledger, seat_of_first
from baselines.storage.same_play import FORFEIT, Play, StoredMoves, compare_play, moves_to_ask
from uttt_env.agents.base import BatchAgent
from uttt_env.agents.hand_written import MayRemember
from uttt_env.games.position_batch import PositionBatch
from uttt_env.games.record import GameRecord
from uttt_env.kernels.random import derive_seeds

_MOST_FORFEITS = 1000  # of one log, which are plenty to show that a fault is still there
_Turn = tuple[GameRecord, int]  # a game and a ply


def _has_choice(turn: _Turn) -> bool:
    record, ply = turn
    return len(record.position(ply).legal_actions()) > 1


class LoggedPlay:
    def __init__(self, ledger: Ledger, side: int, agent: BatchAgent, games_seed: np.uint64) -> None:
        self._ledger, self._side, self._agent, self._games_seed = ledger, side, agent, games_seed
        # An agent that may have a memory, or has a process for each game, is shown whole games.
        self._in_order = isinstance(agent, MayRemember) or bool(agent.max_games)
        self.turns = int(ledger.rows["moves"][:, side].sum())

    def replay(self, most_moves: int) -> Play:
        """Turns from all through the games, in which it had a choice."""
        rows, rng = self._ledger.rows, np.random.default_rng(0)
        seconds = rows["seconds"][:, self._side].sum()
        count = moves_to_ask(seconds / self.turns, self.turns, most_moves)
        turns: list[_Turn] = []
        for index in rng.permutation(np.flatnonzero(rows["played"]))[:count].tolist():
            if not self._in_order or len(turns) < count:
                turns += self._turns_in(index)
        if self._in_order:
            return self._compare(turns)
        shuffled = (turns[place] for place in rng.permutation(len(turns)))
        return self._compare(list(itertools.islice(filter(_has_choice, shuffled), count)))

    def replay_forfeits(self) -> Play:
        rows = self._ledger.rows
        lost = np.flatnonzero(rows["forfeit"] & (rows["points"] == 2 * self._side))
        turns: list[_Turn] = []
        for index in lost[:_MOST_FORFEITS].tolist():
            if not may_be_chance(self._ledger.record(index).reason):
                turns += self._turns_in(index)[0 if self._in_order else -1 :]
        return self._compare(turns)

    def _turns_in(self, index: int) -> list[_Turn]:
        """With the one in which it forfeited, unless that may have been the machine's doing."""
        record, seat = self._ledger.record(index), seat_of_first(index) ^ self._side
        would_recur = record.ending == "forfeit" and not may_be_chance(record.reason)
        plies = range(record.opening_plies, len(record.moves) + would_recur)
        starter = record.position(0).to_move
        return [(record, ply) for ply in plies if (starter + ply) % 2 == seat]

    def _compare(self, turns: list[_Turn]) -> Play:
        if not turns:
            return Play.SAME
        games = np.array([record.index for record, _ in turns])
        plies = np.array([ply for _, ply in turns])
        stored = StoredMoves(
            PositionBatch(record.position(ply) for record, ply in turns),
            turn_seeds(derive_seeds(self._games_seed, games), plies),
            np.array([[*record.moves, FORFEIT][ply] for record, ply in turns]),
            games if self._in_order else None,
        )
        return compare_play(self._agent, stored)
