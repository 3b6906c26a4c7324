"""`uttt train league`: PPO (Schulman et al. 2017) in a league. A recipe to read and copy.

The network plays three kinds of game at once, each in a native vector environment:

- against a ladder of baselines, which it climbs as it starts to win;
- against snapshots of itself, most often those that it finds hard;
- against itself, live. These mirror games are the cheapest, since both sides' moves teach it.

`settings.py` has every setting, `networks/symmetric.py` the default network, and `runs/run.py` the
clock and the files.
"""

import contextlib
import copy
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from baselines.learn.networks.module import ModuleNetwork
from baselines.learn.networks.seeding import seeded
from baselines.learn.networks.trainable import logits_of, values_of
from baselines.learn.ppo.settings import LeagueSettings
from baselines.learn.runs.curve import elo_curve
from baselines.learn.runs.run import Run
from baselines.learn.zero.learner import Learner
from baselines.learn.zero.optimiser import can_fuse, match_memory_formats
from baselines.learn.zero.settings import LearnerSettings
from baselines.models.precision import compiled
from baselines.models.snapshot import snapshot
from uttt_env import League, SelfPlayVectorEnv
from uttt_env.envs.vector import OpponentVectorEnv
from uttt_env.errors import InputError
from uttt_env.threads import core_count, torch_threads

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


class Snapshots:
    """The members that a league has been given, with their weights for checkpoints."""

    def __init__(self, league: League, network: ModuleNetwork) -> None:
        self._league, self._network = league, network
        self._weights: dict[str, dict[str, Any]] = {}  # by name, the oldest first

    def add(self, name: str) -> None:
        """Add the network as it is now."""
        self._league.add(snapshot(self._network.policy_agent(sample=True), name=name))
        weights = self._weights | {name: copy.deepcopy(self._network.module.state_dict())}
        self._weights = {key: weights[key] for key in weights if key in self._league.names}

    def state_dict(self) -> dict[str, Any]:
        return {"weights": self._weights, "league": self._league.state_dict()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        module = self._network.module
        latest = copy.deepcopy(module.state_dict())
        for name, weights in state["weights"].items():
            module.load_state_dict(weights)
            self.add(name)
        module.load_state_dict(latest)
        self._league.load_state_dict(state["league"])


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


def logits_and_values(
    network: ModuleNetwork, observations: Tensor, masks: Tensor, frozen: Any = None
) -> tuple[Tensor, Tensor]:
    """Of the live module, or of a frozen copy, for an environment's int8 planes."""
    batch = {"observations": observations.to(network.device), "masks": masks.to(network.device)}
    reading = network.contract.pick(network.forward(batch, frozen), len(masks))
    if reading is None:
        raise InputError(f"{type(network.module).__name__} gives other outputs than at first.")
    return logits_of(network.contract, reading), values_of(network.contract, reading)


@torch.no_grad()
def play(
    network: ModuleNetwork, games: Games, settings: LeagueSettings, rng: np.random.Generator
) -> Rollout:
    module, steps = network.frozen_copy(), []
    frozen = compiled(module) if settings.compile else module

    def predict() -> tuple[Tensor, Tensor]:
        logits, values = logits_and_values(network, games.observations, games.masks, frozen)
        return logits.cpu(), values.to("cpu", copy=True)

    for _ in range(settings.rollout_steps):
        observations, masks = games.observations, games.masks
        logits, values = predict()
        probabilities = logits.masked_fill(~masks, _ILLEGAL_LOGIT).softmax(dim=1)
        actions = sample(probabilities, rng)
        chosen = probabilities.gather(1, actions[:, None]).squeeze(1).log()
        steps.append((observations, masks, actions, chosen, values, *games.step(actions)))

    *moves, values, rewards, ended = map(torch.stack, zip(*steps, strict=True))
    values = torch.cat([values, predict()[1][None]])
    advantages = advantages_of(rewards, values, ended, games.signs, settings.gae_lambda)
    returns = advantages + values[:-1]
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    return Rollout(*(each.flatten(0, 1) for each in (*moves, advantages, returns)))


def learn(
    network: ModuleNetwork,
    optimiser: torch.optim.Optimizer,
    rollout: Rollout,
    settings: LeagueSettings,
    remaining: float,
    rng: np.random.Generator,
) -> dict[str, float]:
    """Update the network, with `remaining` of the run to go. Return the last minibatch's losses."""
    rollout = Rollout(*(column.to(network.device) for column in rollout))
    optimiser.param_groups[0]["lr"] = settings.learning_rate * remaining
    for _ in range(settings.epochs):
        order = torch.from_numpy(rng.permutation(len(rollout.actions))).to(network.device)
        for rows in order.split(settings.minibatch):
            batch = Rollout(*(column.index_select(0, rows) for column in rollout))
            logits, values = logits_and_values(network, batch.observations, batch.masks)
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
            nn.utils.clip_grad_norm_(network.module.parameters(), settings.max_gradient_norm)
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


def train(run: Run[LeagueSettings], network: ModuleNetwork, is_default: bool) -> Path:
    """The settings alone tell the default network. Any other is known by what it computes."""
    settings, module = run.settings, network.module
    identity = {} if is_default else network.identity
    behaviour = None if is_default else Learner(network, LearnerSettings()).behaviour()
    curve = elo_curve(settings, network.policy_agent, ("minutes", "steps"))
    optimiser = torch.optim.Adam(module.parameters(), eps=1e-5, fused=can_fuse(module))
    with contextlib.closing(Games(settings)) as games:
        snapshots = Snapshots(games.snapshots, network)
        opponents = {"ladder": games.ladder, "snapshots": snapshots}
        parts = {"network": module, "optimiser": optimiser, **opponents}
        with (
            run.open(network, parts, curve, identity, behaviour),
            torch_threads(min(core_count(), _MOST_THREADS)),
        ):
            network.accelerate(settings.precision, settings.compile)
            match_memory_formats(optimiser)
            rng = np.random.default_rng([settings.seed, run.counters["rounds"]])
            games.reset(rng)  # Games under way are in no checkpoint, so they start afresh.
            for progress in run.rounds():
                rollout = play(network, games, settings, rng)
                with seeded(int(rng.integers(2**63)), network.device):  # for any dropout
                    losses = learn(network, optimiser, rollout, settings, 1 - progress, rng)
                run.count_round(steps=len(rollout.actions))

                if run.counters["rounds"] % settings.snapshot_every == 0:
                    snapshots.add(f"snapshot at {run.counters['steps']}")
                games.ladder.reweigh()
                games.snapshots.reweigh()
                run.record_round(losses | scores_of(games))
            network.export_torch(run.folder / "model.pt2")
            return run.finish()
