"""The games of a match in groups, each of which one worker plays."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from uttt_env.agents.base import BatchAgent
from uttt_env.games.description import Game
from uttt_env.games.position_batch import PositionBatch, join_batches
from uttt_env.threads import Workers

_JOB_SECONDS = 0.3  # enough to bury Python's overhead
_LONGEST_JOB_SECONDS = 30
_FEWEST_MIXED_GAMES = 64  # so that each opponent still fills its playout lanes


class Job(NamedTuple):
    """Every field but the first has a row for each game."""

    agents: Sequence[BatchAgent]
    series: np.ndarray  # the number of the series that it belongs to
    indices: np.ndarray  # its place in that series
    seats: np.ndarray  # (games, 2): which of the agents are player 0 and player 1
    starts: PositionBatch
    seeds: np.ndarray  # uint64

    def take(self, rows: ArrayLike) -> "Job":
        fields: list[Any] = [field[np.asarray(rows)] for field in self[1:]]
        return Job(self.agents, *fields)


def seconds_per_game(game: Game, sides: Sequence[BatchAgent]) -> float:
    """A rough cost. Each side moves in about a third of the cells."""
    return max(1e-6, sum(agent.seconds_per_move for agent in sides) * game.side**2 / 3)


def job_size(sides: Sequence[BatchAgent], seconds: float, games: int, pool: Workers) -> int:
    """How many of `games` games, of about `seconds` each, a job should have."""
    limits = [agent.max_games for agent in sides if agent.max_games]
    # Each of an engine's games is a process, so all the jobs and sides share its limit.
    most = max(1, min(limits) // (len(limits) * pool.count)) if limits else None
    liked = max((agent.batch_size for agent in sides if agent.batch_size), default=None)
    if liked is None:
        return 1 if most else _shared_evenly(games, _quick_size(seconds), pool.count)
    size = liked * max(1, int(_quick_size(seconds) // liked))
    if most or not pool.is_local:
        # Engines and other processes cannot share out one job's work, so each worker needs a job.
        size = min(size, most or size, math.ceil(games / pool.count))
    return max(1, size)


def regroup(jobs: Sequence[Job], first: BatchAgent, pool: Workers) -> list[Job]:
    """The games of jobs between `first` and several opponents, in jobs that fill its batches.

    Each has an equal part of every opponent's games, so that they all take about as long.
    """
    if not jobs:
        return []
    whole = Job(
        agents=[first, *(job.agents[1] for job in jobs)],
        series=np.concatenate([job.series for job in jobs]),
        indices=np.concatenate([job.indices for job in jobs]),
        seats=np.concatenate([job.seats * number for number, job in enumerate(jobs, 1)]),
        starts=join_batches(job.starts for job in jobs),
        seeds=np.concatenate([job.seeds for job in jobs]),
    )
    games = len(whole.indices)
    if first.max_games or not pool.is_local:
        count = math.ceil(games / job_size([first], _JOB_SECONDS, games, pool))
    else:
        count = max(1, games // max(first.batch_size or 1, _FEWEST_MIXED_GAMES))
        count -= count % pool.count if count > pool.count else 0
    return [whole.take(np.arange(start, games, count)) for start in range(count)]


def _quick_size(seconds: float) -> float:
    """Enough games to fill the playout lanes; few enough to share out and to log often."""
    wanted = max(16, min(512, _JOB_SECONDS / seconds))
    return min(wanted, max(8, 2 / seconds), max(1, _LONGEST_JOB_SECONDS / seconds))


def _shared_evenly(games: int, limit: float, workers: int) -> int:
    rounds = max(1, math.ceil(games / (limit * workers)))
    size = max(1, math.ceil(games / (rounds * workers)))
    return size if size < 8 or rounds == 1 else round(size / 8) * 8  # Playouts run in eights.
