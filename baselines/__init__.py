"""Baseline agents, the evaluation harness and the trainers for `uttt_env`."""

from baselines.agents.searching import SearchResult
from baselines.agents.solver import Solution, solve
from baselines.arena.endgames import EndgameAccuracy, endgame_accuracy
from baselines.arena.match import evaluate
from baselines.arena.rating import Rating, rate
from baselines.arena.result import MatchResult
from baselines.arena.review import Review, review
from baselines.arena.tournament import TournamentResult, tournament
from baselines.learn.api import Imitation, train_imitate, train_ppo, train_zero
from baselines.learn.dataset import load_dataset, make_dataset

__all__ = [
    "EndgameAccuracy",
    "Imitation",
    "MatchResult",
    "Rating",
    "Review",
    "SearchResult",
    "Solution",
    "TournamentResult",
    "endgame_accuracy",
    "evaluate",
    "load_dataset",
    "make_dataset",
    "rate",
    "review",
    "solve",
    "tournament",
    "train_imitate",
    "train_ppo",
    "train_zero",
]
