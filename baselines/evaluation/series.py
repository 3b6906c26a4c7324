"""The games between two agents under one seed: their schedule, their ledger and their log.

Game k of a series is the same however many games are played, and in whatever groups. A match plays
one series from start to end. A rating plays several, a little at a time.
"""

import contextlib
import os
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from baselines.evaluation.game_loop import PlayedGames
from baselines.evaluation.jobs import Job
from baselines.evaluation.ledger import Ledger, seat_of_first
from baselines.evaluation.log import MatchLog, check_logged_play, logged_settings
from baselines.evaluation.openings import (
    GivenOpenings,
    OpeningSource,
    choose_openings,
    refuses_openings,
)
from baselines.evaluation.statistics import Sprt
from uttt_env.agents.base import BatchAgent
from uttt_env.games.description import find_game
from uttt_env.kernels.random import derive_seeds, sub_seed

MAX_GAMES = 20_000_000
_OPENINGS_STREAM, _GAMES_STREAM = 0, 1  # the sub-streams of the seed


class Series:
    """A context. With `out`, entering it resumes that log, and holds it until the exit.

    The log of an open-ended series resumes with any number of `games`.

    names: those of the sides, if not their own
    conditions: further settings for the log, such as a contest's limits
    checks_play: whether entering it calls `check_play` for both sides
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
        out: str | os.PathLike[str] | None = None,
        is_open_ended: bool = False,
        names: Sequence[str] | None = None,
        conditions: Mapping[str, object] | None = None,
        checks_play: bool = True,
    ) -> None:
        self.sides, self.out, self._checks_play = sides, out, checks_play
        first, second = map(str, names or sides)
        self.ledger = Ledger(game, (first, second), games, None if sprt is None else Sprt(*sprt))
        self._games_seed = np.uint64(sub_seed(seed, _GAMES_STREAM))
        logged = logged_settings(out)
        if any(side.needs_empty_board for side in sides) and (
            opening_plies,
            openings,
            logged.get("opening_plies"),
        ) == (None, None, 0):
            opening_plies = 0  # Earlier releases forced no openings on CodinGame's bots.
        self._openings = choose_openings(
            find_game(game),
            sides,
            seed=sub_seed(seed, _OPENINGS_STREAM),
            count=games // 2,
            plies=opening_plies,
            source=openings,
            shuffle=shuffle_openings,
        )
        self.ledger.takes_openings = not any(map(refuses_openings, sides))
        given = self._openings
        if isinstance(given, GivenOpenings) and given.follow_log(logged.get("openings")):
            self.ledger.notes.append(
                f"{out} was begun by a release that misread some of these openings, and was "
                "resumed with the same ones. For the right ones, start another log."
            )
        self._settings = {
            "game": game,
            "first": first,
            "second": second,
            "games": MAX_GAMES if is_open_ended else games,
            "seed": seed,
            **self._openings.settings,
            "sprt": None if sprt is None else list(map(float, sprt)),
            **(conditions or {}),
        }
        self._log: MatchLog | None = None
        self._held = contextlib.ExitStack()

    def __enter__(self) -> Self:
        if self.out is not None:
            fingerprints = [str(agent.fingerprint()) for agent in self.sides]
            with contextlib.ExitStack() as stack:
                log = MatchLog(self.out, self._settings | {"fingerprints": fingerprints})
                records, games = stack.enter_context(log).read(), len(self.ledger.rows)
                self.ledger.add(record for record in records if (record.index or 0) < games)
                for side in (0, 1) if self._checks_play else ():
                    self.ledger.notes += self.check_play(side)
                log.mend()
                self._log, self._held = log, stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._held.close()

    def check_play(self, side: int) -> Sequence[str]:
        """Raise ChangedAgentError if a side no longer plays as logged. Return any doubts."""
        return check_logged_play(self.ledger, side, self.sides[side], self._games_seed, self.out)

    def missing(self, games: int | None = None) -> np.ndarray:
        """The indices of the games that are still to be played, among the first `games`."""
        return np.flatnonzero(~self.ledger.rows["played"][:games])

    def job(self, indices: np.ndarray) -> Job:
        seat = seat_of_first(indices)
        return Job(
            agents=self.sides,
            numbers=indices,
            seats=np.stack([seat, 1 - seat], axis=1),
            starts=self._openings.positions(indices // 2),
            seeds=derive_seeds(self._games_seed, indices),
        )

    def add(self, indices: np.ndarray, played: PlayedGames) -> None:
        records = self.ledger.records_of(indices, played, self._openings.plies_of(indices // 2))
        if self._log:
            self._log.append(records)
        self.ledger.add(records)
