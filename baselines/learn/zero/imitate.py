"""`uttt train imitate`: fit a network to a teacher's data set, of any size.

Each epoch takes the shards in a new order, and shuffles as many at a time as the device holds.
"""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from baselines.evaluation.statistics import score_interval
from baselines.learn.data.loading import DataSet
from baselines.learn.networks.trainable import TrainableNetwork
from baselines.learn.runs.curve import Curve, Numbers, estimate
from baselines.learn.runs.run import Run
from baselines.learn.zero.learner import Learner, Step
from baselines.learn.zero.settings import ImitationSettings
from uttt_env.agents.asking import choose
from uttt_env.errors import InputError
from uttt_env.games.position_batch import batch_from_states

POSITIONS_AT_ONCE = 2_000_000  # on the device; and the most that the agreement is measured on
_HELD_OUT_EVERY = 10  # games


def train(run: Run[ImitationSettings], learner: Learner, data: DataSet) -> Path:
    settings, network, survey = run.settings, learner.network, _survey(data)
    learner.leave_out(survey.absent_columns)
    epochs = _Epochs(settings, learner, data, survey.sizes)
    curve = Curve(
        title="Agreement with the teacher on held-out games",
        counters=("epochs",),
        drawn="agreement",
        measure=lambda _: _agreement(network, survey.held_out),
        points=settings.epochs,
    )
    identity = learner.identity | {"data": survey.digest}
    with run.open(network, {"learner": learner}, curve, identity, learner.behaviour()):
        learner.accelerate()
        for _ in run.rounds(warm_up=0):
            rng = np.random.default_rng([settings.seed, epoch := run.counters["epochs"]])
            losses = learner.learn(epochs.steps(epoch, rng), rng)
            run.count_round(epochs=1)
            run.record_round(losses)
        return run.finish()


class _HeldOut(NamedTuple):
    """Positions that offer a choice."""

    states: np.ndarray
    is_best: np.ndarray  # (positions, actions): the teacher's first choices
    games: np.ndarray  # the number of each one's game


class _Survey(NamedTuple):
    """What one pass over a data set shows."""

    digest: str
    held_out: _HeldOut
    sizes: np.ndarray  # for each shard, the positions that are trained on
    absent_columns: set[str]


def _is_held_out(games: np.ndarray) -> np.ndarray:
    return games % _HELD_OUT_EVERY == _HELD_OUT_EVERY - 1


def _survey(data: DataSet) -> _Survey:
    digest, parts, count, sizes, absent = hashlib.sha256(), [], 0, [], set()
    for number, first_game in enumerate(data.first_games):
        shard = data.shard(number)
        games = first_game + shard.game_numbers()
        digest.update(shard.policies.data)
        sizes.append(np.sum(~_is_held_out(games)))
        absent |= {name for name, column in vars(shard).items() if column is None}
        if count < POSITIONS_AT_ONCE:
            rows = _is_held_out(games) & (data.game.masks(shard.states).sum(axis=1) > 1)
            is_best = shard.policies[rows] == shard.policies[rows].max(axis=1, keepdims=True)
            parts.append(_HeldOut(shard.states[rows], is_best, games[rows]))
            count += rows.sum()
    if not count:
        raise InputError(
            f"The data set is too small: one game in {_HELD_OUT_EVERY} must be held out."
        )
    held_out = _HeldOut(*map(np.concatenate, zip(*parts, strict=True)))
    return _Survey(digest.hexdigest()[:16], held_out, np.array(sizes), absent)


class _Epochs:
    """Brings the positions that are trained on to the device."""

    def __init__(
        self, settings: ImitationSettings, learner: Learner, data: DataSet, sizes: np.ndarray
    ) -> None:
        self._settings, self._learner, self._data, self._sizes = settings, learner, data, sizes
        self._loads = -(-self._sizes.sum() // POSITIONS_AT_ONCE)  # in one epoch
        shards_a_load = -(-len(data) // self._loads)
        self._table = learner.new_table(int(np.sort(self._sizes)[-shards_a_load:].sum()))
        self._loaded: list[int] = []

    def steps(self, epoch: int, rng: np.random.Generator) -> Iterator[Step]:
        done, total = 0, self._sizes.sum()
        for shards in np.array_split(rng.permutation(len(self._data)), self._loads):
            self._load(sorted(shards.tolist()))
            count = int(self._sizes[shards].sum())
            steps, rows = -(-count // self._settings.batch_size), rng.permutation(count)
            for batch in self._learner.batches(self._table, rows, steps, rng):
                yield Step(batch, (epoch + done / total) / self._settings.epochs)
                done += len(batch["masks"])

    def _load(self, shards: list[int]) -> None:
        if shards == self._loaded:  # A data set that fits is loaded only once.
            return
        self._loaded, start = shards, 0
        for number in shards:
            columns = self._data.shard(number).columns(self._data.first_games[number])
            if (rows := ~_is_held_out(columns["games"])).any():
                chosen = {name: column[rows] for name, column in columns.items()}
                self._table.write(start, self._learner.arrays(chosen))
                start += int(rows.sum())


def _agreement(network: TrainableNetwork, held_out: _HeldOut) -> Numbers:
    """How often the network's move is the teacher's first, with an interval over whole games."""
    positions, count = batch_from_states(network.game, held_out.states), len(held_out.games)
    chosen = choose(network.policy_agent(), positions, np.zeros(count, np.uint64)).actions
    hits = held_out.is_best[range(count), chosen]
    share = float(hits.mean())
    # Positions of one game resemble each other. Count them as fewer by as much as the games spread.
    by_game = np.bincount(held_out.games, hits - share)
    spread = np.sum(by_game**2) / max(1, np.sum((hits - share) ** 2))
    interval = score_interval(np.bincount(hits, minlength=2) / max(1, spread))
    return estimate("agreement", share, interval)
