"""The players under analysis: their turns, their answers, and which of them a user means."""

import dataclasses
from typing import NamedTuple

import numpy as np

from uttt_env.agents.asking import choose
from uttt_env.agents.base import NO_ACTION, BatchAgent
from uttt_env.agents.hand_written import memory_of
from uttt_env.games.description import find_game
from uttt_env.games.position import Position
from uttt_env.games.position_batch import PositionBatch
from uttt_env.games.record import GameRecord


class Turn(NamedTuple):
    ply: int  # the move's index in its record, with any passes
    position: Position
    action: int


def with_passes(record: GameRecord) -> GameRecord:
    """A file of games may leave out forced passes."""
    return dataclasses.replace(record, moves=record.position().moves)


def turns_of(record: GameRecord, seat: int) -> list[Turn]:
    """The turns at which a player had a choice. The moves of an opening were not its own."""
    at, turns = record.position(0), []
    for ply, action in enumerate(record.position().moves):
        if ply >= record.opening_plies and at.to_move == seat and at.action_mask().sum() > 1:
            turns.append(Turn(ply, at, action))
        at = at.play(action)
    return turns


def can_be_asked(agent: BatchAgent) -> bool:
    """Whether an agent can be shown any position. An outside engine follows whole games, and so
    does an agent that has been seen to keep something between moves."""
    return agent.max_games is None and not agent.needs_empty_board and not memory_of(agent)


def legal_choices(agent: BatchAgent, positions: PositionBatch, seeds: np.ndarray) -> np.ndarray:
    """The agent's moves, with NO_ACTION where it forfeits."""
    choices = choose(agent, positions, seeds)
    return np.where(choices.are_legal(positions), choices.actions, NO_ACTION)


def seats_called(who: str, record: GameRecord) -> list[int]:
    """The seats of the players with this name; or with none, the seat of this colour."""
    for names in (record.players, find_game(record.game).player_names):
        if seats := [seat for seat in (0, 1) if who and names[seat].lower() == who.lower()]:
            return seats
    return []
