"""A person's game against an agent, for the terminal and the notebook alike."""

import secrets
from typing import NamedTuple

from baselines.games import profile_of
from uttt_env.agents.specs import AgentLike, make_agent, make_player
from uttt_env.errors import InputError, check_integer, check_seed
from uttt_env.games.description import find_game
from uttt_env.games.position import Position, position
from uttt_env.games.record import GameRecord
from uttt_env.kernels.random import sub_seed
from uttt_env.render.plain_text import printable

_ADVISER = "zero:1000"


class _Game(NamedTuple):
    """One of the person's games, as it stands."""

    number: int
    position: Position
    seed: int


class HumanGame:
    def __init__(self, opponent: AgentLike, game: str, seat: int, seed: int | None) -> None:
        self.opponent, self.seat = make_player(opponent, game), check_integer("seat", seat, 0, 1)
        self._seed = secrets.randbits(64) if seed is None else check_seed(seed)
        self.position = position(game)
        self.number = 1  # of the game on the board
        self._set_aside: list[_Game] = []
        self._finished: dict[int, GameRecord] = {}  # by number

    @property
    def finished(self) -> list[GameRecord]:
        """The games that `play` has brought to their end. Each is here once, as it last ended."""
        return list(self._finished.values())

    @property
    def _has_moved(self) -> bool:
        return len(self.position.moves) > self.seat

    @property
    def is_my_turn(self) -> bool:
        return not self.position.is_over and self.position.to_move == self.seat

    def play(self, action: int) -> None:
        self.position = self.position.play(action)
        if self.position.is_over:
            self._finished[self.number] = self.record()

    def reply(self, at: Position) -> int:
        return self.opponent.act(at, seed=sub_seed(self._seed, len(at.moves)))

    def hint(self, at: Position) -> int:
        profile = profile_of(at.game)
        adviser = _ADVISER if "zero" in profile.weights else profile.review_judge
        return make_agent(adviser).act(at, seed=self._seed)

    def restart(self) -> None:
        """Start a new game. `undo` brings the old one back."""
        if self._has_moved:
            self._set_aside.append(_Game(self.number, self.position, self._seed))
        taken = [*self._finished, *(game.number for game in self._set_aside)]
        self.number = max(taken, default=0) + 1
        self.position, self._seed = position(self.position.game), sub_seed(self._seed, 2**32)

    def undo(self) -> None:
        """Go back to the person's last real choice; or from a game's start, to the one before."""
        game, moves = find_game(self.position.game), self.position.moves
        mine = [ply for ply in range(self.seat, len(moves), 2) if moves[ply] != game.pass_action]
        if mine:
            self.position = position(game.name, moves[: mine[-1]])
        elif self._set_aside:
            self.number, self.position, self._seed = self._set_aside.pop()
        else:
            raise InputError("There is no move of yours to undo.")

    def sides(self) -> str:
        names = find_game(self.position.game).player_names
        return (
            f"You are {names[self.seat]}, and {printable(self.opponent)} is {names[1 - self.seat]}."
        )

    def news(self) -> str:
        """What the opponent has just done, and what happens next."""
        at, opponent = self.position, printable(self.opponent)
        if at.is_over:
            return self.verdict()
        if not self.is_my_turn:
            return f"{opponent} is thinking…"
        passing = [find_game(at.game).pass_action]
        if at.moves[-1:] == passing:
            done = f"{opponent} had no move, and had to pass. "
        else:
            done = f"{opponent} played {at.action_name(at.moves[-1])}. " if at.moves else ""
        must_pass = at.legal_actions() == passing
        news = done + ("You have no move, and must pass." if must_pass else "Your move.")
        if (latest := self._latest()).number != self.number:
            news += f" Undo brings back game {latest.number}."
        return news

    def verdict(self) -> str:
        if self.position.winner is None:
            return "A draw."
        return "You win." if self.position.winner == self.seat else f"{self.opponent} wins."

    def _latest(self) -> _Game:
        """The game on the board; but until the person moves in a new one, the one before."""
        if self._set_aside and not self._has_moved:
            return self._set_aside[-1]
        return _Game(self.number, self.position, self._seed)

    def record(self) -> GameRecord:
        """The person's latest game."""
        names = "you", str(self.opponent)
        players = names[::-1] if self.seat else names
        return GameRecord.from_position(self._latest().position, players=players)

    def label(self) -> str:
        """Which game `record` gives."""
        number, at, _ = self._latest()
        which = "the one on the board" if number == self.number else "the one before this"
        return f"Game {number}, {which} ({'finished' if at.is_over else 'unfinished'})"
