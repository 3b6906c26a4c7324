"""A pool of many networks, and the strength of `uttt train league`. Both need torch."""

import os
import time
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np
import torch

import baselines
from benchmarks.common import GAMES, RUNS, SEED, Row
from uttt_env.envs import GYMNASIUM_IDS
from uttt_env.games.description import find_game

COUNT, OPPONENTS, STEPS = 512, 40, 400
TRAINING_SEEDS = (0, 1, 2)
MINUTES = float(os.environ.get("UTTT_LEAGUE_MINUTES", "10"))  # for each seed
POLICY_TARGETS = {"uttt": 0.70, "othello": 0.85}


class _TimedNetwork(torch.nn.Module):
    """A small policy. All of them add the time that they spend in `forward` to one total."""

    seconds = [0.0]  # noqa: RUF012

    def __init__(self, game: str) -> None:
        super().__init__()
        description = find_game(game)
        self.layers = torch.nn.Sequential(
            torch.nn.Flatten(),
            torch.nn.Linear(int(np.prod(description.observation_shape)), 128),
            torch.nn.ReLU(),
            torch.nn.Linear(128, description.action_count),
        )

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        began = time.thread_time()
        logits = self.layers(observations)
        self.seconds[0] += time.thread_time() - began
        return logits


def _share_in_forward(game: str, label: str, opponents: list[Any]) -> Row:
    """By CPU time, over the quickest tenth of the steps, which other work disturbs least."""
    envs = gymnasium.make_vec(GYMNASIUM_IDS[game], COUNT, opponent=opponents)
    _, infos = envs.reset(seed=0)
    rng, timings = np.random.default_rng(0), []
    for _ in range(STEPS):
        actions = (rng.random(infos["action_mask"].shape) * infos["action_mask"]).argmax(axis=1)
        _TimedNetwork.seconds[0], began = 0.0, time.thread_time()
        infos = envs.step(actions)[-1]
        timings.append((time.thread_time() - began, _TimedNetwork.seconds[0]))
    whole, in_forward = np.mean(sorted(timings)[: STEPS // 10], axis=0).tolist()
    share = in_forward / whole
    return Row(
        f"{game}: a step's time in `forward`, {COUNT} games and {OPPONENTS} {label}",
        f"{share:.0%} of {1e3 * whole:.1f} ms",
        "75%",
        share >= 0.75,
    )


def pool() -> Iterator[Row]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    for game in GAMES:
        networks = [_TimedNetwork(game) for _ in range(OPPONENTS)]
        snapshots = [baselines.snapshot(network, sample=True) for network in networks]
        yield _share_in_forward(game, "snapshots that sample", snapshots)
        yield _share_in_forward(game, "live modules in training mode", networks)
    torch.set_num_threads(threads)


def _row(game: str, label: str, players: list[str], opponent: str, games: int) -> Row:
    """The mean over the seeds, with an interval that includes their spread."""
    recipes = {"league": players, "baseline": [opponent]}
    found = baselines.compare(
        recipes, game=game, games=games, seed=SEED, precision=150, progress=False
    )
    (meeting,) = found.head_to_head
    result = "{:.3f} ({:.3f} to {:.3f})".format(meeting.score, *meeting.score_interval)
    row = Row(f"{game}: {label} v `{opponent}`", f"{result}, {games:,} games a seed")
    if opponent != "mcts:100":
        return row
    return row._replace(
        target=f"{POLICY_TARGETS[game]:.2f}", met=meeting.score >= POLICY_TARGETS[game]
    )


def _recipe(game: str) -> Iterator[Row]:
    """The training resumes in RUNS."""
    models = [
        baselines.train_league(game, RUNS / f"{game}-league-{seed}", minutes=MINUTES, seed=seed)
        for seed in TRAINING_SEEDS
    ]
    alone = [f"onnx:{model}" for model in models]
    yield _row(game, f"{MINUTES:g} minutes' league, the policy alone,", alone, "mcts:100", 1000)
    searching = [f"puct:200,model={spec}" for spec in alone]
    yield _row(game, "the same with `puct:200`", searching, "mcts:1000", 100)


def uttt() -> Iterator[Row]:
    yield from _recipe("uttt")


def othello() -> Iterator[Row]:
    yield from _recipe("othello")


MEASURES = [pool, uttt, othello]
