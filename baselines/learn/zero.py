"""`uttt train zero`: self-play in the manner of AlphaZero (Silver et al. 2018).

Each round, the workers play games with a copy of the current network while this thread learns from
the rounds before.
"""

import dataclasses
import os
import time
import warnings
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from baselines.learn import self_play
from baselines.learn.examples import join
from baselines.learn.learner import CHECKPOINT, Learner, Losses
from baselines.learn.replay import Replay
from baselines.learn.run_folder import Scalars, claim, tensorboard, write_curve
from baselines.learn.self_play import Script, play_script
from baselines.learn.settings import ZeroSettings
from baselines.learn.students import Student
from baselines.learn.torch_threads import torch_threads
from baselines.progress import progress_bar
from baselines.ratings.ladder import shipped_ladder
from baselines.ratings.rating import place
from uttt_env.errors import InputError
from uttt_env.threads import Workers, core_count

_FEWEST_GAMES_A_JOB = 64  # With many workers, a round grows so that each still has a batch.
_QUICK_SIMULATIONS = 100  # With more than this, rounds have fewer games, to stay short.
_WARM_UP_ROUNDS = 2  # They compile, and have little to learn from.
_RATING_GAMES, _RATING_PRECISION = 160, 50
# A run's folder records the other settings only if they are changed, so that new ones can be added.
_ALWAYS_RECORDED = ("game", "minutes", "seed", "hidden", "simulations", "reuse", "learning_rate")


@dataclass
class Counters:
    seconds: float = 0.0
    rounds: int = 0
    games: int = 0
    positions: int = 0
    unlearned: int = 0  # positions that no training step has been spent on yet
    curve: list[dict[str, float]] = field(default_factory=list)


def train(
    settings: ZeroSettings,
    student: Student,
    out: str | os.PathLike[str],
    pool: Workers,
    progress: bool,
) -> Path:
    recorded = {
        "command": "train zero",
        **{name: getattr(settings, name) for name in _ALWAYS_RECORDED},
        **settings._changed(),
        **student.identity,
    }
    with (
        claim(out, recorded) as folder,
        tensorboard(folder) as log,
        torch_threads(max(1, min(pool.count, core_count()) // 2)),
        progress_bar(f"Training on {settings.game}", 1, progress) as update,
    ):
        run = Run(settings, student, folder, pool)
        counters, clock = run.counters, time.monotonic()
        saved_at = counters.seconds
        while run.progress < 1:
            before = run.progress
            run.play_and_learn()
            if counters.rounds > _WARM_UP_ROUNDS:
                counters.seconds += time.monotonic() - clock
            clock = time.monotonic()
            log(counters.games, {"positions": counters.positions, **run.losses._asdict()})
            if is_rated := int(settings.ratings * before) < int(settings.ratings * run.progress):
                run.add_rating(log)
            if (
                is_rated
                or run.progress >= 1
                or counters.seconds - saved_at > settings.checkpoint_seconds
            ):
                run.save()
                saved_at = counters.seconds
            rating = f", policy {counters.curve[-1]['elo']:,.0f} Elo" if counters.curve else ""
            update(min(run.progress, 1), f"{counters.games:,} games{rating}")
        run.replay.delete_all_files()
        return student.finish(folder)


class Run:
    """A run's state, taken up from its folder's checkpoint if there is one."""

    def __init__(
        self, settings: ZeroSettings, student: Student, folder: Path, pool: Workers
    ) -> None:
        self.settings, self.student, self.folder, self.pool = settings, student, folder, pool
        self.learner, self.losses = Learner(student, settings), Losses(0.0, 0.0)
        if (folder / CHECKPOINT).exists():
            self.counters = Counters(**self.learner.load_checkpoint(folder / CHECKPOINT))
        elif (folder / student.weights_file).exists():
            raise InputError(f"{folder} has weights but no checkpoint. Choose a new folder.")
        else:
            self.counters = Counters()
            self.learner.save_checkpoint(folder / CHECKPOINT, dataclasses.asdict(self.counters))
        self.replay = Replay(
            settings, folder / "replay", self.counters.rounds, self.counters.positions
        )

    @property
    def progress(self) -> float:
        return self.counters.seconds / (60 * self.settings.minutes)

    def play_and_learn(self) -> None:
        counters, settings, pool = self.counters, self.settings, self.pool
        rng = np.random.default_rng([settings.seed, counters.rounds])
        games = max(
            min(_FEWEST_GAMES_A_JOB, settings.games_per_round),
            settings.games_per_round // pool.count,
        )
        games = max(2, min(games, games * _QUICK_SIMULATIONS // settings.simulations))
        jobs = [pool.submit(play_script, self._script(games, rng)) for _ in range(pool.count)]

        steps = round(counters.unlearned * settings.reuse / settings.batch_size)
        losses = [
            self.learner.step(
                self.replay, self.replay.sample(settings.batch_size, rng), self.progress, rng
            )
            for _ in range(steps)
        ]
        if losses:
            self.losses = Losses(*np.mean(losses, axis=0).tolist())

        examples = join([pool.next_done([job]).result() for job in jobs])
        self.replay.add(counters.rounds, examples)
        counters.rounds += 1
        counters.games += len(examples.lengths)
        counters.positions += len(examples)
        counters.unlearned = len(examples)

    def _script(self, count: int, rng: np.random.Generator) -> Script:
        """Varied games: a few random plies, then moves drawn from the search, then its best."""
        settings, game = self.settings, self.student.game
        plies = np.arange(game.max_plies)
        is_early = np.broadcast_to(plies < settings.sampled_plies, (count, len(plies)))
        moves = np.where(is_early, self_play.SAMPLED, self_play.BEST).astype(np.int8)
        has_mcts = rng.random((count, 1)) < settings.mcts_opening_share
        is_its_turn = plies % 2 == rng.integers(2, size=(count, 1))
        moves[is_early & has_mcts & is_its_turn] = self_play.MCTS
        moves[plies < rng.integers(settings.random_plies + 1, size=(count, 1))] = self_play.RANDOM
        return Script(
            game=game,
            teacher=self.student.teacher(settings, count, is_remote=not self.pool.is_local),
            seeds=rng.integers(2**64, size=count, dtype=np.uint64),
            boards=[""] * count,
            moves=moves,
            trace_decay=settings.trace_decay,
        )

    def add_rating(self, log: Scalars) -> None:
        """Rate the policy alone, from few games: more would eat the time for training."""
        counters = self.counters
        with Workers(min(self.pool.count, core_count())) as here:  # The live network is here.
            rating = place(
                self.student.policy_agent(),
                shipped_ladder(self.settings.game),
                here,
                seed=counters.rounds,
                precision=_RATING_PRECISION,
                max_games=_RATING_GAMES,
            )
        low, high = rating.elo_interval
        elos = {"elo": rating.elo, "elo_low": low, "elo_high": high}
        so_far = {
            "minutes": counters.seconds / 60,
            "games": counters.games,
            "positions": counters.positions,
        }
        if {row.setdefault("ladder", 1) for row in counters.curve} - {rating.ladder_version}:
            warnings.warn(
                f"The curve in {self.folder} began on an earlier ladder, whose ratings are on "
                "another scale. The last column of curve.csv says which each is from.",
                stacklevel=2,
            )
        counters.curve.append(
            so_far | self.losses._asdict() | elos | {"ladder": rating.ladder_version}
        )
        log(counters.games, elos)

    def save(self) -> None:
        self.student.save(self.folder)
        if self.counters.curve:
            title = f"Elo of the policy alone in {self.settings.game} (mcts:1000 is 1000)"
            write_curve(self.folder, self.counters.curve, "elo", title)
        self.learner.save_checkpoint(self.folder / CHECKPOINT, dataclasses.asdict(self.counters))
        self.replay.delete_old_files()
