"""RLlib pins an old gymnasium, so CI runs this file by name in an environment of its own."""

import gymnasium
import numpy as np
import pytest
import ray
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.env.single_agent_env_runner import SingleAgentEnvRunner
from ray.rllib.examples.rl_modules.classes.action_masking_rlm import ActionMaskingTorchRLModule
from ray.tune.registry import register_env
from support import IDS

import uttt_env  # noqa: F401


@pytest.mark.filterwarnings("error::uttt_env.IllegalMoveWarning")
def test_the_env_runner_and_the_learner(game):
    register_env(game, lambda _: gymnasium.make(IDS[game], observation_format="rllib"))
    config = (
        PPOConfig()
        .environment(game)
        .env_runners(num_env_runners=0, num_envs_per_env_runner=2)
        .rl_module(
            rl_module_spec=RLModuleSpec(
                ActionMaskingTorchRLModule, model_config={"fcnet_hiddens": [16]}
            )
        )
    )
    runner = SingleAgentEnvRunner(config=config)
    episodes = runner.sample(num_episodes=4)
    assert {episode.get_infos(-1)["outcome"] for episode in episodes} <= {"win", "draw", "loss"}

    learner = config.build_learner(env=runner.env)
    before = {
        name: value.copy() for name, value in learner.module["default_policy"].get_state().items()
    }
    learner.update(episodes=episodes, timesteps={"num_env_steps_sampled_lifetime": 0})
    after = learner.module["default_policy"].get_state()
    assert any(not np.array_equal(before[name], after[name]) for name in before)
    assert not ray.is_initialized()
