"""The WTHOR database format (.wtb) of the Fédération Française d'Othello."""

import struct
from collections.abc import Iterator
from pathlib import Path

from uttt_env.errors import InputError
from uttt_env.games.description import find_game
from uttt_env.games.formats.replay import replayed, with_result
from uttt_env.games.formats.source import Contents
from uttt_env.games.record import GameRecord

_HEADER = struct.Struct("<4xI2xHBBxx")  # games, year, board size, game type
_GAME = struct.Struct("<HHHBB60s")  # tournament, black, white, Black's discs, in theory, moves
_NO_SQUARE = 255
_ACTIONS = bytes(
    8 * (code // 10 - 1) + code % 10 - 1
    if 1 <= code // 10 <= 8 and 1 <= code % 10 <= 8
    else _NO_SQUARE
    for code in range(256)
)


def _read(raw: bytes, index: int, year: int) -> GameRecord:
    if len(raw) < _GAME.size:
        raise InputError("The file ends before this game does: it is truncated.")
    tournament, black, white, discs, _, codes = _GAME.unpack(raw)
    actions = codes.rstrip(b"\0").translate(_ACTIONS)
    if (bad := actions.find(_NO_SQUARE)) >= 0:
        raise InputError(f"Move {bad + 1}: {codes[bad]} is not the code of a square.")
    if discs > 64:
        raise InputError(f"Black cannot have the stated score of {discs} discs.")
    players = f"player {black}", f"player {white}"  # The names are in a file of their own.
    tags = {
        "Event": f"tournament {tournament}",
        "Date": str(year),
        "Result": f"{discs}-{64 - discs}",
    }
    record = replayed(find_game("othello"), list(actions), players=players, index=index, tags=tags)
    return with_result(record, discs - 32, tags["Result"], "score")


def _entries(path: Path, count: int) -> Iterator[tuple[int, bytes]]:
    with path.open("rb") as file:
        file.seek(_HEADER.size)
        for index in range(count):
            yield index, (raw := file.read(_GAME.size))
            if len(raw) < _GAME.size:
                return
        if len(file.read(_GAME.size)) == _GAME.size:
            raise InputError(f"{path} holds more than the {count} games that its header states.")


def contents(path: Path, header: bytes) -> Contents:
    if len(header) < _HEADER.size:
        raise InputError(f"{path} is too short to be a WTHOR file.")
    count, year, side, kind = _HEADER.unpack_from(header)
    if side not in (0, 8) or kind != 0:
        raise InputError(f"{path} is not a WTHOR file of 8x8 games.")
    place = f"game {{game}} of {count}"
    return Contents(_entries(path, count), lambda raw, index: _read(raw, index, year), place)
