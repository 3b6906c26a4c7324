"""A person's game against an agent, for the terminal and the notebook alike."""

import secrets

from uttt_env.agents.specs import AgentLike, make_agent, make_player
from uttt_env.errors import InputError, check_integer, check_seed
from uttt_env.games.description import find_game
from uttt_env.games.position import Position, position
from uttt_env.games.record import GameRecord
from uttt_env.kernels.random import sub_seed

_ADVISER = "zero:1000"


class HumanGame:
    def __init__(self, opponent: AgentLike, game: str, seat: int, seed: int | None) -> None:
        self.opponent, self.seat = make_player(opponent, game), check_integer("seat", seat, 0, 1)
        self._seed = secrets.randbits(64) if seed is None else check_seed(seed)
        self.position = position(game)

    @property
    def is_my_turn(self) -> bool:
        return not self.position.is_over and self.position.to_move == self.seat

    def reply(self, at: Position) -> int:
        return self.opponent.act(at, seed=sub_seed(self._seed, len(at.moves)))

    def hint(self, at: Position) -> int:
        return make_agent(_ADVISER).act(at, seed=self._seed)

    def restart(self) -> None:
        self.position, self._seed = position(self.position.game), sub_seed(self._seed, 2**32)

    def undo(self) -> None:
        """Go back to the person's last real choice."""
        game, moves = find_game(self.position.game), self.position.moves
        mine = [ply for ply in range(self.seat, len(moves), 2) if moves[ply] != game.pass_action]
        if not mine:
            raise InputError("There is no move of yours to undo.")
        self.position = position(game.name, moves[: mine[-1]])

    def verdict(self) -> str:
        if self.position.winner is None:
            return "A draw."
        return "You win." if self.position.winner == self.seat else f"{self.opponent} wins."

    def record(self) -> GameRecord:
        names = "you", str(self.opponent)
        return GameRecord.from_position(self.position, players=names[::-1] if self.seat else names)
