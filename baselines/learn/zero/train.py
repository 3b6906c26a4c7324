"""`uttt train zero`: self-play in the manner of AlphaZero (Silver et al. 2018).

Each round, other threads play games with a frozen copy of the network (`rounds.py`), while this
one learns (`learner.py`) from the rounds before (`replay.py`). A round's random numbers depend only
on the seed and the round's number.
"""

import os
from concurrent.futures import Executor
from pathlib import Path

import numpy as np

from baselines.learn.networks.module import ModuleNetwork
from baselines.learn.runs.curve import elo_curve
from baselines.learn.runs.run import Run
from baselines.learn.runs.settings import Monitoring
from baselines.learn.zero.learner import Learner
from baselines.learn.zero.replay import Replay
from baselines.learn.zero.rounds import open_self_play
from baselines.learn.zero.settings import ZeroSettings
from baselines.storage.folder import Manifest

_FEWEST_GAMES_A_ROUND = 32  # when a small budget is split


def train(
    settings: ZeroSettings,
    learner: Learner,
    out: str | os.PathLike[str],
    manifest: Manifest,
    monitoring: Monitoring,
    workers: int | None,
    executor: Executor | None,
) -> Path:
    network = learner.network
    replay = Replay(settings, learner)
    counters = "minutes", "games", "positions"
    run = Run(
        settings=settings,
        manifest=manifest,
        monitoring=monitoring,
        network=network,
        parts={"learner": learner, "replay": replay},
        curve=elo_curve(settings.game, network.policy_agent, counters, settings.ratings),
        behaviour=learner.behaviour(),
        warm_up_rounds=2,
    )

    def start_round() -> np.random.Generator:
        rng = np.random.default_rng([settings.seed, run.count("rounds")])
        self_play.start(_round_size(settings, run.count("games")), rng)
        return rng

    with open_self_play(settings, network, workers, executor) as self_play, run.open(out):
        if run.progress >= 1:
            return run.finish()
        replay.open(run.folder / "replay", *map(run.count, ("rounds", "games", "positions")))
        if isinstance(network, ModuleNetwork) and monitoring.keep > 1:
            network.trace()
        with learner.accelerated():
            rng = start_round()
            while (progress := run.progress) < 1:
                losses = learner.learn(replay.batches(progress, rng), rng)
                examples = self_play.results()
                run.count_round(games=len(examples.lengths), positions=len(examples))
                if run.progress < 1:  # The next round is played during all that follows.
                    rng = start_round()
                replay.add(examples)
                if run.progress >= 1:  # No later round will learn from these games.
                    losses = learner.learn(replay.batches(progress, rng), rng)
                if run.record_round(losses):
                    replay.delete_old_files()
        return run.finish()


def _round_size(settings: ZeroSettings, games_so_far: int) -> int:
    """The last round ends just at the budget."""
    if settings.games is None:
        return settings.games_per_round
    share = max(_FEWEST_GAMES_A_ROUND, settings.games // settings.fewest_rounds)
    return min(settings.games_per_round, share, settings.games - games_so_far)
