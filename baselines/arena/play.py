"""Playing some games of a match in step, so that each agent is asked for moves in batches."""

import time
from dataclasses import dataclass

import numpy as np

from uttt_env.agent import Agent, Turns
from uttt_env.games.description import Game, winner_of
from uttt_env.games.position import Position, origin_of, origin_string, words_of
from uttt_env.games.record import GameRecord
from uttt_env.kernels.cache import seconds_compiling
from uttt_env.kernels.random import derive_seeds
from uttt_env.kernels.states import FINISHED, ILLEGAL
from uttt_env.threads import raise_if_cancelled


@dataclass(frozen=True)
class Job:
    game: Game
    sides: tuple[Agent, Agent]  # the first is player 0 in games with an even index
    seed: int
    indices: list[int]
    openings: list[Position]


def play_games(job: Job) -> list[GameRecord]:
    with job.sides[0]._seated() as first, job.sides[1]._seated() as second:
        table = _Table(job)
        while (table.statuses < FINISHED).any():
            for side, agent in enumerate((first, second)):
                raise_if_cancelled()
                table.take_turns(side, agent)
    return table.records()


class _Table:
    def __init__(self, job: Job) -> None:
        self.job, count = job, len(job.indices)
        self.states = np.concatenate([words_of(opening) for opening in job.openings])
        self.statuses = job.game.describe(self.states)[0]
        self.first_seats = np.array(job.indices) % 2
        self.seeds = derive_seeds(np.uint64(job.seed), job.indices)
        self.moves = np.zeros((count, job.game.max_plies), np.uint8)
        self.plies = np.array([len(opening.moves) for opening in job.openings])
        for row, opening in enumerate(job.openings):
            self.moves[row, : self.plies[row]] = opening.moves
        self.seconds = np.zeros((count, 2))
        self.faults: dict[int, str] = {}

    def moves_of(self, row: int) -> list[int]:
        return self.moves[row, : self.plies[row]].tolist()

    def position(self, row: int) -> Position:
        words, origin = self.states[row : row + 1].copy(), origin_of(self.job.openings[row])
        return Position(self.job.game, words, tuple(self.moves_of(row)), origin)

    def take_turns(self, side: int, agent: Agent) -> None:
        game, rows = self.job.game, (self.statuses == self.first_seats ^ side).nonzero()[0]
        if not len(rows):
            return
        players, plies = self.statuses[rows], self.plies[rows]
        seeds = derive_seeds(self.seeds[rows], plies)
        began = time.perf_counter() - seconds_compiling()
        choices = agent._choose(
            Turns(game, self.states[rows], seeds, lambda i: self.position(rows[i]))
        )
        self.seconds[rows, players] += max(
            0, time.perf_counter() - seconds_compiling() - began
        ) / len(rows)

        statuses = game.play(self.states, rows, choices.actions)
        legal = statuses != ILLEGAL
        for i in (~legal).nonzero()[0].tolist():
            self.faults[rows[i]], statuses[i] = choices.fault(i, game), FINISHED + 1 - players[i]
        self.moves[rows, plies] = choices.actions  # An illegal one lies past the game's end.
        self.statuses[rows], self.plies[rows] = statuses, plies + legal

    def records(self) -> list[GameRecord]:
        first, second = map(str, self.job.sides)
        seconds = self.seconds.round(7).tolist()
        return [
            GameRecord(
                game=self.job.game.name,
                moves=self.moves_of(row),
                winner=winner_of(self.statuses[row]),
                ending="forfeit" if row in self.faults else "finished",
                reason=self.faults.get(row, ""),
                board=origin_string(opening),
                players=(second, first) if index % 2 else (first, second),
                index=index,
                opening_plies=len(opening.moves),
                seconds=(seconds[row][0], seconds[row][1]),
            )
            for row, (index, opening) in enumerate(
                zip(self.job.indices, self.job.openings, strict=True)
            )
        ]
