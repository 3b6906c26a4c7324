"""The players of a recorded game: their names, and which of them a user means."""

from uttt_env.errors import InputError, check_integer, unknown
from uttt_env.games.description import find_game
from uttt_env.games.record import GameRecord


def player_label(record: GameRecord, seat: int) -> str:
    """Such as `mcts:1000 (Black)`; or only `Black`, if the record has no name."""
    colour, name = find_game(record.game).player_names[seat], record.players[seat]
    return f"{name} ({colour})" if name else colour


def find_seat(record: GameRecord, side: int | str) -> int:
    """The seat, 0 or 1, of a player who is given by seat, by name or by colour."""
    if not isinstance(side, str):
        return check_integer("side", side, 0, 1)
    colours = find_game(record.game).player_names
    for names in (record.players, colours, ("0", "1")):
        seats = [seat for seat in (0, 1) if side and names[seat].lower() == side.lower()]
        if len(seats) == 2:
            raise InputError(f"Both players are {side}: give the side as {' or '.join(colours)}.")
        if seats:
            return seats[0]
    raise unknown("side", side, {*filter(None, record.players), *colours, "0", "1"})
