"""`sb3:model.zip`: a Stable-Baselines3 model as an agent."""

import copy
import os
import pickle
import zipfile
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from baselines.models.base import MAX_BYTES, ModelAgent, in_shape
from baselines.models.torch import parameter_digest, weight_sums
from baselines.models.torch_modes import evaluating
from uttt_env.agents.base import as_array
from uttt_env.agents.model import Model
from uttt_env.agents.options import takes_options_of
from uttt_env.agents.scores import LOGITS
from uttt_env.agents.specs import unevaluated_parameters
from uttt_env.errors import InputError, require, shown
from uttt_env.files import check_file

# The attributes of a VecNormalize that change what a model sees, or what its values mean.
_STATISTICS = ("norm_obs", "obs_rms", "clip_obs", "norm_reward", "ret_rms", "epsilon")


def _load_policy(path: Path) -> tuple[Any, dict[str, Any]]:
    """The policy alone, so that it does not matter which algorithm trained it; and the model's
    other attributes."""
    require("sb3_contrib", "sb3")
    from stable_baselines3.common.save_util import load_from_zip_file

    if not zipfile.is_zipfile(path):
        raise InputError(f"{path} is not a Stable-Baselines3 model: it is not a whole zip file.")
    try:
        saved: Any
        saved, parameters, _ = load_from_zip_file(path, device="cpu")
        arguments = [saved["observation_space"], saved["action_space"]]
        if "with_bias" not in unevaluated_parameters(saved["policy_class"]):  # It is not ARS.
            arguments.append(lambda _: 0.0)  # the learning rate's schedule
        with require("torch", "sb3").random.fork_rng(devices=[]):
            policy = saved["policy_class"](*arguments, **saved["policy_kwargs"])
        policy.load_state_dict(parameters["policy"])
    except Exception as error:
        raise InputError(
            f"{path} is not a Stable-Baselines3 model: {type(error).__name__}: {error}"
        ) from error
    return policy, saved


def _load_normaliser(source: Any) -> Any:
    """A VecNormalize, or one from the file that its `save` wrote."""
    normaliser = source
    if isinstance(source, str | os.PathLike):
        content = check_file(source, 2**30).read_bytes()
        try:
            normaliser = pickle.loads(content)
        except Exception as error:
            raise InputError(f"{source} is not a file from VecNormalize.save: {error}") from None
    if not hasattr(type(normaliser), "normalize_obs"):
        raise InputError(f"vec_normalize must be a VecNormalize or its file, not {shown(source)}.")
    return normaliser


def _saw_normalised_observations(attributes: dict[str, Any]) -> bool:
    """Under VecNormalize, a model keeps its last observations both raw and as it saw them."""
    raw, seen = attributes.get("_last_original_obs"), attributes.get("_last_obs")
    if raw is None or seen is None:
        return False
    # The two may be from different steps. Raw planes hold only 0 and 1.
    arrays = seen.values() if isinstance(seen, dict) else [seen]
    return not all(np.isin(array, (0, 1)).all() for array in arrays)


class Sb3Model(Model):
    """Gives a policy's logits, or a Q-network's values, for each action."""

    kind = "sb3"
    _lacks_statistics = False
    _gives_values = False

    def __init__(self, model: Any, vec_normalize: Any) -> None:
        if isinstance(model, str) and not os.path.exists(model) and os.path.exists(f"{model}.zip"):
            model += ".zip"  # as `model.save` adds it
        if isinstance(model, str | os.PathLike):
            self.label = os.fspath(model)
            self._policy, attributes = _load_policy(check_file(model, MAX_BYTES))
        else:
            self.label = type(model).__name__
            self._policy, attributes = getattr(model, "policy", model), vars(model)
        if hasattr(self._policy, "lstm_actor"):
            raise InputError(
                f"{self.label} is a recurrent policy. Those cannot play here: an agent is asked "
                "about single positions, so there is no hidden state to carry from move to move."
            )
        self._normaliser = None
        if vec_normalize is not None:
            self._normaliser = _load_normaliser(vec_normalize)
        elif hasattr(model, "get_vec_normalize_env"):
            self._normaliser = model.get_vec_normalize_env()
        was_wrapped = attributes.get("_last_original_obs") is not None
        self._lacks_statistics = was_wrapped and self._normaliser is None
        if self._lacks_statistics and _saw_normalised_observations(attributes):
            raise self._without_statistics("moves")

    def _without_statistics(self, affected: str) -> InputError:
        return InputError(
            f"{self.label} was trained under VecNormalize, and without those statistics its "
            f"{affected} are not its own. Pass vec_normalize=PATH, the file from VecNormalize.save."
        )

    def declared_options(self) -> dict[str, Any]:
        return {"scores": LOGITS, "value_range": "-1..1", "value_for": "mover"}

    def fingerprint(self) -> str:
        return parameter_digest(self._policy)

    def beyond_fingerprint(self) -> list[object]:
        if self._normaliser is None:
            return []
        return [{name: vars(self._normaliser).get(name) for name in _STATISTICS}]

    def is_on_gpu(self) -> bool:
        return bool(self._policy.device.type != "cpu")

    def weights_version(self) -> Hashable:
        return weight_sums(self._policy)

    def _tensor(self, observations: np.ndarray, masks: np.ndarray, layout: str) -> Any:
        space = self._policy.observation_space
        given: Any
        if isinstance(space, spaces.Dict):
            given = {
                key: masks.astype(part.dtype)
                if "mask" in key
                else in_shape(observations, layout, part.shape or ())
                for key, part in space.items()
            }
        else:
            given = in_shape(observations, layout, space.shape)
        if self._normaliser is not None:
            given = self._normaliser.normalize_obs(given)
        return self._policy.obs_to_tensor(given)[0]

    def with_critic(self) -> "Sb3Model":
        """The same model, which gives the critic's values from -1 to 1 beside the logits."""
        if not hasattr(self._policy, "predict_values"):
            raise InputError(
                f"{self.label} has no critic. A search needs one, as PPO and A2C have."
            )
        if self._lacks_statistics:  # Its rewards were scaled, though its observations were not.
            raise self._without_statistics("values")
        model = copy.copy(self)
        model._gives_values = True
        return model

    def _values(self, tensor: Any) -> np.ndarray:
        values = as_array(self._policy.predict_values(tensor))
        if self._normaliser is not None:
            values = self._normaliser.unnormalize_reward(values)
        return values.clip(-1, 1)  # A critic's output has no bounds of its own.

    def __call__(self, observations: np.ndarray, masks: np.ndarray, layout: str) -> Any:
        policy = self._policy
        with evaluating(policy):
            tensor = self._tensor(observations, masks, layout)
            if self._gives_values:
                return policy.get_distribution(tensor).distribution.logits, self._values(tensor)
            if hasattr(policy, "q_net"):  # DQN
                return policy.q_net(tensor)
            if hasattr(policy, "quantile_net"):  # QR-DQN
                return policy.quantile_net(tensor).mean(dim=1)
            if hasattr(policy, "get_distribution"):  # the actor-critics
                return policy.get_distribution(tensor).distribution.logits
            features = policy.extract_features(tensor, policy.features_extractor)  # ARS
            return policy.action_net(features)


@takes_options_of(ModelAgent, without=("scores", "policy"))
class Sb3Agent(ModelAgent):
    """A Stable-Baselines3 or sb3-contrib model. Loading a file runs code from it (a pickle).

    model: a file from `model.save`
    vec_normalize: the file from `VecNormalize.save`, if it was trained under that wrapper
    """

    def __init__(
        self, model: str | Any, *, vec_normalize: str | Any | None = None, **options: Any
    ) -> None:
        super().__init__(Sb3Model(model, vec_normalize), **options)
        if isinstance(vec_normalize, str | os.PathLike):
            self.name += f",vec_normalize={os.fspath(vec_normalize)}"
