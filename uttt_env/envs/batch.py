"""The games behind the single-agent and vector environments."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from uttt_env.agents.asking import choose_at_once
from uttt_env.envs import common
from uttt_env.envs.opponents import Opponents
from uttt_env.errors import IllegalMoveError, IllegalMoveWarning, InputError, check_integer, shown
from uttt_env.games import notation
from uttt_env.games.description import SYMMETRY_COUNT, find_game
from uttt_env.games.position import Position, check_playable, origin_of, view_of, words_of
from uttt_env.games.position_batch import BatchArrays, PositionBatch, batch_from_arrays
from uttt_env.kernels import episodes
from uttt_env.kernels.episodes import (
    DONE,
    EARLIER_PLIES,
    EPISODES,
    FORFEIT,
    KEY,
    PLIES,
    SEAT,
    SEED,
    SYMMETRY,
)
from uttt_env.render.view import View

MAX_GAMES = 10_000_000
SELF_PLAY = object()  # in place of an opponent
OUTCOME_NAMES = np.array([None, "win", "draw", "loss", "forfeit"], object)


class Step(NamedTuple):
    rewards: np.ndarray
    terminated: np.ndarray
    outcomes: np.ndarray  # indices into OUTCOME_NAMES


class Batch:
    """`count` games, each between a learner and an opponent; or with the learner on both sides."""

    def __init__(
        self,
        game: str,
        count: int,
        opponent: Any,
        seat: int | str,
        opening_plies: int,
        position: Position | None,
        random_symmetry: bool,
        on_illegal: str,
    ) -> None:
        self.game = find_game(game)
        self.count = check_integer("num_envs", count, 1, MAX_GAMES)
        if isinstance(seat, bool) or seat not in (0, 1, "random"):
            raise InputError(f"seat must be 0, 1 or 'random', not {shown(seat)}.")
        self._seat = episodes.RANDOM_SEAT if seat == "random" else int(seat)
        self._opening_plies = check_integer("opening_plies", opening_plies, 0, self.game.max_plies)
        self._default_start = (
            Position(self.game, self.game.start)
            if position is None
            else check_playable(position, self.game)
        )
        self._symmetries = SYMMETRY_COUNT if random_symmetry else 1
        self._must_be_legal = common.must_be_legal(on_illegal)
        has_openings = bool(opening_plies or position)
        self.opponents = (
            None if opponent is SELF_PLAY else Opponents(self.game, count, opponent, has_openings)
        )

        self.states = np.zeros((count, len(self.game.rules.blank)), np.uint64)
        self.facts = np.zeros((count, episodes.COLUMNS), np.uint8)
        self._seeds = np.zeros((count, 3), np.uint64)
        self._moves = np.zeros((count, self.game.max_plies), np.uint8)
        self._origins = np.zeros_like(self.states)  # the states before `_moves`
        self._scratch = np.zeros(self.game.observation_shape, np.int8).ravel()
        self.started = self._awaiting_reply = False

    def set_opponent(self, opponent: Any) -> None:
        if self.opponents:
            self.opponents.replace(opponent)

    def close(self) -> None:
        if self.opponents:
            self.opponents.close()

    def seed(self, rows: np.ndarray, keys: np.ndarray) -> None:
        self._seeds[rows, KEY], self._seeds[rows, EPISODES] = keys, 0

    def restart(self, rows: np.ndarray, start: Position | None = None) -> None:
        """Begin new episodes. Call `reply` next, for those in which the opponent moves first."""
        start = start or self._default_start
        episodes.restart[self.game.rules](
            rows=rows,
            start=words_of(start),
            start_origin=origin_of(start),
            start_moves=np.array(start.moves, np.uint8),
            opening_plies=self._opening_plies,
            seat=self._seat,
            symmetries=self._symmetries,
            states=self.states,
            origins=self._origins,
            facts=self.facts,
            seeds=self._seeds,
            moves=self._moves,
        )
        if self.opponents:
            self.opponents.draw(rows, self._seeds[:, SEED])
        self.started = True

    def check_started(self) -> None:
        if not self.started:
            raise common.reset_needed("No game has begun")

    def done_rows(self) -> np.ndarray:
        """The games whose end has been reported."""
        return self.facts[:, DONE].nonzero()[0]

    def play(self, actions: np.ndarray) -> None:
        """The learner's move in each unfinished game. A refusal leaves all of them as they were."""
        self.check_started()
        if self.opponents and self._awaiting_reply:
            raise common.reset_needed("The opponent failed in the last step")
        refused, forfeits = episodes.play_learner[self.game.rules](
            actions,
            self.game.inverse_symmetries,
            self._must_be_legal,
            self.states,
            self.facts,
            self._moves,
        )
        if refused >= 0:
            subject, action = f"Game {refused}: " if self.count > 1 else "", int(actions[refused])
            if not 0 <= action < self.game.action_count:
                raise InputError(
                    f"{subject}action {action} is outside 0 to {self.game.action_count - 1}."
                )
            raise notation.illegal_move(
                self.game, words_of(self.position(refused)), action, subject
            )
        self._awaiting_reply = True
        if forfeits:
            common.warn_of_forfeit()

    def reply(self) -> None:
        """The opponent's move wherever it is to move: one call to each agent of the pool."""
        if not self.opponents:
            return
        self._awaiting_reply = True
        rows, seeds = np.empty(self.count, np.int64), np.empty(self.count, np.uint64)
        plies = np.empty(self.count, np.uint8)
        count = episodes.gather_turns(self.facts, self._seeds, rows, seeds, plies)
        for agent, places in self.opponents.groups(rows[:count]) if count else ():
            positions = self._true_positions(rows[places], plies[places])
            choices = choose_at_once(agent, positions, seeds[places])
            forfeit = episodes.play_opponent[self.game.rules](
                rows[places], choices.actions, self.states, self.facts, self._moves
            )
            if forfeit >= 0:
                fault = choices.fault(forfeit, positions)
                message = f"The opponent {agent} forfeited a game: {fault}."
                if self._must_be_legal:
                    raise IllegalMoveError(message)
                warnings.warn(message, IllegalMoveWarning, stacklevel=3)
        self._awaiting_reply = False

    def settle(self, fresh: np.ndarray | None = None) -> Step:
        """Report the games that have ended, except in the rows `fresh`, which were just reset."""
        step = Step(*(np.zeros(self.count, kind) for kind in (np.float32, bool, np.uint8)))
        episodes.settle(self.facts, *step)
        if fresh is not None and step.terminated[fresh].any():
            self.facts[fresh, DONE] = 0
            for column in step:
                column[fresh] = 0
        return step

    def observe(self, rows: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Fresh planes and int8 masks, for some rows or for all."""
        self.check_started()
        states, facts = (
            (self.states, self.facts) if rows is None else (self.states[rows], self.facts[rows])
        )
        game, count = self.game, len(states)
        planes = np.empty((count, game.side**2, game.rules.plane_count), np.int8)
        masks = np.empty((count, game.action_count), np.int8)
        episodes.observe[game.rules](
            states,
            facts,
            self.opponents is not None,
            game.inverse_symmetries,
            self._scratch,
            planes,
            masks,
        )
        return planes.reshape(count, *game.observation_shape), masks

    def seats(self) -> np.ndarray:
        """The learner's player number in each game: in self-play, that of the player to move."""
        if self.opponents:
            return self.facts[:, SEAT].astype(np.int8)
        players = self.facts[:, episodes.STATUS].astype(np.int8)
        if len(done := self.done_rows()):
            players[done] = self.game.describe(self.states[done])[1]
        return players

    def _true_positions(self, rows: np.ndarray, plies: np.ndarray) -> PositionBatch:
        arrays = BatchArrays(
            states=self.states.take(rows, axis=0),
            origins=self._origins.take(rows, axis=0),
            moves=self._moves.take(rows, axis=0),
            plies=plies,
        )
        return batch_from_arrays(self.game, arrays)

    def position(self, row: int) -> Position:
        """A game's position as the learner sees it, through the episode's symmetry."""
        self.check_started()
        rows, symmetry = np.array([row]), int(self.facts[row, SYMMETRY])
        plies = self.facts[rows, EARLIER_PLIES] + self.facts[rows, PLIES]
        position = self._true_positions(rows, plies)[0]
        return position.transformed(symmetry) if symmetry else position

    def view(self, row: int) -> View:
        position = self.position(row)
        return view_of(
            position, f"Player {position.to_move} forfeits" if self.facts[row, FORFEIT] else None
        )
