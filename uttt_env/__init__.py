"""Ultimate Tic-Tac-Toe and Othello: positions, environments and game records."""

from uttt_env.agents.base import Agent, AgentError, BatchAgent
from uttt_env.agents.specs import make_agent
from uttt_env.agents.text import TextAgent
from uttt_env.envs.aec import env
from uttt_env.envs.league import League
from uttt_env.envs.vector import SelfPlayVectorEnv
from uttt_env.errors import (
    IllegalMoveError,
    IllegalMoveWarning,
    InputError,
    MissingExtraError,
    NotationError,
)
from uttt_env.games.game_files import read_games, read_positions, write_games, write_positions
from uttt_env.games.position import Position, position
from uttt_env.games.position_batch import PositionBatch
from uttt_env.games.record import GameRecord
from uttt_env.games.symmetry import Symmetry

__version__ = "0.4.0"
__all__ = [
    "Agent",
    "AgentError",
    "BatchAgent",
    "GameRecord",
    "IllegalMoveError",
    "IllegalMoveWarning",
    "InputError",
    "League",
    "MissingExtraError",
    "NotationError",
    "Position",
    "PositionBatch",
    "SelfPlayVectorEnv",
    "Symmetry",
    "TextAgent",
    "env",
    "make_agent",
    "position",
    "read_games",
    "read_positions",
    "write_games",
    "write_positions",
]
