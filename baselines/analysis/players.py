"""The players under analysis: their names, their turns, and which of them a user means."""

from typing import NamedTuple

from uttt_env.agents.base import BatchAgent
from uttt_env.agents.hand_written import memory_of
from uttt_env.errors import InputError, check_integer, unknown
from uttt_env.games.description import find_game
from uttt_env.games.position import Position
from uttt_env.games.record import GameRecord


class Turn(NamedTuple):
    ply: int  # the move's index in its record, with any passes
    position: Position
    action: int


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


def player_label(record: GameRecord, seat: int) -> str:
    """Such as `mcts:1000 (Black)`; or only `Black`, if the record has no name."""
    colour, name = find_game(record.game).player_names[seat], record.players[seat]
    return f"{name} ({colour})" if name else colour


def find_seat(record: GameRecord, who: int | str) -> int:
    """The seat, 0 or 1, of a player who is given by seat, by name or by colour, as `side`."""
    if not isinstance(who, str):
        return check_integer("side", who, 0, 1)
    colours = find_game(record.game).player_names
    for names in (record.players, colours, ("0", "1")):
        seats = [seat for seat in (0, 1) if who and names[seat].lower() == who.lower()]
        if len(seats) == 2:
            raise InputError(f"Both players are {who}: give the side as {' or '.join(colours)}.")
        if seats:
            return seats[0]
    raise unknown("side", who, {*filter(None, record.players), *colours, "0", "1"})
