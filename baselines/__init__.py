"""Baseline agents, the evaluation harness and the trainers for `uttt_env`."""

from baselines import notebook as notebook
from baselines.analysis.diagnosis.diagnose import diagnose
from baselines.analysis.diagnosis.result import Diagnosis
from baselines.analysis.endgames import EndgameAccuracy, endgame_accuracy
from baselines.analysis.exploit.exploit import exploit
from baselines.analysis.exploit.result import ExploitResult
from baselines.analysis.mistake import Mistake
from baselines.analysis.review import Review, review
from baselines.evaluation.comparison.compare import compare
from baselines.evaluation.comparison.result import (
    Comparison,
    Difference,
    HeadToHead,
    Recipe,
    RecipeStep,
)
from baselines.evaluation.match import evaluate
from baselines.evaluation.match_result import MatchResult
from baselines.evaluation.rating.rate import rate
from baselines.evaluation.rating.result import Rating, RungScore
from baselines.evaluation.statistics import Sprt
from baselines.evaluation.tournament.result import TournamentResult
from baselines.evaluation.tournament.saved_games import standings
from baselines.evaluation.tournament.standings import Standing
from baselines.evaluation.tournament.tournament import tournament
from baselines.export.api import export
from baselines.learn.api import (
    Imitation,
    make_network,
    train_imitate,
    train_league,
    train_ppo,
    train_zero,
)
from baselines.learn.data.dataset import make_dataset, self_play
from baselines.learn.data.loading import load_dataset
from baselines.learn.runs.kept import checkpoints
from baselines.learn.zero.loss import zero_loss
from baselines.learn.zero.settings import ZeroSettings
from baselines.models.snapshot import snapshot
from baselines.network.solution import Solution, solve
from baselines.search.agent import SearchAgent
from baselines.search.results import SearchBatch, SearchResult

__all__ = [
    "Comparison",
    "Diagnosis",
    "Difference",
    "EndgameAccuracy",
    "ExploitResult",
    "HeadToHead",
    "Imitation",
    "MatchResult",
    "Mistake",
    "Rating",
    "Recipe",
    "RecipeStep",
    "Review",
    "RungScore",
    "SearchAgent",
    "SearchBatch",
    "SearchResult",
    "Solution",
    "Sprt",
    "Standing",
    "TournamentResult",
    "ZeroSettings",
    "checkpoints",
    "compare",
    "diagnose",
    "endgame_accuracy",
    "evaluate",
    "exploit",
    "export",
    "load_dataset",
    "make_dataset",
    "make_network",
    "rate",
    "review",
    "self_play",
    "snapshot",
    "solve",
    "standings",
    "tournament",
    "train_imitate",
    "train_league",
    "train_ppo",
    "train_zero",
    "zero_loss",
]
