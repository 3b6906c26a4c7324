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
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any

import cloudpickle
import numpy as np
import torch

from baselines.arena.cluster import is_cluster, send_once
from baselines.learn.data.examples import Examples, join
from baselines.learn.data.self_play import BEST, MCTS, RANDOM, SAMPLED, SelfPlayJob, play
from baselines.learn.networks.built_in import BuiltInNetwork
from baselines.learn.networks.module import ModuleNetwork
from baselines.learn.networks.trainable import TrainableNetwork
from baselines.learn.zero.settings import ZeroSettings
from baselines.learn.zero.teacher import FrozenBuiltIn, FrozenModule
from baselines.models.python import import_object
from uttt_env.games.description import find_game
from uttt_env.threads import Workers, core_count, torch_threads

_LARGE_GROUP = 1024  # games. A third group keeps the device fed, but makes each call smaller.
_FEWEST_GAMES_A_JOB = 32  # of the built-in network. With fewer, most of the time goes to Python.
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


class SelfPlay:
    def __init__(
        self, settings: ZeroSettings, network: TrainableNetwork, pool: Workers, executor: Executor
    ) -> None:
        self._settings, self._network = settings, network
        self._pool, self._executor = pool, executor
        self._futures: list[Future[Examples]] = []
        self._is_warm = False

    def start(self, games: int, rng: np.random.Generator) -> None:
        """Begin so many games, with the network as it is now."""
        settings, network, pool = self._settings, self._network, self._pool
        at_once = min(games, settings.games_at_once)
        frozen: Frozen
        if isinstance(network, BuiltInNetwork):
            frozen, imported_from = FrozenBuiltIn(network.module.weights(), settings), None
            size = max(_FEWEST_GAMES_A_JOB, math.ceil(games / pool.count))
        else:
            assert isinstance(network, ModuleNetwork)
            module = network.frozen_copy() if pool.is_local else network.frozen_copy().cpu()
            frozen = FrozenModule(module, network.options, settings)
            size, imported_from = math.ceil(at_once / group_count(at_once)), network.imported_from
        jobs = plan_games(settings, games, rng).split(size)
        if not pool.is_local:
            sent = send_once(self._executor, cloudpickle.dumps(frozen))
            may_use_gpu = is_cluster(self._executor)  # A forked process cannot use one.
            work = [(sent, imported_from, may_use_gpu, job) for job in jobs]
            self._futures = [pool.submit(_play_elsewhere, each) for each in work]
            return
        if isinstance(frozen, FrozenModule) and settings.compile and not self._is_warm:
            frozen.warm_up()  # No other thread may use torch while it compiles.
            self._is_warm = True
        self._futures = [pool.submit(functools.partial(_play, frozen), job) for job in jobs]

    def results(self) -> Examples:
        """Wait for those games. They are in the order of their plan, whoever has played them."""
        return join([self._pool.next_done([future]).result() for future in self._futures])


def plan_games(settings: ZeroSettings, count: int, rng: np.random.Generator) -> SelfPlayJob:
    """Varied games: a few random plies, then moves drawn from the search, then its best."""
    game = find_game(settings.game)
    plies = np.arange(game.max_plies)
    is_early = np.broadcast_to(plies < settings.sampled_plies, (count, len(plies)))
    moves = np.where(is_early, SAMPLED, BEST).astype(np.int8)
    has_mcts = rng.random((count, 1)) < settings.mcts_opening_share
    is_its_turn = plies % 2 == rng.integers(2, size=(count, 1))
    moves[is_early & has_mcts & is_its_turn] = MCTS
    moves[plies < rng.integers(settings.random_plies + 1, size=(count, 1))] = RANDOM
    seeds, boards = rng.integers(2**64, size=count, dtype=np.uint64), np.full(count, "")
    return SelfPlayJob(game, seeds, boards, moves, settings.trace_decay, settings.margin_weight)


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
