"""The games that a diagnosis judges, and whose moves in them."""

import heapq
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from baselines.evaluation.ledger import seat_of_first
from uttt_env.errors import InputError, check_integer, shown, unknown
from uttt_env.games.description import find_game
from uttt_env.games.game_files import read_games
from uttt_env.games.record import GameRecord
from uttt_env.kernels.random import sub_seed

_NAMES_LISTED = 10


class SeatedGame(NamedTuple):
    record: GameRecord
    seat: int  # of the player whose moves are judged
    pair: int  # the same for two games that may share an opening

    @property
    def is_forfeited(self) -> bool:
        return self.record.ending == "forfeit" and self.record.winner != self.seat


def count_games(games: Iterable[SeatedGame]) -> int:
    """A player's game against itself is listed for both seats, but is one game."""
    return len({id(game.record) for game in games})


def without_repeats(games: Iterable[SeatedGame]) -> list[SeatedGame]:
    """A game that repeats another move for move says nothing new."""
    different: dict[object, SeatedGame] = {}
    for game in games:
        different.setdefault((game.record.board, tuple(game.record.moves), game.seat), game)
    return list(different.values())


class RecordedPlayer:
    """One player's games among recorded ones: a sample of at most `most`, in whole pairs.

    who: a player's name; a colour; or, in the games of one match, 0 for its first agent and 1 for
        its second. Users know this as `side`
    """

    def __init__(
        self,
        source: str | os.PathLike[str] | Iterable[GameRecord],
        game: str | None,
        who: int | str,
        most: int,
        seed: int,
    ) -> None:
        self._who = who if isinstance(who, str) else check_integer("side", who, 0, 1)
        self._game = game
        self._match: tuple[str, str] | None = None  # its first and second agent
        self._names = Counter[str]()
        self.available = 0  # how many games the sample was drawn from

        records = read_games(source, game) if isinstance(source, str | os.PathLike) else source
        sample = heapq.nsmallest(most, self._seated(records), lambda g: sub_seed(seed, g.pair))
        if not self._names:
            raise InputError("There are no games to diagnose.")
        if not sample:
            names = [name for name, _ in self._names.most_common(_NAMES_LISTED) if name]
            raise unknown("side", who, [*names, *find_game(str(self._game)).player_names])
        self.games = sorted(sample, key=lambda seated: seated.pair)
        name, *others = {seated.record.players[seated.seat] for seated in sample}
        self.name = name if name and not others else str(who)

    def _seated(self, records: Iterable[GameRecord]) -> Iterator[SeatedGame]:
        for place, record in enumerate(records):
            if not isinstance(record, GameRecord):
                raise InputError(f"Expected a GameRecord, not {shown(record)}.")
            if self._game not in (None, record.game):
                raise InputError(f"Expected games of {self._game}, but one is of {record.game}.")
            self._game = record.game
            self._names.update(record.players)
            seats = self._seats(record)
            self.available += bool(seats)
            for seat in seats:
                yield SeatedGame(
                    record, seat, (place if record.index is None else record.index) // 2
                )

    def _seats(self, record: GameRecord) -> list[int]:
        if isinstance(self._who, int):
            return [self._seat_in_match(record, self._who)]
        wanted = self._who.lower()
        for names in (record.players, find_game(record.game).player_names):
            if seats := [seat for seat in (0, 1) if wanted and names[seat].lower() == wanted]:
                return seats
        return []

    def _seat_in_match(self, record: GameRecord, agent_number: int) -> int:
        first = seat_of_first(record.index or 0)
        agents = record.players[first], record.players[1 - first]
        self._match = self._match or agents
        if record.index is None or not all(agents) or agents != self._match:
            example = record.players[0] or find_game(record.game).player_names[0]
            raise InputError(
                "These are not the games of one match, so they have no first or second agent. "
                f"Give the side as a player's name or a colour, such as {shown(example)}."
            )
        return first ^ agent_number
