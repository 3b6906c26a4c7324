"""Openings as release 0.1.0 read them, so that the match logs that it began still resume.

It took no result from a game that stopped early. It also misread two of Edax's formats.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from uttt_env.games.position import Position
from uttt_env.games.record import GameRecord

Misreading = Callable[[GameRecord], list[GameRecord]]


def _as_it_is(record: GameRecord) -> list[GameRecord]:
    return [record]


def _after_an_empty_game(record: GameRecord) -> list[GameRecord]:
    """In PGN, a repeated tag began another game."""
    is_from_edax = record.tags.get("Site") == "edax"
    return [GameRecord(record.game, []), record] if is_from_edax else [record]


def _only_the_board(record: GameRecord) -> list[GameRecord]:
    """The moves after a board string were dropped."""
    return [GameRecord(record.game, [], board=record.board)]


MISREADINGS: tuple[Misreading, ...] = (_as_it_is, _after_an_empty_game, _only_the_board)


def misread(
    items: Iterable[Position | GameRecord], misreading: Misreading
) -> Iterator[Position | GameRecord]:
    for item in items:
        if not isinstance(item, GameRecord):
            yield item
        elif item.ending == "unfinished":
            yield from misreading(replace(item, winner=None, reason=""))
        else:
            yield from misreading(item)
