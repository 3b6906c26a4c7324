"""`sb3:model.zip`: a Stable-Baselines3 model as an agent."""

import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from baselines.agents.models import ModelAgent, fit
from baselines.agents.torch import evaluating, parameter_digest
from uttt_env.errors import InputError, require


def _load_policy(path: Path) -> Any:
    """Build the policy alone, so that it does not matter which algorithm trained it."""
    require("sb3_contrib", "sb3")
    from stable_baselines3.common.save_util import load_from_zip_file

    if not zipfile.is_zipfile(path):
        raise InputError(f"{path} is not a Stable-Baselines3 model: it is not a whole zip file.")
    try:
        data: Any
        data, parameters, _ = load_from_zip_file(path, device="cpu")
        stated = data["observation_space"], data["action_space"], lambda _: 0.0
        with require("torch", "sb3").random.fork_rng(devices=[]):
            policy = data["policy_class"](*stated, **data["policy_kwargs"])
        policy.load_state_dict(parameters["policy"])
    except Exception as error:
        raise InputError(
            f"{path} is not a Stable-Baselines3 model: {type(error).__name__}: {error}"
        ) from error
    return policy


class Sb3Agent(ModelAgent):
    """A Stable-Baselines3 or sb3-contrib model. Loading a file runs code from it (a pickle).

    model: a file from `model.save`
    sample: draw from the policy, in place of its likeliest move
    temperature: of that draw
    """

    def __init__(self, model: str | Any, *, sample: bool = False, temperature: float = 1.0) -> None:
        if isinstance(model, str) and not os.path.exists(model) and os.path.exists(f"{model}.zip"):
            model += ".zip"  # as `model.save` adds it
        super().__init__("sb3", model, sample, temperature)
        self._network: Any = (
            _load_policy(self._path) if self._path else getattr(model, "policy", model)
        )

    def _fingerprint(self) -> str:
        return parameter_digest(self._network)

    def _scores(self, observations: np.ndarray, masks: np.ndarray) -> Any:
        network, space = self._network, self._network.observation_space
        if isinstance(space, spaces.Dict):
            given: Any = {
                k: masks if "mask" in k else fit(observations, s.shape or ())
                for k, s in space.items()
            }
        else:
            given = fit(observations, space.shape)
        with evaluating(network):
            tensor = network.obs_to_tensor(given)[0]
            if hasattr(network, "q_net"):
                return network.q_net(tensor)
            if hasattr(network, "quantile_net"):
                return network.quantile_net(tensor).mean(dim=1)
            return network.get_distribution(tensor).distribution.logits
