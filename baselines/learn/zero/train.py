"""`uttt train zero`: self-play in the manner of AlphaZero (Silver et al. 2018).

Each round, other threads play games with a frozen copy of the network (`rounds.py`), while this
one learns (`learner.py`) from the rounds before (`replay.py`). The next round is queued as soon as
its weights are known, so self-play goes on while this thread rates, exports and saves.
"""

from concurrent.futures import Executor
from pathlib import Path

from baselines.learn.networks.module import ModuleNetwork
from baselines.learn.runs.curve import elo_curve
from baselines.learn.runs.run import Run
from baselines.learn.zero.learner import Learner
from baselines.learn.zero.replay import Replay
from baselines.learn.zero.rounds import open_self_play
from baselines.learn.zero.settings import ZeroSettings
from uttt_env.threads import Workers, core_count


def train(
    run: Run[ZeroSettings], learner: Learner, workers: int | None, executor: Executor | None
) -> Path:
    settings, network, counters = run.settings, learner.network, run.counters
    replay = Replay(settings, learner, run.folder / "replay")
    parts, cores = {"learner": learner, "replay": replay}, min(Workers(workers).count, core_count())
    curve = elo_curve(settings, network.policy_agent, ("minutes", "games", "positions"), cores)
    with (
        open_self_play(settings, network, workers, executor) as self_play,
        run.open(network, parts, curve, learner.identity, learner.behaviour()),
    ):
        if run.progress >= 1:
            return run.finish()
        replay.open(counters["rounds"], counters["games"], counters["positions"])
        if isinstance(network, ModuleNetwork) and run.monitoring.keep > 1:
            network.trace()
        learner.accelerate()
        this = self_play.start(counters["rounds"], counters["games"])
        for progress in run.rounds(warm_up=2):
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
