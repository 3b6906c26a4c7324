"""A person's game against an agent, for the terminal and the notebook alike."""

import secrets

from baselines.arena.match import sub_seed
from uttt_env.errors import InputError, check_integer, check_seed
from uttt_env.games.description import find_game
from uttt_env.games.position import Position, position
from uttt_env.games.record import GameRecord
from uttt_env.specs import AgentLike, make_agent

_ADVISER = "zero:1000"


class Sitting:
    def __init__(self, opponent: AgentLike, game: str, seat: int, seed: int | None) -> None:
        self.opponent, self.seat = make_agent(opponent), check_integer("seat", seat, 0, 1)
        self.opponent._check_game(find_game(game))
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
        winner = self.position.winner
        return (
            "A draw."
            if winner is None
            else "You win."
            if winner == self.seat
            else f"{self.opponent} wins."
        )

    def record(self) -> GameRecord:
        at, names = self.position, ("you", str(self.opponent))
        players = names[::-1] if self.seat else names
        return GameRecord(
            at.game,
            at.moves,
            at.winner,
            "finished" if at.is_over else "unfinished",
            players=players,
        )
