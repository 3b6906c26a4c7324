"""`uttt train ppo`: MaskablePPO against a fixed opponent. A recipe to read and copy."""

import contextlib
import copy
import os
from pathlib import Path
from typing import Any

import numpy as np
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import ConstantSchedule

from baselines.evaluation.match import evaluate
from baselines.learn.networks.seeding import seeded
from baselines.learn.ppo.settings import PpoSettings
from baselines.learn.runs.checkpoint import naming_damage
from baselines.learn.runs.curve import Curve
from baselines.learn.runs.run import Run
from baselines.learn.runs.settings import Monitoring
from baselines.models import precision as precisions
from baselines.sb3 import BoardCNN, BoardVecEnv
from baselines.storage.folder import Manifest
from baselines.storage.migrations.checkpoints import state_in_zip
from uttt_env.agents.base import Agent
from uttt_env.agents.specs import make_agent
from uttt_env.files import replacing

_GAMES, _STEPS = 256, 32  # games at once, and steps of each between updates
_LEARNING_RATE = 0.002  # at the start; it falls to zero


def train(
    settings: PpoSettings,
    opponent: Agent,
    out: str | os.PathLike[str],
    manifest: Manifest,
    monitoring: Monitoring,
) -> Path:
    game, seed = settings.game, settings.seed
    # Random openings, so that it does not learn only the lines that it likes.
    env = BoardVecEnv(game, _GAMES, opponent=opponent, opening_plies=4)
    with seeded(seed):  # SB3's own `seed=` would reseed the user's generators for good.
        model = _new_model(env)
    model.set_logger(Logger(None, []))  # The default makes a temporary folder at each `learn`.
    _accelerate(model.policy.features_extractor, model.device, settings)

    def measure(_: int) -> dict[str, float]:
        result = evaluate(model, opponent, game=game, games=400, seed=seed, progress=False)
        low, high = result.score_interval
        return {"score": result.score, "score_low": low, "score_high": high}

    title = f"Score against {opponent} in {game}"
    run = Run(
        settings=settings,
        manifest=manifest,
        monitoring=monitoring,
        network=_ModelFiles(model),
        parts={"network": model.policy, "optimiser": model.policy.optimizer},
        curve=Curve(title, ("minutes", "steps"), measure, "score", settings.ratings),
    )
    with contextlib.closing(env), run.open(out):
        rng = np.random.default_rng([seed, run.count("rounds")])
        env.seed(int(rng.integers(2**31)))
        model.num_timesteps = run.count("steps")
        while run.progress < 1:
            model.lr_schedule = ConstantSchedule(_LEARNING_RATE * (1 - run.progress))
            with seeded(int(rng.integers(2**63)), model.device):
                model.learn(_GAMES * _STEPS, reset_num_timesteps=False)
            scalars = {name: float(each) for name, each in model.logger.name_to_value.items()}
            run.count_round(steps=_GAMES * _STEPS)
            run.record_round(scalars)
        return run.finish()


def _new_model(env: BoardVecEnv) -> MaskablePPO:
    return MaskablePPO(
        "MlpPolicy",
        env,
        policy_kwargs={"features_extractor_class": BoardCNN, "net_arch": []},
        n_steps=_STEPS,
        batch_size=1024,
        n_epochs=2,
        gamma=1.0,  # A win is worth the same whenever it comes.
        gae_lambda=0.8,
        ent_coef=0.005,
        learning_rate=_LEARNING_RATE,
    )


def kept_policy(path: Path, game: str) -> Agent:
    """The recipe's network with a file's weights. SB3's own `load` would run the file's pickles."""
    with contextlib.closing(BoardVecEnv(game, 32, opponent="random")) as env, seeded(0):
        model = _new_model(env)
    with naming_damage(path):
        model.policy.load_state_dict(state_in_zip(path, "policy"))
    (agent := make_agent(model)).name = f"sb3:{path}"  # type: ignore[attr-defined]
    return agent


def _accelerate(trunk: Any, device: Any, settings: PpoSettings) -> None:
    """The convolutions are nearly all of the work. SB3's own layers stay as they are."""
    precision, plain = settings.precision or precisions.default_precision(device), copy.copy(trunk)
    call = precisions.compiled(plain) if settings.compile else plain

    def forward(observations: Any) -> Any:
        with precisions.autocast(device, precision):
            return call(observations).float()

    trunk.forward = forward


class _ModelFiles:
    def __init__(self, model: MaskablePPO) -> None:
        self._model, self.module = model, model.policy

    def keep(self, stem: Path) -> None:
        with replacing(stem.with_suffix(".zip")) as file:
            self._model.save(file)

    def save(self, folder: Path) -> None:
        self.keep(folder / "model")

    def finish(self, folder: Path, kept: Path) -> Path:
        return folder / "model.zip"
