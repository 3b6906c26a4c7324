"""The agent behind a served protocol."""

from uttt_env.agents.specs import AgentLike, make_player
from uttt_env.games.description import find_game
from uttt_env.games.position import Position, position
from uttt_env.kernels.random import sub_seed


class ServedPlayer:
    def __init__(self, agent: AgentLike, game: str, seed: int) -> None:
        self.agent, self._seed = make_player(agent, game), seed
        self.game, self.start = find_game(game), position(game)

    def seed_at(self, at: Position) -> int:
        return sub_seed(self._seed, len(at.moves))

    def move(self, at: Position) -> int:
        return self.agent.act(at, seed=self.seed_at(at))
