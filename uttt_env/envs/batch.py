"""The games behind the single-agent and vector environments."""

import dataclasses
import warnings
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Discrete

from uttt_env.agents.base import Choices
from uttt_env.agents.teams import choose_in_turn
from uttt_env.envs import common
from uttt_env.envs.opponents import Opponents, Turns
from uttt_env.envs.spaces import FORMATS
from uttt_env.envs.starts import StartSource, read_starts
from uttt_env.errors import (
    IllegalMoveError,
    IllegalMoveWarning,
    InputError,
    check_choice,
    check_integer,
    shown,
)
from uttt_env.games import notation
from uttt_env.games.description import SYMMETRY_COUNT, find_game
from uttt_env.games.position import Position, after_moves, forfeit_view, view_of, words_of
from uttt_env.games.position_batch import BatchArrays, PositionBatch, arrays_of, batch_from_arrays
from uttt_env.games.record import GameRecord
from uttt_env.kernels import episodes
from uttt_env.kernels.episodes import DONE, EARLIER_PLIES, FORFEIT, PLIES, SEAT, STEPS, SYMMETRY
from uttt_env.render.view import View

MAX_GAMES = 10_000_000
LEARNER = "learner"  # its name in records
SELF_PLAY = object()  # in place of an opponent
OUTCOME_NAMES = np.array([None, "win", "draw", "loss", "forfeit"], object)


class Step(NamedTuple):
    rewards: np.ndarray
    terminated: np.ndarray
    outcomes: np.ndarray  # indices into OUTCOME_NAMES


class Seen(NamedTuple):
    """What the learner is shown of some games."""

    planes: np.ndarray  # int8
    masks: np.ndarray  # int8
    seats: np.ndarray  # int8: its player number; in self-play, that of the player to move


class History(NamedTuple):
    """An episode for each game: all that is needed to replay it."""

    origins: np.ndarray  # (count, words) uint64: the states before `moves`
    moves: np.ndarray  # (count, max_plies) uint8
    facts: np.ndarray  # (count, COLUMNS) uint8; see `kernels.episodes`


class Batch:
    """`count` games, each between a learner and an opponent; or with the learner on both sides.

    The options are those of every single-agent and vector environment.
    """

    def __init__(
        self,
        game: str,
        count: int,
        *,
        opponent: Any = "random",
        seat: int | str = "random",
        opening_plies: int = 0,
        position: StartSource | None = None,
        random_symmetry: bool = False,
        observation_format: str = "box",
        on_illegal: str = "forfeit",
    ) -> None:
        self.game = find_game(game)
        self.count = check_integer("num_envs", count, 1, MAX_GAMES)
        if isinstance(seat, bool) or seat not in (0, 1, "random"):
            raise InputError(f"seat must be 0, 1 or 'random', not {shown(seat)}.")
        self._seat = episodes.RANDOM_SEAT if seat == "random" else int(seat)
        self._opening_plies = check_integer("opening_plies", opening_plies, 0, self.game.max_plies)
        self._starts = read_starts(position, self.game)
        self._symmetries = SYMMETRY_COUNT if random_symmetry else 1
        self._must_be_legal = common.must_be_legal(on_illegal)
        self.format = FORMATS[check_choice("observation format", observation_format, FORMATS)]
        self.observation_space = self.format.space(self.game)
        self.action_space = Discrete(self.game.action_count)
        has_openings = bool(opening_plies) or position is not None
        self.opponents = (
            None
            if opponent is SELF_PLAY
            else Opponents(self.game, count, opponent, has_openings, self.format.channels_first)
        )

        self.states = np.zeros((count, len(self.game.rules.blank)), np.uint64)
        self.facts = np.zeros((count, episodes.COLUMNS), np.uint8)
        self._seeds = np.zeros((count, 3), np.uint64)
        self._moves = np.zeros((count, self.game.max_plies), np.uint8)
        self._origins = np.zeros_like(self.states)  # the states before `_moves`
        self._last = History(*map(np.zeros_like, (self._origins, self._moves, self.facts)))
        self._scratch = np.zeros(self.game.observation_shape, np.int8).ravel()
        self.started = self._awaiting_reply = False

    def close(self) -> None:
        if self.opponents:
            self.opponents.close()

    def seed(self, rows: np.ndarray, keys: np.ndarray) -> None:
        self._seeds[rows, episodes.KEY], self._seeds[rows, episodes.EPISODES] = keys, 0

    def seed_of(self, row: int) -> int:
        return int(self._seeds[row, episodes.KEY])

    def restart(self, rows: np.ndarray, start: Position | None = None) -> None:
        """Begin new episodes. Call `reply` next, for those in which the opponent moves first."""
        starts = arrays_of(self._starts if start is None else PositionBatch([start]))
        if self.opponents:
            self.opponents.remember(rows, self.facts[:, STEPS])
        episodes.restart[self.game.rules](
            rows=rows,
            start_states=starts.states,
            start_origins=starts.origins,
            start_moves=starts.moves,
            start_plies=starts.plies,
            opening_plies=self._opening_plies,
            seat=self._seat,
            symmetries=self._symmetries,
            states=self.states,
            origins=self._origins,
            facts=self.facts,
            seeds=self._seeds,
            moves=self._moves,
            last_origins=self._last.origins,
            last_facts=self._last.facts,
            last_moves=self._last.moves,
        )
        if self.opponents:
            self.opponents.draw(rows, self._seeds[:, episodes.SEED])
        self.started = True

    def check_started(self) -> None:
        if not self.started:
            raise common.reset_needed("No game has begun")

    def done_rows(self) -> np.ndarray:
        """The games whose end has been reported."""
        return self.facts[:, DONE].view(bool).nonzero()[0]  # NumPy is quickest with bools.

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
        if count:
            turns = self.opponents.turns(rows[:count])
            rows, seeds = rows[turns.order], seeds[turns.order]
            positions = self._true_positions(rows, plies[turns.order])
            choices = choose_in_turn(turns.agents, turns.sizes, positions, seeds)
            forfeit = episodes.play_opponent[self.game.rules](
                rows, choices.actions, self.states, self.facts, self._moves
            )
            if forfeit >= 0:
                self._report_forfeits(turns, positions, choices)
        self._awaiting_reply = False

    def _report_forfeits(self, turns: Turns, positions: PositionBatch, choices: Choices) -> None:
        """Name one illegal move of each opponent that made any."""
        owners = np.repeat(np.arange(len(turns.agents)), turns.sizes)
        places = {owners[place]: place for place in np.flatnonzero(~choices.are_legal(positions))}
        for owner, place in places.items():
            fault = choices.fault(int(place), positions)
            message = f"The opponent {turns.agents[owner]} forfeited a game: {fault}."
            if self._must_be_legal:
                raise IllegalMoveError(message)
            warnings.warn(message, IllegalMoveWarning, stacklevel=4)

    def settle(self, fresh: np.ndarray | None = None) -> Step:
        """Report the games that have ended, except in the rows `fresh`, which were just reset."""
        count = self.count
        step = Step(np.zeros(count, np.float32), np.zeros(count, bool), np.zeros(count, np.uint8))
        episodes.settle(self.facts, *step)
        # Only an opponent's move can end a game that the learner has not yet seen.
        if self.opponents and fresh is not None and len(fresh) and step.terminated[fresh].any():
            self.facts[fresh, DONE] = 0
            for column in step:
                column[fresh] = 0
        return step

    def truncate(self, max_steps: int) -> np.ndarray:
        """End the episodes that have had this many steps, and return which those are."""
        truncated = self.facts[:, STEPS] >= max_steps
        self.facts[truncated, DONE] = 1
        return truncated

    def observe(self, rows: np.ndarray | None = None) -> Seen:
        """Fresh arrays, for some rows or for all."""
        self.check_started()
        states, facts = (
            (self.states, self.facts) if rows is None else (self.states[rows], self.facts[rows])
        )
        game, count = self.game, len(states)
        planes = np.empty((count, game.side**2, game.rules.plane_count), np.int8)
        masks = np.empty((count, game.action_count), np.int8)
        seats = np.empty(count, np.int8)
        episodes.observe[game.rules](
            states,
            facts,
            self.opponents is not None,
            game.inverse_symmetries,
            self._scratch,
            planes,
            masks,
            seats,
        )
        return Seen(planes.reshape(count, *game.observation_shape), masks, seats)

    def look(self, row: int) -> tuple[Any, dict[str, Any]]:
        """One game's observation and info, as the single environment gives them."""
        planes, masks, seats = self.observe(None if self.count == 1 else np.array([row]))
        info = {"action_mask": masks[0], "seat": int(seats[0])}
        if self.opponents:
            info["opponent"] = int(self.opponents.indices[row])
        return self.format.pack(planes[0], masks[0]), info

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

    def last_lengths(self, rows: np.ndarray) -> np.ndarray:
        """How many steps the episodes had that these games have just replaced."""
        return self._last.facts[rows, STEPS]

    def last_record(self, row: int) -> GameRecord | None:
        """The last episode that ended in a game, as the learner saw it."""
        is_replaced = not self.facts[row, DONE]
        history = self._last if is_replaced else History(self._origins, self._moves, self.facts)
        facts = history.facts[row].tolist()
        if not facts[STEPS]:
            return None
        moves = history.moves[row, : facts[EARLIER_PLIES] + facts[PLIES]].tolist()
        end = after_moves(self.game, history.origins[row, None].copy(), moves)
        end = end.transformed(facts[SYMMETRY]) if facts[SYMMETRY] else end
        other = self.opponents.name(row, of_last_episode=is_replaced) if self.opponents else LEARNER
        record = dataclasses.replace(
            GameRecord.from_position(end),
            players=(other, LEARNER) if facts[SEAT] else (LEARNER, other),
            opening_plies=facts[EARLIER_PLIES] + facts[episodes.RANDOM_PLIES],
        )
        if facts[FORFEIT]:
            return dataclasses.replace(
                record, winner=1 - end.to_move, ending="forfeit", reason="illegal move"
            )
        return record

    def view(self, row: int) -> View:
        position = self.position(row)
        return forfeit_view(position) if self.facts[row, FORFEIT] else view_of(position)
