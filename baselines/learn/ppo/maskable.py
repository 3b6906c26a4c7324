"""`uttt train ppo`: MaskablePPO against a fixed opponent. A recipe to read and copy."""

import contextlib
import copy
from pathlib import Path
from typing import Any

import numpy as np
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import ConstantSchedule

from baselines.evaluation.match import evaluate
from baselines.learn.networks.seeding import seeded
from baselines.learn.networks.trainable import SavedNetwork
from baselines.learn.ppo.settings import PpoSettings
from baselines.learn.runs.checkpoint import naming_damage
from baselines.learn.runs.curve import Curve, Numbers, estimate
from baselines.learn.runs.run import Run
from baselines.models import precision as precisions
from baselines.sb3 import BoardCNN, BoardVecEnv
from baselines.storage.migrations.checkpoints import state_in_zip
from uttt_env.agents.base import Agent
from uttt_env.agents.specs import make_agent
from uttt_env.files import replacing

_GAMES, _STEPS = 256, 32  # games at once, and steps of each between updates
_LEARNING_RATE = 0.002  # at the start; it falls to zero


def train(run: Run[PpoSettings], opponent: Agent) -> Path:
    settings = run.settings
    game, seed = settings.game, settings.seed
    # Random openings, so that it does not learn only the lines that it likes.
    env = BoardVecEnv(game, _GAMES, opponent=opponent, opening_plies=4)
    with seeded(seed):  # SB3's own `seed=` would reseed the user's generators for good.
        model = _new_model(env)
    model.set_logger(Logger(None, []))  # The default makes a temporary folder at each `learn`.
    _accelerate(model.policy.features_extractor, model.device, settings)

    def measure(_: int) -> Numbers:
        result = evaluate(model, opponent, game=game, games=400, seed=seed, progress=False)
        return estimate("score", result.score, result.score_interval)

    title = f"Score against {opponent} in {game}"
    curve = Curve(title, ("minutes", "steps"), "score", measure, settings.ratings)
    parts = {"network": model.policy, "optimiser": model.policy.optimizer}
    identity = {"opponent": str(opponent)}
    with contextlib.closing(env), run.open(_ModelFile(model), parts, curve, identity):
        rng = np.random.default_rng([seed, run.counters["rounds"]])
        env.seed(int(rng.integers(2**31)))
        model.num_timesteps = run.counters["steps"]
        for progress in run.rounds():
            model.lr_schedule = ConstantSchedule(_LEARNING_RATE * (1 - progress))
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


class _ModelFile(SavedNetwork):
    weights_file = "model.zip"

    def __init__(self, model: MaskablePPO) -> None:
        self._model, self.module = model, model.policy

    def write_weights(self, path: Path) -> None:
        with replacing(path) as file:
            self._model.save(file)
