"""`uttt train zero`: self-play in the manner of AlphaZero (Silver et al. 2018).

Each round, the workers play games with the current network while this thread learns from the
rounds before.
"""

import contextlib
import dataclasses
import os
import time
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch

from baselines.agents.zero import ZeroAgent
from baselines.arena.ratings.ladder import shipped_ladder
from baselines.arena.ratings.rating import place
from baselines.learn import self_play
from baselines.learn.checkpoint import load_checkpoint, save_checkpoint
from baselines.learn.examples import join
from baselines.learn.model import BATCH, Learner, Network
from baselines.learn.replay import Replay
from baselines.learn.run_folder import claim, write_curve
from baselines.learn.self_play import Script, SelfPlayAgent, play_script
from baselines.learn.settings import ZeroSettings
from baselines.progress import progress_bar
from uttt_env.errors import InputError
from uttt_env.games.description import Game, find_game
from uttt_env.threads import Workers, core_count

_GAMES_A_ROUND, _FEWEST_GAMES_A_JOB = 512, 64
_QUICK_SIMULATIONS = 100  # With more than this, rounds have fewer games, to stay short.
_CHECKPOINT_SECONDS = 15
_RATINGS, _RATING_GAMES, _RATING_PRECISION = 8, 160, 50
_MOST_RANDOM_PLIES, _SAMPLED_PLIES = 8, 24
_OUTSIDER_SHARE = 0.15
_EXPLORATION = 0.9  # more than is best for winning


@dataclass
class _Counters:
    seconds: float = 0.0
    rounds: int = 0
    games: int = 0
    positions: int = 0
    unlearned: int = 0  # positions that no training step has been spent on yet
    curve: list[dict[str, float]] = field(default_factory=list)


def _script(game: Game, teacher: SelfPlayAgent, count: int, rng: np.random.Generator) -> Script:
    """Varied games: a few random plies, then moves drawn from the search, then its best.

    In some, one side opens as plain MCTS would. Self-play alone never meets such greedy play, and
    in Othello leaves a network that keeps so few discs that it can be wiped out.
    """
    plies = np.arange(game.max_plies)
    early = np.broadcast_to(plies < _SAMPLED_PLIES, (count, len(plies)))
    moves = np.where(early, self_play.SAMPLED, self_play.BEST).astype(np.int8)
    outsider = (rng.random((count, 1)) < _OUTSIDER_SHARE) & (
        plies % 2 == rng.integers(2, size=(count, 1))
    )
    moves[early & outsider] = self_play.OUTSIDER
    moves[plies < rng.integers(_MOST_RANDOM_PLIES + 1, size=(count, 1))] = self_play.RANDOM
    return Script(
        game, teacher, rng.integers(2**64, size=count, dtype=np.uint64), [""] * count, moves
    )


@contextlib.contextmanager
def _torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class _Run:
    def __init__(
        self, settings: ZeroSettings, network: Network, folder: Path, pool: Workers
    ) -> None:
        self.settings, self.folder, self.pool = settings, folder, pool
        self.game, self.learner = network.game, Learner(network, settings.learning_rate)
        self.checkpoint, self.losses = folder / "checkpoint.safetensors", (0.0, 0.0)
        self.counters = _Counters()
        if self.checkpoint.exists():
            self.counters = _Counters(**load_checkpoint(self.checkpoint, self.learner))
        elif (folder / "weights.safetensors").exists():
            raise InputError(f"{folder} has weights but no checkpoint. Choose a new folder.")
        else:
            save_checkpoint(self.checkpoint, self.learner, dataclasses.asdict(self.counters))
        self.replay = Replay(
            self.game, folder / "replay", self.counters.rounds, self.counters.positions
        )

    @property
    def progress(self) -> float:
        return self.counters.seconds / (60 * self.settings.minutes)

    def play_and_learn(self) -> None:
        counters, settings = self.counters, self.settings
        rng = np.random.default_rng([settings.seed, counters.rounds])
        teacher = SelfPlayAgent(
            settings.simulations, weights=self.learner.network.weights(), c=_EXPLORATION
        )
        size = max(_FEWEST_GAMES_A_JOB, _GAMES_A_ROUND // self.pool.count)
        size = max(2, min(size, size * _QUICK_SIMULATIONS // settings.simulations))
        jobs = [
            self.pool.submit(play_script, _script(self.game, teacher, size, rng))
            for _ in range(self.pool.count)
        ]

        steps = round(counters.unlearned * settings.reuse / BATCH)
        losses = [
            self.learner.step(self.replay, self.replay.sample(BATCH, rng), self.progress)
            for _ in range(steps)
        ]
        self.losses = tuple(np.mean(losses, axis=0).tolist()) if losses else self.losses

        examples = join([self.pool.next_done([job]).result() for job in jobs])
        self.replay.add(counters.rounds, examples)
        counters.rounds += 1
        counters.games += len(examples.lengths)
        counters.positions += len(examples)
        counters.unlearned = len(examples)

    def add_rating(self) -> None:
        counters, player = self.counters, ZeroAgent(0, weights=self.learner.network.weights())
        rating = place(
            player,
            shipped_ladder(self.game.name),
            self.pool,
            seed=counters.rounds,
            precision=_RATING_PRECISION,
            max_games=_RATING_GAMES,
        )
        row = {
            "minutes": counters.seconds / 60,
            "games": counters.games,
            "positions": counters.positions,
        }
        row |= {"policy_loss": self.losses[0], "value_loss": self.losses[1], "elo": rating.elo}
        counters.curve.append(
            row | {"elo_low": rating.elo_interval[0], "elo_high": rating.elo_interval[1]}
        )

    def save(self) -> None:
        self.learner.network.weights().save(self.folder / "weights.safetensors")
        if self.counters.curve:
            title = f"Elo of the policy alone in {self.game.name} (mcts:1000 is 1000)"
            write_curve(self.folder, self.counters.curve, "elo", title)
        save_checkpoint(self.checkpoint, self.learner, dataclasses.asdict(self.counters))
        self.replay.delete_old_files()


def train(
    settings: ZeroSettings,
    out: str | os.PathLike[str],
    workers: int | None,
    executor: Executor | None,
    progress: bool,
) -> Path:
    start = settings.initial_weights()
    game, hidden = find_game(settings.game), max(settings.hidden, start.hidden if start else 0)
    network = Network.seeded(game, hidden, settings.seed)
    if start:
        network.copy_from(start)
    recorded = {
        "command": "train zero",
        **dataclasses.asdict(settings),
        "init": start and start.digest,
    }
    with (
        Workers(workers, executor) as pool,
        claim(out, recorded) as folder,
        _torch_threads(max(1, min(pool.count, core_count()) // 2)),
        progress_bar(f"Training on {game.name}", 1, progress) as update,
    ):
        run = _Run(settings, network, folder, pool)
        counters, clock = run.counters, time.monotonic()
        saved_at = counters.seconds
        while run.progress < 1:
            before = run.progress
            run.play_and_learn()
            if counters.rounds > 2:  # The first rounds compile, and have little to learn from.
                counters.seconds += time.monotonic() - clock
            clock = time.monotonic()
            is_rated = int(_RATINGS * before) < int(_RATINGS * run.progress)
            if is_rated:
                run.add_rating()
            if is_rated or counters.seconds - saved_at > _CHECKPOINT_SECONDS:
                run.save()
                saved_at = counters.seconds
            rating = f", policy {counters.curve[-1]['elo']:,.0f} Elo" if counters.curve else ""
            update(min(run.progress, 1), f"{counters.games:,} games{rating}")
        run.replay.delete_all_files()
    return folder / "weights.safetensors"
