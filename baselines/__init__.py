"""Baseline agents, the evaluation harness and the trainers for `uttt_env`."""

from baselines.arena.analysis.endgames import EndgameAccuracy, endgame_accuracy
from baselines.arena.analysis.review import Mistake, Review, review
from baselines.arena.match import evaluate
from baselines.arena.ratings.rating import Rating, rate
from baselines.arena.ratings.tournament import Standing, TournamentResult, tournament
from baselines.arena.result import MatchResult
from baselines.arena.statistics import Sprt
from baselines.learn.api import Imitation, train_imitate, train_ppo, train_zero
from baselines.learn.dataset import load_dataset, make_dataset
from baselines.learn.league_settings import train_league
from baselines.models.snapshot import snapshot
from baselines.search.agent import SearchAgent
from baselines.search.results import SearchBatch, SearchResult
from baselines.search.solver import Solution, solve

__all__ = [
    "EndgameAccuracy",
    "Imitation",
    "MatchResult",
    "Mistake",
    "Rating",
    "Review",
    "SearchAgent",
    "SearchBatch",
    "SearchResult",
    "Solution",
    "Sprt",
    "Standing",
    "TournamentResult",
    "endgame_accuracy",
    "evaluate",
    "load_dataset",
    "make_dataset",
    "rate",
    "review",
    "snapshot",
    "solve",
    "tournament",
    "train_imitate",
    "train_league",
    "train_ppo",
    "train_zero",
]
