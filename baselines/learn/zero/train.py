"""`uttt train zero`: self-play in the manner of AlphaZero (Silver et al. 2018).

Each round, other threads play games with a frozen copy of the network (`rounds.py`), while this
one learns (`learner.py`) from the rounds before (`replay.py`). The next round is queued as soon as
its weights are known, so self-play goes on while this thread rates, exports and saves.
"""

import os
from concurrent.futures import Executor
from pathlib import Path

from baselines.learn.networks.module import ModuleNetwork
from baselines.learn.runs.curve import elo_curve
from baselines.learn.runs.run import Run
from baselines.learn.runs.settings import Monitoring
from baselines.learn.zero.learner import Learner
from baselines.learn.zero.replay import Replay
from baselines.learn.zero.rounds import open_self_play
from baselines.learn.zero.settings import ZeroSettings
from baselines.storage.folder import Manifest
from uttt_env.threads import Workers, core_count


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
    cores = min(Workers(workers).count, core_count())
    run = Run(
        settings=settings,
        manifest=manifest,
        monitoring=monitoring,
        network=network,
        parts={"learner": learner, "replay": replay},
        curve=elo_curve(settings.game, network.policy_agent, counters, settings.ratings, cores),
        behaviour=learner.behaviour(),
        warm_up_rounds=2,
    )

    with open_self_play(settings, network, workers, executor) as self_play, run.open(out):
        if run.progress >= 1:
            return run.finish()
        replay.open(run.folder / "replay", *map(run.count, ("rounds", "games", "positions")))
        if isinstance(network, ModuleNetwork) and monitoring.keep > 1:
            network.trace()
        with learner.accelerated():
            this = self_play.start(run.count("rounds"), run.count("games"))
            while (progress := run.progress) < 1:
                losses = learner.learn(replay.batches(progress, this.rng), this.rng)
                following = self_play.start(this.number + 1, this.games_after)
                replay.add(examples := self_play.results(this))
                run.count_round(games=len(examples.lengths), positions=len(examples))
                if run.progress >= 1:  # No later round will learn from these games.
                    self_play.stop(following)
                    losses = learner.learn(replay.batches(progress, this.rng), this.rng)
                if run.record_round(losses):
                    replay.delete_old_files()
                this = following
        return run.finish()
