"""`uttt train imitate`: fit the network to a teacher's data set."""

import hashlib
import os
from pathlib import Path

import numpy as np

from baselines.arena.statistics import score_interval
from baselines.learn.examples import Examples
from baselines.learn.learner import Learner
from baselines.learn.run import Curve, Plan, Run, open_run
from baselines.learn.settings import Watching, ZeroSettings
from baselines.learn.students import Student
from uttt_env.agents.asking import choose
from uttt_env.errors import InputError
from uttt_env.games.position_batch import batch_from_states

_HELD_OUT_EVERY = 10  # games


def _agreement(student: Student, examples: Examples, rows: np.ndarray) -> dict[str, float]:
    """How often the network's move is the teacher's first, with an interval over whole games."""
    positions = batch_from_states(examples.game, examples.states[rows])
    chosen = choose(student.policy_agent(), positions, np.zeros(len(rows), np.uint64)).actions
    policies, games = examples.policies[rows], examples.game_numbers()[rows]
    hits = policies[range(len(rows)), chosen] == policies.max(axis=1)
    share = float(hits.mean())
    # Positions of one game resemble each other. Count them as fewer by as much as the games spread.
    spread = np.sum(np.bincount(games, hits - share) ** 2) / max(1, np.sum((hits - share) ** 2))
    low, high = score_interval(np.bincount(hits, minlength=2) / max(1, spread))
    return {"agreement": share, "agreement_low": low, "agreement_high": high}


def fit(
    examples: Examples,
    settings: ZeroSettings,
    learner: Learner,
    epochs: int,
    out: str | os.PathLike[str],
    watching: Watching,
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
        **learner.identity,
    }

    def measure(run: Run) -> dict[str, float]:
        return run.scalars | _agreement(learner.student, examples, held_out)

    columns, title = examples.columns(), "Agreement with the teacher on held-out games"
    plan = Plan(
        settings=recorded,
        budget="epochs",
        axis="epochs",
        parts={"learner": learner},
        player=learner.student,
        curve=Curve(title, ("epochs",), measure, "agreement", points=epochs),
        watching=watching,
        label="Imitating",
        behaviour=learner.behaviour(columns),
        warm_up_rounds=0,
    )
    with open_run(plan, out) as run:
        for epoch in range(run.count("epochs"), epochs):
            rng = np.random.default_rng([settings.seed, epoch])
            steps = len(training) // settings.batch_size + 1
            batches = (
                (
                    {name: each[rows] for name, each in columns.items()},
                    (epoch + step / steps) / epochs,
                )
                for step, rows in enumerate(np.array_split(rng.permutation(training), steps))
            )
            run.end_round(learner.learn(batches, rng), epochs=1)
        return run.finish(), run.curve[-1]
