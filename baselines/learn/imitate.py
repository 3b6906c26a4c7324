"""`uttt train imitate`: fit the network to a teacher's data set."""

import hashlib
import os
from pathlib import Path

import numpy as np
import torch

from baselines.arena.statistics import score_interval
from baselines.learn.dataset import read_examples
from baselines.learn.examples import Examples
from baselines.learn.model import BATCH, Learner, Network
from baselines.learn.run_folder import claim, write_curve
from baselines.learn.settings import ZeroSettings
from baselines.progress import progress_bar
from uttt_env.errors import InputError

_HELD_OUT_EVERY = 10  # games


def _agreement(learner: Learner, examples: Examples, rows: np.ndarray) -> dict[str, float]:
    """How often the network's move is the teacher's first, with an interval over whole games."""
    agreed = []
    for batch in np.array_split(rows, len(rows) // BATCH + 1):
        with torch.no_grad():
            logits, _ = learner.network(examples.states[batch])
        policies, chosen = examples.policies[batch], logits.argmax(1).cpu().numpy()
        agreed.append(policies[range(len(batch)), chosen] == policies.max(axis=1))
    hits, games = np.concatenate(agreed), examples.game_numbers()[rows]
    share = float(hits.mean())
    # Positions of one game resemble each other. Count them as fewer by as much as the games spread.
    spread = np.sum(np.bincount(games, hits - share) ** 2) / max(1, np.sum((hits - share) ** 2))
    low, high = score_interval(np.bincount(hits, minlength=2) / max(1, spread))
    return {"agreement": share, "agreement_low": low, "agreement_high": high}


def fit(
    data: str | os.PathLike[str],
    out: str | os.PathLike[str],
    epochs: int,
    hidden: int,
    seed: int,
    progress: bool,
) -> tuple[Path, dict[str, float]]:
    """Return the weights file, and the last row of the curve."""
    examples = read_examples(data)
    is_held_out = examples.game_numbers() % _HELD_OUT_EVERY == _HELD_OUT_EVERY - 1
    has_choice = examples.game.masks(examples.states).sum(axis=1) > 1
    training, held_out = np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out & has_choice)
    if not len(held_out):
        raise InputError(
            f"{data} is too small: every {_HELD_OUT_EVERY}th game is held out, and one is needed."
        )
    digest = hashlib.sha256(examples.policies.data).hexdigest()[:16]
    settings = {
        "command": "train imitate",
        "data": digest,
        "epochs": epochs,
        "hidden": hidden,
        "seed": seed,
    }
    learner = Learner(Network.seeded(examples.game, hidden, seed), ZeroSettings.learning_rate)
    rng, curve = np.random.default_rng(seed), []
    with claim(out, settings) as folder, progress_bar("Imitating", epochs, progress) as update:
        for epoch in range(epochs):
            batches = np.array_split(rng.permutation(training), len(training) // BATCH + 1)
            losses = [
                learner.step(examples, batch, (epoch + step / len(batches)) / epochs)
                for step, batch in enumerate(batches)
            ]
            policy_loss, value_loss = np.mean(losses, axis=0)
            row = {"epochs": epoch + 1, "policy_loss": policy_loss, "value_loss": value_loss}
            curve.append(row | _agreement(learner, examples, held_out))
            update(epoch + 1, f"agreement {curve[-1]['agreement']:.1%}")
        learner.network.weights().save(folder / "weights.safetensors")
        write_curve(folder, curve, "agreement", "Agreement with the teacher on held-out games")
    return folder / "weights.safetensors", curve[-1]
