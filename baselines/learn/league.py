"""`uttt train league`: PPO (Schulman et al. 2017) in a league. A recipe to read and copy.

The network plays three kinds of game at once, each in a native vector environment:

- against a ladder of baselines, which it climbs as it starts to win;
- against snapshots of itself, most often those that it finds hard;
- against itself, live. These mirror games are the cheapest, since both sides' moves teach it.

`league_settings.py` has every setting, `league_network.py` the network, and `league_run.py` the
clock and the files.
"""

import contextlib
import dataclasses
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.tensorboard import SummaryWriter

from baselines.learn.league_network import for_play, make_network
from baselines.learn.league_run import Run
from baselines.learn.league_settings import LeagueSettings
from baselines.learn.run_folder import claim
from baselines.learn.torch_threads import torch_threads
from baselines.progress import progress_bar
from uttt_env import League, SelfPlayVectorEnv
from uttt_env.envs.vector import OpponentVectorEnv
from uttt_env.games.description import find_game
from uttt_env.threads import core_count

_MOST_THREADS = 8  # Layers this small gain nothing from more.
_STAGGER_STEPS = 60  # about the length of a game
_ILLEGAL_LOGIT = -1e9  # It is finite, so that its share of the entropy is 0 and not NaN.


class Games:
    """The three environments, stepped as one. A finished game restarts in the same step."""

    def __init__(self, settings: LeagueSettings) -> None:
        game = settings.game
        options: dict[str, Any] = {
            "opening_plies": settings.opening_plies,
            "autoreset_mode": "same_step",
        }
        self.envs = (
            OpponentVectorEnv(game, settings.ladder_games, opponent=settings.ladder, **options),
            OpponentVectorEnv(game, settings.snapshot_games, opponent="random", **options),
            SelfPlayVectorEnv(game, settings.mirror_games, **options),
        )
        self.ladder = League(self.envs[0], "ladder")
        self.snapshots = League(self.envs[1], "hard", max_added=settings.snapshots)
        self.sizes = [env.num_envs for env in self.envs]
        # After a step in a mirror game, the next value is the other player's.
        self.signs = torch.tensor([1.0, 1.0, -1.0]).repeat_interleave(torch.tensor(self.sizes))

    def reset(self, rng: np.random.Generator) -> None:
        """Start the games at all stages, by random moves.

        Games of Othello are all about as long. Begun together they would stay in step, and each
        rollout would hold only openings or only endings, which ruins the learning.
        """
        results = []
        for env in self.envs:
            _, infos = env.reset(seed=int(rng.integers(2**63)))
            restarts = rng.integers(_STAGGER_STEPS, size=env.num_envs)
            for step in range(_STAGGER_STEPS):
                masks = infos["action_mask"]
                env.step((masks * (1 + rng.random(masks.shape))).argmax(axis=1))
                observations, infos = env.reset(options={"reset_mask": restarts == step})
            results.append((observations, infos))
        self._look(*zip(*results, strict=True))

    def step(self, actions: Tensor) -> tuple[Tensor, Tensor]:
        """Return the rewards, and which games ended."""
        parts = zip(self.envs, actions.split(self.sizes), strict=True)
        results = [env.step(part.numpy()) for env, part in parts]
        observations, rewards, ended, _, infos = zip(*results, strict=True)
        self.ladder.record(infos[0])
        self.snapshots.record(infos[1])
        self._look(observations, infos)
        return _joined(rewards), _joined(ended)

    def _look(self, observations: Any, infos: Any) -> None:
        self.observations = _joined(observations)
        self.masks = _joined([info["action_mask"] for info in infos]).bool()

    def close(self) -> None:
        for env in self.envs:
            env.close()


def _joined(arrays: Any) -> Tensor:
    return torch.from_numpy(np.concatenate(arrays))


class Rollout(NamedTuple):
    """What PPO learns from, with a row for each move."""

    observations: Tensor
    masks: Tensor
    actions: Tensor
    log_probabilities: Tensor  # of the actions, when they were played
    advantages: Tensor
    returns: Tensor


def advantages_of(
    rewards: Tensor, values: Tensor, ended: Tensor, signs: Tensor, gae_lambda: float
) -> Tensor:
    """Generalised advantage estimates (Schulman et al. 2016), as (steps, games).

    `values` has one more step than the others. `signs` is -1 for a game in which the players take
    turns in the learner's seat: what is good for the next step is then bad for this one.
    """
    advantages, following = torch.zeros_like(rewards), torch.zeros_like(signs)
    for step in reversed(range(len(rewards))):
        future = signs * ~ended[step] * (values[step + 1] + gae_lambda * following)
        advantages[step] = following = rewards[step] + future - values[step]
    return advantages


def sample(probabilities: Tensor, rng: np.random.Generator) -> Tensor:
    """As `torch.multinomial`, but with one random number for each row, which is much quicker."""
    totals = probabilities.cumsum(dim=1)
    shares = 1 - torch.from_numpy(rng.random((len(totals), 1), np.float32))  # Never 0.
    return torch.searchsorted(totals, shares * totals[:, -1:]).squeeze(1)


@torch.no_grad()
def play(
    network: nn.Module, games: Games, settings: LeagueSettings, rng: np.random.Generator
) -> Rollout:
    player, steps = for_play(network), []
    for _ in range(settings.rollout_steps):
        observations, masks = games.observations, games.masks
        logits, values = player(observations.float())
        probabilities = logits.masked_fill(~masks, _ILLEGAL_LOGIT).softmax(dim=1)
        actions = sample(probabilities, rng)
        chosen = probabilities.gather(1, actions[:, None]).squeeze(1).log()
        steps.append((observations, masks, actions, chosen, values, *games.step(actions)))

    *moves, values, rewards, ended = map(torch.stack, zip(*steps, strict=True))
    values = torch.cat([values, player(games.observations.float())[1][None]])
    advantages = advantages_of(rewards, values, ended, games.signs, settings.gae_lambda)
    returns = advantages + values[:-1]
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    return Rollout(*(each.flatten(0, 1) for each in (*moves, advantages, returns)))


def learn(
    network: nn.Module,
    optimiser: torch.optim.Optimizer,
    rollout: Rollout,
    settings: LeagueSettings,
    remaining: float,
    rng: np.random.Generator,
) -> dict[str, float]:
    """Update the network, with `remaining` of the run to go. Return the last minibatch's losses."""
    optimiser.param_groups[0]["lr"] = settings.learning_rate * remaining
    for _ in range(settings.epochs):
        order = torch.from_numpy(rng.permutation(len(rollout.actions)))
        for rows in order.split(settings.minibatch):
            batch = Rollout(*(column.index_select(0, rows) for column in rollout))
            logits, values = network(batch.observations.float())
            logits = logits.masked_fill(~batch.masks, _ILLEGAL_LOGIT)
            log_policy = logits.log_softmax(dim=1)
            chosen = log_policy.gather(1, batch.actions[:, None]).squeeze(1)

            ratios = (chosen - batch.log_probabilities).exp()
            clipped = ratios.clamp(1 - settings.clip, 1 + settings.clip)
            policy_loss = -torch.min(ratios * batch.advantages, clipped * batch.advantages).mean()
            value_loss = (values - batch.returns).square().mean()
            entropy = -(logits.softmax(dim=1) * log_policy).sum(dim=1).mean()
            entropy_bonus = settings.entropy_weight * remaining * entropy

            optimiser.zero_grad()
            (policy_loss + settings.value_weight * value_loss - entropy_bonus).backward()
            nn.utils.clip_grad_norm_(network.parameters(), settings.max_gradient_norm)
            optimiser.step()
    return {
        "loss/policy": policy_loss.item(),
        "loss/value": value_loss.item(),
        "policy/entropy": entropy.item(),
        "policy/clipped_share": (ratios != clipped).float().mean().item(),
    }


def scores_of(games: Games) -> dict[str, float]:
    """The recent scores of the sampling policy, against those that it has met."""
    ladder, snapshots = games.ladder, games.snapshots
    rungs = zip(ladder.names, ladder.scores, ladder.games, strict=True)
    scores = {f"score/{name}": float(score) for name, score, count in rungs if count}
    if snapshots.games[1:].any():
        scores["score/snapshots"] = float(snapshots.scores[1:].mean())
    return scores


def train(settings: LeagueSettings, out: str | os.PathLike[str], progress: bool) -> Path:
    game, recorded = find_game(settings.game), dataclasses.asdict(settings)
    with (
        claim(out, {"command": "train league", **recorded}) as folder,
        contextlib.closing(Games(settings)) as games,
        torch_threads(min(core_count(), _MOST_THREADS)),
        progress_bar(f"League on {game.name}", 1, progress) as show_progress,
    ):
        network = make_network(game, settings.hidden, settings.seed)
        optimiser = torch.optim.Adam(network.parameters(), eps=1e-5, fused=True)
        run = Run(folder, settings, network, optimiser, games.ladder, games.snapshots)
        run.resume()
        rng = np.random.default_rng([settings.seed, run.updates])
        games.reset(rng)

        # TensorBoard hides what an interrupted run logged after its last checkpoint.
        with SummaryWriter(folder / "tensorboard", purge_step=run.steps + 1) as writer:
            while run.progress < 1:
                rollout = play(network, games, settings, rng)
                losses = learn(network, optimiser, rollout, settings, 1 - run.progress, rng)
                run.count_update(len(rollout.actions))

                if run.updates % settings.snapshot_every == 0:
                    run.add_snapshot()
                games.ladder.reweigh()
                games.snapshots.reweigh()

                for name, value in (losses | scores_of(games)).items():
                    writer.add_scalar(name, value, run.steps)
                run.save_if_due()
                show_progress(min(run.progress, 1), run.summary())
        return run.export()
