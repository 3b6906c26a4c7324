"""The games between two agents under one seed: their openings, their ledger and their log.

Game k of a series is the same however many games are played, and in whatever groups. So a log
serves any number of games. A match is one series, and every other tool plays several.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from baselines.evaluation.jobs import Job
from baselines.evaluation.ledger import Ledger, seat_of_first
from baselines.evaluation.logged_play import LoggedPlay
from baselines.evaluation.openings import OpeningSource, choose_openings, refuses_openings
from baselines.evaluation.statistics import Sprt
from baselines.storage.log import Header, MatchLog
from baselines.storage.migrations.logs import began_without_openings, current_name
from baselines.storage.store import Store
from uttt_env.agents.base import BatchAgent
from uttt_env.files import check_same_settings
from uttt_env.games.description import find_game
from uttt_env.games.record import GameRecord
from uttt_env.kernels.random import derive_seeds, sub_seed

MAX_GAMES = 20_000_000
_OPENINGS_STREAM, _GAMES_STREAM = 0, 1  # the sub-streams of the seed


class Series:
    """With a `store`, it begins with the games of that log. Call `check_players` before any more.

    names: those of the sides in its records, if not their own
    table_names: those in the standings of its folder, if they differ again
    conditions: further settings for the log, such as a contest's limits
    """

    def __init__(
        self,
        sides: Sequence[BatchAgent],
        *,
        game: str,
        games: int,
        seed: int,
        opening_plies: int | None = None,
        openings: OpeningSource | None = None,
        shuffle_openings: bool = False,
        sprt: Sequence[float] | None = None,
        store: Store | None = None,
        names: Sequence[str] | None = None,
        table_names: Sequence[str] | None = None,
        conditions: Mapping[str, object] | None = None,
    ) -> None:
        self.sides, self.seed, self.store = sides, seed, store
        first, second = map(str, names or sides)
        self.ledger = Ledger(game, (first, second), games, None if sprt is None else Sprt(*sprt))
        self._games_seed = np.uint64(sub_seed(seed, _GAMES_STREAM))
        self._log = MatchLog(store.path) if store else None
        logged = self.header.settings if self.header else {}
        has_default_openings = opening_plies is None and openings is None
        is_tied_to_start = any(side.needs_empty_board for side in sides)
        if has_default_openings and is_tied_to_start and began_without_openings(logged):
            opening_plies = 0
        most_games = max(games, logged.get("games", 0))
        self._openings = choose_openings(
            find_game(game),
            sides,
            seed=sub_seed(seed, _OPENINGS_STREAM),
            count=(games if openings is None else most_games) // 2,
            plies=opening_plies,
            source=openings,
            shuffle=shuffle_openings,
        )
        self.ledger.takes_openings = not any(map(refuses_openings, sides))
        if store and self._log:
            settings = {
                "game": game,
                "first": first,
                "second": second,
                "games": most_games,
                "seed": seed,
                **self._openings.settings(most_games // 2),
                "sprt": None if sprt is None else list(map(float, sprt)),
                **(conditions or {}),
            }
            self._settings = json.loads(json.dumps(settings))
            self._table_names = list(table_names or (first, second))
            self._players = [store.player(side) for side in sides]
            if logged:
                self._resume(self._log, logged)

    @property
    def header(self) -> Header | None:
        return self._log.header if self._log else None

    def _resume(self, log: MatchLog, logged: dict[str, Any]) -> None:
        names = {
            side: current_name(str(logged[side]), self._settings[side])
            for side in ("first", "second")
        }
        as_far_as_logged = {
            "games": logged["games"],
            **self._openings.settings(logged["games"] // 2),
        }
        check_same_settings(log.path, logged | names, self._settings | as_far_as_logged)
        self.ledger.add(log.games())

    def check_player(self, side: int, header: Header) -> None:
        """Raise OtherPlayerError, unless the logged games are this side's own."""
        assert self.store is not None
        play = LoggedPlay(self.ledger, side, self.sides[side], self._games_seed)
        self.store.check_player(self.sides[side], header.identities[side], play)

    def check_players(self) -> None:
        if header := self.header:
            for side in (0, 1):
                self.check_player(side, header)

    def job(self, number: int, indices: np.ndarray) -> Job:
        """Some of its games. `number` is what the scheduler knows this series by."""
        seat = seat_of_first(indices)
        return Job(
            agents=self.sides,
            series=np.full(len(indices), number),
            indices=indices,
            seats=np.stack([seat, 1 - seat], axis=1),
            starts=self._openings.positions(indices // 2),
            seeds=derive_seeds(self._games_seed, indices),
        )

    def add(self, records: Sequence[GameRecord]) -> None:
        if self._log:
            identities = [player.identity() for player in self._players]
            self._log.append(Header(self._settings, self._table_names, identities), records)
        self.ledger.add(records)
