"""A round of self-play, on other threads or in other processes.

A module's games are played in a few large groups. Each group has a thread, so the CPU searches one
while the device judges another. The groups do not depend on the workers, since a module may round
otherwise in another batch. The built-in network is exact, so its games are shared out freely.
"""

import contextlib
import functools
import math
import pickle
from collections.abc import Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
import torch

from baselines.evaluation.cluster import is_cluster, send_once
from baselines.learn.data.examples import Examples, join
from baselines.learn.data.self_play import BEST, LIKELIEST, MCTS, RANDOM, SAMPLED, SelfPlayJob, play
from baselines.learn.networks.integer import BuiltInNetwork
from baselines.learn.networks.module import ModuleNetwork
from baselines.learn.networks.trainable import TrainableNetwork
from baselines.learn.zero.settings import ZeroSettings
from baselines.learn.zero.teacher import FrozenBuiltIn, FrozenModule
from baselines.models.python import import_object
from uttt_env.games.description import find_game
from uttt_env.threads import Workers, core_count, torch_threads

_LARGE_GROUP = 1024  # games. A third group keeps the device fed, but makes each call smaller.
_FEWEST_GAMES_A_JOB = 32  # of the built-in network. With fewer, most of the time goes to Python.
_FEWEST_GAMES_A_ROUND = 32  # when a small budget is split
Frozen = FrozenBuiltIn | FrozenModule


def group_count(games_at_once: int) -> int:
    return 3 if games_at_once >= 3 * _LARGE_GROUP else 2


@contextlib.contextmanager
def open_self_play(
    settings: ZeroSettings, network: TrainableNetwork, workers: int | None, executor: Any
) -> Iterator["SelfPlay"]:
    with contextlib.ExitStack() as stack:
        count = Workers(workers, executor).count
        if executor is None:
            count = threads = min(count, core_count())
            if isinstance(network, ModuleNetwork) and workers != 1:
                threads = group_count(settings.games_at_once)  # They mostly wait for the device.
            executor = stack.enter_context(ThreadPoolExecutor(threads, "uttt-self-play"))
        yield SelfPlay(settings, network, stack.enter_context(Workers(count, executor)), executor)


class Round(NamedTuple):
    number: int
    games_after: int  # of the run, once this round has been played
    rng: np.random.Generator  # It depends only on the seed and the round's number.
    jobs: list[Future[Examples]]


class SelfPlay:
    def __init__(
        self, settings: ZeroSettings, network: TrainableNetwork, pool: Workers, executor: Executor
    ) -> None:
        self._settings, self._network = settings, network
        self._pool, self._executor = pool, executor
        self._is_warm = False

    def start(self, number: int, games_before: int) -> Round:
        """Queue a round's games, for the network as it is now."""
        rng = np.random.default_rng([self._settings.seed, number])
        games = _round_size(self._settings, games_before)
        jobs = self._submit(plan_games(self._settings, games, rng)) if games else []
        return Round(number, games_before + games, rng, jobs)

    def _submit(self, whole: SelfPlayJob) -> list[Future[Examples]]:
        settings, network, pool, games = self._settings, self._network, self._pool, len(whole.seeds)
        at_once = min(games, settings.games_at_once)
        frozen: Frozen
        if isinstance(network, BuiltInNetwork):
            frozen, imported_from = FrozenBuiltIn(network.module.weights(), settings), None
            jobs = whole.split(max(_FEWEST_GAMES_A_JOB, math.ceil(at_once / pool.count)))
        else:
            assert isinstance(network, ModuleNetwork)
            module = network.frozen_copy() if pool.is_local else network.frozen_copy().cpu()
            frozen = FrozenModule(module, network.contract, settings)
            imported_from = network.imported_from
            jobs = whole.split(math.ceil(at_once / group_count(at_once)))
            if settings.compile and pool.is_local and not self._is_warm:
                frozen.warm_up(core_count())  # No other thread may use torch while it compiles.
                self._is_warm = True
        if pool.is_local:
            return [pool.submit(functools.partial(_play, frozen), job) for job in jobs]
        sent = send_once(self._executor, cloudpickle.dumps(frozen))
        may_use_gpu = is_cluster(self._executor)  # A forked process cannot use one.
        return [pool.submit(_play_elsewhere, (sent, imported_from, may_use_gpu, j)) for j in jobs]

    def results(self, played: Round) -> Examples:
        """Wait for its games. They are in the order of their plan, whoever has played them."""
        return join([self._pool.next_done([job]).result() for job in played.jobs])

    def stop(self, unwanted: Round) -> None:
        """Afterwards no other thread uses torch, so the network can be exported."""
        self._pool.stop()
        wait([job for job in unwanted.jobs if self._pool.is_local and not job.cancelled()])


def _round_size(settings: ZeroSettings, games_before: int) -> int:
    """The last round ends just at the budget."""
    if settings.games is None:
        return settings.games_per_round
    share = max(_FEWEST_GAMES_A_ROUND, settings.games // settings.fewest_rounds)
    return min(settings.games_per_round, share, settings.games - games_before)


def plan_games(settings: ZeroSettings, count: int, rng: np.random.Generator) -> SelfPlayJob:
    """Varied games: a few random plies, then moves drawn from the search, then its best."""
    game = find_game(settings.game)
    plies = np.arange(game.max_plies)
    is_early = np.broadcast_to(plies < settings.sampled_plies, (count, len(plies)))
    moves = np.where(is_early, SAMPLED, BEST).astype(np.int8)
    has_mcts = rng.random((count, 1)) < settings.mcts_opening_share
    is_its_turn = plies % 2 == rng.integers(2, size=(count, 1))
    # The other side does not explore, since it is the network's real play that MCTS must test.
    moves[has_mcts[:, 0]] = LIKELIEST
    moves[is_early & has_mcts & is_its_turn] = MCTS
    moves[plies < rng.integers(settings.random_plies + 1, size=(count, 1))] = RANDOM
    seeds, boards = rng.integers(2**64, size=count, dtype=np.uint64), np.full(count, "")
    return SelfPlayJob(
        game,
        seeds,
        boards,
        moves,
        trace_decay=settings.trace_decay,
        margin_weight=settings.margin_weight,
        mcts_simulations=settings.mcts_opening_simulations,
        policy_smoothing=settings.policy_smoothing,
    )


def _play(frozen: Frozen, job: SelfPlayJob, cores: int | None = None) -> Examples:
    threads = frozen.torch_threads(cores or core_count()) if isinstance(frozen, FrozenModule) else 1
    with torch_threads(threads):
        return play(job, frozen.teacher(len(job.seeds)))


def _play_elsewhere(work: tuple[bytes, str | None, bool, SelfPlayJob]) -> Examples:
    *network, job = work
    return _play(_load(*network), job, cores=1)


@functools.lru_cache(maxsize=1)
def _load(pickled: bytes, imported_from: str | None, may_use_gpu: bool) -> Frozen:
    """A round's network, once for all the jobs that this process gets."""
    if imported_from:  # A module's class can be unpickled only once its file has been found.
        import_object(imported_from)
    frozen: Frozen = pickle.loads(pickled)
    if isinstance(frozen, FrozenModule) and may_use_gpu and torch.cuda.is_available():
        frozen.module.to("cuda")
    return frozen
