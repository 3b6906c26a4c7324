"""`uttt train imitate`: fit the network to a teacher's data set."""

import hashlib
import os
from pathlib import Path

import numpy as np

from baselines.arena.statistics import score_interval
from baselines.learn.examples import Examples
from baselines.learn.learner import CHECKPOINT, Learner, Losses
from baselines.learn.run_folder import claim, tensorboard, write_curve
from baselines.learn.settings import ZeroSettings
from baselines.learn.students import Student
from baselines.models.torch_modes import evaluating
from baselines.progress import progress_bar
from uttt_env.errors import InputError

_HELD_OUT_EVERY = 10  # games


def _agreement(student: Student, examples: Examples, rows: np.ndarray) -> dict[str, float]:
    """How often the network's move is the teacher's first, with an interval over whole games."""
    agreed = []
    for batch in np.array_split(rows, len(rows) // ZeroSettings.batch_size + 1):
        with evaluating(student.network):
            logits = student.forward(examples.states[batch]).logits
        policies, chosen = examples.policies[batch], logits.argmax(1).cpu().numpy()
        agreed.append(policies[range(len(batch)), chosen] == policies.max(axis=1))
    hits, games = np.concatenate(agreed), examples.game_numbers()[rows]
    share = float(hits.mean())
    # Positions of one game resemble each other. Count them as fewer by as much as the games spread.
    spread = np.sum(np.bincount(games, hits - share) ** 2) / max(1, np.sum((hits - share) ** 2))
    low, high = score_interval(np.bincount(hits, minlength=2) / max(1, spread))
    return {"agreement": share, "agreement_low": low, "agreement_high": high}


def fit(
    examples: Examples,
    settings: ZeroSettings,
    student: Student,
    epochs: int,
    out: str | os.PathLike[str],
    progress: bool,
) -> tuple[Path, dict[str, float]]:
    """Return the file that plays, and the last row of the curve. The same call resumes."""
    is_held_out = examples.game_numbers() % _HELD_OUT_EVERY == _HELD_OUT_EVERY - 1
    has_choice = examples.game.masks(examples.states).sum(axis=1) > 1
    training, held_out = np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out & has_choice)
    if not len(held_out):
        raise InputError(
            f"The data set is too small: one game in {_HELD_OUT_EVERY} must be held out."
        )
    recorded = {
        "command": "train imitate",
        "data": hashlib.sha256(examples.policies.data).hexdigest()[:16],
        "epochs": epochs,
        "hidden": settings.hidden,
        "seed": settings.seed,
        **settings._changed(),
        **student.identity,
    }
    with (
        claim(out, recorded) as folder,
        tensorboard(folder) as log,
        progress_bar("Imitating", epochs, progress) as update,
    ):
        learner, checkpoint = Learner(student, settings), folder / CHECKPOINT
        curve = learner.load_checkpoint(checkpoint)["curve"] if checkpoint.exists() else []
        for epoch in range(len(curve), epochs):
            rng = np.random.default_rng([settings.seed, epoch])
            batches = np.array_split(
                rng.permutation(training), len(training) // settings.batch_size + 1
            )
            losses = [
                learner.step(examples, batch, (epoch + step / len(batches)) / epochs, rng)
                for step, batch in enumerate(batches)
            ]
            row = Losses(*np.mean(losses, axis=0).tolist())._asdict() | _agreement(
                student, examples, held_out
            )
            curve.append({"epochs": epoch + 1, **row})
            learner.save_checkpoint(checkpoint, {"curve": curve})
            log(epoch + 1, row)
            update(epoch + 1, f"agreement {row['agreement']:.1%}")
        student.save(folder)
        write_curve(folder, curve, "agreement", "Agreement with the teacher on held-out games")
        return student.finish(folder), curve[-1]
