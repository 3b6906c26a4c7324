"""The PettingZoo AEC environment."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium.spaces import Space
from pettingzoo import AECEnv

from uttt_env.envs import common
from uttt_env.envs.spaces import FORMATS, Actions, binary_box
from uttt_env.errors import InputError, unknown
from uttt_env.games import notation
from uttt_env.games.description import find_game, winner_of
from uttt_env.games.position import Position, forfeit_view, origin_of, view_of, words_of
from uttt_env.kernels import states as kernels
from uttt_env.render.view import View

_AGENTS = ("player_0", "player_1")


class BoardGameAEC(common.ShowsItsBoard, AECEnv):
    """Two agents, `player_0` and `player_1`, who take turns. Rewards come at the end."""

    def __init__(
        self, game: str = "uttt", render_mode: str | None = None, on_illegal: str = "forfeit"
    ) -> None:
        super().__init__()
        self._game = find_game(game)
        self._must_be_legal = common.must_be_legal(on_illegal)
        self.render_mode = common.check_render_mode(render_mode)
        name = f"{game.replace('-', '_')}_v0"
        self.metadata = {"name": name, **common.METADATA, "is_parallelizable": False}
        self.possible_agents = list(_AGENTS)
        self.observation_spaces = {agent: FORMATS["dict"].space(self._game) for agent in _AGENTS}
        self.action_spaces = {agent: Actions(self._game.action_count) for agent in _AGENTS}
        self.state_space = binary_box(
            (*self._game.observation_shape[:2], self._game.rules.plane_count + 1)
        )
        self._on_turn: str | None = None  # None unless a game is under way

    def observation_space(self, agent: str) -> Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Start a game, from `options["position"]` if that is given. Nothing in it is random."""
        start = common.start_from(options, self._game) or Position(self._game, self._game.start)
        self._words = words_of(start).copy()
        self._origin, self._moves = origin_of(start), start.moves
        self._is_forfeited = False
        self.agents = list(_AGENTS)
        self.agent_selection = self._on_turn = _AGENTS[start.to_move]
        self.rewards = dict.fromkeys(_AGENTS, 0.0)
        self._cumulative_rewards = dict.fromkeys(_AGENTS, 0.0)
        self.terminations = dict.fromkeys(_AGENTS, False)
        self.truncations = dict.fromkeys(_AGENTS, False)
        self.infos: dict[str, dict[str, Any]] = {agent: {} for agent in _AGENTS}
        if self.render_mode == "human":
            self.render()

    @property
    def position(self) -> Position:
        """The current position."""
        self._check_started()
        return Position(self._game, self._words.copy(), tuple(self._moves), self._origin)

    def _check_started(self) -> None:
        if "_words" not in vars(self):
            raise common.reset_needed("No game has begun")

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        """The planes from this agent's side, and its mask: all zeros unless it is to move."""
        game = self._game
        if agent == self._on_turn:
            planes = np.empty(game.observation_shape, np.int8)
            mask = np.empty(game.action_count, np.int8)
            kernels.observe_one[game.rules](self._words, planes, mask)
        elif agent in _AGENTS:
            waiting = agent != _AGENTS[self.position.to_move]
            planes = game.observations(self._words, waiting)[0]
            mask = np.zeros(game.action_count, np.int8)
        else:
            raise unknown("agent", agent, _AGENTS)
        return {"observation": planes, "action_mask": mask}

    def state(self) -> np.ndarray:
        """The planes from player 0's side, and a last plane that holds the player to move."""
        planes = self.observe(_AGENTS[0])["observation"]
        return np.dstack([planes, np.full(planes.shape[:2], self.position.to_move, np.int8)])

    def agent_iter(self, max_iter: int = 2**63) -> Iterator[str]:  # type: ignore[override]
        self._check_started()
        while self.agents and max_iter > 0:
            max_iter -= 1
            yield self.agent_selection

    def last(self, observe: bool = True) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._on_turn is None:
            self._check_started()
            return super().last(observe)
        agent = self._on_turn
        observation = self.observe(agent) if observe else None
        return observation, 0.0, False, self.truncations[agent], self.infos[agent]

    def step(self, action: Any) -> None:
        """Play an action or a move's name. A finished agent steps None."""
        if self._on_turn is None or (action is None and self.truncations[self._on_turn]):
            self._leave(action)
            return
        action = notation.parse_move(self._game, action)
        status = kernels.play_one[self._game.rules](self._words, action)
        if status == kernels.ILLEGAL:
            if self._must_be_legal:
                raise notation.illegal_move(self._game, self._words, action)
            common.warn_of_forfeit()
            self._is_forfeited = True
            self._finish(1 - _AGENTS.index(self._on_turn))
        else:
            self._moves.append(action)
            if status < kernels.FINISHED:
                self.agent_selection = self._on_turn = _AGENTS[status]
            else:
                self._finish(winner_of(status))
        if self.render_mode == "human":
            self.render()

    def _finish(self, winner: int | None) -> None:
        for player, agent in enumerate(_AGENTS):
            reward = 0.0 if winner is None else 1.0 if player == winner else -1.0
            self.rewards[agent] = self._cumulative_rewards[agent] = reward
            self.terminations[agent] = True
        self.agent_selection, self._on_turn = _AGENTS[self.agent_selection == _AGENTS[0]], None

    def _leave(self, action: Any) -> None:
        self._check_started()
        if not self.agents:
            raise common.reset_needed("The game is over")
        if action is not None:
            raise InputError("The game is over: the only action left is None.")
        self._on_turn = None
        self._was_dead_step(None)

    def _view(self) -> View:
        at = self.position
        return forfeit_view(at) if self._is_forfeited else view_of(at)

    def close(self) -> None:
        """There is nothing to release: no mode opens a window."""


def env(
    game: str = "uttt", render_mode: str | None = None, on_illegal: str = "forfeit"
) -> BoardGameAEC:
    """A PettingZoo AEC environment.

    An illegal move forfeits the game with a warning. With `on_illegal="raise"` it raises
    IllegalMoveError and leaves the game as it was.
    """
    return BoardGameAEC(game, render_mode, on_illegal)
