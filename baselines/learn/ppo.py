"""`uttt train ppo`: MaskablePPO against a fixed opponent. A recipe to read and copy."""

import os
import time
from pathlib import Path

from sb3_contrib import MaskablePPO
from stable_baselines3.common.utils import ConstantSchedule

from baselines.arena.match import evaluate
from baselines.learn.run_folder import claim, write_curve
from baselines.progress import progress_bar
from baselines.sb3 import BoardCNN, BoardVecEnv
from uttt_env.agents.base import Agent
from uttt_env.errors import InputError
from uttt_env.files import replacing

_GAMES, _STEPS = 256, 32  # games at once, and steps of each between updates
_LEARNING_RATE = 0.002  # at the start; it falls to zero
_CURVE_POINTS = 10


def train(
    game: str,
    opponent: Agent,
    minutes: float,
    seed: int,
    out: str | os.PathLike[str],
    progress: bool,
) -> Path:
    # Random openings, so that it does not learn only the lines that it likes.
    env = BoardVecEnv(game, _GAMES, opponent=opponent, opening_plies=4)
    done = 0.0  # the share of the time used
    model = MaskablePPO(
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
        seed=seed,
    )
    settings = {
        "command": "train ppo",
        "game": game,
        "opponent": str(opponent),
        "minutes": minutes,
        "seed": seed,
    }
    with claim(out, settings) as folder, progress_bar(f"PPO on {game}", 1, progress) as update:
        if (folder / "model.zip").exists():
            raise InputError(f"{folder} already holds a model. Choose a new folder.")
        began, curve = time.monotonic(), []
        while done < 1:
            model.lr_schedule = ConstantSchedule(_LEARNING_RATE * (1 - done))
            model.learn(_GAMES * _STEPS, reset_num_timesteps=False)
            before, done = done, (time.monotonic() - began) / (60 * minutes)
            if int(_CURVE_POINTS * done) > int(_CURVE_POINTS * before):
                result = evaluate(model, opponent, game=game, games=400, seed=seed, progress=False)
                row = {
                    "minutes": done * minutes,
                    "steps": model.num_timesteps,
                    "score": result.score,
                }
                curve.append(
                    row
                    | {
                        "score_low": result.score_interval[0],
                        "score_high": result.score_interval[1],
                    }
                )
                write_curve(folder, curve, "score", f"Score against {opponent} in {game}")
                with replacing(folder / "model.zip") as file:
                    model.save(file)
            update(min(done, 1), f"score {curve[-1]['score']:.3f}" if curve else "")
    return folder / "model.zip"
